//! What `-p` has to carry over.

use super::Job;
use crate::case::{Flag, POLICIES};
use crate::memory::{Node, StoreKind};

impl Job {
    /// The first preserved attribute in which a copy differs from its source.
    pub(super) fn wrong_attribute(&self, key: &str, copy: &Node, source: &Node) -> Option<&'static str> {
        let kinds = [self.source_shape.kind, self.target_shape.kind];
        if kinds.contains(&StoreKind::Objects) {
            return None;
        }
        let (has_blocks, is_file) = (!kinds.contains(&StoreKind::Local), !key.ends_with('/'));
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
}
