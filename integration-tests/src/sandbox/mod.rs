//! One test's directories.

mod build;
mod inspect;
mod objects;

use std::path::{Path, PathBuf};
use std::thread;

use anyhow::Context;
use serde_json::Value;
use tempfile::TempDir;

use crate::clouds::azure;
use crate::cluster::Hdfs;
use crate::s3::Bucket;
use crate::{Cluster, OrPanic};

/// A new directory on every side, which is removed on drop unless the test has failed.
///
/// | Side | Is |
/// |---|---|
/// | `a`, `b` | The two HDFS clusters |
/// | `local` | The local disk |
/// | `s3`, `gs`, `az` | A bucket of each cloud. `s3-b`, `gs-b` and `az-b` are second buckets |
///
/// Methods take paths that start with a side, such as `a/s/f`. They work only on HDFS unless they say otherwise.
///
/// In a command line, a side in braces stands for its directory's URI, and `{local}` for its path. `{web-a}`, `{oss}`
/// and `{wasb}` are `{a}`, `{s3}` and `{az}` under those schemes. `{root}` is the path that all but `{local}` share.
#[derive(Debug)]
pub struct Sandbox {
    root: String,
    local: TempDir,
    clusters: Vec<Hdfs>,
}

impl Sandbox {
    #[track_caller]
    #[expect(clippy::new_without_default, reason = "it creates directories")]
    pub fn new() -> Self {
        Cluster::attach().or_panic();
        let local = tempfile::Builder::new().prefix("rdistcp-").rand_bytes(12).tempdir().or_panic();
        let root = format!("/tmp/sandboxes/{}", local.path().file_name().unwrap_or_default().display());
        Hdfs::ALL.into_iter().fold(Self { root, local, clusters: Vec::new() }, Self::also_on)
    }

    /// Adds a directory on one more cluster, whose name then serves like `a` and `b`.
    #[track_caller]
    pub fn also_on(mut self, hdfs: Hdfs) -> Self {
        hdfs.call("PUT", &self.root, "MKDIRS", &[("permission", "777")]).or_panic();
        self.clusters.push(hdfs);
        self
    }

    /// Replaces `{a}` and the other placeholders.
    pub fn expand(&self, text: &str) -> String {
        self.placeholders().expand(text)
    }

    /// The URI of a path such as `a/s` or `local/t`.
    pub fn uri(&self, path: &str) -> String {
        let (side, rest) = split_side(path);
        let scheme = if side == "local" { "file://" } else { "" };
        format!("{scheme}{}{rest}", self.expand(&format!("{{{side}}}")))
    }

    pub fn local_dir(&self) -> &Path {
        self.local.path()
    }

    /// The cluster that a path is on, and its absolute path there.
    #[track_caller]
    pub fn locate(&self, path: &str) -> (Hdfs, String) {
        let (side, rest) = split_side(path);
        let hdfs = self.clusters.iter().copied().find(|hdfs| hdfs.name == side);
        (hdfs.with_context(|| format!("{path} is on no HDFS cluster")).or_panic(), format!("{}{rest}", self.root))
    }

    /// Any WebHDFS operation that the NameNode answers by itself. Returns the one field of the reply, or null.
    #[track_caller]
    pub fn call(&self, method: &str, path: &str, op: &str, parameters: &[(&str, &str)]) -> Value {
        let (hdfs, path) = self.locate(path);
        hdfs.call(method, &path, op, parameters).or_panic()
    }

    fn on_local_disk(&self, path: &str) -> Option<PathBuf> {
        Path::new(path).strip_prefix("local").ok().map(|rest| self.local_dir().join(rest))
    }

    pub(crate) fn placeholders(&self) -> Placeholders {
        let mut names =
            vec![("{local}".into(), self.local_dir().display().to_string()), ("{root}".into(), self.root.clone())];
        for hdfs in &self.clusters {
            names.push((format!("{{{}}}", hdfs.name), hdfs.uri(&self.root)));
            names.push((format!("{{web-{}}}", hdfs.name), hdfs.web_uri(&self.root)));
        }
        for (side, bucket) in objects::SIDES {
            names.push((format!("{{{side}}}"), bucket.uri(self.key_root())));
        }
        names.push(("{oss}".into(), format!("oss://{}{}", Bucket::FIRST.name, self.root)));
        names.push(("{wasb}".into(), format!("wasb://{}@{}{}", Bucket::FIRST.name, azure::BLOB_HOST, self.root)));
        Placeholders(names)
    }
}

/// `a/s/f` gives `a` and `/s/f`.
fn split_side(path: &str) -> (&str, &str) {
    path.split_at(path.find('/').unwrap_or(path.len()))
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        if thread::panicking() {
            self.local.disable_cleanup(true);
            eprintln!("{}", self.expand("Kept for inspection: {a} {b} {s3} {local}"));
            return;
        }
        for hdfs in &self.clusters {
            // HDFS refuses to delete a directory that has snapshots. It then goes with the cluster.
            let _ = hdfs.delete(&self.root);
        }
        for (_, bucket) in objects::SIDES {
            let _ = bucket.delete_tree(self.key_root());
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Placeholders(Vec<(String, String)>);

impl Placeholders {
    pub fn expand(&self, text: &str) -> String {
        self.0.iter().fold(text.to_string(), |text, (name, value)| text.replace(name, value))
    }
}
