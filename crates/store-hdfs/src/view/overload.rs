//! A mount table behind `hdfs://`, which `fs.hdfs.impl` turns on.

use hadoop_conf::Configuration;
use store::{Error, Result, Uri};

/// Names the NameNode itself where `hdfs://` with the same authority names a mount table.
pub const DIRECT_SCHEME: &str = "hdfs+direct";

const CLASSES: [&str; 2] =
    ["org.apache.hadoop.fs.viewfs.ViewFileSystemOverloadScheme", "org.apache.hadoop.hdfs.ViewDistributedFileSystem"];
const CENTRAL_TABLE_KEY: &str = "fs.viewfs.mounttable.path";

/// The name of the mount table behind a URI that is not `viewfs://`. `None` if there is none, or it has no mounts.
pub fn table_behind<'a>(uri: &'a Uri, conf: &'a Configuration) -> Result<Option<&'a str>> {
    let key = format!("fs.{}.impl", uri.scheme);
    let Some(class) = conf.get(&key).filter(|class| CLASSES.contains(class)) else { return Ok(None) };
    let refuse = |why: String| {
        Err(Error::refused(format!("{key}={class} puts a mount table behind {}, {why}", uri.with_path("/"))))
    };
    if conf.get(CENTRAL_TABLE_KEY).is_some() {
        return refuse(format!(
            "and {CENTRAL_TABLE_KEY} is not supported; add the table's file with -conf, and set that key to nothing"
        ));
    }
    let name = super::table::name_of(&uri.authority, conf, true)?;
    let links = format!("fs.viewfs.mounttable.{name}.link");
    match conf.iter().any(|(key, _)| key.starts_with(&links)) {
        false => Ok(None),
        true if uri.scheme == "hdfs" => Ok(Some(name)),
        true => refuse(format!("which is supported only for hdfs://; name it as viewfs://{name}/")),
    }
}
