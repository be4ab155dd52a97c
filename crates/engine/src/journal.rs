//! A job's records and uploads, in a local file. A master also saves it, piece by piece, for whoever comes after it.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use store::{ErrorKind, Stores, Uri};

use crate::error::Context;
use crate::files::{download, export};
use crate::work::UploadNote;
use crate::{JobError, Record, commit, json_lines};

#[derive(Serialize, Deserialize)]
enum Line<R = Record, U = UploadNote> {
    Entry(R),
    Upload(U),
}

/// A file that is missing is an empty journal.
#[derive(Clone)]
pub struct Journal(PathBuf);

impl Journal {
    /// The one of a job that has this scratch directory.
    pub fn within(scratch: &Path) -> Self {
        Journal(scratch.join("journal"))
    }

    /// What was settled before a job began, in the scratch directory of whoever prepares it.
    pub fn before(scratch: &Path) -> Self {
        Journal(scratch.join("journal.before"))
    }

    pub fn exists(&self) -> bool {
        self.0.exists()
    }

    /// Those that it has now.
    pub fn records(&self) -> io::Result<impl Iterator<Item = io::Result<Record>> + use<>> {
        Ok(self.lines()?.filter_map(|line| match line {
            Ok(Line::Entry(record)) => Some(Ok(record)),
            Ok(Line::Upload(_)) => None,
            Err(error) => Some(Err(error)),
        }))
    }

    fn lines(&self) -> io::Result<impl Iterator<Item = io::Result<Line>> + use<>> {
        let file = self.exists().then(|| File::open(&self.0)).transpose()?;
        let len = file.as_ref().map_or(Ok(0), |file| file.metadata().map(|status| status.len()))?;
        Ok(file.into_iter().flat_map(move |file| json_lines::read(file.take(len))))
    }

    /// Aborts the uploads that were begun and not ended. No worker of the job may be running.
    pub async fn abort_uploads(&self, stores: &dyn Stores) -> Result<(), JobError> {
        let mut open = HashMap::new();
        // A killed process may have left half a line.
        for line in self.lines()?.map_while(Result::ok) {
            match line {
                Line::Upload(note) if note.is_open => drop(open.insert(note.id, note.uri)),
                Line::Upload(note) => drop(open.remove(&note.id)),
                Line::Entry(_) => {}
            }
        }
        commit::abort_uploads(stores, open.into_iter().collect()).await
    }

    pub(crate) fn writer(&self) -> io::Result<JournalWriter> {
        Ok(JournalWriter(BufWriter::with_capacity(64 << 10, File::options().append(true).create(true).open(&self.0)?)))
    }

    /// Saves it where a first master looks for what was settled before.
    pub async fn save(&self, stores: &dyn Stores, directory: &Uri) -> Result<(), JobError> {
        export(stores, &self.0, &directory.join(&piece_name(0, 0))).await
    }

    /// Replaces it by the one of the last attempt that saved any. Each attempt starts its own with all that holds.
    pub async fn fetch(&self, stores: &dyn Stores, directory: &Uri) -> Result<(), JobError> {
        let entries = match stores.get(directory)?.list_all(&directory.path).await {
            Err(error) if error.kind == ErrorKind::NotFound => Vec::new(),
            entries => entries.cannot("list", directory)?,
        };
        let mut names: Vec<String> = entries.into_iter().map(|(name, _)| name).collect();
        names.retain(|name| !name.starts_with('.'));
        names.sort();
        let attempt = |name: &String| name.split('-').next().map(str::to_owned);
        let (last_attempt, mut file) = (names.last().and_then(attempt), File::create(&self.0)?);
        for name in names.iter().filter(|name| attempt(name) == last_attempt) {
            download(stores, &directory.join(name), &mut file).await?;
        }
        Ok(())
    }
}

fn piece_name(attempt: u32, piece: u32) -> String {
    format!("{attempt:04}-{piece:06}")
}

pub(crate) struct JournalWriter(BufWriter<File>);

impl JournalWriter {
    pub fn add(&mut self, record: &Record) -> io::Result<()> {
        json_lines::write(&mut self.0, &Line::<_, ()>::Entry(record))
    }

    pub fn add_upload(&mut self, note: &UploadNote) -> io::Result<()> {
        json_lines::write(&mut self.0, &Line::<(), _>::Upload(note))
    }

    /// Returns the length of the file.
    pub fn flush(&mut self) -> io::Result<u64> {
        self.0.flush()?;
        Ok(self.0.get_ref().metadata()?.len())
    }
}

/// Saves what a journal has gained as one more file of a directory.
pub(crate) struct JournalSaver {
    journal: Journal,
    directory: Uri,
    attempt: u32,
    saved_len: u64,
    pieces: u32,
}

impl JournalSaver {
    pub fn new(journal: Journal, directory: Uri, attempt: u32) -> Self {
        JournalSaver { journal, directory, attempt, saved_len: 0, pieces: 0 }
    }

    pub async fn save_up_to(&mut self, stores: &dyn Stores, len: u64) -> Result<(), JobError> {
        if len > self.saved_len {
            let (mut file, piece) = (File::open(&self.journal.0)?, self.journal.0.with_extension("piece"));
            file.seek(SeekFrom::Start(self.saved_len))?;
            io::copy(&mut file.take(len - self.saved_len), &mut File::create(&piece)?)?;
            export(stores, &piece, &self.directory.join(&piece_name(self.attempt, self.pieces))).await?;
            (self.saved_len, self.pieces) = (len, self.pieces + 1);
        }
        Ok(())
    }
}
