//! The programs that are compared.

use std::fmt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::ValueEnum;
use integration_tests::clouds::{Cloud, azure};
use integration_tests::cluster::{self, HOST, RELEASE};
use integration_tests::{Tool, conda, process, s3};

use super::fixture::Fixture;
use super::place::Place;
use super::tools::Tools;
use super::workload::{ClusterKind, Workload, state_beside};
use crate::dist::{EXECUTABLE, JAR};

/// By default Hadoop's client sleeps 400 ms when a file's first close fails, which would dominate `small`.
const NO_SLEEP_ON_CLOSE: &str = "-Ddfs.client.block.write.locateFollowingBlock.initial.delay.ms=2 \
                      -Ddfs.client.block.write.locateFollowingBlock.retries=14";
const TUNING: &str = "-bandwidth 100000 -numListstatusThreads 8 -copybuffersize 1048576";
const TIME_LIMIT: Duration = Duration::from_secs(3600);

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Copier {
    /// Apache DistCp on YARN, with default flags
    Apache,
    /// Apache DistCp on YARN, tuned, and with -direct to S3
    ApacheTuned,
    /// Apache DistCp's local runner, tuned likewise
    ApacheLocal,
    /// hadoop jar dist/rdistcp.jar on YARN, with default flags
    Rdistcp,
    /// dist/rdistcp --local
    RdistcpLocal,
    /// As rdistcp, with the build that --baseline names
    Baseline,
    /// As rdistcp-local, with that build
    BaselineLocal,
    /// rclone copy, with 32 transfers for small files and 8 for large ones
    Rclone,
    /// A plain copier on the hdfs-native crate, with as many files at once
    HdfsNative,
    /// s5cmd cp, with its defaults
    S5cmd,
    /// cat into pigz or zstd, with their defaults
    Compressor,
}

impl Copier {
    pub fn command(self, fixture: &Fixture, tools: Tools, baseline: Option<&Path>) -> Result<Tool> {
        let baseline = |name| baseline.map(|dist| dist.join(name)).context("it needs --baseline");
        let (workload, [from, to]) = (fixture.workload, fixture.workload.places());
        let (source, target) = (&fixture.source.root, &fixture.target.root);
        let mut arguments = workload.arguments(&from.uri(source), &to.uri(target));
        if workload.has_state() && self.is_rdistcp() {
            arguments.insert(0, format!("--state={}", state_beside(&to.uri(target))));
        }
        let replicating = |tool: Tool| tool.args(workload.replication().map(|n| format!("-Ddfs.replication={n}")));
        let at_once = if workload.has_large_files() { "8" } else { "32" };
        let tool = match self {
            Self::Apache => with_s3a(replicating(Tool::apache()), workload)?.args(arguments),
            Self::ApacheTuned => tuned(replicating(Tool::apache()), workload)?.args(["-m", "4"]).args(arguments),
            // The local runner always has one map.
            Self::ApacheLocal => tuned(replicating(Tool::apache_local()), workload)?.args(arguments),
            Self::Rdistcp => replicating(Tool::jar()).args(arguments),
            Self::RdistcpLocal => replicating(Tool::local()).args(arguments),
            Self::Baseline => replicating(Tool::jar_at(&baseline(JAR)?)).args(arguments),
            Self::BaselineLocal => replicating(Tool::new(baseline(EXECUTABLE)?).arg("--local")).args(arguments),
            Self::Rclone => rclone([from, to], at_once)?.args([from.rclone_path(source), to.rclone_path(target)]),
            Self::HdfsNative => Tool::new(tools.path("hdfs-native-copy"))
                .args([at_once, &workload.replication().unwrap_or(1).to_string()])
                .args([&from.uri(""), source, &to.uri(""), target]),
            Self::S5cmd => s5cmd()?.args([from.s5cmd_path(source) + "/*", to.s5cmd_path(target) + "/"]),
            Self::Compressor => compressor(workload)?.args([from.rclone_path(source), to.rclone_path(target)]),
        };
        Ok(tool.time_limit(TIME_LIMIT))
    }

    pub fn can_run(self, workload: Workload) -> bool {
        // The peers cannot compare HDFS files by checksum, so their update would be another job.
        let is_plain_copy = !workload.is_only_for_rdistcp() && !workload.starts_in_sync();
        let (uses_disk, uses_cloud) = (workload.places().contains(&Place::Disk), workload.cloud().is_some());
        // The peers know no keys, stripes or storage policies, and would need a Kerberos setup of their own.
        let is_plain_copy =
            is_plain_copy && workload.directories() == [""; 2] && workload.cluster_kind() != ClusterKind::Secure;
        match self {
            Self::RdistcpLocal | Self::BaselineLocal => workload.cluster_kind() != ClusterKind::Secure,
            Self::Rdistcp | Self::Baseline => !uses_disk,
            Self::Apache | Self::ApacheTuned | Self::ApacheLocal => {
                !workload.is_only_for_rdistcp() && !uses_disk && !uses_cloud
            }
            Self::Rclone => is_plain_copy && workload.codec().is_none(),
            Self::HdfsNative => is_plain_copy && !workload.uses_s3() && !uses_disk && !uses_cloud,
            Self::S5cmd => uses_disk && workload.uses_s3(),
            Self::Compressor => workload.codec().is_some(),
        }
    }

    /// Installs the program ahead of time, since the far cluster's network namespace has no way out.
    pub fn fetch(self) -> Result<()> {
        if self == Self::Rclone { conda::bin("rclone").map(drop) } else { Ok(()) }
    }

