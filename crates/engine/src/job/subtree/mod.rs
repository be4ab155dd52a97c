//! Lets a planner copy the directories that it has claimed, after the job's other files and before its deletes.
//!
//! A planner only says what is to be copied or published, and in which order. The engine does all the writing, or in a
//! dry run or a check none. What a planner has listed then joins the job's listing, so the commit knows no difference.

mod additions;
mod contents;
mod publish;

use std::collections::BTreeSet;
use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use store::{Location, Uri};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::lister::Listed;
use crate::context::{Filters, JobContext};
pub use crate::model::with_retries;
use crate::model::{Amount, Claimed, FileResult, Finder, JobError, JobSpec, Mode, Reason, Record, blocking, keys};
use crate::state::{JobState, PairView};
use additions::Additions;
pub use contents::{Contents, Verdict};
pub use publish::{Content, Order, OwnFile};

/// Each may hold a fingerprint of all its files in memory.
const SUBTREES_AT_ONCE: usize = 4;

#[async_trait]
pub trait Planner: Finder {
    /// An error fails this directory alone. The job goes on with the others, and fails before its commit.
    async fn copy(&self, subtree: &Subtree) -> Result<(), JobError>;

    /// Follows the last directory of a job, with the sources of all that were claimed. A mirror has no last one.
    fn check_found(&self, spec: &JobSpec, sources: &[Uri]) -> Result<(), JobError>;
}

/// A planner's view of one claimed directory, and its means to copy it.
pub struct Subtree {
    pub key: String,
    pub source: Uri,
    glob_start: usize,
    job: Arc<Shared>,
    scratch: tempfile::TempDir,
    /// The listings of the directory, once [`Subtree::copy_rest`] has ended.
    copied: Mutex<Option<contents::Lists>>,
    /// Dropped once its files are counted as listed.
    unlisted: Mutex<Option<Unlisted>>,
    /// The keys that the planner has published, or wants to stay.
    kept: Mutex<BTreeSet<String>>,
}

/// What the subtrees of one job, or of one round of a mirror, have in common.
pub(super) struct Shared {
    pub context: Arc<JobContext>,
    pub pairs: PairView,
    pub news: mpsc::Sender<Listed>,
    pub stop: CancellationToken,
}

/// The job's listing is complete when none of these is left.
type Unlisted = mpsc::Sender<()>;

/// What the job's commit has to know.
#[derive(Default)]
pub(super) struct Done {
    /// Each key with its source and the cause.
    pub failures: Vec<(String, Uri, String)>,
    pub markers: Amount,
    pub sources: Vec<Uri>,
}

impl Subtree {
    pub fn spec(&self) -> &JobSpec {
        &self.job.context.spec
    }

    pub fn locate_source(&self, uri: &Uri) -> store::Result<Location> {
        self.job.context.stores.locate(uri)
    }

    /// It is for reading only.
    pub fn locate_target(&self, key: &str) -> store::Result<Location> {
        self.job.context.target_stores.locate(&self.spec().copy.work_path.join(key))
    }

    /// A local directory, which goes when the planner has returned.
    pub fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    /// Fails if one of the job's filters leaves out a file that the planner needs.
    pub fn check_selected(&self, key: &str, source: &Uri) -> Result<(), JobError> {
        let Filters { exclusions, globs } = self.job.context.filters()?;
        let path = key.get(self.glob_start..).filter(|_| keys::is_at_or_below(key, &self.key[..self.glob_start]));
        match exclusions.excludes(source)? || path.is_some_and(|path| !globs.lists(path, false)) {
            true => Err(JobError::failed(format!("it needs {source}, which a filter leaves out"))),
            false => Ok(()),
        }
    }

    /// `-delete` leaves this file of the target alone.
    pub fn keep(&self, key: &str) {
        self.kept.lock().unwrap().insert(key.into());
    }

    /// Becomes this key's entry in [`crate::model::Progress::subtrees`].
    pub async fn describe(&self, description: serde_json::Value) {
        let key = self.key.clone();
        self.job
            .change(move |job| {
                job.progress.subtrees.insert(key, description);
                Ok(())
            })
            .await;
    }

    /// Fails once the job is ending.
    pub fn check(&self) -> Result<(), JobError> {
        if self.job.stop.is_cancelled() { Err(JobError::failed("the job is ending")) } else { Ok(()) }
    }

