//! The delegation tokens that a job's containers get.

use client::console::Console;
use engine::model::{JobError, JobSpec};
use hadoop_conf::Configuration;
use hadoop_io::writable::{write_text, write_vlong};
use hadoop_rpc::{Credentials, Token};

use crate::platform::Hadoop;

const EXCLUDE_KEY: &str = "mapreduce.job.hdfs-servers.token-renewal.exclude";
const SEND_KEY: &str = "mapreduce.job.send-token-conf";
/// A token with less left than Hadoop's default renewal period is worth a warning.
const COMFORTABLE_MINUTES: i64 = 24 * 60;
const HADOOP_SCHEMES: [&str; 4] = ["hdfs", "viewfs", "webhdfs", "swebhdfs"];

/// The user's own, and with a Kerberos login new ones for every cluster that the job names.
pub async fn for_job(hadoop: &Hadoop, spec: &JobSpec, console: &Console<'_>) -> Result<Credentials, JobError> {
    let mut credentials = hadoop.credentials.clone();
    if let Some(issuer) = hadoop.login.issuer() {
        let sources = spec.roots.iter().map(|root| &root.source);
        let outputs = [&spec.target, &spec.copy.work_path].into_iter().chain(&spec.protected);
        let named = sources.chain(outputs).chain(&spec.log_dir).chain(&spec.track_dir).chain(&spec.listing_copy);
        let named = named.filter(|uri| HADOOP_SCHEMES.contains(&uri.scheme.as_str()));
        let mut uris = hadoop.login.file_systems();
        uris.extend(named.map(|uri| uri.with_path("/").to_string()));
        let issued = tokio::task::spawn_blocking(move || issuer.for_job(&Vec::from_iter(uris)));
        credentials.tokens.extend(issued.await.map_err(JobError::failed)?.map_err(JobError::failed)?.tokens);
    }
    let now = chrono::Utc::now().timestamp_millis();
    credentials.tokens.values().filter_map(|token| warning(token, now)).for_each(|text| console.warn(&text));
    Ok(credentials)
}

/// Tokens that came with the user outlast the job: the client and whoever lent them still need them.
pub fn are_borrowed(hadoop: &Hadoop) -> bool {
    hadoop.credentials.tokens.values().any(|token| token.delegation().is_some())
}

/// The job's length is not known before it has listed its sources, so this tells the user how long it may take.
fn warning(token: &Token, now: i64) -> Option<String> {
    let delegation = token.delegation()?;
    let (name, minutes) =
        (format!("The {} for {}", token.kind, token.service), delegation.ends_at.saturating_sub(now) / 60_000);
    let outcome = "A job that runs longer fails there, and has to be resumed";
    if minutes < COMFORTABLE_MINUTES {
        let minutes = minutes.max(0);
        Some(format!(
            "{name} ends in {} h {} min and cannot be renewed past that. {outcome}",
            minutes / 60,
            minutes % 60
        ))
    } else if delegation.renewer.is_empty() {
        Some(format!("{name} has no renewer ({EXCLUDE_KEY}), so it ends after one period, by default 24 h. {outcome}"))
    } else {
        None
    }
}

/// The settings with which the ResourceManager renews the tokens of a cluster that it does not know.
pub fn renewal_settings(conf: &Configuration) -> Result<Option<Vec<u8>>, JobError> {
    let Some(pattern) = conf.get(SEND_KEY) else { return Ok(None) };
    let keys = fancy_regex::Regex::new(&format!("^(?:{pattern})$"));
    let keys = keys.map_err(|_| hadoop_conf::Error::bad_value(SEND_KEY, pattern, "a regular expression"))?;
    let chosen: Vec<_> = conf.iter().filter(|(key, _)| keys.is_match(*key).unwrap_or(false)).collect();
    let mut bytes = Vec::new();
    write_vlong(&mut bytes, chosen.len() as i64);
    for (key, value) in chosen {
        write_text(&mut bytes, key);
        write_text(&mut bytes, value);
        // The length of an absent list of the files that the value came from.
        bytes.extend((-1_i32).to_be_bytes());
    }
    Ok(Some(bytes))
}

/// What to add to YARN's reason for refusing a job.
pub fn remedy(diagnostics: &str) -> String {
    match diagnostics.contains("Failed to renew token") {
        true => format!(". Name that cluster in {EXCLUDE_KEY}, or send its settings with {SEND_KEY}"),
        false => String::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_token_that_ends_soon_or_is_not_renewed_gets_a_warning() {
        let warning = |renewer: &str, minutes_left: i64| {
            let mut identifier = vec![0];
            ["owner", renewer, ""].iter().for_each(|name| write_text(&mut identifier, name));
            [0, minutes_left * 60_000].iter().for_each(|&time| write_vlong(&mut identifier, time));
            warning(&Token { identifier, kind: "kms-dt".into(), service: "keys".into(), ..Token::default() }, 0)
        };
        assert_eq!(warning("yarn", 7 * 24 * 60), None);
        assert!(warning("yarn", 125).unwrap().starts_with("The kms-dt for keys ends in 2 h 5 min"));
        assert!(warning("", 7 * 24 * 60).unwrap().contains(EXCLUDE_KEY));
    }
}
