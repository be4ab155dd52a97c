//! `cargo xtask churn`: four mirrors follow one changing tree, are killed, and have to end equal to it.

use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::Args;
use integration_tests::cluster::Shape;
use integration_tests::process::{self, Signal};
use integration_tests::{Cluster, Running, Sandbox, Tool, poll, yarn};

use crate::bench::Tools;
use crate::{cargo, cluster, dist};

const KILL_INTERVAL: Duration = Duration::from_secs(20);
const MEMORY_LIMIT_MIB: u64 = 256;
/// For a mirror to become equal after the last change, without being asked to.
const PATIENCE: Duration = Duration::from_secs(180);

#[derive(Args)]
pub struct Options {
    #[arg(long, value_name = "N", default_value_t = 30)]
    minutes: u32,
    /// Changes a second
    #[arg(long, value_name = "N", default_value_t = 10)]
    rate: u32,
    /// Take dist/ and the program that makes the changes as they are
    #[arg(long)]
    no_build: bool,
}

pub fn run(options: &Options) -> Result<()> {
    if !options.no_build {
        dist::run(&dist::Options::for_tests(false))?;
        process::run(cargo::command().args(["build", "--workspace", "--bin", "churn"]))?;
    }
    cluster::with(Cluster::attach().ok(), Shape::test(), |_| churn(options))
}

struct Mirror {
    tool: Tool,
    is_local: bool,
    has_events: bool,
    side: &'static str,
    running: Option<Running>,
    kills: u32,
    /// Its peak so far, at each look while nothing is killed.
    calm_kib: Vec<u64>,
    peak_kib: u64,
}

impl Mirror {
    /// Only the superuser gets events.
    fn new(sandbox: &Sandbox, (has_events, side, is_local): (bool, &'static str, bool)) -> Self {
        let tool = Tool::standalone().within(sandbox).time_limit(Duration::from_hours(24));
        let tool = tool.args(["-Ddfs.replication=1", "-Drdistcp.mirror.interval.seconds=10"]);
        let tool = if has_events { tool } else { tool.user("alice") }.args(is_local.then_some("--local"));
        Mirror { tool, is_local, has_events, side, running: None, kills: 0, calm_kib: Vec::new(), peak_kib: 0 }
    }

    fn way(&self) -> &'static str {
        if self.has_events { "events" } else { "comparisons" }
    }

    fn state(&self) -> String {
        format!("--state={{b}}/state-{}-{}", self.way(), self.side)
    }

    fn command(&self, flag: &str) -> [String; 6] {
        let target = format!("{{{}}}/{}", self.side, self.way());
        [flag, &self.state(), "-update", "-delete", "{a}/s", &target].map(String::from)
    }

    fn start(&mut self) {
        let mut running = self.tool.spawn(self.command("--mirror"));
        running.wait_for_output(if self.has_events { "follows the NameNode's events" } else { "compares both sides" });
        self.running = Some(running);
    }

    fn master(&mut self) -> Option<yarn::Container> {
        let application = self.running.as_mut().filter(|_| !self.is_local)?.application_id();
        yarn::living_containers(&application).into_iter().rfind(yarn::Container::is_master)
    }

    fn look(&mut self, is_calm: bool) -> Result<()> {
        let running = self.running.as_mut().context("it is not started")?;
        ensure!(!running.has_ended(), "a mirror has ended by itself:\n{}", running.output());
        let pid = if self.is_local { Some(running.pid()) } else { self.master().and_then(|master| master.pid()) };
        if let Some(kib) = pid.and_then(process::peak_resident_kib) {
            self.peak_kib = self.peak_kib.max(kib);
            self.calm_kib.extend(is_calm.then_some(kib));
        }
        Ok(())
    }

    /// SIGKILL twice, and then SIGTERM.
    fn kill(&mut self) -> Result<()> {
        self.kills += 1;
        let signal = if self.kills.is_multiple_of(3) { Signal::SIGTERM } else { Signal::SIGKILL };
        if let Some(master) = self.master().filter(|_| signal == Signal::SIGKILL) {
            return master.signal(signal);
        }
        let mut running = self.running.take().context("it is not started")?;
        running.signal(if self.is_local { signal } else { Signal::SIGTERM });
        running.wait();
        self.start();
        Ok(())
    }

    fn finish(mut self) -> Result<()> {
        let check = || self.tool.run(self.command("--check"));
        let checked = poll(PATIENCE, || Some(check()).filter(|outcome| outcome.exit == 0)).unwrap_or_else(check);
        ensure!(checked.exit == 0, "the trees differ: {checked}");
        let caught_up = self.tool.run(["--catch-up", &self.state()]);
        ensure!(caught_up.exit == 0, "{caught_up}");
        self.look(false)?;
        let mib = |place: usize| self.calm_kib.get(place).map_or(0.0, |&kib| kib as f64 / 1024.0);
        let (count, place) = (self.calm_kib.len(), if self.is_local { "--local" } else { "YARN" });
        let (target, files) = (if self.side == "b" { "HDFS" } else { "S3" }, checked.counter("Files Skipped"));
        println!(
            "| {} | {target} | {place} | {} | {files} | {:.1} | {:.1} | {:.1} |",
            self.way(),
            self.kills,
            mib(count / 3),
            mib(count.saturating_sub(1)),
            self.peak_kib as f64 / 1024.0
        );
        ensure!(self.peak_kib < MEMORY_LIMIT_MIB << 10, "a mirror has taken more than {MEMORY_LIMIT_MIB} MiB");
        Ok(())
    }
}

fn churn(options: &Options) -> Result<()> {
    let (sandbox, length) = (Sandbox::new(), Duration::from_mins(options.minutes.into()));
    sandbox.mkdir("a/s");
    let kinds = [(true, "b", false), (true, "s3", true), (false, "b", true), (false, "s3", false)];
    let mut mirrors = kinds.map(|kind| Mirror::new(&sandbox, kind));
    mirrors.iter_mut().for_each(Mirror::start);

    let (hdfs, root) = sandbox.locate("a/s");
    let mut command = Command::new(Tools::Debug.path("churn"));
    command.args([hdfs.uri(""), root, options.rate.to_string(), length.as_secs().to_string()]);
    let (mut changer, started) = (command.spawn().context("cannot run churn")?, Instant::now());
    let mut follow = || {
        for turn in 0.. {
            sleep(KILL_INTERVAL);
            // The middle half has no kills, so that a leak would show.
            let is_calm = (length / 4..length * 3 / 4).contains(&started.elapsed());
            mirrors.iter_mut().try_for_each(|mirror| mirror.look(is_calm))?;
            if let Some(status) = changer.try_wait()? {
                ensure!(status.success(), "churn has failed");
                break;
            }
            // As HA does every two minutes. A NameNode's work for each request grows with its segment.
            if turn % 6 == 5 {
                Tool::new("hdfs").run(["dfsadmin", "-rollEdits"]).success();
            }
            if !is_calm {
                mirrors[turn % kinds.len()].kill()?;
            }
        }
        Ok(())
    };
    follow().inspect_err(|_| drop(changer.kill()))?;

    println!("| Follows | Target | Runs | Kills | Equal files | MiB a third into the calm | At its end | Peak |");
    println!("|---|---|---|--:|--:|--:|--:|--:|");
    mirrors.into_iter().try_for_each(Mirror::finish)
}
