//! The NameNode's events. Only a superuser may read them.

use prost::Message;
use store::{Edit, Edits, Error, Result};

use crate::Hdfs;
use crate::proto::{self, create_event, event, metadata_event};

impl Hdfs {
    pub async fn last_edit(&self) -> Result<u64> {
        if self.is_router().await? {
            return Err(Error::refused("a Router has no events"));
        }
        let reply: proto::TxidReply = self.call("getCurrentEditLogTxid", ()).await?;
        u64::try_from(reply.txid).map_err(|_| Error::other("the NameNode's edit log is not open"))
    }

    pub async fn edits(&self, from: u64) -> Result<Edits> {
        let reply: proto::EventsReply = self.call("getEditsFromTxid", proto::TxidRequest { txid: from as i64 }).await?;
        let proto::EventList { first, last, durable, batches } = reply.list;
        let events = batches.into_iter().flat_map(|batch| batch.events);
        let edits = events.filter_map(|event| decode(&event).transpose()).collect::<Result<_, _>>();
        Ok(Edits {
            edits: edits.map_err(|error| Error::other(format!("the NameNode has sent a malformed event: {error}")))?,
            next: u64::try_from(last).map_or(from, |last| last + 1),
            durable: durable.max(0) as u64,
            follows_gap: last >= 0 && first > from as i64,
        })
    }
}

fn decode(event: &proto::Event) -> Result<Option<Edit>, prost::DecodeError> {
    let contents = &event.contents[..];
    Ok(Some(match event.kind() {
        event::Kind::Create => match proto::CreateEvent::decode(contents)? {
            made if made.kind() == create_event::Kind::Directory => Edit::MadeDirectory(made.path),
            made => Edit::Opened(made.path),
        },
        event::Kind::Append => Edit::Opened(proto::PathEvent::decode(contents)?.path),
        // No close follows a truncation that ends on a block's boundary.
        event::Kind::Close | event::Kind::Truncate => Edit::Closed(proto::PathEvent::decode(contents)?.path),
        event::Kind::Rename => {
            let proto::RenameEvent { from, to } = proto::RenameEvent::decode(contents)?;
            Edit::Renamed { from, to }
        }
        event::Kind::Unlink => Edit::Deleted(proto::PathEvent::decode(contents)?.path),
        event::Kind::Metadata => match proto::MetadataEvent::decode(contents)? {
            // A read has set the access time.
            update if update.kind() == metadata_event::Kind::Times && update.modified() < 0 => return Ok(None),
            update => Edit::Attributes(update.path),
        },
    }))
}
