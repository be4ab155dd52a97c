//! `cargo xtask bench`: times copiers side by side. Keep the machine otherwise idle.

mod copier;
mod memory;
mod meters;
mod report;
mod tree;
mod workload;

use anyhow::{Context, Result, ensure};
use clap::{Args, value_parser};
use integration_tests::Cluster;
use integration_tests::cluster::{Purpose, Shape};

use self::copier::Copier;
use self::meters::Figures;
use self::report::Row;
use self::workload::Workload;
use crate::{cluster, dist};

#[derive(Args)]
pub struct Options {
    #[arg(value_enum, default_values = ["one", "small", "large", "sync"])]
    workloads: Vec<Workload>,
    /// The copiers to compare
    #[arg(long = "tool", value_enum, value_delimiter = ',', default_values = ["apache-tuned", "rdistcp"])]
    tools: Vec<Copier>,
    /// The tools take turns this many times, and the table has the medians
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u16).range(1..))]
    runs: u16,
}

pub fn run(options: &Options) -> Result<()> {
    let running = Cluster::attach().ok();
    ensure!(
        running.as_ref().is_none_or(|cluster| cluster.shape().purpose == Purpose::Bench),
        "the test cluster is up, and its JVMs are not tuned for speed: run `cargo xtask cluster down` first"
    );
    if options.tools.iter().any(|copier| copier.is_ours()) {
        dist::run(&dist::Options::default())?;
    }
    cluster::with(running, Shape::bench(), |cluster| {
        let mut rows = Vec::new();
        let result = measure_all(cluster, options, &mut rows);
        // What was measured before a failure is still worth having.
        if !rows.is_empty() {
            print!("{}", report::render(&rows, options.runs));
        }
        result
    })
}

fn measure_all(cluster: &Cluster, options: &Options, rows: &mut Vec<Row>) -> Result<()> {
    for &copier in &options.tools {
        eprintln!("Warming the daemons up with {copier}");
        run_once(cluster, Workload::WarmUp, copier)?;
    }
    for &workload in &options.workloads {
        let mut turns = vec![Vec::new(); options.tools.len()];
        for _ in 0..options.runs {
            for (&copier, turns) in options.tools.iter().zip(&mut turns) {
                let figures = run_once(cluster, workload, copier)?;
                eprintln!("{workload} with {copier}: {:.2} s", figures.wall);
                turns.push(figures);
            }
        }
        for (&copier, turns) in options.tools.iter().zip(turns) {
            rows.push(Row { workload, copier, figures: Figures::typical(&turns) });
        }
    }
    Ok(())
}

fn run_once(cluster: &Cluster, workload: Workload, copier: Copier) -> Result<Figures> {
    let attempt = || {
        let args = workload.prepare(cluster)?;
        let (outcome, figures) = meters::measure(cluster, copier.runs_our_containers(), || copier.tool().run(args))?;
        workload.verify(&outcome)?;
        workload.finish().map(|()| figures)
    };
    attempt().with_context(|| format!("{workload} with {copier}"))
}
