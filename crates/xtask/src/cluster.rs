//! `cargo xtask cluster`, and the cluster that other tasks borrow.

use std::io::{self, Write};

use anyhow::{Result, ensure};
use clap::{Args, Subcommand, value_parser};
use integration_tests::Cluster;
use integration_tests::cluster::{Shape, root};

use crate::profile::{self, Step};

#[derive(Subcommand)]
pub enum Action {
    /// Start a cluster with empty file systems, in place of any earlier one
    Up(UpOptions),
    /// Stop the cluster and remove its state
    Down,
    /// List the daemons, and fail unless all are running
    Status,
    /// Put hadoop, hdfs and yarn on PATH: eval "$(cargo xtask cluster env)"
    Env,
    /// End one daemon with SIGKILL
    Kill { name: String },
    /// Start one daemon again, on its old data
    Start { name: String },
    /// A second cluster with Kerberos, a key server and encrypted connections
    Secure { step: Step },
    /// A second cluster with two NameNodes and two ResourceManagers
    Ha { step: Step },
    /// A second cluster on nine hosts, in network namespaces. Needs root, iproute2 and nftables
    #[command(subcommand)]
    Hosts(profile::HostsAction),
}

#[derive(Args)]
pub struct UpOptions {
    /// Start the cluster that `cargo xtask bench` uses, instead of the one for tests
    #[arg(long)]
    bench: bool,
    /// With --bench, the one with Kerberos
    #[arg(long, requires = "bench")]
    secure: bool,
    /// DataNodes in each HDFS cluster [default: 5, or 1 with --bench]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..100))]
    datanodes: Option<u16>,
    /// [default: 2]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..100))]
    nodemanagers: Option<u16>,
    /// A Hadoop setting for every daemon and client
    #[arg(short = 'D', value_name = "KEY=VALUE", value_parser = parse_setting)]
    settings: Vec<(String, String)>,
}

pub fn run(action: Action) -> Result<()> {
    match action {
        Action::Up(options) => status(&up(options.into_shape())?),
        Action::Down => Cluster::down(),
        Action::Status => status(&Cluster::attach()?),
        Action::Env => Cluster::attach().map(|cluster| println!("{}", cluster.shell_exports())),
        Action::Kill { name } => Cluster::attach()?.kill(&name),
        Action::Start { name } => Cluster::attach()?.start(&name),
        Action::Secure { step } => profile::secure(step),
        Action::Ha { step } => profile::available(step),
        Action::Hosts(action) => profile::hosts(action),
    }
}

/// Runs `task` on `running`, which stays up, or else on a new cluster, which is stopped however the task ends.
pub fn with(running: Option<Cluster>, shape: Shape, task: impl FnOnce(&Cluster) -> Result<()>) -> Result<()> {
    if let Some(cluster) = running {
        cluster.start_all()?;
        return task(&cluster);
    }
    let cluster = up(shape)?;
    let _stop = StopOnDrop;
    task(&cluster)
}

struct StopOnDrop;

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        eprintln!("Stopping the cluster");
        if let Err(error) = Cluster::down() {
            eprintln!("warning: {error:#}");
        }
    }
}

fn up(shape: Shape) -> Result<Cluster> {
    eprintln!("Starting two HDFS clusters and YARN on loopback, which takes about a minute");
    Cluster::up(shape)
}

fn status(cluster: &Cluster) -> Result<()> {
    let mut out = io::stdout();
    writeln!(out, "{:?} cluster in {}", cluster.shape().purpose, root().display())?;
    for daemon in cluster.daemons() {
        writeln!(out, "{:8} {}", daemon.name, daemon.pid().map_or("stopped".into(), |pid| pid.to_string()))?;
    }
    ensure!(cluster.daemons().iter().all(|daemon| daemon.pid().is_some()), "the cluster is not fully up");
    Ok(())
}

impl UpOptions {
    fn into_shape(self) -> Shape {
        let base = match (self.bench, self.secure) {
            (true, true) => Shape::secure_bench(),
            (true, false) => Shape::bench(),
            (false, _) => Shape::test(),
        };
        Shape {
            datanodes: self.datanodes.unwrap_or(base.datanodes),
            nodemanagers: self.nodemanagers.unwrap_or(base.nodemanagers),
            overrides: self.settings.into_iter().collect(),
            ..base
        }
    }
}

pub fn parse_setting(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(key, value)| (key.into(), value.into())).ok_or("expected KEY=VALUE")
}
