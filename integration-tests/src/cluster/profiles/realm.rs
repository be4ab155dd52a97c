//! An MIT KDC from conda-forge, and the keytabs and ticket caches of its principals.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use super::{Daemons, quietly};
use crate::cluster::HOST;
use crate::conda;

pub const REALM: &str = "EXAMPLE.TEST";
const NAME: &str = "kdc";
const PORT: u16 = 21088;

/// In the keytab `hadoop`. Its first principal runs every daemon, and so is the superuser.
pub const SERVICES: [&str; 2] = ["hadoop/localhost", "HTTP/localhost"];
const USERS: [&str; 3] = ["alice", "bob", "scheduler"];

pub fn file(daemons: &Daemons, name: &str) -> PathBuf {
    daemons.path(NAME).join(name)
}

pub fn start(daemons: &Daemons) -> Result<()> {
    let (folder, programs) = (daemons.path(NAME), conda::bin("krb5")?);
    fs::create_dir_all(&folder)?;
    fs::write(file(daemons, "krb5.conf"), settings(&folder.display().to_string()))?;
    let program = |name: &str| {
        let (mut command, settings) = (Command::new(programs.join(name)), file(daemons, "krb5.conf"));
        command.env("KRB5_CONFIG", &settings).env("KRB5_KDC_PROFILE", &settings);
        command
    };
    quietly(program("../sbin/kdb5_util").args(["create", "-s", "-P", "for-tests"]), &folder)?;
    let keytabs = SERVICES.map(|service| ("hadoop", service)).into_iter().chain(USERS.map(|user| (user, user)));
    for (keytab, principal) in keytabs {
        let admin = || program("../sbin/kadmin.local");
        quietly(admin().args(["-p", "admin", "addprinc", "-randkey", principal]), &folder)?;
        quietly(admin().args(["-p", "admin", "ktadd", "-k", &format!("{keytab}.keytab"), principal]), &folder)?;
    }

    let (mut kdc, log) = (program("../sbin/krb5kdc"), File::create(file(daemons, "log"))?);
    daemons.launch(NAME, kdc.args(["-n", "-P"]).arg(file(daemons, "own.pid")).stdout(log.try_clone()?).stderr(log))?;
    daemons.await_log(NAME, "commencing operation", 1)?;
    for (name, principal) in [("hadoop", SERVICES[0])].into_iter().chain(USERS.map(|user| (user, user))) {
        let (keytab, cache) = (format!("{name}.keytab"), format!("{name}.tickets"));
        quietly(program("kinit").args(["-k", "-t", &keytab, "-c", &cache, principal]), &folder)?;
    }
    Ok(())
}

/// For the KDC and its clients alike.
fn settings(folder: &str) -> String {
    format!(
        "[libdefaults]
default_realm = {REALM}
dns_lookup_kdc = false
dns_lookup_realm = false
dns_canonicalize_hostname = false
rdns = false
udp_preference_limit = 1

[realms]
{REALM} = {{
  kdc = {HOST}:{PORT}
  kdc_listen = {HOST}:{PORT}
  kdc_tcp_listen = {HOST}:{PORT}
  database_name = {folder}/database
  key_stash_file = {folder}/stash
}}

[logging]
default = STDERR
"
    )
}
