//! A NameNode and a DataNode that serve only HTTPS, for one test.

use std::path::{Path, PathBuf};
use std::process::Command;

use integration_tests::cluster::{HOST, RELEASE, SideCluster, free_ports};

const PASSWORD: &str = "for-one-test";

pub struct TlsCluster {
    /// Of the NameNode's HTTPS server.
    pub address: String,
    daemons: SideCluster,
}

impl TlsCluster {
    pub fn start() -> Self {
        let [rpc, address] = free_ports().map(|port| format!("{HOST}:{port}"));
        let settings = [
            ("fs.defaultFS", &*format!("hdfs://{rpc}")),
            ("dfs.http.policy", "HTTPS_ONLY"),
            ("dfs.namenode.https-address", &address),
            ("ssl.server.keystore.location", "keys.jks"),
            ("ssl.server.keystore.password", PASSWORD),
        ];
        let mut daemons = SideCluster::configure(RELEASE, &settings);
        make_certificate(daemons.home());
        daemons.start_pair();
        TlsCluster { address, daemons }
    }

    pub fn certificate(&self) -> PathBuf {
        self.daemons.home().join("certificate.pem")
    }
}

fn make_certificate(folder: &Path) {
    for args in [
        "-genkeypair -keyalg RSA -dname CN=localhost -ext SAN=ip:127.0.0.1,dns:localhost",
        "-exportcert -rfc -file certificate.pem",
    ] {
        let mut keytool = Command::new("keytool");
        keytool.args(args.split(' ')).args(["-keystore", "keys.jks", "-storetype", "jks"]);
        keytool.args(["-storepass", PASSWORD, "-keypass", PASSWORD]).current_dir(folder);
        let output = keytool.output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }
}
