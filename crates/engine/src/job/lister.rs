//! Writes the job's listing in a task of its own, opens the target, and says which splits are ready.

use std::collections::BTreeSet;
use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use futures::TryStreamExt;
use tokio::sync::{Mutex, mpsc, oneshot};
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use crate::commit::{check_share_before_copying, policies, snapshot};
use crate::context::JobContext;
use crate::listing::{
    self, Entry, Found, LEFT_OUT, LISTING, Listing, ListingFile, MAX_SPLIT_AGE, SETTLED, Split, SplitWriter,
};
use crate::model::files::export_through;
use crate::model::names::parking_name;
use crate::model::{
    DeleteCap, Event, Fault, FileResult, JobError, Lease, ListedBy, Mode, Moves, Placement, PlannedMoves, Policies,
    Reason, Record, Save, SnapshotSync, blocking, json_lines,
};
use crate::plan::{Plan, plan_entries};
use crate::state::Facts;
use crate::target::{Lock, Target};

/// A listing that never has to wait must still let other tasks run.
const ENTRIES_PER_YIELD: usize = 500;
/// Bounds the memory of news that the dispatcher has not taken yet.
const WAITING_NEWS: usize = 1000;

pub enum Listed {
    Splits(Vec<Split>),
    /// A source that needs no worker: it is skipped, or has failed under `-i`.
    Settled(Box<Record>),
    /// What the master has done or found itself, beside the entries of the listing.
    Noted(Box<Record>),
    Moves(PlannedMoves),
    /// A directory that gets them at the commit.
    Policies(String, Policies),
    /// An excluded directory that cannot be read.
    Protected(String),
    /// The sender hears when the event is saved.
    Event(Box<Event>, Option<oneshot::Sender<()>>),
    Locked(Lock),
    Complete {
        excluded: u64,
    },
}

pub struct Lister {
    pub news: mpsc::Receiver<Listed>,
    pub task: AbortOnDropHandle<Result<(), JobError>>,
    /// Held while the call that makes the lock is on its way.
    is_locking: Arc<Mutex<()>>,
}

impl Lister {
    /// A lock whose call is cut short could appear after the search for it.
    pub async fn stop(self) {
        let _at_rest = self.is_locking.lock().await;
        self.task.abort();
    }
}

struct ListingTask {
    context: Arc<JobContext>,
    news: mpsc::Sender<Listed>,
    rearranged: Option<String>,
    target_files: Option<u64>,
    /// An earlier attempt may have added to the target.
    has_copied: bool,
    protected: BTreeSet<String>,
    is_target_open: bool,
    is_locking: Arc<Mutex<()>>,
}

pub fn start(context: Arc<JobContext>, lease: Arc<Lease>, custom: Option<Box<dyn Listing>>, facts: &Facts) -> Lister {
    let ((sender, news), (rearranged, target_files)) =
        (mpsc::channel(WAITING_NEWS), (facts.rearranged.clone(), facts.target_files));
    let (protected, is_locking) = (BTreeSet::new(), Arc::new(Mutex::new(())));
    let mut listing = ListingTask {
        context,
        news: sender,
        rearranged,
        target_files,
        has_copied: facts.target_id.is_some() || facts.may_have_copied,
        protected,
        is_target_open: false,
        is_locking: is_locking.clone(),
    };
    let task = tokio::spawn(async move { lease.guard(listing.list(custom)).await }.in_current_span());
    Lister { news, task: AbortOnDropHandle::new(task), is_locking }
}

