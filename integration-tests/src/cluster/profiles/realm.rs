//! An MIT KDC from conda-forge for two realms, and the keytabs and ticket caches of its principals.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use super::{Daemons, run_quietly};
use crate::cluster::HOST;
use crate::conda;

pub const REALM: &str = "EXAMPLE.TEST";
/// It trusts [`REALM`], and is not trusted in return.
const OTHER_REALM: &str = "OTHER.TEST";
/// Runs the other realm's daemons, and is in the keytab `hadoop`. Clients map its host to the realm without DNS.
pub const OTHER_SERVICE: &str = "hadoop/other.test@OTHER.TEST";
const GUEST: &str = "guest@OTHER.TEST";
const NAME: &str = "kdc";
const PORT: u16 = 21088;

/// The principals in the keytab `hadoop`. The first runs every daemon, and so is the superuser.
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
    let admin = |realm: &str, args: &[&str]| {
        run_quietly(program("../sbin/kadmin.local").args(["-r", realm, "-p", "admin"]).args(args), &folder)
    };
    for realm in [REALM, OTHER_REALM] {
        run_quietly(program("../sbin/kdb5_util").args(["-r", realm, "create", "-s", "-P", "for-tests"]), &folder)?;
        admin(realm, &["addprinc", "-pw", "for-tests", &format!("krbtgt/{OTHER_REALM}@{REALM}")])?;
    }
    let users = || USERS.map(|user| (user, user)).into_iter().chain([("guest", GUEST)]);
    let services = SERVICES.into_iter().chain([OTHER_SERVICE]).map(|service| ("hadoop", service));
    for (keytab, principal) in services.chain(users()) {
        let realm = principal.split_once('@').map_or(REALM, |(_, realm)| realm);
        admin(realm, &["addprinc", "-randkey", principal])?;
        admin(realm, &["ktadd", "-k", &format!("{keytab}.keytab"), principal])?;
    }

    let (mut kdc, log) = (program("../sbin/krb5kdc"), File::create(file(daemons, "log"))?);
    daemons.launch(
        NAME,
        kdc.args(["-r", REALM, "-r", OTHER_REALM, "-n", "-P"])
            .arg(file(daemons, "own.pid"))
            .stdout(log.try_clone()?)
            .stderr(log),
    )?;
    daemons.await_log(NAME, "commencing operation", 1)?;
    for (name, principal) in [("hadoop", SERVICES[0])].into_iter().chain(users()) {
        let (keytab, cache) = (format!("{name}.keytab"), format!("{name}.tickets"));
        run_quietly(program("kinit").args(["-k", "-t", &keytab, "-c", &cache, principal]), &folder)?;
    }
    Ok(())
}

/// The `krb5.conf` of the KDC and of its clients.
fn settings(folder: &str) -> String {
    let realm = |name: &str| {
        format!(
            "{name} = {{
  kdc = {HOST}:{PORT}
  kdc_listen = {HOST}:{PORT}
  kdc_tcp_listen = {HOST}:{PORT}
  database_name = {folder}/{name}.database
  key_stash_file = {folder}/{name}.stash
}}"
        )
    };
    let (own, other) = (realm(REALM), realm(OTHER_REALM));
    format!(
        "[libdefaults]
default_realm = {REALM}
dns_lookup_kdc = false
dns_lookup_realm = false
dns_canonicalize_hostname = false
rdns = false
udp_preference_limit = 1

[realms]
{own}
{other}

[domain_realm]
other.test = {OTHER_REALM}

[capaths]
{REALM} = {{
  {OTHER_REALM} = .
}}

[logging]
default = STDERR
"
    )
}
