//! `cargo xtask test`.

use std::ffi::OsString;
use std::io::{self, Seek};
use std::process::Command;
use std::{env, thread};

use anyhow::{Context, Result, ensure};
use clap::Args;
use integration_tests::cluster::{Purpose, Shape};
use integration_tests::{Cluster, process};
use serde_json::Value;

use crate::{cargo, cluster, dist};

/// These mostly wait, for timeouts and for daemons of their own. They run beside the other suites.
const WAITING_SUITES: [&str; 4] = ["failover", "hosts", "other_clusters", "secure"];
/// These kill daemons of the shared cluster, so nothing may run beside them.
const DISRUPTIVE_SUITES: [&str; 3] = ["cluster_faults", "datanode_faults", "stores_degraded"];

#[derive(Args)]
pub struct Options {
    /// Test a dist/ that is not optimised, which builds much sooner. It must come first
    #[arg(long)]
    debug: bool,
    /// Arguments for `cargo test`
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    args: Vec<String>,
}

pub fn run(options: &Options) -> Result<()> {
    dist::run(&dist::Options::for_tests(options.debug))?;
    // Not `options.args`: clap drops a leading `--`, which Cargo needs.
    let args = Vec::from_iter(env::args_os().skip(2 + usize::from(options.debug)));
    let cargo_args = Vec::from_iter(args.iter().map(|arg| arg.to_string_lossy()).take_while(|arg| arg != "--"));
    let running = Cluster::attach().ok().filter(|cluster| cluster.shape().purpose == Purpose::Test);
    cluster::with(running, Shape::test(), |_| {
        if cargo_args.is_empty() {
            return run_every_suite(&args);
        }
        // Cargo would let --workspace win over a chosen package.
        let has_package = cargo_args.iter().any(|arg| arg.starts_with("-p") || arg.starts_with("--package"));
        process::run(cargo::command().arg("test").args((!has_package).then_some("--workspace")).args(&args))
    })
}

/// A failed suite does not stop the others. `harness_args` are empty, or start with `--`.
fn run_every_suite(harness_args: &[OsString]) -> Result<()> {
    // One more than there are cores, since a test often waits for a lease or a heartbeat.
    let cores = thread::available_parallelism()?.get();
    let threads = env::var("RUST_TEST_THREADS").unwrap_or_else(|_| (cores + 1).to_string());
    let test = |targets: &[&str], suites: &[&str]| {
        let mut command = cargo::command();
        command.env("RUST_TEST_THREADS", &threads);
        command.args(["test", "--workspace", "--no-fail-fast"]).args(targets);
        command.args(suites.iter().map(|suite| format!("--test={suite}"))).args(harness_args);
        command
    };
    let passes = |mut command: Command| command.status().map(|status| status.success());
    let all = suite_names()?;
    let is_ordinary = |suite: &&str| !WAITING_SUITES.contains(suite) && !DISRUPTIVE_SUITES.contains(suite);
    let ordinary = Vec::from_iter(all.iter().map(String::as_str).filter(is_ordinary));
    process::run(cargo::command().args(["test", "--workspace", "--no-run"]))?;

    // Their output is shown afterwards, so that it does not mix with the others'.
    let mut output = tempfile::tempfile()?;
    let mut waiting = test(&[], &WAITING_SUITES).stdout(output.try_clone()?).stderr(output.try_clone()?).spawn()?;
    let ordinary_passed = passes(test(&["--lib", "--bins", "--examples"], &ordinary));
    let waiting_passed = waiting.wait()?.success();
    output.rewind()?;
    io::copy(&mut output, &mut io::stdout())?;

    let results =
        [ordinary_passed?, waiting_passed, passes(test(&[], &DISRUPTIVE_SUITES))?, passes(test(&["--doc"], &[]))?];
    ensure!(!results.contains(&false), "some tests have failed: look for FAILED above");
    Ok(())
}

/// The names that `cargo test --test` takes.
fn suite_names() -> Result<Vec<String>> {
    let output = cargo::command().args(["metadata", "--no-deps", "--format-version=1"]).output()?;
    let metadata: Value = serde_json::from_slice(&output.stdout).context("cargo metadata has failed")?;
    let packages = metadata["packages"].as_array().into_iter().flatten();
    let targets = packages.filter_map(|package| package["targets"].as_array()).flatten();
    let suites = targets.filter(|target| target["kind"][0] == "test");
    Ok(suites.filter_map(|suite| Some(suite["name"].as_str()?.to_owned())).collect())
}
