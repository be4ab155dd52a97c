//! Two HDFS clusters, a key server and YARN, all with Kerberos.
//!
//! | | RPC | DataNodes | Tokens |
//! |---|---|---|---|
//! | home | privacy | two, with `dfs.encrypt.data.transfer` and AES | Hadoop's own lifetimes |
//! | far | integrity | one, with SASL at any level and no AES | blocks 1 min; others 40 s between renewals, 1 h in all |

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use super::realm::{self, REALM, SERVICES};
use super::{
    BLOCK_REPORT, Daemons, NODE_MANAGER, NODE_REGISTERED, Profile, RESOURCE_MANAGER, run_in_parallel, run_quietly,
};
use crate::Tool;
use crate::cluster::site::{Settings, settings};
use crate::cluster::topology::KEY_SERVER;
use crate::cluster::{Cluster, DATANODE, HOST, NAMENODE, RELEASE, installation};
use crate::content::site_xml;

const KEY_SERVER_PORT: u16 = 21600;
const STORE_PASSWORD: &str = "for-tests";

pub struct Secure {
    pub daemons: Daemons,
}

impl Secure {
    /// The default file system.
    pub const HOME: &str = "hdfs://localhost:21020";
    pub const HOME_WEB: &str = "swebhdfs://localhost:21871";
    pub const FAR: &str = "hdfs://localhost:21021";
    pub const FAR_WEB: &str = "swebhdfs://localhost:21872";

    /// Runs with the user's ticket cache. `alice` and `bob` are ordinary users, `scheduler` may act for others,
    /// `hadoop` is the superuser, and `guest` belongs to the other realm. Any other name has no ticket.
    pub fn as_user(&self, tool: Tool, user: &str) -> Tool {
        self.environment(user).into_iter().fold(tool, |tool, (name, value)| tool.env(name, value))
    }

