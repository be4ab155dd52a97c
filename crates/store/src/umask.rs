use hadoop_conf::Configuration;

/// The permission bits that new files and directories do not get.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Umask(u16);

impl Umask {
    pub fn from_conf(conf: &Configuration) -> Result<Self, hadoop_conf::Error> {
        const KEY: &str = "fs.permissions.umask-mode";
        let text = conf.get(KEY).unwrap_or("022");
        let bits = u16::from_str_radix(text, 8).ok().or_else(|| symbolic(text)).filter(|&bits| bits <= 0o777);
        bits.map(Umask).ok_or_else(|| hadoop_conf::Error::bad_value(KEY, text, "a mask such as 022 or u=rwx,g=rx,o="))
    }

    pub fn apply(self, mode: u16) -> u16 {
        mode & !self.0
    }
}

/// The symbolic form lists what is allowed.
fn symbolic(text: &str) -> Option<u16> {
    let bits = |letters: &str, table: &[(char, u16)]| {
        letters.chars().try_fold(0, |sum, letter| Some(sum | table.iter().find(|entry| entry.0 == letter)?.1))
    };
    let mut allowed = 0;
    for clause in text.split(',') {
        let (who, what) = clause.trim().split_once(['=', '+'])?;
        let who = bits(if who.is_empty() { "a" } else { who }, &[('u', 0o700), ('g', 0o70), ('o', 0o7), ('a', 0o777)])?;
        allowed |= who & bits(what, &[('r', 0o444), ('w', 0o222), ('x', 0o111)])?;
    }
    Some(!allowed & 0o777)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_octal_and_symbolic_masks() {
        let read = |text: &str| {
            Umask::from_conf(&Configuration::from_pairs([("fs.permissions.umask-mode".to_owned(), text.to_owned())]))
        };
        assert_eq!(read("027").unwrap(), Umask(0o027));
        assert_eq!(read("u=rwx,g=rx,o=").unwrap(), Umask(0o027));
        assert!(read("089").is_err());
    }
}
