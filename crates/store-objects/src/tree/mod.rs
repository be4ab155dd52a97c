//! Keys as files and directories. A directory `d` exists if a key starts with `d/`, or if it has a marker.

mod children;
mod directories;
mod markers;
mod subtrees;

use async_trait::async_trait;
pub use directories::NameClash;
use store::{Error, Properties, Result, Status};

use crate::keys::is_name;

/// EMRFS and S3N mark a directory with an empty object whose name has this ending.
pub const FOLDER_SUFFIX: &str = "_$folder$";

/// The two calls that a bucket must have. The tree is built on them, as methods of `dyn Keyspace`.
#[async_trait]
pub trait Keyspace: Send + Sync {
    fn conventions(&self) -> Conventions;

    /// The owner that objects are reported to have.
    fn user(&self) -> &str;

    /// A prefix that nothing has is an empty page, and never `NotFound`.
    async fn list_keys(&self, query: Query<'_>) -> Result<KeyPage>;

    async fn stat_key(&self, key: &str) -> Result<Option<Object>>;
}

#[derive(Clone, Copy)]
pub struct Conventions {
    /// The most keys that one page holds.
    pub page_keys: usize,
    /// Pages follow each other in the order of bytes, and can start anywhere.
    pub is_sorted: bool,
    /// An empty `d_$folder$`, or an empty `d` with a directory's content type, also stands for the directory `d`.
    pub has_s3_markers: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Query<'a> {
    pub prefix: &'a str,
    /// List with the delimiter `/`: the keys below each subdirectory come as one prefix.
    pub is_shallow: bool,
    /// The keys up to this one may be left out.
    pub after: Option<&'a str>,
    pub token: Option<&'a str>,
    pub limit: Option<usize>,
}

pub struct KeyPage {
    /// Sorted by their bytes.
    pub keys: Vec<ListedKey>,
    /// Leads to the next page, if there is one.
    pub token: Option<String>,
}

pub struct ListedKey {
    pub key: String,
    /// `None` for a prefix that stands for deeper keys. The status is a directory's if the store calls the object a
    /// marker.
    pub object: Option<Status>,
}

pub struct Object {
    pub status: Status,
    /// It is empty, and has the content type of a directory.
    pub has_directory_type: bool,
}

impl KeyPage {
    /// Sorts the keys, and refuses any that `server` was not asked for.
    pub fn checked(mut keys: Vec<ListedKey>, token: Option<String>, query: Query<'_>, server: &str) -> Result<Self> {
        if let Some(stray) = keys.iter().find(|listed| !listed.key.starts_with(query.prefix)) {
            return Err(Error::other(format!("{server} listed {:?}, which was not asked for", stray.key)));
        }
        keys.sort_by(|a, b| a.key.cmp(&b.key));
        Ok(KeyPage { keys, token })
    }
}

pub fn properties() -> Properties {
    Properties {
        checksums: true,
        block_size: 32 << 20,
        billed_reads: true,
        implied_directories: true,
        ..Properties::default()
    }
}

/// Refuses a file that a bucket with S3's markers would list as a directory. `len` is `None` if it is not yet known.
pub fn refuse_folder_marker(key: &str, len: Option<u64>) -> Result<()> {
    if len == Some(0) && key.ends_with(FOLDER_SUFFIX) {
        return Err(Error::refused(format!(
            "in this store, an empty file whose name ends in {FOLDER_SUFFIX} stands for a directory; \
             leave it out with --exclude '*{FOLDER_SUFFIX}'"
        )));
    }
    Ok(())
}

/// Listings may have milliseconds where a look has none, so times are whole seconds.
pub fn file_status(user: &str, len: u64, seconds: i64, version: Option<String>) -> Status {
    let (owner, group) = (user.into(), user.into());
    Status { len, modified: seconds.saturating_mul(1000), mode: 0o644, owner, group, version, ..Status::default() }
}

/// What a key is to the directory that it was listed in.
#[derive(Debug, PartialEq, Eq)]
enum KeyKind<'a> {
    File(&'a str),
    Directory(&'a str),
    /// A directory's marker that is listed in the parent, such as `d_$folder$`.
    FolderMarker(&'a str),
    /// The directory's own marker, or an object of ours that is no file.
    Hidden,
    Unnameable,
}

fn key_kind<'a>(listed: &'a ListedKey, prefix: &str, has_s3_markers: bool) -> KeyKind<'a> {
    let rest = &listed.key[prefix.len()..];
    let folder = rest.strip_suffix(FOLDER_SUFFIX).filter(|_| has_s3_markers);
    let (name, kind): (_, fn(&'a str) -> KeyKind<'a>) = match (&listed.object, rest.strip_suffix('/')) {
        (None, name) => (name.unwrap_or(rest), KeyKind::Directory),
        (Some(status), None) if !status.is_directory && store::is_hidden_object(rest) => return KeyKind::Hidden,
        (Some(status), _) if status.len > 0 => (rest, KeyKind::File),
        _ if rest.is_empty() || folder == Some("") => return KeyKind::Hidden,
        (_, Some(name)) => (name, KeyKind::Directory),
        (Some(status), _) if status.is_directory => (rest, KeyKind::FolderMarker),
        _ => folder.map_or((rest, KeyKind::File), |name| (name, KeyKind::FolderMarker)),
    };
    if is_name(name) { kind(name) } else { KeyKind::Unnameable }
}

impl dyn Keyspace + '_ {
    fn key_kind<'a>(&self, listed: &'a ListedKey, prefix: &str) -> KeyKind<'a> {
        key_kind(listed, prefix, self.conventions().has_s3_markers)
    }

    fn directory_status(&self) -> Status {
        Status { is_directory: true, mode: 0o755, ..file_status(self.user(), 0, 0, None) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_files_from_markers_and_from_keys_that_no_path_can_name() {
        for (key, len, expected) in [
            ("d/f", Some(0), KeyKind::File("f")),
            ("d/e/", None, KeyKind::Directory("e")),
            ("d/e_$folder$", Some(0), KeyKind::FolderMarker("e")),
            ("d/e_$folder$", Some(1), KeyKind::File("e_$folder$")),
            ("d/", Some(0), KeyKind::Hidden),
            ("d/.distcp.upload.1.0123456789abcdef.7", Some(1), KeyKind::Hidden),
            ("d/.distcp.upload.log", Some(1), KeyKind::File(".distcp.upload.log")),
            ("d/.distcp.attributes", Some(1), KeyKind::Hidden),
            ("d/.distcp.attributes.csv", Some(1), KeyKind::File(".distcp.attributes.csv")),
            ("d/", Some(1), KeyKind::Unnameable),
            ("d//", None, KeyKind::Unnameable),
            ("d/../", None, KeyKind::Unnameable),
            ("d/.", Some(1), KeyKind::Unnameable),
        ] {
            let listed = ListedKey { key: key.into(), object: len.map(|len| Status { len, ..Status::default() }) };
            assert_eq!(key_kind(&listed, "d/", true), expected, "{key}");
        }
    }

    #[test]
    fn only_an_empty_file_with_a_markers_name_is_refused() {
        for key in ["d/x_$folder$", "d/_$folder$"] {
            assert!(refuse_folder_marker(key, Some(0)).unwrap_err().message.contains("--exclude"));
            assert!(refuse_folder_marker(key, Some(1)).is_ok());
        }
        assert!(refuse_folder_marker("x_$folder$/f", Some(0)).is_ok());
    }

    #[test]
    fn elsewhere_only_the_store_calls_an_object_a_marker() {
        let empty = |key: &str, is_directory| ListedKey {
            key: key.into(),
            object: Some(Status { is_directory, ..Status::default() }),
        };
        assert_eq!(key_kind(&empty("e_$folder$", false), "", false), KeyKind::File("e_$folder$"));
        assert_eq!(key_kind(&empty("e", true), "", false), KeyKind::FolderMarker("e"));
    }
}
