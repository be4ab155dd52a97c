//! Checksums as S3's headers spell them, and the check of a download against them.

use aws_sdk_s3::operation::get_object::GetObjectOutput;
use aws_sdk_s3::operation::head_object::HeadObjectOutput;
use aws_sdk_s3::types::{ChecksumType, ServerSideEncryption};
use base64::prelude::{BASE64_STANDARD, Engine};
use crc_fast::CrcAlgorithm;
use store::{Checksum, Crc64, CrcKind};
use store_objects::digests::{crc_text, parse_crc};
use store_objects::reader::ExpectedChecksum;

use crate::client_encryption::{self, Metadata};
use crate::etag;
use crate::headers::ExtraHeaders;

/// The user metadata that keeps an object's CRC32C on a store that knows only MD5.
const CRC_METADATA: &str = "rdistcp-crc32c";
/// The ETag of the bytes that the CRC belongs to. Another program may replace the bytes and keep the metadata.
const ETAG_METADATA: &str = "rdistcp-etag";

/// The metadata that records the CRC32C of an object that goes in one request, and so gets its MD5 as its ETag.
pub fn crc_note(crc: u32, md5: u128) -> [(String, String); 2] {
    [(CRC_METADATA.into(), crc_text(crc)), (ETAG_METADATA.into(), format!("{md5:032x}"))]
}

fn noted_crc<'a>(metadata: Option<&'a Metadata>, etag: Option<&str>) -> Option<&'a str> {
    let is_current = metadata?.get(ETAG_METADATA)?.eq_ignore_ascii_case(etag?.trim_matches('"'));
    metadata?.get(CRC_METADATA).map(String::as_str).filter(|_| is_current)
}

fn parse_any_crc(text: &str) -> Option<u64> {
    Some(BASE64_STANDARD.decode(text).ok()?.into_iter().fold(0, |sum, byte| sum << 8 | u64::from(byte)))
}

/// The checksum that `-update` compares.
pub fn of_file(head: &HeadObjectOutput) -> Option<Checksum> {
    client_encryption::checksum(head.metadata()).or_else(|| stored(head))
}

/// A CRC of all of an object's bytes is what HDFS calls a composite CRC.
pub fn stored(head: &HeadObjectOutput) -> Option<Checksum> {
    let of_all = |text| parse_crc(text).filter(|_| head.checksum_type() != Some(&ChecksumType::Composite));
    let crc32c = of_all(head.checksum_crc32_c()).or_else(|| parse_crc(noted_crc(head.metadata(), head.e_tag())));
    let as_kind = |kind| move |crc| Checksum::Composite { kind, crc };
    crc32c.map(as_kind(CrcKind::Crc32c)).or_else(|| of_all(head.checksum_crc32()).map(as_kind(CrcKind::Crc32)))
}

pub fn crc64(head: &HeadObjectOutput, extra: ExtraHeaders) -> Option<Crc64> {
    let of_all = head.checksum_crc64_nvme().filter(|_| head.checksum_type() != Some(&ChecksumType::Composite));
    let crc = of_all.and_then(parse_any_crc).map(Crc64::Nvme).or(extra.crc64.map(Crc64::Xz));
    crc.filter(|_| client_encryption::wrapped_key(head.metadata()).is_none())
}

/// The checksum that a whole download must have. MD5 costs more than all the rest of a download, so it is used only
/// where TLS does not guard the bytes.
pub fn expected(reply: &GetObjectOutput, extra: ExtraHeaders, uses_tls: bool) -> Option<ExpectedChecksum> {
    let of_all = |text| Option::filter(text, |_| reply.checksum_type() != Some(&ChecksumType::Composite));
    let crcs = [
        (CrcAlgorithm::Crc32Iscsi, of_all(reply.checksum_crc32_c())),
        (CrcAlgorithm::Crc32IsoHdlc, of_all(reply.checksum_crc32())),
        (CrcAlgorithm::Crc64Nvme, of_all(reply.checksum_crc64_nvme())),
        (CrcAlgorithm::Crc32Iscsi, noted_crc(reply.metadata(), reply.e_tag())),
    ];
    let crc = crcs.into_iter().find_map(|(algorithm, text)| Some((algorithm, parse_any_crc(text?)?)));
    let crc = crc.or(extra.crc64.map(|value| (CrcAlgorithm::Crc64Xz, value)));
    let crc = crc.map(|(algorithm, value)| ExpectedChecksum::Crc(Box::new(crc_fast::Digest::new(algorithm)), value));
    let has_plain_etag = !extra.is_appendable
        && reply.sse_customer_algorithm().is_none()
        && reply.server_side_encryption().is_none_or(|kind| *kind == ServerSideEncryption::Aes256);
    crc.or_else(|| {
        let etag = reply.e_tag().filter(|_| has_plain_etag && !uses_tls)?.trim_matches('"');
        let is_digest = etag::is_digest(etag, reply.content_length().unwrap_or(0).cast_unsigned());
        Some(ExpectedChecksum::md5(u128::from_str_radix(etag, 16).ok().filter(|_| is_digest)?))
    })
}
