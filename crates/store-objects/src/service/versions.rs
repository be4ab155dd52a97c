//! The version that this process last saw under each key. It gives a write or a delete its condition with no extra
//! call.

use std::collections::HashMap;
use std::sync::Mutex;

/// The size of one generation of the cache. A worker has a few splits of 500 entries at a time.
const KEYS: usize = 10_000;

#[derive(Clone, Debug, PartialEq)]
pub enum Seen {
    Missing,
    Version(String),
}

/// Two generations of keys, the recent one first. The older is dropped when the recent one is full.
#[derive(Default)]
pub struct VersionCache(Mutex<[HashMap<String, Seen>; 2]>);

impl VersionCache {
    pub fn note(&self, key: &str, seen: Seen) {
        let [recent, older] = &mut *self.0.lock().unwrap();
        if recent.len() >= KEYS {
            *older = std::mem::take(recent);
        }
        recent.insert(key.into(), seen);
    }

    /// Removes the entry, since the caller is about to change the object and may never learn the outcome.
    pub fn take(&self, key: &str) -> Option<Seen> {
        let [recent, older] = &mut *self.0.lock().unwrap();
        recent.remove(key).or(older.remove(key))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_older_look_never_comes_back() {
        let versions = VersionCache::default();
        let fill = |round: usize| (0..KEYS).for_each(|n| versions.note(&format!("{round} {n}"), Seen::Missing));
        versions.note("f", Seen::Version("1".into()));
        fill(0);
        versions.note("f", Seen::Version("2".into()));
        assert_eq!([versions.take("f"), versions.take("f")], [Some(Seen::Version("2".into())), None]);
        fill(1);
        fill(2);
        assert_eq!(versions.take("0 0"), None);
    }
}
