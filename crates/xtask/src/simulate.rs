//! `cargo xtask simulate`.

use anyhow::{Result, ensure};
use clap::Args;

use crate::cargo;

#[derive(Args)]
#[command(disable_help_flag = true)]
pub struct Options {
    /// [--seeds N] [--from S] [--seconds T], or --seed S. See --help
    #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
    arguments: Vec<String>,
}

pub fn run(options: &Options) -> Result<()> {
    let mut command = cargo::command();
    command.args(["run", "--quiet", "--profile", "simulation", "--package", "simulation", "--"]);
    ensure!(command.args(&options.arguments).status()?.success(), "the simulation has failed");
    Ok(())
}
