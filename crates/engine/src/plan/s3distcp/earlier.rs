//! What earlier runs of the job have merged or numbered, so that no input goes into two outputs.
//!
//! An output can be made anew only if this run has all of its inputs at hand and no run deletes any. It then stays if
//! this run would make the same, and is replaced if not. Any other output is final.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io;

use hadoop_io::CopyListingFileStatus;
use store::Status;

use crate::model::{Event, Record, Version, keys};

struct EarlierOutput {
    id: u64,
    key: String,
    inputs: u64,
    /// The sum of its inputs' fingerprints.
    digest: u128,
    is_extension: bool,
    inputs_met: u64,
    has_changed_input: bool,
}

/// A source as it went into an output.
#[derive(Clone)]
pub(super) struct Merged {
    pub version: Version,
    pub crc32c: Option<u32>,
}

/// An input that has another name, time or length than when it was merged.
pub(super) struct Changed {
    pub source: String,
    pub status: Status,
    pub merged: Merged,
}

#[derive(Default)]
pub struct EarlierOutputs {
    outputs: Vec<EarlierOutput>,
    /// The inputs that are longer than when they were merged, each with the index of its output.
    longer: Vec<(usize, Changed)>,
    /// The inputs that have the inode and length of a merged one, but another name or time. Each comes with the index
    /// of the output, and with the fingerprint of the name under which it was merged.
    lookalikes: Vec<(usize, u128, Changed)>,
    /// By a merged input's inode: the index of its output, the fingerprint of its name, and its version then.
    inodes: HashMap<u64, (usize, u128, Merged)>,
    /// The fingerprints of the merged inputs whose files still have their names.
    unmoved: HashSet<u128>,
    /// By a source's fingerprint, the outputs that it went into. `meet` drops those that hold another version of it.
    inputs: HashMap<u128, Vec<(usize, Merged)>>,
    /// By a source's fingerprint, its number.
    numbers: HashMap<u64, u64>,
    /// By a source's fingerprint, its length and time when it was copied. It may have been deleted afterwards.
    copied: HashMap<u64, (u64, Option<i64>)>,
    can_remake: bool,
}

impl EarlierOutputs {
    pub fn read(events: impl Iterator<Item = io::Result<Event>>) -> io::Result<Self> {
        let (mut earlier, mut places) = (EarlierOutputs::default(), HashMap::new());
        for event in events {
            match event? {
                Event::Inherited(output) => {
                    places.insert(output.id, earlier.outputs.len());
                    earlier.outputs.push(EarlierOutput {
                        id: output.id,
                        key: output.key,
                        inputs: output.inputs.files,
                        digest: 0,
                        is_extension: output.old_len.is_some() || output.is_extended,
                        inputs_met: 0,
                        has_changed_input: false,
                    });
                }
                Event::File(Record {
                    source: Some(source), version: Some(version), output: Some(id), crc32c, ..
                }) => {
                    earlier
                        .copied
                        .insert(keys::short_fingerprint(&source.to_string()), (version.len, version.modified));
                    let (Some(&place), source) = (places.get(&id), keys::fingerprint(&source.to_string())) else {
                        continue;
                    };
                    earlier.outputs[place].digest = earlier.outputs[place].digest.wrapping_add(source);
                    let merged = Merged { version, crc32c };
                    if merged.version.id != 0 {
                        earlier.inodes.insert(merged.version.id, (place, source, merged.clone()));
                    }
                    earlier.inputs.entry(source).or_default().push((place, merged));
                }
                Event::Moved(source, len, modified) => {
                    earlier.copied.insert(keys::short_fingerprint(&source.to_string()), (len, modified));
                }
                Event::Numbered { source, number } => {
                    earlier.numbers.insert(source, number);
                    earlier.copied.remove(&source);
                }
                _ => {}
            }
        }
        // A file that was extended holds the inputs of more than one output.
        let extended: HashSet<String> =
            earlier.outputs.iter().filter(|it| it.is_extension).map(|it| it.key.clone()).collect();
        earlier.outputs.iter_mut().for_each(|output| output.is_extension |= extended.contains(&output.key));
        Ok(earlier)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.outputs.is_empty()
    }

    pub(super) fn allow_remaking(&mut self) {
        self.can_remake = true;
    }

