//! The rows of `--mirror`: how far it is behind, what it costs when idle, and its memory after a long pause.

use std::process::Command;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use integration_tests::cluster::Hdfs;
use integration_tests::{Cluster, Running, Tool, process, yarn};

use super::meters::{self, Scope};
use super::report::verdict;
use super::tools::Tools;
use super::workload::{Workload, state_beside};

const ROOT: &str = "/bench/followed";
const RATE: u32 = 100;
const IDLE_TIME: Duration = Duration::from_secs(10);
const TIME_LIMIT: Duration = Duration::from_hours(1);
const SCOPE: Scope = Scope { has_our_containers: true, has_link: false, cloud: None };

struct Mirror {
    source: String,
    target: String,
}

impl Mirror {
    fn of_empty_trees(source: &str, target: &str) -> Result<Self> {
        Hdfs::A.delete(source)?;
        Hdfs::A.call("PUT", source, "MKDIRS", &[])?;
        [target, &state_beside(target)].into_iter().try_for_each(|path| Hdfs::B.delete(path))?;
        Ok(Mirror { source: Hdfs::A.uri(source), target: Hdfs::B.uri(target) })
    }

    /// Returns once the target has all that the source has.
    fn start(&self) -> Result<Running> {
        let (tool, state) = (Tool::jar().time_limit(TIME_LIMIT), state_beside(&self.target));
        let mut running = tool.spawn(["--mirror", "--state", &state, "-update", "-delete", &self.source, &self.target]);
        running.wait_for_output("follows the NameNode's events");
        let caught_up = Tool::standalone().time_limit(TIME_LIMIT).run(["--catch-up", "--state", &state]);
        ensure!(caught_up.exit == 0, "{caught_up}\n{}", running.output());
        Ok(running)
    }

    fn check(&self) -> Result<()> {
        let checked = Tool::local().run(["--check", "-update", "-delete", &self.source, &self.target]);
        ensure!(checked.exit == 0, "the trees differ: {checked}");
        Ok(())
    }
}

pub fn lag(cluster: &Cluster, percent: u64, tools: Tools) -> Result<String> {
    let mirror = Mirror::of_empty_trees(ROOT, ROOT)?;
    let mut running = mirror.start()?;
    let seconds = 120 * percent / 100;
    // The first round of changes warms the daemons up.
    lags(tools, "warm", RATE.into(), seconds / 4)?;
    let (busy, figures) = meters::measure(cluster, Scope { has_our_containers: false, ..SCOPE }, || {
        lags(tools, "busy", RATE.into(), seconds)
    })?;
    let (busy, lone) = (busy?, lags(tools, "lone", 0.7, 20)?);
    let ((), idle) = meters::measure(cluster, SCOPE, || sleep(IDLE_TIME))?;
    let containers = yarn::living_containers(&running.application_id());
    let pid = containers.iter().find(|it| it.is_master()).and_then(yarn::Container::pid).context("no master runs")?;
    let resident = process::peak_resident_kib(pid).unwrap_or_default() / 1024;
    mirror.check()?;

    let at = |lags: &[f64], share: f64| lags[((lags.len() - 1) as f64 * share).ceil() as usize];
    let (p99, slowest_lone) = (at(&busy, 0.99), at(&lone, 1.0));
    Ok(format!(
        "- lag: at {RATE} changes a second for {seconds} s, the median is {:.2} s and p99 {p99:.2} s (target 5 s: {}), \
         over {} files. The machine spends {:.2} cores outside the storage daemons, and the master peaks at {resident} MiB.\n\
         - lag: a lone file takes {:.2} s, and the slowest of {} takes {slowest_lone:.2} s (target 1 s: {}).\n\
         - lag: idle, the mirror holds {} container(s), and the two NameNodes get {:.1} calls a second.\n",
        at(&busy, 0.5),
        verdict(p99 <= 5.0),
        busy.len(),
        figures.copier_cpu / figures.wall,
        at(&lone, 0.5),
        lone.len(),
        verdict(slowest_lone <= 1.0),
        containers.len(),
        idle.namenode_calls / (idle.wall + meters::JMX_CACHE_TIME.as_secs_f64()),
    ))
}

/// Changes the source at this rate, and returns each file's lag in seconds, sorted.
fn lags(tools: Tools, name: &str, rate: f64, seconds: u64) -> Result<Vec<f64>> {
    let (mut command, root) = (Command::new(tools.path("churn")), format!("{ROOT}/{name}"));
    command.args([&Hdfs::A.uri(""), &root, &rate.to_string(), &seconds.to_string(), &Hdfs::B.uri(""), &root]);
    let output = command.output().context("cannot run churn")?;
    ensure!(output.status.success(), "churn has failed: {}", String::from_utf8_lossy(&output.stderr));
    let mut lags = String::from_utf8(output.stdout)?.lines().map(str::parse).collect::<Result<Vec<f64>, _>>()?;
    ensure!(!lags.is_empty(), "no file was timed");
    lags.sort_by(f64::total_cmp);
    Ok(lags)
}

/// The files appear on both sides while the mirror is stopped, since copying them would take far longer.
pub fn backlog(cluster: &Cluster, percent: u64, tools: Tools) -> Result<String> {
    let trees = Workload::Backlog.trees(percent);
    trees.iter().try_for_each(|tree| tree.unmark())?;
    let mirror = Mirror::of_empty_trees(&trees[0].root, &trees[1].root)?;
    drop(mirror.start()?);
    std::thread::scope(|scope| {
        let makers = trees.each_ref().map(|tree| scope.spawn(|| tree.fill(cluster, tools)));
        makers.into_iter().try_for_each(|maker| maker.join().ok().context("generating a tree panicked")?)
    })?;
    let (running, figures) = meters::measure(cluster, SCOPE, || mirror.start())?;
    drop(running?);
    Hdfs::B.delete(&state_beside(&trees[1].root))?;
    let resident = figures.memory.context("no master was seen")?.resident_kib / 1024;
    Ok(format!(
        "- backlog: after {} new files, the mirror has caught up in {:.0} s, with at most {resident} MiB resident (limit 256: {}).\n",
        trees[0].files,
        figures.wall,
        verdict(resident < 256)
    ))
}
