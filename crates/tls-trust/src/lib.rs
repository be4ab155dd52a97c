//! Which servers' certificates we believe.

mod certificate;
mod names;
mod verifier;

use std::error::Error as _;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hadoop_conf::Configuration;
use reqwest::{Certificate, ClientBuilder};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use store::{Error, Result};

use names::NameRule;
use verifier::HadoopVerifier;

/// Names a PEM file of certificates to trust beside the system's.
const CA_FILE_KEY: &str = "rdistcp.tls.ca.file";
/// That file's text, for containers, which do not have the file. It wins over [`CA_FILE_KEY`].
const CA_PEM_KEY: &str = "rdistcp.tls.ca.pem";
/// What the launcher's JVM trusts.
const JVM_PEM_KEY: &str = "rdistcp.tls.jvm.pem";

/// Trusts the configured issuers and the system's, under the standard rules for certificates.
pub fn configure(builder: ClientBuilder, uses_tls: bool, conf: &Configuration) -> Result<ClientBuilder> {
    // It fails only if the process has a provider already.
    provider().install_default().ok();
    let convert = |root: &CertificateDer<'_>| Certificate::from_der(root).map_err(Error::refused);
    let roots = own_roots(conf).and_then(|roots| roots.iter().map(convert).collect::<Result<Vec<_>>>());
    match uses_tls {
        true => Ok(builder.https_only(true).tls_certs_merge(roots?)),
        // Plain HTTP must work on a machine that has no roots, and need not wait for them to load.
        false => Ok(builder.tls_certs_only(roots.unwrap_or_default())),
    }
}

/// Like [`configure`], but under Hadoop's laxer rules, for which its servers' certificates are often made.
pub fn configure_for_hadoop(builder: ClientBuilder, uses_tls: bool, conf: &Configuration) -> Result<ClientBuilder> {
    if !uses_tls {
        return configure(builder, false, conf);
    }
    let provider = Arc::new(provider());
    let (own, rule) = (own_roots(conf)?, NameRule::from_conf(conf)?);
    let verifier = HadoopVerifier::new(own, system_roots(), rule, provider.signature_verification_algorithms);
    let config = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let config = config.map_err(Error::refused)?.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
    Ok(builder.https_only(true).tls_backend_preconfigured(config.with_no_client_auth()))
}

/// Why an exchange has failed. The outer layers of the error only repeat the URL, which may carry a token.
pub fn innermost_cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(error.source(), |&cause| cause.source());
    causes.last().map_or_else(|| error.to_string(), ToString::to_string)
}

/// The error for a failed exchange, if its innermost cause is the server's certificate.
pub fn certificate_error(cause: &str) -> Option<Error> {
    let fault = &cause[cause.find("invalid peer certificate")?..];
    Some(Error::refused(match fault.contains("not valid") || fault.contains("expired") {
        true => format!("it has an {fault}"),
        false => format!("it has an {fault}; {CA_FILE_KEY} names the issuers to trust"),
    }))
}

/// Gathers all that the client trusts beside the system's roots into one key, which containers get too.
pub fn inline_roots(conf: &mut Configuration) -> Result<()> {
    let mut pem = Vec::from_iter(conf.get(CA_PEM_KEY).map(str::to_owned));
    if let Some(path) = conf.get(CA_FILE_KEY) {
        let unreadable = |error| Error::refused(format!("cannot read {CA_FILE_KEY}={path}: {error}"));
        pem.push(std::fs::read_to_string(path).map_err(unreadable)?.trim_start_matches('\u{feff}').into());
        conf.set(CA_FILE_KEY, "");
    }
    if let Some(text) = conf.get(JVM_PEM_KEY) {
        // The JVM's public roots would add 200 KB to the launch of each container.
        let system = system_roots();
        let is_private =
            |root: &CertificateDer<'_>| !system.contains(root) && RootCertStore::empty().add(root.clone()).is_ok();
        let roots = CertificateDer::pem_slice_iter(text.as_bytes()).flatten().filter(is_private);
        let encoded = roots.map(|root| STANDARD.encode(root));
        pem.extend(encoded.map(|root| format!("-----BEGIN CERTIFICATE-----\n{root}\n-----END CERTIFICATE-----")));
        conf.set(JVM_PEM_KEY, "");
    }
    if !pem.is_empty() {
        conf.set(CA_PEM_KEY, &pem.join("\n"));
    }
    Ok(())
}

#[allow(deprecated, reason = "the other provider, aws-lc, is far slower to build")]
fn provider() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

fn system_roots() -> Vec<CertificateDer<'static>> {
    rustls_native_certs::load_native_certs().certs
}

fn own_roots(conf: &Configuration) -> Result<Vec<CertificateDer<'static>>> {
    let (source, pem) = match (conf.get(CA_PEM_KEY), conf.get(CA_FILE_KEY)) {
        (Some(text), _) => (CA_PEM_KEY.to_owned(), Ok(text.into())),
        (None, Some(path)) => (format!("{CA_FILE_KEY}: {path}"), std::fs::read(path)),
        (None, None) => return Ok(Vec::new()),
    };
    let pem: Vec<u8> = pem.map_err(|error| Error::refused(format!("{source}: {error}")))?;
    let roots = CertificateDer::pem_slice_iter(pem.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&pem));
    let roots = roots.collect::<Result<Vec<_>, _>>().ok();
    roots.filter(|roots| !roots.is_empty()).ok_or_else(|| Error::refused(format!("{source} holds no PEM certificate")))
}
