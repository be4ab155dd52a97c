//! HDFS over WebHDFS, as the superuser. It shares no code with the program under test, and starts no JVM.

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::Value;

use crate::cluster::Hdfs;
use crate::http::{self, Pairs};
use crate::process;

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    /// The entry's name in a listing. Otherwise empty.
    #[serde(rename = "pathSuffix")]
    pub name: String,
    #[serde(rename = "type")]
    pub kind: Kind,
    pub file_id: u64,
    pub length: u64,
    /// In octal.
    pub permission: String,
    pub owner: String,
    pub group: String,
    pub modification_time: u64,
    pub replication: u16,
    pub block_size: u64,
    pub ec_policy: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Kind {
    File,
    Directory,
}

/// The files and bytes below a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub file_count: u64,
    pub length: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct Checksum {
    pub algorithm: String,
    pub bytes: String,
}

impl Hdfs {
    /// Any operation that the NameNode answers by itself. Returns the one field of the reply, or null.
    pub fn call(self, method: &str, path: &str, op: &str, parameters: Pairs) -> Result<Value> {
        only_field(&http::send(method, &self.url(path, op, parameters), &[])?)
    }

    /// Creates or replaces a file, and any missing parents.
    pub fn create(self, path: &str, content: &[u8], parameters: Pairs) -> Result<()> {
        self.call_datanode("PUT", path, "CREATE", &[&[("overwrite", "true")], parameters].concat(), content).map(drop)
    }

    pub fn append(self, path: &str, content: &[u8]) -> Result<()> {
        self.call_datanode("POST", path, "APPEND", &[], content).map(drop)
    }

    pub fn read(self, path: &str) -> Result<Vec<u8>> {
        self.call_datanode("GET", path, "OPEN", &[], &[])
    }

    pub fn read_from(self, path: &str, offset: u64) -> Result<Vec<u8>> {
        self.call_datanode("GET", path, "OPEN", &[("offset", &offset.to_string())], &[])
    }

    pub fn checksum(self, path: &str) -> Result<Checksum> {
        Ok(serde_json::from_value(only_field(&self.call_datanode("GET", path, "GETFILECHECKSUM", &[], &[])?)?)?)
    }

    /// Removes a file or a tree, if it is there.
    pub fn delete(self, path: &str) -> Result<()> {
        self.call("DELETE", path, "DELETE", &[("recursive", "true")]).map(drop)
    }

    pub fn status(self, path: &str) -> Result<Option<Status>> {
        match self.call("GET", path, "GETFILESTATUS", &[]) {
            Ok(status) => Ok(Some(serde_json::from_value(status)?)),
            Err(error) if error.to_string().contains("java.io.FileNotFoundException") => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub fn list(self, path: &str) -> Result<Vec<Status>> {
        Ok(serde_json::from_value(self.call("GET", path, "LISTSTATUS", &[])?["FileStatus"].take())?)
    }

    pub fn summary(self, path: &str) -> Result<Summary> {
        Ok(serde_json::from_value(self.call("GET", path, "GETCONTENTSUMMARY", &[])?)?)
    }

    /// After a NameNode's restart, each DataNode learns only by a failed call that its connection there is dead.
    fn call_datanode(self, method: &str, path: &str, op: &str, parameters: Pairs, body: &[u8]) -> Result<Vec<u8>> {
        const MOST_DATANODES: usize = 10;
        let call = || self.call_datanode_once(method, path, op, parameters, body);
        let is_answer = |reply: &Result<_>| !reply.as_ref().is_err_and(|it| it.to_string().contains("EOFException"));
        std::iter::repeat_with(call).take(MOST_DATANODES).find(is_answer).unwrap_or_else(call)
    }

    fn call_datanode_once(self, method: &str, path: &str, op: &str, parameters: Pairs, body: &[u8]) -> Result<Vec<u8>> {
        let location = self.call(method, path, op, &[parameters, &[("noredirect", "true")]].concat())?;
        // The NameNode leaves some characters of the path unescaped, so take only what is around it.
        let parts = location.as_str().and_then(|url| Some((url.split_once("/webhdfs/")?.0, url.rsplit_once('?')?.1)));
        let (datanode, query) = parts.with_context(|| format!("{op} {path} was sent on to {location}"))?;
        http::send(method, &format!("{datanode}/webhdfs/v1{}?{query}", http::escape(path)), body)
    }

    fn url(self, path: &str, op: &str, parameters: Pairs) -> String {
        let mut url = format!("http://{}:{}/webhdfs/v1{}?op={op}", self.host(), self.web_port, http::escape(path));
        for (key, value) in [("user.name", process::user_name().as_str())].iter().chain(parameters) {
            url += &format!("&{key}={}", http::escape(value));
        }
        url
    }
}

fn only_field(reply: &[u8]) -> Result<Value> {
    if reply.is_empty() {
        return Ok(Value::Null);
    }
    let fields: serde_json::Map<String, Value> = serde_json::from_slice(reply)?;
    Ok(fields.into_values().next().unwrap_or_default())
}
