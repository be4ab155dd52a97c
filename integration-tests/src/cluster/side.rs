//! A small HDFS beside the shared cluster, for tests that need another release or other settings.

use std::fs::{self, File};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use tempfile::TempDir;

use super::site::{self, Settings, settings};
use super::{HOST, Hdfs, Purpose, RELEASE, installation, jvm};
use crate::content::site_xml;
use crate::process::{self, Signal};
use crate::{Cluster, OrPanic, wait_for};

/// Its daemons share one folder, one configuration and one log, and end when it is dropped. It panics on errors.
#[derive(Debug)]
pub struct SideCluster {
    home: TempDir,
    jars: PathBuf,
    daemons: Vec<Child>,
}

impl SideCluster {
    /// `own` settings go into every site file, and into `ssl-server.xml`.
    pub fn configure(release: &str, own: &[(impl ToString, impl ToString)]) -> Self {
        // These JVMs use the shared cluster's hosts file.
        Cluster::attach().or_panic();
        let (home, any_port) = (TempDir::new().or_panic(), format!("{HOST}:0"));
        let mut all = settings! {
            "hadoop.tmp.dir" => home.path().display(),
            "dfs.replication" => 1,
            "dfs.heartbeat.interval" => 1,
            "dfs.namenode.acls.enabled" => true,
            "dfs.namenode.fs-limits.min-block-size" => 4096,
            "dfs.datanode.hostname" => HOST,
            "dfs.datanode.address" => any_port,
            "dfs.datanode.http.address" => any_port,
            "dfs.datanode.https.address" => any_port,
            "dfs.datanode.ipc.address" => any_port,
        };
        all.extend(own.iter().map(|(key, value)| (key.to_string(), value.to_string())));
        for name in ["core-site.xml", "hdfs-site.xml", "ssl-server.xml"] {
            fs::write(home.path().join(name), site_xml(&all)).or_panic();
        }
        fs::write(home.path().join("log4j.properties"), site::LOG4J).or_panic();
        // JMX caches its answers for this many seconds.
        fs::write(home.path().join("hadoop-metrics2.properties"), "namenode.period=1\n").or_panic();
        site::make_webapps(home.path()).or_panic();
        Self { home, jars: installation::jars(release).or_panic(), daemons: Vec::new() }
    }

    /// Starts a NameNode and a DataNode, which a sandbox calls `own`. `{port}` in a key stands for the RPC port.
    pub fn own_hdfs(own: &[(&str, &str)]) -> (Hdfs, Self) {
        let [rpc_port, web_port] = free_ports();
        let hdfs = Hdfs { name: "own", rpc_port, web_port, release: RELEASE };
        let (uri, web) = (hdfs.uri(""), format!("{HOST}:{web_port}"));
        let all = [&[("fs.defaultFS", uri.as_str()), ("dfs.namenode.http-address", &web)], own].concat();
        let all: Vec<_> =
            all.iter().map(|(key, value)| (key.replace("{port}", &rpc_port.to_string()), value)).collect();
        let mut daemons = Self::configure(RELEASE, &all);
        daemons.start_pair();
        (hdfs, daemons)
    }

    /// The daemons' working directory.
    pub fn home(&self) -> &Path {
        self.home.path()
    }

    /// Formats and starts one NameNode and one DataNode, and waits until they serve.
    pub fn start_pair(&mut self) {
        self.run(super::NAMENODE, &["-format"]);
        self.start(super::NAMENODE, &[]);
        self.start(super::DATANODE, &[]);
        self.await_block_reports(1);
    }

    /// Runs a main class to its end, and requires it to succeed.
    #[track_caller]
    pub fn run(&self, class: &str, args: &[&str]) {
        assert!(self.java(class, args).status().or_panic().success(), "{class} failed:\n{}", self.log());
    }

    pub fn start(&mut self, class: &str, args: &[&str]) {
        self.daemons.push(self.java(class, args).spawn().or_panic());
    }

    /// Signals the daemon that was started last, which in a pair is the DataNode.
    pub fn signal_last(&self, signal: Signal) {
        process::signal(self.daemons.last().expect("a daemon runs").id(), signal).or_panic();
    }

    /// Each DataNode reports once to each NameNode, after which it is given blocks.
    #[track_caller]
    pub fn await_block_reports(&mut self, count: usize) {
        wait_for("the first block reports", || {
            let all_run = self.daemons.iter_mut().all(|daemon| daemon.try_wait().or_panic().is_none());
            assert!(all_run, "a daemon stopped:\n{}", self.log());
            (self.log().matches("Successfully sent block report").count() >= count).then_some(())
        });
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.home().join("log")).or_panic()).into_owned()
    }

    fn java(&self, class: &str, args: &[&str]) -> Command {
        let log = File::options().create(true).append(true).open(self.home().join("log")).or_panic();
        let mut command = jvm::daemon_command(Purpose::Test, self.home(), &self.jars, log).or_panic();
        command.arg(class).args(args).current_dir(self.home());
        command
    }
}

impl Drop for SideCluster {
    fn drop(&mut self) {
        for daemon in &mut self.daemons {
            let _ = daemon.kill().and_then(|()| daemon.wait());
        }
    }
}

/// Different loopback ports that are free now.
pub fn free_ports<const N: usize>() -> [u16; N] {
    let listeners = [(); N].map(|()| TcpListener::bind((HOST, 0)).or_panic());
    listeners.map(|listener| listener.local_addr().or_panic().port())
}
