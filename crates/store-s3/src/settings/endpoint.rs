//! Where a bucket's server is, and how to get there.

use std::time::Duration;

use reqwest::{Proxy, Url};
use store::{Error, Result};
use store_objects::http::timeout_or_default;

use super::lookup::{Lookup, NONE, Names};
use super::proxy::proxy_for;
use crate::location::{Cloud, Location};

const ENDPOINT: Names = Names { own: &["endpoint"], s3a: &["endpoint"], emr: &["endpoint"], oss: &["endpoint"] };
const REGION: Names = Names { s3a: &["endpoint.region"], oss: &["region"], ..NONE };
const PATH_STYLE: Names = Names { s3a: &["path.style.access"], ..NONE };
const FIPS: Names = Names { s3a: &["endpoint.fips"], ..NONE };
const TLS: Names =
    Names { s3a: &["connection.ssl.enabled"], emr: &["ssl.enabled"], oss: &["connection.secure.enabled"], ..NONE };
const TIMEOUT: Names =
    Names { own: &["timeout.ms"], s3a: &["connection.timeout"], oss: &["connection.timeout"], ..NONE };

/// Any region answers for any bucket with the name of the right one.
const FIRST_REGION: &str = "us-east-1";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RegionSource {
    Named,
    /// The settings ask for the region of the EC2 instance.
    Instance,
    Unknown,
}

pub struct Endpoint {
    /// `None` for AWS's own endpoint, which follows from the region.
    pub url: Option<Url>,
    /// The region to sign for, unless the instance or the bucket names another.
    pub region: String,
    pub region_source: RegionSource,
    pub uses_tls: bool,
    pub uses_fips: bool,
    pub is_path_style: bool,
    pub proxy: Option<Proxy>,
    /// The longest wait for the server to take or give bytes.
    pub timeout: Duration,
}

impl Endpoint {
    pub fn new(lookup: &Lookup, location: &Location) -> Result<Self> {
        let wants_tls = lookup.flag(&TLS, true)?;
        let url =
            named_endpoint(lookup, location).map(|(source, text)| parse_url(&source, text, wants_tls)).transpose()?;
        let uses_tls = url.as_ref().map_or(wants_tls, |url| url.scheme() == "https");
        let url = url.filter(|url| url.host_str() != Some("s3.amazonaws.com"));
        let host = url.as_ref().and_then(Url::host_str).unwrap_or_default();
        if location.cloud == Cloud::Oss && url.is_none() {
            return Err(Error::refused("oss:// needs an endpoint: set fs.oss.endpoint, or give --ossEndPoint"));
        }
        if host.ends_with("oss-dls.aliyuncs.com") {
            return Err(Error::refused(format!("{host} is OSS-HDFS, which has no S3 interface and is not supported")));
        }
        let (region, region_source) = region(lookup, location, host);
        let proxy = proxy_for(lookup, location.cloud, host, uses_tls)?;
        let timeout = lookup.find(&TIMEOUT).map(|found| found.duration(Duration::from_millis(1))).transpose()?;
        Ok(Endpoint {
            region,
            region_source,
            url,
            uses_tls,
            uses_fips: lookup.flag(&FIPS, false)?,
            is_path_style: lookup.flag(&PATH_STYLE, false)?,
            proxy,
            timeout: timeout_or_default(timeout),
        })
    }

    /// The host and port, for messages.
    pub fn name(&self) -> &str {
        self.url.as_ref().map_or("s3.amazonaws.com", Url::authority)
    }

    pub fn is_aws(&self) -> bool {
        is_aws_s3(self.name())
    }
}

/// The name of the setting that gives the endpoint, and its value.
fn named_endpoint<'a>(lookup: &Lookup<'a>, location: &Location<'a>) -> Option<(String, &'a str)> {
    let in_uri = location.endpoint.map(|text| ("the endpoint in the URI".to_owned(), text));
    in_uri.or_else(|| lookup.find(&ENDPOINT).map(|found| (found.key, found.value))).or_else(|| {
        let text =
            lookup.variable(&["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"]).filter(|_| location.cloud == Cloud::S3);
        Some(("AWS_ENDPOINT_URL".to_owned(), text?))
    })
}