impl ListingTask {
    async fn list(&mut self, custom: Option<Box<dyn Listing>>) -> Result<(), JobError> {
        let context = self.context.clone();
        let JobContext { spec, stores, target, scratch, .. } = &*context;
        tracing::info!("listing the sources");
        let is_users = custom.is_some() || spec.listed_by == ListedBy::User;
        let Plan { moves, are_moves_made, entries, excluded } =
            plan_entries(spec, stores, scratch, custom, self.rearranged.as_deref()).await?;
        let has_policies = spec.copy.preserves_policies && spec.copy.mode != Mode::DryRun;
        let moved = Vec::from_iter(moves.iter().filter(|_| has_policies).flat_map(Moves::values).flatten().cloned());
        if let (Some(moves), Some(sync)) = (moves, &spec.snapshots) {
            self.rearrange(sync, moves, are_moves_made).await?;
        }
        if spec.listed_by == ListedBy::Client {
            for record in json_lines::read_own(File::open(scratch.join(SETTLED))?) {
                self.settle(record?).await;
            }
        }
        let deletes = spec.copy.options.delete && spec.copy.options.placement != Placement::Atomic;
        let share = spec.max_delete.filter(|cap| matches!(cap, DeleteCap::Percent(_)) && deletes && target.is_some());
        let holds_back =
            is_users || spec.listed_by == ListedBy::Client || spec.lists_first || share.is_some() || has_policies;
        let splits = self.write_listing(entries, holds_back).await?;

        if is_users {
            let (can, context) = (stores.locate(&spec.target)?.store.properties(), context.clone());
            let check =
                move || ListingFile::check_keys(&context.scratch.join(LISTING), &context.scratch, &context.spec, can);
            blocking(check).await?;
        }
        if let Some(cap) = share {
            let count =
                check_share_before_copying(&context, cap, self.protected.clone(), self.target_files, self.has_copied)
                    .await?;
            self.save(Event::TargetFiles(count)).await?;
        }
        if let Some(copy) = &spec.listing_copy {
            export_through(&**stores, &scratch.join(LISTING), copy).await?;
        }
        if spec.listed_by == ListedBy::Client || deletes && spec.target_existed || has_policies {
            self.open_target().await?;
        }
        for left in if has_policies { policies::begin(&context, moved, &*self.saver()).await? } else { Vec::new() } {
            self.tell(match left {
                policies::Left::ToSet(key, wanted) => Listed::Policies(key, wanted),
                policies::Left::Difference(record) => Listed::Noted(record),
            })
            .await;
        }
        self.release(splits).await?;
        self.tell(Listed::Complete { excluded: spec.excluded + excluded.load(Relaxed) }).await;
        Ok(())
    }

    async fn rearrange(&self, sync: &SnapshotSync, moves: Moves, are_made: bool) -> Result<(), JobError> {
        let (renames, within_cap) = snapshot::survey(&self.context, sync, &moves).await?;
        let mut unmade = None;
        match &self.context.target {
            Some(target) => {
                within_cap.clone()?;
                if !are_made {
                    target.rearrange(&sync.range, &moves, &*self.saver()).await?;
                    self.save(Event::Rearranged(parking_name(&sync.range, &moves))).await?;
                }
            }
            None if are_made => {}
            None => unmade = Some(moves.iter().filter_map(|(from, to)| Some((to.clone()?, from.clone()))).collect()),
        }
        for rename in renames {
            self.tell(Listed::Noted(rename.into())).await;
        }
        self.tell(Listed::Moves(PlannedMoves { moves, unmade, within_cap })).await;
        Ok(())
    }

