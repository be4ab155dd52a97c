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

use super::accounts::News;
use crate::context::{Filters, JobContext};
use crate::listing::Walk;
pub use crate::model::with_retries;
use crate::model::{
    Amount, ClaimedDirectories, ClaimedDirectory, FileResult, Finder, JobError, JobSpec, Mode, Reason, Record,
    blocking, keys,
};
use crate::state::{JobState, PairView};
use additions::Additions;
pub use contents::{Contents, Verdict};
pub use publish::{Content, Order, OwnFile};

/// Few, since a planner may hold a fingerprint of each file of a subtree in memory.
const SUBTREES_AT_ONCE: usize = 4;

#[async_trait]
pub trait Planner: Finder {
    /// An error fails this directory alone. The job goes on with the others, and fails before its commit.
    async fn copy(&self, subtree: &Subtree) -> Result<(), JobError>;

    /// Is called after a job's last directory, with the sources of all that were claimed. A mirror never calls it.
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
    /// Dropped once the subtree's files are counted as listed.
    unlisted: Mutex<Option<Unlisted>>,
    /// The keys that the planner has published, or wants to stay.
    kept: Mutex<BTreeSet<String>>,
}

/// What the subtrees of one job, or of one round of a mirror, have in common.
pub(super) struct Shared {
    pub context: Arc<JobContext>,
    pub pairs: PairView,
    pub news: mpsc::Sender<News>,
    pub stop: CancellationToken,
}

/// Held by each subtree that is not listed yet. Nothing is sent: the job's listing is complete when the channel closes.
type Unlisted = mpsc::Sender<()>;

/// What became of the subtrees, for the job's commit.
#[derive(Default)]
pub(super) struct Done {
    /// The directories that have failed, each with the cause.
    failures: Vec<(ClaimedDirectory, String)>,
    /// The claimed sources that were not tried, each with the failed one that holds it.
    passed_over: Vec<(Uri, Uri)>,
    /// The `_SUCCESS` files that wait for the commit.
    markers: Amount,
    /// All directories that were claimed.
    pub sources: Vec<Uri>,
}

impl Subtree {
    pub fn spec(&self) -> &JobSpec {
        &self.job.context.spec
    }

    pub fn locate_source(&self, uri: &Uri) -> store::Result<Location> {
        self.job.context.stores.locate(uri)
    }

    /// A place in the target, for reading only.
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

    /// Sets this subtree's entry in [`crate::model::Progress::subtrees`].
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
            job.account_for_file(record.len);
            job.count_and_record(record, is_kept)
        };
        self.job.change(count).await;
    }
}

impl Shared {
    async fn change(&self, change: impl FnOnce(&mut JobState) -> io::Result<()> + Send + 'static) {
        self.news.send(News::Change(Box::new(change))).await.ok();
    }

    /// Copies the claimed directories and those nested in them, and adds their entries to the job's listings. Also on
    /// an error it returns only when no call to a store is in flight.
    pub(super) async fn copy_all(
        self,
        planner: &'static dyn Planner,
        mut waiting: Vec<ClaimedDirectory>,
    ) -> Result<Done, JobError> {
        if waiting.is_empty() {
            return Ok(Done::default());
        }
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
                    job.change(mark_listing_complete).await;
                    continue;
                }
                next = running.next() => next,
            };
            let Some((claimed, copied)) = next else { break };
            done.sources.push(claimed.source.clone());
            match copied {
                Ok(subtree) => {
                    let lists = subtree.copied.lock().unwrap().take();
                    waiting.extend(lists.iter().flat_map(|lists| lists.nested.found()));
                    done.markers += lists.as_ref().map_or(Amount::default(), |lists| lists.markers);
                    result = result.and(additions.add(lists, &subtree.kept.lock().unwrap()));
                }
                Err(error) => done.failures.push((claimed, error.message)),
            }
        }
        result?;
        // A mirror sets a failed directory aside as a whole, and would list it again at each try.
        for (failed, _) in done.failures.iter().filter(|_| !job.context.spec.copy.is_mirror) {
            for nested in job.stop.run_until_cancelled(job.claimed_below(failed)).await.unwrap_or_default() {
                done.sources.push(nested.source.clone());
                done.passed_over.push((nested.source, failed.source.clone()));
            }
        }
        if job.stop.is_cancelled() {
            return Err(JobError::failed("the job is ending"));
        }
        blocking(move || Ok(additions.merge()?)).await.map(|()| done)
    }

    async fn copy_one(
        self: &Arc<Self>,
        planner: &dyn Planner,
        claimed: ClaimedDirectory,
        unlisted: Option<Unlisted>,
    ) -> (ClaimedDirectory, Result<Subtree, JobError>) {
        let copied = async {
            let ClaimedDirectory { key, source, glob_start } = claimed.clone();
            let subtree = Subtree {
                key,
                source,
                glob_start,
                job: self.clone(),
                scratch: tempfile::tempdir_in(&self.context.scratch)?,
                copied: Mutex::default(),
                unlisted: unlisted.into(),
                kept: Mutex::default(),
            };
            planner.copy(&subtree).await.map(|()| subtree)
        };
        let copied = copied.await;
        (claimed, copied)
    }

    /// Lists a claimed directory, and puts the claimed directories below it into `nested`.
    fn walk(&self, top: ClaimedDirectory, nested: &ClaimedDirectories) -> Result<Walk, JobError> {
        let JobContext { spec, stores, .. } = &*self.context;
        let Filters { exclusions, globs } = self.context.filters()?.clone();
        Ok(Walk::of_subtree(stores.clone(), spec, top, exclusions, globs).claiming(Some(nested)))
    }

    /// The claimed directories below `top`, as far as it can be listed.
    async fn claimed_below(&self, top: &ClaimedDirectory) -> Vec<ClaimedDirectory> {
        let Some(nested) = self.context.new_claims() else { return Vec::new() };
        if let Ok(walk) = self.walk(top.clone(), &nested) {
            walk.entries().for_each(|_| std::future::ready(())).await;
        }
        nested.found()
    }
}

fn mark_listing_complete(job: &mut JobState) -> io::Result<()> {
    job.progress.is_listing_complete = true;
    Ok(())
}

impl Done {
    /// Enters the results into the state of the job or the round. For a check, a failure counts as a difference.
    pub(super) fn enter(self, state: &mut JobState, spec: &JobSpec) -> io::Result<()> {
        state.progress.listed += self.markers;
        state.held_markers += self.markers.files;
        for (ClaimedDirectory { key, source, .. }, cause) in self.failures {
            state.protected.insert(key.clone());
            state.note_incomplete(&key, Some(&cause));
            state.progress.notice(cause.clone());
            let mut record = Record::failure(key, source, 0, Reason::Error, &cause);
            if spec.copy.mode == Mode::Check {
                (record.result, record.reason) = (FileResult::Differs, Reason::Content);
            }
            state.count_and_record(record, spec.copy.keeps_records)?;
        }
        for (source, holder) in self.passed_over {
            state.progress.notice(format!("{source} is left out too, since it lies inside {holder}"));
        }
        Ok(())
    }

    pub(super) fn error(&self) -> Option<JobError> {
        let ((_, first), others) = self.failures.split_first()?;
        let others = if others.is_empty() { String::new() } else { format!("; and {} more have failed", others.len()) };
        Some(JobError::failed(format!("{first}{others}")))
    }
}
