//! What the names in `_delta_log` say.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};

#[derive(Debug, PartialEq)]
pub enum LogName {
    Commit(u64),
    /// A version, and the checkpoint's number of parts.
    Checkpoint(u64, usize),
    /// A checksum or a compaction, which ends at this version.
    Summary(u64),
}

impl LogName {
    pub fn parse(name: &str) -> Option<Self> {
        let number = |digits: &str, len| {
            digits.parse::<i64>().ok().filter(|_| digits.len() == len && digits.bytes().all(|it| it.is_ascii_digit()))
        };
        let (version, rest) = name.split_once('.')?;
        let version = number(version, 20)? as u64;
        Some(match Vec::from_iter(rest.split('.'))[..] {
            ["json"] => LogName::Commit(version),
            ["checkpoint", "parquet"] | ["checkpoint", _, "parquet" | "json"] => LogName::Checkpoint(version, 1),
            ["checkpoint", part, parts, "parquet"] => {
                LogName::Checkpoint(version, number(part, 10).and(number(parts, 10))? as usize)
            }
            ["crc"] => LogName::Summary(version),
            [last, "compacted", "json"] => LogName::Summary(number(last, 20)? as u64),
            _ => return None,
        })
    }
}

#[derive(Default)]
pub struct Log {
    pub commits: BTreeMap<u64, String>,
    /// The complete checkpoints, each as the names of its parts. One version may have several.
    pub checkpoints: BTreeMap<u64, Vec<Vec<String>>>,
    pub summaries: Vec<(u64, String)>,
}

/// The commits that lead to the last one without a gap.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span {
    pub first: u64,
    pub last: u64,
    /// The oldest version that can be read: 0, or that of a checkpoint.
    pub base: u64,
}

impl Span {
    /// Whether a log that ends at `version` can be continued with these commits, without a gap.
    pub fn follows(&self, version: u64) -> bool {
        (self.first..=self.last + 1).contains(&(version + 1))
    }
}

impl Log {
    /// Takes the directory's file names with their lengths.
    pub fn of<'n>(files: impl Iterator<Item = (&'n str, u64)>) -> Self {
        let (mut log, mut parts) = (Log::default(), BTreeMap::<_, Vec<String>>::new());
        for (name, len) in files {
            match LogName::parse(name) {
                Some(LogName::Commit(version)) => drop(log.commits.insert(version, name.into())),
                // Readers pass over the empty file that a failed writer has left.
                Some(LogName::Checkpoint(..)) if len == 0 => {}
                Some(LogName::Checkpoint(version, 1)) => {
                    log.checkpoints.entry(version).or_default().push(vec![name.into()])
                }
                Some(LogName::Checkpoint(version, count)) => {
                    parts.entry((version, count)).or_default().push(name.into())
                }
                Some(LogName::Summary(version)) => log.summaries.push((version, name.into())),
                None => {}
            }
        }
        for ((version, _), names) in parts.into_iter().filter(|((_, count), names)| names.len() == *count) {
            log.checkpoints.entry(version).or_default().push(names);
        }
        log
    }

    pub fn is_empty(&self) -> bool {
        self.commits.is_empty() && self.checkpoints.is_empty()
    }

    pub fn span(&self) -> Result<Span> {
        let last = *self.commits.keys().next_back().context("it has no commit")?;
        let first =
            self.commits.keys().rev().zip((0..=last).rev()).take_while(|(found, wanted)| *found == wanted).last();
        let first = first.map_or(last, |(_, version)| version);
        let checkpoint = self.checkpoints.range(first.saturating_sub(1)..=last).next().map(|(version, _)| *version);
        let base = (first == 0).then_some(0).or(checkpoint);
        Ok(Span {
            first,
            last,
            base: base
                .with_context(|| format!("the commit {} is missing, and no checkpoint follows it", first.max(1) - 1))?,
        })
    }

    pub fn checkpoint_files(&self, version: u64) -> impl Iterator<Item = &str> {
        self.checkpoints.get(&version).into_iter().flatten().flatten().map(String::as_str)
    }

    /// All names up to a version: each commit, followed by its checkpoints, and then the summaries.
    pub fn names(&self, last: u64) -> impl Iterator<Item = &str> {
        let versions =
            BTreeSet::from_iter(self.commits.keys().chain(self.checkpoints.keys()).filter(|it| **it <= last));
        let of_version = |version: &u64| {
            self.commits.get(version).map(String::as_str).into_iter().chain(self.checkpoint_files(*version))
        };
        let summaries =
            self.summaries.iter().filter(move |(version, _)| *version <= last).map(|(_, name)| name.as_str());
        versions.into_iter().flat_map(of_version).chain(summaries)
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    /// `3` is a commit, and `3c` a checkpoint.
    pub fn log(files: &str) -> Log {
        let name = |file: &str| match file.strip_suffix('c') {
            Some(version) => format!("{version:0>20}.checkpoint.parquet"),
            None => format!("{file:0>20}.json"),
        };
        let names = Vec::from_iter(files.split(' ').map(name));
        Log::of(names.iter().map(|name| (name.as_str(), 1)))
    }

    #[test]
    fn a_log_starts_at_its_first_commit_or_at_a_checkpoint() {
        assert_eq!(log("0 1 1c 2").span().unwrap(), Span { first: 0, last: 2, base: 0 });
        assert_eq!(log("0 3c 4 5 5c").span().unwrap(), Span { first: 4, last: 5, base: 3 });
        assert!(log("0 1c 3").span().unwrap_err().to_string().contains("commit 2 is missing"));
    }

    #[test]
    fn a_checkpoint_counts_only_with_all_its_parts() {
        let name = |version: u64, part: u64| format!("{version:020}.checkpoint.{part:010}.0000000002.parquet");
        let names = [name(1, 1), name(1, 2), name(2, 2)];
        assert_eq!(Vec::from_iter(Log::of(names.iter().map(|name| (name.as_str(), 1))).checkpoints.into_keys()), [1]);
    }

    #[test]
    fn fuzz_log_names() {
        let sample = ["json", "checkpoint.0000000001.0000000001.parquet", "00000000000000000002.compacted.json"]
            .map(|end| format!("{:020}.{end}", 0));
        fuzzer::fuzz(&[sample.join("\n")], |bytes| {
            let log = Log::of(str::from_utf8(bytes)?.lines().map(|name| (name, 1)));
            log.span().map(|span| log.names(span.last).count())
        });
    }
}
