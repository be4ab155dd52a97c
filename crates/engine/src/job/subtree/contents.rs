//! Lists a subtree, and has the job's workers copy the files that its planner wants as they are.

use std::io;
use std::sync::Arc;

use futures::TryStreamExt;
use tokio::sync::mpsc;

use super::Subtree;
use crate::job::accounts::News;
use crate::job::tasks::Batch;
use crate::listing::{self, Entry, Found, LEFT_OUT, Listing, MARKERS, Split, SplitWriter, records};
use crate::model::markers::marked_by;
use crate::model::{
    Amount, ClaimedDirectories, ClaimedDirectory, FileResult, JobError, Mode, Reason, Record, Report, Role,
};

pub(super) const DIRECTORIES: &str = "directories.seq";
pub(super) const NEEDED: &str = "needed.seq";
pub(super) const OPTIONAL: &str = "optional.seq";
const UNREFERENCED: &str = "unreferenced.seq";

/// What a planner says of a listed file. Whatever the verdict, `-delete` leaves the file's copy alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The target must have the file. [`Subtree::copy_needed`] copies it.
    Needed,
    /// The file may vanish meanwhile. [`Subtree::copy_rest`] copies it.
    Optional,
    /// The planner publishes the file itself, with [`Subtree::publish`].
    Own,
    /// The file is not copied, and counts as skipped. A check does not count it, since there skipped means equal.
    Unreferenced,
}

/// A subtree's listing, of which nothing is copied yet.
pub struct Contents {
    lists: Lists,
    directories: SplitWriter,
    needed: SplitWriter,
    optional: SplitWriter,
}

pub(super) struct Lists {
    pub directory: tempfile::TempDir,
    pub markers: Amount,
    /// The claimed directories below this one.
    pub nested: ClaimedDirectories,
}

impl Contents {
    /// Adds a needed file that lies outside the subtree.
    pub fn add(&mut self, entry: Entry) -> io::Result<()> {
        self.needed.add(entry, true)
    }
}

impl Subtree {
    /// Lists the subtree, without what the job's filters exclude and without the claimed directories below it.
    pub async fn list(&self, mut judge: impl FnMut(&Entry) -> Verdict + Send) -> Result<Contents, JobError> {
        let (context, directory) = (&self.job.context, tempfile::tempdir_in(self.scratch())?);
        let (spec, path) = (&context.spec, |name| directory.path().join(name));
        let splits = |name| SplitWriter::create(&path(name), spec.copy.tuning.clone());
        let (mut directories, mut needed, mut optional) = (splits(DIRECTORIES)?, splits(NEEDED)?, splits(OPTIONAL)?);
        let plain = |name| listing::create(&path(name));
        let (mut left_out, mut markers, mut unreferenced) = (plain(LEFT_OUT)?, plain(MARKERS)?, plain(UNREFERENCED)?);
        let (nested, mut held) = (context.new_claims().expect("it is claimed"), Amount::default());
        let top = ClaimedDirectory { key: self.key.clone(), source: self.source.clone(), glob_start: self.glob_start };
        let mut pages = Box::new(self.job.walk(top, &nested)?).pages();
        while let Some(page) = pages.try_next().await? {
            self.check()?;
            for found in page {
                let entry = match found {
                    Found::Entry(entry) => entry,
                    Found::Vanished { key, .. } | Found::Unreadable { key, is_excluded: true, .. } => {
                        left_out.append(&key, &Default::default())?;
                        continue;
                    }
                    Found::Unreadable { cause, .. } => return Err(JobError::failed(cause)),
                };
                let verdict = if entry.status.is_directory { Verdict::Needed } else { judge(&entry) };
                let marked = marked_by(&entry.key).filter(|_| spec.copy.mode != Mode::Check);
                match verdict {
                    Verdict::Needed if entry.status.is_directory => directories.add(entry, true)?,
                    Verdict::Needed => needed.add(entry, true)?,
                    Verdict::Optional if marked.is_none() => optional.add(entry, true)?,
                    Verdict::Optional => {
                        context.marked.add(marked.unwrap_or_default());
                        held += Amount::file(entry.status.len);
                        let (key, record) = entry.into_record();
                        markers.append(&key, &record)?;
                    }
                    Verdict::Own | Verdict::Unreferenced => {
                        let (key, record) = entry.into_record();
                        left_out.append(&key, &record)?;
                        if verdict == Verdict::Unreferenced && spec.copy.mode != Mode::Check {
                            unreferenced.append(&key, &record)?;
                        }
                    }
                }
            }
            tokio::task::yield_now().await;
        }
        [left_out, markers, unreferenced].iter_mut().try_for_each(listing::ListingWriter::flush)?;
        Ok(Contents { lists: Lists { directory, markers: held, nested }, directories, needed, optional })
    }