    /// Counts a file that no worker has seen.
    async fn account_for(&self, record: Record) {
        let spec = &self.spec().copy;
        let is_kept = spec.keeps_records && (spec.keeps_skips || record.result != FileResult::Skipped);
        let count = move |job: &mut JobState| {
            job.progress.listed += Amount::file(record.len);
            job.progress.done += Amount::file(record.len);
            job.accounted_entries += 1;
            job.count_and_record(record, is_kept)
        };
        self.job.change(count).await;
    }
}

impl Shared {
    async fn change(&self, change: impl FnOnce(&mut JobState) -> io::Result<()> + Send + 'static) {
        self.news.send(Listed::Change(Box::new(change))).await.ok();
    }

    /// Returns when no call of any planner is on its way. The listings in the job's scratch directory have grown.
    pub(super) async fn copy_all(
        self,
        planner: &'static dyn Planner,
        mut waiting: Vec<Claimed>,
    ) -> Result<Done, JobError> {
        let (job, mut done, mut running) = (Arc::new(self), Done::default(), FuturesUnordered::new());
        let mut additions = Additions::create(&job.context.scratch)?;
        waiting.sort_by(|a, b| keys::tree_order(&b.key, &a.key));
        if let Some([a, b]) = waiting.array_windows().find(|[a, b]| a.key == b.key) {
            return Err(JobError::duplicate(&a.source, &b.source, job.context.spec.target.join(&a.key)));
        }
        let ((unlisted, mut all_listed), mut result) = (mpsc::channel(1), Ok(()));
        let (mut unlisted, mut is_listing) = (Some(unlisted), true);
        loop {
            while running.len() < SUBTREES_AT_ONCE
                && result.is_ok()
                && !job.stop.is_cancelled()
                && let Some(claimed) = waiting.pop()
            {
                running.push(job.copy_one(planner, claimed, unlisted.clone()));
            }
            unlisted.take_if(|_| waiting.is_empty());
            let next = tokio::select! {
                biased;
                _ = all_listed.recv(), if is_listing => {
                    is_listing = false;
                    job.change(|job| {job.progress.is_listing_complete = true; Ok(())}).await;
                    continue;
                }
                next = running.next() => next,
            };
            let Some((Claimed { key, source, .. }, copied)) = next else { break };
            done.sources.push(source.clone());
            match copied {
                Ok(subtree) => {
                    let lists = subtree.copied.lock().unwrap().take();
                    waiting.extend(lists.iter().flat_map(|lists| lists.nested.found()));
                    done.markers += lists.as_ref().map_or(Amount::default(), |lists| lists.markers);
                    result = result.and(additions.add(lists, &subtree.kept.lock().unwrap()));
                }
                Err(error) => done.failures.push((key, source, error.message)),
            }
        }
        result?;
        if job.stop.is_cancelled() {
            return Err(JobError::failed("the job is ending"));
        }
        blocking(move || Ok(additions.merge()?)).await.map(|()| done)
    }

    async fn copy_one(
        self: &Arc<Self>,
        planner: &dyn Planner,
        claimed: Claimed,
        unlisted: Option<Unlisted>,
    ) -> (Claimed, Result<Subtree, JobError>) {
        let copied = async {
            let (Claimed { key, source, glob_start }, (copied, kept)) = (claimed.clone(), Default::default());
            let scratch = tempfile::tempdir_in(&self.context.scratch)?;
            let subtree = Subtree {
                key,
                source,
                glob_start,
                job: self.clone(),
                scratch,
                copied,
                unlisted: unlisted.into(),
                kept,
            };
            planner.copy(&subtree).await.map(|()| subtree)
        };
        let copied = copied.await;
        (claimed, copied)
    }
}

impl Done {
    /// Enters it into the state of the job or the round. A check has found a difference, and goes on.
    pub(super) fn enter(self, state: &mut JobState, spec: &JobSpec) -> io::Result<()> {
        state.progress.listed += self.markers;
        state.held_markers += self.markers.files;
        for (key, source, cause) in self.failures {
            state.protected.insert(key.clone());
            state.note_incomplete(&key, Some(&cause));
            state.progress.notice(cause.clone());
            let mut record = Record::failure(key, source, 0, Reason::Error, &cause);
            if spec.copy.mode == Mode::Check {
                (record.result, record.reason) = (FileResult::Differs, Reason::Content);
            }
            state.count_and_record(record, spec.copy.keeps_records)?;
        }
        Ok(())
    }

    pub(super) fn error(&self) -> Option<JobError> {
        let ((_, _, first), others) = self.failures.split_first()?;
        let others = if others.is_empty() { String::new() } else { format!("; and {} more have failed", others.len()) };
        Some(JobError::failed(format!("{first}{others}")))
    }
}
