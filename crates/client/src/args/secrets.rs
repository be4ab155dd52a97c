//! Keeps out of messages and saved jobs the parts of an argument that may be secret.

use super::flags::is_terminator;
use super::src_dest::{Takes, recognize};

const SECRET_WORDS: [&str; 5] = ["key", "secret", "pass", "token", "sas"];

pub(super) fn without_value(token: &str) -> &str {
    token.split_once('=').map_or(token, |(name, _)| name)
}

/// A flag or a key without its value, even if a colon or a blank was typed for the `=`.
pub(super) fn name_only(token: &str) -> String {
    let name = without_value(token);
    match name.split_once(ends_name) {
        Some((_, rest)) => format!("{}...", &name[..name.len() - rest.len()]),
        None => name.to_owned(),
    }
}

/// The key of a `-D` that names a secret and has no `=`. The next argument may be that secret, and would pass for a path.
pub(super) fn secret_key_without_value(args: &[String]) -> Option<&str> {
    let keys = args.iter().take_while(|arg| !is_terminator(arg)).filter_map(|arg| arg.strip_prefix("-D"));
    keys.filter(|key| key.contains('.') && !key.contains(ends_name)).find(|key| names_any(key, &SECRET_WORDS))
}

fn ends_name(c: char) -> bool {
    c == '=' || c == ':' || c.is_whitespace()
}

fn names_any(key: &str, words: &[&str]) -> bool {
    let key = key.to_ascii_lowercase();
    words.iter().any(|word| key.contains(word))
}

/// For a message about a bad argument. Unlike [`store::without_login`], it also hides a login that is malformed.
pub(super) fn without_login(path: &str) -> String {
    let Some((scheme, rest)) = path.split_once("://") else { return path.to_owned() };
    let authority = rest.split('/').next().unwrap_or_default();
    let has_secret = authority.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_err());
    // On Azure, what comes before the @ is a container.
    let is_azure =
        ["abfs", "wasb"].iter().any(|start| scheme.ends_with(start) || scheme.ends_with(&format!("{start}s")));
    let login_ends = authority
        .rfind('@')
        .filter(|&at| !is_azure || authority[..at].contains(':'))
        .or(rest.find('@').filter(|_| has_secret));
    format!("{scheme}://{}", &rest[login_ends.map_or(0, |at| at + 1)..])
}

/// If `args` start with a flag whose value may be a secret: that value, and how many arguments flag and value take up.
pub(super) fn secret_flag(args: &[String]) -> Option<(&str, usize)> {
    let (flag, attached) = recognize(args.first()?)?;
    let value = attached.map(|value| (value, 1)).or(args.get(1).map(|value| (value.as_str(), 2)));
    value.filter(|_| flag.takes == Takes::Secret)
}

/// The arguments as they may be saved and logged, and whether any had to be left out.
pub fn without_secrets(mut args: &[String]) -> (Vec<String>, bool) {
    let (mut kept, mut had_secrets) = (Vec::new(), false);
    let mut may_be_flag = true;
    while let [token, rest @ ..] = args {
        if let Some((value, len)) = secret_flag(args) {
            let is_plain = without_value(token).eq_ignore_ascii_case("--hadoopConf") && is_plain_setting(value);
            kept.extend_from_slice(if is_plain { &args[..len] } else { &[] });
            (args, had_secrets) = (&args[len..], had_secrets || !is_plain);
            continue;
        }
        may_be_flag &= !is_terminator(token);
        // A `-D` gets here only if it lacks its `=`. It sets nothing, so a resumed job does not miss its value.
        let is_definition = may_be_flag && token.starts_with("-D") && !token.contains('=');
        kept.push(if is_definition { name_only(token) } else { store::without_login(token) });
        args = rest;
    }
    (kept, had_secrets)
}

/// Only a key of Hadoop's or ours is known to hold no secret, and only if its name does not say otherwise.
fn is_plain_setting(pair: &str) -> bool {
    const OWNERS: [&str; 6] = ["dfs.", "distcp.", "fs.", "mapreduce.", "rdistcp.", "yarn."];
    const MAY_HOLD_SECRETS: [&str; 5] = ["credential", "auth", "header", "env", "opts"];
    let key = without_value(pair).trim().to_ascii_lowercase();
    OWNERS.iter().any(|owner| key.starts_with(owner))
        && !names_any(&key, &SECRET_WORDS)
        && !names_any(&key, &MAY_HOLD_SECRETS)
        && !pair.contains('@')
}
