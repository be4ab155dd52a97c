//! What is copied: the state before a run, and the check after it.

use std::fmt;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use integration_tests::cluster::Hdfs;
use integration_tests::content::pattern;
use integration_tests::webhdfs::Summary;
use integration_tests::{Cluster, Outcome};

use super::tree::Tree;

const KIB: u64 = 1 << 10;
const MIB: u64 = 1 << 20;
const GIB: u64 = 1 << 30;

/// Checksums are compared for this many files, evenly spaced. They are the ones that `mirror` changes.
const SAMPLE_SIZE: u64 = 100;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Workload {
    /// One file of 1 MiB
    One,
    /// 10,000 files of 4 KiB
    Small,
    /// 8 GiB in 16 files
    Large,
    /// -update of 10,000 files, with nothing to do
    Sync,
    /// One file of 8 GiB
    Huge,
    /// -update -delete of 10,000 files, 1% of them changed
    Mirror,
    #[value(skip)]
    WarmUp,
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

impl Workload {
    /// Sets both sides up, and returns the copier's arguments.
    pub fn prepare(self, cluster: &Cluster) -> Result<Vec<String>> {
        let (source, target) = (self.tree(Hdfs::A), self.tree(Hdfs::B));
        // One big source at a time spares the disk, and leaves room for it in the page cache.
        match self {
            Self::Large => Self::Huge.tree(Hdfs::A).remove()?,
            Self::Huge => Self::Large.tree(Hdfs::A).remove()?,
            _ => {}
        }
        source.generate_unless_intact(cluster)?;
        if self.updates() {
            target.generate_unless_intact(cluster)?;
            target.unmark()?;
        } else {
            target.remove()?;
        }
        for (n, damage) in self.damage() {
            let (path, other_bytes) = (target.file(n), pattern(target.file_size.try_into()?, 0));
            match damage {
                Damage::Edited => target.hdfs.create(&path, &other_bytes, &[])?,
                Damage::Missing => target.hdfs.delete(&path)?,
                Damage::Extra => target.hdfs.create(&format!("{path}.extra"), &other_bytes, &[])?,
            }
        }
        Ok(self.flags().iter().map(ToString::to_string).chain([source.uri(), target.uri()]).collect())
    }

    pub fn verify(self, outcome: &Outcome) -> Result<()> {
        ensure!(outcome.exit == 0, "the copy failed: {outcome}");
        let (source, target) = (self.tree(Hdfs::A), self.tree(Hdfs::B));
        let expected = Summary { file_count: source.files, length: source.files * source.file_size };
        let found = target.hdfs.summary(&target.root)?;
        ensure!(found == expected, "the target has {found:?} instead of {expected:?}");
        for n in self.sample() {
            let same = source.hdfs.checksum(&source.file(n))? == target.hdfs.checksum(&target.file(n))?;
            ensure!(same, "{} differs from its source", target.file(n));
        }
        if self.updates() {
            let needed = self.damage().filter(|(_, damage)| *damage != Damage::Extra).count();
            let copied = outcome.counter("Files Copied");
            ensure!(copied == needed as u64, "{copied} files were copied instead of {needed}");
        }
        Ok(())
    }

    /// Keeps a verified target that a later update can start from, and frees the space of any other.
    pub fn finish(self) -> Result<()> {
        let target = self.tree(Hdfs::B);
        if self.updates() { target.mark_intact() } else { target.remove() }
    }

    fn tree(self, hdfs: Hdfs) -> Tree {
        let mut tree = match self {
            Self::One => Tree::new(hdfs, 1, MIB),
            Self::Small | Self::Sync | Self::Mirror => Tree::new(hdfs, 10_000, 4 * KIB),
            Self::Large => Tree::new(hdfs, 16, 512 * MIB),
            Self::Huge => Tree::new(hdfs, 1, 8 * GIB),
            Self::WarmUp => Tree::new(hdfs, 500, 256 * KIB),
        };
        if hdfs == Hdfs::B && self.updates() {
            tree.root += "-in-sync";
        }
        tree
    }

    fn flags(self) -> &'static [&'static str] {
        match self {
            Self::Sync => &["-update"],
            Self::Mirror => &["-update", "-delete"],
            _ => &[],
        }
    }

    fn updates(self) -> bool {
        self.flags().contains(&"-update")
    }

    fn sample(self) -> impl Iterator<Item = u64> {
        let files = self.tree(Hdfs::A).files;
        (0..files).step_by(files.div_ceil(SAMPLE_SIZE) as usize)
    }

    fn damage(self) -> impl Iterator<Item = (u64, Damage)> {
        // Unequal shares of missing and extra files, so that an untouched target has the wrong count.
        let shares = [Damage::Edited, Damage::Missing, Damage::Edited, Damage::Missing, Damage::Extra];
        self.sample().zip(shares.into_iter().cycle()).filter(move |_| self == Self::Mirror)
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.to_possible_value().as_ref().map_or("warm-up", |value| value.get_name()))
    }
}
