//! The check after a run.

use std::io::{Seek, Write};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use integration_tests::cluster::Hdfs;
use integration_tests::webhdfs::Summary;
use integration_tests::{Outcome, conda};

use super::fixture::Fixture;
use super::place::Place;
use super::tree::FILES_PER_DIRECTORY;
use super::workload::{Workload, report_beside};

/// How much of a file's end is compared where there is no common checksum.
const TAIL: u64 = 1 << 20;
/// Fewer bytes than it takes to ask a DataNode for one checksum.
const CHECKSUM_TRAFFIC: u64 = 32;

impl Fixture {
    pub fn verify(&self, outcome: &Outcome, crossed: u64) -> Result<()> {
        ensure!(outcome.exit == 0, "the copy failed: {outcome}");
        let (source, target) = (&self.source, &self.target);
        match self.workload {
            Workload::Merge => return self.verify_merge("d0.gz", "gzip"),
            Workload::Gzip => return self.verify_merge("d0.log.gz", "pigz"),
            Workload::Zstd => return self.verify_merge("d0.log.zst", "zstd"),
            _ => {}
        }
        let expected = Summary { file_count: source.files, length: source.files * source.file_size() };
        let found = target.place.summary(&target.root)?;
        ensure!(found == expected, "the target has {found:?} instead of {expected:?}");
        for n in self.sample() {
            ensure!(self.is_copied(n)?, "{} differs from its source", target.file(n));
        }
        if self.workload == Workload::Large3 {
            self.sample().try_for_each(|n| require_three_replicas(&target.file(n)))?;
        }
        if self.workload.is_far() {
            let for_each_file = if self.workload.starts_in_sync() { CHECKSUM_TRAFFIC } else { source.file_size() };
            ensure!(crossed >= source.files * for_each_file, "only {crossed} bytes crossed the link");
        }
        if self.workload.starts_in_sync() {
            let needed = self.files_to_mend();
            let copied = outcome.counter("Files Copied");
            ensure!(copied == needed as u64, "{copied} files were copied instead of {needed}");
        }
        if self.workload == Workload::Report {
            let report = target.place.read_from(&report_beside(&target.root), 0)?;
            let lines = String::from_utf8_lossy(&report).lines().count() as u64;
            ensure!(lines > source.files, "the report has only {lines} lines");
        }
        Ok(())
    }

    fn is_copied(&self, n: u64) -> Result<bool> {
        let (from, to) = (self.source.file(n), self.target.file(n));
        let offset = self.source.file_size().saturating_sub(TAIL);
        Ok(match (self.source.place, self.target.place) {
            (_, target) if self.source.file_size() == 0 => target.exists(&to)?,
            (Place::Hdfs(source), Place::Hdfs(target)) if self.workload.directories() == [""; 2] => {
                source.checksum(&from)? == target.checksum(&to)?
            }
            (source, target) => source.read_from(&from, offset)? == target.read_from(&to, offset)?,
        })
    }

    /// Counts the merged files, and reads the first.
    fn verify_merge(&self, name: &str, program: &str) -> Result<()> {
        let (source, target) = (&self.source, &self.target);
        let (found, groups) = (target.place.summary(&target.root)?.file_count, source.files / FILES_PER_DIRECTORY);
        ensure!(found == groups, "the target has {found} files instead of {groups}");
        let mut members: Vec<_> = (0..FILES_PER_DIRECTORY).map(|n| source.file(n)).collect();
        members.sort();
        let members = members.iter().map(|file| source.place.read_from(file, 0)).collect::<Result<Vec<_>>>()?;
        let (merged, members) = (format!("{}/y0/d0/{name}", target.root), members.concat());
        let expected = if self.workload == Workload::Merge { decompress(program, &members)? } else { members };
        let is_whole = decompress(program, &target.place.read_from(&merged, 0)?)? == expected;
        ensure!(is_whole, "{merged} differs from its sources");
        Ok(())
    }
}

fn require_three_replicas(file: &str) -> Result<()> {
    let located = Hdfs::B.call("GET", file, "GET_BLOCK_LOCATIONS", &[])?;
    for block in located["locatedBlocks"].as_array().context("the NameNode names no blocks")? {
        let replicas = block["locations"].as_array().map_or(0, Vec::len);
        ensure!(replicas == 3, "a block of {file} has {replicas} replicas instead of 3");
    }
    Ok(())
}

fn decompress(program: &str, bytes: &[u8]) -> Result<Vec<u8>> {
    let mut file = tempfile::tempfile()?;
    file.write_all(bytes)?;
    file.rewind()?;
    let program = if program == "gzip" { program.into() } else { conda::bin(program)?.join(program) };
    let output = Command::new(program).arg("--decompress").stdin(file).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(output.stdout)
}
