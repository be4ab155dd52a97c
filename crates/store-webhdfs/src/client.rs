//! HTTP exchanges with the NameNode, with failover, and with the DataNodes that it redirects to.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hadoop_conf::{Configuration, FIRST_CONTACT_PATIENCE, patience};
use hadoop_rpc::{Login, Token, TokenSlot, lapsed_token};
use hdfs_client::proto::Encryption;
use hdfs_client::{Cipher, Keys};
use prost::Message;
use reqwest::header::{CONTENT_LENGTH, CONTENT_TYPE, LOCATION};
use reqwest::{Method, RequestBuilder, Response, Url, redirect};
use serde::de::DeserializeOwned;
use store::{Error, ErrorKind, Result, Uri};
use tokio::time::{Instant, sleep, timeout};

use crate::endpoint::Endpoint;
use crate::failure::Failure;
use crate::json::{self, Reply as Json};
use crate::request::Request;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
/// A frozen NameNode looks like a slow one, so after this long the others are asked whether they have taken over.
const SILENCE: Duration = Duration::from_secs(15);
const TAKEOVER_POLL: Duration = Duration::from_secs(3);
/// Below the 10 s after which Hadoop's server drops an idle connection.
const IDLE_LIMIT: Duration = Duration::from_secs(5);
/// Holds an unpaged listing of a directory as large as a NameNode allows by default.
const MAX_REPLY_BYTES: usize = 512 << 20;
const DATANODES_TO_TRY: u32 = 6;
/// Says that we decrypt. A NameNode since Hadoop 3.1 then gives the file's key, and leads to its stored bytes.
const DECRYPTS_HEADER: &str = "X-Hadoop-Accept-EZ";
const KEY_HEADER: &str = "X-Hadoop-feInfo";

pub struct Client {
    http: reqwest::Client,
    endpoint: Endpoint,
    user: String,
    token: TokenSlot,
    keys: Keys,
    /// The longest wait for a server to take or give bytes.
    pub timeout: Duration,
    /// How long a call goes on trying through an outage.
    patience: Duration,
    active: AtomicUsize,
    has_answered: AtomicBool,
    pub round_trip: store::RoundTrip,
}

