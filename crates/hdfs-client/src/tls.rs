//! Which servers' certificates we believe.

use hadoop_conf::Configuration;
use reqwest::{Certificate, ClientBuilder};
use store::{Error, Result};

/// Names a PEM file of certificates to trust beside the system's.
pub const CA_FILE_KEY: &str = "rdistcp.tls.ca.file";
/// That file's text, for containers, which do not have the file. It wins over [`CA_FILE_KEY`].
pub const CA_PEM_KEY: &str = "rdistcp.tls.ca.pem";

#[allow(deprecated, reason = "the other provider, aws-lc, is far slower to build")]
pub fn configure(builder: ClientBuilder, uses_tls: bool, conf: &Configuration) -> Result<ClientBuilder> {
    // It fails only if the process has a provider already.
    rustls::crypto::ring::default_provider().install_default().ok();
    match uses_tls {
        true => Ok(builder.https_only(true).tls_certs_merge(own_roots(conf)?)),
        // Plain HTTP must work on a machine that has no roots, and need not wait for them to load.
        false => Ok(builder.tls_certs_only(own_roots(conf).unwrap_or_default())),
    }
}

/// The error for a failed exchange, if its innermost cause is the server's certificate.
pub fn distrust(cause: &str) -> Option<Error> {
    let remedy = format!("{CA_FILE_KEY} names the issuers to trust");
    cause.contains("invalid peer certificate").then(|| Error::refused(format!("it has an {cause}; {remedy}")))
}

fn own_roots(conf: &Configuration) -> Result<Vec<Certificate>> {
    let (source, pem) = match (conf.get(CA_PEM_KEY), conf.get(CA_FILE_KEY)) {
        (Some(text), _) => (CA_PEM_KEY.to_owned(), Ok(text.into())),
        (None, Some(path)) => (format!("{CA_FILE_KEY}: {path}"), std::fs::read(path)),
        (None, None) => return Ok(Vec::new()),
    };
    let pem: Vec<u8> = pem.map_err(|error| Error::refused(format!("{source}: {error}")))?;
    let roots = Certificate::from_pem_bundle(pem.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&pem)).ok();
    roots.filter(|roots| !roots.is_empty()).ok_or_else(|| Error::refused(format!("{source} holds no PEM certificate")))
}
