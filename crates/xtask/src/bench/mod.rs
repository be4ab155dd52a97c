//! `cargo xtask bench`: times copiers side by side. Keep the machine otherwise idle.

mod copier;
mod fixture;
mod link;
mod memory;
mod meters;
mod mirror;
mod place;
mod report;
mod tables;
mod tools;
mod tree;
mod verify;
mod workload;

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::{Args, value_parser};
use integration_tests::Cluster;
use integration_tests::cluster::{Purpose, RELEASE, jars};

use self::copier::Copier;
use self::fixture::Fixture;
use self::meters::{Figures, Scope};
use self::report::Row;
pub use self::tools::Tools;
use self::workload::{ClusterKind, Workload};
use crate::{cluster, dist};

const USUAL_WORKLOADS: [&str; 10] =
    ["one", "small", "report", "sync", "check", "large", "s3-small", "s3-large", "s3-to-hdfs", "merge"];

#[derive(Args)]
pub struct Options {
    #[arg(value_enum, default_values = USUAL_WORKLOADS)]
    workloads: Vec<Workload>,
    /// The copiers to compare. Each runs the workloads that it can [default: apache-tuned,rdistcp, or with --baseline only rdistcp]
    #[arg(long = "tool", value_enum, value_delimiter = ',')]
    tools: Vec<Copier>,
    /// The dist/ of another build, which takes turns with ours wherever that runs
    #[arg(long, value_name = "DIR", value_parser = parse_dist)]
    baseline: Option<PathBuf>,
    /// The tools take turns this many times, and the table has the medians
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u16).range(1..))]
    runs: u16,
    /// The other copiers, which take far longer, stop after this many turns [default: as --runs]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..))]
    peer_runs: Option<u16>,
    /// Shrink the workloads: small files in number, large ones in size
    #[arg(long, value_name = "PERCENT", default_value_t = 100, value_parser = value_parser!(u64).range(1..=100))]
    scale: u64,
    /// Only see that the runs work: take the debug build and the running cluster as they are, and do not warm up or settle
    #[arg(long)]
    trial: bool,
    /// Take dist/ and the benchmark's own programs as they are
    #[arg(long)]
    no_build: bool,
}

fn parse_dist(text: &str) -> Result<PathBuf> {
    let directory = std::fs::canonicalize(text).context("no such directory")?;
    for name in [dist::JAR, dist::EXECUTABLE] {
        ensure!(directory.join(name).is_file(), "it holds no {name}");
    }
    Ok(directory)
}

impl Options {
    fn copiers(&self) -> Vec<Copier> {
        let chosen = match (&self.tools[..], &self.baseline) {
            ([], None) => &[Copier::ApacheTuned, Copier::Rdistcp][..],
            ([], Some(_)) => &[Copier::Rdistcp],
            (tools, _) => tools,
        };
        let beside =
            |copier: Copier| copier.baseline().filter(|other| self.baseline.is_some() && !chosen.contains(other));
        chosen.iter().flat_map(|&copier| beside(copier).into_iter().chain([copier])).collect()
    }

    fn programs(&self) -> Tools {
        if self.trial { Tools::Debug } else { Tools::Release }
    }

    fn uses_rdistcp(&self) -> bool {
        self.copiers().iter().any(|copier| copier.is_ours())
    }
}

pub fn run(options: &Options) -> Result<()> {
    if options.trial {
        let mut results = Results::start();
        results.measure(&Cluster::attach()?, &options.workloads, options)?;
        return results.finish(options);
    }
    let running = Cluster::attach().ok();
    ensure!(
        running.as_ref().is_none_or(|cluster| cluster.shape().purpose == Purpose::Bench),
        "the test cluster is up, and its JVMs are not tuned for speed: run `cargo xtask cluster down` first"
    );
    if !options.no_build {
        build(options)?;
    }
    let mut results = Results::start();
    for cluster_kind in [ClusterKind::Open, ClusterKind::Secure, ClusterKind::Far] {
        let workloads = Vec::from_iter(
            options.workloads.iter().copied().filter(|workload| workload.cluster_kind() == cluster_kind),
        );
        if workloads.is_empty() {
            continue;
        }
        let fits = |cluster: &Cluster| {
            cluster_kind != ClusterKind::Far && cluster.shape().is_secure == cluster_kind.shape().is_secure
        };
        ensure!(
            running.as_ref().is_none_or(fits),
            "{} needs another cluster: run `cargo xtask cluster down`",
            workloads[0]
        );
        let mut measure = || {
            cluster::with(running.clone(), cluster_kind.shape(), |cluster| {
                if running.is_none() {
                    warm_up(cluster, &workloads, options)?;
                }
                results.measure(cluster, &workloads, options)
            })
        };
        if cluster_kind == ClusterKind::Far {
            jars(RELEASE)?;
            options.copiers().into_iter().try_for_each(Copier::fetch)?;
            link::in_namespace(measure)?;
        } else {
            measure()?;
        }
    }
    results.finish(options)
}

fn build(options: &Options) -> Result<()> {
    if options.uses_rdistcp() {
        dist::run(&dist::Options::default())?;
    }
    let needs_tools = options.workloads.iter().any(|workload| workload.has_many_files() || *workload == Workload::Lag);
    if options.tools.contains(&Copier::HdfsNative) || needs_tools {
        Tools::build_release()?;
    }
    Ok(())
}

