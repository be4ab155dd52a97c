//! The secrets that users put into URIs: a login before the host, or a signature after a `?`.

use crate::{Error, Result};

const AZURE_ADVICE: &str = "a SAS token; take it out, and set fs.azure.account.auth.type=SAS and \
    fs.azure.sas.fixed.token, or for WASB fs.azure.sas.<container>.<host>";
const S3_ADVICE: &str = "a signature or a token; take it out, and set fs.s3a.access.key and fs.s3a.secret.key, \
    or for OSS fs.oss.accessKeyId and fs.oss.accessKeySecret";
const GCS_ADVICE: &str = "a signature or a token; take it out, and set fs.gs.auth.type";
const WEBHDFS_ADVICE: &str = "a delegation token; take it out, and give the token with -tokenCacheFile";

/// Splits `user:secret@` off what follows a URI's `//`. The secret may hold slashes, but a port is no secret.
pub fn split_login(text: &str) -> (Option<(&str, &str)>, &str) {
    let is_user = |user: &str| !user.is_empty() && user.chars().all(|c| c.is_alphanumeric() || "._-%+".contains(c));
    let Some((user, rest)) = text.split_once(':').filter(|(user, _)| is_user(user)) else { return (None, text) };
    let before_slash = rest.split('/').next().unwrap_or_default();
    // An AWS secret may start like a port, or with a slash. Its key is then known by its capitals.
    let is_aws_key = user.len() >= 16 && user.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit());
    let is_port = before_slash.bytes().all(|byte| byte.is_ascii_digit()) && !is_aws_key;
    match before_slash.rfind('@').or_else(|| rest.find('@').filter(|_| !is_port)) {
        Some(at) => (Some((user, &rest[..at])), &rest[at + 1..]),
        None => (None, text),
    }
}

/// A path or a URI as it was typed, less any `user:secret@`.
pub fn without_login(text: &str) -> String {
    match text.split_once("//") {
        Some((scheme, rest)) if scheme.is_empty() || scheme.ends_with(':') && !scheme.contains('/') => {
            format!("{scheme}//{}", split_login(rest).1)
        }
        _ => text.to_owned(),
    }
}

/// Refuses a signed URL, without showing it. In a Hadoop path a `?` starts no query, so the secret would be taken for
/// part of a name, and printed and saved with it.
///
/// This is only for what a user has typed. A file that a listing finds may really have such a name.
pub fn refuse_signed_url(text: &str) -> Result<()> {
    let Some((start, rest)) = text.split_once("://") else { return Ok(()) };
    // A flag may come before the scheme, as in `--src=s3://`.
    let scheme = start.rsplit(|c: char| !c.is_ascii_alphanumeric()).next().unwrap_or_default().to_ascii_lowercase();
    if matches!(scheme.as_str(), "" | "file" | "hdfs" | "viewfs") {
        return Ok(());
    }
    let parameters = rest.split_once('?').into_iter().flat_map(|(_, query)| query.split(['&', '?']));
    match parameters.filter_map(|parameter| parameter.split_once('=')).find_map(|(name, _)| advice_on(name)) {
        Some(advice) => Err(Error::refused(format!("a URI that starts with {scheme}:// holds {advice}"))),
        None => Ok(()),
    }
}

/// What to tell the user about a query parameter, if its value is a secret.
fn advice_on(parameter: &str) -> Option<&'static str> {
    match parameter.to_ascii_lowercase().as_str() {
        "sig" => Some(AZURE_ADVICE),
        "signature" | "x-amz-signature" | "x-amz-security-token" => Some(S3_ADVICE),
        "security-token" | "x-oss-signature" | "x-oss-security-token" => Some(S3_ADVICE),
        "x-goog-signature" | "access_token" => Some(GCS_ADVICE),
        "delegation" => Some(WEBHDFS_ADVICE),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signed_url_is_refused_with_the_key_to_use_and_without_its_secret() {
        for (text, key) in [
            ("abfss://c@a.dfs.core.windows.net/d?sv=2022-11-02&sig=hush", "fs.azure.sas.fixed.token"),
            ("--dest=wasbs://c@a.blob.core.windows.net?sig=hush/hush", "fs.azure.sas.<container>.<host>"),
            ("https://a.blob.core.windows.net/c/d?sp=r&sig=hush", "fs.azure.sas.fixed.token"),
            ("s3a://b/k?X-Amz-Expires=60&X-Amz-Signature=hush", "fs.s3a.secret.key"),
            ("oss://b/k?OSSAccessKeyId=id&Signature=hush", "fs.oss.accessKeySecret"),
            ("gs://b/k?X-Goog-Signature=hush", "fs.gs.auth.type"),
            ("webhdfs://nn:9870/d?delegation=hush", "-tokenCacheFile"),
        ] {
            let message = refuse_signed_url(text).unwrap_err().message;
            assert!(message.contains(key) && !message.contains("hush"), "{message}");
        }
        for plain in ["s3a://b/day=0?/x=1", "abfs://c@a/sig=1", "s3://b/page?id=1", "hdfs://nn/f?sig=1", "/f?sig=1"] {
            assert!(refuse_signed_url(plain).is_ok(), "{plain}");
        }
    }

    #[test]
    fn only_a_login_is_left_out() {
        assert_eq!(without_login(" s3a://key:se/cret@bucket/a@b\r\n"), " s3a://bucket/a@b\r\n");
        assert_eq!(without_login("//user:secret@host/d"), "//host/d");
        for plain in ["hdfs://nn:8020/a@b", "abfs://container@account/d", "/d/x://a:b@c", "d//a:b@c"] {
            assert_eq!(without_login(plain), plain);
        }
    }
}
