//! Divides the arguments into flags and their values. This dialect has no positional arguments.

use std::str::FromStr;

use super::super::flags::{self as common, Kind, Named};
use super::super::scan::given_twice;
use super::super::secrets::{name_only, without_login, without_value};
use super::super::{Command, UsageError, mistakes};
use super::flags::{FLAGS, Takes, recognize};
use super::refusal;

#[derive(Default)]
pub struct Line<'a> {
    /// Every occurrence, in order. A boolean's value is `true` or `false`.
    flags: Vec<(&'static str, &'a str)>,
    /// The keys and values that rdistcp's own flags set.
    pub settings: Vec<(&'static str, String)>,
    pub warnings: Vec<String>,
    /// A request for help or the version, at which scanning stopped.
    pub information: Option<Command>,
}

impl<'a> Line<'a> {
    pub fn values(&self, name: &str) -> impl Iterator<Item = &'a str> {
        debug_assert!(FLAGS.iter().any(|flag| flag.name == name), "{name} is no flag");
        self.flags.iter().filter(move |(flag, _)| *flag == name).map(|&(_, value)| value)
    }

    /// Of a repeated flag, the last value counts.
    pub fn value(&self, name: &str) -> Option<&'a str> {
        self.values(name).last()
    }

    pub fn text(&self, name: &str) -> Option<String> {
        self.value(name).map(str::to_owned)
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.value(name) == Some("true")
    }

    /// `expected` says what both `T` and `is_valid` ask for.
    pub fn number<T: FromStr>(
        &self,
        name: &str,
        expected: &str,
        is_valid: impl Fn(&T) -> bool,
    ) -> Result<Option<T>, UsageError> {
        let parse = |text: &str| {
            let number = text.trim().parse().ok().filter(&is_valid);
            number.ok_or_else(|| refusal(format!("--{name} needs {expected}, not '{}'", redacted(text))))
        };
        self.value(name).map(parse).transpose()
    }
}

pub fn scan(args: &[String]) -> Result<Line<'_>, UsageError> {
    let mut line = Line::default();
    let mut rest = args;
    let mut follows_secret = false;
    while let [token, following @ ..] = rest
        && line.information.is_none()
    {
        rest = following;
        let named = recognize(token);
        match (named, common::recognize(token)) {
            (Some((flag, attached)), _) => {
                let value = match flag.takes {
                    Takes::Boolean => boolean(flag.name, attached, &mut rest)?,
                    _ => value(flag.name, attached, &mut rest)?,
                };
                line.flags.push((flag.name, value));
            }
            (None, Some(ours)) if ours.flag.is_ours() => take_ours(&ours, &mut rest, &mut line)?,
            // The token is not shown, since it may be the rest of the secret.
            _ if follows_secret && !token.starts_with("--") => {
                return Err(refusal("the argument after a key, a secret or a --hadoopConf is no flag"));
            }
            (None, Some(generic)) if generic.flag.kind == Kind::Hadoop => {
                let warning = mistakes::stray_generic_option(token, &generic, rest);
                line.warnings.push(warning.map_err(|error| refusal(error.message))?);
            }
            _ => return Err(unknown_argument(token, args)),
        }
        follows_secret = named.is_some_and(|(flag, _)| flag.takes == Takes::Secret);
    }
    Ok(line)
}

fn take_ours<'a>(named: &Named<'a>, rest: &mut &'a [String], line: &mut Line<'a>) -> Result<(), UsageError> {
    let common::Flag { name, takes, kind } = *named.flag;
    let Kind::Setting(key) = kind else {
        line.information = Some(if name == "version" { Command::Version } else { Command::Help });
        return Ok(());
    };
    let value = match takes {
        common::Takes::Nothing => boolean(name, named.attached, rest)?,
        _ => value(name, named.attached, rest)?,
    };
    if value.trim().is_empty() {
        return Err(refusal(format!("--{name} needs a value")));
    }
    let value = named.flag.setting_value(value);
    match line.settings.iter_mut().find(|(earlier, _)| *earlier == key) {
        Some((_, all)) if named.flag.is_repeatable() => all.extend(["\n", &value]),
        Some((_, other)) if *other != value => return Err(refusal(given_twice(name))),
        Some(_) => {}
        None => line.settings.push((key, value)),
    }
    Ok(())
}

/// S3DistCp takes any other word for `false`. Under `--diff=yes` or `--dry-run=1`, that would run the real job.
fn boolean(name: &str, attached: Option<&str>, rest: &mut &[String]) -> Result<&'static str, UsageError> {
    let word = |text: &str| ["true", "false"].into_iter().find(|word| word.eq_ignore_ascii_case(text));
    if let Some(text) = attached {
        return word(text).ok_or_else(|| refusal(format!("--{name} takes true or false, not '{}'", redacted(text))));
    }
    let separate = rest.first().and_then(|next| word(next));
    Ok(separate.inspect(|_| *rest = &rest[1..]).unwrap_or("true"))
}

/// Never takes a flag for a value: after an unset shell variable, that could put a secret in the wrong place.
fn value<'a>(name: &str, attached: Option<&'a str>, rest: &mut &'a [String]) -> Result<&'a str, UsageError> {
    let is_flag =
        |token: &str| recognize(token).is_some() || common::recognize(token).is_some_and(|n| n.flag.is_ours());
    let value = attached.or_else(|| rest.split_off_first().map(String::as_str).filter(|next| !is_flag(next)));
    value.filter(|value| !value.is_empty()).ok_or_else(|| refusal(format!("--{name} needs a value")))
}

/// In S3DistCp's words, which scripts look for.
fn unknown_argument(token: &str, args: &[String]) -> UsageError {
    let has_source = args.iter().filter_map(|arg| recognize(arg)).any(|(flag, _)| flag.name == "src");
    let hint = match mistakes::nearest(token, FLAGS, |flag| flag.name) {
        Some(flag) if token.starts_with('-') => format!(" Did you mean --{}?", flag.name),
        _ if token.starts_with('-') => String::new(),
        _ if has_source => " With --src and --dest, every value follows a flag.".to_owned(),
        _ => " expected argument --src".to_owned(),
    };
    refusal(format!("Argument {} doesn't match.{hint}", redacted(token)))
}

fn redacted(token: &str) -> String {
    if token.starts_with('-') { name_only(token) } else { without_value(&without_login(token)).to_owned() }
}