fn region(lookup: &Lookup, location: &Location, host: &str) -> (String, RegionSource) {
    let setting = lookup.text(&REGION);
    let variable = lookup.variable(&["AWS_REGION", "AWS_DEFAULT_REGION"]).filter(|_| location.cloud == Cloud::S3);
    let named = setting.filter(|region| !matches!(*region, "sdk" | "ec2")).or_else(|| region_in(host));
    let source = match (setting, variable) {
        _ if named.is_some() || location.cloud == Cloud::Oss => RegionSource::Named,
        (Some("ec2"), _) | (Some(_), None) => RegionSource::Instance,
        (_, Some(_)) => RegionSource::Named,
        _ if has_empty_region(lookup, location.bucket) => RegionSource::Instance,
        _ => RegionSource::Unknown,
    };
    (named.or(variable).unwrap_or(FIRST_REGION).to_owned(), source)
}

/// Any server that runs on EC2 or behind a load balancer has a name under amazonaws.com too.
fn is_aws_s3(host: &str) -> bool {
    let Some((front, _)) = host.split_once(".amazonaws.com") else { return false };
    front.split('.').any(|label| label == "s3" || label.starts_with("s3-")) && !front.split('.').any(|it| it == "elb")
}

/// `text` is a host or a URL. It is not shown, since it may hold a login.
pub fn parse_url(source: &str, text: &str, uses_tls: bool) -> Result<Url> {
    let scheme = if uses_tls { "https" } else { "http" };
    let url = if text.contains("://") { Url::parse(text) } else { Url::parse(&format!("{scheme}://{text}")) };
    let is_plain = |url: &Url| matches!(url.scheme(), "http" | "https") && !text.contains(['@', '?', '#']);
    let expected = "a host such as s3.example.com:9000, or an http or https URL with no login";
    url.ok().filter(is_plain).ok_or_else(|| Error::refused(format!("{source} must be {expected}")))
}

fn region_in(host: &str) -> Option<&str> {
    if let Some(front) = host.strip_suffix(".aliyuncs.com") {
        let region = front.rsplit('.').next()?.strip_prefix("oss-")?;
        return Some(region.strip_suffix("-internal").unwrap_or(region));
    }
    let (front, _) = host.split_once(".amazonaws.com")?;
    let is_region = |label: &&str| label.matches('-').count() >= 2 && label.ends_with(|c: char| c.is_ascii_digit());
    front.rsplit('.').map(|label| label.strip_prefix("s3-").unwrap_or(label)).find(is_region)
}

/// To S3A, an empty region is not an unset one.
fn has_empty_region(lookup: &Lookup, bucket: &str) -> bool {
    let keys = ["fs.s3a.endpoint.region".to_owned(), format!("fs.s3a.bucket.{bucket}.endpoint.region")];
    lookup.conf.iter().any(|(key, value)| value.trim().is_empty() && keys.iter().any(|known| known == key))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_s3_itself_counts_as_aws() {
        for front in ["s3", "s3-us-west-1", "s3-fips.us-east-1", "bucket.vpce-1a2b.s3.eu-west-1.vpce"] {
            assert!(is_aws_s3(&format!("{front}.amazonaws.com")), "{front}");
        }
        for front in ["ec2-192-0-2-1.compute-1", "minio-123.us-east-1.elb", "s3-gateway-123.elb.us-east-1"] {
            assert!(!is_aws_s3(&format!("{front}.amazonaws.com:9000")), "{front}");
        }
    }

    #[test]
    fn reads_the_region_from_an_endpoint() {
        for (host, region) in [
            ("s3.eu-west-1.amazonaws.com", Some("eu-west-1")),
            ("s3-us-west-1.amazonaws.com", Some("us-west-1")),
            ("s3.dualstack.cn-north-1.amazonaws.com.cn", Some("cn-north-1")),
            ("bucket.vpce-1a2b-3c4d5.s3.us-gov-west-1.vpce.amazonaws.com", Some("us-gov-west-1")),
            ("s3-external-1.amazonaws.com", None),
            ("oss-cn-hangzhou-internal.aliyuncs.com", Some("cn-hangzhou")),
            ("minio-rack-1.example.com", None),
        ] {
            assert_eq!(region_in(host), region, "{host}");
        }
    }
}
