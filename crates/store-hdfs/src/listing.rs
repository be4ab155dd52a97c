//! A NameNode's listing as a page.
//!
//! The cursor is the last name. A name that is not UTF-8 is escaped, and marked by a leading slash.

use hdfs_client::proto::{FileStatus, Listing};
use store::{Error, ErrorKind, Page, Result, Status, name_of_cursor, name_to_cursor};

pub fn name_in_cursor(cursor: &str) -> Vec<u8> {
    cursor.strip_prefix('/').map_or_else(|| cursor.into(), name_of_cursor)
}

pub fn page(listing: Listing, describe: impl Fn(FileStatus) -> Status) -> Result<Page> {
    let cursor = listing.entries.last().filter(|_| listing.remaining > 0).map(|last| {
        String::from_utf8(last.name.clone()).unwrap_or_else(|_| format!("/{}", name_to_cursor(&last.name)))
    });
    let mut page = Page { entries: Vec::with_capacity(listing.entries.len()), cursor, ..Page::default() };
    for mut entry in listing.entries {
        if entry.name.is_empty() {
            return Err(Error::new(ErrorKind::NotADirectory, "it is a file"));
        }
        page.add(std::mem::take(&mut entry.name), |_| Ok(Some(describe(entry))));
    }
    Ok(page)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_is_not_utf8_spoils_neither_its_page_nor_the_next() {
        let (good, bad) = ("é".as_bytes(), &b"caf\xe9"[..]);
        for names in [[good, bad], [bad, good]] {
            let entries = names.map(|name| FileStatus { name: name.into(), ..FileStatus::default() }).into();
            let page = page(Listing { entries, remaining: 1 }, Status::from).unwrap();
            assert_eq!((&*page.entries[0].0, &*page.unusable[0].0), ("é", "caf\\xe9"));
            assert_eq!(name_in_cursor(&page.cursor.unwrap()), names[1]);
        }
    }
}
