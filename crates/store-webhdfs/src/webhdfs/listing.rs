//! Listings, in pages if the server has them.

use store::{Error, ErrorKind, Page, Result, namenode_order};

use super::{WebHdfsStore, has_blank_edge};
use crate::json::{self, Reply};
use crate::request::Request;

impl WebHdfsStore {
    pub(super) async fn page_after(&self, directory: &str, after: &str) -> Result<Page> {
        let after = Some(after).filter(|after| !after.is_empty());
        let paged = Request::get("LISTSTATUS_BATCH", directory).with_some("startafter", after);
        let listing: Option<json::DirectoryListing> = match after.is_some_and(has_blank_edge) {
            true => None,
            false => self.optional(paged, &self.lacks_paged_listing).await?,
        };
        let (Reply::Of(json::FileStatuses { files }), remaining) = match listing {
            Some(listing) => (listing.partial_listing, listing.remaining_entries),
            None => (self.client.call(Request::get("LISTSTATUS", directory)).await?, 0),
        };
        let mut entries = Vec::with_capacity(files.len());
        for mut file in files {
            match std::mem::take(&mut file.path_suffix) {
                name if name.is_empty() => return Err(Error::new(ErrorKind::NotADirectory, "it is a file")),
                name if name.contains('/') || name == "." || name == ".." => {
                    return Err(Error::refused(format!("the server lists {name:?}, which is not a name")));
                }
                name if after.is_some_and(|after| namenode_order(&name, after).is_le()) => {}
                name => entries.push((name, file.try_into()?)),
            }
        }
        let cursor = entries.last().filter(|_| remaining > 0).map(|(name, _)| name.clone());
        Ok(Page { entries, cursor, ..Page::default() })
    }
}
