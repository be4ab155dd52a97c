//! What is special to WebHDFS: its schemes, TLS, failover, and servers that lack something or break off.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use integration_tests::content::pattern;
use integration_tests::{MIB, Sandbox, Tool};
use store::{ErrorKind, Kind, ListOptions, NewFile, Redundancy, Store, Stores, Uri, read_all, write_all};

use crate::fixture::{Backends, Fixture, POLICY, assert_fails, assert_same, refusing_port};
use crate::tls_cluster::{PASSWORD, TlsCluster};

const FILE: &str = r#"{"pathSuffix":"f","type":"FILE","length":10,"replication":1,"blockSize":1024,
    "modificationTime":1,"accessTime":1,"permission":"644","owner":"o","group":"g"}"#;

/// Answers each request by its first line, and returns the server's address.
fn serve(answer: impl Fn(&str) -> String + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            if let [request, ..] = &lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>()[..] {
                stream.write_all(answer(request).as_bytes()).ok();
            }
        }
    });
    address
}

fn reply(status: u16, body: &str) -> String {
    format!("HTTP/1.1 {status} X\r\nConnection: close\r\n\r\n{body}")
}

fn exception(status: u16, class: &str, message: &str) -> String {
    reply(status, &format!(r#"{{"RemoteException":{{"exception":"{class}","message":"{message}"}}}}"#))
}

fn store_at(uri: &str, settings: &[(&str, &str)]) -> Arc<dyn Store> {
    Backends::with(settings).get(&Uri::parse(uri).unwrap()).unwrap()
}

#[tokio::test]
async fn hftp_reads_and_refuses_to_write() {
    let fixture = Fixture::new("hftp://127.0.0.1:9870{root}", &[]);
    fixture.sandbox.write("a/f", "old");
    assert_eq!(fixture.read("f").await, b"old");
    assert_fails(fixture.store.create(&fixture.path("g"), &NewFile::default()).await, ErrorKind::Refused, "hftp://");
    assert_fails(fixture.store.delete(&fixture.path("f"), Kind::File).await, ErrorKind::Refused, "read-only");
}

#[tokio::test]
async fn a_policy_that_the_directory_lacks_is_refused() {
    let fixture = Fixture::webhdfs();
    let file = NewFile { redundancy: Redundancy::ErasureCoded(POLICY.into()), ..NewFile::default() };
    assert_fails(fixture.store.create(&fixture.path("f"), &file).await, ErrorKind::Refused, POLICY);
}

#[tokio::test]
async fn a_name_service_passes_a_dead_and_a_standby_namenode() {
    let (_held, dead) = refusing_port();
    let standby = serve(|_| exception(403, "StandbyException", "not in state standby"));
    let settings = [
        ("dfs.ha.namenodes.ns", "dead,standby,active"),
        ("dfs.namenode.http-address.ns.dead", &dead),
        ("dfs.namenode.http-address.ns.standby", &standby),
        ("dfs.namenode.http-address.ns.active", "127.0.0.1:9870"),
    ];
    let fixture = Fixture::new("webhdfs://ns{root}", &settings);
    fixture.write("f", b"content").await;
    assert_eq!(fixture.read("f").await, b"content");
}

#[tokio::test]
async fn a_name_service_leaves_a_frozen_namenode_without_waiting_for_the_timeout() {
    let never_accepts = TcpListener::bind("127.0.0.1:0").unwrap();
    let frozen = never_accepts.local_addr().unwrap().to_string();
    let settings = [
        ("dfs.ha.namenodes.ns", "frozen,active"),
        ("dfs.namenode.http-address.ns.frozen", &frozen),
        ("dfs.namenode.http-address.ns.active", "127.0.0.1:9870"),
        ("rdistcp.webhdfs.timeout.ms", "86400000"),
    ];
    let fixture = Fixture::new("webhdfs://ns{root}", &settings);
    fixture.sandbox.write("a/f", "content");
    let read = tokio::time::timeout(Duration::from_secs(170), fixture.read("f")).await;
    assert_eq!(read.expect("it still waits for the frozen one"), b"content");
}

#[tokio::test]
async fn a_server_that_is_dead_silent_or_something_else_is_named() {
    let (_held, dead) = refusing_port();
    assert_fails(store_at(&format!("webhdfs://{dead}"), &[]).stat("/").await, ErrorKind::Unreachable, &dead);

    let never_accepts = TcpListener::bind("127.0.0.1:0").unwrap();
    let uri = format!("webhdfs://{}", never_accepts.local_addr().unwrap());
    let silent = store_at(&uri, &[("rdistcp.webhdfs.timeout.ms", "1000")]);
    assert_fails(silent.stat("/").await, ErrorKind::Unreachable, "no progress");

    let other = serve(|_| reply(404, "<html>\nNot here\n</html>"));
    assert_fails(store_at(&format!("webhdfs://{other}"), &[]).stat("/").await, ErrorKind::Refused, &other);
}

#[tokio::test]
async fn an_old_server_that_breaks_off_is_listed_whole_and_read_in_pieces() {
    let address = serve(|request| {
        let parameter = |name| request.split(['?', '&', ' ']).find_map(|pair| pair.strip_prefix(name)).unwrap();
        match parameter("op=") {
            "GETFILESTATUS" => reply(200, &format!(r#"{{"FileStatus":{FILE}}}"#)),
            "LISTSTATUS" => reply(200, &format!(r#"{{"FileStatuses":{{"FileStatus":[{FILE}]}}}}"#)),
            "OPEN" if request.contains("/stuck") => reply(200, ""),
            "OPEN" => reply(200, &"0123456789"[parameter("offset=").parse().unwrap()..][..2]),
            op => exception(400, "IllegalArgumentException", &format!("No enum constant GetOpParam.Op.{op}")),
        }
    });
    let store = store_at(&format!("webhdfs://{address}"), &[]);
    assert_eq!(store.list("/", ListOptions::default()).await.unwrap().entries[0].0, "f");
    assert_eq!(read_all(&*store, "/f", 100).await.unwrap(), b"0123456789");
    assert_fails(read_all(&*store, "/stuck", 100).await, ErrorKind::Other, "ended the data early");
}

#[tokio::test]
async fn swebhdfs_works_both_ways_with_a_trusted_certificate() {
    let (cluster, content) = (TlsCluster::start(), pattern(2 * MIB + 3, 1));
    let (uri, ca_file) = (format!("swebhdfs://{}", cluster.address), cluster.certificate());
    let store = store_at(&uri, &[("rdistcp.tls.ca.file", ca_file.to_str().unwrap())]);
    write_all(&*store, "/f", &NewFile::default(), content.clone().into()).await.unwrap();

    let pem = std::fs::read_to_string(&ca_file).unwrap();
    let inlined = [("rdistcp.tls.ca.file", "/not/in/a/container"), ("rdistcp.tls.ca.pem", &pem)];
    let hsftp = store_at(&format!("hsftp://{}", cluster.address), &inlined);
    assert_same(&read_all(&*hsftp, "/f", u64::MAX).await.unwrap(), &content);

    assert_fails(store_at(&uri, &[]).stat("/f").await, ErrorKind::Refused, "rdistcp.tls.ca.file");
    let not_pem = Backends::with(&[("rdistcp.tls.ca.pem", "text")]).get(&Uri::parse(&uri).unwrap());
    assert_fails(not_pem, ErrorKind::Refused, "no PEM certificate");

    // An issuer that only the client's JVM knows reaches the containers.
    let sandbox = Sandbox::new();
    let import = ["-importcert", "-noprompt", "-keystore", "cacerts", "-storetype", "jks", "-storepass", PASSWORD];
    Tool::new("keytool").within(&sandbox).args(import).run(["-file", ca_file.to_str().unwrap()]).success();
    let jar = Tool::jar().within(&sandbox).env("HADOOP_CLIENT_OPTS", "-Djavax.net.ssl.trustStore=cacerts");
    jar.run([&format!("{uri}/f"), "{b}/f"]).success().says("Submitted application");
    assert_same(&sandbox.read("b/f"), &content);
}
