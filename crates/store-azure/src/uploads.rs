//! Uploads as staged blocks. No reader sees those, and any commit to their name drops all that it does not use.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use chrono::DateTime;
use crc_fast::CrcAlgorithm;
use futures::{StreamExt, TryStreamExt, stream};
use http::Method;
use serde::Deserialize;
use store::{Error, ErrorKind, Result, Status};
use store_objects::reader::changed;
use store_objects::rest::{Failure, Reply, Request, header};
use store_objects::service::{Service, WriteTarget, Written};
use store_objects::write::{Buffer, Part};

use crate::Azure;
use crate::azure::with_condition;
use crate::blob::{CRC_RECORD, CrcBinding, crc_record, seconds, unquoted};
use crate::block_id::{BlockId, UploadId};

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
struct BlockList {
    committed_blocks: Blocks,
    uncommitted_blocks: Blocks,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
struct Blocks {
    block: Vec<Block>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Block {
    name: String,
    size: u64,
}

/// The committed or the staged blocks of a blob, and what the reply's headers say.
#[derive(Default)]
struct BlockListing {
    /// False if the name has nothing, or a page blob or an append blob.
    is_block_blob: bool,
    blocks: Vec<Block>,
    etag: Option<String>,
    /// The time of the reply, by the server's clock.
    seconds: Option<i64>,
}

impl BlockListing {
    fn ours(&self) -> impl Iterator<Item = (BlockId, &Block)> {
        self.blocks.iter().filter_map(|block| Some((BlockId::parse(&block.name)?, block)))
    }
}

impl Azure {
    async fn blocks(&self, key: &str, kind: &str) -> Result<BlockListing> {
        let request =
            self.on_blob("Get Block List", Method::GET, key).query("comp", "blocklist").query("blocklisttype", kind);
        let read = |reply: &Reply| {
            let list: BlockList = quick_xml::de::from_reader(&reply.body()[..]).ok()?;
            let blocks = if kind == "committed" { list.committed_blocks } else { list.uncommitted_blocks };
            let (etag, seconds) = (header(reply, "etag").map(unquoted), header(reply, "date").and_then(seconds));
            Some(BlockListing { is_block_blob: true, blocks: blocks.block, etag, seconds })
        };
        match self.client().fetch(&request, read).await {
            Err(failure) if failure.is_missing() || failure.code == "InvalidBlobType" => Ok(BlockListing::default()),
            found => Ok(found?),
        }
    }

    /// Whether the blob that `seen` describes consists of the blocks of this upload, in their order.
    pub(crate) async fn consists_of(&self, key: &str, seen: &Status, upload: &str) -> Result<bool> {
        let found = self.blocks(key, "committed").await?;
        if found.etag != seen.version {
            return Err(changed());
        }
        let in_order =
            found.ours().zip(1..).filter(|((id, _), number)| id.upload.text() == upload && id.number == *number);
        let sizes: Vec<u64> = in_order.map(|((_, block), _)| block.size).collect();
        Ok(sizes.len() == found.blocks.len() && sizes.iter().sum::<u64>() == seen.len)
    }

    /// Only for a blob that came in one request has the service itself computed the MD5.
    pub(crate) async fn came_in_one_request(&self, key: &str) -> Result<bool> {
        let found = self.blocks(key, "committed").await?;
        Ok(found.is_block_blob && found.blocks.is_empty())
    }

    pub(crate) async fn open_upload(&self, key: &str) -> Result<String> {
        let staged = self.blocks(key, "uncommitted").await?;
        let upload = match UploadId::new(staged.blocks.first().map(|block| block.name.as_str()))? {
            Some(upload) => upload,
            // Another program's blocks have ids too short for ours. Our commit would drop them anyway.
            None => self.drop_blocks(key).await.and(UploadId::new(None))?.expect("our usual ids are long enough"),
        };
        let mut first_block = Buffer::new(1);
        first_block.fill_from(&mut "r".into()).await;
        self.stage(key, upload, 0, &first_block).await.map(|_| upload.text())
    }

    pub(crate) fn staging(&self, name: &'static str, key: &str, block: BlockId) -> Request {
        self.on_blob(name, Method::PUT, key).query("comp", "block").query("blockid", &block.text())
    }

