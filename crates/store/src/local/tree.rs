//! Stats and lists local paths, with blocking calls.

use std::fs::{self, Metadata};
use std::path::Path;
use std::sync::Arc;

use super::crc_files::is_crc_file;
use super::links::{Links, Loops, leads_nowhere};
use super::names::Listings;
use super::status::Accounts;
use crate::{Error, ListOptions, Page, Result, Status};

#[derive(Clone, Default)]
pub struct Tree {
    pub links: Links,
    pub accounts: Arc<Accounts>,
    listings: Arc<Listings>,
}

impl Tree {
    pub fn stat_many(&self, directory: &Path, names: &[String]) -> Result<Vec<Option<Status>>> {
        match self.links.check_directory(directory) {
            Err(error) if error.is_missing() => return Ok(vec![None; names.len()]),
            checked => checked?,
        }
        let paths = names.iter().map(|name| directory.join(name));
        paths.map(|path| self.stat(&path, |_| Ok(())).map_err(|error| error.during(path.display()))).collect()
    }

    /// Sorted, so that neighbours here are neighbours on the target too, and one short listing there finds them.
    pub fn list(&self, directory: &Path, options: ListOptions<'_>) -> Result<Page> {
        self.links.check_directory(directory)?;
        let (names, cursor) = self.listings.page(directory, options)?;
        let (mut page, mut loops) = (Page { cursor, ..Page::default() }, Loops::within(directory));
        for name in names {
            page.add(name, |name| match is_crc_file(directory, name) {
                true => Ok(None),
                false => self.stat(&directory.join(name), |link| loops.check(link)),
            });
        }
        Ok(page)
    }

    /// A link to nowhere shows as a file, so that copying it fails by name.
    fn stat(&self, path: &Path, check_link: impl FnOnce(&Path) -> Result<()>) -> Result<Option<Status>> {
        let Some(own) = found(fs::symlink_metadata(path))? else { return Ok(None) };
        if !own.is_symlink() {
            return Ok(Some(self.accounts.status(&own)));
        }
        if !self.links.follows(path) {
            return Ok(Some(Status { len: Status::LINK_LEN, ..self.accounts.status(&own) }));
        }
        check_link(path)?;
        Ok(Some(self.accounts.status(&found(fs::metadata(path))?.unwrap_or(own))))
    }
}

fn found(looked: std::io::Result<Metadata>) -> Result<Option<Metadata>> {
    match looked {
        Err(error) if leads_nowhere(&error) => Ok(None),
        looked => looked.map(Some).map_err(Error::from),
    }
}
