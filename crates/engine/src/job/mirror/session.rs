//! A mirror's work for as long as one dispatcher serves it: rounds, timers and saves.

use std::convert::Infallible;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use store::ErrorKind;
use tokio::sync::{Mutex, mpsc, oneshot};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::backlog::{Ending, Round};
use super::{Halt, Mirror};
use crate::job::accounts::News;
use crate::model::{Event, Extent, Follows, JobError, Phase};
use crate::state::JobState;
use crate::survey;
use crate::target::Lock;

const TICK: Duration = Duration::from_millis(100);
const RETRY_PAUSE: Duration = Duration::from_secs(1);
/// The position is saved this often while the source changes.
const POSITION_INTERVAL: Duration = Duration::from_secs(5);
/// And this often while the events concern only other trees.
const IDLE_POSITION_INTERVAL: Duration = Duration::from_secs(60);
/// The state is saved at most this often, and takes at most a twentieth of the time.
const STATE_INTERVAL: Duration = Duration::from_secs(60);

pub struct Session<'a> {
    pub mirror: &'a Mirror<'a>,
    pub news: mpsc::Sender<News>,
    pub stop: &'a CancellationToken,
    pub is_comparing: Mutex<()>,
}

impl Session<'_> {
    /// If it `only_waits`, it returns as soon as both stores answer.
    pub async fn run(self, only_waits: bool) -> Result<(), Halt> {
        let work = async {
            if only_waits {
                return self.await_stores().await;
            }
            self.prepare().await?;
            tokio::select! {
                biased;
                halt = self.run_rounds() => Err(halt),
                never = self.follow_source() => match never {},
                never = self.answer_requests() => match never {},
                never = self.save_position() => match never {},
                never = self.save_pairs() => match never {},
            }
        };
        tokio::select! {
            biased;
            ended = work => ended,
            never = self.show_progress() => match never {},
        }
    }

    /// Changes the job's state, which the dispatcher holds.
    pub async fn change(&self, change: impl FnOnce(&mut JobState) + Send + 'static) {
        let change = move |job: &mut JobState| {
            change(job);
            Ok(())
        };
        self.news.send(News::Change(Box::new(change))).await.ok();
    }

    /// Like [`Session::change`], but waits for a result.
    pub async fn ask<T: Send + 'static>(
        &self,
        ask: impl FnOnce(&mut JobState) -> T + Send + 'static,
    ) -> Result<T, Halt> {
        let (answer, answered) = oneshot::channel();
        self.change(move |job| drop(answer.send(ask(job)))).await;
        answered.await.map_err(|_| Halt::Stopped)
    }

    async fn show_progress(&self) -> Infallible {
        loop {
            let (progress, notices) = self.mirror.take_progress();
            self.change(move |job| {
                (job.progress.phase, job.progress.mirror) = (Phase::Mirroring, Some(progress));
                notices.into_iter().for_each(|notice| job.progress.notice(notice));
            })
            .await;
            sleep(TICK * 3).await;
        }
    }

    /// Repeats a step until it succeeds or halts the mirror. Meanwhile the status says what the mirror waits for.
    async fn keep_trying<T>(&self, mut step: impl AsyncFnMut() -> Result<T, Halt>) -> Result<T, Halt> {
        loop {
            if self.stop.is_cancelled() {
                return Err(Halt::Stopped);
            }
            match step().await {
                Err(Halt::Failed(error)) => self.mirror.state().store_trouble = Some(error.message),
                ended => {
                    self.mirror.state().store_trouble = None;
                    return ended;
                }
            }
            self.stop.run_until_cancelled(sleep(RETRY_PAUSE)).await;
        }
    }

    async fn unless_stopped<T>(&self, look: impl Future<Output = Result<T, Halt>>) -> Result<T, Halt> {
        self.stop.run_until_cancelled(look).await.unwrap_or(Err(Halt::Stopped))
    }

    async fn await_stores(&self) -> Result<(), Halt> {
        self.unless_stopped(self.keep_trying(async || self.mirror.look_at_roots().await.map(drop))).await
    }

    /// Waits for both stores, and makes sure that the source and the target are still the same directories.
    pub async fn await_roots(&self) -> Result<(), Halt> {
        let target = self.unless_stopped(self.keep_trying(async || self.mirror.look_at_roots().await)).await?;
        let is_lost = self.mirror.locks.lock().await.held().any(Lock::is_lost);
        match target == self.mirror.state().target_id {
            false => Err(Halt::Restart(format!("{} has been removed or replaced", self.mirror.context.spec.target))),
            true if is_lost => Err(Halt::Restart("its lock has been removed".into())),
            true => Ok(()),
        }
    }

    pub async fn confirm_lock(&self) -> Result<(), Halt> {
        for lock in self.mirror.locks.lock().await.held() {
            lock.confirm().await.map_err(|error| match error.kind {
                ErrorKind::Refused => Halt::Restart(error.message),
                _ => error.into(),
            })?;
        }
        Ok(())
    }

    async fn prepare(&self) -> Result<(), Halt> {
        let mirror = self.mirror;
        self.keep_trying(async || mirror.lock_state().await).await?;
        if !mirror.state().is_loaded {
            self.unless_stopped(self.keep_trying(async || Ok(mirror.load_position().await?))).await?;
            mirror.state().is_loaded = true;
        }
        self.await_stores().await?;
        if !mirror.state().is_started {
            self.unless_stopped(self.keep_trying(async || Ok(mirror.choose_how_to_follow().await?))).await?;
            let mut state = mirror.state();
            state.is_started = true;
            // Only a listing shows which directories the planner claims.
            if mirror.planner.is_some() {
                state.backlog.lose_track();
            }
        }
        let id = self.keep_trying(async || mirror.open_target().await).await?;
        self.change(move |job| drop(job.record(Event::TargetId(id)))).await;
        Ok(())
    }

    /// Returns when all rounds have ended.
    async fn run_rounds(&self) -> Halt {
        let (mirror, mut rounds, mut halt) = (self.mirror, FuturesUnordered::new(), None);
        let run = |round: Round| async move { (Box::pin(self.run_round(&round)).await, round) };
        let mut last_sweep = Instant::now();
        loop {
            let (now, is_stopping) = (mirror.clock.now(), self.stop.is_cancelled());
            if is_stopping && rounds.is_empty() {
                return halt.unwrap_or(Halt::Stopped);
            }
            if last_sweep.elapsed() > mirror.spec.interval && !is_stopping && mirror.state().backlog.is_idle(now) {
                last_sweep = Instant::now();
                match self.sweep().await {
                    Err(Halt::Failed(error)) => tracing::warn!("cannot clean up: {error}"),
                    Err(cause) => {
                        halt = Some(cause);
                        self.stop.cancel();
                    }
                    Ok(()) => {}
                }
                continue;
            }
            if !is_stopping {
                let mut state = mirror.state();
                state.backlog.only_whole = state.follows == Follows::Comparisons;
                if !state.backlog.only_whole {
                    state.backlog.look_at_open_files(now);
                }
                mirror.widen_to_subtrees(&mut state);
                rounds.extend(std::iter::from_fn(|| state.backlog.take(now)).map(run));
            }
            tokio::select! {
                biased;
                Some((ended, round)) = rounds.next() => {
                    let ending = ended.unwrap_or_else(|cause| {
                        halt.take_if(|known| !matches!(known, Halt::Fatal(_)));
                        halt.get_or_insert(cause);
                        self.stop.cancel();
                        Ending::Stopped
                    });
                    self.finish_round(&round, ending, halt.is_some());
                }
                () = mirror.has_work.notified() => {}
                () = sleep(TICK) => {}
            }
        }
    }

    fn finish_round(&self, round: &Round, ending: Ending, is_halting: bool) {
        let is_comparison = survey::is_whole(&round.scope) && matches!(ending, Ending::Done(_));
        let (mut state, now) = (self.mirror.state(), self.mirror.clock.now());
        state.backlog.finish(round.id, ending, now, self.mirror.next_look());
        // All changes from before this start are settled, so no delete that `--max-delete` has refused is left.
        if !is_halting && state.backlog.whole_until() >= self.mirror.clock.started {
            state.deleted.before_refusal = 0;
        }
        if is_comparison {
            (state.compared, state.has_unsaved_comparison) = (now, true);
        }
    }

    /// Cleans up what failed tries have left. No round may be running, since this takes every temporary file of the
    /// job.
    async fn sweep(&self) -> Result<(), Halt> {
        // An idle mirror has no other look at its two directories.
        self.await_roots().await?;
        let (dirty, unsettled) = self.ask(|job| (job.facts.dirty.clone(), job.facts.unsettled(None))).await?;
        let (context, cleanup) = (self.mirror.context, self.mirror.target.cleanup());
        let keeps_parts = self.mirror.state().backlog.unsettled().next().is_some();
        let kept = cleanup.sweep(&dirty, &context.attempt.job_prefix(), keeps_parts).await?;
        let (events, _) = cleanup.settle(&context.spec.copy.work_path, unsettled, keeps_parts).await?;
        self.change(move |job| {
            job.facts.dirty.retain(|directory| kept > 0 || !dirty.contains(directory));
            events.into_iter().for_each(|event| drop(job.record(event)));
        })
        .await;
        Ok(())
    }

    async fn follow_source(&self) -> Infallible {
        tokio::select! {
            biased;
            () = self.mirror.follow_events() => {}
            never = self.compare_daily() => match never {},
        }
        let (mirror, interval) = (self.mirror, self.mirror.spec.interval.as_millis() as i64);
        loop {
            sleep(TICK).await;
            let (mut state, now) = (mirror.state(), mirror.clock.now());
            // Even if comparisons take longer than the interval, the NameNode gets a tenth of it as a rest between
            // them.
            let is_due = now - state.backlog.known_until >= interval && now - state.compared >= interval / 10;
            if is_due && !state.backlog.has_whole() {
                state.backlog.mark("", Extent::Tree);
                state.backlog.known_until = now;
                mirror.has_work.notify_one();
            }
        }
    }

    async fn compare_daily(&self) -> Infallible {
        let (mirror, spec) = (self.mirror, self.mirror.spec);
        loop {
            sleep(RETRY_PAUSE).await;
            let is_due = mirror.clock.now() - mirror.state().compared >= spec.full_interval.as_millis() as i64;
            if !is_due || mirror.state().backlog.has_whole() {
                continue;
            }
            let notice = match self.compare_all().await {
                Ok(count) => format!("A full comparison has found {count} paths that differ or are being changed"),
                Err(error) => {
                    sleep(spec.interval).await;
                    format!("A full comparison has failed, and is repeated: {error}")
                }
            };
            mirror.state().notices.push(notice);
        }
    }

    async fn save_position(&self) -> Infallible {
        let (mirror, mut saved, mut last) = (self.mirror, None, Instant::now());
        loop {
            let order = mirror.state().backlog.order;
            if saved != Some(order) || last.elapsed() >= IDLE_POSITION_INTERVAL {
                let result = mirror.save_position().await;
                (saved, last) = (result.is_ok().then_some(order), Instant::now());
                mirror.note_save("position", result);
            }
            sleep(POSITION_INTERVAL).await;
        }
    }

    async fn save_pairs(&self) -> Infallible {
        let (mirror, mut due, mut is_first) = (self.mirror, Instant::now() + STATE_INTERVAL, true);
        loop {
            sleep(RETRY_PAUSE).await;
            // The first comparison has proved the most pairs, so it is saved at once.
            let has_first = is_first && mirror.state().has_unsaved_comparison;
            if has_first || Instant::now() >= due {
                let started = Instant::now();
                mirror.note_save("state", mirror.save_pairs().await);
                (due, is_first) = (Instant::now() + STATE_INTERVAL.max(started.elapsed() * 20), is_first && !has_first);
            }
        }
    }
}

impl From<JobError> for Halt {
    fn from(error: JobError) -> Self {
        Halt::Failed(error)
    }
}

impl From<store::Error> for Halt {
    fn from(error: store::Error) -> Self {
        Halt::Failed(error.into())
    }
}
