//! Small clusters beside the shared one, each with its own YARN: with Kerberos, highly available, or on many hosts.
//!
//! They borrow the shared cluster's scripts and hosts file, and keep their state in `target/cluster-<name>`.

mod high_availability;
mod hosts;
mod other_realm;
mod realm;
mod secure;
pub(super) mod shared_realm;

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};
use std::{panic, thread};

use anyhow::{Context, Result, ensure};

pub use self::high_availability::HighAvailability;
pub use self::hosts::Hosts;
pub use self::other_realm::OtherRealm;
pub use self::secure::Secure;
use super::site::{self, Settings, settings};
use super::topology::{NODE_MANAGER, RESOURCE_MANAGER};
use super::{HOST, Purpose, RELEASE, installation, jvm};
use crate::content::site_xml;
use crate::process::{self, PidFile, Signal};
use crate::wait::PATIENCE;
use crate::{Cluster, paths, poll};

pub const FAILOVER_PROXY_PROVIDER: &str = "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider";
/// A DataNode logs this once it serves.
const BLOCK_REPORT: &str = "Successfully sent block report";
/// A NodeManager logs this once it serves.
const NODE_REGISTERED: &str = "Registered with ResourceManager";
const SITE_FILES: [&str; 8] =
    ["core-site", "hdfs-site", "yarn-site", "mapred-site", "capacity-scheduler", "kms-site", "kms-acls", "ssl-server"];

/// The daemons of one profile, by name. They outlive this handle.
#[derive(Clone, Debug)]
pub struct Daemons {
    home: PathBuf,
}

pub trait Profile: Sized {
    const NAME: &str;

    fn of(daemons: Daemons) -> Self;

    /// Starts every daemon in an empty home, and waits until all serve.
    fn boot(&self) -> Result<()>;

    /// Ends its processes, and keeps their logs.
    fn stop(&self) -> Result<()> {
        Self::daemons().stop()
    }

    /// A second checkout shares a cluster by linking to its home.
    fn daemons() -> Daemons {
        let own = paths::target().join(format!("cluster-{}", Self::NAME));
        Daemons { home: fs::read_link(&own).unwrap_or(own) }
    }

    /// Replaces any earlier cluster of this profile. A failed start keeps its logs, but no processes.
    fn up() -> Result<Self> {
        Cluster::attach()?;
        Self::down()?;
        let (profile, daemons) = (Self::of(Self::daemons()), Self::daemons());
        fs::create_dir_all(&daemons.home)?;
        profile.boot().or_else(|error| profile.stop().and(Err(error)))?;
        Ok(profile)
    }

    fn down() -> Result<()> {
        let daemons = Self::daemons();
        Self::of(daemons.clone()).stop()?;
        if daemons.home.exists() { Ok(fs::remove_dir_all(&daemons.home)?) } else { Ok(()) }
    }

    /// The cluster that is up, or else a new one, which is stopped when the loan is dropped.
    fn borrow() -> Result<Loan<Self>> {
        let daemons = Self::daemons();
        Ok(match daemons.running().is_empty() {
            true => Loan { profile: Self::up()?, is_owned: true },
            false => Loan { profile: Self::of(daemons), is_owned: false },
        })
    }
}

pub struct Loan<P: Profile> {
    pub profile: P,
    is_owned: bool,
}

impl<P: Profile> std::borrow::Borrow<P> for Loan<P> {
    fn borrow(&self) -> &P {
        &self.profile
    }
}

impl<P: Profile> Drop for Loan<P> {
    fn drop(&mut self) {
        if let Some(Err(error)) = self.is_owned.then(|| self.profile.stop()) {
            eprintln!("warning: {error:#}");
        }
    }
}

impl Daemons {
    pub fn path(&self, relative: &str) -> PathBuf {
        self.home.join(relative)
    }

    /// The clients' `HADOOP_CONF_DIR`.
    pub fn client_conf(&self) -> PathBuf {
        self.path("client")
    }

