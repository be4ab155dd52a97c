//! Writes the job's listing in a task of its own, opens the target, and says which splits are ready.

use std::collections::BTreeSet;
use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures::TryStreamExt;
use tokio::sync::{Mutex, mpsc, oneshot};
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use super::accounts::News;
use super::tasks::Batch;
use crate::commit::{check_share_before_copying, policies, snapshot};
use crate::context::JobContext;
use crate::listing::{
    self, Entry, Found, LEFT_OUT, LISTING, Listing, ListingFile, MARKERS, MAX_SPLIT_AGE, SETTLED, Split, SplitWriter,
    records,
};
use crate::model::files::export_through;
use crate::model::markers::marked_by;
use crate::model::names::parking_name;
use crate::model::{
    Amount, DeleteCap, Event, Fault, FileResult, JobError, Lease, ListedBy, Mode, Moves, Placement, PlannedMoves,
    Reason, Record, Report, Save, SnapshotSync, Tuning, blocking, json_lines, time_to_land,
};
use crate::plan::{Plan, plan_entries};
use crate::state::{Facts, PairView};
use crate::survey::{self, RENAMED, Survey, UNCHANGED};
use crate::target::Target;

/// A listing that never has to wait must still let other tasks run.
const ENTRIES_PER_YIELD: usize = 500;
/// Bounds the memory of news that the dispatcher has not taken yet.
const WAITING_NEWS: usize = 1000;

pub struct Lister {
    pub news: mpsc::Receiver<News>,
    pub task: AbortOnDropHandle<Result<(), JobError>>,
    /// Held while a call is on its way that makes the lock, or moves an entry.
    is_changing: Arc<Mutex<()>>,
}

impl Lister {
    /// A lister without a task of its own, whose news come from the returned sender.
    pub fn external() -> (mpsc::Sender<News>, Self) {
        let ((sender, news), task) =
            (mpsc::channel(WAITING_NEWS), AbortOnDropHandle::new(tokio::spawn(async { Ok(()) })));
        (sender, Lister { news, task, is_changing: Arc::default() })
    }

    /// First lets a change to the target end: a lock whose call is cut short could appear after the search for it.
    ///
    /// A change that stalls is given up like a worker that stalls.
    pub async fn stop(self, tuning: &Tuning) {
        let quiet = timeout(tuning.stall_limit.unwrap_or(Duration::MAX), self.is_changing.lock()).await;
        self.task.abort();
        if quiet.is_err() {
            tracing::warn!("a change to the target gets no answer, and is given up");
            sleep(time_to_land(tuning.lease)).await;
        }
    }
}

struct ListingTask {
    context: Arc<JobContext>,
    news: mpsc::Sender<News>,
    batch: Arc<Batch>,
    /// See [`Facts::rearranged`].
    rearranged: Option<String>,
    /// The files that an earlier attempt has counted in the target, before it copied.
    target_files: Option<u64>,
    /// An earlier attempt may have added to the target.
    has_copied: bool,
    /// The keys at and below which nothing may be deleted.
    protected: BTreeSet<String>,
    is_target_open: bool,
    is_changing: Arc<Mutex<()>>,
}

pub fn start(context: Arc<JobContext>, lease: Arc<Lease>, custom: Option<Box<dyn Listing>>, facts: &Facts) -> Lister {
    let (mut listing, news) = ListingTask::new(context, PairView::default(), None);
    (listing.rearranged, listing.target_files) = (facts.rearranged.clone(), facts.target_files);
    listing.has_copied = facts.target_id.is_some() || facts.may_have_copied;
    let is_changing = listing.is_changing.clone();
    let task = tokio::spawn(async move { lease.guard(listing.list(custom)).await }.in_current_span());
    Lister { news, task: AbortOnDropHandle::new(task), is_changing }
}

