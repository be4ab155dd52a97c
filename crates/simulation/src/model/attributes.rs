//! What `-p` has to carry over.

use std::collections::BTreeMap;

use super::Job;
use crate::case::{Flag, POLICIES};
use crate::memory::{Node, StoreKind, Tree, split};

impl Job {
    /// The first preserved attribute in which a copy differs from its source.
    pub(super) fn wrong_attribute(&self, key: &str, target: &Tree, source: &Node) -> Option<&'static str> {
        let kinds = [self.source_shape.kind, self.target_shape.kind];
        match kinds.map(|kind| kind == StoreKind::Objects) {
            [false, false] => {}
            _ if !self.has(Flag::KeepAttributes) => return None,
            [true, _] if source.attributes.is_none() => return None,
            [is_from_objects, true] => return self.wrong_stored_attribute(key, target, source, is_from_objects),
            [true, false] => {}
        }
        let copy = target.0.get(key)?;
        let (has_blocks, is_file) =
            (!kinds.contains(&StoreKind::Local) && kinds[0] != StoreKind::Objects, !key.ends_with('/'));
        let is_new_file =
            is_file && copy.id >= self.first_copied_id && self.before.file(key).is_none_or(|old| old.id != copy.id);
        // As in Apache DistCp, `-update` lets any empty file stand, also one that an earlier run has made.
        let is_new_file =
            is_new_file && !(source.content.is_empty() && self.has(Flag::Update) && self.versions.len() > 1);
        let differences = [
            ('p', "mode", copy.mode != source.mode),
            ('u', "owner", copy.owner != source.owner),
            ('g', "group", copy.group != source.group),
            ('t', "time", copy.modified != source.modified),
            ('r', "replication", has_blocks && is_file && copy.replication != source.replication),
            ('b', "block size", has_blocks && is_new_file && copy.layout.block_size != source.layout.block_size),
            ('a', "ACL", has_blocks && copy.acl != source.acl),
            (POLICIES, "storage policy", copy.storage_policy != source.storage_policy),
            (POLICIES, "quotas", copy.quotas != source.quotas),
            ('x', "xattrs", has_blocks && source.xattrs.iter().any(|xattr| !copy.xattrs.contains(xattr))),
        ];
        let mut wrong =
            differences.into_iter().filter(|(letter, _, differs)| *differs && self.command.preserves(*letter));
        wrong.next().map(|(_, name, _)| name)
    }

    /// The first preserved attribute that a bucket has not stored as the source has it.
    fn wrong_stored_attribute(
        &self,
        key: &str,
        target: &Tree,
        source: &Node,
        is_from_objects: bool,
    ) -> Option<&'static str> {
        // An object that cannot be changed is copied again only if it is known to be its source's copy.
        if target.file(key).is_some_and(|copy| !copy.has_checksum) {
            return None;
        }
        let stored = stored_attributes(target, key);
        let on_cluster = !is_from_objects && self.source_shape.kind != StoreKind::Local;
        let of_file = |number: u64| (on_cluster && !key.ends_with('/')).then(|| number.to_string());
        let xattr = |it: &store::Xattr| {
            format!("{}:{}", it.name, String::from_iter(it.value.iter().map(|byte| format!("{byte:02x}"))))
        };
        let wanted = [
            ('p', "mode", Some(format!("{:o}", source.mode))),
            ('u', "owner", Some(source.owner.clone())),
            ('g', "group", Some(source.group.clone())),
            ('t', "mtime", Some(source.modified.to_string())),
            ('r', "replication", of_file(source.replication.into())),
            ('b', "blocksize", of_file(source.layout.block_size)),
            ('a', "acl", on_cluster.then(|| if source.acl.is_empty() { "" } else { "user:dave:4,group::4" }.into())),
            ('x', "xattrs", on_cluster.then(|| source.xattrs.iter().map(xattr).collect())),
        ];
        let is_wrong = |(letter, name, value): &(char, &str, Option<String>)| {
            self.command.preserves(*letter) && value.is_some() && stored.get(*name) != value.as_ref()
        };
        wanted.into_iter().find(is_wrong).map(|(_, name, _)| name)
    }
}

/// What a bucket holds for a key, by the format in the manual.
pub fn stored_attributes(bucket: &Tree, key: &str) -> BTreeMap<String, String> {
    let fields = |text: &[u8]| BTreeMap::from_iter(form_urlencoded::parse(text).into_owned());
    if key.ends_with('/') {
        return bucket.file(&format!("{key}.distcp.attributes")).map_or_else(BTreeMap::new, |it| fields(&it.content));
    }
    let own = fields(bucket.file(key).and_then(|it| it.attributes.as_deref()).unwrap_or_default().as_bytes());
    let Some(digest) = own.get("sidecar") else { return own };
    let mut beside = bucket.below(split(key).0).filter(|(other, _)| split(other).0 == split(key).0);
    beside.find(|(name, _)| name.ends_with(digest)).map_or_else(BTreeMap::new, |(_, it)| fields(&it.content))
}
