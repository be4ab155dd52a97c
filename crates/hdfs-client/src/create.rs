//! Opens files for writing, new or at their end.

use std::sync::Arc;

use store::{Error, ErrorKind, Layout, NewFile, Redundancy, Result, Status, Writer};

use crate::proto;
use crate::zone::Encrypting;
use crate::{FileWriter, Hdfs, error};

const CREATE: u32 = 1;
const OVERWRITE: u32 = 2;
const FORCE_REPLICATION: u32 = 0x80;
const ENCRYPTION_ZONES_VERSION: i32 = 2;

pub enum Created {
    Replicated(Box<FileWriter>),
    /// A replicated file in an encryption zone. Its writer takes plaintext.
    Encrypted(Box<dyn Writer>),
    /// The file is erasure coded, which this writer cannot do. It is empty, and open under our lease.
    Striped(Status),
}

impl Hdfs {
    pub async fn create(self: &Arc<Self>, path: &str, file: &NewFile) -> Result<Created> {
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
        let request = proto::CreateRequest {
            path: path.into(),
            masked: mode,
            unmasked: mode,
            holder: self.holder(),
            flags: CREATE | redundancy_flag | if file.overwrite { OVERWRITE } else { 0 },
            create_parents: false,
            replication: file.replication.unwrap_or(self.settings.replication).into(),
            block_size,
            crypto_versions: vec![ENCRYPTION_ZONES_VERSION],
            erasure_policy,
        };
        let created = self.call::<proto::StatusReply>("create", request).await?.status;
        let mut created = created.ok_or_else(|| Error::other("the NameNode did not describe the new file"))?;
        let encryption = created.encryption.take().filter(|_| !error::is_raw(path));
        let status = Status::from(created);
        let is_striped = status.erasure_policy.is_some();
        let writer = |status| Box::new(FileWriter::new(self, path, status, Layout { chunking, block_size }));
        let cipher = match encryption {
            None if is_striped => return Ok(Created::Striped(status)),
            None => return Ok(Created::Replicated(writer(status))),
            Some(_) if is_striped => Err(error::encrypted()),
            Some(encryption) => self.cipher(&encryption).await,
        };
        if cipher.is_err() {
            self.delete(path).await.ok();
        }
        Ok(Created::Encrypted(Box::new(Encrypting::new(writer(status), cipher?))))
    }

    /// Gives up our lease on a file that we created and wrote nothing to.
    pub async fn close_empty(self: &Arc<Self>, path: &str, status: Status) -> Result<()> {
        let layout = Layout::single_block(self.settings.chunking);
        Box::new(FileWriter::new(self, path, status, layout)).close().await.map(drop)
    }

    /// Refuses a file that is erasure coded. The writer of an encrypted one takes plaintext.
    pub async fn append(self: &Arc<Self>, path: &str) -> Result<Box<dyn Writer>> {
        let status = self.stat(path).await?.ok_or_else(Error::not_found)?;
        if status.erasure_policy.is_some() {
            return Err(Error::refused("it is erasure coded, and cannot be appended to"));
        }
        // All that may fail comes before the file is opened, since it would stay open.
        let mut located = self.locate(path, status.len.saturating_sub(1), 1).await?;
        let (last_block, chunking) = match located.blocks.pop() {
            Some(last) => (Some(last.block.clone()), self.block_chunking(path, &last).await?),
            None => (None, self.settings.chunking),
        };
        let cipher = match located.encryption.filter(|_| !error::is_raw(path)) {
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
