//! Kerberos for the shared cluster. The daemons and the clients all count as the user who runs them.

use std::path::PathBuf;

use anyhow::Result;

use super::Daemons;
use super::realm::{self, REALM, SERVICES};
use crate::cluster::root;
use crate::cluster::site::{Settings, settings};
use crate::process;

fn daemons() -> Daemons {
    Daemons { home: root().join("realm") }
}

pub fn start() -> Result<()> {
    realm::start(&daemons())
}

pub fn stop() -> Result<()> {
    daemons().stop()
}

pub fn tickets() -> PathBuf {
    realm::file(&daemons(), "alice.tickets")
}

pub fn java_flag() -> String {
    format!("-Djava.security.krb5.conf={}", realm::file(&daemons(), "krb5.conf").display())
}

pub fn settings() -> Settings {
    let user = process::user_name();
    let mut all = settings! {
        "hadoop.security.authentication" => "kerberos",
        "hadoop.security.auth_to_local" => format!("RULE:[1:$1](.*)s/.+/{user}/ RULE:[2:$1](.*)s/.+/{user}/"),
        "hadoop.rpc.protection" => "privacy",
        "dfs.block.access.token.enable" => true,
        "dfs.encrypt.data.transfer" => true,
        "dfs.encrypt.data.transfer.cipher.suites" => "AES/CTR/NoPadding",
        "ignore.secure.ports.for.testing" => true,
    };
    let (principal, keytab) = (format!("{}@{REALM}", SERVICES[0]), realm::file(&daemons(), "hadoop.keytab"));
    for (principal_key, keytab_key) in [
        ("dfs.namenode.kerberos.principal", "dfs.namenode.keytab.file"),
        ("dfs.datanode.kerberos.principal", "dfs.datanode.keytab.file"),
        ("yarn.resourcemanager.principal", "yarn.resourcemanager.keytab"),
        ("yarn.nodemanager.principal", "yarn.nodemanager.keytab"),
    ] {
        all.extend([(principal_key.into(), principal.clone()), (keytab_key.into(), keytab.display().to_string())]);
    }
    all
}
