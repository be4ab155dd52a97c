//! An HTTP client that gives up on an exchange that makes no progress, however long the whole may take.

use std::error::Error as StdError;
use std::net::{Ipv4Addr, SocketAddr};
use std::pin::{Pin, pin};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use hadoop_conf::Configuration;
use http_body::{Body, Frame, SizeHint};
use reqwest::{ClientBuilder, Proxy, redirect};
use store::{Error, Result, RoundTrip};
use tokio::time::{Instant, Sleep, sleep, timeout_at};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(200);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
/// Below the 20 s after which S3 drops an idle connection.
const IDLE_LIMIT: Duration = Duration::from_secs(15);
const MAX_MESSAGE_CHARS: usize = 400;
const CONNECT_LAYER: &str = "client error (Connect): ";

pub type BoxError = Box<dyn StdError + Send + Sync>;

#[derive(Clone, Debug)]
pub struct Http {
    client: reqwest::Client,
    timeout: Duration,
    uses_tls: bool,
    pub round_trip: Arc<RoundTrip>,
}

/// How far a request came that got no reply.
pub enum NoReply {
    Unsendable(BoxError),
    NotConnected(BoxError),
    Silence(BoxError),
    Broken(BoxError),
}

/// How long an exchange may make no progress. A setting of 0 would fail every request, so it counts as unset.
pub fn timeout_or_default(setting: Option<Duration>) -> Duration {
    setting.filter(|timeout| !timeout.is_zero()).unwrap_or(DEFAULT_TIMEOUT)
}

pub fn client_builder(conf: &Configuration, uses_tls: bool) -> Result<ClientBuilder> {
    let builder = reqwest::Client::builder().no_proxy().redirect(redirect::Policy::none());
    tls_trust::configure(builder, uses_tls, conf)
}

impl Http {
    /// `local_name` is a host name that resolves to loopback, whatever DNS says.
    pub fn new(
        conf: &Configuration,
        uses_tls: bool,
        proxy: Option<Proxy>,
        local_name: Option<&str>,
        timeout: Duration,
    ) -> Result<Self> {
        let mut builder =
            client_builder(conf, uses_tls)?.connect_timeout(CONNECT_TIMEOUT).pool_idle_timeout(IDLE_LIMIT);
        if let Some(proxy) = proxy {
            builder = builder.proxy(proxy);
        }
        if let Some(name) = local_name {
            builder = builder.resolve(name, SocketAddr::from((Ipv4Addr::LOCALHOST, 0)));
        }
        let client = builder.http1_only().build().map_err(Error::other)?;
        Ok(Http { client, timeout, uses_tls, round_trip: Arc::default() })
    }

    pub async fn exchange<B>(&self, request: http::Request<B>) -> Result<http::Response<Incoming>, NoReply>
    where
        B: Body<Data = Bytes, Error: Into<BoxError>> + Send + Sync + Unpin + 'static,
    {
        let sent = Instant::now();
        let progress = Progress(Arc::new(Mutex::new(Some(sent))));
        let request = request.map(|body| reqwest::Body::wrap(Outgoing { body, progress: progress.clone() }));
        let mut reply = pin!(self.client.execute(self.convert(request).map_err(NoReply::Unsendable)?));
        let response = loop {
            let since = progress.last().unwrap_or_else(Instant::now);
            match timeout_at(since + self.timeout, &mut reply).await {
                Ok(Ok(response)) => break response,
                Ok(Err(error)) if error.is_connect() => return Err(NoReply::NotConnected(error.without_url().into())),
                Ok(Err(error)) => return Err(NoReply::Broken(error.without_url().into())),
                Err(_) if progress.last() == Some(since) => return Err(NoReply::Silence(silence(self.timeout))),
                Err(_) => {}
            }
        };
        self.round_trip.note(sent.elapsed());
        let watch = |body| Incoming { body, timeout: self.timeout, deadline: None };
        Ok(http::Response::<reqwest::Body>::from(response).map(watch))
    }

    fn convert(&self, request: http::Request<reqwest::Body>) -> Result<reqwest::Request, BoxError> {
        let uri = request.uri().clone();
        let mut request = reqwest::Request::try_from(request)?;
        // A URL parser resolves `..`, and the request would then be about another object.
        if request.url().path() != uri.path() {
            return Err("a key with a . or .. component cannot be addressed".into());
        }
        if !self.uses_tls {
            request.url_mut().set_scheme("http").ok();
        }
        Ok(request)
    }
}

fn silence(timeout: Duration) -> BoxError {
    format!("it was silent for {timeout:?}").into()
}

/// The error for a failed connection, if its cause is the server's certificate.
pub fn certificate_error(error: &(dyn StdError + 'static)) -> Option<Error> {
    tls_trust::certificate_error(causes(error).trim_start_matches(CONNECT_LAYER))
}

/// The last two causes of an error. The outer ones only name a library's layers.
pub fn causes(error: &(dyn StdError + 'static)) -> String {
    let mut chain: Vec<String> =
        std::iter::successors(Some(error), |&error| error.source()).map(|e| e.to_string()).collect();
    chain.retain(|text| !matches!(text.as_str(), "dispatch failure" | "timeout" | "other" | "user error" | "io error"));
    one_line(&chain[chain.len().saturating_sub(2)..].join(": "))
}

pub fn one_line(text: &str) -> String {
    text.chars().take(MAX_MESSAGE_CHARS).map(|c| if c.is_control() { ' ' } else { c }).collect()
}

/// When the server last took bytes, or `None` while the body is waiting for its own source.
#[derive(Clone)]
struct Progress(Arc<Mutex<Option<Instant>>>);

impl Progress {
    fn last(&self) -> Option<Instant> {
        *self.0.lock().unwrap()
    }
}

struct Outgoing<B> {
    body: B,
    progress: Progress,
}

impl<B: Body<Data = Bytes> + Unpin> Body for Outgoing<B> {
    type Data = Bytes;
    type Error = B::Error;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, B::Error>>> {
        let frame = Pin::new(&mut self.body).poll_frame(cx);
        *self.progress.0.lock().unwrap() = frame.is_ready().then(Instant::now);
        frame
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

pub struct Incoming {
    body: reqwest::Body,
    timeout: Duration,
    deadline: Option<Pin<Box<Sleep>>>,
}

impl Body for Incoming {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        if let Poll::Ready(frame) = Pin::new(&mut self.body).poll_frame(cx) {
            self.deadline = None;
            return Poll::Ready(frame.map(|frame| frame.map_err(|error| error.without_url().into())));
        }
        let timeout = self.timeout;
        ready!(self.deadline.get_or_insert_with(|| Box::pin(sleep(timeout))).as_mut().poll(cx));
        Poll::Ready(Some(Err(silence(timeout))))
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
