//! Publishes the files that a planner has made, or whose order matters. The master writes them itself.

use std::fs::File;
use std::path::PathBuf;

use futures::future::join_all;
use store::{Status, Uri};
use tokio::sync::oneshot;

use super::Subtree;
use crate::job::accounts::News;
use crate::model::files::download;
use crate::model::{
    Event, Existing, FileResult, JobError, Mode, OWN_WORKER, Opened, Proof, Reason, Record, keys, with_retries,
};
use crate::target::{Attributes, CALLS_AT_ONCE, OldFile, Staged, Target};

pub struct OwnFile {
    pub key: String,
    /// The source whose attributes it gets.
    pub original: (Uri, Status),
    pub content: Content,
    /// What the planner has found under the name. If it found nothing, a file that appears there is never replaced.
    pub existing: Option<Status>,
    /// It gets the original's time, whatever `-p` says.
    pub keeps_time: bool,
    /// It only points at other files, so it is replaced also without `-update`, and gets no backup.
    pub is_pointer: bool,
}

pub enum Content {
    /// The existing file is right.
    Unchanged,
    Original,
    /// A file in [`Subtree::scratch`].
    Local(PathBuf),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    Any,
    /// Each gets its name only after those before it.
    Given,
}

impl Subtree {
    /// Fails if a filter leaves out one of the files, or the job may not replace one that differs. [`Subtree::publish`]
    /// checks this too. A planner asks earlier, to refuse a table before any of it is written.
    pub fn check_may_publish<'f>(&self, files: impl IntoIterator<Item = &'f OwnFile>) -> Result<(), JobError> {
        let spec = self.spec();
        let keeps_all = spec.copy.options.existing == Existing::Keep && spec.copy.mode != Mode::Check;
        for OwnFile { key, original, content, existing, .. } in files.into_iter().filter(|file| !file.is_pointer) {
            self.check_selected(key, &original.0)?;
            if keeps_all && existing.is_some() && !matches!(content, Content::Unchanged) {
                return Err(JobError::failed(format!("{} differs; -update would replace it", spec.target.join(key))));
            }
        }
        Ok(())
    }

    pub async fn publish(&self, files: &[OwnFile], order: Order) -> Result<(), JobError> {
        self.check_may_publish(files)?;
        files.iter().for_each(|file| self.keep(&file.key));
        for files in files.chunks(CALLS_AT_ONCE) {
            self.check()?;
            let Some(target) = &self.job.context.target else {
                join_all(files.iter().map(|file| self.preview(file))).await.into_iter().collect::<Result<(), _>>()?;
                continue;
            };
            self.clear_way(target, files).await?;
            // No call is dropped on its way, or it could land after the job has cleaned up.
            let staged = join_all(files.iter().map(|file| with_retries(|| self.stage(target, file)))).await;
            let namings =
                files.iter().zip(staged).map(|(file, staged)| async { self.name(target, file, staged?).await });
            match order {
                Order::Any => join_all(namings).await.into_iter().collect::<Result<(), _>>()?,
                Order::Given => {
                    for naming in Vec::from_iter(namings) {
                        naming.await?;
                    }
                }
            }
        }
        Ok(())
    }

    async fn attributes(
        &self,
        OwnFile { original: (source, status), keeps_time, existing, .. }: &OwnFile,
    ) -> store::Result<Attributes> {
        let attributes = Attributes::read(&self.spec().copy, &self.locate_source(source)?, status).await?;
        let accessed = existing.as_ref().map_or(status.modified, |existing| existing.accessed);
        Ok(if *keeps_time { attributes.with_times(status.modified, accessed) } else { attributes })
    }

    async fn preview(&self, file: &OwnFile) -> Result<(), JobError> {
        let mut record = record_of(file)?;
        if self.spec().copy.mode == Mode::Check {
            if let (Content::Unchanged, Some(existing)) = (&file.content, &file.existing) {
                let (attributes, copy) = (self.attributes(file).await?, self.locate_target(&file.key)?);
                record.detail = attributes.finding(&self.spec().copy, &copy, existing).await?;
                record.reason = record.detail.as_ref().map_or(record.reason, |_| Reason::Attributes);
            }
            if record.result == FileResult::Copied || record.detail.is_some() {
                record.result = FileResult::Differs;
            }
        }
        self.account_for(record).await;
        Ok(())
    }

    /// Notes the directories that will get temporary files, and takes away the markers above them.
    async fn clear_way(&self, target: &Target, files: &[OwnFile]) -> Result<(), JobError> {
        let mut last = None;
        for OwnFile { key, .. } in files.iter().filter(|file| !matches!(file.content, Content::Unchanged)) {
            if last.replace(keys::parent(key)) == Some(keys::parent(key)) {
                continue;
            }
            let directory = target.locate(key)?.uri.parent();
            self.job.change(move |job| job.record(Event::Dirty(directory))).await;
            for directory in self.job.context.marked.above(key).iter().rev().filter(|_| self.spec().copy.replaces()) {
                with_retries(|| target.withdraw_marker(directory)).await?;
            }
        }
        Ok(())
    }

    /// `None` if there is nothing to write.
    async fn stage<'f>(&self, target: &Target, file: &'f OwnFile) -> store::Result<Option<Staged<'f>>> {
        let attributes = self.attributes(file).await?;
        let content = match (&file.content, &file.existing) {
            (Content::Unchanged, Some(existing)) => {
                return attributes.apply(&target.locate(&file.key)?, existing).await.map(|()| None);
            }
            (Content::Unchanged, None) => return Err(store::Error::refused(format!("{} is gone", file.key))),
            (Content::Local(path), _) => File::open(path)?,
            (Content::Original, _) => {
                let (mut content, (source, seen)) = (tempfile::tempfile_in(self.scratch())?, &file.original);
                let source = self.locate_source(source)?;
                download(&source, 0, &mut content).await?;
                if content.metadata()?.len() != seen.len {
                    return source.cannot("read", Err(store::Error::refused("it has changed since it was listed")));
                }
                content
            }
        };
        target.stage(&file.key, content, &attributes).await.map(Some)
    }

    /// Gives a staged file its name, and counts it.
    async fn name(&self, target: &Target, file: &OwnFile, staged: Option<Staged<'_>>) -> Result<(), JobError> {
        let mut record = record_of(file)?;
        if let Some(staged) = staged {
            self.check()?;
            let (destination, id) = (target.locate(&file.key)?, fastrand::u64(..));
            let has_parts = destination.is_object() && self.spec().copy.tuning.may_have_parts(record.len);
            if has_parts {
                self.announce_upload(id, &record, destination.uri.clone()).await?;
            }
            let old = match (&file.existing, file.is_pointer) {
                (None, _) => OldFile::Unexpected,
                (Some(_), false) => OldFile::BackedUp,
                (Some(_), true) => OldFile::Dropped,
            };
            with_retries(|| target.name(&staged, old)).await?;
            record.proof = Some(if destination.is_object() { Proof::StoreChecksum } else { Proof::Checksum });
            if has_parts {
                self.job.change(move |job| job.record(Event::Closed(id))).await;
            }
        }
        self.account_for(record).await;
        Ok(())
    }

    /// Saves the upload in the journal, so that a later attempt can abort it.
    async fn announce_upload(
        &self,
        id: u64,
        Record { key, len, .. }: &Record,
        destination: Uri,
    ) -> Result<(), JobError> {
        let (tell_saved, saved) = oneshot::channel();
        let opened = Opened {
            id,
            worker: OWN_WORKER,
            key: key.clone(),
            destination,
            len: *len,
            old: None,
            head: None,
            made: None,
            is_append: false,
            tag: None,
        };
        self.job.news.send(News::Event(Event::Opened(opened).into(), Some(tell_saved))).await.ok();
        self.job
            .stop
            .run_until_cancelled(saved)
            .await
            .and_then(Result::ok)
            .ok_or_else(|| JobError::failed("the job is ending"))
    }
}

fn record_of(OwnFile { key, original: (source, status), content, existing, .. }: &OwnFile) -> std::io::Result<Record> {
    let record = |len, result, reason| Record::new(key.clone(), Some(source.clone()), len, result, reason);
    let len = match (content, existing) {
        (Content::Unchanged, Some(existing)) => return Ok(record(existing.len, FileResult::Skipped, Reason::Equal)),
        (Content::Local(path), _) => path.metadata()?.len(),
        _ => status.len,
    };
    let reason = if existing.is_some() { Reason::Content } else { Reason::Missing };
    Ok(Record { bytes_read: len, ..record(len, FileResult::Copied, reason) })
}
