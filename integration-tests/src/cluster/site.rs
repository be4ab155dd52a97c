//! The configuration folder of a client or a daemon.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::Result;

use super::profiles::shared_realm;
use super::topology::KEY_SERVER_PORT;
use super::{HOST, Hdfs, Purpose, Shape, jvm, root};
use crate::clouds::Cloud;
use crate::content::site_xml;
use crate::s3;

pub type Settings = BTreeMap<String, String>;

macro_rules! settings {
    ($($key:literal => $value:expr),* $(,)?) => {
        Settings::from([$(($key.to_string(), $value.to_string())),*])
    };
}
pub(super) use settings;

pub(super) const LOG4J: &str = "\
log4j.rootLogger=INFO,console
log4j.appender.console=org.apache.log4j.ConsoleAppender
log4j.appender.console.target=System.err
log4j.appender.console.layout=org.apache.log4j.PatternLayout
log4j.appender.console.layout.ConversionPattern=%d{ISO8601} %p %c{2}: %m%n
log4j.logger.org.apache.hadoop.util.NativeCodeLoader=ERROR
";

/// Writes the cluster's settings into `folder`, with `own` on top.
pub(super) fn write(folder: &Path, shape: &Shape, jars: &Path, own: &Settings) -> Result<()> {
    fs::create_dir_all(folder)?;
    fs::write(folder.join("log4j.properties"), LOG4J)?;
    let host_name = fs::read_to_string("/proc/sys/kernel/hostname")?;
    fs::write(folder.join("hosts"), format!("{HOST} localhost {host_name}"))?;
    for (name, mut settings) in [
        ("core-site.xml", core()),
        ("hdfs-site.xml", hdfs(shape)),
        ("yarn-site.xml", yarn(shape, jars)),
        ("mapred-site.xml", mapred(shape, jars)),
        ("capacity-scheduler.xml", queues()),
        ("kms-site.xml", Settings::new()),
        ("kms-acls.xml", Settings::new()),
    ] {
        if shape.has_key_server {
            settings
                .insert("hadoop.security.key.provider.path".into(), format!("kms://http@{HOST}:{KEY_SERVER_PORT}/kms"));
        }
        if shape.is_secure {
            settings.extend(shared_realm::settings());
        }
        settings.extend(shape.overrides.clone());
        settings.extend(own.clone());
        fs::write(folder.join(name), site_xml(&settings))?;
    }
    Ok(())
}

/// Hadoop's web applications are not in its jars. Empty folders are enough for WebHDFS and JMX.
pub(super) fn make_webapps(conf: &Path) -> Result<()> {
    for webapp in ["hdfs", "datanode", "static"] {
        fs::create_dir_all(conf.join("webapps").join(webapp))?;
    }
    Ok(())
}

fn core() -> Settings {
    let mut all = settings! {
        "fs.defaultFS" => Hdfs::A.uri(""),
        "hadoop.tmp.dir" => root().join("tmp").display(),
        "io.file.buffer.size" => 131072,
        "fs.s3a.endpoint" => s3::endpoint(),
        "fs.s3a.endpoint.region" => s3::REGION,
        "fs.s3a.path.style.access" => true,
        "fs.s3a.access.key" => s3::ACCESS_KEY,
        "fs.s3a.secret.key" => s3::SECRET_KEY,
    };
    all.extend(Cloud::settings());
    all
}

fn hdfs(shape: &Shape) -> Settings {
    settings! {
        "dfs.replication" => shape.datanodes.min(3),
        "dfs.block.invalidate.limit" => 100000,
        "dfs.namenode.acls.enabled" => true,
        "dfs.namenode.fs-limits.min-block-size" => 4096,
        "dfs.namenode.handler.count" => 32,
        "dfs.namenode.redundancy.considerLoad" => false,
        "dfs.namenode.safemode.extension" => 0,
    }
}

fn yarn(shape: &Shape, jars: &Path) -> Settings {
    let mut all = settings! {
        "yarn.cluster.max-application-priority" => 5,
        "yarn.resourcemanager.hostname" => HOST,
        "yarn.nodemanager.hostname" => HOST,
        "yarn.nodemanager.resource.memory-mb" => 8192,
        "yarn.nodemanager.resource.cpu-vcores" => 8,
        "yarn.nodemanager.pmem-check-enabled" => true,
        "yarn.nodemanager.vmem-check-enabled" => true,
        "yarn.nodemanager.disk-health-checker.enable" => false,
        "yarn.nodemanager.aux-services" => "mapreduce_shuffle",
        "yarn.scheduler.include-port-in-node-name" => true,
        "yarn.application.classpath" => format!("{}/conf,{}/*", root().display(), jars.display()),
        "yarn.nodemanager.admin-env" => "MALLOC_ARENA_MAX=4,AWS_EC2_METADATA_DISABLED=true",
    };
    if shape.purpose == Purpose::Test {
        // Containers are granted on heartbeats, which every test would wait a second for.
        all.extend(settings! { "yarn.resourcemanager.nodemanagers.heartbeat-interval-ms" => 250 });
        // Room for a job of 30 containers, which use little of it.
        all.extend(settings! { "yarn.nodemanager.resource.memory-mb" => 20480 });
    }
    all
}

fn mapred(shape: &Shape, jars: &Path) -> Settings {
    let flags = jvm::client_flags(shape.purpose).join(" ");
    settings! {
        "mapreduce.framework.name" => "yarn",
        "mapreduce.shuffle.port" => 0,
        "mapreduce.jobhistory.address" => format!("{HOST}:10020"),
        "mapreduce.application.classpath" => format!("{}/*", jars.display()),
        "mapreduce.admin.map.child.java.opts" => flags,
        "yarn.app.mapreduce.am.admin-command-opts" => flags,
    }
}

fn queues() -> Settings {
    settings! {
        "yarn.scheduler.capacity.root.queues" => "default,etl,narrow",
        "yarn.scheduler.capacity.root.default.capacity" => 90,
        "yarn.scheduler.capacity.root.default.user-limit-factor" => 10,
        "yarn.scheduler.capacity.root.etl.capacity" => 9,
        // Room for one master, so that a second job has to wait.
        "yarn.scheduler.capacity.root.narrow.capacity" => 1,
        "yarn.scheduler.capacity.root.narrow.maximum-am-resource-percent" => 0.01,
        "yarn.scheduler.capacity.root.etl.user-limit-factor" => 10,
        "yarn.scheduler.capacity.maximum-am-resource-percent" => 0.5,
    }
}