    /// Whether `rdistcp --local` has to beat it.
    pub fn is_local_peer(self) -> bool {
        matches!(self, Self::ApacheLocal | Self::Rclone | Self::HdfsNative | Self::S5cmd | Self::Compressor)
    }

    pub fn is_ours(self) -> bool {
        matches!(self, Self::Rdistcp | Self::RdistcpLocal)
    }

    /// This build or the baseline.
    pub fn is_rdistcp(self) -> bool {
        self.is_ours() || matches!(self, Self::Baseline | Self::BaselineLocal)
    }

    pub fn runs_our_containers(self) -> bool {
        matches!(self, Self::Rdistcp | Self::Baseline)
    }

    /// The same way of running rdistcp, with the other build.
    pub fn baseline(self) -> Option<Self> {
        match self {
            Self::Rdistcp => Some(Self::Baseline),
            Self::RdistcpLocal => Some(Self::BaselineLocal),
            _ => None,
        }
    }
}

fn tuned(apache: Tool, workload: Workload) -> Result<Tool> {
    let direct = (workload.places()[1] == Place::S3).then_some("-direct");
    // Without these, it fails on checksums that cannot match.
    let checksums: &[&str] = match workload {
        Workload::Zones => &["-update", "-skipcrccheck"],
        Workload::ToEc | Workload::FromEc | Workload::FromEcDegraded => &["-Ddfs.checksum.combine.mode=COMPOSITE_CRC"],
        _ => &[],
    };
    let tool = with_s3a(apache, workload)?.args(NO_SLEEP_ON_CLOSE.split_whitespace()).args(checksums);
    Ok(tool.args(TUNING.split_whitespace().chain(direct)))
}

fn s5cmd() -> Result<Tool> {
    Ok(Tool::new(conda::bin("s5cmd")?.join("s5cmd"))
        .args(["--log", "error", "--endpoint-url", &s3::endpoint(), "cp"])
        .env("AWS_REGION", s3::REGION)
        .env("AWS_ACCESS_KEY_ID", s3::ACCESS_KEY)
        .env("AWS_SECRET_ACCESS_KEY", s3::SECRET_KEY))
}

/// A shell loop that makes the same files as `--groupBy`. Its arguments are the source and the target.
fn compressor(workload: Workload) -> Result<Tool> {
    const SCRIPT: &str = r#"cd "$2" && for d in y*/d*; do
        mkdir -p "$3/$d" && cat "$d"/* | "$0" > "$3/$d/${d#*/}.log.$1" || exit
    done"#;
    let (_, program) = workload.codec().context("it only compresses")?;
    let extension = if program == "zstd" { "zst" } else { "gz" };
    Ok(Tool::new("sh").args(["-c", SCRIPT]).arg(conda::bin(program)?.join(program)).arg(extension))
}

fn with_s3a(apache: Tool, workload: Workload) -> Result<Tool> {
    if !workload.uses_s3() {
        return Ok(apache);
    }
    let (hadoop, s3a) = (cluster::jars(RELEASE)?, s3::s3a_class_path()?);
    let in_containers = format!("-Dmapreduce.application.classpath={}/*,{}", hadoop.display(), s3a.display());
    Ok(apache.env("HADOOP_CLASSPATH", s3a).arg(in_containers))
}

fn rclone(places: [Place; 2], transfers: &str) -> Result<Tool> {
    let mut tool = Tool::new(conda::bin("rclone")?.join("rclone"))
        .args(["copy", "--config=", "--transfers", transfers, "--checkers", transfers])
        .env("RCLONE_CONFIG_MINIO_TYPE", "s3")
        .env("RCLONE_CONFIG_MINIO_PROVIDER", "Minio")
        .env("RCLONE_CONFIG_MINIO_ENDPOINT", s3::endpoint())
        .env("RCLONE_CONFIG_MINIO_ACCESS_KEY_ID", s3::ACCESS_KEY)
        .env("RCLONE_CONFIG_MINIO_SECRET_ACCESS_KEY", s3::SECRET_KEY)
        .env("RCLONE_CONFIG_MINIO_NO_CHECK_BUCKET", "true")
        .env("RCLONE_CONFIG_GS_TYPE", "google cloud storage")
        .env("RCLONE_CONFIG_GS_ENDPOINT", format!("http://{HOST}:{}/storage/v1/", Cloud::Gcs.port()))
        .env("RCLONE_CONFIG_GS_ANONYMOUS", "true")
        .env("RCLONE_CONFIG_GS_NO_CHECK_BUCKET", "true")
        .env("RCLONE_CONFIG_AZ_TYPE", "azureblob")
        .env("RCLONE_CONFIG_AZ_ENDPOINT", format!("http://{HOST}:{}/{}", Cloud::Azure.port(), azure::ACCOUNT))
        .env("RCLONE_CONFIG_AZ_ACCOUNT", azure::ACCOUNT)
        .env("RCLONE_CONFIG_AZ_KEY", azure::KEY)
        .env("RCLONE_CONFIG_AZ_NO_CHECK_CONTAINER", "true");
    for place in places {
        let Place::Hdfs(hdfs) = place else { continue };
        let remote = format!("RCLONE_CONFIG_HDFS{}", hdfs.name.to_uppercase());
        tool = tool
            .env(&format!("{remote}_TYPE"), "hdfs")
            .env(&format!("{remote}_NAMENODE"), format!("{HOST}:{}", hdfs.rpc_port))
            .env(&format!("{remote}_USERNAME"), process::user_name());
    }
    Ok(tool)
}

impl fmt::Display for Copier {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}
