//! Our HTTP client, below the SDK.

use aws_sdk_s3::config::http::{HttpRequest, HttpResponse};
use aws_sdk_s3::config::{HttpClient, RuntimeComponents};
use aws_sdk_s3::error::ConnectorError;
use aws_sdk_s3::primitives::SdkBody;
use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, HttpConnectorSettings, SharedHttpConnector,
};
use store_objects::http::{Http, NoReply};

/// The kind of a [`ConnectorError`] tells how far a request came: `io` was never sent, and `user` cannot be.
#[derive(Clone, Debug)]
pub struct Transport(pub Http);

impl Transport {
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