    /// A CRC-64 costs a twentieth of an MD5, which is the other checksum that Azure takes.
    pub(crate) async fn stage(&self, key: &str, upload: UploadId, number: u64, content: &Buffer) -> Result<Part> {
        let (pieces, mut digest) = (content.in_memory(), crc_fast::Digest::new(CrcAlgorithm::Crc64Nvme));
        pieces.iter().for_each(|piece| digest.update(piece));
        let (block, crc64) =
            (upload.block(number, Some(content.crc())), BASE64_STANDARD.encode(digest.finalize().to_le_bytes()));
        let request = self.staging("Put Block", key, block).header("x-ms-content-crc64", &crc64).body(pieces);
        let is_echoed = |reply: &Reply| Some(header(reply, "x-ms-content-crc64") == Some(&crc64));
        match self.client().fetch(&request, is_echoed).await {
            Ok(true) => Ok(Part { number, len: content.len(), crc: block.crc, id: block.text() }),
            Ok(false) => Err(Error::refused(format!("{} did not check a block's CRC-64", self.client().endpoint))),
            Err(failure) if failure.code == "InvalidBlobOrBlock" => {
                Err(Error::refused("another program has left unfinished blocks under its name; delete the blob"))
            }
            Err(failure) => Err(failure.into()),
        }
    }

    pub(crate) async fn staged_parts(&self, key: &str, upload: UploadId) -> Result<Option<Vec<Part>>> {
        let staged = self.blocks(key, "uncommitted").await?;
        let mut own = Vec::from_iter(staged.ours().filter(|(id, _)| id.upload == upload));
        own.sort_by_key(|(id, _)| (id.number, std::cmp::Reverse(id.time)));
        own.dedup_by_key(|(id, _)| id.number);
        let part = |(id, block): &(BlockId, &Block)| Part {
            number: id.number.into(),
            len: block.size,
            crc: id.crc,
            id: block.name.clone(),
        };
        Ok(own
            .split_first()
            .filter(|((first, _), _)| first.number == 0)
            .map(|(_, rest)| rest.iter().map(part).collect()))
    }

    pub(crate) async fn commit(
        &self,
        target: WriteTarget<'_>,
        upload: &str,
        parts: &[Part],
        crc: Option<u32>,
    ) -> Result<Written, Failure> {
        let (mut metadata, len) = (target.metadata.clone(), parts.iter().map(|part| part.len).sum());
        metadata.remove(CRC_RECORD);
        metadata.extend(crc.map(|crc| (CRC_RECORD.into(), crc_record(crc, len, CrcBinding::Upload(upload)))));
        let blocks: String = parts.iter().map(|part| format!("<Uncommitted>{}</Uncommitted>", part.id)).collect();
        let body = format!(r#"<?xml version="1.0" encoding="utf-8"?><BlockList>{blocks}</BlockList>"#);
        let request = self.on_blob("Put Block List", Method::PUT, target.key).query("comp", "blocklist");
        let request = with_condition(request, target.replaces).headers(&metadata).body(vec![body.into()]);
        self.client().fetch(&request, |reply| Some(Written { version: unquoted(header(reply, "etag")?), crc })).await
    }

    /// The blocks of a later upload to the name are spared. Its commit drops ours.
    pub(crate) async fn abort_upload(&self, key: &str, upload: UploadId) -> Result<()> {
        match self.blocks(key, "uncommitted").await?.ours().max_by_key(|(id, _)| id.time) {
            Some((latest, _)) if latest.upload == upload => self.drop_blocks(key).await,
            _ => Ok(()),
        }
    }

    /// Azure has no abort, but a name with only staged blocks can be deleted. Those beside a blob stay until its next
    /// write, or for a week: to commit that blob anew would make it look newer than its source.
    async fn drop_blocks(&self, key: &str) -> Result<()> {
        for _ in 0..2 {
            let Some(now) = self.blocks(key, "uncommitted").await?.seconds else { break };
            if self.stat_key(key).await?.is_some() {
                break;
            }
            // Whatever has been committed since that look is newer than this.
            let before = DateTime::from_timestamp(now - 1, 0).unwrap_or_default().format("%a, %d %b %Y %T GMT");
            let request =
                self.on_blob("Delete Blob", Method::DELETE, key).header("if-unmodified-since", before.to_string());
            match self.client().call(&request).await {
                Err(failure) if failure.error.kind == ErrorKind::Changed => {
                    tokio::time::sleep(Duration::from_secs(2)).await
                }
                Err(failure) if !failure.is_missing() => return Err(failure.into()),
                _ => break,
            }
        }
        Ok(())
    }

    /// Finds only the uploads under a name that no blob has. The others can be neither listed nor aborted.
    pub(crate) async fn uploads_below(&self, prefix: &str) -> Result<Vec<(String, String)>> {
        let uploads_of = async |key: String| {
            let mut ids =
                Vec::from_iter(self.blocks(&key, "uncommitted").await?.ours().map(|(id, _)| id.upload.text()));
            ids.sort();
            ids.dedup();
            Ok(Vec::from_iter(ids.into_iter().map(|id| (key.clone(), id))))
        };
        let looks: Vec<_> = self.maybe_uncommitted(prefix).await?.into_iter().map(uploads_of).collect();
        stream::iter(looks).buffered(16).try_concat().await
    }
}
