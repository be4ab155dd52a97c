//! The keys of a machine's role, from the metadata service of EC2 or of Alibaba's ECS, which has the same shape.

use std::time::{Duration, SystemTime};

use aws_credential_types::Credentials;
use aws_sdk_s3::primitives::{DateTime, DateTimeFormat};
use hadoop_conf::Configuration;
use reqwest::{Client, RequestBuilder, Url};
use serde::Deserialize;
use store::{Error, ErrorKind, Result};

use crate::failure::causes;
use crate::location::Cloud;
use crate::transport::client_builder;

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
    let http = client_builder(conf, address.scheme() == "https")?.timeout(TIMEOUT).build().map_err(Error::other)?;
    let mut tries = 0;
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

async fn ask(http: &Client, cloud: Cloud, address: &Url) -> reqwest::Result<String> {
    let (header, service) = match cloud {
        Cloud::S3 => ("x-aws-ec2-metadata-token", "iam"),
        Cloud::Oss => ("x-aliyun-ecs-metadata-token", "ram"),
    };
    let base = address.as_str().trim_end_matches('/');
    let for_token = http.put(format!("{base}/latest/api/token")).header(format!("{header}-ttl-seconds"), 60);
    let token = match text(for_token.header("content-length", 0)).await {
        Err(error) if error.is_connect() => return Err(error),
        // An older service has no tokens.
        token => token.ok(),
    };
    let get = |role: &str| {
        let request = http.get(format!("{base}/latest/meta-data/{service}/security-credentials/{role}"));
        text(token.iter().fold(request, |request, token| request.header(header, token)))
    };
    let roles = get("").await?;
    get(roles.lines().next().unwrap_or_default().trim()).await
}

async fn text(request: RequestBuilder) -> reqwest::Result<String> {
    request.send().await?.error_for_status()?.text().await
}

fn parse(json: &str) -> Option<Credentials> {
    let reply: Reply = serde_json::from_str(json).ok()?;
    let end = SystemTime::try_from(DateTime::from_str(&reply.expiration, DateTimeFormat::DateTime).ok()?).ok()?;
    Some(Credentials::new(reply.access_key_id, reply.secret_access_key, Some(reply.token), Some(end), "instance"))
}
