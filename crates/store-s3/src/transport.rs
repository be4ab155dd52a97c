//! The HTTP client below the SDK. It gives up on an exchange that makes no progress, however long the whole may take.

use std::net::{Ipv4Addr, SocketAddr};
use std::pin::{Pin, pin};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use aws_sdk_s3::config::http::{HttpRequest, HttpResponse};
use aws_sdk_s3::config::{HttpClient, RuntimeComponents};
use aws_sdk_s3::error::{BoxError, ConnectorError};
use aws_sdk_s3::primitives::SdkBody;
use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, HttpConnectorSettings, SharedHttpConnector,
};
use bytes::Bytes;
use hadoop_conf::Configuration;
use http_body::{Body, Frame, SizeHint};
use reqwest::{ClientBuilder, Proxy, redirect};
use store::{Error, Result};
use tokio::time::{Instant, Sleep, sleep, timeout_at};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
/// Below the 20 s after which S3 drops an idle connection.
const IDLE_LIMIT: Duration = Duration::from_secs(15);

/// The kind of a [`ConnectorError`] tells how far a request came: `io` was never sent, and `user` cannot be.
#[derive(Clone, Debug)]
pub struct Transport {
    http: reqwest::Client,
    timeout: Duration,
    uses_tls: bool,
    pub round_trip: Arc<store::RoundTrip>,
}

pub fn client_builder(conf: &Configuration, uses_tls: bool) -> Result<ClientBuilder> {
    hdfs_client::tls::configure(
        reqwest::Client::builder().no_proxy().redirect(redirect::Policy::none()),
        uses_tls,
        conf,
    )
}

impl Transport {
    /// `local_name` stands for this machine, whatever the resolver says.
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
        Ok(Transport {
            http: builder.http1_only().build().map_err(Error::other)?,
            timeout,
            uses_tls,
            round_trip: Arc::default(),
        })
    }

    async fn exchange(self, request: HttpRequest) -> Result<HttpResponse, ConnectorError> {
        let sent = Instant::now();
        let progress = Progress(Arc::new(Mutex::new(Some(sent))));
        let mut reply = pin!(self.http.execute(self.convert(request, &progress).map_err(ConnectorError::user)?));
        let response = loop {
            let since = progress.last().unwrap_or_else(Instant::now);
            match timeout_at(since + self.timeout, &mut reply).await {
                Ok(Ok(response)) => break response,
                Ok(Err(error)) if error.is_connect() => return Err(ConnectorError::io(error.without_url().into())),
                Ok(Err(error)) => return Err(ConnectorError::other(error.without_url().into(), None)),
                Err(_) if progress.last() == Some(since) => return Err(ConnectorError::timeout(silence(self.timeout))),
                Err(_) => {}
            }
        };
        self.round_trip.note(sent.elapsed());
        let watch = |body| SdkBody::from_body_1_x(Incoming { body, timeout: self.timeout, deadline: None });
        let response = http::Response::<reqwest::Body>::from(response).map(watch);
        HttpResponse::try_from(response).map_err(|error| ConnectorError::other(error.into(), None))
    }

    fn convert(&self, request: HttpRequest, progress: &Progress) -> Result<reqwest::Request, BoxError> {
        let request = request.try_into_http1x()?.map(|body| match body.bytes() {
            Some(bytes) => reqwest::Body::from(bytes.to_vec()),
            None => reqwest::Body::wrap(Outgoing { body, progress: progress.clone() }),
        });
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

impl HttpClient for Transport {
    fn http_connector(&self, _: &HttpConnectorSettings, _: &RuntimeComponents) -> SharedHttpConnector {
        SharedHttpConnector::new(self.clone())
    }
}

impl HttpConnector for Transport {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        HttpConnectorFuture::new(self.clone().exchange(request))
    }
}

fn silence(timeout: Duration) -> BoxError {
    format!("it was silent for {timeout:?}").into()
}

/// When the server last took bytes, or `None` while it is we who have none to give.
#[derive(Clone)]
struct Progress(Arc<Mutex<Option<Instant>>>);

impl Progress {
    fn last(&self) -> Option<Instant> {
        *self.0.lock().unwrap()
    }
}

struct Outgoing {
    body: SdkBody,
    progress: Progress,
}

impl Body for Outgoing {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let frame = Pin::new(&mut self.body).poll_frame(cx);
        *self.progress.0.lock().unwrap() = frame.is_ready().then(Instant::now);
        frame
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

struct Incoming {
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
