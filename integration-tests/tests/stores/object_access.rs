//! The ways to an object store: TLS, another region, a customer's key, an HTTP proxy and Alibaba's roles.

use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use integration_tests::cluster::{HOST, free_ports};
use integration_tests::content::pattern;
use integration_tests::s3::{ACCESS_KEY, Operation, Proxy, Roles, SECRET_KEY};
use integration_tests::{MIB, conda, wait_for};
use store::{ErrorKind, NewFile, Original};
use tempfile::TempDir;

use crate::fixture::{Fixture, assert_fails, assert_same, refusing_port};

/// A MinIO that serves only HTTPS, in another region than clients assume.
struct TlsServer {
    process: Child,
    address: String,
    home: TempDir,
}

impl TlsServer {
    fn start() -> Self {
        let (home, [port]) = (TempDir::new().unwrap(), free_ports());
        let make_certificate = "req -x509 -newkey rsa:2048 -nodes -keyout private.key -out public.crt -subj /CN=test \
            -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE";
        let made =
            Command::new("openssl").args(make_certificate.split_whitespace()).current_dir(&home).output().unwrap();
        assert!(made.status.success(), "{made:?}");
        std::fs::create_dir_all(home.path().join("data/bucket")).unwrap();
        let address = format!("{HOST}:{port}");
        let mut minio = Command::new(conda::bin("minio-server").unwrap().join("minio"));
        minio.args(["server", "data", "--certs-dir", ".", "--address", &address]).current_dir(&home);
        minio.env_clear().env("HOME", home.path()).envs([
            ("AWS_EC2_METADATA_DISABLED", "true"),
            ("MINIO_UPDATE", "off"),
            ("MINIO_BROWSER", "off"),
            ("MINIO_SITE_REGION", "eu-west-3"),
            ("MINIO_ROOT_USER", ACCESS_KEY),
            ("MINIO_ROOT_PASSWORD", SECRET_KEY),
        ]);
        let server =
            TlsServer { process: minio.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap(), address, home };
        wait_for("MinIO", || TcpStream::connect(&server.address).ok());
        server
    }

    fn fixture(&self, settings: &[(&str, &str)]) -> Fixture {
        Fixture::new("s3a://bucket/d", &[&[("fs.s3a.endpoint", self.address.as_str())], settings].concat())
    }
}

impl Drop for TlsServer {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).ok();
    }
}

#[tokio::test]
async fn over_tls_the_region_is_learnt_and_a_customer_key_reaches_every_request() {
    let server = TlsServer::start();
    assert_fails(server.fixture(&[]).store.stat("/d").await, ErrorKind::Refused, "rdistcp.tls.ca.file");

    let certificate = server.home.path().join("public.crt");
    let trust = ("rdistcp.tls.ca.file", certificate.to_str().unwrap());
    let key = format!("{}=", "A".repeat(43));
    let fixture = server.fixture(&[
        trust,
        ("fs.s3a.encryption.algorithm", "SSE-C"),
        ("fs.s3a.encryption.key", &key),
        ("fs.s3a.multipart.threshold", "5m"),
    ]);
    for len in [3, 5 * MIB + 3] {
        let content = pattern(len, 1);
        fixture
            .write_as("f", &NewFile { len: Some(len as u64), overwrite: true, ..NewFile::default() }, &content)
            .await;
        let (source, seen) = (fixture.root.join("f"), fixture.stat("f").await);
        let listed = fixture.entries_in("").await;
        assert!(listed.contains(&("f".into(), seen.clone())), "{listed:?} lacks {seen:?}");
        fixture.multipart().copy(Original { uri: &source, seen: &seen }, &fixture.path("copy")).await.unwrap();
        assert_same(&fixture.read("copy").await, &content);
    }
    assert!(store::read_all(&*server.fixture(&[trust]).store, "/d/copy", u64::MAX).await.is_err());
}

#[tokio::test]
async fn requests_go_through_a_configured_proxy() {
    let (proxy, (_socket, unreachable)) = (Proxy::s3(), refusing_port());
    let (endpoint, proxy_address) = (format!("http://{unreachable}"), proxy.endpoint());
    let (_, port) = proxy_address.rsplit_once(':').unwrap();
    let settings = [("fs.s3a.endpoint", endpoint.as_str()), ("fs.s3a.proxy.host", HOST), ("fs.s3a.proxy.port", port)];
    let fixture = Fixture::new("{s3}", &settings);
    fixture.write("f", b"one").await;
    assert_eq!((fixture.sandbox.read("s3/f"), proxy.count(Operation::Put)), (b"one".to_vec(), 1));
}

#[tokio::test]
async fn oss_takes_the_keys_of_an_ecs_role() {
    let proxy = Proxy::oss();
    let roles = Roles::start(&proxy, Duration::from_hours(1));
    let settings = [
        ("fs.oss.endpoint", &*proxy.endpoint()),
        ("fs.oss.provider.endpoint", "ECS_ROLE"),
        ("rdistcp.oss.metadata.endpoint", &roles.endpoint()),
    ];
    Fixture::new("{oss}", &settings).write("f", b"one").await;
    assert_eq!(roles.issued(), ["/latest/meta-data/ram/security-credentials/copier"]);
    assert!(proxy.calls().iter().all(|call| call.access_key == "role-key-1"));
}
