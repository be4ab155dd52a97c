//! Two NameNodes with a shared edits directory, and two ResourceManagers with recovery. Failover is by command.
//!
//! The queue `urgent` is entitled to most of the node, and takes it from `default` by preemption.

use std::process::Command;

use anyhow::{Context, Result};

use super::{
    BLOCK_REPORT, Daemons, FAILOVER_PROXY_PROVIDER, NODE_MANAGER, NODE_REGISTERED, Profile, RESOURCE_MANAGER,
    run_in_parallel, run_quietly,
};
use crate::cluster::site::{Settings, settings};
use crate::cluster::{Cluster, DATANODE, HOST, Hdfs, NAMENODE, RELEASE};
use crate::{Tool, http};

const STATE_STORE: &str = "org.apache.hadoop.yarn.server.resourcemanager.recovery.FileSystemRMStateStore";
/// Each with the first of its five ports. The last of them is the web server's.
const RESOURCE_MANAGERS: [(&str, u16); 2] = [("rm1", 22030), ("rm2", 22040)];

pub struct HighAvailability {
    pub daemons: Daemons,
}

impl HighAvailability {
    /// The default file system.
    pub const URI: &str = "hdfs://pair";
    pub const NAMENODES: [Hdfs; 2] = [
        Hdfs { name: "nn1", rpc_port: 22020, web_port: 22870, release: RELEASE },
        Hdfs { name: "nn2", rpc_port: 22021, web_port: 22871, release: RELEASE },
    ];

    pub fn client(&self, tool: Tool) -> Tool {
        tool.env("HADOOP_CONF_DIR", self.daemons.client_conf())
    }

    /// The active one, then the standby.
    pub fn namenodes(&self) -> Result<[Hdfs; 2]> {
        let [first, second] = Self::NAMENODES;
        Ok(if first.bean("NameNodeStatus")?["State"] == "active" { [first, second] } else { [second, first] })
    }

    /// The active one, then the standby.
    pub fn resource_managers(&self) -> Result<[&'static str; 2]> {
        let [(first, port), (second, _)] = RESOURCE_MANAGERS;
        let is_active = http::get_json(port + 4, "/ws/v1/cluster/info")?["clusterInfo"]["haState"] == "ACTIVE";
        Ok(if is_active { [first, second] } else { [second, first] })
    }

    /// The port on which a ResourceManager takes submissions.
    pub fn client_port(resource_manager: &str) -> Option<u16> {
        RESOURCE_MANAGERS.into_iter().find(|&(name, _)| name == resource_manager).map(|(_, port)| port)
    }

    /// Makes a NameNode or a ResourceManager the active one. The other must be dead, frozen or in standby.
    pub fn activate(&self, name: &str) -> Result<()> {
        let admin = if name.starts_with("nn") { "hdfs.tools.DFSHAAdmin" } else { "yarn.client.cli.RMAdminCLI" };
        let mut command = Cluster::attach()?.command("hadoop");
        // The command asks the other daemon first, which may not answer.
        let impatient =
            ["-Dha.failover-controller.cli-check.rpc-timeout.ms=4000", "-Dipc.client.connect.max.retries=0"];
        command.env("HADOOP_CONF_DIR", self.daemons.client_conf()).arg(format!("org.apache.hadoop.{admin}"));
        run_quietly(command.args(impatient).args(["-transitionToActive", "--forceactive", name]), &self.daemons.home)
    }

    /// Starts a NameNode or a ResourceManager in standby, and waits until it can take over.
    pub fn start(&self, name: &str) -> Result<()> {
        let (class, ready) = match name.starts_with("nn") {
            true => (NAMENODE, "processReport"),
            false => (RESOURCE_MANAGER, "IPC Server listener on"),
        };
        self.launch(name, class)?;
        self.daemons.await_log(name, ready, 1)
    }

    fn launch(&self, name: &str, class: &str) -> Result<()> {
        self.daemons.launch(name, self.daemons.java(name)?.arg(class))
    }

