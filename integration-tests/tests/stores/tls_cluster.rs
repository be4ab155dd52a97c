//! A NameNode and a DataNode that serve only HTTPS, for one test. Their certificate has only a common name.

use std::path::{Path, PathBuf};

use integration_tests::cluster::{HOST, RELEASE, SideCluster, free_ports};

use crate::certificates::{NEW_KEY, openssl};

pub const PASSWORD: &str = "for-one-test";

pub struct TlsCluster {
    /// The address of the NameNode's HTTPS server.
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
            ("ssl.server.keystore.location", "keys.p12"),
            ("ssl.server.keystore.type", "pkcs12"),
            ("ssl.server.keystore.password", PASSWORD),
        ];
        let mut daemons = SideCluster::configure(RELEASE, &settings);
        make_certificate(daemons.home());
        daemons.start_pair();
        TlsCluster { address, daemons }
    }

    /// The issuer's certificate, as PEM.
    pub fn certificate(&self) -> PathBuf {
        self.daemons.home().join("certificate.pem")
    }
}

fn make_certificate(folder: &Path) {
    openssl(
        folder,
        &[
            format!("req -x509 {NEW_KEY} ca.key -subj /CN=issuer -out certificate.pem"),
            format!("req {NEW_KEY} key -subj /CN={HOST} -out request"),
            "x509 -req -in request -CA certificate.pem -CAkey ca.key -out own.pem".into(),
            format!("pkcs12 -export -in own.pem -inkey key -passout pass:{PASSWORD} -out keys.p12"),
        ],
    );
}
