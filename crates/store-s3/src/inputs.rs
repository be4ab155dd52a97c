//! Moves into the configuration what only the client has. Containers get that as a YARN credential.

use hadoop_conf::Configuration;
use percent_encoding::percent_decode_str;
use store::{Uri, split_login};
use store_objects::settings::ENVIRONMENT_PREFIX;

use crate::location::{Location, SCHEMES};

const VARIABLES: [&str; 14] = [
    "AWS_ACCESS_KEY_ID",
    "AWS_ACCESS_KEY",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SECRET_KEY",
    "AWS_SESSION_TOKEN",
    "AWS_REGION",
    "AWS_DEFAULT_REGION",
    "AWS_ENDPOINT_URL_S3",
    "AWS_ENDPOINT_URL",
    "AWS_EC2_METADATA_DISABLED",
    "AWS_EC2_METADATA_SERVICE_ENDPOINT",
    "OSS_ACCESS_KEY_ID",
    "OSS_ACCESS_KEY_SECRET",
    "OSS_SESSION_TOKEN",
];

pub fn take_environment(conf: &mut Configuration) {
    for name in VARIABLES {
        if let Ok(value) = std::env::var(name) {
            conf.set(&format!("{ENVIRONMENT_PREFIX}{name}"), &value);
        }
    }
}

/// Cuts the login out of each `s3a://key:secret@bucket`, and makes it that bucket's keys.
pub fn take_logins(args: &mut [String], conf: &mut Configuration) {
    for arg in args {
        let start = if arg.starts_with('-') { arg.find('=').map_or(0, |equals| equals + 1) } else { 0 };
        let Some((scheme, rest)) = arg[start..].split_once("://") else { continue };
        let (Some((key, secret)), rest) = split_login(rest) else { continue };
        if !SCHEMES.contains(&scheme.to_ascii_lowercase().as_str()) {
            continue;
        }
        let bare = format!("{scheme}://{rest}");
        if let Ok(uri) = Uri::parse(&bare)
            && let Ok(location) = Location::of(&uri)
        {
            for (name, value) in [("access.key", key), ("secret.key", secret)] {
                let setting = format!("{}bucket.{}.{name}", location.cloud.own_prefix(), location.bucket);
                conf.set(&setting, &percent_decode_str(value).decode_utf8_lossy());
            }
        }
        arg.replace_range(start.., &bare);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_leaves_the_arguments_for_the_configuration() {
        let kept = ["s3://b/a:b@c", "ftp://me:pass@host/", "oss://b.host:9000/a@b", "s3://(?:a|b)/.*@x"];
        let logins = ["--src=s3n://id:a/b+c@first/x@y", "oss://id2:a%2Fb@second.host/"];
        let mut args: Vec<String> = kept.iter().chain(&logins).map(ToString::to_string).collect();
        let mut conf = Configuration::default();
        take_logins(&mut args, &mut conf);
        assert_eq!(args, [&kept[..], &["--src=s3n://first/x@y", "oss://second.host/"]].concat());
        let expected = [
            ("rdistcp.oss.bucket.second.access.key", "id2"),
            ("rdistcp.oss.bucket.second.secret.key", "a/b"),
            ("rdistcp.s3.bucket.first.access.key", "id"),
            ("rdistcp.s3.bucket.first.secret.key", "a/b+c"),
        ];
        assert_eq!(conf.iter().collect::<Vec<_>>(), expected);
    }
}
