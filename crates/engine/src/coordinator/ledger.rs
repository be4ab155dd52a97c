//! What has happened so far: progress for those who watch, and the facts that the commit needs.

use std::collections::{BTreeSet, HashSet};
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use store::Uri;
use tokio::sync::watch;

use crate::work::IgnoredFailure;
use crate::{Amount, Progress};

pub struct Ledger {
    pub progress: Progress,
    watchers: watch::Sender<Progress>,
    log_path: PathBuf,
    log: Option<BufWriter<File>>,
    /// Keys at and below which nothing may be deleted.
    pub spared_keys: HashSet<String>,
    /// Destinations whose stand-ins wait for the commit.
    pub clashes: BTreeSet<Uri>,
    /// Directories that got parts of divided files.
    pub part_directories: HashSet<Uri>,
}

impl Ledger {
    pub fn new(watchers: watch::Sender<Progress>, scratch: &Path) -> Self {
        let (progress, spared_keys, clashes, part_directories) = Default::default();
        Ledger { progress, watchers, log_path: scratch.join("log"), log: None, spared_keys, clashes, part_directories }
    }

    pub fn publish(&self) {
        self.watchers.send_if_modified(|seen| {
            let is_new = *seen != self.progress;
            if is_new {
                seen.clone_from(&self.progress);
            }
            is_new
        });
    }

    pub fn close(self) -> Progress {
        self.publish();
        self.progress
    }

    pub fn ignore(&mut self, IgnoredFailure { item, cause }: IgnoredFailure) -> io::Result<()> {
        self.progress.counters.failed += Amount::file(item.len);
        self.spared_keys.insert(item.key);
        self.log(&format!("FAIL: {} - {cause}", item.source))?;
        self.progress.notice(format!("Ignored because of -i: {cause}"));
        Ok(())
    }

    pub fn log(&mut self, record: &str) -> io::Result<()> {
        writeln!(self.open_log()?, "{record}")
    }

    /// The local file with all records so far.
    pub fn flushed_log(&mut self) -> io::Result<PathBuf> {
        self.open_log()?.flush()?;
        Ok(self.log_path.clone())
    }

    fn open_log(&mut self) -> io::Result<&mut BufWriter<File>> {
        Ok(match &mut self.log {
            Some(log) => log,
            none => none.insert(BufWriter::new(File::create(&self.log_path)?)),
        })
    }
}
