//! Real Hadoop on loopback: two HDFS clusters, YARN and three object stores, one process each, with its state in `target/cluster`.
//!
//! Only MapReduce's shuffle and master ports listen on every interface, since Hadoop has no setting for them.

mod daemon;
mod emulators;
mod installation;
mod jvm;
mod minio;
pub mod network;
pub mod profiles;
mod readiness;
mod shape;
mod side;
mod site;
mod topology;

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use anyhow::{Context, Result, ensure};

pub use self::daemon::Daemon;
pub use self::installation::{jars, quote};
use self::profiles::{Hosts, Profile, shared_realm};
pub use self::shape::{Purpose, Shape};
pub use self::side::{SideCluster, free_ports};
pub use self::site::Settings;
pub use self::topology::{DATANODE, HOST, Hdfs, NAMENODE, RELEASE, RESOURCE_MANAGER_WEB_PORT, Role};
use crate::process::{self, Signal};
use crate::wait::PATIENCE;
use crate::{paths, poll, yarn};

const SHAPE_FILE: &str = "shape.json";
const STOP_LIMIT: Duration = Duration::from_secs(15);
const READINESS_INTERVAL: Duration = Duration::from_millis(500);

/// A handle on the checkout's one cluster. Dropping it leaves the daemons running.
#[derive(Clone, Debug)]
pub struct Cluster {
    shape: Shape,
    daemons: Vec<Daemon>,
}

impl Cluster {
    /// Replaces any earlier cluster by one with empty file systems, and waits until it serves.
    pub fn up(shape: Shape) -> Result<Self> {
        Self::down()?;
        let cluster = Self::new(shape);
        // A failed start keeps its logs, but no processes.
        cluster.boot().or_else(|error| cluster.stop().and(Err(error)))?;
        Ok(cluster)
    }

    /// The cluster that is up. Some of its daemons may have been killed.
    pub fn attach() -> Result<Self> {
        let running = Self::recorded().filter(|cluster| cluster.daemons.iter().any(|daemon| daemon.pid().is_some()));
        running.context("the cluster is not up: use `cargo xtask test`, or `cargo xtask cluster up` first")
    }

    /// Stops the cluster, if there is one, and removes its state.
    pub fn down() -> Result<()> {
        if let Some(cluster) = Self::recorded() {
            cluster.stop()?;
        }
        if root().exists() {
            fs::remove_dir_all(root()).with_context(|| format!("cannot remove {}", root().display()))?;
        }
        Ok(())
    }

    pub fn shape(&self) -> &Shape {
        &self.shape
    }

    pub fn daemons(&self) -> &[Daemon] {
        &self.daemons
    }

    pub fn nodemanagers(&self) -> impl Iterator<Item = &Daemon> {
        self.daemons.iter().filter(|daemon| matches!(daemon.role, Role::NodeManager { .. }))
    }

    pub fn daemon(&self, name: &str) -> Result<&Daemon> {
        self.daemons.iter().find(|daemon| daemon.name == name).with_context(|| {
            let names: Vec<_> = self.daemons.iter().map(|daemon| daemon.name.as_str()).collect();
            format!("there is no daemon {name}, only {}", names.join(", "))
        })
    }

    /// Ends one daemon as a crash would.
    pub fn kill(&self, name: &str) -> Result<()> {
        let daemon = self.daemon(name)?;
        process::signal(daemon.pid().with_context(|| format!("{name} is not running"))?, Signal::SIGKILL)?;
        poll(STOP_LIMIT, || daemon.pid().is_none().then_some(())).with_context(|| format!("{name} did not end"))
    }

    /// Starts one daemon again on its old data, and waits until it serves.
    pub fn start(&self, name: &str) -> Result<()> {
        self.start_and_await(std::slice::from_ref(self.daemon(name)?))
    }

    /// Starts every daemon that is not running, and waits until all serve.
    pub fn start_all(&self) -> Result<()> {
        self.start_and_await(&self.daemons)
    }