    /// Compares an input of this run with what earlier runs have merged.
    pub(super) fn meet(&mut self, source: &str, status: &Status) {
        if self.is_empty() {
            return;
        }
        let fingerprint = keys::fingerprint(source);
        let changed =
            |merged: &Merged| Changed { source: source.into(), status: status.clone(), merged: merged.clone() };
        let has_grown = |merged: &Merged| (1..status.len).contains(&merged.version.len);
        if let Some((place, merged_as, merged)) = self.inodes.get(&status.id) {
            let is_renamed = *merged_as != fingerprint;
            self.unmoved.extend((!is_renamed).then_some(fingerprint));
            if merged.version.len == status.len && (is_renamed || merged.version != Version::of(status)) {
                self.lookalikes.push((*place, *merged_as, changed(merged)));
            } else if is_renamed && has_grown(merged) {
                self.longer.push((*place, changed(merged)));
            }
        }
        let Some(uses) = self.inputs.get_mut(&fingerprint) else { return };
        uses.retain(|(place, merged)| {
            let (output, is_unchanged) = (&mut self.outputs[*place], merged.version == Version::of(status));
            output.inputs_met += 1;
            output.has_changed_input |= !is_unchanged;
            self.longer.extend(has_grown(merged).then(|| (*place, changed(merged))));
            is_unchanged
        });
    }

    /// Counts an input of a final output as unchanged if it was only renamed or touched, as `is_same` has to prove.
    pub(super) async fn recognise<E>(&mut self, is_same: impl AsyncFn(&Changed) -> Result<bool, E>) -> Result<(), E> {
        for (place, merged_as, input) in std::mem::take(&mut self.lookalikes) {
            let fingerprint = keys::fingerprint(&input.source);
            // Two names of one local file are two inputs.
            let is_hard_link = fingerprint != merged_as && self.unmoved.contains(&merged_as);
            if !is_hard_link && self.is_final(&self.outputs[place]) && is_same(&input).await? {
                let merged = Merged { version: Version::of(&input.status), ..input.merged };
                self.inputs.entry(fingerprint).or_default().push((place, merged));
            }
        }
        Ok(())
    }

    fn is_final(&self, output: &EarlierOutput) -> bool {
        !self.can_remake || output.is_extension || output.inputs_met < output.inputs
    }

    pub(super) fn final_count(&self) -> u64 {
        self.outputs.iter().filter(|output| self.is_final(output)).count() as u64
    }

    /// Each such input comes with the key of its output.
    pub(super) fn longer_inputs_of_final_outputs(&self) -> impl Iterator<Item = (&str, &Changed)> {
        let inputs = self.longer.iter().map(|(place, input)| (&self.outputs[*place], input));
        inputs.filter(|(output, _)| self.is_final(output)).map(|(output, input)| (output.key.as_str(), input))
    }

    /// The key of a final output that holds the source as it is now.
    pub(super) fn final_output_of(&self, source: &str) -> Option<(&str, &Merged)> {
        let uses = self.inputs.get(&(!self.is_empty()).then(|| keys::fingerprint(source))?)?;
        let mut uses = uses.iter().map(|(place, merged)| (&self.outputs[*place], merged));
        uses.find(|(output, _)| self.is_final(output)).map(|(output, merged)| (output.key.as_str(), merged))
    }

    /// By key, the id of each output that is not final, and the digest of its inputs if those are unchanged.
    pub(super) fn replaceable(&self) -> BTreeMap<String, (u64, Option<u128>)> {
        let outputs = self.outputs.iter().filter(|output| !self.is_final(output));
        outputs.map(|it| (it.key.clone(), (it.id, (!it.has_changed_input).then_some(it.digest)))).collect()
    }

    /// If a source has been deleted, another file of that name must not replace the copy of the first.
    pub(super) fn number_of(&self, input: &CopyListingFileStatus, has_deleted_sources: bool) -> Option<u64> {
        let source = keys::short_fingerprint(&input.path);
        let (number, now) = (*self.numbers.get(&source)?, (input.length, Some(input.modification_time)));
        (!has_deleted_sources || self.copied.get(&source).is_none_or(|copied| *copied == now)).then_some(number)
    }

    pub(super) fn next_free_number(&self) -> u64 {
        self.numbers.values().max().map_or(0, |last| last + 1)
    }
}
