//! What a job has put into its target. A running master adds to it only what a lost worker has done.

use std::collections::BTreeMap;
use std::io;

use super::Journal;
use crate::model::{Claim, Event, Output};

#[derive(Default)]
pub struct History {
    /// Sorted.
    pub(super) claims: Vec<Claim>,
    /// The merged files of this run, by their keys.
    pub outputs: BTreeMap<String, Output>,
    /// The merged files of earlier runs, by their ids.
    pub inherited: BTreeMap<u64, Output>,
    /// The outputs of earlier runs that have to be made anew.
    pub stale: Vec<Output>,
    publishing: BTreeMap<u64, Output>,
}

impl History {
    pub fn read(journal: &Journal) -> io::Result<Self> {
        let mut history = History::default();
        history.add(journal.events()?)?;
        Ok(history)
    }

    pub fn add(&mut self, events: impl Iterator<Item = io::Result<Event>>) -> io::Result<()> {
        for event in events {
            match event? {
                Event::Claimed(claims) => self.claims.extend(claims),
                Event::Publishing(output) => drop(self.publishing.insert(output.id, output)),
                Event::Published { id, key, .. } => {
                    self.outputs.extend(self.publishing.remove(&id).map(|it| (key, it)))
                }
                Event::Inherited(output) => drop(self.inherited.insert(output.id, output)),
                Event::Stale(id) => self.stale.extend(self.inherited.remove(&id)),
                _ => {}
            }
        }
        self.publishing.clear();
        self.claims.sort();
        self.claims.dedup();
        Ok(())
    }

    /// The lengths with which the job has set out to create this key.
    pub fn claimed_lens(&self, key: &str) -> Vec<u64> {
        if self.claims.is_empty() {
            return Vec::new();
        }
        let least = Claim::new(key, 0);
        let from = self.claims.partition_point(|claim| *claim < least);
        self.claims[from..].iter().take_while(|claim| claim.0 == least.0).map(|claim| claim.1).collect()
    }
}
