//! What is copied, from where to where, and with which flags.

use std::fmt;

use clap::ValueEnum;
use integration_tests::clouds::Cloud;
use integration_tests::cluster::{Hdfs, Shape};

use super::place::Place;
use super::tree::{Contents, Layout, Tree};

const KIB: u64 = 1 << 10;
const MIB: u64 = 1 << 20;
const GIB: u64 = 1 << 30;

/// On the target cluster. Its storage policy puts all replicas but the first on the archive DataNodes.
pub const WARM_DIRECTORY: &str = "/warm";
/// On the target cluster, with RS-3-2 on the archive DataNodes.
pub const STRIPED_DIRECTORY: &str = "/striped";
/// On both clusters, each with a key of its own.
pub const ZONE_DIRECTORY: &str = "/zone";

/// The kind of cluster that a workload needs. Only one is up at a time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ClusterKind {
    Open,
    Secure,
    Far,
}

impl ClusterKind {
    pub fn shape(self) -> Shape {
        match self {
            ClusterKind::Open => Shape::bench(),
            ClusterKind::Secure => Shape::secure_bench(),
            ClusterKind::Far => Shape::small_bench(),
        }
    }
}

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
    /// large, at replication 3
    #[value(name = "large-3")]
    Large3,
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
    /// 2,000 files of 4 KiB, from HDFS to the emulator of GCS
    GcsSmall,
    /// 1 GiB in 8 files, the same way
    GcsLarge,
    /// gcs-small, to the emulator of Azure
    AzureSmall,
    /// gcs-large, to the emulator of Azure
    AzureLarge,
    /// 10,000 gzip files of 4 KiB of text each, from HDFS into 100 on S3
    Merge,
    /// small, with 40 ms of round trip to the target
    FarSmall,
    /// sync, with 40 ms of round trip to the target
    FarSync,
    /// One file of 4 GiB, over those 40 ms at 1 Gbit/s
    FarHuge,
    /// 4 GiB in 64 files, the same way
    FarLarge,
    /// 4 GiB in 8 files, with Kerberos and AES on the wire
    SecureLarge,
    /// small, the same way
    SecureSmall,
    /// sync, the same way
    SecureSync,
    /// 4 GiB in 8 files, from one encryption zone to another
    Zones,
    /// 4 GiB in 8 files, into RS-3-2
    ToEc,
    /// The same out of it
    FromEc,
    /// from-ec, with one of the five DataNodes dead
    FromEcDegraded,
    /// 1 GiB of logs in 1,000 local files, into 10 with gzip
    Gzip,
    /// The same with zstd
    Zstd,
    /// s3-small, from the local disk
    UploadSmall,
    /// s3-large, from the local disk
    UploadLarge,
    /// s3-to-hdfs, to the local disk
    DownloadLarge,
    /// -update -delete of 100,000 empty files in one directory
    #[value(name = "flat-100k")]
    Flat100k,
    /// The same with 1,000,000
    #[value(name = "flat-1m")]
    Flat1m,
    /// -update -delete of 100,000 empty files, 100 to a directory
    #[value(name = "nested-100k")]
    Nested100k,
    /// The same with 1,000,000
    #[value(name = "nested-1m")]
    Nested1m,
    /// -update --state of 100,000 unchanged empty files, 100 to a directory
    #[value(name = "state-100k")]
    State100k,
    /// The same with 1,000,000
    #[value(name = "state-1m")]
    State1m,
    /// The same with Kerberos, for 10,000 files of 40 KiB. Apache DistCp has only -update
    SecureState,
    /// How far a --mirror is behind, at 100 changes a second and for a lone file
    Lag,
    /// A --mirror that was stopped while 1,000,000 files were made
    Backlog,
    /// --tables on an Iceberg table of 100,000 files in 1,000 manifests, beside rewrite_table_path
    #[value(name = "table-100k")]
    Table100k,
    /// The same with ten times as many, without the peer
    #[value(name = "table-1m")]
    Table1m,
    #[value(skip)]
    WarmUp,
}

