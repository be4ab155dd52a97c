//! Two sites on separate hosts. On the gateway, [`Hdfs::A`] and [`Hdfs::B`] stand for their file systems.
//!
//! `a0` has a NameNode and the ResourceManager, and `b0` the other NameNode. The other hosts have a DataNode, and on
//! site a also a NodeManager. `a3` is alone in its rack.

use std::fs;
use std::process::Command;

use anyhow::Result;

use super::{
    BLOCK_REPORT, Daemons, NODE_MANAGER, NODE_REGISTERED, Profile, RESOURCE_MANAGER, run_in_parallel, run_quietly,
};
use crate::cluster::network::{self, DATANODE_PORT, GATEWAY, HOSTS, Network};
use crate::cluster::site::{Settings, settings};
use crate::cluster::{DATANODE, Hdfs, NAMENODE, make_shared_directories};
use crate::{OrPanic, Tool};

pub struct Hosts {
    pub daemons: Daemons,
}

impl Hosts {
    /// The hosts with a NodeManager. They are also site a's DataNodes.
    pub const NODES: [&str; 3] = ["a1", "a2", "a3"];
    /// Site b's DataNodes.
    pub const TARGET_NODES: [&str; 3] = ["b1", "b2", "b3"];

    /// Runs `work` on the gateway, with no host cut and no link limited.
    #[track_caller]
    pub fn on_gateway<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        network::heal().and_then(|()| network::limit_link(None)).or_panic();
        self.network().on(GATEWAY, work).or_panic()
    }

    /// Runs a program on any host, as a client.
    pub fn run(&self, host: &str, command: &mut Command) -> Result<()> {
        command.env("HADOOP_CONF_DIR", self.daemons.client_conf()).env("HADOOP_CLIENT_OPTS", self.hosts_flag());
        self.network().on(host, || crate::process::run(command))?
    }

    /// `hadoop jar dist/rdistcp.jar` on the gateway.
    pub fn jar(&self) -> Tool {
        Tool::jar().env("HADOOP_CLIENT_OPTS", self.hosts_flag())
    }

    fn network(&self) -> Network {
        Network { folder: self.daemons.path("network") }
    }

    fn hosts_flag(&self) -> String {
        format!("-Djdk.net.hosts.file={}", self.network().hosts_file().display())
    }

    fn java(&self, name: &str, class: &str) -> Result<Command> {
        let mut command = self.daemons.java(name)?;
        command.args([&self.hosts_flag(), class]);
        Ok(command)
    }

    /// The daemon is named `<kind>-<host>`.
    fn launch(&self, kind: &str, host: &str, class: &str) -> Result<()> {
        let name = format!("{kind}-{host}");
        self.network().on(host, || self.daemons.launch(&name, &mut self.java(&name, class)?))?
    }

    fn start_hdfs(&self, host: &str, nodes: [&str; 3]) -> Result<()> {
        let format = || run_quietly(self.java(&format!("nn-{host}"), NAMENODE)?.arg("-format"), &self.daemons.home);
        self.network().on(host, format)??;
        self.launch("nn", host, NAMENODE)?;
        nodes.iter().try_for_each(|node| self.launch("dn", node, DATANODE))?;
        nodes.iter().try_for_each(|node| self.daemons.await_log(&format!("dn-{node}"), BLOCK_REPORT, 1))
    }

    fn start_yarn(&self) -> Result<()> {
        self.launch("rm", "a0", RESOURCE_MANAGER)?;
        Self::NODES.iter().try_for_each(|node| self.launch("nm", node, NODE_MANAGER))?;
        Self::NODES.iter().try_for_each(|node| self.daemons.await_log(&format!("nm-{node}"), NODE_REGISTERED, 1))
    }

    /// Every port is fixed, so that a firewall can tell Hadoop's from a master's.
    fn settings(&self, host: &str) -> Settings {
        let (namenode, hdfs) = if host.starts_with('b') { ("b0", Hdfs::B) } else { ("a0", Hdfs::A) };
        settings! {
            "fs.defaultFS" => format!("hdfs://{namenode}:{}", hdfs.rpc_port),
            "net.topology.node.switch.mapping.impl" => "org.apache.hadoop.net.TableMapping",
            "net.topology.table.file.name" => self.daemons.path("racks").display(),
            "dfs.namenode.acls.enabled" => true,
            "dfs.namenode.http-address" => format!("{namenode}:{}", hdfs.web_port),
            "dfs.client.socket-timeout" => 10_000,
            "dfs.datanode.hostname" => host,
            "dfs.datanode.address" => format!("{host}:{DATANODE_PORT}"),
            "dfs.datanode.http.address" => format!("{host}:9864"),
            "dfs.datanode.ipc.address" => format!("{host}:9867"),
            "yarn.resourcemanager.hostname" => "a0",
            "yarn.am.liveness-monitor.expiry-interval-ms" => 60_000,
            "yarn.nodemanager.hostname" => host,
            "yarn.nodemanager.address" => format!("{host}:8041"),
        }
    }
}

impl Profile for Hosts {
    const NAME: &str = "hosts";

    fn of(daemons: Daemons) -> Self {
        Hosts { daemons }
    }

    fn boot(&self) -> Result<()> {
        self.network().make()?;
        let rack = |host: &str| {
            format!("{host} /rack{n}\n{} /rack{n}\n", network::address(host), n = 1 + u8::from(host == "a3"))
        };
        fs::write(self.daemons.path("racks"), HOSTS.map(rack).concat())?;
        self.daemons.configure("client", &[&self.settings(GATEWAY)])?;
        let datanodes = [Self::NODES, Self::TARGET_NODES].concat();
        for (kind, hosts) in [("nn", &["a0", "b0"][..]), ("rm", &["a0"]), ("dn", &datanodes), ("nm", &Self::NODES)] {
            hosts
                .iter()
                .try_for_each(|host| self.daemons.configure(&format!("{kind}-{host}"), &[&self.settings(host)]))?;
        }
        let (site_a, site_b) = (|| self.start_hdfs("a0", Self::NODES), || self.start_hdfs("b0", Self::TARGET_NODES));
        run_in_parallel(&[&site_a, &site_b, &|| self.start_yarn()])?;
        self.network().on(GATEWAY, make_shared_directories)?
    }

    fn stop(&self) -> Result<()> {
        self.daemons.stop().and(self.network().remove())
    }
}
