//! The cluster's emulators of GCS and Azure, through clients that share no code with the program under test.

pub mod azure;
pub mod gcs;
mod proxy;
mod tokens;

use std::fs;
use std::path::PathBuf;

use anyhow::Result;
pub use proxy::Proxy;
pub use tokens::{TokenRequest, Tokens};

use crate::cluster::{self, HOST};
use crate::{Tool, maven, paths, python};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cloud {
    /// fake-gcs-server.
    Gcs,
    /// Azurite.
    Azure,
}

impl Cloud {
    pub const BOTH: [Self; 2] = [Self::Gcs, Self::Azure];

    /// Its name in a sandbox's paths.
    pub fn side(self) -> &'static str {
        if self == Self::Gcs { "gs" } else { "az" }
    }

    pub fn daemon(self) -> &'static str {
        if self == Self::Gcs { "fake-gcs" } else { "azurite" }
    }

    /// Hadoop's WASB looks for an emulator only on port 10000.
    pub fn port(self) -> u16 {
        if self == Self::Gcs { 9010 } else { 10000 }
    }

    /// The setting that sends this cloud's requests to a port on loopback.
    pub fn endpoint_setting(self, port: u16) -> (&'static str, String) {
        match self {
            Self::Gcs => ("fs.gs.storage.root.url", format!("http://{HOST}:{port}/")),
            Self::Azure => ("rdistcp.azure.endpoint", format!("http://{HOST}:{port}/{{account}}")),
        }
    }

    /// The settings that send a client to the emulators, and keep it away from any metadata address.
    pub fn settings() -> Vec<(String, String)> {
        let plain = [
            ("fs.gs.auth.type", "UNAUTHENTICATED"),
            ("rdistcp.gs.metadata.endpoint", "off"),
            ("rdistcp.azure.metadata.endpoint", "off"),
        ];
        let endpoints = Self::BOTH.map(|cloud| cloud.endpoint_setting(cloud.port()));
        let keys =
            [azure::DFS_HOST, azure::BLOB_HOST].map(|host| (format!("fs.azure.account.key.{host}"), azure::KEY.into()));
        let named = plain.map(|(key, value)| (key, value.into())).into_iter().chain(endpoints);
        named.map(|(key, value)| (key.into(), value)).chain(keys).collect()
    }

    /// The number of requests since the emulator was started. It logs a line for each.
    pub fn requests(self) -> Result<usize> {
        let log = fs::read(cluster::root().join(self.daemon()).join("log"))?;
        Ok(String::from_utf8_lossy(&log).matches(" HTTP/1.1").count())
    }
}

/// The script that reads and writes with the vendors' own clients.
pub fn vendors_clients() -> Result<Tool> {
    let folder = paths::workspace().join("integration-tests/clouds");
    let python = python::bin("clouds", &fs::read_to_string(folder.join("requirements.txt"))?)?.join("python");
    let python = Tool::new(python).env("PYTHONPYCACHEPREFIX", paths::target().join("python/bytecode"));
    let python = python.env("GCS_ENDPOINT", format!("http://{HOST}:{}", Cloud::Gcs.port()));
    let python = python.env("AZURE_ENDPOINT", format!("http://{HOST}:{}/{}", Cloud::Azure.port(), azure::ACCOUNT));
    Ok(python.env("AZURE_ACCOUNT", azure::ACCOUNT).env("AZURE_KEY", azure::KEY).arg(folder.join("tree.py")))
}

/// The class path entry that gives Hadoop's own commands the connectors in a folder of `hadoop/`.
pub fn connectors(name: &str) -> Result<PathBuf> {
    Ok(maven::jars(&paths::workspace().join("integration-tests/hadoop").join(name).join("pom.xml"), "runtime")?
        .join("*"))
}
