//! Local metadata in Hadoop's terms.

use std::collections::HashMap;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::sync::Mutex;

use nix::unistd::{Group, User};

use crate::{Error, Result, Status};

/// The names of user and group ids, remembered because a look-up may go to a directory service.
#[derive(Default)]
pub struct Accounts {
    users: Mutex<HashMap<u32, String>>,
    groups: Mutex<HashMap<u32, String>>,
}

impl Accounts {
    pub fn status(&self, metadata: &Metadata) -> Status {
        Status {
            is_directory: metadata.is_dir(),
            replication: 1,
            changed: metadata.ctime().wrapping_mul(1_000_000_000).wrapping_add(metadata.ctime_nsec()),
            block_size: super::BLOCK_SIZE,
            accessed: metadata.atime() * 1000 + metadata.atime_nsec() / 1_000_000,
            mode: (metadata.mode() & 0o1777) as u16,
            owner: name(&self.users, metadata.uid(), |id| Some(User::from_uid(id.into()).ok()??.name)),
            group: name(&self.groups, metadata.gid(), |id| Some(Group::from_gid(id.into()).ok()??.name)),
            ..version(metadata)
        }
    }
}

/// Only the fields that [`Status::is_same_version`] reads.
pub fn version(metadata: &Metadata) -> Status {
    Status {
        id: metadata.ino(),
        len: if metadata.is_dir() { 0 } else { metadata.len() },
        modified: metadata.mtime() * 1000 + metadata.mtime_nsec() / 1_000_000,
        ..Status::default()
    }
}

fn name(known: &Mutex<HashMap<u32, String>>, id: u32, look_up: fn(u32) -> Option<String>) -> String {
    known.lock().unwrap().entry(id).or_insert_with(|| look_up(id).unwrap_or_else(|| id.to_string())).clone()
}

pub fn user_id(name: &str) -> Result<u32> {
    id(User::from_name(name).ok().flatten().map(|user| user.uid.as_raw()), "user", name)
}

pub fn group_id(name: &str) -> Result<u32> {
    id(Group::from_name(name).ok().flatten().map(|group| group.gid.as_raw()), "group", name)
}

fn id(found: Option<u32>, what: &str, name: &str) -> Result<u32> {
    found.or_else(|| name.parse().ok()).ok_or_else(|| Error::refused(format!("this machine has no {what} {name}")))
}
