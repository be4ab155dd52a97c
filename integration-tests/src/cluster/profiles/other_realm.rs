//! A name service of two NameNodes and a Router in front of it, in a realm that trusts the secure cluster's.
//!
//! They start with the first test that needs them, and end with that cluster.

use std::fs;
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::Result;

use super::realm::OTHER_SERVICE;
use super::secure::client_settings;
use super::{BLOCK_REPORT, FAILOVER_PROXY_PROVIDER, Secure, run_quietly};
use crate::cluster::site::{Settings, settings};
use crate::cluster::{Cluster, DATANODE, HOST, NAMENODE, installation};
use crate::content::site_xml;

const FEDERATION: &str = "org.apache.hadoop.hdfs.server.federation";
const NAMENODES: [(&str, u16); 2] = [("pair-1", 21022), ("pair-2", 21023)];
const ZOOKEEPER_PORT: u16 = 21181;

/// One test has the daemons at a time, since it may fail them over.
pub struct OtherRealm<'a> {
    cluster: &'a Secure,
    _turn: MutexGuard<'static, ()>,
}

impl<'a> OtherRealm<'a> {
    pub const PAIR: &'static str = "hdfs://pair";
    /// The Router serves the pair's whole name space.
    pub const ROUTER: &'static str = "hdfs://localhost:21024";

    pub fn start(cluster: &'a Secure) -> Result<Self> {
        static TURN: Mutex<()> = Mutex::new(());
        let realm = OtherRealm { cluster, _turn: TURN.lock().unwrap_or_else(PoisonError::into_inner) };
        if !cluster.daemons.path("router").exists() {
            realm.configure()?;
            realm.boot()?;
        }
        Ok(realm)
    }

    /// Kills the first NameNode, activates the second, runs `meanwhile`, and then goes back.
    pub fn fail_over<T>(&self, meanwhile: impl FnOnce() -> T) -> Result<T> {
        self.cluster.daemons.kill("pair-1")?;
        self.admin("-transitionToActive --forceactive pair-2")?;
        let result = meanwhile();
        self.start_namenode("pair-1")?;
        self.admin("-transitionToStandby pair-2")?;
        self.admin("-transitionToActive pair-1").map(|()| result)
    }

    fn admin(&self, args: &str) -> Result<()> {
        let principal = format!("-Ddfs.namenode.kerberos.principal={OTHER_SERVICE}");
        self.hadoop(&format!(
            "org.apache.hadoop.hdfs.tools.DFSHAAdmin {principal} -Dipc.client.connect.max.retries=0 {args}"
        ))
    }

    fn hadoop(&self, args: &str) -> Result<()> {
        let mut command = Cluster::attach()?.command("hadoop");
        run_quietly(command.envs(self.cluster.environment("hadoop")).args(args.split(' ')), &self.cluster.daemons.home)
    }

    fn start_namenode(&self, name: &str) -> Result<()> {
        self.cluster.start(name, NAMENODE)?;
        self.cluster.daemons.await_log(name, "processReport", 1)
    }

    fn boot(&self) -> Result<()> {
        let (cluster, daemons) = (self.cluster, &self.cluster.daemons);
        let mut zookeeper = daemons.java("zookeeper")?;
        zookeeper.args([
            "-Dzookeeper.admin.enableServer=false",
            "org.apache.zookeeper.server.ZooKeeperServerMain",
            "zoo.cfg",
        ]);
        daemons.launch("zookeeper", &mut zookeeper)?;
        run_quietly(cluster.java("pair-1")?.args([NAMENODE, "-format"]), &daemons.home)?;
        run_quietly(std::process::Command::new("cp").args(["-r", "pair-1/dfs", "pair-2/dfs"]), &daemons.home)?;
        cluster.start("pair-dn", DATANODE)?;
        super::run_in_parallel(&[&|| cluster.start("pair-1", NAMENODE), &|| cluster.start("pair-2", NAMENODE)])?;
        daemons.await_log("pair-dn", BLOCK_REPORT, 2)?;
        self.admin("-transitionToActive pair-1")?;
        let class_path = format!("{}:{}/*", daemons.path("router").display(), installation::jars("router")?.display());
        let class = format!("{FEDERATION}.router.DFSRouter");
        daemons.launch("router", cluster.java("router")?.args(["-cp", &class_path, &class]))?;
        daemons.await_log("router", "Router RPC up at", 1)?;
        self.hadoop(&format!("fs -chmod 1777 {}/", Self::PAIR))
    }