impl Client {
    pub fn new(uri: &Uri, conf: &Configuration, login: &Login) -> Result<Self> {
        let endpoint = Endpoint::new(uri, conf)?;
        let builder = reqwest::Client::builder()
            .no_proxy()
            .redirect(redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .pool_idle_timeout(IDLE_LIMIT);
        let http = tls_trust::configure_for_hadoop(builder, endpoint.uses_tls, conf)?.build();
        let timeout = conf.parse("rdistcp.webhdfs.timeout.ms")?.filter(|&ms| ms > 0).unwrap_or(180_000);
        let wanted = endpoint.token(uri);
        Ok(Client {
            http: http.map_err(|error| Failure::from(error).at(&uri.authority))?,
            keys: Keys::new(wanted.file_system.as_deref().unwrap_or_default(), conf, login),
            token: login.slot(wanted),
            endpoint,
            user: login.user.clone(),
            timeout: Duration::from_millis(timeout),
            patience: patience(conf)?,
            active: 0.into(),
            has_answered: false.into(),
            round_trip: Default::default(),
        })
    }

    pub fn is_read_only(&self) -> bool {
        self.endpoint.read_only_scheme.is_some()
    }

    /// An operation that the NameNode answers itself, in JSON. An empty reply reads as `null`.
    pub async fn call<Reply: DeserializeOwned>(&self, request: Request) -> Result<Reply> {
        let read = async |response| self.json(response).await;
        self.at_namenode(&request, read).await
    }

    /// A read that a DataNode answers, or HttpFS itself. Tries other DataNodes if one is down.
    ///
    /// The cipher is there if the reply is ciphertext.
    pub async fn fetch(&self, request: &Request) -> Result<(Response, Option<Cipher>)> {
        let mut avoided = Avoided::default();
        loop {
            let response = self.ask_for_datanode(request, &mut avoided).await?;
            let cipher = match response.headers().get(KEY_HEADER) {
                Some(key) => Some(self.cipher(key.as_bytes()).await?),
                None => None,
            };
            if !response.status().is_redirection() {
                return Ok((response, cipher));
            }
            let url = redirect_target(&if cipher.is_some() { request.raw() } else { request.clone() }, &response)?;
            match self.exchange(self.http.get(url.clone())).await {
                Ok(response) if response.status().is_success() => return Ok((response, cipher)),
                Ok(_) => return Err(Error::other(format!("{}: it redirected once more", peer(&url)))),
                Err(failure) => avoided.add(request, &url, failure)?,
            }
        }
    }

    async fn cipher(&self, header: &[u8]) -> Result<Cipher> {
        let file = STANDARD.decode(header).ok().and_then(|bytes| Encryption::decode(&bytes[..]).ok());
        let file = file.ok_or_else(|| Error::refused(format!("the server sent a malformed {KEY_HEADER}")))?;
        let announced = async {
            match self.call::<Json<json::ServerDefaults>>(Request::get("GETSERVERDEFAULTS", "/")).await {
                Ok(Json::Of(defaults)) => Ok(defaults.key_provider_uri.unwrap_or_default()),
                // A Router does not tell.
                Err(error) if error.kind == ErrorKind::Refused => Ok(String::new()),
                Err(error) => Err(error),
            }
        };
        self.keys.cipher(&file, announced).await
    }

    /// Asks the NameNode where to send a file's bytes.
    pub async fn upload(&self, request: &Request, avoided: &mut Avoided) -> Result<(Url, RequestBuilder)> {
        let url = redirect_target(request, &self.ask_for_datanode(request, avoided).await?)?;
        let builder = self.http.request(request.method.clone(), url.clone());
        Ok((url, builder.header(CONTENT_TYPE, "application/octet-stream")))
    }

    async fn ask_for_datanode(&self, request: &Request, avoided: &mut Avoided) -> Result<Response> {
        let keep = async |response| Ok(response);
        if let Some(host) = avoided.host.take()
            && let Ok(response) = self.at_namenode(&request.clone().with("excludedatanodes", host), keep).await
        {
            return Ok(response);
        }
        // The host to avoid may be the only one.
        self.at_namenode(request, keep).await
    }

    async fn at_namenode<T, Read: Future<Output = Result<T, Failure>>>(
        &self,
        request: &Request,
        read: impl Fn(Response) -> Read,
    ) -> Result<T> {
        if let Some(scheme) = self.endpoint.read_only_scheme.as_ref().filter(|_| request.method != Method::GET) {
            return Err(Error::refused(format!("{scheme}:// is read-only; write through webhdfs:// or swebhdfs://")));
        }
        let addresses = &self.endpoint.addresses;
        let shut_out = |cause: String| {
            Error::new(ErrorKind::Unreachable, format!("cannot talk to WebHDFS at {}: {cause}", addresses.join(" or ")))
        };
        let mut token = self.token.get().await.map_err(shut_out)?;
        let (started, mut tries, mut is_replaced) = (Instant::now(), 0, false);
        loop {
            let server = self.active.load(Relaxed);
            let answer = tokio::select! {
                answer = self.ask(server, request.clone(), token.as_ref()) => answer,
                successor = self.successor(server, token.as_ref()) => {
                    self.active.store(successor, Relaxed);
                    Err(Failure::Unanswered(format!("it is silent, and {} has taken over", addresses[successor])))
                }
            };
            if !matches!(answer, Err(Failure::Unsent(_) | Failure::Unanswered(_))) {
                self.has_answered.store(true, Relaxed);
            }
            let failure = match answer {
                Ok(response) => match read(response).await {
                    Ok(reply) => return Ok(reply),
                    Err(failure) => failure,
                },
                Err(failure) => failure,
            };
            let cause = match failure {
                Failure::Unsent(cause) | Failure::NotServing(cause) => cause,
                Failure::Unanswered(cause) if request.is_repeatable() => cause,
                Failure::Unauthenticated(cause) => {
                    let refused = token.ok_or_else(|| shut_out(self.token.how_to_get_one()))?;
                    token = if is_replaced { None } else { self.token.replace(&refused).await.map_err(shut_out)? };
                    if token.is_none() {
                        return Err(shut_out(lapsed_token(&cause)));
                    }
                    tracing::info!(
                        "{}: {} refused the delegation token, trying a new one",
                        request.describe(),
                        addresses[server]
                    );
                    is_replaced = true;
                    continue;
                }
                failure => return Err(failure.at(&format!("WebHDFS at {}", addresses[server]))),
            };
            // Of the many calls that fail together, only the first moves on.
            self.active.compare_exchange(server, (server + 1) % addresses.len(), Relaxed, Relaxed).ok();
            tries += 1;
            // An outage costs each call many tries, so ever fewer of them are logged.
            if usize::is_power_of_two(tries) {
                let (failed, next) = (&addresses[server], &addresses[self.active.load(Relaxed)]);
                tracing::warn!("try {tries} of {} failed at {failed}, trying {next}: {cause}", request.describe());
            }
            let rounds = tries / addresses.len();
            if rounds > 0 {
                if started.elapsed()
                    > if self.has_answered.load(Relaxed) { self.patience } else { FIRST_CONTACT_PATIENCE }
                {
                    let message = format!("cannot reach WebHDFS at {}: {cause}", addresses.join(" or "));
                    return Err(Error::new(ErrorKind::Unreachable, message));
                }
                sleep(Duration::from_millis(25 << rounds.min(6))).await;
            }
        }
    }

    async fn ask(&self, server: usize, request: Request, token: Option<&Token>) -> Result<Response, Failure> {
        let request = match token {
            Some(token) => request.with("delegation", token.to_url_text()),
            None => request.with("user.name", &self.user),
        };
        let origin =
            format!("http{}://{}", if self.endpoint.uses_tls { "s" } else { "" }, self.endpoint.addresses[server]);
        let url = request.url(&origin).map_err(Failure::Final)?;
        let builder = self.http.request(request.method, url).header(CONTENT_LENGTH, 0);
        let sent = Instant::now();
        self.exchange(builder.header(DECRYPTS_HEADER, "true")).await.inspect(|_| self.round_trip.note(sent.elapsed()))
    }

    /// Returns only if another server is active. A rename cannot be sent twice, so mere slowness has to be waited out.
    async fn successor(&self, silent: usize, token: Option<&Token>) -> usize {
        sleep(SILENCE).await;
        loop {
            for other in (0..self.endpoint.addresses.len()).filter(|&other| other != silent) {
                let probe = Box::pin(self.ask(other, Request::get("GETFILESTATUS", "/"), token));
                if let Ok(Ok(_)) = timeout(SILENCE, probe).await {
                    return other;
                }
            }
            sleep(TAKEOVER_POLL).await;
        }
    }

    pub async fn exchange(&self, request: RequestBuilder) -> Result<Response, Failure> {
        self.accept(self.within(request.send()).await?).await
    }

    /// Lets a success or a redirect through.
    pub async fn accept(&self, response: Response) -> Result<Response, Failure> {
        match response.status() {
            status if status.is_success() || status.is_redirection() => Ok(response),
            status => Err(Failure::from_reply(status, &self.body(response).await?)),
        }
    }

    pub async fn json<Reply: DeserializeOwned>(&self, response: Response) -> Result<Reply, Failure> {
        if !response.status().is_success() {
            return Err(Failure::from_reply(response.status(), &[]));
        }
        let body = self.body(response).await?;
        serde_json::from_slice(if body.is_empty() { b"null" } else { &body })
            .map_err(|error| Failure::OfServer(Error::refused(format!("it sent a reply that is not WebHDFS: {error}"))))
    }

    async fn body(&self, mut response: Response) -> Result<Vec<u8>, Failure> {
        let mut body = Vec::new();
        while let Some(chunk) = self.within(response.chunk()).await? {
            if body.len() + chunk.len() > MAX_REPLY_BYTES {
                return Err(Failure::OfServer(Error::refused(format!("it sent over {} MiB", MAX_REPLY_BYTES >> 20))));
            }
            body.extend_from_slice(&chunk);
        }
        Ok(body)
    }

    pub async fn within<T>(&self, step: impl Future<Output = reqwest::Result<T>>) -> Result<T, Failure> {
        Ok(timeout(self.timeout, step).await.map_err(|_| Failure::silent(self.timeout))??)
    }
}

/// The DataNodes that failed one operation. The NameNode goes on offering a dead one for ten minutes.
#[derive(Default)]
pub struct Avoided {
    host: Option<String>,
    count: u32,
}

impl Avoided {
    /// Fails if another DataNode is not worth a try.
    pub fn add(&mut self, request: &Request, url: &Url, failure: Failure) -> Result<()> {
        self.count += 1;
        if matches!(failure, Failure::Final(_) | Failure::OfServer(_)) || self.count >= DATANODES_TO_TRY {
            return Err(failure.at(&peer(url)));
        }
        tracing::warn!("{} failed, trying another DataNode: {}", request.describe(), failure.at(&peer(url)));
        self.host = url.host_str().map(str::to_owned);
        Ok(())
    }
}

pub fn peer(url: &Url) -> String {
    format!("DataNode {}", url.authority())
}

fn redirect_target(request: &Request, response: &Response) -> Result<Url> {
    let location = response.headers().get(LOCATION).filter(|_| response.status().is_redirection());
    let location = location.ok_or_else(|| Error::other(format!("the server named no DataNode for {}", request.op)))?;
    request.follow(response.url(), &String::from_utf8_lossy(location.as_bytes()))
}
