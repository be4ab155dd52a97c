//! Putting files into a sandbox.

use std::fs;
use std::os::unix::fs::symlink;

use anyhow::Context;

use super::Sandbox;
use crate::OrPanic;

impl Sandbox {
    /// Creates or replaces a file and its parents, on any side. On HDFS it has mode 644 and one replica.
    #[track_caller]
    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        if let Some((bucket, key)) = self.in_bucket(path) {
            return bucket.put(&key, content.as_ref(), &[]).or_panic();
        }
        match self.on_local_disk(path) {
            Some(file) => {
                fs::create_dir_all(file.parent().unwrap_or(&file)).or_panic();
                fs::write(file, content).or_panic();
            }
            None => self.write_with(path, content, &[]),
        }
    }

    /// Writes files below a directory, each given as `path=content`.
    #[track_caller]
    pub fn fill(&self, directory: &str, files: &[&str]) {
        for file in files {
            let (name, content) = file.split_once('=').with_context(|| format!("{file} has no content")).or_panic();
            self.write(&format!("{directory}/{name}"), content);
        }
    }

    /// Makes a symbolic link on local disk, and its parents.
    #[track_caller]
    pub fn link(&self, path: &str, leads_to: &str) {
        let link = self.on_local_disk(path).with_context(|| format!("{path} is not local")).or_panic();
        fs::create_dir_all(link.parent().unwrap_or(&link)).or_panic();
        symlink(leads_to, link).or_panic();
    }

    /// Writes an HDFS file with settings such as `blocksize=1048576`, `replication=3`, or those of [`Self::set`].
    #[track_caller]
    pub fn write_with(&self, path: &str, content: impl AsRef<[u8]>, settings: &[&str]) {
        let (mut block_size, mut replication, mut later) = ("134217728", "1", Vec::new());
        for setting in settings {
            match setting.split_once('=') {
                Some(("blocksize", value)) => block_size = value,
                Some(("replication", value)) => replication = value,
                _ => later.push(*setting),
            }
        }
        let (hdfs, absolute) = self.locate(path);
        let parameters = [("permission", "644"), ("blocksize", block_size), ("replication", replication)];
        hdfs.create(&absolute, content.as_ref(), &parameters).or_panic();
        self.set(path, &later);
    }

    /// Creates a directory and its parents, on any side. In a bucket that is one `dir/` marker.
    #[track_caller]
    pub fn mkdir(&self, path: &str) {
        if self.in_bucket(path).is_some() {
            return self.write(&format!("{path}/"), "");
        }
        match self.on_local_disk(path) {
            Some(folder) => fs::create_dir_all(folder).or_panic(),
            None => _ = self.call("PUT", path, "MKDIRS", &[("permission", "755")]),
        }
    }

    /// Applies settings such as `mode=640`, `owner=alice`, `group=staff` and `mtime=1000`.
    #[track_caller]
    pub fn set(&self, path: &str, settings: &[&str]) {
        for setting in settings {
            let (key, value) = setting.split_once('=').with_context(|| format!("{setting} has no value")).or_panic();
            let (op, parameter) = match key {
                "mode" => ("SETPERMISSION", "permission"),
                "owner" | "group" => ("SETOWNER", key),
                "mtime" => ("SETTIMES", "modificationtime"),
                _ => panic!("unknown setting {setting}"),
            };
            self.call("PUT", path, op, &[(parameter, value)]);
        }
    }

    #[track_caller]
    pub fn append(&self, path: &str, content: impl AsRef<[u8]>) {
        let (hdfs, path) = self.locate(path);
        hdfs.append(&path, content.as_ref()).or_panic();
    }

    #[track_caller]
    pub fn rename(&self, from: &str, to: &str) {
        let renamed = self.call("PUT", from, "RENAME", &[("destination", &self.locate(to).1)]);
        assert!(renamed == true, "cannot rename {from} to {to}");
    }

    /// Removes a file or a tree, also in a bucket.
    #[track_caller]
    pub fn remove(&self, path: &str) {
        if let Some((bucket, key)) = self.in_bucket(path) {
            return bucket.delete_tree(&key).or_panic();
        }
        let (hdfs, path) = self.locate(path);
        hdfs.delete(&path).or_panic();
    }

    #[track_caller]
    pub fn snapshot(&self, path: &str, name: &str) {
        self.call("PUT", path, "ALLOWSNAPSHOT", &[]);
        self.call("PUT", path, "CREATESNAPSHOT", &[("snapshotname", name)]);
    }

    /// Adds ACL entries such as `user:bob:rw-`.
    #[track_caller]
    pub fn add_acl(&self, path: &str, entries: &str) {
        self.call("PUT", path, "MODIFYACLENTRIES", &[("aclspec", entries)]);
    }

    #[track_caller]
    pub fn add_xattr(&self, path: &str, name: &str, value: &str) {
        self.call("PUT", path, "SETXATTR", &[("flag", "CREATE"), ("xattr.name", name), ("xattr.value", value)]);
    }

    /// Sets a directory's erasure-coding policy, such as `RS-3-2-1024k`.
    #[track_caller]
    pub fn set_ec_policy(&self, path: &str, policy: &str) {
        self.call("PUT", path, "ENABLEECPOLICY", &[("ecpolicy", policy)]);
        self.call("PUT", path, "SETECPOLICY", &[("ecpolicy", policy)]);
    }
}