/// For a mirror's round, whose target is open. The reports of its splits go to `round`.
pub fn start_round(context: Arc<JobContext>, survey: Survey, round: mpsc::UnboundedSender<Report>) -> Lister {
    let (mut listing, news) = ListingTask::new(context, survey.pairs.clone(), Some(round));
    listing.is_target_open = true;
    let list = async move {
        let entries = listing.take_survey(survey).await?;
        let splits = listing.write_listing(entries, false).await?;
        listing.release(splits).await
    };
    Lister { news, task: AbortOnDropHandle::new(tokio::spawn(list.in_current_span())), is_changing: Arc::default() }
}

impl ListingTask {
    fn new(
        context: Arc<JobContext>,
        pairs: PairView,
        round: Option<mpsc::UnboundedSender<Report>>,
    ) -> (Self, mpsc::Receiver<News>) {
        let batch = Batch { reports_to: round, ..Batch::new(context.clone(), context.scratch.join(LISTING), pairs) };
        let (news, receiver) = mpsc::channel(WAITING_NEWS);
        let task = ListingTask {
            context,
            news,
            batch: Arc::new(batch),
            rearranged: None,
            target_files: None,
            has_copied: false,
            protected: BTreeSet::new(),
            is_target_open: false,
            is_changing: Arc::default(),
        };
        (task, receiver)
    }

    async fn list(&mut self, custom: Option<Box<dyn Listing>>) -> Result<(), JobError> {
        let context = self.context.clone();
        let JobContext { spec, stores, target, scratch, .. } = &*context;
        tracing::info!("listing the sources");
        let is_custom = custom.is_some() || spec.listed_by == ListedBy::User;
        let Plan { moves, are_moves_made, entries, excluded } = match &spec.state {
            Some(_) if is_custom => {
                return Err(JobError::invalid("--state cannot be combined with a listing of one's own"));
            }
            Some(_) => self.survey().await?,
            None => {
                plan_entries(spec, stores, scratch, custom, self.rearranged.as_deref(), context.claims.as_ref()).await?
            }
        };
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
        let percent_cap =
            spec.max_delete.filter(|cap| matches!(cap, DeleteCap::Percent(_)) && deletes && target.is_some());
        let holds_back = is_custom
            || spec.listed_by == ListedBy::Client
            || spec.lists_first
            || percent_cap.is_some()
            || has_policies;
        let splits = self.write_listing(entries, holds_back).await?;
        let claimed = context.claimed();

        if is_custom {
            let (can, context) = (stores.locate(&spec.target)?.store.properties(), context.clone());
            let check =
                move || ListingFile::check_keys(&context.scratch.join(LISTING), &context.scratch, &context.spec, can);
            blocking(check).await?;
        }
        if let Some(cap) = percent_cap {
            let protected = self.protected.iter().chain(claimed.iter().map(|it| &it.key)).cloned().collect();
            let count =
                check_share_before_copying(&context, cap, protected, self.target_files, self.has_copied).await?;
            self.save(Event::TargetFiles(count)).await?;
        }
        if let Some(copy) = &spec.listing_copy {
            export_through(&**stores, &scratch.join(LISTING), copy).await?;
        }
        if spec.listed_by == ListedBy::Client || deletes && spec.target_existed || has_policies || !claimed.is_empty() {
            self.open_target().await?;
        }
        if has_policies {
            self.begin_policies(moved).await?;
        }
        self.release(splits).await?;
        tracing::info!("the listing is complete");
        self.tell(News::Complete { excluded: spec.excluded + excluded.load(Relaxed), has_claims: !claimed.is_empty() })
            .await;
        Ok(())
    }

    async fn begin_policies(&self, moved: Vec<String>) -> Result<(), JobError> {
        for left in policies::begin(&self.context, moved, &*self.saver()).await? {
            let news = match left {
                policies::Left::ToSet(key, wanted) => News::Policies(key, wanted),
                policies::Left::Difference(record) => News::Noted(record),
            };
            self.tell(news).await;
        }
        Ok(())
    }

