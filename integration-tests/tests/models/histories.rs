//! Random renames, deletes and edits between two snapshots. The model is the snapshots themselves.

use std::collections::BTreeMap;

use integration_tests::{Sandbox, Tool};
use proptest::prelude::*;
use proptest::{collection, sample};

use crate::{NAMES, ancestors, is_at_or_below, seeded};

#[derive(Clone, Copy, Debug)]
enum Verb {
    Write,
    MakeDirectory,
    Append,
    Delete,
    Rename,
    Swap,
}

/// A verb, an entry, a directory and a name. The indices pick among what exists by then.
type Step = (Verb, sample::Index, sample::Index, &'static str);

/// The source, and whether each key in it is a directory.
struct History<'a> {
    sandbox: &'a Sandbox,
    entries: BTreeMap<String, bool>,
}

impl History<'_> {
    fn apply(&mut self, number: usize, (verb, entry, directory, name): Step) {
        let all: Vec<String> = self.entries.keys().filter(|key| !key.is_empty()).cloned().collect();
        let directories: Vec<&String> = self.entries.iter().filter(|entry| *entry.1).map(|entry| entry.0).collect();
        let place = format!("{}/{name}", directory.get(&directories));
        let is_free = !self.entries.contains_key(&place);
        let chosen = (!all.is_empty()).then(|| (entry.get(&all).as_str(), directory.get(&all).as_str()));
        match (verb, chosen) {
            (Verb::Write, _) if self.entries.get(&place) != Some(&true) => {
                self.sandbox.write(&format!("a/s{place}"), format!("w{number:02}"));
                self.entries.insert(place, false);
            }
            (Verb::MakeDirectory, _) if is_free => {
                self.sandbox.mkdir(&format!("a/s{place}"));
                self.entries.insert(place, true);
            }
            (Verb::Append, Some((key, _))) if !self.entries[key] => self.sandbox.append(&format!("a/s{key}"), "+"),
            (Verb::Delete, Some((key, _))) => {
                self.sandbox.remove(&format!("a/s{key}"));
                self.entries.retain(|other, _| !is_at_or_below(other, key));
            }
            (Verb::Rename, Some((key, _))) if is_free && !is_at_or_below(&place, key) => self.rename(key, &place),
            (Verb::Swap, Some((one, other))) if !is_at_or_below(one, other) && !is_at_or_below(other, one) => {
                [(one, "/swap"), (other, one), ("/swap", other)]
                    .into_iter()
                    .for_each(|(from, to)| self.rename(from, to));
            }
            _ => {}
        }
    }

    fn rename(&mut self, from: &str, to: &str) {
        self.sandbox.rename(&format!("a/s{from}"), &format!("a/s{to}"));
        let follow = |key: String| if is_at_or_below(&key, from) { format!("{to}{}", &key[from.len()..]) } else { key };
        self.entries = std::mem::take(&mut self.entries).into_iter().map(|(key, kind)| (follow(key), kind)).collect();
    }
}

fn step() -> impl Strategy<Value = Step> {
    use Verb::*;
    let verbs = sample::select(&[Write, MakeDirectory, Append, Delete, Rename, Rename, Rename, Swap][..]);
    (verbs, any::<sample::Index>(), any::<sample::Index>(), sample::select(&NAMES[..]))
}

proptest! {
    #![proptest_config(seeded(std::env::var("HISTORIES").map_or(30, |cases| cases.parse().unwrap())))]

    #[test]
    fn diff_leads_to_the_newer_snapshot_and_rdiff_back(steps in collection::vec(step(), 1..16), appends in any::<bool>()) {
        let sandbox = Sandbox::new();
        let mut history = History { sandbox: &sandbox, entries: BTreeMap::new() };
        for key in ["/a/a/a", "/a/a/b", "/a/b", "/b/a", "/é"] {
            sandbox.write(&format!("a/s{key}"), key);
            history.entries.extend(ancestors(key).map(|ancestor| (ancestor.to_owned(), true)).chain([(key.to_owned(), false)]));
        }
        let tool = Tool::local().within(&sandbox).arg("-Ddfs.replication=1").arg("-update");
        let tool = if appends { tool.arg("-append") } else { tool };
        tool.run(["{a}/s", "{b}/t"]).success();
        sandbox.snapshot("a/s", "s1");
        sandbox.snapshot("b/t", "s1");
        let older = sandbox.tree("a/s");
        steps.into_iter().enumerate().for_each(|(number, step)| history.apply(number, step));
        sandbox.snapshot("a/s", "s2");

        tool.run(["-diff", "s1", "s2", "{a}/s", "{b}/t"]).success();
        prop_assert_eq!(sandbox.tree("b/t"), sandbox.tree("a/s"));
        sandbox.snapshot("b/t", "s2");
        tool.run(["-rdiff", "s2", "s1", "{a}/s", "{b}/t"]).success();
        prop_assert_eq!(&sandbox.tree("b/t"), &older);
        tool.run(["-rdiff", "s2", "s1", "{a}/s", "{a}/s"]).success();
        prop_assert_eq!(&sandbox.tree("a/s"), &older);
    }
}
