//! SeaweedFS, a second S3 server. It shares no code with MinIO, and knows none of S3's newer checksums.

use std::fs::{self, File};
use std::process::{Child, Command};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use serde_json::json;
use tempfile::TempDir;

use super::{ACCESS_KEY, Bucket, SECRET_KEY, send_to};
use crate::cluster::{HOST, free_ports};
use crate::{OrPanic, conda, wait_for};

const SERVICES: [&str; 4] = ["master", "volume", "filer", "s3"];

/// It has MinIO's keys and the bucket [`Bucket::FIRST`], and runs until it is dropped.
pub struct Seaweed {
    process: Child,
    /// An HTTP port and a gRPC port for each of [`SERVICES`].
    ports: [u16; 8],
    home: TempDir,
}

impl Seaweed {
    /// Tests that run at the same time share one.
    pub fn shared() -> Arc<Self> {
        static RUNNING: Mutex<Weak<Seaweed>> = Mutex::new(Weak::new());
        let mut running = RUNNING.lock().unwrap_or_else(PoisonError::into_inner);
        let server = running.upgrade().unwrap_or_else(|| Arc::new(Self::start()));
        *running = Arc::downgrade(&server);
        server
    }

    pub fn endpoint(&self) -> String {
        format!("http://{HOST}:{}", self.s3_port())
    }

    fn s3_port(&self) -> u16 {
        self.ports[6]
    }

    fn start() -> Self {
        let mut weed = Command::new(conda::bin("seaweedfs=4.18").or_panic().join("weed"));
        let (home, ports) = (TempDir::new().or_panic(), free_ports());
        let keys = json!({"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY});
        let user = json!({"name": "tester", "credentials": [keys], "actions": ["Admin"]});
        fs::write(home.path().join("s3.json"), json!({"identities": [user]}).to_string()).or_panic();
        let options = "server -dir=. -master.telemetry=false -master.peers=none -master.volumeSizeLimitMB=256 \
            -volume.max=32 -volume.minFreeSpace=0 -filer.localSocket=filer.sock \
            -s3 -s3.config=s3.json -s3.localSocket=s3.sock -s3.port.iceberg=0";
        weed.args(options.split_whitespace()).args([format!("-ip={HOST}"), format!("-ip.bind={HOST}")]);
        for (service, pair) in SERVICES.iter().zip(ports.chunks(2)) {
            weed.args([format!("-{service}.port={}", pair[0]), format!("-{service}.port.grpc={}", pair[1])]);
        }
        weed.current_dir(&home).env_clear().env("HOME", home.path()).env("TMPDIR", home.path());
        let log = File::create(home.path().join("log")).or_panic();
        weed.env("AWS_EC2_METADATA_DISABLED", "true").stdout(log.try_clone().or_panic()).stderr(log);
        let mut server = Seaweed { process: weed.spawn().or_panic(), ports, home };
        // The first object makes the bucket's volumes.
        server.put_until_taken(Bucket::FIRST.name, b"");
        server.put_until_taken(&format!("{}/ready", Bucket::FIRST.name), b"yes");
        server
    }

    fn put_until_taken(&mut self, path: &str, content: &[u8]) {
        wait_for("SeaweedFS", || {
            if self.process.try_wait().or_panic().is_some() {
                panic!("SeaweedFS has ended: {}", fs::read_to_string(self.home.path().join("log")).or_panic());
            }
            let request = ureq::http::Request::put(format!("/{path}")).body(content.to_vec()).or_panic();
            send_to(self.s3_port(), request).ok().filter(|reply| reply.status().is_success() || reply.status() == 409)
        });
    }
}

impl Drop for Seaweed {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).ok();
        // No option moves these sockets out of /tmp.
        for (service, pair) in SERVICES.iter().zip(self.ports.chunks(2)) {
            fs::remove_file(format!("/tmp/seaweedfs-{service}-grpc-{}.sock", pair[1])).ok();
        }
    }
}
