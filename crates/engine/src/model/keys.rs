//! A key is what an entry's destination adds to the target's path: nothing, or text that starts with a slash.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use hadoop_io::listing::shared_start;
use md5::{Digest, Md5};

/// The parent's key and the name, or `None` for the empty key.
pub fn split(key: &str) -> Option<(&str, &str)> {
    key.rsplit_once('/')
}

pub fn parent(key: &str) -> Option<&str> {
    split(key).map(|(parent, _)| parent)
}

/// How many names a key has.
pub fn depth(key: &str) -> usize {
    key.matches('/').count()
}

/// The key itself, then its ancestors up to the empty key.
pub fn ancestry(key: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(key), |key| parent(key))
}

/// The key of an entry after renames. The rename of its nearest renamed ancestor, or of itself, decides.
pub fn after_moves<'a>(key: &str, new_key_of: impl Fn(&str) -> Option<&'a str>) -> String {
    let moved = ancestry(key).find_map(|old| Some([new_key_of(old)?, &key[old.len()..]].concat()));
    moved.unwrap_or_else(|| key.to_owned())
}

/// The key of a child with an impossible name. A pattern that excludes it excludes all the directory's children.
pub fn any_child(key: &str) -> String {
    format!("{key}/\0")
}

pub fn is_at_or_below(key: &str, ancestor: &str) -> bool {
    key.strip_prefix(ancestor).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// The order in which a directory is directly followed by all that it holds.
pub fn tree_order(a: &str, b: &str) -> Ordering {
    let shared = shared_start(a.as_bytes(), b.as_bytes());
    let rank = |key: &str| key.as_bytes().get(shared).map(|&byte| (byte != b'/', byte));
    rank(a).cmp(&rank(b))
}

/// A key that sorts in [`tree_order`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TreeKey(pub String);

impl Ord for TreeKey {
    fn cmp(&self, other: &Self) -> Ordering {
        tree_order(&self.0, &other.0)
    }
}

impl PartialOrd for TreeKey {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl From<&str> for TreeKey {
    fn from(key: &str) -> Self {
        TreeKey(key.into())
    }
}

pub type TreeMap<T> = BTreeMap<TreeKey, T>;

pub fn at_or_below<'a, T>(map: &'a TreeMap<T>, top: &'a str) -> impl Iterator<Item = (&'a str, &'a T)> {
    let rest = map.range(TreeKey::from(top)..).map(|(key, value)| (key.0.as_str(), value));
    rest.take_while(move |(key, _)| is_at_or_below(key, top))
}

/// The entries at a key and at its ancestors, the nearest first.
pub fn at_or_above<'a, T>(map: &'a TreeMap<T>, key: &'a str) -> impl Iterator<Item = (&'a str, &'a T)> {
    ancestry(key).filter_map(|ancestor| Some((ancestor, map.get(&ancestor.into())?)))
}

pub fn overlapping<'a, T>(map: &'a TreeMap<T>, key: &'a str) -> impl Iterator<Item = (&'a str, &'a T)> {
    at_or_above(map, key).chain(at_or_below(map, key).filter(move |(below, _)| *below != key))
}

/// Stands for a key in sets that would be too large with the keys themselves.
pub fn fingerprint(key: &str) -> u128 {
    u128::from_le_bytes(Md5::digest(key).into())
}

/// Too short to rule out collisions, so a false match must be harmless or be caught by a second value.
pub fn short_fingerprint(key: &str) -> u64 {
    fingerprint(key) as u64
}

pub fn name(key: &str) -> &str {
    split(key).map_or(key, |(_, name)| name)
}
