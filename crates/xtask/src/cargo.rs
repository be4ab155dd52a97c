//! Calling Cargo from inside `cargo run`.

use std::env;
use std::process::Command;

use integration_tests::paths;

pub fn command() -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    // These describe xtask itself. Build scripts that watch them would run again after each plain `cargo build`.
    for (name, _) in env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            command.env_remove(name);
        }
    }
    command.current_dir(paths::workspace()).env("AWS_EC2_METADATA_DISABLED", "true");
    command
}
