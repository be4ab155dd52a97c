//! The part of a sandbox that is in buckets. Whatever follows the side in a path is an exact key.

use std::collections::BTreeMap;

use anyhow::Context;

use super::{Sandbox, split_side};
use crate::OrPanic;
use crate::clouds::Cloud;
use crate::content::label;
use crate::s3::Bucket;

pub(super) const SIDES: [(&str, Bucket); 6] = [
    ("s3", Bucket::FIRST),
    ("s3-b", Bucket::SECOND),
    ("gs", Bucket::FIRST.on(Cloud::Gcs)),
    ("gs-b", Bucket::SECOND.on(Cloud::Gcs)),
    ("az", Bucket::FIRST.on(Cloud::Azure)),
    ("az-b", Bucket::SECOND.on(Cloud::Azure)),
];
/// In the key of an object that `--keep-attributes` writes. It counts neither as a file nor as a leftover.
pub(super) const ATTRIBUTES: &str = ".distcp.attributes";
const MARKER_ENDINGS: [&str; 2] = ["/", "_$folder$"];

impl Sandbox {
    /// The bucket that a path is in, and its key there.
    #[track_caller]
    pub fn locate_object(&self, path: &str) -> (Bucket, String) {
        self.in_bucket(path).with_context(|| format!("{path} is in no bucket")).or_panic()
    }

    /// The keys below a directory, markers included, without the directory's own part.
    #[track_caller]
    pub fn keys(&self, path: &str) -> Vec<String> {
        let (bucket, prefix) = self.locate_object(&format!("{path}/"));
        bucket.list(&prefix).or_panic().into_iter().map(|object| object.key[prefix.len()..].into()).collect()
    }

    /// An object's headers by lower-case name, such as `etag` and `x-amz-checksum-crc32c`.
    #[track_caller]
    pub fn headers(&self, path: &str) -> BTreeMap<String, String> {
        let (bucket, key) = self.locate_object(path);
        bucket.head(&key).or_panic().with_context(|| format!("{path} does not exist")).or_panic()
    }

    /// Leaves an unfinished multipart upload.
    #[track_caller]
    pub fn begin_upload(&self, path: &str) {
        let (bucket, key) = self.locate_object(path);
        bucket.begin_upload(&key).or_panic();
    }

    /// The keys of the unfinished uploads below a directory, without the directory's own part.
    #[track_caller]
    pub fn pending_uploads(&self, path: &str) -> Vec<String> {
        let (bucket, prefix) = self.locate_object(&format!("{path}/"));
        bucket.pending_uploads(&prefix).or_panic().into_iter().map(|key| key[prefix.len()..].into()).collect()
    }

    pub(super) fn in_bucket(&self, path: &str) -> Option<(Bucket, String)> {
        let (side, rest) = split_side(path);
        let (_, bucket) = SIDES.into_iter().find(|(name, _)| *name == side)?;
        Some((bucket, format!("{}{rest}", self.key_root())))
    }

    pub(super) fn key_root(&self) -> &str {
        self.root.trim_start_matches('/')
    }

    /// As a file system would show the keys: markers and the prefixes of keys are directories.
    #[track_caller]
    pub(super) fn object_tree(&self, path: &str) -> BTreeMap<String, String> {
        let mut tree = BTreeMap::new();
        for key in self.keys(path).iter().filter(|key| !key.is_empty()) {
            tree.extend(key.match_indices('/').map(|(end, _)| (key[..end].to_string(), "dir".to_string())));
            match MARKER_ENDINGS.iter().find_map(|ending| key.strip_suffix(ending)) {
                Some(directory) => tree.insert(directory.into(), "dir".into()),
                None if key.contains(ATTRIBUTES) => None,
                None => tree.insert(key.clone(), label(&self.read(&format!("{path}/{key}")))),
            };
        }
        tree
    }
}
