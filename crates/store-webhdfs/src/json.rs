//! Replies and parameters, in the store's terms.

use hdfs_client::proto::{DiffCursor, DiffEntry, DiffPage};
use serde::Deserialize;
use store::{AclEntry, AclKind, Checksum, Chunking, CrcKind, Error, Result, Status, Xattr};

const ACL_KINDS: [(AclKind, &str); 4] =
    [(AclKind::User, "user"), (AclKind::Group, "group"), (AclKind::Mask, "mask"), (AclKind::Other, "other")];

/// Every reply is an object with one field, named after its type.
#[derive(Deserialize)]
pub enum Reply<T> {
    #[serde(
        rename = "boolean",
        alias = "AclStatus",
        alias = "DirectoryListing",
        alias = "FileChecksum",
        alias = "FileStatus",
        alias = "FileStatuses",
        alias = "FsServerDefaults",
        alias = "LocatedBlocks",
        alias = "SnapshotDiffReport",
        alias = "SnapshotDiffReportListing",
        alias = "XAttrs"
    )]
    Of(T),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FileStatus {
    pub path_suffix: String,
    r#type: String,
    length: u64,
    replication: u16,
    block_size: u64,
    modification_time: i64,
    access_time: i64,
    permission: String,
    owner: String,
    group: String,
    #[serde(default)]
    file_id: u64,
    #[serde(default)]
    acl_bit: bool,
    #[serde(default)]
    enc_bit: bool,
    ec_policy: Option<String>,
}

impl TryFrom<FileStatus> for Status {
    type Error = Error;

    fn try_from(file: FileStatus) -> Result<Status> {
        let mode = u16::from_str_radix(&file.permission, 8).map_err(|_| malformed("mode", &file.permission))?;
        Ok(Status {
            is_directory: file.r#type == "DIRECTORY",
            len: file.length,
            replication: file.replication,
            block_size: file.block_size,
            modified: file.modification_time,
            accessed: file.access_time,
            mode: mode & 0o1777,
            owner: file.owner,
            group: file.group,
            id: file.file_id,
            has_acl: file.acl_bit,
            erasure_policy: file.ec_policy.filter(|policy| policy != "replication"),
            is_encrypted: file.enc_bit,
            ..Status::default()
        })
    }
}

