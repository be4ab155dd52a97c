//! An external merge sort of listing records.

use std::cmp::Ordering;
use std::fs::File;
use std::io::{self, BufWriter, Seek};
use std::path::Path;
use std::vec;

use super::{Reader, Record, Writer};
use crate::AclEntry;

type Compare = fn(&str, &str) -> Ordering;

/// Sorts by key, keeping the input order of equal keys.
///
/// About 32 MiB of records are held at a time. The rest waits in unnamed files in `scratch_dir`, which vanish with
/// the iterator or the process. Fewer than 16 are open for each 16-fold growth of the input.
pub fn sort(
    input: impl Iterator<Item = io::Result<Record>>,
    compare: fn(&str, &str) -> Ordering,
    scratch_dir: &Path,
) -> io::Result<Sorted> {
    Sorter { compare, scratch_dir, batch_bytes: 32 << 20, fan_in: 16, spilled: Vec::new() }.sort(input)
}

struct Sorter<'a> {
    compare: Compare,
    scratch_dir: &'a Path,
    batch_bytes: usize,
    fan_in: usize,
    /// Oldest first, so `merges` never rises along it.
    spilled: Vec<SpilledRun>,
}

struct SpilledRun {
    /// How many merges its records have been through.
    merges: u32,
    run: Run,
}

impl Sorter<'_> {
    fn sort(mut self, input: impl Iterator<Item = io::Result<Record>>) -> io::Result<Sorted> {
        let compare = self.compare;
        let by_key = |a: &Record, b: &Record| compare(&a.0, &b.0);
        let mut batch = Vec::new();
        let mut bytes = 0;
        for record in input {
            let record = record?;
            bytes += footprint(&record);
            batch.push(record);
            if bytes >= self.batch_bytes {
                batch.sort_by(by_key);
                self.spill(batch.drain(..).map(Ok), 0)?;
                self.merge_full_levels()?;
                bytes = 0;
            }
        }
        batch.sort_by(by_key);
        let runs = self.spilled.into_iter().map(|spilled| spilled.run);
        Sorted::merge(runs.chain([Run::Memory(batch.into_iter())]), compare)
    }

    fn spill(&mut self, records: impl Iterator<Item = io::Result<Record>>, merges: u32) -> io::Result<()> {
        let file = tempfile::tempfile_in(self.scratch_dir)?;
        let mut writer = Writer::new(BufWriter::with_capacity(64 << 10, file))?;
        for record in records {
            let (key, status) = record?;
            writer.append(&key, &status)?;
        }
        let mut file = writer.into_inner().into_inner()?;
        file.rewind()?;
        self.spilled.push(SpilledRun { merges, run: Run::File(Reader::new(file)?) });
        Ok(())
    }

    /// Merges only runs of like size, so that each record is rewritten a logarithmic number of times.
    fn merge_full_levels(&mut self) -> io::Result<()> {
        while let Some(start) = self.spilled.len().checked_sub(self.fan_in) {
            let merges = self.spilled[start].merges;
            if self.spilled[start..].iter().any(|spilled| spilled.merges != merges) {
                break;
            }
            let merged = Sorted::merge(self.spilled.drain(start..).map(|spilled| spilled.run), self.compare)?;
            self.spill(merged, merges + 1)?;
        }
        Ok(())
    }
}

/// Roughly what a record costs while its batch is sorted.
fn footprint((key, status): &Record) -> usize {
    let heap = |length: usize| length + 24;
    let texts = [key, &status.path, &status.owner, &status.group].map(|text| heap(text.capacity()));
    let acl = status.acl.iter().flatten();
    let acl = acl.map(|entry| size_of::<AclEntry>() + heap(entry.name.as_ref().map_or(0, String::len)));
    let xattrs = status.xattrs.iter().flatten();
    let xattrs =
        xattrs.map(|xattr| size_of_val(xattr) + heap(xattr.0.len()) + heap(xattr.1.as_ref().map_or(0, Vec::len)));
    // The stable sort needs room for half of the batch again.
    size_of::<Record>() * 3 / 2 + texts.into_iter().chain(acl).chain(xattrs).sum::<usize>()
}

enum Run {
    Memory(vec::IntoIter<Record>),
    File(Reader<File>),
}

impl Run {
    fn next(&mut self) -> io::Result<Option<Record>> {
        match self {
            Self::Memory(records) => Ok(records.next()),
            Self::File(reader) => reader.next().transpose(),
        }
    }
}

/// The records that [`sort`] was given, in order. It ends at the first error.
pub struct Sorted {
    compare: Compare,
    runs: Vec<Run>,
    /// The next record of each unfinished run, with the run's index. The smallest is last.
    heads: Vec<(Record, usize)>,
}

impl Sorted {
    fn merge(runs: impl Iterator<Item = Run>, compare: Compare) -> io::Result<Self> {
        let mut sorted = Self { compare, runs: runs.collect(), heads: Vec::new() };
        (0..sorted.runs.len()).try_for_each(|run| sorted.advance(run))?;
        Ok(sorted)
    }

    fn advance(&mut self, run: usize) -> io::Result<()> {
        if let Some(record) = self.runs[run].next()? {
            let comes_later = |(head, head_run): &(Record, usize)| {
                (self.compare)(&head.0, &record.0).then(head_run.cmp(&run)).is_gt()
            };
            self.heads.insert(self.heads.partition_point(comes_later), (record, run));
        }
        Ok(())
    }
}

impl Iterator for Sorted {
    type Item = io::Result<Record>;

    fn next(&mut self) -> Option<Self::Item> {
        let (record, run) = self.heads.pop()?;
        Some(self.advance(run).map(|()| record).inspect_err(|_| self.heads.clear()))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::CopyListingFileStatus;

    fn record(key: String, length: usize) -> Record {
        (key, CopyListingFileStatus { length: length as u64, ..Default::default() })
    }

    fn sorter(scratch_dir: &Path, batch_bytes: usize) -> Sorter<'_> {
        Sorter { compare: |a, b| b.cmp(a), scratch_dir, batch_bytes, fan_in: 3, spilled: Vec::new() }
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(48))]
        #[test]
        fn equals_a_stable_sort_in_memory(keys in prop::collection::vec("[ab/é]{0,3}", 0..120), batch in 1..9000_usize) {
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
