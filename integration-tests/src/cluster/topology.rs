//! Which daemons there are, and where they listen.

use anyhow::{Context, Result};
use serde_json::Value;

use super::site::{Settings, settings};
use super::{Purpose, Shape, network, root};
use crate::clouds::Cloud;
use crate::{http, process};

pub const HOST: &str = "127.0.0.1";
pub const RESOURCE_MANAGER_WEB_PORT: u16 = 8088;
pub const KEY_SERVER_PORT: u16 = 9600;

/// The Hadoop release of YARN and of the command-line clients.
pub const RELEASE: &str = "3.4.1";

pub const NAMENODE: &str = "org.apache.hadoop.hdfs.server.namenode.NameNode";
pub const DATANODE: &str = "org.apache.hadoop.hdfs.server.datanode.DataNode";
pub(super) const RESOURCE_MANAGER: &str = "org.apache.hadoop.yarn.server.resourcemanager.ResourceManager";
pub(super) const NODE_MANAGER: &str = "org.apache.hadoop.yarn.server.nodemanager.NodeManager";
pub(super) const KEY_SERVER: &str = "org.apache.hadoop.crypto.key.kms.server.KMSWebServer";

/// One HDFS cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hdfs {
    pub name: &'static str,
    pub rpc_port: u16,
    pub web_port: u16,
    pub release: &'static str,
}

impl Hdfs {
    /// The default file system.
    pub const A: Self = Self { name: "a", rpc_port: 8020, web_port: 9870, release: RELEASE };
    pub const B: Self = Self { name: "b", rpc_port: 8021, web_port: 9871, release: RELEASE };
    pub const ALL: [Self; 2] = [Self::A, Self::B];

    /// The NameNode's host. On the gateway, `A` and `B` stand for the sites of [`super::profiles::Hosts`].
    pub fn host(self) -> String {
        if network::is_on_gateway() { format!("{}0", self.name) } else { HOST.into() }
    }

    pub fn uri(self, path: &str) -> String {
        format!("hdfs://{}:{}{path}", self.host(), self.rpc_port)
    }

    pub fn web_uri(self, path: &str) -> String {
        format!("webhdfs://{}:{}{path}", self.host(), self.web_port)
    }

    /// Turns the NameNode's log lines for each call on or off. They are on at first.
    pub fn log_calls(self, is_on: bool) -> Result<()> {
        let level = if is_on { "INFO" } else { "WARN" };
        for logger in ["server.namenode.FSNamesystem.audit", "StateChange"] {
            let query = format!("log=org.apache.hadoop.hdfs.{logger}&level={level}&user.name={}", process::user_name());
            http::send("GET", &format!("http://{HOST}:{}/logLevel?{query}", self.web_port), &[])?;
        }
        Ok(())
    }

    /// One of the NameNode's JMX beans, such as `FSNamesystemState`.
    pub fn bean(self, name: &str) -> Result<Value> {
        let mut reply = http::get_json(self.web_port, &format!("/jmx?qry=Hadoop:service=NameNode,name={name}"))?;
        reply.pointer_mut("/beans/0").map(Value::take).with_context(|| format!("NameNode {} has no {name}", self.name))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    NameNode(Hdfs),
    DataNode { hdfs: Hdfs, port: u16, is_archive: bool },
    ResourceManager,
    NodeManager { port: u16 },
    KeyServer,
    Minio,
    Emulator(Cloud),
}

/// The names and roles of a cluster's daemons: `nn-a`, `dn-a1`, ..., `rm`, `nm1`, ..., `minio`, ...
pub(super) fn daemons(shape: &Shape) -> Vec<(String, Role)> {
    let mut daemons = Vec::new();
    for hdfs in Hdfs::ALL {
        daemons.push((format!("nn-{}", hdfs.name), Role::NameNode(hdfs)));
        let archives = if hdfs == Hdfs::B { shape.archive_datanodes } else { 0 };
        for n in 1..=shape.datanodes + archives {
            let port = hdfs.rpc_port + 11000 + 10 * n;
            daemons
                .push((format!("dn-{}{n}", hdfs.name), Role::DataNode { hdfs, port, is_archive: n > shape.datanodes }));
        }
    }
    daemons.push(("rm".into(), Role::ResourceManager));
    daemons.extend((1..=shape.nodemanagers).map(|n| (format!("nm{n}"), Role::NodeManager { port: 18040 + n })));
    daemons.extend(shape.has_key_server.then(|| ("kms".into(), Role::KeyServer)));
    if !shape.is_hadoop_only {
        daemons.push(("minio".into(), Role::Minio));
        daemons.extend(Cloud::BOTH.map(|cloud| (cloud.daemon().into(), Role::Emulator(cloud))));
    }
    daemons
}

impl Role {
    pub(super) fn release(self) -> &'static str {
        match self {
            Self::NameNode(hdfs) | Self::DataNode { hdfs, .. } => hdfs.release,
            Self::KeyServer => "kms-server",
            Self::ResourceManager | Self::NodeManager { .. } | Self::Minio | Self::Emulator(_) => RELEASE,
        }
    }

