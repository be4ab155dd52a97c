//! One round: a job on some keys, from the survey to the markers, by the same steps as any other job.

use std::collections::BTreeSet;
use std::fs::File;
use std::sync::Arc;

use store::Uri;
use tokio::sync::{Mutex, mpsc};

use super::backlog::{Ending, Leftovers, Round};
use super::{Halt, Session};
use crate::commit::{Commit, Level, Markers, directories};
use crate::context::JobContext;
use crate::job::accounts::{self, Due, News};
use crate::job::lister;
use crate::job::tasks::Batch;
use crate::listing::Split;
use crate::model::keys::{self, TreeMap};
use crate::model::markers::{marked_by, marker_in};
use crate::model::{Amount, Counters, Event, Extent, Follows, JobError, Record, Report, json_lines};
use crate::state::{JobState, PairView};
use crate::survey::{self, RENAMED, Survey};

/// A key with more to copy than either of these gets a round of its own.
const HEAVY: Amount = Amount { files: 2000, bytes: 64 << 20 };

impl Session<'_> {
    /// An error ends all rounds.
    pub(super) async fn run_round(&self, round: &Round) -> Result<Ending, Halt> {
        let ran = async {
            let scratch = tempfile::tempdir_in(&self.mirror.context.scratch).map_err(JobError::from)?;
            self.await_roots().await?;
            if self.mark_lost_directories(round).await? {
                return Ok(Ending::Stopped);
            }
            let context = Arc::new(self.mirror.context.for_round(scratch.path().into()));
            let mut state = JobState::load(scratch.path(), Default::default()).map_err(JobError::from)?;
            let mut commit = Commit { context: &context, state: &mut state, owner: self.mirror.owner, lock: None };
            let ended = self.survey_and_copy(round, &context, &mut commit).await;
            let Counters { deleted, renamed, .. } = state.progress.counters;
            self.change(move |job| job.progress.counters += Counters { deleted, renamed, ..Counters::default() }).await;
            let ending = ended?;
            // If the source's root was moved during the round, finding nothing to copy proves nothing.
            self.await_roots().await?;
            Ok(ending)
        };
        match ran.await {
            Ok(ending) => Ok(ending),
            Err(Halt::Stopped | Halt::Failed(_)) if self.stop.is_cancelled() => Ok(Ending::Stopped),
            Err(Halt::Failed(error)) => {
                tracing::warn!("a round has failed, and will be repeated: {error}");
                Ok(Ending::Failed(error.message))
            }
            Err(halt) => Err(halt),
        }
    }

    async fn survey_and_copy(
        &self,
        round: &Round,
        context: &Arc<JobContext>,
        commit: &mut Commit<'_>,
    ) -> Result<Ending, Halt> {
        let is_moving = Mutex::new(());
        let survey = tokio::select! {
            biased;
            survey = Survey::make(context, &round.scope, Some(&is_moving)) => survey.map_err(Halt::from),
            _at_rest = async { self.stop.cancelled().await; is_moving.lock().await } => Err(Halt::Stopped),
        };
        // Also a survey that has failed may have moved directories.
        if context.scratch.join(RENAMED).exists() {
            self.follow_temporary_files(context).await?;
        }
        let mut survey = survey?;
        let needs_to_know = survey::is_whole(&round.scope) || !self.mirror.state().has_seen_files;
        if needs_to_know && !survey.findings.has_sources {
            survey.findings.has_sources = super::subtrees::any_claimed_has_a_file(context).await?;
        }
        self.mirror.state().has_seen_files |= survey.findings.has_sources;
        self.mirror.note_claims(round, context, &survey);
        if survey.is_quiet() {
            return Ok(Ending::Done(Leftovers::default()));
        }
        let heavy = heavy_keys(round, context, &survey);
        if round.may_be_divided && !survey.has_renames && (1..round.scope.len()).contains(&heavy.len()) {
            return Ok(Ending::Divided(heavy));
        }
        let (has_sources, pairs) = (survey.findings.has_sources, survey.pairs.clone());
        if has_sources || !survey::is_whole(&round.scope) {
            self.withdraw_extra_markers(&survey, commit).await?;
        }
        let copied = self.copy(context, commit, survey).await;
        let staged = self.take_staged(round).await?;
        copied?;
        self.copy_subtrees(round, context, commit, &pairs).await?;

        let mut leftovers = Leftovers::default();
        // A staged entry has no pair in the state yet, and may be left from an earlier round. So it gets another round.
        leftovers.keys.extend(staged.iter().map(|key| (key.clone(), None)));
        if context.spec.copy.options.delete {
            self.delete(round, commit, staged, has_sources, &mut leftovers).await?;
        }
        for key in leftovers.keys.iter().map(|(key, _)| key).chain(&leftovers.in_burst) {
            commit.state.note_incomplete(key, None);
        }
        self.publish_markers(round, context, commit, &pairs).await?;
        directories::finish(context, self.mirror.target).await?;

        let in_burst: BTreeSet<&String> = leftovers.in_burst.iter().collect();
        commit.state.unlistable.clear();
        let incomplete = std::mem::take(&mut commit.state.incomplete).into_iter().map(|(key, cause)| (key.0, cause));
        leftovers.keys = incomplete.filter(|(key, cause)| cause.is_some() || !in_burst.contains(key)).collect();
        Ok(Ending::Done(Leftovers { open: std::mem::take(&mut commit.state.open_files), ..leftovers }))
    }

    async fn publish_markers(
        &self,
        round: &Round,
        context: &Arc<JobContext>,
        commit: &mut Commit<'_>,
        pairs: &PairView,
    ) -> Result<(), JobError> {
        let Some(mut markers) = Markers::of(context).await? else { return Ok(()) };
        self.know_all_changes().await?;
        let claim =
            |directory: &str| self.mirror.state().backlog.claim_marker(round.id, directory, &marker_in(directory));
        while let Some(Level { listing, splits }) = markers.next_level(commit, claim)? {
            let (reports_to, reports) = mpsc::unbounded_channel();
            let batch = Batch { reports_to: Some(reports_to), ..Batch::new(context.clone(), listing, pairs.clone()) };
            self.hand_out(batch.into(), splits).await;
            take_reports(commit, reports).await?;
            accounts::check_all_accounted_for(commit)?;
        }
        Ok(())
    }

    /// Has the workers copy what the survey has found. Whatever fails, it returns only when all tasks have ended.
    async fn copy(&self, context: &Arc<JobContext>, commit: &mut Commit<'_>, survey: Survey) -> Result<(), JobError> {
        let (reports_to, reports) = mpsc::unbounded_channel();
        let mut lister = lister::start_round(context.clone(), survey, reports_to);
        let list = async {
            while let Some(news) = lister.news.recv().await {
                if let Some(Due::Copy(batch, splits)) = accounts::take_news(commit, news)? {
                    self.hand_out(batch, splits).await;
                }
            }
            (&mut lister.task).await?
        };
        let listed = list.await;
        drop(lister);
        listed.and(take_reports(commit, reports).await)?;
        accounts::check_all_accounted_for(commit)
    }

    async fn hand_out(&self, batch: Arc<Batch>, splits: Vec<Split>) {
        self.news.send(News::Splits(batch, splits)).await.ok();
    }

    /// Marks each parent of the round's keys that has been removed from the target, and returns whether there is one.
    /// The round would otherwise make it again with only the changed keys in it.
    async fn mark_lost_directories(&self, round: &Round) -> Result<bool, JobError> {
        let (mirror, pairs) = (self.mirror, self.mirror.context.pairs.view());
        let (mut cached, mut copied) = (pairs.lookup(), Vec::new());
        for directory in BTreeSet::from_iter(round.scope.keys().filter_map(|key| keys::parent(&key.0))) {
            copied.extend(
                cached.get(directory)?.filter(|pair| pair.is_directory && !directory.is_empty()).map(|_| directory),
            );
        }
        let JobContext { spec, target_stores, .. } = &**mirror.context;
        let mut has_lost_any = false;
        for (directory, found) in
            copied.iter().zip(survey::stat_all(&**target_stores, &spec.copy.work_path, &copied).await)
        {
            if found?.is_none() {
                mirror.state().backlog.mark(directory, Extent::Tree);
                mirror.context.pairs.set((*directory).into(), None)?;
                has_lost_any = true;
            }
        }
        Ok(has_lost_any)
    }

    /// A marker that the source has lost vouches for nothing, and so waits for no copy and no burst.
    async fn withdraw_extra_markers(&self, survey: &Survey, commit: &mut Commit<'_>) -> Result<(), JobError> {
        let extras = survey.findings.target.extra_trees.iter().flatten().filter(|_| commit.context.spec.lists_all());
        let is_known = |key: &str| survey.troubles.is_empty() && !commit.context.marked.has(key);
        for directory in extras.filter_map(|(key, _)| marked_by(key)).filter(|directory| is_known(directory)) {
            if let Some(len) = self.mirror.target.withdraw_marker(directory).await? {
                commit.state.progress.counters.deleted += Amount::file(len);
            }
        }
        Ok(())
    }

    async fn follow_temporary_files(&self, JobContext { spec, scratch, .. }: &JobContext) -> Result<(), JobError> {
        let mut moves = Vec::new();
        for record in json_lines::read_own::<Record>(File::open(scratch.join(RENAMED))?) {
            let Record { key, source, is_directory, .. } = record?;
            moves.extend(source.filter(|_| is_directory).map(|from| (from, spec.target.join(&key))));
        }
        self.change(move |job| follow_dirty_directories(job, moves)).await;
        Ok(())
    }

    /// The keys at which workers have staged a file to replace a directory, or the reverse. What is not swapped in is
    /// swept later.
    async fn take_staged(&self, round: &Round) -> Result<BTreeSet<String>, Halt> {
        let (scope, top) = (round.scope.clone(), self.mirror.context.spec.copy.work_path.clone());
        let take = move |job: &mut JobState| {
            let is_ours = |key: &String| keys::overlapping(&scope, key).next().is_some();
            BTreeSet::from_iter(job.facts.type_conflicts.extract_if(.., is_ours))
        };
        let (staged, mut moves) = (self.ask(take).await?, Vec::new());
        for key in &staged {
            moves.push((self.mirror.target.replacement(key).map_err(JobError::from)?.uri, top.join(key)));
        }
        if !moves.is_empty() {
            self.change(move |job| {
                moves.iter().for_each(|(_, to)| drop(job.record(Event::Dirty(to.parent()))));
                follow_dirty_directories(job, moves);
            })
            .await;
        }
        Ok(staged)
    }

    pub(super) async fn know_all_changes(&self) -> Result<(), JobError> {
        if self.mirror.follows() == Follows::Events {
            self.mirror.read_events_until_now().await?;
        }
        Ok(())
    }
}