impl Workload {
    /// The source and the target, at this percentage of their size.
    pub fn trees(self, percent: u64) -> [Tree; 2] {
        let scaled = |amount: u64| amount * percent / 100;
        let four_gib = (8, Contents::Random(scaled(512 * MIB)));
        let (files, contents) = match self {
            Self::One | Self::Lag | Self::Table100k | Self::Table1m => (1, Contents::Random(MIB)),
            Self::Small | Self::Report | Self::FarSmall | Self::SecureSmall => {
                (scaled(10_000), Contents::Random(4 * KIB))
            }
            Self::Sync | Self::Check | Self::Mirror | Self::FarSync | Self::SecureSync => {
                (scaled(10_000), Contents::Random(4 * KIB))
            }
            Self::Merge => (scaled(10_000), Contents::GzippedText(4 * KIB)),
            Self::Gzip | Self::Zstd => (1000, Contents::Log(scaled(MIB))),
            Self::Large | Self::Large3 => (16, Contents::Random(scaled(512 * MIB))),
            Self::Huge => (1, Contents::Random(scaled(8 * GIB))),
            Self::FarHuge => (1, Contents::Random(scaled(4 * GIB))),
            Self::FarLarge => (64, Contents::Random(scaled(64 * MIB))),
            Self::S3Small | Self::UploadSmall => (scaled(5_000), Contents::Random(4 * KIB)),
            // The emulators hold all in memory.
            Self::GcsSmall | Self::AzureSmall => (scaled(2_000), Contents::Random(4 * KIB)),
            Self::GcsLarge | Self::AzureLarge => (8, Contents::Random(scaled(128 * MIB))),
            Self::S3Large | Self::S3ToHdfs | Self::UploadLarge | Self::DownloadLarge | Self::SecureLarge => four_gib,
            Self::Zones | Self::ToEc | Self::FromEc | Self::FromEcDegraded => four_gib,
            Self::Flat100k => (scaled(100_000), Contents::Empty(Layout::Flat)),
            Self::Flat1m => (scaled(1_000_000), Contents::Empty(Layout::Flat)),
            Self::SecureState => (scaled(10_000), Contents::Random(40 * KIB)),
            Self::Nested100k | Self::State100k => (scaled(100_000), Contents::Empty(Layout::Nested)),
            Self::Nested1m | Self::State1m | Self::Backlog => (scaled(1_000_000), Contents::Empty(Layout::Nested)),
            Self::WarmUp => (scaled(500), Contents::Random(256 * KIB)),
        };
        let mut trees = self.places().map(|place| Tree::new(place, files, contents));
        trees[1].root += if self.starts_in_sync() { "-in-sync" } else { "-copy" };
        trees.iter_mut().zip(self.directories()).for_each(|(tree, directory)| tree.root.insert_str(0, directory));
        trees
    }

    pub fn places(self) -> [Place; 2] {
        match self {
            Self::S3Small | Self::S3Large | Self::Merge => [Place::Hdfs(Hdfs::A), Place::S3],
            Self::GcsSmall | Self::GcsLarge => [Place::Hdfs(Hdfs::A), Place::Cloud(Cloud::Gcs)],
            Self::AzureSmall | Self::AzureLarge => [Place::Hdfs(Hdfs::A), Place::Cloud(Cloud::Azure)],
            Self::S3ToHdfs => [Place::S3, Place::Hdfs(Hdfs::B)],
            Self::FromEc | Self::FromEcDegraded => [Hdfs::B, Hdfs::A].map(Place::Hdfs),
            Self::Gzip | Self::Zstd => [Place::Disk; 2],
            Self::UploadSmall | Self::UploadLarge => [Place::Disk, Place::S3],
            Self::DownloadLarge => [Place::S3, Place::Disk],
            _ => Hdfs::ALL.map(Place::Hdfs),
        }
    }

