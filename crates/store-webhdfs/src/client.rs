//! HTTP exchanges with the NameNode, with failover, and with the DataNodes that it redirects to.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hadoop_conf::{Configuration, FIRST_CONTACT_PATIENCE, patience};
use hadoop_rpc::{Backoff, Login, Token, TokenSlot, lapsed_token};
use hdfs_client::proto::Encryption;
use hdfs_client::{Cipher, KeyProvider};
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
const SILENCE_LIMIT: Duration = Duration::from_secs(15);
const TAKEOVER_POLL: Duration = Duration::from_secs(3);
/// Below the 10 s after which Hadoop's server drops an idle connection.
const IDLE_LIMIT: Duration = Duration::from_secs(5);
/// Holds an unpaged listing of a directory as large as a NameNode allows by default.
const MAX_REPLY_BYTES: usize = 512 << 20;
const DATANODES_TO_TRY: u32 = 6;
/// Says that we decrypt. Since Hadoop 3.1 a NameNode then sends the file's key, and redirects to the ciphertext.
const DECRYPTS_HEADER: &str = "X-Hadoop-Accept-EZ";
const KEY_HEADER: &str = "X-Hadoop-feInfo";

pub struct Client {
    http: reqwest::Client,
    endpoint: Endpoint,
    user: String,
    token: TokenSlot,
    key_provider: KeyProvider,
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
        let selector = endpoint.token_selector(uri);
        Ok(Client {
            http: http.map_err(|error| Failure::from(error).at(&uri.authority))?,
            key_provider: KeyProvider::new(selector.file_system.as_deref().unwrap_or_default(), conf, login),
            token: login.slot(selector),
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
        let mut failed_nodes = FailedDataNodes::default();
        loop {
            let response = self.ask_for_datanode(request, &mut failed_nodes).await?;
            let cipher = match response.headers().get(KEY_HEADER) {
                Some(key) => Some(self.cipher(key.as_bytes()).await?),
                None => None,
            };
            if !response.status().is_redirection() {
                return Ok((response, cipher));
            }
            let url = redirect_target(&if cipher.is_some() { request.raw() } else { request.clone() }, &response)?;
            match self.at_datanode(self.http.get(url.clone())).await {
                Ok(response) => return Ok((response, cipher)),
                Err(failure) => failed_nodes.add(request, &url, failure)?,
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
        self.key_provider.cipher(&file, announced).await
    }

    /// Asks the NameNode where to send a file's bytes.
    pub async fn upload(&self, request: &Request, failed_nodes: &mut FailedDataNodes) -> Result<(Url, RequestBuilder)> {
        let url = redirect_target(request, &self.ask_for_datanode(request, failed_nodes).await?)?;
        let builder = self.http.request(request.method.clone(), url.clone());
        Ok((url, builder.header(CONTENT_TYPE, "application/octet-stream")))
    }

    async fn ask_for_datanode(&self, request: &Request, failed_nodes: &mut FailedDataNodes) -> Result<Response> {
        let keep = async |response| Ok(response);
        if let Some(host) = failed_nodes.host.take()
            && let Ok(response) = self.at_namenode(&request.clone().with("excludedatanodes", host), keep).await
        {
            return Ok(response);
        }
        // The host to avoid may be the only one.
        self.at_namenode(request, keep).await
    }

    /// Sends a request to the active NameNode and reads its reply, with failover and retries.
    async fn at_namenode<T, Read: Future<Output = Result<T, Failure>>>(
        &self,
        request: &Request,
        read: impl Fn(Response) -> Read,
    ) -> Result<T> {
        if let Some(scheme) = self.endpoint.read_only_scheme.as_ref().filter(|_| request.method != Method::GET) {
            return Err(Error::refused(format!("{scheme}:// is read-only; write through webhdfs:// or swebhdfs://")));
        }
        let addresses = &self.endpoint.addresses;
        let mut token = self.token.get().await.map_err(|cause| self.shut_out(cause))?;
        let (mut backoff, mut is_replaced) = (Backoff::for_failover(addresses.len()), false);
        loop {
            let server = self.active.load(Relaxed);
            let failure = match self.ask_until_takeover(server, request, token.as_ref()).await {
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
                    token = Some(self.replace_token(token, is_replaced, &cause).await?);
                    let (request, server) = (request.describe(), &addresses[server]);
                    tracing::info!("{request}: {server} refused the delegation token, trying a new one");
                    is_replaced = true;
                    continue;
                }
                failure => return Err(failure.at(&format!("WebHDFS at {}", addresses[server]))),
            };
            // Of the many calls that fail together, only the first moves on.
            self.active.compare_exchange(server, (server + 1) % addresses.len(), Relaxed, Relaxed).ok();
            let patience = if self.has_answered.load(Relaxed) { self.patience } else { FIRST_CONTACT_PATIENCE };
            let (may_retry, tries) = (backoff.allows_retry(patience), backoff.failures());
            // An outage costs each call many tries, so ever fewer of them are logged.
            if tries.is_power_of_two() {
                let (failed, next) = (&addresses[server], &addresses[self.active.load(Relaxed)]);
                tracing::warn!("try {tries} of {} failed at {failed}, trying {next}: {cause}", request.describe());
            }
            if !may_retry {
                let message = format!("cannot reach WebHDFS at {}: {cause}", addresses.join(" or "));
                return Err(Error::new(ErrorKind::Unreachable, message));
            }
            backoff.pause().await;
        }
    }

    /// A new token in place of the refused one. A call gets only one.
    async fn replace_token(&self, refused: Option<Token>, was_replaced: bool, cause: &str) -> Result<Token> {
        let refused = refused.ok_or_else(|| self.shut_out(self.token.how_to_get_one()))?;
        let fresh = if was_replaced { Ok(None) } else { self.token.replace(&refused).await };
        fresh.and_then(|fresh| fresh.ok_or_else(|| lapsed_token(cause))).map_err(|cause| self.shut_out(cause))
    }

    fn shut_out(&self, cause: String) -> Error {
        let message = format!("cannot talk to WebHDFS at {}: {cause}", self.endpoint.addresses.join(" or "));
        Error { is_shut_out: true, ..Error::new(ErrorKind::Unreachable, message) }
    }

    /// Asks one server, and gives up on it if it stays silent while another becomes active.
    async fn ask_until_takeover(
        &self,
        server: usize,
        request: &Request,
        token: Option<&Token>,
    ) -> Result<Response, Failure> {
        let answer = tokio::select! {
            answer = self.ask(server, request.clone(), token) => answer,
            successor = self.successor(server, token) => {
                self.active.store(successor, Relaxed);
                let successor = &self.endpoint.addresses[successor];
                Err(Failure::Unanswered(format!("it is silent, and {successor} has taken over")))
            }
        };
        if !matches!(answer, Err(Failure::Unsent(_) | Failure::Unanswered(_))) {
            self.has_answered.store(true, Relaxed);
        }
        answer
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
        sleep(SILENCE_LIMIT).await;
        loop {
            for other in (0..self.endpoint.addresses.len()).filter(|&other| other != silent) {
                let probe = Box::pin(self.ask(other, Request::get("GETFILESTATUS", "/"), token));
                if let Ok(Ok(_)) = timeout(SILENCE_LIMIT, probe).await {
                    return other;
                }
            }
            sleep(TAKEOVER_POLL).await;
        }
    }

    pub async fn at_datanode(&self, request: RequestBuilder) -> Result<Response, Failure> {
        refuse_redirect(self.exchange(request).await?)
    }

    async fn exchange(&self, request: RequestBuilder) -> Result<Response, Failure> {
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
        serde_json::from_slice(if body.is_empty() { b"null" } else { &body }).map_err(|error| {
            Failure::BadServer(Error::refused(format!("it sent a reply that is not WebHDFS: {error}")))
        })
    }

    async fn body(&self, mut response: Response) -> Result<Vec<u8>, Failure> {
        let mut body = Vec::new();
        while let Some(chunk) = self.within(response.chunk()).await? {
            if body.len() + chunk.len() > MAX_REPLY_BYTES {
                return Err(Failure::BadServer(Error::refused(format!("it sent over {} MiB", MAX_REPLY_BYTES >> 20))));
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
pub struct FailedDataNodes {
    host: Option<String>,
    count: u32,
}

impl FailedDataNodes {
    /// Fails if another DataNode is not worth a try.
    pub fn add(&mut self, request: &Request, url: &Url, failure: Failure) -> Result<()> {
        self.count += 1;
        if matches!(failure, Failure::Final(_) | Failure::BadServer(_)) || self.count >= DATANODES_TO_TRY {
            return Err(failure.at(&peer(url)));
        }
        tracing::warn!("{} failed, trying another DataNode: {}", request.describe(), failure.at(&peer(url)));
        self.host = url.host_str().map(str::to_owned);
        Ok(())
    }
}

/// A DataNode that redirects has not done what it was asked.
pub fn refuse_redirect(response: Response) -> Result<Response, Failure> {
    match response.status().is_redirection() {
        true => Err(Failure::BadServer(Error::other("it redirected once more"))),
        false => Ok(response),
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