    fn configure(&self) -> Result<()> {
        let (cluster, daemons) = (self.cluster, &self.cluster.daemons);
        let router = |key: &str| format!("dfs.federation.router.{key}");
        let mut own = settings! {
            "fs.defaultFS" => Self::PAIR,
            "hadoop.security.auth_to_local" => "RULE:[1:$1] RULE:[2:$1]",
            "hadoop.proxyuser.hadoop.hosts" => "*",
            "hadoop.proxyuser.hadoop.users" => "*",
            "dfs.namenode.kerberos.principal" => OTHER_SERVICE,
            "dfs.datanode.kerberos.principal" => OTHER_SERVICE,
            "dfs.ha.tail-edits.period" => 1,
            "dfs.namenode.shared.edits.dir" => format!("file://{}", daemons.path("edits").display()),
            "zk-dt-secret-manager.zkConnectionString" => format!("{HOST}:{ZOOKEEPER_PORT}"),
            "zk-dt-secret-manager.zkAuthType" => "none",
        };
        own.extend(
            [
                ("rpc-address", Self::ROUTER.trim_start_matches("hdfs://")),
                ("keytab.file", &cluster.keytab("hadoop").display().to_string()),
                ("kerberos.principal", OTHER_SERVICE),
                ("default.nameserviceId", "pair"),
                ("monitor.namenode", "pair.pair-1,pair.pair-2"),
                ("monitor.localnamenode.enable", "false"),
                ("heartbeat.interval", "1000"),
                ("cache.ttl", "1s"),
                ("http.enable", "false"),
                ("admin.enable", "false"),
                ("safemode.enable", "false"),
                ("store.driver.class", &format!("{FEDERATION}.store.driver.impl.StateStoreFileImpl")),
                ("store.driver.file.directory", "state"),
            ]
            .map(|(key, value)| (router(key), value.into())),
        );
        for name in ["pair-1", "pair-2", "pair-dn", "router", "zookeeper"] {
            let id = settings! { "dfs.nameservice.id" => "pair", "dfs.ha.namenode.id" => name };
            daemons.configure(name, &[&client_settings(), &cluster.server_settings(), &name_service(), &own, &id])?;
            fs::write(daemons.path(name).join("ssl-client.xml"), site_xml(&cluster.trust_settings()))?;
        }
        let zookeeper = format!("dataDir=data\nclientPortAddress={HOST}\nclientPort={ZOOKEEPER_PORT}\n");
        Ok(fs::write(daemons.path("zookeeper/zoo.cfg"), zookeeper)?)
    }
}

/// The settings with which a client and the ResourceManager find the pair.
pub(super) fn name_service() -> Settings {
    let mut all = settings! {
        "dfs.nameservices" => "pair",
        "dfs.ha.namenodes.pair" => "pair-1,pair-2",
        "dfs.client.failover.proxy.provider.pair" => FAILOVER_PROXY_PROVIDER,
        "dfs.namenode.kerberos.principal.pattern" => "*",
    };
    for (name, port) in NAMENODES {
        all.insert(format!("dfs.namenode.rpc-address.pair.{name}"), format!("localhost:{port}"));
        all.insert(format!("dfs.namenode.https-address.pair.{name}"), format!("localhost:{}", port + 852));
    }
    all
}
