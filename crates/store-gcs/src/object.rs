//! An object, as the JSON API describes it.

use chrono::DateTime;
use serde::Deserialize;
use store::{Hint, Status};
use store_objects::digests::parse_crc;
use store_objects::rest::Reply;
use store_objects::service::{Metadata, ObjectInfo, Service, Written};
use store_objects::tree::file_status;

use crate::Gcs;

/// The fields that we read. The rest would triple a listing.
pub const FIELDS: &str = "name,size,generation,updated,crc32c,metadata";

#[derive(Deserialize)]
pub struct Object {
    pub name: String,
    /// Emulators leave it out for an empty object.
    size: Option<String>,
    pub generation: String,
    updated: String,
    crc32c: Option<String>,
    pub metadata: Option<Metadata>,
}

impl Object {
    pub fn of(reply: &Reply) -> Option<Self> {
        serde_json::from_slice(reply.body()).ok()
    }

    pub fn len(&self) -> Option<u64> {
        self.size.as_deref().unwrap_or("0").parse().ok()
    }

    pub fn crc(&self) -> Option<u32> {
        parse_crc(self.crc32c.as_deref())
    }

    pub fn status(&self, user: &str) -> Option<Status> {
        let own = |name: &str| self.metadata.as_ref()?.get(name).cloned();
        let info = ObjectInfo {
            write_id: own(Gcs::WRITE_ID),
            attributes: own(Gcs::ATTRIBUTES),
            crc: self.crc(),
            ..ObjectInfo::default()
        };
        let seconds = DateTime::parse_from_rfc3339(&self.updated).ok()?.timestamp();
        Some(Status { hint: Hint::new(info), ..file_status(user, self.len()?, seconds, Some(self.generation.clone())) })
    }

    pub fn written(self) -> Written {
        Written { crc: self.crc(), version: self.generation }
    }
}
