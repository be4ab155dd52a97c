//! The delegation tokens that a job's containers get.

use std::time::Duration;

use engine::clock;
use engine::model::{JobError, JobSpec};
use hadoop_conf::Configuration;
use hadoop_io::writable::{write_text, write_vlong};
use hadoop_rpc::{Credentials, Delegation, Login, Token};

use crate::platform::HadoopPlatform;

const EXCLUDE_KEY: &str = "mapreduce.job.hdfs-servers.token-renewal.exclude";
const SEND_KEY: &str = "mapreduce.job.send-token-conf";
/// A token with less left than Hadoop's default renewal period is worth a warning.
const WARN_BELOW_MINUTES: i64 = 24 * 60;
const HADOOP_SCHEMES: [&str; 4] = ["hdfs", "viewfs", "webhdfs", "swebhdfs"];

/// The tokens that the user already had and, with a Kerberos login, new ones for every cluster that the job names.
pub async fn for_job(hadoop: &HadoopPlatform, spec: &JobSpec) -> Result<Credentials, JobError> {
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
    Ok(credentials)
}

pub fn warnings(credentials: &Credentials) -> impl Iterator<Item = String> {
    credentials.tokens.values().filter_map(|token| warning(token, clock::now()))
}

/// Fetches new tokens for a mirror, long before the last ones end.
pub struct TokenRefresher<'a> {
    hadoop: &'a HadoopPlatform,
    spec: JobSpec,
    pub interval: Duration,
}

impl<'a> TokenRefresher<'a> {
    /// `None` if there is nothing to replace, or no Kerberos login to do it with.
    pub fn new(
        hadoop: &'a HadoopPlatform,
        conf: &Configuration,
        spec: &JobSpec,
        first: &Login,
    ) -> Result<Option<Self>, JobError> {
        let has_login = hadoop.login.issuer().is_some() && !are_borrowed(hadoop);
        let Some((_, Delegation { ends_at, .. })) = first.first_to_end().filter(|_| has_login) else { return Ok(None) };
        let lifetime = renewal_period(conf)?.min(ends_at - clock::now());
        let interval = Duration::from_millis((lifetime / 3).clamp(1000, clock::HOUR_MS) as u64);
        Ok(Some(TokenRefresher { hadoop, spec: spec.clone(), interval }))
    }

    pub async fn fetch(&self) -> Result<Credentials, JobError> {
        for_job(self.hadoop, &self.spec).await
    }
}

fn renewal_period(conf: &Configuration) -> Result<i64, JobError> {
    Ok(conf.parse("dfs.namenode.delegation.token.renew-interval")?.unwrap_or(24 * clock::HOUR_MS))
}

/// Says when a mirror's tokens will expire, unless a keytab keeps it going. YARN renews them if the mirror
/// `is_on_yarn`, and the client replaces them if it `is_refreshed`.
pub fn mirror_expiry_warning(
    login: &Login,
    conf: &Configuration,
    is_on_yarn: bool,
    is_refreshed: bool,
) -> Result<Option<String>, JobError> {
    let has_keytab = is_refreshed && conf.get("rdistcp.kerberos.keytab").is_some();
    let Some((token, delegation)) = login.first_to_end().filter(|_| !has_keytab) else { return Ok(None) };
    let end = match is_on_yarn && !delegation.renewer.is_empty() {
        true => delegation.ends_at,
        false => delegation.ends_at.min(clock::now() + renewal_period(conf)?),
    };
    let unless = if is_refreshed { ", unless this client still has a Kerberos ticket then" } else { "" };
    Ok(Some(format!(
        "The mirror will have to stop by {}, when its {} for {} ends{unless}. It has no such limit with \
         rdistcp.kerberos.keytab and a client that stays attached",
        clock::text(end),
        token.kind,
        token.service
    )))
}

/// Whether the user came with delegation tokens. YARN must not cancel those: the client and their lender need them.
pub fn are_borrowed(hadoop: &HadoopPlatform) -> bool {
    hadoop.credentials.tokens.values().any(|token| token.delegation().is_some())
}

/// Nobody knows yet how long the job will take, so the warning says how long the token allows.
fn warning(token: &Token, now: i64) -> Option<String> {
    let delegation = token.delegation()?;
    let (name, minutes) =
        (format!("The {} for {}", token.kind, token.service), delegation.ends_at.saturating_sub(now) / 60_000);
    let outcome = "A job that runs longer fails there, and has to be resumed";
    if minutes < WARN_BELOW_MINUTES {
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
