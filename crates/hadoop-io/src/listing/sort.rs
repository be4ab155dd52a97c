//! An external merge sort of listing records.

use std::cmp::Ordering;
use std::fs::File;
use std::io::{self, Seek, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::Record;
use super::run::{Run, RunWriter};
use crate::CopyListingFileStatus;

type Compare = fn(&str, &str) -> Ordering;

/// [`Sorter`] for records that are all at hand.
pub fn sort(
    input: impl Iterator<Item = io::Result<Record>>,
    compare: Compare,
    scratch_dir: &Path,
) -> io::Result<Sorted> {
    Sorter::new(compare, scratch_dir).sort(input)
}

/// Sorts by key, keeping the input order of equal keys.
///
/// About 24 MiB of records are held at a time. The rest waits in unnamed files in `scratch_dir`, which vanish with
/// the iterator or the process. Fewer than 64 are open for each 64-fold growth of the input.
pub struct Sorter {
    compare: Compare,
    scratch_dir: PathBuf,
    batch: Batch,
    batch_bytes: usize,
    fan_in: usize,
    /// Oldest first, so the runs with the most merges come first.
    spilled: Vec<SpilledRun>,
}

struct SpilledRun {
    /// How many merges its records have been through.
    merges: u32,
    run: Run,
}

impl Sorter {
    pub fn new(compare: Compare, scratch_dir: &Path) -> Self {
        let (scratch_dir, batch) = (scratch_dir.into(), Batch::default());
        Sorter { compare, scratch_dir, batch, batch_bytes: 24 << 20, fan_in: 64, spilled: Vec::new() }
    }

    pub fn push(&mut self, (key, status): &Record) -> io::Result<()> {
        self.push_with(key, |value| status.write(value))
    }

    /// For a value of the caller's own kind, which [`Sorted::next_with`] gives back.
    pub fn push_with(&mut self, key: &str, write: impl FnOnce(&mut Vec<u8>) -> io::Result<()>) -> io::Result<()> {
        self.batch.push(key, write)?;
        if self.batch.bytes() >= self.batch_bytes {
            let (mut batch, compare) = (std::mem::take(&mut self.batch), self.compare);
            self.spill(0, |run| batch.drain_sorted(compare, run))?;
            self.batch = batch;
            self.merge_full_levels()?;
        }
        Ok(())
    }

    fn sort(mut self, mut input: impl Iterator<Item = io::Result<Record>>) -> io::Result<Sorted> {
        input.try_for_each(|record| self.push(&record?))?;
        self.finish()
    }

    pub fn finish(mut self) -> io::Result<Sorted> {
        let (mut last, compare) = (RunWriter::new(Vec::new()), self.compare);
        self.batch.drain_sorted(compare, &mut last)?;
        let last = Run::new(io::Cursor::new(last.finish()?));
        Sorted::merge(self.spilled.into_iter().map(|spilled| spilled.run).chain([last]).collect(), compare)
    }

    fn spill(&mut self, merges: u32, fill: impl FnOnce(&mut RunWriter<File>) -> io::Result<()>) -> io::Result<()> {
        let mut run = RunWriter::new(tempfile::tempfile_in(&self.scratch_dir)?);
        fill(&mut run)?;
        let mut file = run.finish()?;
        file.rewind()?;
        self.spilled.push(SpilledRun { merges, run: Run::new(file) });
        Ok(())
    }

    /// Merges only runs of like size, so that each record is rewritten a logarithmic number of times.
    fn merge_full_levels(&mut self) -> io::Result<()> {
        while let Some(start) = self.spilled.len().checked_sub(self.fan_in) {
            let merges = self.spilled[start].merges;
            if self.spilled[start..].iter().any(|spilled| spilled.merges != merges) {
                break;
            }
            let mut merged =
                Sorted::merge(self.spilled.drain(start..).map(|spilled| spilled.run).collect(), self.compare)?;
            self.spill(merges + 1, |run| {
                while let Some(smallest) = merged.order.pop() {
                    run.append(&merged.runs[smallest].key, &merged.runs[smallest].value)?;
                    merged.advance(smallest)?;
                }
                Ok(())
            })?;
        }
        Ok(())
    }
}

/// Encoded records, packed end to end. That takes a fraction of the memory of decoded ones.
#[derive(Default)]
struct Batch {
    keys: String,
    values: Vec<u8>,
    places: Vec<Place>,
}

struct Place {
    key: Range<usize>,
    value: Range<usize>,
}

impl Batch {
    fn push(&mut self, key: &str, write: impl FnOnce(&mut Vec<u8>) -> io::Result<()>) -> io::Result<()> {
        let (key_start, value_start) = (self.keys.len(), self.values.len());
        self.keys.push_str(key);
        write(&mut self.values)?;
        self.places.push(Place { key: key_start..self.keys.len(), value: value_start..self.values.len() });
        Ok(())
    }

    fn bytes(&self) -> usize {
        self.keys.len() + self.values.len() + size_of_val(&self.places[..])
    }

    fn drain_sorted(&mut self, compare: Compare, run: &mut RunWriter<impl Write>) -> io::Result<()> {
        let Batch { keys, values, places } = self;
        places.sort_by(|a, b| compare(&keys[a.key.clone()], &keys[b.key.clone()]));
        places.drain(..).try_for_each(|Place { key, value }| run.append(&keys[key], &values[value]))?;
        keys.clear();
        values.clear();
        Ok(())
    }
}

/// The records that a [`Sorter`] was given, in order. It ends at the first error.
pub struct Sorted {
    compare: Compare,
    runs: Vec<Run>,
    /// The indices of the unfinished runs. The one at the smallest record is last.
    order: Vec<usize>,
}

impl Sorted {
    fn merge(runs: Vec<Run>, compare: Compare) -> io::Result<Self> {
        let mut sorted = Self { compare, runs, order: Vec::new() };
        (0..sorted.runs.len()).try_for_each(|run| sorted.advance(run))?;
        Ok(sorted)
    }

    pub fn next_with<T>(&mut self, read: impl FnOnce(&[u8]) -> io::Result<T>) -> Option<io::Result<(String, T)>> {
        let smallest = self.order.pop()?;
        let Run { key, value, .. } = &self.runs[smallest];
        let record = read(value).map(|value| (key.clone(), value));
        Some(self.advance(smallest).and(record).inspect_err(|_| self.order.clear()))
    }

    fn advance(&mut self, run: usize) -> io::Result<()> {
        if self.runs[run].advance()? {
            let comes_later = |&other: &usize| {
                (self.compare)(&self.runs[other].key, &self.runs[run].key).then(other.cmp(&run)).is_gt()
            };
            // A directory's entries lie together, so a run mostly stays in front.
            let stays_in_front = self.order.last().is_none_or(comes_later);
            let place = if stays_in_front { self.order.len() } else { self.order.partition_point(comes_later) };
            self.order.insert(place, run);
        }
        Ok(())
    }
}

impl Iterator for Sorted {
    type Item = io::Result<Record>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_with(|mut value| CopyListingFileStatus::read(&mut value))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn record(key: String, length: usize) -> Record {
        (key, CopyListingFileStatus { length: length as u64, ..Default::default() })
    }

    fn sorter(scratch_dir: &Path, batch_bytes: usize) -> Sorter {
        Sorter { batch_bytes, fan_in: 3, ..Sorter::new(|a, b| b.cmp(a), scratch_dir) }
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(48))]
        #[test]
        fn equals_a_stable_sort_in_memory(keys in prop::collection::vec("[ab/éè]{0,3}", 0..120), batch in 1..9000_usize) {
            let dir = tempfile::tempdir()?;
            let mut records: Vec<_> = keys.into_iter().zip(0..).map(|(key, index)| record(key, index)).collect();
            let sorted = sorter(dir.path(), batch).sort(records.clone().into_iter().map(Ok))?;
            records.sort_by(|a, b| b.0.cmp(&a.0));
            prop_assert_eq!(sorted.collect::<io::Result<Vec<_>>>()?, records);
        }
    }

    #[test]
    fn keeps_few_files_open_and_none_visible() {
        let dir = tempfile::tempdir().unwrap();
        let sorted = sorter(dir.path(), 1).sort((0..242).map(|index| Ok(record(index.to_string(), 0)))).unwrap();
        assert_eq!(sorted.runs.len(), 11, "two runs on each of five levels, and the last batch");
        assert_eq!(dir.path().read_dir().unwrap().count(), 0);
    }

    #[test]
    fn an_input_error_fails_the_sort() {
        let input = [Ok(record("a".to_owned(), 0)), Err(io::Error::other("lost"))];
        let error = sort(input.into_iter(), |a, b| a.cmp(b), Path::new("unused")).err().unwrap();
        assert_eq!(error.to_string(), "lost");
    }
}
