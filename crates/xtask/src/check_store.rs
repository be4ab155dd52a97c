//! `cargo xtask check-store`.

use anyhow::Result;
use clap::Args;
use integration_tests::process;

use crate::{cargo, cluster};

#[derive(Args)]
pub struct Options {
    /// A Hadoop setting, on top of those in HADOOP_CONF_DIR
    #[arg(short = 'D', value_name = "KEY=VALUE", value_parser = cluster::parse_setting)]
    settings: Vec<(String, String)>,
    /// Such as gs://bucket/scratch. Each check makes a new directory there, and removes it if it passes
    uri: String,
}

pub fn run(options: &Options) -> Result<()> {
    let mut command = cargo::command();
    command.args(["test", "--workspace", "--test", "stores", "--", "::named_bucket::"]);
    // Not as arguments, since they may be secrets.
    let settings = serde_json::to_string(&options.settings)?;
    process::run(command.env("RDISTCP_CHECK_STORE", &options.uri).env("RDISTCP_CHECK_SETTINGS", settings))
}