    pub fn environment(&self, user: &str) -> [(&'static str, String); 3] {
        [
            ("HADOOP_CONF_DIR", self.daemons.client_conf().display().to_string()),
            ("HADOOP_CLIENT_OPTS", self.realm_flag()),
            ("KRB5CCNAME", realm::file(&self.daemons, &format!("{user}.tickets")).display().to_string()),
        ]
    }

    pub fn keytab(&self, user: &str) -> PathBuf {
        realm::file(&self.daemons, &format!("{user}.keytab"))
    }

    /// The certificate of every HTTPS server, as PEM.
    pub fn certificate(&self) -> PathBuf {
        self.daemons.path("certificate.pem")
    }

    fn realm_flag(&self) -> String {
        format!("-Djava.security.krb5.conf={}", realm::file(&self.daemons, "krb5.conf").display())
    }

    pub(super) fn java(&self, name: &str) -> Result<Command> {
        let mut command = self.daemons.java(name)?;
        // Daemons that share a principal would take each other's requests for replays.
        command.arg(self.realm_flag()).arg("-Dsun.security.krb5.rcache=none");
        if ["dn1", "dn2", "nm"].contains(&name) {
            // Only the optimising compiler uses the processor's AES, and the executable passes through these.
            command.arg("-XX:TieredStopAtLevel=4");
        }
        Ok(command)
    }

    pub(super) fn start(&self, name: &str, class: &str) -> Result<()> {
        self.daemons.launch(name, self.java(name)?.arg(class))
    }

    fn start_hdfs(&self, namenode: &str, datanodes: &[&str]) -> Result<()> {
        run_quietly(self.java(namenode)?.args([NAMENODE, "-format"]), &self.daemons.path(namenode))?;
        self.start(namenode, NAMENODE)?;
        datanodes.iter().try_for_each(|name| self.start(name, DATANODE))?;
        self.daemons.await_log(namenode, "NameNode RPC up at", 1)?;
        datanodes.iter().try_for_each(|name| self.daemons.await_log(name, BLOCK_REPORT, 1))
    }

    fn start_key_server(&self) -> Result<()> {
        let [folder, jars, own_jars] =
            [self.daemons.path("kms"), installation::jars(RELEASE)?, installation::jars("kms")?]
                .map(|path| path.display().to_string());
        let mut command = self.java("kms")?;
        command.args([format!("-Dkms.config.dir={folder}"), "-Dlog4j.configuration=log4j.properties".into()]);
        self.daemons.launch("kms", command.args(["-cp", &format!("{folder}:{jars}/*:{own_jars}/*"), KEY_SERVER]))?;
        self.daemons.await_log("kms", "Started ServerConnector", 1)
    }

    fn start_yarn(&self) -> Result<()> {
        self.start("rm", RESOURCE_MANAGER)?;
        self.start("nm", NODE_MANAGER)?;
        self.daemons.await_log("rm", "Transitioned to active state", 1)?;
        self.daemons.await_log("nm", NODE_REGISTERED, 1)
    }

    fn make_certificate(&self) -> Result<()> {
        for args in [
            "-genkeypair -keyalg RSA -dname CN=localhost -ext SAN=ip:127.0.0.1,dns:localhost",
            "-exportcert -rfc -file certificate.pem",
        ] {
            let store = [
                "-keystore",
                "keys.jks",
                "-storetype",
                "jks",
                "-storepass",
                STORE_PASSWORD,
                "-keypass",
                STORE_PASSWORD,
            ];
            run_quietly(Command::new("keytool").args(args.split(' ')).args(store), &self.daemons.home)?;
        }
        Ok(())
    }

    fn configure(&self) -> Result<()> {
        let (client, server) = (client_settings(), self.server_settings());
        let home = settings! {
            "hadoop.rpc.protection" => "privacy",
            "dfs.namenode.https-address" => Self::HOME_WEB.trim_start_matches("swebhdfs://"),
            "dfs.encrypt.data.transfer" => true,
            "dfs.encrypt.data.transfer.cipher.suites" => "AES/CTR/NoPadding",
            "hadoop.security.key.provider.path" => format!("kms://https@localhost:{KEY_SERVER_PORT}/kms"),
        };
        let far = settings! {
            "fs.defaultFS" => Self::FAR,
            "hadoop.rpc.protection" => "integrity",
            "dfs.namenode.https-address" => Self::FAR_WEB.trim_start_matches("swebhdfs://"),
            "dfs.block.access.token.lifetime" => 1,
            "dfs.namenode.delegation.token.renew-interval" => 40_000,
            "dfs.namenode.delegation.token.max-lifetime" => 3_600_000,
        };
        let (trust, other_realm) = (self.trust_settings(), super::other_realm::name_service());
        for (names, layers) in [
            (&["client"][..], &[&client, &other_realm][..]),
            (&["rm", "nm", "kms"], &[&client, &server, &other_realm]),
            (&["nn", "dn1", "dn2"], &[&client, &server, &home]),
            (&["far-nn", "far-dn"], &[&client, &server, &far]),
        ] {
            for name in names {
                self.daemons.configure(name, layers)?;
                fs::write(self.daemons.path(name).join("ssl-client.xml"), site_xml(&trust))?;
            }
        }
        Ok(())
    }

    pub(super) fn trust_settings(&self) -> Settings {
        settings! { "ssl.client.truststore.location" => self.daemons.path("keys.jks").display() }
    }

    pub(super) fn server_settings(&self) -> Settings {
        let (keytab, web_principal) = (self.keytab("hadoop").display().to_string(), format!("{}@{REALM}", SERVICES[1]));
        let mut all = settings! {
            "dfs.block.access.token.enable" => true,
            "dfs.http.policy" => "HTTPS_ONLY",
            "dfs.web.authentication.kerberos.principal" => web_principal,
            "hadoop.http.authentication.type" => "kerberos",
            "hadoop.http.authentication.kerberos.principal" => web_principal,
            "hadoop.proxyuser.scheduler.hosts" => "*",
            "hadoop.proxyuser.scheduler.users" => "*",
            "hadoop.user.group.static.mapping.overrides" => "alice=;bob=;scheduler=;hadoop=",
            "ssl.server.keystore.location" => self.daemons.path("keys.jks").display(),
            "ssl.server.keystore.password" => STORE_PASSWORD,
            "hadoop.kms.http.host" => HOST,
            "hadoop.kms.http.port" => KEY_SERVER_PORT,
            "hadoop.kms.ssl.enabled" => true,
            "hadoop.kms.key.provider.uri" => format!("jceks://file@{}", self.daemons.path("kms/keys.jceks").display()),
            "hadoop.kms.authentication.type" => "kerberos",
            "hadoop.kms.authentication.kerberos.principal" => web_principal,
            "hadoop.kms.authentication.kerberos.name.rules" => "DEFAULT",
            "hadoop.kms.proxyuser.scheduler.hosts" => "*",
            "hadoop.kms.proxyuser.scheduler.users" => "*",
            "default.key.acl.MANAGEMENT" => "*",
            "default.key.acl.GENERATE_EEK" => "*",
            "default.key.acl.READ" => "*",
            "default.key.acl.DECRYPT_EEK" => "alice",
        };
        let keytab_keys = [
            "dfs.namenode.keytab.file",
            "dfs.datanode.keytab.file",
            "dfs.web.authentication.kerberos.keytab",
            "hadoop.http.authentication.kerberos.keytab",
            "hadoop.kms.authentication.kerberos.keytab",
            "yarn.resourcemanager.keytab",
            "yarn.nodemanager.keytab",
        ];
        all.extend(keytab_keys.map(|key| (key.into(), keytab.clone())));
        all
    }
}

pub(super) fn client_settings() -> Settings {
    let principal = format!("{}@{REALM}", SERVICES[0]);
    let mut all = settings! {
        "fs.defaultFS" => Secure::HOME,
        "hadoop.security.authentication" => "kerberos",
        "hadoop.security.auth_to_local" => r"RULE:[1:$1@$0](guest@.*)s/@.*// DEFAULT",
        "hadoop.rpc.protection" => "privacy,integrity",
        "dfs.data.transfer.protection" => "authentication,integrity,privacy",
        "dfs.namenode.kerberos.principal" => principal,
        "dfs.datanode.kerberos.principal" => principal,
        "yarn.resourcemanager.principal" => principal,
        "yarn.nodemanager.principal" => principal,
        "yarn.app.mapreduce.am.staging-dir" => "/",
        "mapreduce.client.submit.file.replication" => 1,
    };
    all.extend(super::resource_manager_addresses("", 21030));
    all
}

impl Profile for Secure {
    const NAME: &str = "secure";

    fn of(daemons: Daemons) -> Self {
        Secure { daemons }
    }

    fn boot(&self) -> Result<()> {
        run_in_parallel(&[&|| realm::start(&self.daemons), &|| self.make_certificate(), &|| self.configure()])?;
        run_in_parallel(&[
            &|| self.start_hdfs("nn", &["dn1", "dn2"]),
            &|| self.start_hdfs("far-nn", &["far-dn"]),
            &|| self.start_key_server(),
            &|| self.start_yarn(),
        ])?;
        let mut shell = Cluster::attach()?.command("hadoop");
        shell.envs(self.environment("hadoop")).args(["fs", "-chmod", "1777", "/", &format!("{}/", Self::FAR)]);
        run_quietly(&mut shell, &self.daemons.home)
    }
}
