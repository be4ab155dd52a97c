//! Expansion of `${key}`, `${env.NAME}` and the few Java system properties that site files use.

use std::env;
use std::ops::Range;

use nix::unistd::{Uid, User};

const MAX_SUBSTITUTIONS: usize = 100;
/// How much text the substitutions of one configuration may produce, all values together.
const MAX_EXPANDED_BYTES: usize = 64 << 20;

pub(crate) struct Expander<F> {
    setting: F,
    expanded_bytes: usize,
}

impl<'a, F: Fn(&str) -> Option<&'a str>> Expander<F> {
    /// `setting` gives the unexpanded value of a key.
    pub fn new(setting: F) -> Self {
        Self { setting, expanded_bytes: 0 }
    }

    /// As in Hadoop, expansion ends at the first variable that is unbound or refers directly to itself.
    pub fn expand(&mut self, raw: &str) -> Result<String, String> {
        let mut text = raw.to_owned();
        let mut substitutions = 0;
        while let Some(span) = innermost_variable(&text) {
            let variable = &text[span.clone()];
            let Some(value) = self.lookup(&variable[2..variable.len() - 1]) else { break };
            if value.contains(variable) {
                break;
            }
            substitutions += 1;
            if substitutions > MAX_SUBSTITUTIONS {
                return Err(format!("its variables form a cycle, or need over {MAX_SUBSTITUTIONS} substitutions"));
            }
            text.replace_range(span, &value);
            self.expanded_bytes += text.len();
            if self.expanded_bytes > MAX_EXPANDED_BYTES {
                return Err(format!("variables produce more than {} MiB of text", MAX_EXPANDED_BYTES >> 20));
            }
        }
        Ok(text)
    }

    fn lookup(&self, name: &str) -> Option<String> {
        let outside = match name.strip_prefix("env.") {
            Some(expression) => environment(expression),
            None => system_property(name),
        };
        outside.or_else(|| (self.setting)(name).map(str::to_owned))
    }
}

/// The first `${name}` whose name has no `$` or space in it.
fn innermost_variable(text: &str) -> Option<Range<usize>> {
    text.match_indices("${").find_map(|(start, _)| {
        let rest = &text[start + 2..];
        let length = rest.find(['}', '$', ' '])?;
        (length > 0 && rest[length..].starts_with('}')).then_some(start..start + length + 3)
    })
}

/// `NAME`, `NAME-default` (if unset) or `NAME:-default` (if unset or empty).
fn environment(expression: &str) -> Option<String> {
    let Some((name, default)) = expression.split_once('-') else {
        return env::var(expression).ok();
    };
    let value = match name.strip_suffix(':') {
        Some(name) => env::var(name).ok().filter(|value| !value.is_empty()),
        None => env::var(name).ok(),
    };
    Some(value.unwrap_or_else(|| default.to_owned()))
}

fn system_property(name: &str) -> Option<String> {
    let user = || User::from_uid(Uid::current()).ok().flatten();
    match name {
        "user.name" => Some(user()?.name),
        "user.home" => user()?.dir.into_os_string().into_string().ok(),
        "user.dir" => env::current_dir().ok()?.into_os_string().into_string().ok(),
        "java.io.tmpdir" => Some("/tmp".to_owned()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expand(raw: &str, settings: &[(&str, &str)]) -> Result<String, String> {
        Expander::new(|key| settings.iter().find(|(name, _)| *name == key).map(|(_, value)| *value)).expand(raw)
    }

    #[test]
    fn expands_as_hadoop_does() {
        let settings = [("a", "1"), ("b", "${a}2"), ("x.1", "nested"), ("self", "<${self}>")];
        for (raw, expanded) in [
            ("${b}/${a}", "12/1"),
            ("${x.${a}}", "nested"),
            ("${a}${unbound}${a}", "1${unbound}${a}"),
            ("${self}", "${self}"),
            ("$a ${} ${a b} ${a", "$a ${} ${a b} ${a"),
            ("${env.CARGO_PKG_NAME}", "hadoop-conf"),
            ("${env.CARGO_PKG_NAME:-other}", "hadoop-conf"),
            ("${env.HADOOP_CONF_TEST_UNSET:-a-b}${env.HADOOP_CONF_TEST_UNSET-c}", "a-bc"),
        ] {
            assert_eq!(expand(raw, &settings).unwrap(), expanded);
        }
    }

    #[test]
    fn the_user_name_comes_from_the_system() {
        let name = User::from_uid(Uid::current()).unwrap().map_or("set".to_owned(), |user| user.name);
        assert_eq!(expand("/user/${user.name}", &[("user.name", "set")]).unwrap(), format!("/user/{name}"));
    }

    #[test]
    fn runaway_expansion_is_refused() {
        assert!(expand("${a}", &[("a", "${b}"), ("b", "${a}")]).unwrap_err().contains("cycle"));
        let large = "x".repeat(4 << 20);
        assert!(expand(&"${a}".repeat(50), &[("a", &large)]).unwrap_err().contains("64 MiB"));
    }
}
