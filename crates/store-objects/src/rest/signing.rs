//! Joins `reqsign`, which gets tokens, renews them and signs, to our TLS settings and our errors.

use std::sync::RwLock;
use std::time::Duration;

use bytes::Bytes;
use hadoop_conf::Configuration;
use http::request::Parts;
use reqsign_core::{Context, HttpSend, ProvideCredential, SignRequest, Signer, SigningCredential, StaticEnv};
use reqsign_crypto_rustcrypto::RustCryptoProvider;
use reqsign_file_read_tokio::TokioFileRead;
use store::{Error, ErrorKind};

use super::Failure;
use crate::RetryCause;
use crate::http::{causes, client_builder, one_line};

/// Short, because outside its cloud a metadata address never answers.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const TIMEOUT: Duration = Duration::from_secs(30);

pub struct Signing<K: SigningCredential> {
    signer: RwLock<Signer<K>>,
    context: Context,
    /// Where the credentials come from, for errors.
    origin: String,
}

impl<K: SigningCredential> Signing<K> {
    /// The library sees no environment but `variables`, so that only the job's configuration decides who it is.
    pub fn new(
        conf: &Configuration,
        origin: &str,
        variables: &[(&str, &str)],
        provider: impl ProvideCredential<Credential = K>,
        signer: impl SignRequest<Credential = K>,
    ) -> Self {
        let envs = variables.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        let context = Context::new()
            .with_crypto(RustCryptoProvider::new())
            .with_file_read(TokioFileRead)
            .with_env(StaticEnv { envs, home_dir: None })
            .with_http_send(TokenServers(conf.clone()));
        Signing { signer: Signer::new(context.clone(), provider, signer).into(), context, origin: origin.into() }
    }

    /// With a `lifetime`, the signature goes into the URL.
    pub async fn sign(&self, request: &mut Parts, lifetime: Option<Duration>) -> Result<(), Failure> {
        let signer = self.signer.read().unwrap().clone();
        signer.sign(request, lifetime).await.map_err(|error| {
            let details = error.context().iter().filter(|line| !line.starts_with("credential_type"));
            let cause = details.fold(error.to_string(), |text, line| format!("{text}, {line}"));
            let message = one_line(&format!("cannot log in with {}: {cause}", self.origin));
            match error.is_retryable() {
                true => Failure {
                    retry_cause: Some(RetryCause::NoConnection),
                    ..Error::new(ErrorKind::Unreachable, message).into()
                },
                false => Error::new(ErrorKind::PermissionDenied, message).into(),
            }
        })
    }

    pub fn forget_token(&self) {
        let mut signer = self.signer.write().unwrap();
        *signer = signer.clone().with_context(self.context.clone());
    }
}

#[derive(Debug)]
struct TokenServers(Configuration);

impl HttpSend for TokenServers {
    /// A token lasts for an hour, so no connection is kept.
    async fn http_send(&self, request: http::Request<Bytes>) -> reqsign_core::Result<http::Response<Bytes>> {
        let server = request.uri().host().unwrap_or_default().to_owned();
        let unavailable =
            |cause: String| reqsign_core::Error::unexpected(format!("{server}: {cause}")).set_retryable(true);
        let broken = |error: reqwest::Error| unavailable(causes(&error.without_url()));
        let builder = client_builder(&self.0, request.uri().scheme_str() == Some("https"));
        let builder = builder.map_err(|error| reqsign_core::Error::config_invalid(error.message))?;
        let client = builder.connect_timeout(CONNECT_TIMEOUT).timeout(TIMEOUT).build().map_err(broken)?;
        let reply = client.execute(request.try_into().map_err(broken)?).await.map_err(broken)?;
        let status = reply.status();
        if status.is_server_error() || status == 429 {
            return Err(unavailable(format!("it answered {status}")));
        }
        Ok(http::Response::builder().status(status).body(reply.bytes().await.map_err(broken)?)?)
    }
}
