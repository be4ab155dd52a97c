//! What this process has last seen under each key, so that a write or a delete can have a condition with no look first.

use std::collections::HashMap;
use std::sync::Mutex;

/// Up to twice as many are kept. A worker has a few splits of 500 entries at a time.
const KEYS: usize = 10_000;

#[derive(Clone, Debug, PartialEq)]
pub enum Seen {
    Missing,
    Version(String),
}

/// The recent keys, and those before them.
#[derive(Default)]
pub struct Versions(Mutex<[HashMap<String, Seen>; 2]>);

impl Versions {
    pub fn note(&self, key: &str, seen: Seen) {
        let [recent, older] = &mut *self.0.lock().unwrap();
        if recent.len() >= KEYS {
            *older = std::mem::take(recent);
        }
        recent.insert(key.into(), seen);
    }

    /// Forgets it too: the caller is about to change the object, and may never learn the outcome.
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
        let versions = Versions::default();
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
