//! Keeps out of messages and saved jobs the parts of an argument that may be secret.

use super::src_dest::{Takes, recognize};

pub(super) fn without_value(token: &str) -> &str {
    token.split_once('=').map_or(token, |(name, _)| name)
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
    while let [token, rest @ ..] = args {
        if let Some((value, len)) = secret_flag(args) {
            let is_plain = without_value(token).eq_ignore_ascii_case("--hadoopConf") && is_plain_setting(value);
            kept.extend_from_slice(if is_plain { &args[..len] } else { &[] });
            (args, had_secrets) = (&args[len..], had_secrets || !is_plain);
            continue;
        }
        kept.push(store::without_login(token));
        args = rest;
    }
    (kept, had_secrets)
}

/// Only a key of Hadoop's or ours is known to hold no secret, and only if its name does not say otherwise.
fn is_plain_setting(pair: &str) -> bool {
    const OWNERS: [&str; 6] = ["dfs.", "distcp.", "fs.", "mapreduce.", "rdistcp.", "yarn."];
    const SENSITIVE: [&str; 10] =
        ["key", "secret", "pass", "token", "credential", "auth", "sas", "header", "env", "opts"];
    let key = without_value(pair).trim().to_ascii_lowercase();
    OWNERS.iter().any(|owner| key.starts_with(owner))
        && !SENSITIVE.iter().any(|word| key.contains(word))
        && !pair.contains('@')
}