#[derive(Deserialize)]
pub struct FileStatuses {
    #[serde(rename = "FileStatus")]
    pub files: Vec<FileStatus>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DirectoryListing {
    pub partial_listing: Reply<FileStatuses>,
    pub remaining_entries: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LocatedBlocks {
    pub is_under_construction: bool,
    #[serde(default)]
    pub located_blocks: Vec<LocatedBlock>,
}

#[derive(Deserialize)]
pub struct LocatedBlock {
    pub block: Block,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Block {
    pub block_pool_id: String,
}

#[derive(Deserialize)]
pub struct FileChecksum {
    algorithm: String,
    bytes: String,
}

impl FileChecksum {
    /// `None` for a kind that HDFS does not have, and for the value of an empty file.
    pub fn decode(&self) -> Option<Checksum> {
        let kind = match self.algorithm.rsplit_once("CRC32")?.1 {
            "" => CrcKind::Crc32,
            "C" => CrcKind::Crc32c,
            _ => return None,
        };
        let bytes = hex::decode(&self.bytes).ok()?;
        if self.algorithm.starts_with("COMPOSITE-") {
            return Some(Checksum::Composite { kind, crc: u32::from_be_bytes(*bytes.first_chunk()?) });
        }
        let (bytes_per_crc, rest) = bytes.split_first_chunk()?;
        let (crcs_per_block, md5) = rest.split_first_chunk()?;
        let chunking = Chunking { kind, bytes_per_crc: Some(u32::from_be_bytes(*bytes_per_crc)).filter(|&n| n > 0)? };
        Some(Checksum::BlockMd5 {
            chunking,
            crcs_per_block: u64::from_be_bytes(*crcs_per_block),
            md5: *md5.first_chunk()?,
        })
    }
}

#[derive(Deserialize)]
pub struct SnapshotReport {
    #[serde(rename = "diffList")]
    pub changes: Vec<SnapshotChange>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SnapshotChange {
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(default)]
    pub source_path: String,
    #[serde(default)]
    pub target_path: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SnapshotPage {
    modify_list: Vec<SnapshotEntry>,
    create_list: Vec<SnapshotEntry>,
    delete_list: Vec<SnapshotEntry>,
    is_from_earlier: bool,
    last_path: String,
    last_index: i32,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SnapshotEntry {
    #[serde(default)]
    source_path: String,
    target_path: Option<String>,
    file_id: u64,
    is_reference: bool,
}

impl From<SnapshotPage> for DiffPage {
    fn from(page: SnapshotPage) -> DiffPage {
        // The root is the empty path, which a server may spell as a slash.
        let bytes = |path: String| path.trim_start_matches('/').as_bytes().to_vec();
        let convert = |entry: SnapshotEntry| DiffEntry {
            path: bytes(entry.source_path),
            new_path: entry.target_path.map(bytes),
            id: Some(entry.file_id),
            is_reference: entry.is_reference,
        };
        let [modified, created, deleted] =
            [page.modify_list, page.create_list, page.delete_list].map(|list| list.into_iter().map(convert).collect());
        let next = Some(DiffCursor { path: page.last_path.into(), index: page.last_index });
        DiffPage { modified, created, deleted, is_forward: page.is_from_earlier, next }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ServerDefaults {
    pub key_provider_uri: Option<String>,
}

#[derive(Deserialize)]
pub struct AclStatus {
    pub entries: Vec<String>,
}

/// Reads `[default:]kind:[name]:rwx`.
pub fn parse_acl_entry(text: &str) -> Result<AclEntry> {
    let parse = || {
        let entry = text.strip_prefix("default:");
        let (kind, rest) = entry.unwrap_or(text).split_once(':')?;
        let (name, letters) = rest.rsplit_once(':').filter(|(_, letters)| letters.len() == 3)?;
        Some(AclEntry {
            is_default: entry.is_some(),
            kind: ACL_KINDS.iter().find(|(_, word)| *word == kind)?.0,
            name: (!name.is_empty()).then(|| name.to_owned()),
            permissions: letters.bytes().fold(0, |bits, letter| bits << 1 | u8::from(letter != b'-')),
        })
    };
    parse().ok_or_else(|| malformed("ACL entry", text))
}

pub fn acl_spec(entries: &[AclEntry]) -> String {
    let format = |entry: &AclEntry| {
        let scope = if entry.is_default { "default:" } else { "" };
        let letters = ["---", "--x", "-w-", "-wx", "r--", "r-x", "rw-", "rwx"][usize::from(entry.permissions & 7)];
        format!("{scope}{}:{}:{letters}", ACL_KINDS[entry.kind as usize].1, entry.name.as_deref().unwrap_or_default())
    };
    entries.iter().map(format).collect::<Vec<_>>().join(",")
}

#[derive(Deserialize)]
pub struct HexXattr {
    name: String,
    value: Option<String>,
}

impl TryFrom<HexXattr> for Xattr {
    type Error = Error;

    fn try_from(HexXattr { name, value }: HexXattr) -> Result<Xattr> {
        let value = hex::decode(value.unwrap_or_default().trim_start_matches("0x"));
        Ok(Xattr { value: value.map_err(|_| malformed("extended attribute", &name))?, name })
    }
}

fn malformed(what: &str, text: &str) -> Error {
    Error::refused(format!("the server sent a malformed {what}: {text:?}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_checksums_of_both_combine_modes() {
        let decode =
            |algorithm: &str, bytes: &str| FileChecksum { algorithm: algorithm.into(), bytes: bytes.into() }.decode();
        assert_eq!(
            decode("COMPOSITE-CRC32C", "e3069283"),
            Some(Checksum::Composite { kind: CrcKind::Crc32c, crc: 0xe3069283 })
        );
        let chunking = Chunking { kind: CrcKind::Crc32, bytes_per_crc: 512 };
        assert_eq!(
            decode("MD5-of-2048MD5-of-512CRC32", &format!("000002000000000000000800{}00000000", "07".repeat(16))),
            Some(Checksum::BlockMd5 { chunking, crcs_per_block: 2048, md5: [7; 16] })
        );
        assert_eq!(decode("MD5-of-0MD5-of-0CRC32", &"00".repeat(28)), None);
        assert_eq!(decode("etag", "00"), None);
    }

    fn fuzz_reply<T: serde::de::DeserializeOwned>(sample: &str, convert: impl Fn(T) -> Result<usize>) {
        fuzzer::fuzz(&[sample], |bytes| {
            let Reply::Of(reply) = serde_json::from_slice(bytes).map_err(Error::other)?;
            convert(reply)
        });
    }

    #[test]
    fn fuzz_replies() {
        let status = r#"{"FileStatus":{"pathSuffix":"f","type":"FILE","length":1,"replication":3,"blockSize":512,
            "modificationTime":1,"accessTime":2,"permission":"1755","owner":"o","group":"g","ecPolicy":"p"}}"#;
        fuzz_reply(status, |status: FileStatus| Status::try_from(status).map(|status| status.len as usize));
        let checksum =
            format!(r#"{{"FileChecksum":{{"algorithm":"MD5-of-2MD5-of-512CRC32","bytes":"{}"}}}}"#, "07".repeat(28));
        fuzz_reply(&checksum, |checksum: FileChecksum| Ok(checksum.decode().is_some().into()));
        fuzz_reply(r#"{"AclStatus":{"entries":["default:user:u:r-x","mask::rwx"]}}"#, |acl: AclStatus| {
            acl.entries.iter().try_fold(0, |count, entry| parse_acl_entry(entry).map(|_| count + 1))
        });
    }
}
