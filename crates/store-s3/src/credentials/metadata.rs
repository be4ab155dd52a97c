//! A machine's role and region, from the metadata service of EC2 or of Alibaba's ECS, which has the same shape.

use std::time::{Duration, SystemTime};

use aws_credential_types::Credentials;
use aws_sdk_s3::primitives::{DateTime, DateTimeFormat};
use hadoop_conf::Configuration;
use reqwest::{Client, RequestBuilder, Url};
use serde::Deserialize;
use store::{Error, ErrorKind, Result};
use store_objects::http::{causes, client_builder};

use crate::location::Cloud;

/// The service is on the machine itself, so a longer wait means that there is none.
const TIMEOUT: Duration = Duration::from_secs(2);
const TRIES: u32 = 3;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Reply {
    access_key_id: String,
    #[serde(alias = "AccessKeySecret")]
    secret_access_key: String,
    #[serde(alias = "SecurityToken")]
    token: String,
    expiration: String,
}

pub async fn fetch(conf: &Configuration, cloud: Cloud, address: &Url) -> Result<Credentials> {
    let (http, mut tries) = (client(conf, address)?, 0);
    loop {
        tries += 1;
        match ask(&http, cloud, address).await {
            Ok(reply) => {
                // A parser's message may quote the keys.
                let garbled = format!("the instance metadata at {} holds no keys for its role", address.authority());
                return parse(&reply).ok_or_else(|| Error::new(ErrorKind::PermissionDenied, garbled));
            }
            Err(error) if tries < TRIES && error.status().is_some_and(|status| status != 404) => {
                tokio::time::sleep(Duration::from_millis(250) * tries).await;
            }
            Err(error) => {
                let cause = format!("no instance role at {}: {}", address.authority(), causes(&error.without_url()));
                return Err(Error::new(ErrorKind::NotFound, cause));
            }
        }
    }
}

/// `None` off EC2.
pub async fn region(conf: &Configuration, address: &Url) -> Option<String> {
    let http = client(conf, address).ok()?;
    let region = Session::open(&http, Cloud::S3, address).await.ok()?.get("placement/region").await.ok()?;
    // It becomes a part of a host's name.
    Some(region.trim().to_owned())
        .filter(|region| !region.is_empty() && region.chars().all(|c| c.is_ascii_alphanumeric() || c == '-'))
}

fn client(conf: &Configuration, address: &Url) -> Result<Client> {
    client_builder(conf, address.scheme() == "https")?.timeout(TIMEOUT).build().map_err(Error::other)
}

async fn ask(http: &Client, cloud: Cloud, address: &Url) -> reqwest::Result<String> {
    let session = Session::open(http, cloud, address).await?;
    let list = if cloud == Cloud::S3 { "iam/security-credentials/" } else { "ram/security-credentials/" };
    let roles = session.get(list).await?;
    session.get(&format!("{list}{}", roles.lines().next().unwrap_or_default().trim())).await
}

struct Session<'a> {
    http: &'a Client,
    base: &'a str,
    header: &'static str,
    /// The session token of IMDSv2. An older service has none.
    token: Option<String>,
}

impl<'a> Session<'a> {
    async fn open(http: &'a Client, cloud: Cloud, address: &'a Url) -> reqwest::Result<Self> {
        let header = if cloud == Cloud::S3 { "x-aws-ec2-metadata-token" } else { "x-aliyun-ecs-metadata-token" };
        let base = address.as_str().trim_end_matches('/');
        let for_token = http.put(format!("{base}/latest/api/token")).header(format!("{header}-ttl-seconds"), 60);
        match text(for_token.header("content-length", 0)).await {
            Err(error) if error.is_connect() => Err(error),
            token => Ok(Session { http, base, header, token: token.ok() }),
        }
    }

    async fn get(&self, path: &str) -> reqwest::Result<String> {
        let request = self.http.get(format!("{}/latest/meta-data/{path}", self.base));
        text(self.token.iter().fold(request, |request, token| request.header(self.header, token))).await
    }
}

async fn text(request: RequestBuilder) -> reqwest::Result<String> {
    request.send().await?.error_for_status()?.text().await
}

fn parse(json: &str) -> Option<Credentials> {
    let reply: Reply = serde_json::from_str(json).ok()?;
    let end = SystemTime::try_from(DateTime::from_str(&reply.expiration, DateTimeFormat::DateTime).ok()?).ok()?;
    Some(Credentials::new(reply.access_key_id, reply.secret_access_key, Some(reply.token), Some(end), "instance"))
}
