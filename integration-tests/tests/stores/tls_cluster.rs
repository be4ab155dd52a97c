//! A NameNode and a DataNode that serve only HTTPS, for one test.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command};

use integration_tests::{Cluster, cluster, wait_for};
use tempfile::TempDir;

use crate::fixture::refusing_port;

const NAMENODE: &str = "org.apache.hadoop.hdfs.server.namenode.NameNode";
const DATANODE: &str = "org.apache.hadoop.hdfs.server.datanode.DataNode";
const PASSWORD: &str = "for-one-test";

pub struct TlsCluster {
    /// Of the NameNode's HTTPS server.
    pub address: String,
    home: TempDir,
    daemons: Vec<Child>,
}

impl TlsCluster {
    pub fn start() -> Self {
        let [rpc, address] = [refusing_port(), refusing_port()].map(|(_, address)| address);
        let mut cluster = TlsCluster { address, home: TempDir::new().unwrap(), daemons: Vec::new() };
        cluster.make_certificate();
        cluster.configure(&rpc);
        assert!(cluster.hdfs(&[NAMENODE, "-format"]).status().unwrap().success(), "{}", cluster.log());
        for class in [NAMENODE, DATANODE] {
            cluster.daemons.push(cluster.hdfs(&[class]).spawn().unwrap());
        }
        wait_for("the DataNode's first block report", || {
            let is_running = cluster.daemons.iter_mut().all(|daemon| daemon.try_wait().unwrap().is_none());
            assert!(is_running, "{}", cluster.log());
            cluster.log().contains("Successfully sent block report").then_some(())
        });
        cluster
    }

    pub fn certificate(&self) -> PathBuf {
        self.home.path().join("certificate.pem")
    }

    fn make_certificate(&self) {
        for args in [
            "-genkeypair -keyalg RSA -dname CN=localhost -ext SAN=ip:127.0.0.1,dns:localhost",
            "-exportcert -rfc -file certificate.pem",
        ] {
            let mut keytool = Command::new("keytool");
            keytool.args(args.split(' ')).args(["-keystore", "keys.jks", "-storetype", "jks"]);
            keytool.args(["-storepass", PASSWORD, "-keypass", PASSWORD]).current_dir(&self.home);
            let output = keytool.output().unwrap();
            assert!(output.status.success(), "{output:?}");
        }
    }

    fn configure(&self, rpc: &str) {
        let home = self.home.path();
        let write = |name: &str, settings: &[(&str, &str)]| {
            let property =
                |(key, value): &(&str, &str)| format!("<property><name>{key}</name><value>{value}</value></property>");
            let properties: String = settings.iter().map(property).collect();
            fs::write(home.join(name), format!("<configuration>{properties}</configuration>")).unwrap();
        };
        write(
            "core-site.xml",
            &[("fs.defaultFS", &format!("hdfs://{rpc}")), ("hadoop.tmp.dir", home.to_str().unwrap())],
        );
        write(
            "hdfs-site.xml",
            &[
                ("dfs.http.policy", "HTTPS_ONLY"),
                ("dfs.namenode.https-address", &self.address),
                ("dfs.datanode.hostname", "127.0.0.1"),
                ("dfs.datanode.address", "127.0.0.1:0"),
                ("dfs.datanode.http.address", "127.0.0.1:0"),
                ("dfs.datanode.https.address", "127.0.0.1:0"),
                ("dfs.datanode.ipc.address", "127.0.0.1:0"),
            ],
        );
        write(
            "ssl-server.xml",
            &[("ssl.server.keystore.location", "keys.jks"), ("ssl.server.keystore.password", PASSWORD)],
        );
        fs::copy(cluster::conf_dir().join("log4j.properties"), home.join("log4j.properties")).unwrap();
        for webapp in ["hdfs", "datanode", "static"] {
            fs::create_dir_all(home.join("webapps").join(webapp)).unwrap();
        }
    }

    fn hdfs(&self, args: &[&str]) -> Command {
        let log = File::options().create(true).append(true).open(self.home.path().join("log")).unwrap();
        let mut command = Cluster::attach().unwrap().command("hdfs");
        command.args(args).env("HADOOP_CONF_DIR", self.home.path()).current_dir(&self.home);
        command.stdout(log.try_clone().unwrap()).stderr(log);
        command
    }

    fn log(&self) -> String {
        fs::read_to_string(self.home.path().join("log")).unwrap()
    }
}

impl Drop for TlsCluster {
    fn drop(&mut self) {
        for daemon in &mut self.daemons {
            daemon.kill().and_then(|()| daemon.wait()).ok();
        }
    }
}