/// The keys of the round that have much to copy, or hold a claimed directory.
fn heavy_keys(round: &Round, context: &JobContext, survey: &Survey) -> TreeMap<()> {
    let is_heavy = |amount: &Amount| amount.files > HEAVY.files || amount.bytes > HEAVY.bytes;
    let parts = survey.findings.changed_by_part.iter();
    let mut heavy: TreeMap<()> =
        parts.filter(|(_, amount)| is_heavy(amount)).map(|(key, _)| (key.clone(), ())).collect();
    for claimed in context.claimed() {
        heavy.extend(keys::at_or_above(&round.scope, &claimed.key).map(|(key, _)| (key.into(), ())));
    }
    heavy
}

/// What a failed try has left in a directory moves with it.
fn follow_dirty_directories(job: &mut JobState, moves: Vec<(Uri, Uri)>) {
    for (from, to) in moves {
        let moved = job.facts.dirty.iter().filter_map(|dirty| Some(to.join(dirty.path_below(&from)?)));
        Vec::from_iter(moved).into_iter().for_each(|directory| drop(job.record(Event::Dirty(directory))));
    }
}

async fn take_reports(commit: &mut Commit<'_>, mut reports: mpsc::UnboundedReceiver<Report>) -> Result<(), JobError> {
    let mut result = Ok(());
    while let Some(report) = reports.recv().await {
        result = result.and(accounts::take_report(commit, report));
    }
    result
}
