//! Takes over what was settled before this attempt: by the client, by an earlier run or by an earlier master.

use std::io;

use super::{Ledger, Setting};
use crate::{Amount, Fate, Journal, Mode, Reason, Record, keys};

/// The keys whose files need no more work, as sorted fingerprints.
#[derive(Default)]
pub struct Finished(Vec<u128>);

impl Finished {
    pub fn read(earlier: &Journal) -> io::Result<Self> {
        let mut keys = Vec::new();
        for record in earlier.records()? {
            let record = record?;
            // A manifest names inputs, and an output may well have the key of one.
            if settles_its_source(&record) && record.reason != Reason::InManifest {
                keys.push(keys::fingerprint(&record.key));
            }
        }
        keys.sort_unstable();
        Ok(Finished(keys))
    }

    pub fn has(&self, key: &str) -> bool {
        !self.0.is_empty() && self.0.binary_search(&keys::fingerprint(key)).is_ok()
    }
}

fn settles_its_source(record: &Record) -> bool {
    let is_done = matches!(record.fate, Fate::Copied | Fate::Skipped | Fate::Differs);
    is_done && record.source.is_some() && !record.is_directory && !record.is_provisional
}

/// Enters the records that still hold. The others are those of work that is done again.
pub fn carry_over(setting: &Setting, earlier: &Journal, ledger: &mut Ledger) -> io::Result<()> {
    for record in earlier.records()? {
        let record = record?;
        // An input that `-i` left out of a merge.
        let is_left_out = record.fate == Fate::Failed && record.source.is_some() && setting.finished.has(&record.key);
        if settles_its_source(&record) || is_left_out {
            ledger.progress.listed += Amount::file(record.len);
            ledger.progress.done += Amount::file(record.len);
        }
        if settles_its_source(&record) || record.fate == Fate::Deleted && setting.spec.copy.mode == Mode::Copy {
            ledger.settle(&record)?;
        } else if is_left_out || record.reason == Reason::Unlistable && setting.spec.is_listed_by_client {
            ledger.ignore(record)?;
        }
    }
    Ok(())
}
