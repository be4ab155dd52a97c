//! The programs that are compared.

use std::fmt;
use std::time::Duration;

use anyhow::Result;
use clap::ValueEnum;
use integration_tests::cluster::{self, HOST, Hdfs, RELEASE};
use integration_tests::{Tool, conda, process, s3};

use super::fixture::Fixture;
use super::place::Place;
use super::workload::Workload;

/// By default Hadoop's client sleeps 400 ms when a file cannot be closed at the first try, which decides `small`.
const NO_NAP: &str = "-Ddfs.client.block.write.locateFollowingBlock.initial.delay.ms=2 \
                      -Ddfs.client.block.write.locateFollowingBlock.retries=14";
const FAST: &str = "-bandwidth 100000 -numListstatusThreads 8 -copybuffersize 1048576";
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
    /// rclone copy, with 32 transfers for small files and 8 for large ones
    Rclone,
}

impl Copier {
    /// The whole command.
    pub fn command(self, fixture: &Fixture) -> Result<Tool> {
        let Fixture { workload, source, target } = fixture;
        let tool = match self {
            Self::Apache => with_s3a(Tool::apache(), *workload)?,
            Self::ApacheTuned => tuned(Tool::apache(), *workload)?.args(["-m", "4"]),
            // The local runner always has one map.
            Self::ApacheLocal => tuned(Tool::apache_local(), *workload)?,
            Self::Rdistcp => Tool::jar(),
            Self::RdistcpLocal => Tool::local(),
            Self::Rclone => rclone(*workload)?,
        };
        let arguments = match self {
            Self::Rclone => [source, target].map(|tree| tree.place.rclone_path(&tree.root)).into(),
            _ => workload.arguments(source, target),
        };
        Ok(tool.args(arguments).time_limit(TIME_LIMIT))
    }

    /// rclone cannot compare HDFS files by checksum, so its update would be another job.
    pub fn can_run(self, workload: Workload) -> bool {
        self.is_ours() || !(workload.is_ours() || self == Self::Rclone && workload.starts_in_sync())
    }

    pub fn is_ours(self) -> bool {
        matches!(self, Self::Rdistcp | Self::RdistcpLocal)
    }

    pub fn runs_our_containers(self) -> bool {
        self == Self::Rdistcp
    }
}

fn tuned(apache: Tool, workload: Workload) -> Result<Tool> {
    let direct = (workload.places()[1] == Place::S3).then_some("-direct");
    Ok(with_s3a(apache, workload)?.args(NO_NAP.split_whitespace().chain(FAST.split_whitespace()).chain(direct)))
}

fn with_s3a(apache: Tool, workload: Workload) -> Result<Tool> {
    if !workload.uses_s3() {
        return Ok(apache);
    }
    let (hadoop, s3a) = (cluster::jars(RELEASE)?, s3::s3a_class_path()?);
    let in_containers = format!("-Dmapreduce.application.classpath={}/*,{}", hadoop.display(), s3a.display());
    Ok(apache.env("HADOOP_CLASSPATH", s3a).arg(in_containers))
}

fn rclone(workload: Workload) -> Result<Tool> {
    let transfers = if Workload::BULKY.contains(&workload) { "8" } else { "32" };
    let mut tool = Tool::new(conda::bin("rclone")?.join("rclone"))
        .args(["copy", "--config=", "--transfers", transfers, "--checkers", transfers])
        .env("RCLONE_CONFIG_MINIO_TYPE", "s3")
        .env("RCLONE_CONFIG_MINIO_PROVIDER", "Minio")
        .env("RCLONE_CONFIG_MINIO_ENDPOINT", s3::endpoint())
        .env("RCLONE_CONFIG_MINIO_ACCESS_KEY_ID", s3::ACCESS_KEY)
        .env("RCLONE_CONFIG_MINIO_SECRET_ACCESS_KEY", s3::SECRET_KEY)
        .env("RCLONE_CONFIG_MINIO_NO_CHECK_BUCKET", "true");
    for hdfs in Hdfs::ALL {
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
