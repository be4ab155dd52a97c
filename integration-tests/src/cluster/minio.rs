//! How the S3 server is started.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::HOST;
use crate::conda;
use crate::s3::{ACCESS_KEY, Bucket, DOMAIN, KMS_KEY, PORT, SECRET_KEY};

pub fn command(home: &Path, conf: &Path) -> Result<Command> {
    let data = home.join("data");
    Bucket::ALL.iter().try_for_each(|bucket| fs::create_dir_all(data.join(bucket.name)))?;
    let mut command = Command::new(conda::bin("minio-server")?.join("minio"));
    command.arg("server").arg(data).args(["--address", &format!("{HOST}:{PORT}"), "--certs-dir"]).arg(conf);
    command.env_clear().env("HOME", home).envs([
        ("AWS_EC2_METADATA_DISABLED", "true"),
        ("MINIO_UPDATE", "off"),
        ("MINIO_BROWSER", "off"),
        ("MINIO_SCANNER_SPEED", "slowest"),
        ("MINIO_ROOT_USER", ACCESS_KEY),
        ("MINIO_ROOT_PASSWORD", SECRET_KEY),
        ("MINIO_DOMAIN", DOMAIN),
        // Without a key, here 32 zero bytes, it refuses server-side encryption.
        ("MINIO_KMS_SECRET_KEY", &format!("{KMS_KEY}:{}=", "A".repeat(43))),
    ]);
    Ok(command)
}
