//! Creates an empty file for each path on standard input, as fast as a NameNode takes them.

use std::error::Error;
use std::{env, io};

use futures::{TryStreamExt, stream};
use hadoop_conf::Configuration;
use hadoop_rpc::{Client, Identity, Service};
use hdfs_client::proto::{BoolReply, CompleteRequest, CreateRequest, Mode, StatusReply};

const PROTOCOL: &str = "org.apache.hadoop.hdfs.protocol.ClientProtocol";
/// Enough for many calls to share each sync of the NameNode's edit log.
const FILES_AT_ONCE: usize = 512;
const HOLDER: &str = "make-empty-files";
/// `CreateFlagProto.CREATE`.
const CREATE: u32 = 1;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let [address, user] = &arguments[..] else { return Err("usage: make-empty-files HOST:PORT USER < PATHS".into()) };
    let service = Service::new("NameNode", PROTOCOL, vec![address.clone()], &Configuration::default())?;
    let namenode = Client::new(service, Identity { user: user.clone(), token: None });
    let paths = stream::iter(io::stdin().lines()).err_into();
    paths.try_for_each_concurrent(FILES_AT_ONCE, |path| make(&namenode, path)).await
}

async fn make(namenode: &Client, path: String) -> Result<()> {
    let mode = Mode { bits: 0o644 };
    let create = CreateRequest {
        path,
        masked: mode,
        unmasked: mode,
        holder: HOLDER.into(),
        flags: CREATE,
        create_parents: true,
        replication: 1,
        block_size: 128 << 20,
        ..CreateRequest::default()
    };
    let created = namenode.call::<StatusReply>("create", &create).await?.status.ok_or("the new file has no status")?;
    let complete = CompleteRequest { path: create.path, holder: create.holder, last: None, file_id: created.id() };
    let is_closed = namenode.call::<BoolReply>("complete", &complete).await?.result;
    if is_closed { Ok(()) } else { Err(format!("{} is still open", complete.path).into()) }
}
