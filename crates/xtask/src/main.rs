//! The project's chores: `cargo xtask --help`.

mod bench;
mod cargo;
mod chaos;
mod check_store;
mod churn;
mod cluster;
mod demo;
mod dist;
mod profile;
mod release;
mod simulate;
mod stale;
mod test;

use std::process::ExitCode;

use clap::Parser;

/// Builds, tests and measures rdistcp. Needs a JDK (11 or later) and Maven.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Build dist/rdistcp.jar, dist/rdistcp-dropin.jar and dist/rdistcp
    Dist(dist::Options),
    /// Build dist/, and pack it with the manual, a man page and shell completions
    Release(release::Options),
    /// Run two HDFS clusters, YARN, MinIO and the emulators of GCS and Azure on loopback
    #[command(subcommand)]
    Cluster(cluster::Action),
    /// Build dist/ and run every test, on a cluster that is started if need be
    Test(test::Options),
    /// Run the store suite under a prefix of a real bucket
    CheckStore(check_store::Options),
    /// Build dist/ and copy a small tree between two HDFS clusters on YARN
    Demo,
    /// Run random jobs with random faults in one process, and check what the manual promises
    Simulate(simulate::Options),
    /// Kill random processes and daemons during random copies, and check every file afterwards
    Chaos(chaos::Options),
    /// Let four mirrors follow a changing tree, kill them, and check their targets and their memory
    Churn(churn::Options),
    /// Time rdistcp beside Apache DistCp. Keep the machine otherwise idle
    Bench(bench::Options),
}

fn main() -> ExitCode {
    let result = match Task::parse() {
        Task::Dist(options) => dist::run(&options),
        Task::Release(options) => release::run(&options),
        Task::Cluster(action) => cluster::run(action),
        Task::Test(options) => test::run(&options),
        Task::CheckStore(options) => check_store::run(&options),
        Task::Demo => demo::run(),
        Task::Simulate(options) => simulate::run(&options),
        Task::Chaos(options) => chaos::run(&options),
        Task::Churn(options) => churn::run(&options),
        Task::Bench(options) => bench::run(&options),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
