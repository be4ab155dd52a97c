//! Erasure-coded files, whose bytes `hdfs-native` moves for us.

mod memory;
mod native;
mod reader;
mod writer;

use std::num::NonZeroU16;
use std::ops::Range;
use std::sync::Arc;

use hadoop_conf::Configuration;
use hdfs_client::proto::{ErasurePolicy, LocatedBlocks};
use hdfs_client::{Hdfs, Striping};
use hdfs_native::WriteOptions;
use store::{Error, NewFile, Reader, Redundancy, Result, Status, Uri, Writer};

use memory::Budget;
use native::{Native, Session};
use reader::StripedReader;
use writer::StripedWriter;

/// Of every policy that Hadoop ships.
const USUAL_CELL_SIZE: u64 = 1 << 20;
/// What `hdfs-native` may queue for one shard: 100 packets of 128 KiB, or twice 100 of 64 KiB.
const QUEUE_BYTES: u64 = 13 << 20;

pub struct Striped {
    hdfs: Arc<Hdfs>,
    native: Native,
    /// Apart, because a copy holds on to its reader while its writer waits.
    reading: Budget,
    writing: Budget,
}

impl Striped {
    pub fn new(hdfs: Arc<Hdfs>, authority: &str, conf: &Configuration, user: String) -> Result<Self> {
        let streams = conf.parse::<NonZeroU16>("rdistcp.ec.streams")?.map_or(2, |streams| streams.get().into());
        let native = Native::new(authority, conf, user, &hdfs.settings, streams)?;
        Ok(Striped { hdfs, native, reading: Budget::new(streams), writing: Budget::new(streams) })
    }

    pub fn open(
        self: &Arc<Self>,
        path: &str,
        policy: &ErasurePolicy,
        located: &LocatedBlocks,
        range: Range<u64>,
    ) -> Result<Box<dyn Reader>> {
        hdfs_client::refuse_encrypted(path, located.encryption.is_some())?;
        let striping = Striping::of_policy(&policy.full_name().unwrap_or_default())?;
        Ok(Box::new(StripedReader::new(self.clone(), path, striping, located.file_len, range)))
    }

    /// Rounds up the block size of a file that will be striped, since a block holds whole cells.
    pub async fn fit(&self, path: &str, file: &NewFile) -> Result<NewFile> {
        let block_size = file.block_size.unwrap_or(self.hdfs.settings.block_size);
        let policy = match &file.redundancy {
            Redundancy::ErasureCoded(policy) => Some(policy.clone()),
            // The NameNode would refuse the file before telling us its policy.
            Redundancy::Inherited if block_size < USUAL_CELL_SIZE => self.policy_of_parent(path).await?,
            _ => None,
        };
        let Some(policy) = policy else { return Ok(file.clone()) };
        Ok(NewFile { block_size: Some(block_size.next_multiple_of(writable(&policy)?.cell_size)), ..file.clone() })
    }

    /// Hands the empty file that we hold open to `hdfs-native`, which cannot share our lease or choose a policy.
    pub async fn take_over(self: &Arc<Self>, path: &str, file: &NewFile, status: Status) -> Result<Box<dyn Writer>> {
        let opened = self.reopen(path, file, status).await;
        if opened.is_err() {
            self.hdfs.delete(path).await.ok();
        }
        opened
    }

    async fn reopen(self: &Arc<Self>, path: &str, file: &NewFile, status: Status) -> Result<Box<dyn Writer>> {
        let striping = writable(status.erasure_policy.as_deref().unwrap_or_default())?;
        let is_inherited =
            file.redundancy == Redundancy::Inherited || self.policy_of_parent(path).await? == status.erasure_policy;
        let session = self.session().await?;
        let (client, owned_path) = (session.client.clone(), path.to_owned());
        // Creating it anew takes fewer calls, and only Hadoop 3.3 and later append to striped files.
        let (native_file, status) = if is_inherited {
            let options = WriteOptions::default()
                .block_size(status.block_size.next_multiple_of(striping.cell_size))
                .permission(status.mode.into())
                .overwrite(true)
                .create_parent(false);
            let created = session.run(async move { client.create(&owned_path, options).await }).await?;
            let anew = self.hdfs.stat(path).await?.filter(|anew| anew.erasure_policy == status.erasure_policy);
            (created, anew.ok_or_else(|| Error::other("its directory changed while it was created"))?)
        } else {
            self.hdfs.close_empty(path, status.clone()).await?;
            (session.run(async move { client.append(&owned_path).await }).await?, status)
        };
        Ok(Box::new(StripedWriter::new(self.clone(), session, native_file, path, status, striping)))
    }

    async fn session(&self) -> Result<Arc<Session>> {
        self.native.session(self.hdfs.delegation_token().await.as_ref())
    }

    async fn policy_of_parent(&self, path: &str) -> Result<Option<String>> {
        Ok(self.hdfs.stat(&Uri::local(path).parent().path).await?.and_then(|parent| parent.erasure_policy))
    }
}

/// `hdfs-native` computes Reed-Solomon parity whatever the codec, which shows only when a shard is lost.
fn writable(policy: &str) -> Result<Striping> {
    match Striping::of_policy(policy)? {
        striping if striping.codec == "rs" => Ok(striping),
        _ => Err(Error::refused(format!("the erasure-coding policy {policy} cannot be written; use an RS policy"))),
    }
}
