//! A stand-in for the services that hand out a role's keys: instance metadata, container credentials and STS.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use chrono::{SecondsFormat, Utc};
use serde_json::json;

use super::proxy::{Proxy, Secret, Shared};
use super::signature::Authorization;
use super::{ACCESS_KEY, SECRET_KEY};
use crate::cluster::HOST;
use crate::http::{self, Request, Response, header};
use crate::server::{Delivery, Server};

const METADATA_TOKEN: &str = "metadata-token";
const TOKEN_LIFE: &str = "x-aws-ec2-metadata-token-ttl-seconds";
const ROLES_PATH: &str = "/latest/meta-data/iam/security-credentials/";
const ALIBABA_ROLES_PATH: &str = "/latest/meta-data/ram/security-credentials/";

/// Each request gets new keys, `role-key-N` with `role-secret-N`, which one proxy takes until they expire.
pub struct Roles {
    server: Server,
    issuer: Arc<Issuer>,
}

struct Issuer {
    proxy: Shared,
    lifetime: Duration,
    asked: Mutex<Vec<String>>,
}

impl Roles {
    /// The instance's region.
    pub const REGION: &str = "cn-north-1";

    pub fn start(proxy: &Proxy, lifetime: Duration) -> Self {
        let issuer = Arc::new(Issuer { proxy: proxy.shared(), lifetime, asked: Mutex::default() });
        let shared = issuer.clone();
        Self { server: Server::start(move |request| Ok((shared.answer(&request)?, Delivery::Whole))), issuer }
    }

    /// The endpoint of instance metadata and of STS. A container's keys are at `/container`.
    pub fn endpoint(&self) -> String {
        format!("http://{HOST}:{}", self.server.port)
    }

    /// What was asked each time that keys were issued: a path, or STS's form.
    pub fn issued(&self) -> Vec<String> {
        self.issuer.asked.lock().expect("no holder panics").clone()
    }
}

impl Issuer {
    fn answer(&self, request: &Request) -> Result<Response> {
        let has_token = header(request.headers(), "x-aws-ec2-metadata-token") == Some(METADATA_TOKEN);
        let may_assume = Authorization::of(request).is_some_and(|authorization| {
            authorization.access_key == ACCESS_KEY && authorization.is_signed_with(SECRET_KEY, request)
        });
        let reply = ureq::http::Response::builder();
        let (reply, body) = match (request.method().as_str(), request.uri().path()) {
            ("PUT", "/latest/api/token") => (reply.header(TOKEN_LIFE, 21600), METADATA_TOKEN.into()),
            ("GET", "/latest/meta-data/placement/region") if has_token => (reply, Roles::REGION.into()),
            ("GET", ROLES_PATH) if has_token => (reply, "copier".into()),
            ("GET", path) if path == "/container" || has_token && path.strip_prefix(ROLES_PATH) == Some("copier") => {
                let [id, secret, token, end] = self.issue(path);
                let keys = json!({
                    "Code": "Success", "AccessKeyId": id, "SecretAccessKey": secret, "Token": token, "Expiration": end,
                });
                (reply, keys.to_string())
            }
            ("GET", ALIBABA_ROLES_PATH) => (reply, "copier".into()),
            ("GET", path) if path.strip_prefix(ALIBABA_ROLES_PATH) == Some("copier") => {
                let [id, secret, token, end] = self.issue(path);
                let keys =
                    json!({"AccessKeyId": id, "AccessKeySecret": secret, "SecurityToken": token, "Expiration": end});
                (reply, keys.to_string())
            }
            ("POST", "/") if may_assume => {
                let [id, secret, token, end] = self.issue(&http::unescape(&String::from_utf8_lossy(request.body())));
                let xml = format!(
                    "<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>{id}</AccessKeyId>\
                     <SecretAccessKey>{secret}</SecretAccessKey><SessionToken>{token}</SessionToken>\
                     <Expiration>{end}</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>"
                );
                (reply, xml)
            }
            _ => (reply.status(404), String::new()),
        };
        Ok(reply.body(body.into_bytes())?)
    }

    /// The access key, the secret key, the session token and their expiry.
    fn issue(&self, question: &str) -> [String; 4] {
        let mut asked = self.asked.lock().expect("no holder panics");
        asked.push(question.into());
        let [id, key, token] = ["key", "secret", "token"].map(|part| format!("role-{part}-{}", asked.len()));
        let end = Utc::now() + self.lifetime;
        self.proxy.lock().secrets.insert(id.clone(), Secret { key: key.clone(), session: Some((token.clone(), end)) });
        [id, key, token, end.to_rfc3339_opts(SecondsFormat::Secs, true)]
    }
}
