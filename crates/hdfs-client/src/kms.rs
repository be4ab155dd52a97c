//! Hadoop's key server, which decrypts the key of each file in an encryption zone.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use hadoop_conf::Configuration;
use hadoop_rpc::{KMS_TOKEN_KIND, Login, RemoteException, Token, TokenSelector, TokenSlot, lapsed_token};
use reqwest::header::CONTENT_TYPE;
use reqwest::{StatusCode, Url, redirect};
use serde_json::{Value, json};
use store::{Error, ErrorKind, Result};

use crate::proto::Encryption;

const TIMEOUT: Duration = Duration::from_secs(60);
/// Below the second after which the server drops an idle connection.
const IDLE_LIMIT: Duration = Duration::from_millis(500);
/// The pause before each round of trying all the servers.
const PAUSES_MS: [u64; 5] = [0, 100, 1000, 3000, 6000];
const MAX_REPLY_BYTES: usize = 1 << 20;

pub struct Kms {
    uri: String,
    servers: Vec<Url>,
    /// The index of the server that answered last.
    current: AtomicUsize,
    http: reqwest::Client,
    user: String,
    token: TokenSlot,
}

impl Kms {
    /// `uri` reads like `kms://https@one;two:9600/kms`, and serves `file_system`.
    pub fn new(uri: &str, file_system: &str, conf: &Configuration, login: &Login) -> Result<Self> {
        let servers = servers(uri).ok_or_else(|| {
            Error::refused(format!(
                "the key provider {uri} is not supported; only a KMS is, as kms://http@host:port/kms"
            ))
        })?;
        // Older releases name a token after one server's address.
        let names = [uri].into_iter().chain(servers.iter().map(Url::authority)).map(str::to_owned).collect();
        let builder = reqwest::Client::builder().no_proxy().redirect(redirect::Policy::none());
        let builder = builder.timeout(TIMEOUT).pool_idle_timeout(IDLE_LIMIT);
        let builder = tls_trust::configure_for_hadoop(builder, servers[0].scheme() == "https", conf)?;
        Ok(Kms {
            uri: uri.into(),
            http: builder.build().map_err(Error::refused)?,
            servers,
            current: 0.into(),
            user: login.user.clone(),
            token: login.slot(TokenSelector { kind: KMS_TOKEN_KIND, names, file_system: Some(file_system.into()) }),
        })
    }

    pub async fn decrypt(&self, file: &Encryption) -> Result<Vec<u8>> {
        let key = self.request_key(file).await;
        key.map_err(|error| error.during(format_args!("cannot use the key {} of {}", file.key_name, self.uri)))
    }

    async fn request_key(&self, file: &Encryption) -> Result<Vec<u8>> {
        // Without a valid token, no other file of the zone can be read either.
        let shut_out = |cause: String| Error::new(ErrorKind::Unreachable, cause);
        let token = self.token.get().await.map_err(shut_out)?;
        let (mut status, mut reply) = self.ask_any_server(file, token.as_ref()).await?;
        if let Some(token) = token.as_ref().filter(|_| refuses_token(status, &reply))
            && let Some(fresh) = self.token.replace(token).await.map_err(shut_out)?
        {
            (status, reply) = self.ask_any_server(file, Some(&fresh)).await?;
        }
        let cause = exception(&reply).map_or_else(|| format!("it answered HTTP {status}"), |thrown| thrown.message);
        match status {
            StatusCode::OK => reply["material"]
                .as_str()
                .and_then(|key| {
                    URL_SAFE_NO_PAD.decode(key.trim_end_matches('=')).or_else(|_| STANDARD.decode(key)).ok()
                })
                .ok_or_else(|| Error::refused("its answer holds no key")),
            _ if token.is_some() && refuses_token(status, &reply) => Err(shut_out(lapsed_token(&cause))),
            StatusCode::UNAUTHORIZED => Err(shut_out(self.token.how_to_get_one())),
            StatusCode::FORBIDDEN => Err(Error::new(ErrorKind::PermissionDenied, cause)),
            _ if status.is_server_error() => Err(Error::other(cause)),
            _ => Err(Error::refused(cause)),
        }
    }