    /// The directories with a policy or a key in which the source and the target lie. Empty for a plain one.
    pub fn directories(self) -> [&'static str; 2] {
        match self {
            Self::Large3 => ["", WARM_DIRECTORY],
            Self::Zones => [ZONE_DIRECTORY; 2],
            Self::ToEc => ["", STRIPED_DIRECTORY],
            Self::FromEc | Self::FromEcDegraded => [STRIPED_DIRECTORY, ""],
            _ => [""; 2],
        }
    }

    pub fn cluster_kind(self) -> ClusterKind {
        match self {
            Self::FarSmall | Self::FarSync | Self::FarHuge | Self::FarLarge => ClusterKind::Far,
            Self::SecureLarge | Self::SecureSmall | Self::SecureSync | Self::SecureState => ClusterKind::Secure,
            _ => ClusterKind::Open,
        }
    }

    /// The output's codec, and the program that makes the same format.
    pub fn codec(self) -> Option<(&'static str, &'static str)> {
        match self {
            Self::Gzip => Some(("gz", "pigz")),
            Self::Zstd => Some(("zstd", "zstd")),
            _ => None,
        }
    }

    pub fn uses_s3(self) -> bool {
        self.places().contains(&Place::S3)
    }

    pub fn cloud(self) -> Option<Cloud> {
        self.places().into_iter().find_map(Place::cloud)
    }

    pub fn has_large_files(self) -> bool {
        self.trees(100)[0].file_size() >= 64 * MIB
    }

    /// These show how rdistcp's time and memory grow with the number of files.
    pub fn has_many_files(self) -> bool {
        use Workload::*;
        matches!(self, Flat100k | Flat1m | Nested100k | Nested1m | State100k | State1m | Backlog)
    }

    pub fn is_far(self) -> bool {
        self.cluster_kind() == ClusterKind::Far
    }

    pub fn starts_in_sync(self) -> bool {
        self.has_damaged_target()
            || self.has_state()
            || matches!(self, Self::Sync | Self::Check | Self::FarSync | Self::SecureSync)
    }

    pub fn has_state(self) -> bool {
        matches!(self, Self::State100k | Self::State1m | Self::SecureState)
    }

    /// Whether the target is damaged before each run, for `-update -delete` to mend.
    pub fn has_damaged_target(self) -> bool {
        self == Self::Mirror || self.has_many_files() && !self.has_state()
    }

    pub fn is_only_for_rdistcp(self) -> bool {
        self.has_many_files()
            || matches!(
                self,
                Self::Report | Self::Check | Self::Merge | Self::FarHuge | Self::FarLarge | Self::FromEcDegraded
            )
    }

    /// `None` for the cluster's default.
    pub fn replication(self) -> Option<u16> {
        (self == Self::Large3).then_some(3)
    }

    /// The command line for Apache DistCp and rdistcp alike.
    pub fn arguments(self, from: &str, to: &str) -> Vec<String> {
        let words: &[&str] = match self {
            Self::Sync | Self::FarSync | Self::SecureSync => &["-update", from, to],
            _ if self.has_state() => &["-update", from, to],
            Self::Check => &["--check", "-update", from, to],
            Self::Report => &["--report", &report_beside(to), from, to],
            Self::Merge => &["--src", from, "--dest", to, "--groupBy", r".*/(d\d+)/part-\d+(\.gz)"],
            _ if let Some((codec, _)) = self.codec() => {
                &["--src", from, "--dest", to, "--groupBy", r".*/(d\d+)/part-\d+(\.log)", "--outputCodec", codec]
            }
            _ if self.has_damaged_target() => &["-update", "-delete", from, to],
            _ => &[from, to],
        };
        words.iter().map(ToString::to_string).collect()
    }
}

pub fn report_beside(target: &str) -> String {
    format!("{target}.jsonl")
}

pub fn state_beside(target: &str) -> String {
    format!("{target}.state")
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.to_possible_value().as_ref().map_or("warm-up", |value| value.get_name()))
    }
}
