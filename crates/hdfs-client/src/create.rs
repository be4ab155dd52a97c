//! Opens files for writing, new or at their end.

use std::sync::Arc;

use store::{Chunking, Error, ErrorKind, Layout, NewFile, Redundancy, Result, Status, Uri, Writer};

use crate::proto;
use crate::striped::{StripedWriter, Striping};
use crate::zone::Encrypting;
use crate::{FileWriter, Hdfs, is_raw};

const CREATE: u32 = 1;
const OVERWRITE: u32 = 2;
const FORCE_REPLICATION: u32 = 0x80;
const ENCRYPTION_ZONES_VERSION: i32 = 2;
/// The cell size of every policy that Hadoop ships.
const USUAL_CELL_SIZE: u64 = 1 << 20;

impl Hdfs {
    /// In an encryption zone the writer takes plaintext.
    pub async fn create(self: &Arc<Self>, path: &str, file: &NewFile) -> Result<Box<dyn Writer>> {
        // Apache DistCp applies the umask to files also under a default ACL.
        let mode = proto::Mode { bits: file.mode.unwrap_or(self.settings.umask.apply(0o666)).into() };
        let chunking = file.chunking.unwrap_or(self.settings.chunking);
        let block_size = file.block_size.unwrap_or(self.settings.block_size);
        if !block_size.is_multiple_of(chunking.bytes_per_crc.into()) {
            let chunk = chunking.bytes_per_crc;
            return Err(Error::refused(format!(
                "the block size {block_size} is no multiple of the chunk size {chunk}"
            )));
        }
        let (redundancy_flag, erasure_policy) = match &file.redundancy {
            Redundancy::Inherited => (0, None),
            Redundancy::Replicated => (FORCE_REPLICATION, None),
            Redundancy::ErasureCoded(policy) => (0, Some(policy.clone())),
        };
        // A striped block holds whole cells. The NameNode refuses a smaller one before it tells us the policy.
        let expected_policy = match &file.redundancy {
            Redundancy::Inherited if block_size < USUAL_CELL_SIZE => {
                self.stat(&Uri::local(path).parent().path).await?.and_then(|parent| parent.erasure_policy)
            }
            _ => erasure_policy.clone(),
        };
        let request = proto::CreateRequest {
            path: path.into(),
            masked: mode,
            unmasked: mode,
            holder: self.holder(),
            flags: CREATE | redundancy_flag | if file.overwrite { OVERWRITE } else { 0 },
            create_parents: false,
            replication: file.replication.unwrap_or(self.settings.replication).into(),
            block_size: whole_cells(block_size, expected_policy.as_deref())?,
            crypto_versions: vec![ENCRYPTION_ZONES_VERSION],
            erasure_policy,
        };
        let created = self.send_create(request.clone()).await?;
        let writer = self.writer_for_new_file(created, request, chunking).await;
        if writer.is_err() {
            self.delete(path).await.ok();
        }
        writer
    }

    async fn send_create(&self, request: proto::CreateRequest) -> Result<proto::FileStatus> {
        let created = self.call::<proto::StatusReply>("create", request).await?.status;
        created.ok_or_else(|| Error::other("the NameNode did not describe the new file"))
    }

    async fn writer_for_new_file(
        self: &Arc<Self>,
        mut created: proto::FileStatus,
        request: proto::CreateRequest,
        chunking: Chunking,
    ) -> Result<Box<dyn Writer>> {
        let path = &request.path.clone();
        let policy = created.erasure_policy.as_ref().and_then(proto::ErasurePolicy::full_name);
        let block_size = whole_cells(request.block_size, policy.as_deref())?;
        if block_size != request.block_size {
            let (flags, erasure_policy) = (request.flags | OVERWRITE, policy.clone());
            created = self.send_create(proto::CreateRequest { block_size, flags, erasure_policy, ..request }).await?;
        }
        let encryption = created.encryption.take().filter(|_| !is_raw(path));
        let stored: Box<dyn Writer> = match policy {
            Some(name) => {
                Box::new(StripedWriter::new(self, path, created.into(), Striping::writable(&name)?, chunking))
            }
            None => Box::new(FileWriter::new(self, path, created.into(), Layout { chunking, block_size })),
        };
        Ok(match encryption {
            Some(encryption) => Box::new(Encrypting::new(stored, self.cipher(&encryption).await?)),
            None => stored,
        })
    }

    /// Refuses a file that is erasure coded. The writer of an encrypted one takes plaintext.
    pub async fn append(self: &Arc<Self>, path: &str) -> Result<Box<dyn Writer>> {
        let status = self.stat(path).await?.ok_or_else(Error::not_found)?;
        if status.erasure_policy.is_some() {
            return Err(Error::refused("it is erasure coded, and cannot be appended to"));
        }
        // These steps come first, because a failure after the append call would leave the file open.
        let mut located = self.locate(path, status.len.saturating_sub(1), 1).await?;
        let (last_block, chunking) = match located.blocks.pop() {
            Some(last) => (Some(last.block.clone()), self.block_chunking(path, &last).await?),
            None => (None, self.settings.chunking),
        };
        let cipher = match located.encryption.filter(|_| !is_raw(path)) {
            Some(encryption) => Some(self.cipher(&encryption).await?),
            None => None,
        };
        let request = proto::HeldPathRequest { path: path.into(), holder: self.holder() };
        let reply: proto::AppendReply = self.call("append", request).await?;
        let opened = Status::from(reply.status);
        if (opened.id, opened.len) != (status.id, status.len) {
            self.recover_lease(path).await.ok();
            return Err(Error::new(ErrorKind::Changed, "it changed while it was opened"));
        }
        let layout = Layout { chunking, block_size: opened.block_size };
        let writer = Box::new(
            FileWriter::new(self, path, opened, layout).continue_after(last_block, reply.partial_block).await?,
        );
        Ok(match cipher {
            Some(cipher) => Box::new(Encrypting::new(writer, cipher)),
            None => writer,
        })
    }
}

/// Rounds a block size up to whole cells of the policy, if there is one.
fn whole_cells(block_size: u64, policy: Option<&str>) -> Result<u64> {
    policy.map_or(Ok(block_size), |policy| Ok(block_size.next_multiple_of(Striping::writable(policy)?.cell_size)))
}
