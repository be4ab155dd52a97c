//! The fields of an X.509 certificate of any version, which `webpki` does not show.

use std::ops::RangeInclusive;
use std::time::Duration;

use der::asn1::{AnyRef, BitStringRef, GeneralizedTime, UtcTime};
use der::{Decode, Reader, SliceReader};
use rustls::pki_types::{SignatureVerificationAlgorithm, SubjectPublicKeyInfoDer};
use webpki::RawPublicKeyEntity;

const VERSION_TAG: u8 = 0xa0;
const EXTENSIONS_TAG: u8 = 0xa3;
const DNS_NAME_TAG: u8 = 0x82;
/// Object identifiers, with their tag and length.
const COMMON_NAME: &[u8] = &[6, 3, 85, 4, 3];
const ALTERNATIVE_NAMES: &[u8] = &[6, 3, 85, 29, 17];

/// The fields are left in their DER encoding.
pub struct Certificate<'a> {
    signed: &'a [u8],
    algorithm: &'a [u8],
    signature: &'a [u8],
    issuer: &'a [u8],
    validity: &'a [u8],
    subject: &'a [u8],
    pub key: SubjectPublicKeyInfoDer<'a>,
    extensions: Vec<&'a [u8]>,
}

impl<'a> Certificate<'a> {
    pub fn parse(encoded: &'a [u8]) -> Option<Self> {
        let [signed, algorithm, signature] = parts(encoded).try_into().ok()?;
        let fields = parts(signed);
        let after_version = &fields[usize::from(fields.first()?[0] == VERSION_TAG)..];
        let (&[_serial, _algorithm, issuer, validity, subject, key], rest) = after_version.split_first_chunk()?;
        let extensions = rest.iter().copied().filter(|field| field[0] == EXTENSIONS_TAG).flat_map(parts);
        let extensions = extensions.flat_map(parts).collect();
        Some(Certificate { signed, algorithm, signature, issuer, validity, subject, key: key.into(), extensions })
    }

    /// The most specific first.
    pub fn common_names(&self) -> Vec<&'a str> {
        let attributes = parts(self.subject).into_iter().rev().flat_map(parts);
        attributes.filter_map(|attribute| text(value_of(attribute, COMMON_NAME)?)).collect()
    }

    pub fn dns_names(&self) -> Vec<&'a str> {
        let lists = self.extensions.iter().filter_map(|extension| content(value_of(extension, ALTERNATIVE_NAMES)?));
        lists.flat_map(parts).filter(|name| name[0] == DNS_NAME_TAG).filter_map(text).collect()
    }

    /// The first and last valid moment, as times since 1970.
    pub fn validity(&self) -> Option<RangeInclusive<Duration>> {
        let time = |encoded| match UtcTime::from_der(encoded) {
            Ok(time) => Some(time.to_unix_duration()),
            Err(_) => Some(GeneralizedTime::from_der(encoded).ok()?.to_unix_duration()),
        };
        let [from, until] = parts(self.validity).try_into().ok()?;
        Some(time(from)?..=time(until)?)
    }

    pub fn is_signed_by(&self, issuer: &Certificate<'_>, algorithms: &[&dyn SignatureVerificationAlgorithm]) -> bool {
        let signature = BitStringRef::from_der(self.signature).ok().and_then(|bits| bits.as_bytes());
        let mut named = algorithms.iter().filter(|known| content(self.algorithm) == Some(&known.signature_alg_id()));
        self.issuer == issuer.subject
            && signature.is_some_and(|signature| named.any(|known| issuer.has_signed(self.signed, signature, *known)))
    }

    pub fn has_signed(&self, message: &[u8], signature: &[u8], algorithm: &dyn SignatureVerificationAlgorithm) -> bool {
        RawPublicKeyEntity::try_from(&self.key)
            .is_ok_and(|key| key.verify_signature(algorithm, message, signature).is_ok())
    }
}

/// What follows an element's tag and length.
fn content(element: &[u8]) -> Option<&[u8]> {
    Some(AnyRef::from_der(element).ok()?.value())
}

fn text(element: &[u8]) -> Option<&str> {
    std::str::from_utf8(content(element)?).ok()
}

/// The elements inside `element`, up to the first that is malformed.
fn parts(element: &[u8]) -> Vec<&[u8]> {
    let mut reader = content(element).and_then(|content| SliceReader::new(content).ok());
    std::iter::from_fn(|| reader.as_mut()?.tlv_bytes().ok()).collect()
}

/// The value of an attribute or an extension, if it has this identifier.
fn value_of<'a>(element: &'a [u8], identifier: &[u8]) -> Option<&'a [u8]> {
    match parts(element)[..] {
        [first, .., value] if first == identifier => Some(value),
        _ => None,
    }
}
