//! The command line of S3DistCp and Jindo DistCp, end to end, on HDFS and S3.

mod bad_input;
mod codecs;
mod emr;
mod faults;
mod jindo;
mod manifests;
mod merging;
mod moving;
mod object_flags;
mod selection;
mod support;
