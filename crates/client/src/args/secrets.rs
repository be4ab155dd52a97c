//! Keeps out of messages and saved jobs the parts of an argument that may be secret.

use super::flags::is_terminator;
use super::src_dest::{FLAGS, Takes, recognize};

const SECRET_WORDS: [&str; 5] = ["key", "secret", "pass", "token", "sas"];

pub(super) fn without_value(token: &str) -> &str {
    token.split_once('=').map_or(token, |(name, _)| name)
}

/// The name in a flag or a key, for a message. Its value is cut off, also if the `=` was mistyped or left out.
pub(super) fn name_only(token: &str) -> String {
    let name = without_value(token);
    let bare = name.trim_start_matches('-');
    let starts_with = |flag: &str| bare.len() > flag.len() && bare.to_lowercase().starts_with(&flag.to_lowercase());
    if let Some(flag) = FLAGS.iter().find(|flag| flag.takes == Takes::Secret && starts_with(flag.name)) {
        return format!("{}{}...", &name[..name.len() - bare.len()], flag.name);
    }
    match name.split_once(ends_name) {
        Some((_, rest)) => format!("{}...", &name[..name.len() - rest.len()]),
        None => name.to_owned(),
    }
}

/// The refusal for an argument that would pass for a path and be shown as one, but holds a secret.
pub(super) fn misplaced_secret(args: &[String]) -> Option<String> {
    let flags = args.iter().take_while(|arg| !is_terminator(arg));
    let mut keys = flags.filter_map(|arg| arg.strip_prefix("-D")).filter(|key| !key.contains(ends_name));
    if let Some(key) = keys.find(|key| is_secret_key(key)) {
        return Some(format!("-D{key} has no '='; write -D{key}=value, without blanks"));
    }
    let is_value = |index: usize| index > 0 && (args[index - 1] == "-D" || secret_flag(&args[index - 1..]).is_some());
    let mut words = args.iter().enumerate().filter(|(index, arg)| !arg.starts_with('-') && !is_value(*index));
    words.find_map(|(_, word)| definition_without_flag(word).or_else(|| login_without_scheme(word)))
}

/// The `-D` is forgotten, or was pasted with a typographic dash.
fn definition_without_flag(word: &str) -> Option<String> {
    let key = word.split_once('=')?.0.trim_start_matches(|c: char| !c.is_ascii()).trim_start_matches('D');
    (key.starts_with("fs.") && is_secret_key(key) && !key.contains('/'))
        .then(|| format!("{} lacks the -D before it, with a plain hyphen", name_only(key)))
}

fn login_without_scheme(word: &str) -> Option<String> {
    let (scheme, rest) = word.split_once("//")?;
    let is_scheme = !scheme.is_empty() && scheme.chars().all(|c| c.is_ascii_alphanumeric());
    let has_login = rest.split_once('@').is_some_and(|(login, _)| login.contains(':'));
    (is_scheme && has_login).then(|| format!("a path starts with {scheme}//, which lacks the colon of {scheme}://"))
}

/// The refusal for a blank after the `=` of a secret's `-D`. `following` are the arguments behind that `definition`.
///
/// An empty value may also be meant, to unset the key. So a flag may follow, an absolute path, or just two paths.
pub(super) fn blank_before_secret(definition: &str, following: &[String]) -> Option<String> {
    let key = definition.strip_suffix('=').filter(|key| is_secret_key(key) && !key.contains(ends_name))?;
    let [next, _, _, ..] = following else { return None };
    let is_meant = next.starts_with(['-', '/', '.']) || next.contains(":/");
    (!is_meant).then(|| format!("-D{key}= is followed by a blank; remove it, or start a relative path with ./"))
}

fn is_secret_key(key: &str) -> bool {
    key.contains('.') && names_any(key, &SECRET_WORDS)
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
