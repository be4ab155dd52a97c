//! What is copied, from where to where, and with which flags.

use std::fmt;

use clap::ValueEnum;
use integration_tests::cluster::Hdfs;

use super::place::Place;
use super::tree::Tree;

const KIB: u64 = 1 << 10;
const MIB: u64 = 1 << 20;
const GIB: u64 = 1 << 30;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Workload {
    /// One file of 1 MiB
    One,
    /// 10,000 files of 4 KiB
    Small,
    /// small, with --report
    Report,
    /// 8 GiB in 16 files
    Large,
    /// -update of 10,000 files, with nothing to do
    Sync,
    /// sync, with --check
    Check,
    /// One file of 8 GiB
    Huge,
    /// -update -delete of 10,000 files, 1% of them changed
    Mirror,
    /// 5,000 files of 4 KiB, from HDFS to S3
    S3Small,
    /// 4 GiB in 8 files, from HDFS to S3
    S3Large,
    /// 4 GiB in 8 files, from S3 to HDFS
    S3ToHdfs,
    /// 10,000 gzip files of 4 KiB of text each, from HDFS into 100 on S3
    Merge,
    #[value(skip)]
    WarmUp,
}

impl Workload {
    pub const BULKY: [Self; 4] = [Self::Large, Self::Huge, Self::S3Large, Self::S3ToHdfs];

    /// The source and the target, at this percentage of their size.
    pub fn trees(self, percent: u64) -> [Tree; 2] {
        let scaled = |amount: u64| amount * percent / 100;
        let (files, file_size) = match self {
            Self::One => (1, MIB),
            Self::Small | Self::Report | Self::Sync | Self::Check | Self::Mirror | Self::Merge => {
                (scaled(10_000), 4 * KIB)
            }
            Self::Large => (16, scaled(512 * MIB)),
            Self::Huge => (1, scaled(8 * GIB)),
            Self::S3Small => (scaled(5_000), 4 * KIB),
            Self::S3Large | Self::S3ToHdfs => (8, scaled(512 * MIB)),
            Self::WarmUp => (scaled(500), 256 * KIB),
        };
        let extension = if self == Self::Merge { ".gz" } else { "" };
        let [source, mut target] = self.places().map(|place| Tree::new(place, files, file_size, extension));
        target.root += if self.starts_in_sync() { "-in-sync" } else { "-copy" };
        [source, target]
    }

    pub fn places(self) -> [Place; 2] {
        match self {
            Self::S3Small | Self::S3Large | Self::Merge => [Place::Hdfs(Hdfs::A), Place::S3],
            Self::S3ToHdfs => [Place::S3, Place::Hdfs(Hdfs::B)],
            _ => Hdfs::ALL.map(Place::Hdfs),
        }
    }

    pub fn uses_s3(self) -> bool {
        self.places().contains(&Place::S3)
    }

    pub fn starts_in_sync(self) -> bool {
        matches!(self, Self::Sync | Self::Check | Self::Mirror)
    }

    /// Whether it needs what only rdistcp can do.
    pub fn is_ours(self) -> bool {
        matches!(self, Self::Report | Self::Check | Self::Merge)
    }

    /// For any DistCp.
    pub fn arguments(self, source: &Tree, target: &Tree) -> Vec<String> {
        let (from, to, report) = (source.uri(), target.uri(), target.place.uri(&report_path(target)));
        let words: &[&str] = match self {
            Self::Sync => &["-update", &from, &to],
            Self::Check => &["--check", "-update", &from, &to],
            Self::Mirror => &["-update", "-delete", &from, &to],
            Self::Report => &["--report", &report, &from, &to],
            Self::Merge => &["--src", &from, "--dest", &to, "--groupBy", r".*/(d\d+)/part-\d+(\.gz)"],
            _ => &[&from, &to],
        };
        words.iter().map(ToString::to_string).collect()
    }
}

pub fn report_path(target: &Tree) -> String {
    format!("{}.jsonl", target.root)
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.to_possible_value().as_ref().map_or("warm-up", |value| value.get_name()))
    }
}
