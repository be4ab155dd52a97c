//! Files in an encryption zone, on a cluster without Kerberos.

use std::net::TcpStream;

use integration_tests::cluster::{HOST, SideCluster, free_ports};
use integration_tests::content::{pattern, site_xml};
use integration_tests::{MIB, wait_for};
use store::{CombineMode, ErrorKind, read_all};

use crate::fixture::{Fixture, assert_fails, assert_same, checksums, fill, hadoop};

fn start_key_server(port: u16) -> SideCluster {
    let mut daemons = SideCluster::configure("kms-server", &[("hadoop.kms.http.host", HOST)]);
    let home = daemons.home().to_owned();
    let (port_text, keys) = (port.to_string(), format!("jceks://file@{}/keys.jceks", home.display()));
    let site = [("http.host", HOST), ("http.port", &port_text), ("key.provider.uri", &keys)];
    let site = site.map(|(name, value)| (format!("hadoop.kms.{name}"), value));
    let acls =
        ["MANAGEMENT", "GENERATE_EEK", "DECRYPT_EEK", "READ"].map(|name| (format!("default.key.acl.{name}"), "*"));
    std::fs::write(home.join("kms-site.xml"), site_xml(site)).unwrap();
    std::fs::write(home.join("kms-acls.xml"), site_xml(acls)).unwrap();
    let options = [&format!("-Dkms.config.dir={}", home.display()), "-Dlog4j.configuration=log4j.properties"];
    daemons.start(options[0], &[options[1], "org.apache.hadoop.crypto.key.kms.server.KMSWebServer"]);
    wait_for("the key server", || {
        assert!(!daemons.log().contains("Exception in thread"), "{}", daemons.log());
        TcpStream::connect((HOST, port)).ok()
    });
    daemons
}

#[tokio::test]
#[ignore = "long: an HDFS and a key server of its own"]
async fn an_encrypted_file_is_extended_and_read_with_the_key_of_the_chosen_server() {
    let [port] = free_ports();
    let (_key_server, provider) = (start_key_server(port), format!("kms://http@{HOST}:{port}/kms"));
    let (hdfs, daemons) = SideCluster::own_hdfs(&[("hadoop.security.key.provider.path", &provider)]);
    let fixture = Fixture::new(&hdfs.uri("/zone"), &[("dfs.replication", "1")]);
    fixture.mkdir("").await;
    daemons.run("org.apache.hadoop.crypto.key.KeyShell", &["create", "key"]);
    daemons.run("org.apache.hadoop.hdfs.tools.CryptoAdmin", &["-createZone", "-keyName", "key", "-path", "/zone"]);

    let content = pattern(2 * MIB + 3, 1);
    let layout = fixture.write("f", b"").await;
    // Appends to an empty file, inside a block of the cipher, up to the end of a block of the file, and from there.
    for [from, to] in [0, 101, MIB, content.len()].array_windows().copied() {
        fill(fixture.file_system().append(&fixture.path("f")).await.unwrap(), &content[from..to]).await.unwrap();
        let stored = fixture.checksum("f", to as u64, CombineMode::Composite).await.unwrap();
        assert_eq!(stored, Some(checksums(layout, &content[..to])[0]));
    }
    assert!(fixture.stat("f").await.is_encrypted);
    assert_same(&hadoop(&["fs", "-cat", &fixture.root.join("f").to_string()]), &content);

    for zone in [hdfs.uri("/zone"), hdfs.web_uri("/zone")] {
        let with = |provider: &str, ignores| {
            let ignore_key = "dfs.client.ignore.namenode.default.kms.uri";
            Fixture::new(&zone, &[("hadoop.security.key.provider.path", provider), (ignore_key, ignores)])
        };
        let (wrong, range) = (format!("{provider}/other"), MIB - 7..2 * MIB + 1);
        for fixture in [with(&wrong, "false"), with(&provider, "true")] {
            let read = fixture.read_range("f", &fixture.stat("f").await, range.clone()).await;
            assert_same(&read.unwrap(), &content[range.clone()]);
        }
        let read = async |provider| read_all(&*with(provider, "true").store, "/zone/f", u64::MAX).await;
        assert_fails(read(&wrong).await, ErrorKind::Other, &wrong);
        assert_fails(read("").await, ErrorKind::Refused, "set hadoop.security.key.provider.path");
    }
}
