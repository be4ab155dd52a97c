//! `cargo xtask cluster secure`, `ha` and `hosts`.

use anyhow::Result;
use clap::{Subcommand, ValueEnum};
use integration_tests::Cluster;
use integration_tests::cluster::network::HOSTS;
use integration_tests::cluster::profiles::{HighAvailability, Hosts, Profile, Secure};
use integration_tests::cluster::quote;

#[derive(Clone, Copy, ValueEnum)]
pub enum Step {
    /// Start it beside the shared cluster, in place of any earlier one. Its tests then use it
    Up,
    /// Stop it and remove its state
    Down,
    /// Point a shell at it, after `cargo xtask cluster env`
    Env,
}

#[derive(Subcommand)]
pub enum HostsAction {
    /// Start it beside the shared cluster, in place of any earlier one. Its tests then use it
    Up,
    /// Stop it, and remove its hosts and its state
    Down,
    /// Run a program on a host, with hadoop, hdfs and yarn on PATH
    Exec {
        #[arg(value_parser = HOSTS)]
        host: String,
        #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true)]
        command: Vec<String>,
    },
}

pub fn hosts(action: HostsAction) -> Result<()> {
    match action {
        HostsAction::Up => run::<Hosts>(Step::Up, Vec::new()),
        HostsAction::Down => Hosts::down(),
        HostsAction::Exec { host, command } => {
            Hosts::of(Hosts::daemons()).run(&host, Cluster::attach()?.command(&command[0]).args(&command[1..]))
        }
    }
}

pub fn secure(step: Step) -> Result<()> {
    run::<Secure>(step, Secure::of(Secure::daemons()).environment("alice").into())
}

pub fn available(step: Step) -> Result<()> {
    run::<HighAvailability>(
        step,
        vec![("HADOOP_CONF_DIR", HighAvailability::daemons().client_conf().display().to_string())],
    )
}

fn run<P: Profile>(step: Step, environment: Vec<(&str, String)>) -> Result<()> {
    match step {
        Step::Up => P::up().map(|_| println!("Running: {}", P::daemons().running().join(" "))),
        Step::Down => P::down(),
        Step::Env => {
            for (name, value) in environment {
                println!("export {name}={}", quote(&value));
            }
            Ok(())
        }
    }
}