    /// A command in a client's environment. `hadoop`, `hdfs` and `yarn` are on its `PATH`.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut path = root().join("bin").into_os_string();
        path.push(":");
        path.push(env::var_os("PATH").unwrap_or_default());
        let mut command = Command::new(program);
        set_environment(command.env("PATH", path));
        command
    }

    /// The line that gives a shell the same environment.
    pub fn shell_exports(&self) -> String {
        let [bin, conf] = [root().join("bin"), conf_dir()].map(|path| quote(&path.to_string_lossy()));
        let tickets =
            self.shape.is_secure.then(|| format!(" KRB5CCNAME={}", quote(&shared_realm::tickets().to_string_lossy())));
        let tickets = tickets.unwrap_or_default();
        format!(r#"export PATH={bin}:"$PATH" HADOOP_CONF_DIR={conf} AWS_EC2_METADATA_DISABLED=true{tickets}"#)
    }

    fn new(shape: Shape) -> Self {
        let daemons = topology::daemons(&shape).into_iter().map(|(name, role)| Daemon { name, role }).collect();
        Self { shape, daemons }
    }

    fn recorded() -> Option<Self> {
        serde_json::from_slice(&fs::read(root().join(SHAPE_FILE)).ok()?).ok().map(Self::new)
    }

    fn boot(&self) -> Result<()> {
        let jars = installation::jars(RELEASE)?;
        installation::write(&jars, self.shape.purpose)?;
        site::write(&conf_dir(), &self.shape, &jars, &Settings::new())?;
        fs::write(root().join(SHAPE_FILE), serde_json::to_vec(&self.shape)?)?;
        self.daemons.iter().try_for_each(|daemon| daemon.configure(&self.shape))?;
        if self.shape.is_secure {
            shared_realm::start()?;
        }
        self.format_namenodes()?;
        self.start_all()?;
        make_shared_directories()
    }

    fn format_namenodes(&self) -> Result<()> {
        let mut formatting = Vec::new();
        for daemon in self.daemons.iter().filter(|daemon| matches!(daemon.role, Role::NameNode(_))) {
            formatting.push((daemon, daemon.spawn(&self.shape, &["-format", "-nonInteractive"])?));
        }
        for (daemon, mut child) in formatting {
            ensure!(child.wait()?.success(), "formatting {} failed; see {}", daemon.name, daemon.log().display());
        }
        Ok(())
    }

    fn start_and_await(&self, daemons: &[Daemon]) -> Result<()> {
        for daemon in daemons.iter().filter(|daemon| daemon.pid().is_none()) {
            daemon.launch(&self.shape)?;
        }
        let deadline = Instant::now() + PATIENCE;
        for awaited in daemons {
            while !(awaited.pid().is_some() && readiness::is_ready(awaited.role)) {
                for daemon in daemons {
                    ensure!(daemon.pid().is_some(), "{} stopped; see {}", daemon.name, daemon.log().display());
                }
                ensure!(Instant::now() < deadline, "{} never got ready; see {}", awaited.name, awaited.log().display());
                thread::sleep(READINESS_INTERVAL);
            }
        }
        Ok(())
    }

    /// Nothing of a cluster is kept, so no daemon needs time to shut down.
    fn stop(&self) -> Result<()> {
        for daemon in self.daemons.iter().filter(|daemon| daemon.pid().is_some()) {
            self.kill(&daemon.name)?;
        }
        shared_realm::stop()?;
        let containers = yarn::all_containers(self);
        let mut leaders = containers.iter().filter_map(yarn::Container::pid);
        leaders.try_for_each(|leader| process::signal_group(leader, Signal::SIGKILL))
    }
}

/// The cluster's state, and its `HADOOP_HOME`. A second checkout shares a cluster by linking to this directory.
pub fn root() -> PathBuf {
    let own = paths::target().join("cluster");
    fs::read_link(&own).unwrap_or(own)
}

/// The clients' `HADOOP_CONF_DIR`.
pub fn conf_dir() -> PathBuf {
    if network::is_on_gateway() { Hosts::daemons().client_conf() } else { root().join("conf") }
}

/// Leaves out the developer's own Hadoop and cloud settings, which may point to a real cluster or account.
fn set_environment(command: &mut Command) {
    for (name, _) in env::vars_os() {
        if ["HADOOP_", "YARN_", "AWS_", "AZURE_", "GOOGLE_"]
            .iter()
            .any(|prefix| name.to_string_lossy().starts_with(prefix))
        {
            command.env_remove(name);
        }
    }
    command.env("HADOOP_CONF_DIR", conf_dir()).env("LC_ALL", "C.UTF-8").env("AWS_EC2_METADATA_DISABLED", "true");
    // Keeps the records of local jobs out of the developer's home.
    command.env("XDG_STATE_HOME", root().join("state")).env("KRB5CCNAME", shared_realm::tickets());
}

fn make_shared_directories() -> Result<()> {
    let on_default = ["/user", "/tmp/hadoop-yarn", "/tmp/hadoop-yarn/staging"].map(|path| (Hdfs::A, path));
    for (hdfs, path) in Hdfs::ALL.map(|hdfs| (hdfs, "/tmp")).into_iter().chain(on_default) {
        hdfs.call("PUT", path, "MKDIRS", &[])?;
        hdfs.call("PUT", path, "SETPERMISSION", &[("permission", "1777")])?;
    }
    Hdfs::A.call("PUT", &format!("/user/{}", process::user_name()), "MKDIRS", &[]).map(drop)
}