    /// Returns the splits that it has not released.
    async fn write_listing(&mut self, entries: Box<dyn Listing>, holds_back: bool) -> Result<Vec<Split>, JobError> {
        let context = self.context.clone();
        let JobContext { spec, scratch, .. } = &*context;
        let mut writer = SplitWriter::create(&scratch.join(LISTING), spec.copy.tuning.clone())?;
        let (mut pages, mut left_out, mut unyielded) = (entries.pages(), listing::create(&scratch.join(LEFT_OUT))?, 0);
        let is_conversion = spec.copy.conversion.is_some();
        // The client has selected the inputs of a conversion, before it grouped them.
        let is_selected = |Entry { status, .. }: &Entry| {
            status.is_directory || is_conversion || spec.selection.takes(status.len, status.modified)
        };
        // While a page is late, an empty one lets the open split go.
        while let Some(page) =
            tokio::time::timeout(MAX_SPLIT_AGE, pages.try_next()).await.unwrap_or(Ok(Some(vec![])))?
        {
            unyielded += page.len() + 1;
            for found in page {
                match found {
                    Found::Entry(entry) if is_selected(&entry) => {
                        let is_old_part = is_conversion && entry.source == spec.copy.work_path.join(&entry.key);
                        writer.add(entry, !is_old_part)?;
                    }
                    Found::Entry(entry) if spec.copy.options.delete => {
                        let (key, record) = entry.into_record();
                        left_out.append(&key, &record)?;
                    }
                    Found::Entry(_) => {}
                    Found::Unreadable { key, is_excluded: true, .. } => {
                        self.protected.insert(key.clone());
                        self.tell(Listed::Protected(key)).await;
                    }
                    Found::Unreadable { key, source, cause, .. } if spec.copy.options.ignore_failures => {
                        self.settle(Record::failure(key, source, 0, Reason::Unlistable, &cause)).await;
                    }
                    Found::Unreadable { cause, .. } => return Err(JobError::failed(cause)),
                }
            }
            if !holds_back {
                self.release(writer.take_splits(false)?).await?;
            }
            if unyielded >= ENTRIES_PER_YIELD {
                unyielded = 0;
                tokio::task::yield_now().await;
            }
        }
        left_out.flush()?;
        Ok(writer.take_splits(true)?)
    }

    async fn release(&mut self, splits: Vec<Split>) -> Result<(), JobError> {
        if !splits.is_empty() {
            self.open_target().await?;
            self.tell(Listed::Splits(splits)).await;
        }
        Ok(())
    }

    /// Comes before the first write, and no earlier, so that a job which is refused changes nothing.
    async fn open_target(&mut self) -> Result<(), JobError> {
        let context = self.context.clone();
        match &context.target {
            Some(target) if !std::mem::replace(&mut self.is_target_open, true) => self.open(target).await,
            _ => Ok(()),
        }
    }

    async fn open(&self, target: &Target) -> Result<(), JobError> {
        let spec = &self.context.spec;
        let (options, is_src_dest) = (&spec.copy.options, spec.listed_by == ListedBy::Client);
        let listed_as =
            spec.roots.first().filter(|root| root.key.is_empty() && root.is_listed && root.status.is_directory);
        let is_directory = spec.has_target_directory() || is_src_dest;
        let made =
            target.make_top(is_directory, listed_as, !is_src_dest && options.placement != Placement::Atomic).await;
        let fault = if is_src_dest { Fault::TargetNotCreatable } else { Fault::Failed };
        let mut top = made.map_err(|error| JobError::new(fault, error))?;
        if let Some(top) = &top {
            self.tell(Listed::Event(Event::TargetId(top.id).into(), None)).await;
        }
        // The user's own listing may have nothing but the target's one file.
        if spec.roots.is_empty() && !is_directory {
            top = target.locate("")?.stat().await?;
        }
        let is_tree = top.map_or(is_directory, |top| top.is_directory);
        if is_tree
            && spec.copy.needs_lock()
            && let Some(lock) = target.lock(&self.is_locking).await?
        {
            self.tell(Listed::Locked(lock)).await;
        }
        Ok(())
    }

    async fn settle(&mut self, record: Record) {
        self.protected.extend((record.result == FileResult::Failed).then(|| record.key.clone()));
        self.tell(Listed::Settled(record.into())).await;
    }

    fn saver(&self) -> Box<Save> {
        let news = self.news.clone();
        Box::new(move |event| {
            let ((tell_saved, saved), news) = (oneshot::channel(), news.clone());
            Box::pin(async move {
                news.send(Listed::Event(event.into(), Some(tell_saved))).await.ok();
                saved.await.map_err(|_| store::Error::other("the job is ending"))
            })
        })
    }

    async fn save(&self, event: Event) -> Result<(), JobError> {
        Ok(self.saver()(event).await?)
    }

    async fn tell(&self, news: Listed) {
        self.news.send(news).await.ok();
    }
}
