//! `cargo xtask chaos`.

use std::panic;

use anyhow::{Result, ensure};
use clap::Args;
use integration_tests::Cluster;
use integration_tests::chaos::Round;
use integration_tests::cluster::Shape;

use crate::{cluster, dist};

#[derive(Args)]
pub struct Options {
    #[arg(long, value_name = "N", default_value_t = 100)]
    rounds: u32,
    /// That of the first round. Each later one adds 1
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u32,
    /// Take dist/ as it is
    #[arg(long)]
    no_build: bool,
}

pub fn run(options: &Options) -> Result<()> {
    if !options.no_build {
        dist::run(&dist::Options::default())?;
    }
    cluster::with(Cluster::attach().ok(), Shape::test(), |_| {
        let (mut kills, mut failed) = (0, Vec::new());
        for seed in (u64::from(options.seed)..).take(options.rounds as usize) {
            let round = Round::new(seed);
            eprintln!("{round:?}");
            match panic::catch_unwind(|| round.play()) {
                Ok(true) => kills += 1,
                Ok(false) => eprintln!("The job ended before the kill"),
                Err(_) => failed.push(seed),
            }
        }
        ensure!(failed.is_empty(), "the seeds {failed:?} failed; repeat one with --seed N --rounds 1");
        println!("{} rounds left no lost, wrong or stray file. In {kills}, the kill came in time.", options.rounds);
        Ok(())
    })
}
