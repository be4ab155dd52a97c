//! Judges a server's certificate by `webpki`, and also takes the kinds that only Java's rules allow.

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls13_signature_with_raw_key};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, OtherError, RootCertStore, SignatureScheme};

use super::certificate::Certificate;
use super::names::{NameRule, RULE_KEY};

#[derive(Debug)]
pub struct HadoopVerifier {
    /// The certificates that the user has configured.
    own: Vec<CertificateDer<'static>>,
    /// `own` and the system's roots.
    roots: RootCertStore,
    rule: NameRule,
    algorithms: WebPkiSupportedAlgorithms,
}

impl HadoopVerifier {
    pub fn new(
        own: Vec<CertificateDer<'static>>,
        system: Vec<CertificateDer<'static>>,
        rule: NameRule,
        algorithms: WebPkiSupportedAlgorithms,
    ) -> Self {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(own.iter().cloned().chain(system));
        HadoopVerifier { own, roots, rule, algorithms }
    }

    fn check_trust(&self, leaf: &CertificateDer<'_>, chain: &[CertificateDer<'_>], now: UnixTime) -> Result<(), Error> {
        // Java asks nothing more of a certificate that is itself in the trust store.
        if self.own.contains(leaf) {
            return Ok(());
        }
        let checked = ParsedCertificate::try_from(leaf).and_then(|parsed| {
            verify_server_cert_signed_by_trust_anchor(&parsed, &self.roots, chain, now, self.algorithms.all)
        });
        if !checked.as_ref().is_err_and(is_refused_for_its_form) {
            return checked;
        }
        let leaf = parse(leaf)?;
        let mut issuers = self.own.iter().filter_map(|own| Certificate::parse(own));
        if !issuers.any(|issuer| leaf.is_signed_by(&issuer, self.algorithms.all)) {
            return Err(CertificateError::UnknownIssuer.into());
        }
        match leaf.validity().is_some_and(|span| span.contains(&std::time::Duration::from_secs(now.as_secs()))) {
            true => Ok(()),
            false => Err(invalid("it is not valid at this time")),
        }
    }

    fn check_name(&self, leaf: &CertificateDer<'_>, server: &ServerName<'_>) -> Result<(), Error> {
        if ParsedCertificate::try_from(leaf).and_then(|parsed| verify_server_name(&parsed, server)).is_ok() {
            return Ok(());
        }
        let (leaf, host) = (parse(leaf)?, server.to_str().to_ascii_lowercase());
        let (common_names, dns_names) = (leaf.common_names(), leaf.dns_names());
        if self.rule.admits(&host, &common_names, &dns_names) {
            return Ok(());
        }
        let names = [common_names, dns_names].concat();
        Err(invalid(&format!("it names {names:?}, and is not valid for {host}; use such a name, or see {RULE_KEY}")))
    }
}

/// `webpki` refuses a server's certificate of version 1, or with `CA:TRUE`. `openssl` makes both by default.
fn is_refused_for_its_form(error: &Error) -> bool {
    let Error::InvalidCertificate(CertificateError::Other(OtherError(cause))) = error else { return false };
    matches!(cause.downcast_ref(), Some(webpki::Error::UnsupportedCertVersion | webpki::Error::CaUsedAsEndEntity))
}

fn parse<'a>(encoded: &'a CertificateDer<'_>) -> Result<Certificate<'a>, Error> {
    Certificate::parse(encoded).ok_or(CertificateError::BadEncoding.into())
}

/// The library's own errors have no room for a sentence.
fn invalid(why: &str) -> Error {
    Error::General(format!("invalid peer certificate: {why}"))
}

impl ServerCertVerifier for HadoopVerifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        server: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        self.check_trust(leaf, chain, now)?;
        self.check_name(leaf, server)?;
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let leaf = parse(leaf)?;
        let of_scheme = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        let mut algorithms = of_scheme.flat_map(|(_, algorithms)| algorithms.iter());
        match algorithms.any(|algorithm| leaf.has_signed(message, signed.signature(), *algorithm)) {
            true => Ok(HandshakeSignatureValid::assertion()),
            false => Err(CertificateError::BadSignature.into()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature_with_raw_key(message, &parse(leaf)?.key, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