    fn start_hdfs(&self) -> Result<()> {
        run_quietly(self.daemons.java("nn1")?.args([NAMENODE, "-format"]), &self.daemons.home)?;
        // What -bootstrapStandby would fetch, without one more JVM.
        run_quietly(Command::new("cp").args(["-r", "nn1/dfs", "nn2/dfs"]), &self.daemons.home)?;
        self.launch("dn", DATANODE)?;
        run_in_parallel(&[&|| self.start("nn1"), &|| self.start("nn2")])?;
        self.daemons.await_log("dn", BLOCK_REPORT, 2)?;
        self.activate("nn1")
    }

    fn start_yarn(&self) -> Result<()> {
        run_in_parallel(&[&|| self.start("rm1"), &|| self.start("rm2")])?;
        self.activate("rm1")?;
        self.launch("nm", NODE_MANAGER)?;
        self.daemons.await_log("nm", NODE_REGISTERED, 1)
    }

    fn settings(&self) -> Settings {
        let mut all = settings! {
            "fs.defaultFS" => Self::URI,
            "dfs.nameservices" => "pair",
            "dfs.ha.namenodes.pair" => "nn1,nn2",
            "dfs.ha.tail-edits.period" => 1,
            "dfs.client.failover.proxy.provider.pair" => FAILOVER_PROXY_PROVIDER,
            "dfs.namenode.shared.edits.dir" => format!("file://{}", self.daemons.path("edits").display()),
            "yarn.resourcemanager.cluster-id" => "pair",
            "yarn.resourcemanager.ha.enabled" => true,
            "yarn.resourcemanager.ha.rm-ids" => "rm1,rm2",
            "yarn.resourcemanager.ha.automatic-failover.enabled" => false,
            "yarn.resourcemanager.recovery.enabled" => true,
            "yarn.resourcemanager.store.class" => STATE_STORE,
            "yarn.resourcemanager.fs.state-store.uri" => format!("file://{}", self.daemons.path("state").display()),
            "yarn.resourcemanager.work-preserving-recovery.scheduling-wait-ms" => 1000,
            // With these two, a master's token lapses 30 s after each roll of the key.
            "yarn.am.liveness-monitor.expiry-interval-ms" => 20_000,
            "yarn.resourcemanager.am-rm-tokens.master-key-rolling-interval-secs" => 61,
            "yarn.scheduler.maximum-allocation-mb" => 32768,
            "yarn.scheduler.capacity.root.queues" => "default,urgent",
            "yarn.scheduler.capacity.root.default.capacity" => 25,
            "yarn.scheduler.capacity.root.default.user-limit-factor" => 4,
            "yarn.scheduler.capacity.root.urgent.capacity" => 75,
            "yarn.resourcemanager.scheduler.monitor.enable" => true,
            "yarn.resourcemanager.monitor.capacity.preemption.monitoring_interval" => 500,
            "yarn.resourcemanager.monitor.capacity.preemption.max_wait_before_kill" => 1000,
            "yarn.resourcemanager.monitor.capacity.preemption.total_preemption_per_round" => 1,
            "yarn.resourcemanager.monitor.capacity.preemption.natural_termination_factor" => 1,
        };
        for Hdfs { name, rpc_port, web_port, .. } in Self::NAMENODES {
            all.insert(format!("dfs.namenode.rpc-address.pair.{name}"), format!("{HOST}:{rpc_port}"));
            all.insert(format!("dfs.namenode.http-address.pair.{name}"), format!("{HOST}:{web_port}"));
        }
        for (name, port) in RESOURCE_MANAGERS {
            all.insert(format!("yarn.resourcemanager.hostname.{name}"), "localhost".into());
            all.extend(super::resource_manager_addresses(&format!(".{name}"), port));
        }
        all
    }
}

impl Profile for HighAvailability {
    const NAME: &str = "ha";

    fn of(daemons: Daemons) -> Self {
        HighAvailability { daemons }
    }

    fn boot(&self) -> Result<()> {
        for name in ["client", "nn1", "nn2", "dn", "rm1", "rm2", "nm"] {
            let own = match &name[..2] {
                "nn" => settings! { "dfs.ha.namenode.id" => name },
                "rm" => settings! { "yarn.resourcemanager.ha.id" => name },
                _ => Settings::new(),
            };
            self.daemons
                .configure(name, &[&self.settings(), &own])
                .with_context(|| format!("cannot configure {name}"))?;
        }
        run_in_parallel(&[&|| self.start_hdfs(), &|| self.start_yarn()])
    }
}
