//! Starts the product's processes. No other module knows the client or the engine.

mod cluster;
mod platform;
mod workers;

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use client::Context;
use client::console::Console;
use hadoop_conf::Configuration;
use tempfile::TempDir;

use crate::case::{Case, Command, FILTERS, LEASE, Role, START_TIME};
use crate::paths::STAGING;
use crate::process::Process;
use crate::world::World;
use cluster::Cluster;
use platform::Gateway;

/// A real directory for scratch files, in memory if the machine has a place for that.
pub fn temp_dir() -> TempDir {
    let mut builder = tempfile::Builder::new();
    builder.prefix("simulation-").rand_bytes(12);
    // `tempfile` uses the thread's generator, which the last case has seeded, so names could collide.
    fastrand::seed(std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), 0));
    builder.tempdir_in("/dev/shm").or_else(|_| builder.tempdir()).expect("a temporary directory")
}

#[derive(Clone)]
pub struct Launcher {
    world: Arc<World>,
    cluster: Rc<Cluster>,
    temp_dir: PathBuf,
}

impl Launcher {
    /// Also fixes the engine's clock and its random numbers on this thread.
    pub fn new(world: &Arc<World>, temp_dir: &Path) -> Self {
        fastrand::seed(world.case.seed);
        engine::clock::simulate(START_TIME);
        let launcher = Launcher { world: world.clone(), cluster: Rc::default(), temp_dir: temp_dir.into() };
        std::fs::write(launcher.filters(), FILTERS).expect("the temporary directory takes a file");
        world.state().servers.plant_on_host(&launcher.filters(), FILTERS);
        launcher
    }

    fn filters(&self) -> String {
        format!("{}/filters", self.temp_dir.display())
    }

    pub fn words(&self, command: &Command) -> Vec<String> {
        command.words(&|path| self.world.case.uri(path), &self.filters())
    }

    pub fn shorten(&self, text: &str) -> String {
        text.replace(&self.filters(), "filters")
    }

    /// What a person would look up in YARN after `-async`.
    pub async fn final_status(&self, invocation: usize) -> Option<bool> {
        self.cluster.final_status(invocation).await
    }

    /// Does `yarn application -kill` for the invocations that `is_meant` selects.
    pub fn kill_applications(&self, is_meant: impl Fn(usize) -> bool) {
        self.cluster.kill(is_meant);
    }

    /// The exit code, unless the client is killed.
    pub async fn run_client(&self, invocation: usize, words: Vec<String>) -> Option<i32> {
        let process = Process::start(&self.world, Role::Client, None, invocation);
        let gateway =
            Gateway { process: process.clone(), cluster: self.cluster.clone(), temp_dir: self.temp_dir.clone() };
        let context = Context {
            conf: configuration(&self.world.case),
            user: process.handle.user.into(),
            had_secrets: false,
            platform: &gateway,
            console: &Console::new(&gateway),
            interrupt: &process.handle.interrupted,
        };
        process.run(Box::pin(client::run(words, context))).await.map(|code| code & 0xff)
    }
}

/// The time that follows these words on a console, in epoch milliseconds.
pub fn time_after(words: &str, console: &str) -> Option<i64> {
    engine::clock::parse(console.split_once(words)?.1.split_whitespace().next()?.trim_end_matches('.'))
}

fn configuration(case: &Case) -> Configuration {
    let tuning = case.tuning;
    let settings = [
        ("fs.defaultFS", case.stores[0].0.to_owned()),
        ("mapreduce.framework.name", "yarn".into()),
        ("yarn.app.mapreduce.am.staging-dir", STAGING.into()),
        ("mapreduce.task.timeout", (LEASE * 3).as_millis().to_string()),
        ("rdistcp.worker.lease.ms", LEASE.as_millis().to_string()),
        ("rdistcp.container.work.files", "1".into()),
        ("rdistcp.split.entries", tuning.split_entries.to_string()),
        ("rdistcp.large.from.bytes", tuning.large_from.to_string()),
        ("rdistcp.divide.from.bytes", tuning.divide_from.to_string()),
        ("rdistcp.resume.from.bytes", tuning.resume_from.to_string()),
        ("rdistcp.mirror.interval.seconds", "2".into()),
        ("rdistcp.mirror.backlog.paths", case.live.map_or(1, |live| live.backlog).to_string()),
    ];
    Configuration::from_pairs(settings.map(|(key, value)| (key.into(), value)))
}