    async fn survey(&mut self) -> Result<Plan, JobError> {
        let context = self.context.clone();
        let JobContext { spec, stores, pairs, .. } = &*context;
        if let Some(state) = &spec.state
            && let Err(flaw) = pairs.load(&**stores, state).await
        {
            self.tell(News::Notice(format!("{flaw}, so everything is compared"))).await;
        }
        if spec.copy.options.delete && !pairs.view().is_empty() {
            self.open_target().await?;
        }
        let survey = Survey::make(&context, &survey::whole(), Some(&self.is_changing)).await?;
        let (listing, pairs) = (self.batch.listing.clone(), survey.pairs.clone());
        self.batch = Arc::new(Batch::new(context, listing, pairs));
        let excluded = Arc::new(survey.excluded.into());
        Ok(Plan { moves: None, are_moves_made: false, entries: self.take_survey(survey).await?, excluded })
    }

    /// Reports the renames and the unchanged entries, and returns the entries that need a worker.
    async fn take_survey(&mut self, survey: Survey) -> Result<Box<dyn Listing>, JobError> {
        let (context, Survey { troubles, findings, has_renames, .. }) = (self.context.clone(), survey);
        let JobContext { spec, scratch, target, surveyed, .. } = &*context;
        surveyed.set(findings.target).ok();
        let renames = has_renames.then(|| File::open(scratch.join(RENAMED))).transpose()?;
        for rename in renames.into_iter().flat_map(json_lines::read_own::<Record>) {
            let rename = rename?;
            // A dry run has only pretended the rename, so the old name would seem extra.
            if let Some(from) =
                rename.source.as_ref().and_then(|from| from.path_below(&spec.target)).filter(|_| target.is_none())
            {
                self.protect(from.into()).await;
            }
            self.tell(News::Noted(rename.into())).await;
        }
        let mut unchanged = findings.unchanged;
        if spec.copy.keeps_skips || spec.copy.is_logged {
            for record in
                records(&scratch.join(UNCHANGED))?.filter(|record| !matches!(record, Ok((_, it)) if it.is_directory))
            {
                let Entry { key, source, status } = Entry::from_record(record?)?;
                let record = Record::new(key, Some(source), status.len, FileResult::Skipped, Reason::Equal);
                self.settle(Record { proof: Some(spec.copy.options.verify.proof()), ..record }).await;
            }
            unchanged = Amount::default();
        }
        self.tell(News::Unchanged(unchanged, findings.unchanged_directories)).await;
        Ok(Survey::listing(&context, troubles))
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
            self.tell(News::Noted(rename.into())).await;
        }
        self.tell(News::Moves(PlannedMoves { moves, unmade, within_cap })).await;
        Ok(())
    }

    /// Hands out splits as they fill, unless it `holds_back`. Returns those that it has not handed out.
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
        // Our own walk leaves these out, and a listing in Java does not.
        let is_of_running_job = |Entry { key, source, .. }: &Entry| {
            let is_in_source = |name| source.path.split('/').any(|part| part == name);
            spec.listed_by == ListedBy::User && key.split('/').any(|name| spec.passes_over(name) && is_in_source(name))
        };
        // A check compares markers like other files, and a group's name marks nothing.
        let holds_markers = spec.copy.mode != Mode::Check && !spec.copy.conversion.is_some_and(|it| it.is_grouped);
        let (mut markers, mut held) = (None, Amount::default());
        let mut remarker = context.finder;
        // While a page is late, an empty one lets the open split go.
        while let Some(page) = timeout(MAX_SPLIT_AGE, pages.try_next()).await.unwrap_or(Ok(Some(vec![])))? {
            unyielded += page.len() + 1;
            for found in page {
                match found {
                    Found::Entry(entry) if is_of_running_job(&entry) => {}
                    Found::Entry(entry) if is_selected(&entry) && holds_markers && is_marker(&entry) => {
                        context.marked.add(marked_by(&entry.key).unwrap_or_default());
                        held += Amount::file(entry.status.len);
                        let (key, record) = entry.into_record();
                        match &mut markers {
                            Some(markers) => markers,
                            none => none.insert(listing::create(&scratch.join(MARKERS))?),
                        }
                        .append(&key, &record)?;
                    }
                    Found::Entry(entry) if is_selected(&entry) => {
                        if let Some(remark) = remarker.and_then(|finder| finder.remark(&spec.target, &entry.key)) {
                            remarker = None;
                            self.tell(News::Remark(remark)).await;
                        }
                        let is_old_part = is_conversion && entry.source == spec.copy.work_path.join(&entry.key);
                        writer.add(entry, !is_old_part)?;
                    }
                    Found::Entry(entry) if spec.copy.options.delete => {
                        let (key, record) = entry.into_record();
                        left_out.append(&key, &record)?;
                    }
                    Found::Entry(_) => {}
                    Found::Vanished { key, source } => {
                        let record = Record::postponed(key, source, 0, Reason::Vanished);
                        self.settle(Record { is_directory: true, ..record }).await;
                    }
                    Found::Unreadable { key, is_excluded: true, .. } => self.protect(key).await,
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
        markers.iter_mut().try_for_each(listing::ListingWriter::flush)?;
        self.tell(News::Markers(held)).await;
        let splits = writer.take_splits(true)?;
        let rest =
            [(MARKERS, markers.is_some()), (UNCHANGED, spec.state.is_some())].into_iter().filter(|(_, exists)| *exists);
        let rest = rest.map(|(name, _)| records(&scratch.join(name))).collect::<Result<Vec<_>, _>>()?;
        blocking(move || Ok(writer.finish(rest.into_iter().flatten())?)).await.map(|()| splits)
    }

    async fn release(&mut self, splits: Vec<Split>) -> Result<(), JobError> {
        if !splits.is_empty() {
            self.open_target().await?;
            self.tell(News::Splits(self.batch.clone(), splits)).await;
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
            self.tell(News::Event(Event::TargetId(top.id).into(), None)).await;
        }
        // The user's own listing may have nothing but the target's one file.
        if spec.roots.is_empty() && !is_directory {
            top = target.locate("")?.stat().await?;
        }
        let is_tree = top.map_or(is_directory, |top| top.is_directory);
        if is_tree
            && spec.copy.needs_lock()
            && let Some(lock) = target.lock(&self.is_changing).await?
        {
            self.tell(News::Locked(lock)).await;
        }
        Ok(())
    }

    async fn protect(&mut self, key: String) {
        self.protected.insert(key.clone());
        self.tell(News::Protected(key)).await;
    }

    async fn settle(&mut self, record: Record) {
        self.protected.extend(record.is_left_out().then(|| record.key.clone()));
        self.tell(News::Settled(record.into())).await;
    }

    fn saver(&self) -> Box<Save> {
        let news = self.news.clone();
        Box::new(move |event| {
            let ((tell_saved, saved), news) = (oneshot::channel(), news.clone());
            Box::pin(async move {
                news.send(News::Event(event.into(), Some(tell_saved))).await.ok();
                saved.await.map_err(|_| store::Error::other("the job is ending"))
            })
        })
    }

    async fn save(&self, event: Event) -> Result<(), JobError> {
        Ok(self.saver()(event).await?)
    }

    async fn tell(&self, news: News) {
        self.news.send(news).await.ok();
    }
}

fn is_marker(entry: &Entry) -> bool {
    !entry.status.is_directory && marked_by(&entry.key).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn stopping_waits_for_a_change_to_the_target_but_not_for_ever() {
        let tuning = Tuning::new(&Default::default(), &Default::default()).unwrap();
        let ((_news, lister), started) = (Lister::external(), tokio::time::Instant::now());
        let _stalled = lister.is_changing.clone().lock_owned().await;
        lister.stop(&tuning).await;
        assert_eq!(started.elapsed(), tuning.stall_limit.unwrap() + time_to_land(tuning.lease));
    }
}
