//! Apache DistCp's command line with S3 and OSS, against MinIO and the proxy in front of it.

mod credentials;
mod faults;
mod hadoop_s3a;
mod keys;
mod mirroring;
mod on_yarn;
mod oss;
mod settings;
mod support;
mod uploads;
