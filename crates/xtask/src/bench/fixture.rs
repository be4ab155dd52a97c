//! A workload's files: their state before a run, and the check after it.

use std::io::{Seek, Write};
use std::process::Command;

use anyhow::{Result, ensure};
use integration_tests::content::pattern;
use integration_tests::webhdfs::Summary;
use integration_tests::{Cluster, Outcome};

use super::place::Place;
use super::tree::{FILES_PER_DIRECTORY, Tree};
use super::workload::{Workload, report_path};

/// This many files, evenly spaced, are compared with their sources. They are the ones that `mirror` changes.
const SAMPLE_SIZE: u64 = 100;
/// How much of a file's end is compared where there is no common checksum.
const TAIL: u64 = 1 << 20;

pub struct Fixture {
    pub workload: Workload,
    pub source: Tree,
    pub target: Tree,
}

/// How `mirror`'s target differs from its source at one file.
#[derive(Clone, Copy, PartialEq)]
enum Damage {
    /// Other bytes of the same length, so that only a checksum tells.
    Edited,
    Missing,
    /// One more file beside it.
    Extra,
}

impl Fixture {
    pub fn prepare(cluster: &Cluster, workload: Workload, percent: u64) -> Result<Self> {
        // One big source at a time spares the disk, and leaves room for it in the page cache.
        if Workload::BULKY.contains(&workload) {
            for [other, _] in Workload::BULKY.iter().filter(|other| **other != workload).map(|w| w.trees(percent)) {
                other.remove()?;
            }
        }
        let [source, target] = workload.trees(percent);
        source.generate_unless_intact(cluster)?;
        if workload.starts_in_sync() {
            target.generate_unless_intact(cluster)?;
            target.unmark()?;
        } else {
            target.remove()?;
        }
        let fixture = Self { workload, source, target };
        fixture.damage().try_for_each(|(n, damage)| fixture.inflict(n, damage))?;
        Ok(fixture)
    }

    pub fn verify(&self, outcome: &Outcome) -> Result<()> {
        ensure!(outcome.exit == 0, "the copy failed: {outcome}");
        let (source, target) = (&self.source, &self.target);
        if self.workload == Workload::Merge {
            return self.verify_merge();
        }
        let expected = Summary { file_count: source.files, length: source.files * source.file_size };
        let found = target.place.summary(&target.root)?;
        ensure!(found == expected, "the target has {found:?} instead of {expected:?}");
        for n in self.sample() {
            ensure!(self.is_copied(n)?, "{} differs from its source", target.file(n));
        }
        if self.workload.starts_in_sync() {
            let needed = self.damage().filter(|(_, damage)| *damage != Damage::Extra).count();
            let copied = outcome.counter("Files Copied");
            ensure!(copied == needed as u64, "{copied} files were copied instead of {needed}");
        }
        if self.workload == Workload::Report {
            let report = target.place.read_from(&report_path(target), 0)?;
            let lines = String::from_utf8_lossy(&report).lines().count() as u64;
            ensure!(lines > source.files, "the report has only {lines} lines");
        }
        Ok(())
    }

    /// Keeps a verified target that a later update can start from, and frees the space of any other.
    pub fn finish(self) -> Result<()> {
        self.target.place.delete(&report_path(&self.target))?;
        if self.workload.starts_in_sync() { self.target.mark_intact() } else { self.target.remove() }
    }

    fn is_copied(&self, n: u64) -> Result<bool> {
        let (from, to) = (self.source.file(n), self.target.file(n));
        let offset = self.source.file_size.saturating_sub(TAIL);
        Ok(match (self.source.place, self.target.place) {
            (Place::Hdfs(source), Place::Hdfs(target)) => source.checksum(&from)? == target.checksum(&to)?,
            (source, target) => source.read_from(&from, offset)? == target.read_from(&to, offset)?,
        })
    }

    /// Counts the merged files, and reads the first.
    fn verify_merge(&self) -> Result<()> {
        let (source, target) = (&self.source, &self.target);
        let (found, groups) = (target.place.summary(&target.root)?.file_count, source.files / FILES_PER_DIRECTORY);
        ensure!(found == groups, "the target has {found} files instead of {groups}");
        let mut members: Vec<_> = (0..FILES_PER_DIRECTORY).map(|n| source.file(n)).collect();
        members.sort();
        let members = members.iter().map(|file| source.place.read_from(file, 0)).collect::<Result<Vec<_>>>()?;
        let merged = format!("{}/y0/d0/d0.gz", target.root);
        let is_whole = gunzip(&target.place.read_from(&merged, 0)?)? == gunzip(&members.concat())?;
        ensure!(is_whole, "{merged} differs from its sources");
        Ok(())
    }

    fn sample(&self) -> impl Iterator<Item = u64> {
        (0..self.source.files).step_by(self.source.files.div_ceil(SAMPLE_SIZE) as usize)
    }

    fn damage(&self) -> impl Iterator<Item = (u64, Damage)> {
        // Unequal shares of missing and extra files, so that an untouched target has the wrong count.
        let shares = [Damage::Edited, Damage::Missing, Damage::Edited, Damage::Missing, Damage::Extra];
        self.sample().zip(shares.into_iter().cycle()).filter(|_| self.workload == Workload::Mirror)
    }

    fn inflict(&self, n: u64, damage: Damage) -> Result<()> {
        let (path, other_bytes) = (self.target.file(n), pattern(self.target.file_size.try_into()?, 0));
        match damage {
            Damage::Edited => self.target.place.write(&path, &other_bytes),
            Damage::Missing => self.target.place.delete(&path),
            Damage::Extra => self.target.place.write(&format!("{path}.extra"), &other_bytes),
        }
    }
}

fn gunzip(bytes: &[u8]) -> Result<Vec<u8>> {
    let mut file = tempfile::tempfile()?;
    file.write_all(bytes)?;
    file.rewind()?;
    let output = Command::new("gzip").arg("--decompress").stdin(file).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(output.stdout)
}
