//! The files that a table's version names, and that are copied as they are. Memory holds only their fingerprints.

use std::collections::HashMap;
use std::collections::hash_map::Entry::{Occupied, Vacant};
use std::fs::File;
use std::io::{BufReader, BufWriter, Seek};

use anyhow::{Context, Result, bail, ensure};
use engine::job::subtree::{Contents, Subtree, Verdict};
use engine::listing::Entry;
use md5::{Digest, Md5};
use serde::{Deserialize, Serialize};
use store::{Status, Uri};

use crate::refuse;

const ANY_LEN: u64 = u64::MAX;
/// Takes the place of the length once the file is in the listing.
const LISTED: u64 = u64::MAX - 1;

pub type Fingerprint = [u8; 16];

pub fn fingerprint(key: &str) -> Fingerprint {
    Md5::digest(key).into()
}

#[derive(Serialize, Deserialize)]
pub struct NeededFile {
    pub key: String,
    /// `None` if the metadata does not record it.
    pub len: Option<u64>,
    /// Present if it lies outside the table's directory.
    pub outside: Option<Uri>,
}

pub struct Needed {
    lens: HashMap<Fingerprint, u64>,
    /// A [`NeededFile`] for each, as JSON.
    files: BufWriter<File>,
    has_outside: bool,
}

impl Needed {
    pub fn new(subtree: &Subtree) -> Result<Self> {
        let files = BufWriter::new(tempfile::tempfile_in(subtree.scratch())?);
        Ok(Needed { lens: HashMap::new(), files, has_outside: false })
    }

    pub fn add(&mut self, file: NeededFile) -> Result<()> {
        let len = file.len.unwrap_or(ANY_LEN);
        match self.lens.entry(fingerprint(&file.key)) {
            Occupied(known) => ensure!(*known.get() == len, "{} is recorded with two lengths", file.key),
            Vacant(free) => {
                free.insert(len);
                self.has_outside |= file.outside.is_some();
                serde_json::to_writer(&mut self.files, &file)?;
            }
        }
        Ok(())
    }

    pub fn has(&self, key: &str) -> bool {
        self.has_fingerprint(&fingerprint(key))
    }

    pub fn has_fingerprint(&self, file: &Fingerprint) -> bool {
        self.lens.contains_key(file)
    }

    /// Lists the table's directory, and fails if a needed file is missing. `judge` decides about every other file.
    pub async fn list(
        &mut self,
        subtree: &Subtree,
        mut judge: impl FnMut(&Entry) -> Verdict + Send,
    ) -> Result<Contents> {
        let (mut listed, mut wrong) = (0, None);
        let judge = |entry: &Entry| {
            let Some(len) = self.lens.get_mut(&fingerprint(&entry.key)) else { return judge(entry) };
            if ![ANY_LEN, entry.status.len].contains(len) {
                wrong = Some(format!("{} has {} bytes, but the table records {len}", entry.source, entry.status.len));
            }
            (*len, listed) = (LISTED, listed + 1);
            Verdict::Needed
        };
        let mut contents = subtree.list(judge).await?;
        if let Some(cause) = wrong {
            bail!(cause);
        }
        if listed == self.lens.len() && !self.has_outside {
            return Ok(contents);
        }
        self.files.rewind().context("cannot use the job's scratch files")?;
        for file in serde_json::Deserializer::from_reader(BufReader::new(self.files.get_ref())).into_iter() {
            match file? {
                NeededFile { key, len, outside: Some(source) } => {
                    subtree.check_selected(&key, &source)?;
                    contents.add(Entry {
                        key,
                        source,
                        status: Status { len: len.unwrap_or(0), ..Status::default() },
                    })?;
                }
                NeededFile { key, .. } if self.lens[&fingerprint(&key)] == LISTED => {}
                NeededFile { key, .. } => {
                    let source = subtree.locate_source(&subtree.source.join(&key[subtree.key.len()..]))?;
                    if source.stat().await?.is_some_and(|status| !status.is_directory) {
                        return refuse(format!("it needs {source}, which a filter leaves out or another table holds"));
                    }
                    bail!("it needs {source}, which is missing");
                }
            }
        }
        Ok(contents)
    }

    pub async fn copy(&self, subtree: &Subtree, contents: &mut Contents) -> Result<()> {
        match subtree.copy_needed(contents).await?.iter().find(|key| self.has(key)) {
            Some(key) => bail!("the source of {} is missing, or still being written", subtree.spec().target.join(key)),
            None => Ok(()),
        }
    }
}
