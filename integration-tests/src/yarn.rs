//! What YARN knows of an application: the ResourceManager's report, and the containers on the NodeManagers.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::cluster::{Cluster, Daemon, Hdfs, RESOURCE_MANAGER_WEB_PORT};
use crate::process::{self, Signal};
use crate::wait::PATIENCE;
use crate::{OrPanic, http, poll, wait_for};

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Application {
    pub id: String,
    pub user: String,
    pub name: String,
    pub queue: String,
    pub application_type: String,
    /// Separated by commas.
    #[serde(default)]
    pub application_tags: String,
    pub priority: i32,
    /// `ACCEPTED`, `RUNNING`, `FINISHED`, `FAILED`, `KILLED`, ...
    pub state: String,
    /// `UNDEFINED`, `SUCCEEDED`, `FAILED` or `KILLED`.
    pub final_status: String,
    /// In percent.
    pub progress: f32,
    pub diagnostics: String,
}

pub fn application(id: &str) -> Result<Application> {
    Ok(serde_json::from_value(get(&format!("apps/{id}"))?["app"].take())?)
}

/// Waits for the application's last report.
pub fn ended_application(id: &str) -> Result<Application> {
    let is_going = |report: &Application| !["FINISHED", "FAILED", "KILLED"].contains(&report.state.as_str());
    let last = poll(PATIENCE, || Some(application(id)).filter(|report| !report.as_ref().is_ok_and(is_going)));
    last.with_context(|| format!("{id} did not end"))?
}

/// Any resource of the ResourceManager's REST API, below `/ws/v1/cluster/`.
pub fn get(resource: &str) -> Result<serde_json::Value> {
    let url = format!("http://{}:{RESOURCE_MANAGER_WEB_PORT}/ws/v1/cluster/{resource}", Hdfs::A.host());
    Ok(serde_json::from_slice(&http::send("GET", &url, &[])?)?)
}

/// The host of the master that runs now, if one does.
pub fn master_host(id: &str) -> Option<String> {
    let report = get(&format!("apps/{id}")).ok().filter(|report| report["app"]["state"] == "RUNNING")?;
    Some(report["app"]["amRPCAddress"].as_str()?.split_once(':')?.0.into())
}

/// A container that a NodeManager has launched. It may have ended since.
#[derive(Clone, Debug)]
pub struct Container {
    pub id: String,
    pub application: String,
    pub node: Daemon,
}

/// The containers of an application so far, in the order of their ids.
#[track_caller]
pub fn containers(application: &str) -> Vec<Container> {
    let cluster = Cluster::attach().or_panic();
    let mut found: Vec<_> = cluster.nodemanagers().flat_map(|node| containers_on(node, application.into())).collect();
    found.sort_by(|left, right| left.id.cmp(&right.id));
    found
}

#[track_caller]
pub fn living_containers(application: &str) -> Vec<Container> {
    let mut all = containers(application);
    all.retain(|container| container.pid().is_some());
    all
}

/// The master of the current attempt, once it runs.
#[track_caller]
pub fn master(application: &str) -> Container {
    wait_for("a master", || living_containers(application).into_iter().rfind(Container::is_master))
}

/// Waits for the application and for the processes of its containers.
#[track_caller]
pub fn await_end(application: &str) {
    ended_application(application).or_panic();
    wait_for("the containers to end", || living_containers(application).is_empty().then_some(()));
}

pub(crate) fn all_containers(cluster: &Cluster) -> Vec<Container> {
    cluster
        .nodemanagers()
        .flat_map(|node| names(&node.home().join("logs")).flat_map(|id| containers_on(node, id)))
        .collect()
}

impl Container {
    /// Whether it is the first of an attempt, which runs the ApplicationMaster.
    pub fn is_master(&self) -> bool {
        self.id.ends_with("_000001")
    }

    pub fn log_dir(&self) -> PathBuf {
        self.node.home().join("logs").join(&self.application).join(&self.id)
    }

    /// One of its log files, such as `stderr`. Empty until the file exists.
    pub fn log(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.log_dir().join(name)).unwrap_or_default()).into_owned()
    }

    /// The process that the NodeManager started, provided that it is still this container.
    pub fn pid(&self) -> Option<u32> {
        let private = self.node.home().join("local/nmPrivate").join(&self.application).join(&self.id);
        let pid = fs::read_to_string(private.join(format!("{}.pid", self.id))).ok()?.trim().parse().ok()?;
        fs::read_link(format!("/proc/{pid}/cwd")).ok()?.ends_with(&self.id).then_some(pid)
    }

    /// Signals every process of the container.
    pub fn signal(&self, signal: Signal) -> Result<()> {
        process::signal_group(self.pid().with_context(|| format!("{} is not running", self.id))?, signal)
    }
}

fn containers_on(node: &Daemon, application: String) -> impl Iterator<Item = Container> {
    let ids = names(&node.home().join("logs").join(&application));
    ids.map(move |id| Container { id, application: application.clone(), node: node.clone() })
}

fn names(folder: &Path) -> impl Iterator<Item = String> + use<> {
    fs::read_dir(folder).into_iter().flatten().filter_map(|entry| entry.ok()?.file_name().into_string().ok())
}