    async fn ask_any_server(&self, file: &Encryption, token: Option<&Token>) -> Result<(StatusCode, Value)> {
        let (mut cause, first) = (String::new(), self.current.load(Relaxed));
        for pause in PAUSES_MS {
            tokio::time::sleep(Duration::from_millis(pause)).await;
            for server in (0..self.servers.len()).map(|step| (first + step) % self.servers.len()) {
                match self.ask(self.servers[server].clone(), file, token).await {
                    Ok((status, _)) if matches!(status.as_u16(), 502..=504) => {
                        cause = format!("it answered HTTP {status}")
                    }
                    Ok(answer) => {
                        self.current.store(server, Relaxed);
                        return Ok(answer);
                    }
                    Err(error) => cause = tls_trust::innermost_cause(error),
                }
                if let Some(refusal) = tls_trust::certificate_error(&cause) {
                    return Err(refusal);
                }
            }
        }
        Err(Error::new(ErrorKind::Unreachable, format!("cannot reach it: {cause}")))
    }

    async fn ask(
        &self,
        mut url: Url,
        file: &Encryption,
        token: Option<&Token>,
    ) -> reqwest::Result<(StatusCode, Value)> {
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(["v1", "keyversion", &file.key_version, "_eek"]);
        }
        url.set_query(Some("eek_op=decrypt"));
        let request = match token {
            Some(token) => self.http.post(url).header("X-Hadoop-Delegation-Token", token.to_url_text()),
            None => {
                url.query_pairs_mut().append_pair("user.name", &self.user);
                self.http.post(url)
            }
        };
        let (iv, material) = (STANDARD.encode(&file.iv), STANDARD.encode(&file.encrypted_key));
        let body = json!({ "name": file.key_name, "iv": iv, "material": material });
        let mut response = request.header(CONTENT_TYPE, "application/json").body(body.to_string()).send().await?;
        let mut reply = Vec::new();
        while reply.len() < MAX_REPLY_BYTES
            && let Some(chunk) = response.chunk().await?
        {
            reply.extend_from_slice(&chunk);
        }
        Ok((response.status(), serde_json::from_slice(&reply).unwrap_or_default()))
    }
}

fn exception(reply: &Value) -> Option<RemoteException> {
    let thrown = &reply["RemoteException"];
    Some(RemoteException::new(thrown["exception"].as_str().unwrap_or_default(), thrown["message"].as_str()?))
}

/// A bad token is refused by the filter in front of the server, and a missing right by the server itself.
fn refuses_token(status: StatusCode, reply: &Value) -> bool {
    let is_from_server = reply["RemoteException"]["exception"] == "AuthorizationException";
    status == StatusCode::UNAUTHORIZED || status == StatusCode::FORBIDDEN && !is_from_server
}

fn servers(uri: &str) -> Option<Vec<Url>> {
    let (scheme, rest) = uri.strip_prefix("kms://")?.split_once('@')?;
    let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
    let (hosts, port) = authority.rsplit_once(':').map_or((authority, String::new()), |(a, b)| (a, format!(":{b}")));
    hosts.split(';').map(|host| Url::parse(&format!("{scheme}://{host}{port}/{path}")).ok()).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_provider_may_name_several_servers() {
        let servers = |uri| Some(super::servers(uri)?.iter().map(ToString::to_string).collect::<Vec<_>>());
        assert_eq!(servers("kms://https@a;b:9600/kms").unwrap(), ["https://a:9600/kms", "https://b:9600/kms"]);
        assert_eq!(servers("kms://http@a").unwrap(), ["http://a/"]);
        assert_eq!(servers("jceks://file/keys"), None);
    }
}
