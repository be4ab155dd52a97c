//! `cargo xtask chaos`.

use std::panic;

use anyhow::{Result, ensure};
use clap::Args;
use integration_tests::Cluster;
use integration_tests::chaos::Round;
use integration_tests::cluster::Shape;
use integration_tests::cluster::profiles::{Hosts, Profile};

use crate::{cluster, dist};

#[derive(Args)]
pub struct Options {
    #[arg(long, value_name = "N", default_value_t = 100)]
    rounds: u32,
    /// That of the first round. Each later one adds 1
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u32,
    /// Kill only the job's own processes, and no NameNode or MinIO. A seed then draws another victim
    #[arg(long)]
    spare_daemons: bool,
    /// Kill nothing, and cut one of the hosts of `cargo xtask cluster hosts` off instead
    #[arg(long, conflicts_with = "spare_daemons")]
    cut_hosts: bool,
    /// Have GCS or Azure on one side of each copy, or on both
    #[arg(long, conflicts_with = "cut_hosts")]
    clouds: bool,
    /// Take dist/ as it is
    #[arg(long)]
    no_build: bool,
}

pub fn run(options: &Options) -> Result<()> {
    if !options.no_build {
        dist::run(&dist::Options::for_tests(false))?;
    }
    cluster::with(Cluster::attach().ok(), Shape::test(), |cluster| {
        let (mut failed, hosts) = (Vec::new(), options.cut_hosts.then(Hosts::borrow).transpose()?);
        for seed in (u64::from(options.seed)..).take(options.rounds as usize) {
            let round = match options {
                Options { cut_hosts: true, .. } => Round::with_cut_host(seed),
                Options { clouds: true, .. } => Round::with_clouds(seed, options.spare_daemons),
                _ => Round::new(seed, options.spare_daemons),
            };
            eprintln!("{round}");
            let play = || panic::catch_unwind(|| round.play()).is_ok();
            if !hosts.as_ref().map_or_else(play, |hosts| hosts.profile.on_gateway(play)) {
                failed.push(seed);
                cluster.start_all()?;
            }
        }
        let flags = [
            (options.spare_daemons, " --spare-daemons"),
            (options.cut_hosts, " --cut-hosts"),
            (options.clouds, " --clouds"),
        ];
        let flag: String = flags.into_iter().filter_map(|(is_set, flag)| is_set.then_some(flag)).collect();
        ensure!(failed.is_empty(), "the seeds {failed:?} failed; repeat one with --seed N --rounds 1{flag}");
        println!("{} rounds, each with a fault in time, left no lost, wrong or stray file.", options.rounds);
        Ok(())
    })
}