    /// Copies the directories and the needed files. Returns the keys of those that have vanished or are open. Any other
    /// failure is an error.
    pub async fn copy_needed(&self, contents: &mut Contents) -> Result<Vec<String>, JobError> {
        let Contents { lists, directories, needed, .. } = contents;
        // The directories come first, so that they are made no more open than their sources.
        let parts = vec![(directories, DIRECTORIES, Role::Optional), (needed, NEEDED, Role::Needed)];
        Ok(self.copy(lists, parts).await?.into_iter().map(|record| record.key).collect())
    }

    /// Copies the optional files, after [`Subtree::copy_needed`]. Those that have vanished or are open are left out as
    /// under `--live`, and their keys are returned.
    pub async fn copy_rest(&self, Contents { lists, mut optional, .. }: Contents) -> Result<Vec<String>, JobError> {
        let absent = self.copy(&lists, vec![(&mut optional, OPTIONAL, Role::Optional)]).await?;
        let (keys, spec) = (absent.iter().map(|record| record.key.clone()).collect(), self.job.context.spec.clone());
        self.job.change(move |job| absent.into_iter().try_for_each(|record| job.leave_out(record, &spec.copy))).await;
        for record in records(&lists.directory.path().join(UNREFERENCED))? {
            let Entry { key, source, status } = Entry::from_record(record?)?;
            self.account_for(Record::new(key, Some(source), status.len, FileResult::Skipped, Reason::Unreferenced))
                .await;
        }
        *self.copied.lock().unwrap() = Some(lists);
        Ok(keys)
    }

    /// Returns the records of the files that have vanished or are open. The planner decides whether they count.
    async fn copy(&self, lists: &Lists, parts: Vec<(&mut SplitWriter, &str, Role)>) -> Result<Vec<Record>, JobError> {
        let ((reports_to, mut reports), mut expected) = (mpsc::unbounded_channel(), 0);
        for (writer, name, role) in parts {
            let (splits, listing) = (writer.take_splits(true)?, lists.directory.path().join(name));
            expected += splits.iter().map(|Split { amount, directories, .. }| amount.files + directories).sum::<u64>();
            let (context, pairs) = (self.job.context.clone(), self.job.pairs.clone());
            let batch = Batch { role, reports_to: Some(reports_to.clone()), ..Batch::new(context, listing, pairs) };
            self.job.news.send(News::Splits(Arc::new(batch), splits)).await.ok();
        }
        drop((reports_to, self.unlisted.lock().unwrap().take()));
        let (mut absent, mut result) = (Vec::new(), Ok(()));
        while let Some(Report { entries, log, ignored, proved, .. }) = reports.recv().await {
            expected -= entries.min(expected);
            self.job.change(move |job| job.account_for_task(entries, &log)).await;
            result = result.and(self.job.context.pairs.add_all(proved).map_err(JobError::from));
            for record in ignored {
                result = result.and(record.detail.as_ref().map_or(Ok(()), |cause| Err(JobError::failed(cause))));
                absent.push(record);
            }
        }
        result.and(self.check())?;
        match expected {
            0 => Ok(absent),
            _ => Err(JobError::failed(format!("{expected} of its entries are not accounted for"))),
        }
    }
}
