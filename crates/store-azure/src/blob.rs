//! A blob's properties and metadata, and the CRC32C that we record there.
//!
//! Another program may replace the bytes and keep the metadata. So the record names what it belongs to: the MD5 that
//! the service has computed of a blob in one request, or the upload whose blocks the blob consists of.

use chrono::DateTime;
use store::{Hint, Status};
use store_objects::rest::header;
use store_objects::service::{Metadata, ObjectInfo, Service};
use store_objects::tree::file_status;

use crate::Azure;

pub const METADATA: &str = "x-ms-meta-";
pub const CRC_RECORD: &str = "x-ms-meta-rdistcp_crc32c";
pub const MD5: &str = "x-ms-blob-content-md5";
/// The metadata that marks a blob as a directory. WASB's first versions wrote the second.
pub const FOLDER_FLAGS: [&str; 2] = ["x-ms-meta-hdi_isfolder", "x-ms-meta-asv_isfolder"];
const PROPERTIES: [&str; 5] =
    ["cache-control", "content-disposition", "content-encoding", "content-language", "content-type"];
const RECORD_VERSION: &str = "1";

pub struct Blob {
    pub len: u64,
    pub seconds: i64,
    pub etag: String,
    pub is_archived: bool,
    /// Metadata and properties, named by the request headers that would give them to another blob.
    pub metadata: Metadata,
}

pub enum CrcBinding<'a> {
    Md5(&'a str),
    Upload(&'a str),
}

pub fn crc_record(crc: u32, len: u64, binding: CrcBinding<'_>) -> String {
    match binding {
        CrcBinding::Md5(md5) => format!("{RECORD_VERSION},{crc:08x},{len},md5,{md5}"),
        CrcBinding::Upload(id) => format!("{RECORD_VERSION},{crc:08x},{len},upload,{id}"),
    }
}

/// The recorded CRC32C of a blob of this length. If an upload's id comes with it, the CRC holds only if the blob
/// consists of that upload's blocks.
pub fn recorded_crc(metadata: &Metadata, len: u64) -> Option<(u32, Option<&str>)> {
    let [RECORD_VERSION, crc, recorded_len, kind, binding] = Vec::from_iter(metadata.get(CRC_RECORD)?.split(','))[..]
    else {
        return None;
    };
    let crc = u32::from_str_radix(crc, 16).ok().filter(|_| recorded_len.parse() == Ok(len))?;
    match kind {
        "md5" => (metadata.get(MD5)? == binding).then_some((crc, None)),
        "upload" => Some((crc, Some(binding))),
        _ => None,
    }
}

pub fn seconds(http_date: &str) -> Option<i64> {
    DateTime::parse_from_rfc2822(http_date).ok().map(|time| time.timestamp())
}

/// Headers put quotes around an ETag, and listings do not.
pub fn unquoted(etag: &str) -> String {
    etag.trim_matches('"').into()
}

impl Blob {
    /// Reads the reply to a HEAD or a download.
    pub fn of<B>(reply: &http::Response<B>) -> Option<Self> {
        let own = |name: &str| Some((name.to_owned(), header(reply, name)?.to_owned()));
        let names = reply.headers().keys().map(|name| name.as_str()).filter(|name| name.starts_with(METADATA));
        let mut metadata: Metadata = names.filter_map(own).collect();
        let properties = PROPERTIES.into_iter().chain(["content-md5"]).filter_map(own);
        metadata.extend(properties.map(|(name, value)| (format!("x-ms-blob-{name}"), value)));
        Some(Blob {
            len: header(reply, "content-length")?.parse().ok()?,
            seconds: seconds(header(reply, "last-modified")?)?,
            etag: unquoted(header(reply, "etag")?),
            is_archived: header(reply, "x-ms-access-tier") == Some("Archive"),
            metadata,
        })
    }

    pub fn status(&self, user: &str) -> Status {
        let own = |name: &str| self.metadata.get(name).cloned();
        let recorded = if self.len == 0 { Some((0, None)) } else { recorded_crc(&self.metadata, self.len) };
        let info = ObjectInfo {
            write_id: own(Azure::WRITE_ID),
            attributes: own(Azure::ATTRIBUTES),
            crc: recorded.filter(|(_, upload)| upload.is_none()).map(|(crc, _)| crc),
            crc_of_upload: recorded.and_then(|(crc, upload)| Some((crc, upload?.into()))),
            is_archived: self.is_archived,
        };
        let is_folder = FOLDER_FLAGS.into_iter().filter_map(own).any(|flag| flag.eq_ignore_ascii_case("true"));
        let status = file_status(user, self.len, self.seconds, Some(self.etag.clone()));
        Status { is_directory: is_folder && self.len == 0, hint: Hint::new(info), ..status }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_counts_only_for_its_own_length_and_md5() {
        let metadata =
            |record: &str, md5: &str| Metadata::from([(CRC_RECORD.into(), record.into()), (MD5.into(), md5.into())]);
        let record = "1,e3069283,9,md5,JfnnlDI7RTiF9RgfG2JNCw==";
        assert_eq!(crc_record(0xe3069283, 9, CrcBinding::Md5("JfnnlDI7RTiF9RgfG2JNCw==")), record);
        assert_eq!(recorded_crc(&metadata(record, "JfnnlDI7RTiF9RgfG2JNCw=="), 9), Some((0xe3069283, None)));
        assert_eq!(recorded_crc(&metadata(record, "JfnnlDI7RTiF9RgfG2JNCw=="), 8), None);
        assert_eq!(recorded_crc(&metadata(record, "other"), 9), None);
        assert_eq!(recorded_crc(&metadata("1,00000001,9,upload,ab-48", ""), 9), Some((1, Some("ab-48"))));
        assert_eq!(recorded_crc(&metadata("2,00000001,9,upload,ab-48", ""), 9), None);
    }
}
