//! HDFS, object stores and the local disk, as far as the benchmark treats them alike. Paths are absolute on all.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::PathBuf;

use anyhow::Result;
use integration_tests::clouds::Cloud;
use integration_tests::cluster::{self, Hdfs};
use integration_tests::s3::Bucket;
use integration_tests::webhdfs::Summary;

const BUCKET: Bucket = Bucket::FIRST;

#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Hdfs(Hdfs),
    S3,
    Cloud(Cloud),
    Disk,
}

impl Place {
    pub fn cloud(self) -> Option<Cloud> {
        if let Self::Cloud(cloud) = self { Some(cloud) } else { None }
    }

    fn bucket(self) -> Bucket {
        self.cloud().map_or(BUCKET, |cloud| BUCKET.on(cloud))
    }

    pub fn uri(self, path: &str) -> String {
        match self {
            Self::Hdfs(hdfs) => hdfs.uri(path),
            Self::S3 | Self::Cloud(_) => self.bucket().uri(key(path)),
            Self::Disk => format!("file://{}", on_disk(path).display()),
        }
    }

    /// Uses the names of the remotes that `copier::rclone` configures.
    pub fn rclone_path(self, path: &str) -> String {
        match self {
            Self::Hdfs(hdfs) => format!("hdfs{}:{path}", hdfs.name),
            Self::S3 => format!("minio:{}{path}", BUCKET.name),
            Self::Cloud(cloud) => format!("{}:{}{path}", cloud.side(), BUCKET.name),
            Self::Disk => on_disk(path).display().to_string(),
        }
    }

    pub fn s5cmd_path(self, path: &str) -> String {
        if self == Self::S3 { format!("s3://{}{path}", BUCKET.name) } else { self.rclone_path(path) }
    }

    pub fn exists(self, file: &str) -> Result<bool> {
        Ok(match self {
            Self::Hdfs(hdfs) => hdfs.status(file)?.is_some(),
            Self::S3 | Self::Cloud(_) => self.bucket().head(key(file))?.is_some(),
            Self::Disk => on_disk(file).exists(),
        })
    }

    pub fn read_from(self, file: &str, offset: u64) -> Result<Vec<u8>> {
        match self {
            Self::Hdfs(hdfs) => hdfs.read_from(file, offset),
            Self::S3 | Self::Cloud(_) => self.bucket().get_from(key(file), offset),
            Self::Disk => {
                let (mut file, mut content) = (File::open(on_disk(file))?, Vec::new());
                file.seek(SeekFrom::Start(offset))?;
                file.read_to_end(&mut content)?;
                Ok(content)
            }
        }
    }

    pub fn write(self, file: &str, content: &[u8]) -> Result<()> {
        match self {
            Self::Hdfs(hdfs) => hdfs.create(file, content, &[]),
            Self::S3 | Self::Cloud(_) => self.bucket().put(key(file), content, &[]),
            Self::Disk => Ok(fs::write(on_disk(file), content)?),
        }
    }

    pub fn delete(self, path: &str) -> Result<()> {
        match self {
            Self::Hdfs(hdfs) => hdfs.delete(path),
            Self::S3 | Self::Cloud(_) => self.bucket().delete_tree(key(path)),
            Self::Disk if on_disk(path).is_dir() => Ok(fs::remove_dir_all(on_disk(path))?),
            Self::Disk if on_disk(path).exists() => Ok(fs::remove_file(on_disk(path))?),
            Self::Disk => Ok(()),
        }
    }

    pub fn summary(self, directory: &str) -> Result<Summary> {
        let sizes: Vec<u64> = match self {
            Self::Hdfs(hdfs) => return hdfs.summary(directory),
            Self::S3 | Self::Cloud(_) => {
                let objects = self.bucket().list(&format!("{}/", key(directory)))?.into_iter();
                objects.filter(|object| !object.key.ends_with('/')).map(|object| object.size).collect()
            }
            Self::Disk => sizes_below(on_disk(directory))?,
        };
        Ok(Summary { file_count: sizes.len() as u64, length: sizes.iter().sum() })
    }
}

fn on_disk(path: &str) -> PathBuf {
    cluster::root().join("disk").join(key(path))
}

fn sizes_below(path: PathBuf) -> Result<Vec<u64>> {
    if !path.is_dir() {
        return Ok(vec![path.metadata()?.len()]);
    }
    Ok(fs::read_dir(path)?.map(|entry| sizes_below(entry?.path())).collect::<Result<Vec<_>>>()?.concat())
}

fn key(path: &str) -> &str {
    path.trim_start_matches('/')
}