    /// `None` for a daemon that is no JVM.
    pub(super) fn main_class(self) -> Option<&'static str> {
        Some(match self {
            Self::NameNode(_) => NAMENODE,
            Self::DataNode { .. } => DATANODE,
            Self::ResourceManager => RESOURCE_MANAGER,
            Self::NodeManager { .. } => NODE_MANAGER,
            Self::KeyServer => KEY_SERVER,
            Self::Minio | Self::Emulator(_) => return None,
        })
    }

    /// The settings that only the daemon `name` gets.
    pub(super) fn settings(self, name: &str, purpose: Purpose) -> Settings {
        let home = root().join(name).display().to_string();
        let any_port = format!("{HOST}:0");
        let mut all = match self {
            Self::NameNode(hdfs) => settings! {
                "fs.defaultFS" => hdfs.uri(""),
                "dfs.namenode.http-address" => format!("{HOST}:{}", hdfs.web_port),
                "dfs.namenode.name.dir" => format!("file://{home}/data"),
            },
            Self::DataNode { hdfs, port, is_archive } => {
                let storage_type = if is_archive { "ARCHIVE" } else { "DISK" };
                let mut all = settings! {
                    "fs.defaultFS" => hdfs.uri(""),
                    "dfs.datanode.data.dir" => format!("[{storage_type}]file://{home}/data"),
                    "dfs.datanode.hostname" => HOST,
                    "dfs.datanode.address" => format!("{HOST}:{port}"),
                    "dfs.datanode.http.address" => any_port,
                    "dfs.datanode.ipc.address" => any_port,
                };
                if purpose == Purpose::Test {
                    // Otherwise a file written over WebHDFS often sleeps 400 ms before it is closed.
                    all.extend(settings! {
                        "dfs.client.block.write.locateFollowingBlock.initial.delay.ms" => 5,
                        "dfs.client.block.write.locateFollowingBlock.retries" => 13,
                    });
                }
                all
            }
            Self::KeyServer => settings! {
                "hadoop.kms.http.host" => HOST,
                "hadoop.kms.http.port" => KEY_SERVER_PORT,
                "hadoop.kms.key.provider.uri" => format!("jceks://file@{home}/keys.jceks"),
                "default.key.acl.MANAGEMENT" => "*",
                "default.key.acl.GENERATE_EEK" => "*",
                "default.key.acl.DECRYPT_EEK" => "*",
                "default.key.acl.READ" => "*",
            },
            Self::ResourceManager | Self::Minio | Self::Emulator(_) => Settings::new(),
            Self::NodeManager { port } => settings! {
                "yarn.nodemanager.address" => format!("{HOST}:{port}"),
                "yarn.nodemanager.localizer.address" => any_port,
                "yarn.nodemanager.webapp.address" => any_port,
                "yarn.nodemanager.local-dirs" => format!("{home}/local"),
                "yarn.nodemanager.log-dirs" => format!("{home}/logs"),
            },
        };
        if let (Self::NameNode(hdfs) | Self::DataNode { hdfs, .. }, Purpose::Bench) = (self, purpose) {
            // DataNodes report to a port of their own, which the benchmark's slow link does not delay.
            all.extend(settings! { "dfs.namenode.servicerpc-address" => format!("{HOST}:{}", hdfs.rpc_port + 2) });
        }
        all
    }
}
