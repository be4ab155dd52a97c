//! Our HTTP client, below the SDK.

use aws_sdk_s3::config::http::{HttpRequest, HttpResponse};
use aws_sdk_s3::config::{HttpClient, RuntimeComponents};
use aws_sdk_s3::error::ConnectorError;
use aws_sdk_s3::primitives::SdkBody;
use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, HttpConnectorSettings, SharedHttpConnector,
};
use hadoop_conf::Configuration;
use store_objects::http::{Http, NoReply};

use crate::settings::Endpoint;

/// The kind of a [`ConnectorError`] tells how far a request came: with `io` it was never sent, and with `user` it
/// cannot be sent at all.
#[derive(Clone, Debug)]
pub struct Transport(pub Http);

impl Transport {
    pub fn to_bucket(bucket: &str, endpoint: &Endpoint, conf: &Configuration) -> store::Result<Self> {
        let host = endpoint.url.as_ref().and_then(|url| url.host_str()).unwrap_or_default();
        let host = if endpoint.is_path_style { host.to_owned() } else { format!("{bucket}.{host}") };
        // RFC 6761 gives every name below `localhost` to this machine, but glibc does not.
        let local_name = Some(host.as_str()).filter(|host| host.ends_with(".localhost"));
        Http::new(conf, endpoint.uses_tls, endpoint.proxy.clone(), local_name, endpoint.timeout).map(Transport)
    }

    async fn exchange(self, request: HttpRequest) -> Result<HttpResponse, ConnectorError> {
        let request = request.try_into_http1x().map_err(|error| ConnectorError::user(error.into()))?;
        let response = self.0.exchange(request).await.map_err(|no_reply| match no_reply {
            NoReply::Unsendable(cause) => ConnectorError::user(cause),
            NoReply::NotConnected(cause) => ConnectorError::io(cause),
            NoReply::Silence(cause) => ConnectorError::timeout(cause),
            NoReply::Broken(cause) => ConnectorError::other(cause, None),
        })?;
        let response = HttpResponse::try_from(response.map(SdkBody::from_body_1_x));
        response.map_err(|error| ConnectorError::other(error.into(), None))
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
