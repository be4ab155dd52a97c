//! How the emulators of GCS and Azure are installed and started. Both keep their objects in memory.

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::HOST;
use crate::clouds::Cloud;
use crate::{cache, conda, process};

const FAKE_GCS_SERVER: &str = "v1.56.1";
const AZURITE: &str = "3.37.0";

/// The process is named after `conf`, which is how the cluster recognises its daemons.
pub fn command(cloud: Cloud, home: &Path, conf: &Path) -> Result<Command> {
    let port = cloud.port().to_string();
    let mut command;
    match cloud {
        Cloud::Gcs => {
            command = Command::new(fake_gcs_server()?);
            command.args(["-scheme", "http", "-backend", "memory", "-host", HOST, "-port", &port]);
            command.args([
                "-public-host",
                &format!("{HOST}:{port}"),
                "-external-url",
                &format!("http://{HOST}:{port}"),
            ]);
        }
        Cloud::Azure => {
            let node = conda::bin("nodejs=22")?;
            command = Command::new(node.join("node"));
            command.arg(azurite(&node)?).args(["--blobHost", HOST, "--blobPort", &port]);
            command.args(["--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck", "--loose"]);
        }
    }
    command.arg0(conf.join("emulator")).env_clear().env("HOME", home).env("AWS_EC2_METADATA_DISABLED", "true");
    Ok(command)
}

fn fake_gcs_server() -> Result<PathBuf> {
    let folder = cache::installed("emulators", &format!("fake-gcs-server-{FAKE_GCS_SERVER}"), |folder| {
        fs::create_dir(folder)?;
        let mut go = Command::new(conda::bin("go-nocgo")?.join("go"));
        go.args(["install", &format!("github.com/fsouza/fake-gcs-server@{FAKE_GCS_SERVER}")]);
        process::run(go.env("GOBIN", folder).env("CGO_ENABLED", "0").env_remove("GOROOT"))
    })?;
    Ok(folder.join("fake-gcs-server"))
}

fn azurite(node: &Path) -> Result<PathBuf> {
    let folder = cache::installed("emulators", &format!("azurite-{AZURITE}"), |folder| {
        fs::create_dir(folder)?;
        let mut npm = Command::new(node.join("node"));
        npm.arg(node.join("npm")).args(["install", "--silent", "--ignore-scripts", "--no-audit", "--no-fund"]);
        process::run(npm.arg("--prefix").arg(folder).arg(format!("azurite@{AZURITE}")))
    })?;
    Ok(folder.join("node_modules/azurite/dist/src/blob/main.js"))
}
