//! Finds keys that start with `rdistcp.` and are not ours. A misspelt limit would otherwise be no limit.

use hadoop_conf::Configuration;

use super::secrets::name_only;

const PREFIX: &str = "rdistcp.";
const DEFAULTS: &str = include_str!("../../../../conf/rdistcp-default.xml");
/// Prefixes of the keys that the launcher and the client set themselves.
const INTERNAL: [&str; 3] = ["rdistcp.env.", "rdistcp.keystore.", "rdistcp.tls.jvm.pem"];
const PER_BUCKET: [(&str, &str); 2] = [("rdistcp.s3.", "rdistcp.s3.bucket."), ("rdistcp.oss.", "rdistcp.oss.bucket.")];

fn known() -> impl Iterator<Item = &'static str> {
    DEFAULTS.split("<name>").skip(1).filter_map(|rest| Some(rest.split_once("</name>")?.0))
}

/// A message if the key starts with `rdistcp.` and is none of ours.
pub(super) fn unknown_key(key: &str) -> Option<String> {
    let is_for_bucket = |own: &str| {
        PER_BUCKET.into_iter().any(|(general, of_bucket)| {
            let bucket = own.strip_prefix(general).and_then(|name| key.strip_prefix(of_bucket)?.strip_suffix(name));
            bucket.is_some_and(|bucket| bucket.len() > 1 && bucket.ends_with('.'))
        })
    };
    let is_meant_for_us = key.get(..PREFIX.len()).is_some_and(|start| start.eq_ignore_ascii_case(PREFIX));
    if !is_meant_for_us
        || INTERNAL.iter().any(|it| key.starts_with(it))
        || known().any(|own| own == key || is_for_bucket(own))
    {
        return None;
    }
    let key = name_only(&key[..key.floor_char_boundary(200)]);
    let nearest = known().min_by_key(|own| strsim::osa_distance(&key.to_lowercase(), own))?;
    Some(format!("{key} is not a key of rdistcp; did you mean {nearest}?"))
}

pub(crate) fn unknown_keys(conf: &Configuration) -> impl Iterator<Item = String> {
    conf.iter().filter(|(_, value)| !value.trim().is_empty()).filter_map(|(key, _)| unknown_key(key))
}

#[cfg(test)]
mod tests {
    use super::super::flags::{FLAGS, Kind};
    use super::*;

    #[test]
    fn names_the_nearest_key() {
        for key in ["rdistcp.max.delet", "rdistcp.max-delete", "Rdistcp.max.delete"] {
            assert!(unknown_key(key).unwrap().ends_with("did you mean rdistcp.max.delete?"), "{key}");
        }
        assert!(unknown_key("rdistcp.s3.bucket.logs.endpoin").is_some());
    }

    #[test]
    fn knows_each_flags_key_and_those_of_buckets() {
        let of_flags =
            FLAGS.iter().filter_map(|flag| if let Kind::Setting(key) = flag.kind { Some(key) } else { None });
        for key in of_flags.chain(["rdistcp.s3.bucket.my.logs.secret.key", "distcp.anything"]) {
            assert_eq!(unknown_key(key), None);
        }
    }
}
