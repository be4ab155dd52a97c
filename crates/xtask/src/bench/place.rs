//! HDFS and S3, as far as the benchmark treats them alike. Paths are absolute on both.

use anyhow::Result;
use integration_tests::cluster::Hdfs;
use integration_tests::s3::Bucket;
use integration_tests::webhdfs::Summary;

const BUCKET: Bucket = Bucket::FIRST;

#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Hdfs(Hdfs),
    S3,
}

impl Place {
    pub fn uri(self, path: &str) -> String {
        match self {
            Self::Hdfs(hdfs) => hdfs.uri(path),
            Self::S3 => BUCKET.uri(key(path)),
        }
    }

    /// With the names that the remotes have in rclone's environment.
    pub fn rclone_path(self, path: &str) -> String {
        match self {
            Self::Hdfs(hdfs) => format!("hdfs{}:{path}", hdfs.name),
            Self::S3 => format!("minio:{}{path}", BUCKET.name),
        }
    }

    pub fn exists(self, file: &str) -> Result<bool> {
        Ok(match self {
            Self::Hdfs(hdfs) => hdfs.status(file)?.is_some(),
            Self::S3 => BUCKET.head(key(file))?.is_some(),
        })
    }

    pub fn read_from(self, file: &str, offset: u64) -> Result<Vec<u8>> {
        match self {
            Self::Hdfs(hdfs) => hdfs.read_from(file, offset),
            Self::S3 => BUCKET.get_from(key(file), offset),
        }
    }

    pub fn write(self, file: &str, content: &[u8]) -> Result<()> {
        match self {
            Self::Hdfs(hdfs) => hdfs.create(file, content, &[]),
            Self::S3 => BUCKET.put(key(file), content, &[]),
        }
    }

    pub fn delete(self, path: &str) -> Result<()> {
        match self {
            Self::Hdfs(hdfs) => hdfs.delete(path),
            Self::S3 => BUCKET.delete_tree(key(path)),
        }
    }

    pub fn summary(self, directory: &str) -> Result<Summary> {
        if let Self::Hdfs(hdfs) = self {
            return hdfs.summary(directory);
        }
        let mut files = BUCKET.list(&format!("{}/", key(directory)))?;
        files.retain(|object| !object.key.ends_with('/'));
        Ok(Summary { file_count: files.len() as u64, length: files.iter().map(|object| object.size).sum() })
    }
}

fn key(path: &str) -> &str {
    path.trim_start_matches('/')
}
