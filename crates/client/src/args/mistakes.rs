//! Messages for what Apache DistCp would take for a path or pass over in silence.

use super::flags::{FLAGS, Flag, Named};
use super::request::parse_preserve;
use super::scan::Line;
use super::secrets::{name_only, without_login, without_value};
use super::{UsageError, src_dest};

/// Whether a token such as `-filter` or `-maps` is a wrong flag, rather than `-f` or `-m` with a value.
pub(super) fn is_misspelt(token: &str, named: &Named) -> bool {
    let value = named.attached.unwrap_or_default();
    named.run_together
        && match named.flag.name {
            "m" => value.starts_with(char::is_alphabetic),
            "f" => without_value(value).chars().all(char::is_alphabetic) && nearest_flag(token).is_some(),
            _ => false,
        }
}

pub(super) fn unknown_flag(token: &str) -> UsageError {
    let flag = name_only(token);
    let is_of_other_dialect = src_dest::FLAGS.iter().any(|other| flag.strip_prefix("--") == Some(other.name));
    UsageError::new(if is_of_other_dialect {
        format!("{flag} is a flag of S3DistCp or Jindo DistCp, and needs --src and --dest")
    } else if let Some(nearest) = nearest_flag(token) {
        format!("unknown flag {flag}; did you mean {}?", nearest.spelling())
    } else {
        format!("unknown flag {flag}")
    })
}

pub(super) fn flag_after_path(token: &str, first_path: &str) -> UsageError {
    let (flag, path) = (name_only(token), without_value(first_path));
    let ellipsis = if path == first_path { "" } else { "=..." };
    let path = without_login(path);
    UsageError::new(format!("{flag} stands after the path '{path}{ellipsis}'; flags must come before the paths"))
}

/// A generic option among DistCp's flags is an error. A `-D` with no value sets nothing, and gives a warning.
pub(super) fn stray_generic_option(token: &str, named: &Named, following: &[String]) -> Result<String, UsageError> {
    let flag = name_only(token);
    if !named.run_together || token.contains('=') {
        return Err(UsageError::new(format!("{flag} is a generic option, and must come before DistCp's own flags")));
    }
    if following.first().is_some_and(|next| next.starts_with('=')) {
        return Err(UsageError::new(format!("there is a blank between {flag} and its '='; write {flag}=value")));
    }
    Ok(format!("{flag} has no '=' and is ignored"))
}

/// Warnings about a line that is legal, but may not do what its author expects.
pub(super) fn warnings(line: &Line) -> Vec<String> {
    let retired = ["filelimit", "sizelimit"].into_iter().filter(|name| line.has(name));
    let mut warnings: Vec<_> = retired.map(|name| format!("-{name} is deprecated and ignored")).collect();
    if let Some(strategy) = line.value("strategy")
        && !["uniformsize", "static", "dynamic"].iter().any(|known| known.eq_ignore_ascii_case(strategy))
    {
        warnings.push(format!("unknown -strategy '{strategy}' is ignored; work is always handed out on demand"));
    }
    if line.has("append") && line.value("blocksperchunk").is_some_and(|n| n.parse().is_ok_and(|n: i32| n > 0)) {
        warnings.push("-append is ignored together with -blocksperchunk".to_owned());
    }
    if let [first, _, _, ..] = line.paths[..]
        && line.apache_args.windows(2).any(|pair| pair == ["-p", first])
        && parse_preserve(first).is_ok()
    {
        warnings.push(format!("'{first}' after -p is a source path; to choose attributes, write -p{first}"));
    }
    warnings
}

fn nearest_flag(token: &str) -> Option<&'static Flag> {
    nearest(token, FLAGS, |flag| flag.name)
}

/// The flag that a token is likely a misspelling of.
pub(super) fn nearest<'a, F>(token: &str, flags: &'a [F], name: impl Fn(&F) -> &'static str) -> Option<&'a F> {
    const MAX_EDITS: usize = 2;
    const MIN_LETTERS: usize = 3;
    let word = without_value(token).trim_start_matches('-').to_lowercase();
    let candidates = flags.iter().filter(|flag| name(flag).len().min(word.len()) >= MIN_LETTERS).filter_map(|flag| {
        let name = name(flag).to_lowercase();
        let edits = strsim::osa_distance(&word, &name);
        let is_near = edits <= MAX_EDITS.min(name.len() / 3) || name.starts_with(&word) || word.starts_with(&name);
        is_near.then_some((edits, flag))
    });
    candidates.min_by_key(|&(edits, _)| edits).map(|(_, flag)| flag)
}
