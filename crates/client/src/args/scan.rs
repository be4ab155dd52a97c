//! Divides the arguments into flags, their values and paths.

use super::flags::{Flag, Kind, Named, Takes, is_terminator, recognize, unquote};
use super::{UsageError, mistakes};

/// What a `-p` with no letters stands for.
const DEFAULT_ATTRIBUTES: &str = "rbugpct";

#[derive(Default)]
pub(super) struct Line<'a> {
    /// The first occurrence of each flag, or all values of one that is repeatable.
    pub flags: Vec<(&'static Flag, Vec<&'a str>)>,
    pub paths: Vec<&'a str>,
    pub warnings: Vec<String>,
    pub apache_args: Vec<String>,
}

impl<'a> Line<'a> {
    pub fn has(&self, name: &str) -> bool {
        self.values(name).is_some()
    }

    pub fn values(&self, name: &str) -> Option<&[&'a str]> {
        self.flags.iter().find(|(flag, _)| flag.name == name).map(|(_, values)| values.as_slice())
    }

    /// The first value, trimmed.
    pub fn value(&self, name: &str) -> Option<&'a str> {
        Some(self.values(name)?.first()?.trim())
    }

    pub fn settings(&self) -> Vec<(String, String)> {
        let setting = |(flag, values): &(&Flag, Vec<&str>)| {
            let Kind::Setting(key) = flag.kind else { return None };
            let lines = Vec::from_iter(values.iter().map(|value| flag.setting_value(value)));
            Some((key.to_owned(), if lines.is_empty() { "true".into() } else { lines.join("\n") }))
        };
        self.flags.iter().filter_map(setting).collect()
    }

    fn add(&mut self, flag: &'static Flag, values: Vec<&'a str>) -> Result<(), UsageError> {
        if let Some((_, all)) = self.flags.iter_mut().find(|(known, _)| flag.is_repeatable() && known.name == flag.name)
        {
            all.extend(values);
            return Ok(());
        }
        match self.values(flag.name) {
            None => self.flags.push((flag, values)),
            Some(first) if flag.is_ours() && first != values => return Err(UsageError::new(given_twice(flag.name))),
            Some(_) => {
                self.warnings.push(format!("{} is given more than once; only the first counts", flag.spelling()))
            }
        }
        Ok(())
    }
}

/// Apache takes the first of two values and S3DistCp the last. For a flag of ours, either guess could lose data.
pub(super) fn given_twice(name: &str) -> String {
    format!("--{name} is given more than once, with different values")
}

/// Stops at a request for help or the version.
pub(super) fn scan(args: &[String]) -> Result<Line<'_>, UsageError> {
    let mut line = Line::default();
    let mut rest = args;
    while let [token, following @ ..] = rest
        && token.starts_with('-')
        && !is_terminator(token)
    {
        let named = recognize(token).filter(|named| !mistakes::is_misspelt(token, named));
        let named = named.ok_or_else(|| mistakes::unknown_flag(token))?;
        if named.flag.kind == Kind::Hadoop {
            line.warnings.push(mistakes::stray_generic_option(token, &named, following)?);
            rest = following;
            continue;
        }
        let (values, following) = take_values(token, &named, following)?;
        line.add(named.flag, values)?;
        match named.flag.kind {
            Kind::Information => return Ok(line),
            Kind::DistCp => line.apache_args.extend_from_slice(&rest[..rest.len() - following.len()]),
            _ => {}
        }
        rest = following;
    }
    line.apache_args.extend_from_slice(rest);
    line.paths = paths(rest)?;
    Ok(line)
}

/// Returns a flag's values and the arguments after them.
fn take_values<'a>(
    token: &str,
    named: &Named<'a>,
    mut rest: &'a [String],
) -> Result<(Vec<&'a str>, &'a [String]), UsageError> {
    if token == "-p" {
        return Ok((vec![DEFAULT_ATTRIBUTES], rest));
    }
    let (wanted, complaint) = match named.flag.takes {
        Takes::Nothing => (0, "takes no value"),
        Takes::Value => (1, "needs a value"),
        Takes::TwoValues => (2, "needs two snapshot names"),
    };
    let mut values = Vec::from_iter(named.attached.map(unquote));
    while values.len() < wanted
        && let [value, following @ ..] = rest
        && recognize(value).is_none()
    {
        values.push(unquote(value));
        rest = following;
    }
    // An empty value usually comes from an unset shell variable, and the configuration would ignore it.
    let is_empty_setting = named.flag.is_ours() && values.iter().any(|value| value.trim().is_empty());
    if values.len() != wanted || is_empty_setting {
        return Err(UsageError::new(format!("{} {complaint}", named.flag.spelling())));
    }
    Ok((values, rest))
}

/// Only after a terminator may a path start with a dash.
fn paths(args: &[String]) -> Result<Vec<&str>, UsageError> {
    let (terminated, args) = match args {
        [first, rest @ ..] if is_terminator(first) => (true, rest),
        _ => (false, args),
    };
    let mut unprotected = args.iter().take_while(|arg| !terminated && *arg != "--");
    if let Some(flag) = unprotected.find(|arg| arg.starts_with('-') && *arg != "-") {
        return Err(mistakes::flag_after_path(flag, &args[0]));
    }
    Ok(args.iter().filter(|arg| *arg != "--").map(|arg| arg.trim()).collect())
}