/// A new cluster's JVMs are slow until they have compiled the code that each copier exercises.
fn warm_up(cluster: &Cluster, workloads: &[Workload], options: &Options) -> Result<()> {
    for copier in options.copiers() {
        if workloads.iter().any(|&workload| copier.can_run(workload)) && copier.can_run(Workload::WarmUp) {
            eprintln!("Warming the daemons up with {copier}");
            run_untimed(cluster, Workload::WarmUp, copier, options)?;
        }
    }
    Ok(())
}

struct Results {
    rows: Vec<Row>,
    /// The workloads of `--mirror` and `--tables` give lines of text, and no rows.
    lines: String,
    failures: Vec<String>,
}

impl Results {
    fn start() -> Self {
        print!("{}", report::HEADER);
        Results { rows: Vec::new(), lines: String::new(), failures: Vec::new() }
    }

    fn finish(self, options: &Options) -> Result<()> {
        print!("{}", report::notes(&self.rows, options.runs, options.scale));
        print!("{}", self.lines);
        options.peer_runs.iter().for_each(|runs| println!("\nThe other copiers had at most {runs} run(s)."));
        ensure!(self.failures.is_empty(), "these runs failed: {}", self.failures.join(", "));
        Ok(())
    }

    /// Rows are printed as they come, and a failed run costs only its own row.
    fn measure(&mut self, cluster: &Cluster, workloads: &[Workload], options: &Options) -> Result<()> {
        for &workload in workloads {
            fixture::make_room(workload, options.scale)?;
            let text = match workload {
                Workload::Lag => mirror::lag(cluster, options.scale, options.programs()),
                Workload::Backlog => mirror::backlog(cluster, options.scale, options.programs()),
                Workload::Table100k => tables::rewrite(1_000 * options.scale),
                Workload::Table1m => tables::rewrite(10_000 * options.scale),
                _ => {
                    self.compare_copiers(cluster, workload, options)?;
                    continue;
                }
            };
            match text {
                Ok(text) => self.lines += &text,
                Err(error) => self.failures.push(format!("{workload} ({error:#})")),
            }
        }
        Ok(())
    }

    /// The copiers take turns at one workload. One that fails drops out.
    fn compare_copiers(&mut self, cluster: &Cluster, workload: Workload, options: &Options) -> Result<()> {
        prime(cluster, workload, options)?;
        let able = options.copiers().into_iter().filter(|copier| copier.can_run(workload));
        let mut runs_by_copier: Vec<_> = able.map(|copier| (copier, Vec::new())).collect();
        for turn in 0..options.runs {
            runs_by_copier.retain_mut(|(copier, runs)| {
                if !copier.is_rdistcp() && options.peer_runs.is_some_and(|most| turn >= most) {
                    return true;
                }
                match run_once(cluster, workload, *copier, options) {
                    Ok(figures) => {
                        eprintln!("{workload} with {copier}: {:.2} s", figures.wall);
                        runs.push(figures);
                        true
                    }
                    Err(error) => {
                        eprintln!("error: {workload} with {copier}: {error:#}");
                        self.failures.push(format!("{workload} with {copier}"));
                        false
                    }
                }
            });
        }
        let [source, _] = workload.trees(options.scale);
        let (files, bytes) = (source.files, source.files * source.file_size());
        let row =
            |(copier, runs): (_, Vec<_>)| Row { workload, copier, files, bytes, figures: Figures::typical(&runs) };
        let rows: Vec<_> = runs_by_copier.into_iter().map(row).collect();
        io::stdout().write_all(report::lines(&rows).as_bytes())?;
        self.rows.extend(rows);
        Ok(())
    }
}

/// Untimed runs that bring a new large source into the page cache, and that make the first `--state`.
fn prime(cluster: &Cluster, workload: Workload, options: &Options) -> Result<()> {
    if !options.uses_rdistcp() {
        return Ok(());
    }
    let [source, _] = workload.trees(options.scale);
    if workload.has_large_files() && !options.trial && !source.is_intact()? {
        let reader =
            if workload.cluster_kind() == ClusterKind::Secure { Copier::Rdistcp } else { Copier::RdistcpLocal };
        run_untimed(cluster, workload, reader, options)?;
    }
    if workload.has_state() {
        run_untimed(cluster, workload, Copier::Rdistcp, options)?;
    }
    Ok(())
}

fn run_once(cluster: &Cluster, workload: Workload, copier: Copier, options: &Options) -> Result<Figures> {
    let fixture = Fixture::prepare(cluster, workload, options.scale, options.programs())?;
    let command = copier.command(&fixture, options.programs(), options.baseline.as_deref())?;
    let scope = Scope {
        has_our_containers: copier.runs_our_containers(),
        has_link: workload.is_far(),
        cloud: workload.cloud(),
    };
    let ((outcome, mut figures), crossed) = fixture.under_conditions(cluster, || {
        if !options.trial {
            meters::settle()?;
        }
        meters::measure(cluster, scope, || command.run([""; 0]))
    })?;
    fixture.verify(&outcome, crossed)?;
    if workload.codec().is_some() {
        let [source, target] = [&fixture.source, &fixture.target].map(|tree| tree.place.summary(&tree.root));
        figures.compression = source?.length as f64 / target?.length as f64;
    }
    fixture.finish().map(|()| figures)
}

/// Does not wait for an idle machine, and removes the target before most of it has reached the disk.
fn run_untimed(cluster: &Cluster, workload: Workload, copier: Copier, options: &Options) -> Result<()> {
    let fixture = Fixture::prepare(cluster, workload, options.scale, options.programs())?;
    let outcome = copier.command(&fixture, options.programs(), options.baseline.as_deref())?.run([""; 0]);
    ensure!(outcome.exit == 0, "the copy failed: {outcome}");
    fixture.finish()
}
