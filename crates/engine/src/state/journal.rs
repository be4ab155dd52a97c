//! A job's events, in a local file. Its owner saves it, piece by piece, for whoever comes next.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, Write};
use std::path::{Path, PathBuf};

use store::{Kind, Location};

use super::directory::plain_file;
use crate::model::files::{download, upload};
use crate::model::{Event, JobError, Proof, Record, json_lines};

/// The last piece is written anew at each save until it has this size, so that the pieces stay few.
const PIECE_BYTES: u64 = 64 << 10;

/// Ends the name of a piece that stands for all the others. A mirror's journal would otherwise grow without end.
const WHOLE: &str = ".whole";

/// A file that is missing is an empty journal.
#[derive(Clone)]
pub struct Journal(pub(super) PathBuf);

impl Journal {
    /// The journal of the job that has this scratch directory.
    pub fn within(scratch: &Path) -> Self {
        Journal(scratch.join("journal"))
    }

    pub(super) fn len(&self) -> io::Result<u64> {
        if self.0.exists() { Ok(self.0.metadata()?.len()) } else { Ok(0) }
    }

    /// The events that are in the file now. Later ones are not read.
    pub fn events(&self) -> io::Result<impl Iterator<Item = io::Result<Event>> + use<>> {
        let (len, file) = (self.len()?, self.0.exists().then(|| File::open(&self.0)).transpose()?);
        Ok(file.into_iter().flat_map(move |file| json_lines::read_own(file.take(len))))
    }

    /// What became of each entry in this run.
    pub fn records(&self) -> io::Result<impl Iterator<Item = io::Result<Record>> + use<>> {
        let (journal, mut published) = (self.clone(), None);
        let mut holding = move |event: io::Result<Event>| {
            let Event::File(record) = event? else { return Ok(None) };
            let Some(output) = record.output else { return Ok(Some(record)) };
            let published = match &published {
                Some(published) => published,
                None => published.insert(journal.published()?),
            };
            Ok(published.get(&output).map(|&proof| Record { proof, ..record }))
        };
        Ok(self.events()?.filter_map(move |event| holding(event).transpose()))
    }

    fn published(&self) -> io::Result<HashMap<u64, Option<Proof>>> {
        let published = |event| if let Event::Published { id, proof, .. } = event { Some((id, proof)) } else { None };
        self.events()?.filter_map(|event| event.map(published).transpose()).collect()
    }

    pub fn writer(&self) -> io::Result<JournalWriter> {
        Ok(JournalWriter(BufWriter::with_capacity(64 << 10, File::options().append(true).create(true).open(&self.0)?)))
    }

    /// Takes the pieces of the last attempt that saved any. Each attempt starts its own with all that still holds.
    pub(super) async fn fetch_pieces(&self, directory: &Location) -> Result<(), JobError> {
        let names = directory.children("").await?.into_iter().map(|(name, _)| name);
        let mut pieces: Vec<_> = names.filter_map(|name| Some((parse_piece(&name)?, name))).collect();
        pieces.sort();
        let (last_attempt, mut file) = (pieces.last().map(|((attempt, _), _)| *attempt), File::create(&self.0)?);
        pieces.retain(|((attempt, _), _)| Some(*attempt) == last_attempt);
        if let Some(whole) = pieces.iter().rposition(|(_, name)| name.ends_with(WHOLE)) {
            pieces = vec![pieces.swap_remove(whole)];
        }
        for ((_, start), name) in &pieces {
            let known = file.stream_position()?.checked_sub(*start);
            let known =
                known.ok_or_else(|| JobError::failed(format!("a piece of the journal in {directory} is missing")))?;
            download(&directory.join(name), known, &mut file).await?;
        }
        Ok(())
    }
}

/// A piece is named `<attempt>-<offset>-<failures so far>`. Pieces may overlap.
fn parse_piece(name: &str) -> Option<(u32, u64)> {
    let mut fields = name.split('-');
    Some((fields.next()?.parse().ok()?, fields.next()?.parse().ok()?))
}

pub struct JournalWriter(BufWriter<File>);

impl JournalWriter {
    pub fn add(&mut self, event: &Event) -> io::Result<()> {
        json_lines::write(&mut self.0, event)
    }

    /// Returns the length of the file.
    pub fn flush(&mut self) -> io::Result<u64> {
        self.0.flush()?;
        Ok(self.0.get_ref().metadata()?.len())
    }
}

pub(super) struct JournalSaver {
    directory: Location,
    attempt: u32,
    saved_len: u64,
    last_piece_start: u64,
    /// A save that has failed may yet land, so the next must not use its name.
    failures: u32,
    is_saving: bool,
    /// How many whole journals it has tried to save.
    wholes: u64,
    /// The content of the last of them, if that has arrived.
    last_whole: Vec<u8>,
}

impl JournalSaver {
    pub fn new(directory: Location, attempt: u32) -> Self {
        JournalSaver {
            directory,
            attempt,
            saved_len: 0,
            last_piece_start: 0,
            failures: 0,
            is_saving: false,
            wholes: 0,
            last_whole: Vec::new(),
        }
    }

    /// Saves these lines in place of all earlier ones.
    pub async fn save_whole(&mut self, journal: &Journal, lines: Vec<u8>) -> Result<(), JobError> {
        if lines == self.last_whole {
            return Ok(());
        }
        let (directory, attempt) = (self.directory.clone(), self.attempt);
        let piece = |number: u64| directory.join(&format!("{attempt}-0-{number:012}{WHOLE}"));
        self.wholes += 1;
        self.last_whole.clear();
        std::fs::write(&journal.0, &lines)?;
        upload(&File::open(&journal.0)?, 0..lines.len() as u64, &piece(self.wholes), plain_file()).await?;
        self.last_whole = lines;
        piece(self.wholes - 1).delete(Kind::File).await.ok();
        Ok(())
    }

    pub async fn save(&mut self, journal: &Journal, len: u64) -> Result<(), JobError> {
        if len <= self.saved_len {
            return Ok(());
        }
        self.failures += u32::from(std::mem::replace(&mut self.is_saving, true));
        if self.saved_len - self.last_piece_start >= PIECE_BYTES {
            self.last_piece_start = self.saved_len;
        }
        let piece = self.directory.join(&format!("{}-{}-{}", self.attempt, self.last_piece_start, self.failures));
        upload(&File::open(&journal.0)?, self.last_piece_start..len, &piece, plain_file()).await?;
        self.is_saving = false;
        if std::mem::replace(&mut self.saved_len, len) == 0 && self.attempt > 1 {
            // The pieces of earlier attempts now only take up room.
            for (name, _) in self.directory.children("").await.unwrap_or_default() {
                if parse_piece(&name).is_some_and(|(attempt, _)| attempt < self.attempt) {
                    self.directory.join(&name).delete(Kind::File).await.ok();
                }
            }
        }
        Ok(())
    }
}