    /// What the daemon has printed since it last started.
    pub fn log(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.path(name).join("log")).unwrap_or_default()).into_owned()
    }

    pub fn running(&self) -> Vec<String> {
        let names = fs::read_dir(&self.home).into_iter().flatten().flatten();
        names.map(|entry| entry.file_name().display().to_string()).filter(|name| self.pid(name).is_some()).collect()
    }

    pub fn signal(&self, name: &str, signal: Signal) -> Result<()> {
        process::signal(self.pid(name).with_context(|| format!("{name} is not running"))?, signal)
    }

    pub fn kill(&self, name: &str) -> Result<()> {
        self.signal(name, Signal::SIGKILL)?;
        let ended = poll(Duration::from_secs(15), || self.pid(name).is_none().then_some(()));
        ended.with_context(|| format!("{name} did not end"))
    }

    /// Waits until the daemon's log has `text` so many times.
    pub fn await_log(&self, name: &str, text: &str, times: usize) -> Result<()> {
        let (deadline, log) = (Instant::now() + PATIENCE, self.path(name).join("log"));
        while self.log(name).matches(text).count() < times {
            ensure!(self.pid(name).is_some(), "{name} stopped; see {}", log.display());
            ensure!(Instant::now() < deadline, "{name} never logged {text:?}; see {}", log.display());
            thread::sleep(Duration::from_millis(200));
        }
        Ok(())
    }

    fn pid(&self, name: &str) -> Option<u32> {
        self.pid_file(name).running_pid()
    }

    fn pid_file(&self, name: &str) -> PidFile {
        PidFile { path: self.path(name).join("pid"), argument: self.path(name) }
    }

    /// Containers outlive a killed NodeManager, so they are found by their working directories.
    fn stop(&self) -> Result<()> {
        self.running().iter().try_for_each(|name| self.kill(name))?;
        let containers = process::working_below(&self.path("nm/nm-local-dir/usercache"));
        containers.into_iter().try_for_each(|pid| process::signal(pid, Signal::SIGKILL))
    }

    /// Fills the daemon's folder, which holds its configuration and its data. Later layers override earlier ones.
    fn configure(&self, name: &str, layers: &[&Settings]) -> Result<()> {
        let (folder, any_port) = (self.path(name), format!("{HOST}:0"));
        let mut all = settings! {
            "hadoop.tmp.dir" => folder.display(),
            "dfs.replication" => 1,
            "dfs.heartbeat.interval" => 1,
            "dfs.namenode.fs-limits.min-block-size" => 4096,
            "dfs.namenode.redundancy.considerLoad" => false,
            "dfs.namenode.safemode.extension" => 0,
            "dfs.datanode.hostname" => "localhost",
            "dfs.datanode.address" => any_port,
            "dfs.datanode.http.address" => any_port,
            "dfs.datanode.https.address" => any_port,
            "dfs.datanode.ipc.address" => any_port,
            "mapreduce.framework.name" => "yarn",
            "yarn.nodemanager.hostname" => "localhost",
            "yarn.nodemanager.localizer.address" => any_port,
            "yarn.nodemanager.webapp.address" => any_port,
            "yarn.nodemanager.log-dirs" => folder.join("logs").display(),
            "yarn.nodemanager.resource.memory-mb" => 32768,
            "yarn.nodemanager.disk-health-checker.enable" => false,
            "yarn.nodemanager.admin-env" => "MALLOC_ARENA_MAX=4,AWS_EC2_METADATA_DISABLED=true",
            "yarn.resourcemanager.connect.retry-interval.ms" => 500,
            "yarn.resourcemanager.nodemanagers.heartbeat-interval-ms" => 250,
            "yarn.scheduler.capacity.root.queues" => "default",
            "yarn.scheduler.capacity.root.default.capacity" => 100,
            "yarn.scheduler.capacity.maximum-am-resource-percent" => 0.5,
        };
        layers.iter().for_each(|&layer| all.extend(layer.clone()));
        site::make_webapps(&folder)?;
        for file in SITE_FILES {
            fs::write(folder.join(format!("{file}.xml")), site_xml(&all))?;
        }
        Ok(fs::write(folder.join("log4j.properties"), site::LOG4J)?)
    }

    /// A daemon's command line, up to its main class.
    fn java(&self, name: &str) -> Result<Command> {
        let (folder, jars) = (self.path(name), installation::jars(RELEASE)?);
        let mut command = jvm::daemon_command(Purpose::Test, &folder, &jars, File::create(folder.join("log"))?)?;
        command.current_dir(folder);
        Ok(command)
    }

    /// One of the command's arguments must start with the daemon's folder.
    fn launch(&self, name: &str, command: &mut Command) -> Result<()> {
        self.pid_file(name).record(command.process_group(0).spawn().with_context(|| format!("cannot start {name}"))?)
    }
}

/// The addresses of one ResourceManager, from `first_port` up. `suffix` is empty, or a dot and its id.
fn resource_manager_addresses(suffix: &str, first_port: u16) -> Settings {
    let services = ["address", "scheduler.address", "resource-tracker.address", "admin.address", "webapp.address"];
    let address = |(service, port)| (format!("yarn.resourcemanager.{service}{suffix}"), format!("localhost:{port}"));
    services.into_iter().zip(first_port..).map(address).collect()
}

/// Runs a program to its end, and shows its output only if it fails.
fn run_quietly(command: &mut Command, folder: &Path) -> Result<()> {
    let output = command.current_dir(folder).output().with_context(|| format!("cannot run {command:?}"))?;
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    ensure!(output.status.success(), "{command:?} failed in {}:\n{text}", folder.display());
    Ok(())
}

/// Runs all steps at once, and waits for each.
fn run_in_parallel(steps: &[&(dyn Fn() -> Result<()> + Sync)]) -> Result<()> {
    thread::scope(|scope| {
        let threads: Vec<_> = steps.iter().map(|step| scope.spawn(step)).collect();
        threads.into_iter().try_for_each(|thread| thread.join().unwrap_or_else(|cause| panic::resume_unwind(cause)))
    })
}
