//! Looking at the files in a sandbox.

use std::collections::BTreeMap;
use std::fs;

use anyhow::Context;
use serde_json::Value;

use super::Sandbox;
use crate::content::label;
use crate::webhdfs::{Checksum, Kind, Status};
use crate::{OrPanic, process};

/// Times that tests set lie before this one, in 2001. Later ones come from the clock.
const RECENT: u64 = 1_000_000_000_000;
const HIDDEN_PREFIXES: [&str; 2] = [".distcp.", "._WIP_"];

impl Sandbox {
    /// A file's content, on any side.
    #[track_caller]
    pub fn read(&self, path: &str) -> Vec<u8> {
        if let Some((bucket, key)) = self.in_bucket(path) {
            return bucket.get(&key).or_panic();
        }
        if let Some(file) = self.on_local_disk(path) {
            return fs::read(file).with_context(|| format!("cannot read {path}")).or_panic();
        }
        let (hdfs, path) = self.locate(path);
        hdfs.read(&path).or_panic()
    }

    /// Whether a file or directory exists, on any side.
    #[track_caller]
    pub fn exists(&self, path: &str) -> bool {
        if let Some((bucket, key)) = self.in_bucket(path) {
            return bucket.head(&key).or_panic().is_some() || !self.keys(path).is_empty();
        }
        if let Some(file) = self.on_local_disk(path) {
            return file.exists();
        }
        let (hdfs, path) = self.locate(path);
        hdfs.status(&path).or_panic().is_some()
    }

    #[track_caller]
    pub fn status(&self, path: &str) -> Status {
        let (hdfs, absolute) = self.locate(path);
        hdfs.status(&absolute).or_panic().with_context(|| format!("{path} does not exist")).or_panic()
    }

    #[track_caller]
    pub fn list(&self, path: &str) -> Vec<Status> {
        let (hdfs, path) = self.locate(path);
        hdfs.list(&path).or_panic()
    }

    #[track_caller]
    pub fn checksum(&self, path: &str) -> Checksum {
        let (hdfs, path) = self.locate(path);
        hdfs.checksum(&path).or_panic()
    }

    /// Everything below a directory, on any side, by relative path: `dir`, or a file's [`label`].
    #[track_caller]
    pub fn tree(&self, path: &str) -> BTreeMap<String, String> {
        if self.in_bucket(path).is_some() { self.object_tree(path) } else { self.tree_showing(path, &[]) }
    }

    /// The files below a directory, on any side, as `path=label` without quotes. Empty if it is missing.
    #[track_caller]
    pub fn files(&self, path: &str) -> Vec<String> {
        let tree = self.exists(path).then(|| self.tree(path)).into_iter().flatten();
        let files = tree.filter(|(_, label)| label != "dir");
        files.map(|(path, label)| format!("{path}={}", label.trim_matches('\''))).collect()
    }

    /// The temporary files, locks, work directories and unfinished uploads that jobs have below a directory.
    #[track_caller]
    pub fn leftovers(&self, path: &str) -> Vec<String> {
        let is_hidden = |name: &str| HIDDEN_PREFIXES.iter().any(|prefix| name.starts_with(prefix));
        if self.in_bucket(path).is_some() {
            let keys = self.keys(path).into_iter().filter(|key| key.split('/').any(is_hidden));
            let keys = keys.filter(|key| !key.contains(super::objects::ATTRIBUTES));
            return keys.chain(self.pending_uploads(path)).map(|key| format!("{path}/{key}")).collect();
        }
        let below = |(name, kind, _): (String, Kind, _)| match format!("{path}/{name}") {
            child if is_hidden(&name) => vec![child],
            child if kind == Kind::Directory => self.leftovers(&child),
            _ => vec![],
        };
        self.exists(path).then(|| self.children(path)).into_iter().flatten().flat_map(below).collect()
    }

    /// The ids and lengths of an HDFS file's blocks. Empty if it is missing.
    pub fn blocks(&self, path: &str) -> Vec<(u64, u64)> {
        let (hdfs, path) = self.locate(path);
        let located = hdfs.call("GET", &path, "GET_BLOCK_LOCATIONS", &[]).unwrap_or_default();
        let describe = |entry: &Value| entry["block"]["blockId"].as_u64().zip(entry["block"]["numBytes"].as_u64());
        located["locatedBlocks"].as_array().into_iter().flatten().filter_map(describe).collect()
    }

    /// Like [`Self::tree`], with `name=value` added for these attributes of HDFS entries, where they have them:
    /// `mode`, `owner`, `group`, `mtime`, `replication`, `blocksize`, `checksum`, `ec`, `acl` and `xattr`.
    #[track_caller]
    pub fn tree_showing(&self, path: &str, attributes: &[&str]) -> BTreeMap<String, String> {
        let mut tree = BTreeMap::new();
        for (name, kind, status) in self.children(path) {
            let child = format!("{path}/{name}");
            let mut words = vec![if kind == Kind::File { label(&self.read(&child)) } else { "dir".into() }];
            for attribute in attributes {
                let value = status.as_ref().and_then(|status| self.attribute(&child, status, attribute));
                words.extend(value.filter(|value| !value.is_empty()).map(|value| format!("{attribute}={value}")));
            }
            if kind == Kind::Directory {
                let below = self.tree_showing(&child, attributes);
                tree.extend(below.into_iter().map(|(rest, entry)| (format!("{name}/{rest}"), entry)));
            }
            tree.insert(name, words.join(" "));
        }
        tree
    }

    #[track_caller]
    fn children(&self, path: &str) -> Vec<(String, Kind, Option<Status>)> {
        let Some(folder) = self.on_local_disk(path) else {
            return self
                .list(path)
                .into_iter()
                .map(|status| (status.name.clone(), status.kind, Some(status)))
                .collect();
        };
        let entries = fs::read_dir(folder).with_context(|| format!("cannot list {path}")).or_panic();
        let describe = |entry: fs::DirEntry| {
            let kind = if entry.path().is_dir() { Kind::Directory } else { Kind::File };
            (entry.file_name().display().to_string(), kind, None)
        };
        entries.map(|entry| describe(entry.or_panic())).collect()
    }

    fn attribute(&self, path: &str, status: &Status, name: &str) -> Option<String> {
        let is_file = status.kind == Kind::File;
        let non_zero = |number: u64| (number != 0).then(|| number.to_string());
        match name {
            "mode" => Some(status.permission.clone()),
            "owner" if status.owner == process::user_name() => Some("me".into()),
            "owner" => Some(status.owner.clone()),
            "group" => Some(status.group.clone()),
            "mtime" if status.modification_time >= RECENT => Some("now".into()),
            "mtime" => non_zero(status.modification_time),
            "replication" => non_zero(status.replication.into()).filter(|_| is_file),
            "blocksize" => non_zero(status.block_size).filter(|_| is_file),
            "checksum" => is_file.then(|| self.checksum(path).algorithm),
            "ec" => status.ec_policy.clone(),
            "acl" => {
                let acl = self.call("GET", path, "GETACLSTATUS", &[]);
                Some(acl["entries"].as_array()?.iter().map(text).collect::<Vec<_>>().join(","))
            }
            "xattr" => {
                let xattrs = self.call("GET", path, "GETXATTRS", &[("encoding", "text")]);
                let describe = |xattr: &Value| format!("{}:{}", text(&xattr["name"]), text(&xattr["value"]));
                let mut pairs: Vec<_> = xattrs.as_array()?.iter().map(describe).collect();
                pairs.sort();
                Some(pairs.join(","))
            }
            _ => panic!("unknown attribute {name}"),
        }
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
