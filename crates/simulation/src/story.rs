//! Plays a case that is not live: types its commands as a person or a scheduler would, and judges how each ends.

use std::sync::Arc;
use std::time::Duration;

use tokio::task::{JoinHandle, spawn_local};
use tokio::time::{sleep, timeout};

use crate::case::{Command, Flag, LEASE, Run, Start};
use crate::launch::Launcher;
use crate::leftovers::{Leftover, LeftoverKind};
use crate::model::{Checked, Verdict};
use crate::paths::{Area, JOB_FILES};
use crate::world::{Detail, World};

/// Far beyond every deadline that the configuration sets.
const TIMEOUT: Duration = Duration::from_secs(900);
/// After this long, nothing that a dead process has sent or held is still in force.
const SETTLING_TIME: Duration = LEASE.saturating_mul(3);
const ID_LINE: &str = "DistCp job-id: ";
const RESUME_LINE: &str = "To resume, run with the same generic options and: ";

#[derive(Clone)]
pub struct Story {
    pub world: Arc<World>,
    pub launcher: Launcher,
}

/// How far the main command has come.
#[derive(Default)]
struct Progress {
    /// The job that the next run continues.
    unfinished: Option<usize>,
    last_job: Option<usize>,
    last_invocation: Option<usize>,
    /// The last job, if it has succeeded and `--retry-from` can follow it.
    reported_job: Option<usize>,
    finished_jobs: usize,
    /// The last run met no fault, so that another would show nothing new.
    is_settled: bool,
}

/// How one command has ended, and in what circumstances.
#[derive(Clone, Copy)]
struct Ending {
    /// `None` if the client was killed.
    code: Option<i32>,
    /// No obstacle, no failed call and no other process was in its way.
    was_unobstructed: bool,
    /// It was unobstructed, and no fault has fired at all.
    was_calm: bool,
    /// Earlier runs of its job have worked side by side, each with its own directory.
    had_overlapping_runs: bool,
}

impl Story {
    fn note(&self, text: std::fmt::Arguments<'_>) {
        self.world.state().note(Detail::Story, text);
    }

    pub async fn tell(&self) -> Checked {
        let second_job = self.start_second_job_when_due();
        let mut progress = Progress::default();
        for run in &self.world.case.runs {
            if progress.finished_jobs < 2
                && (!progress.is_settled || !run.edits.is_empty() || run.start != Start::SameCommand)
            {
                self.run(run, &mut progress).await?;
            } else {
                self.world.state().injector.begin_run(&Run::default());
            }
        }
        self.world.state().injector.stop();
        if self.world.state().second_job_is_due.is_cancelled() {
            second_job.await.expect("it does not panic");
        }
        if !progress.is_settled {
            self.settle().await?;
            self.run(&Run { mends_obstacles: true, ..Run::default() }, &mut progress).await?;
        }
        self.clear_up().await
    }

    async fn run(&self, run: &Run, progress: &mut Progress) -> Checked {
        let (command, calm) = (&self.world.case.command, Run::default());
        self.world.state().injector.stop();
        sleep(run.pause).await;
        if progress.unfinished.is_some() && run.start == Start::DiscardAndSameCommand {
            self.settle().await?;
        }
        // Until the delete of the job's directory has landed, nobody can tell whether the next command is a new job.
        if progress.last_invocation.is_some_and(|last| self.world.state().invocations[last].removes_job_directory) {
            sleep(if progress.unfinished.is_some() { LEASE / 2 } else { Duration::ZERO }).await;
        }
        self.notice_silent_end(progress)?;
        if self.is_snapshot_job_over(progress) {
            self.world.state().injector.begin_run(&Run::default());
            return Ok(());
        }
        for edit in &run.edits {
            self.note(format_args!("{edit}"));
            self.world.state().edit(edit);
        }
        if run.mends_obstacles && self.world.state().servers.mend() {
            self.note(format_args!("mend the obstacles"));
        }
        if let Some(job) = progress.unfinished.filter(|_| run.start == Start::DiscardAndSameCommand) {
            self.discard(job).await?;
            progress.unfinished = None;
        }

        let printed = self.printed_command(progress).filter(|_| run.start == Start::Resume);
        let mut words = printed.unwrap_or_else(|| self.launcher.words(command));
        let retried =
            progress.reported_job.take().filter(|_| run.start == Start::RetryFromReport && run.mends_obstacles);
        if retried.is_some() {
            words.splice(..0, ["--retry-from".into(), self.world.case.uri(&format!("{JOB_FILES}/report"))]);
        }
        if command.has(Flag::CopyFromManifest) {
            self.world.state().servers.write_manifest_of_sources(&self.world.case);
        }
        let job =
            progress.unfinished.or(retried).unwrap_or_else(|| self.world.state().begin_job(command, progress.last_job));
        // A retry that fails may replace the report that it needs, so it meets no fault.
        self.world.state().injector.begin_run(if retried.is_some() { &calm } else { run });
        let (invocation, ending) = self.invoke(job, false, words).await?;
        let has_finished = ending.code == Some(0);
        (progress.last_job, progress.last_invocation) = (Some(job), Some(invocation));
        let was_refused = retried.is_some() && self.world.state().staged_ids(job).is_empty();
        progress.unfinished = (!has_finished && !was_refused).then_some(job);
        progress.finished_jobs += usize::from(has_finished);
        progress.is_settled = ending.was_calm;
        progress.reported_job = Some(job).filter(|job| has_finished && self.world.state().jobs[*job].can_be_retried());
        if has_finished && !self.world.state().staged_ids(job).is_empty() {
            // Its directory could not be removed. The same command would take it for unfinished.
            self.settle().await?;
            self.discard(job).await?;
        }
        Ok(())
    }

    /// Such a job cannot be run again, since the target no longer equals its older snapshot.
    fn is_snapshot_job_over(&self, progress: &Progress) -> bool {
        let has_changed_data = |job: usize| self.world.state().jobs[job].has_changed_data;
        let is_over = progress.finished_jobs > 0 || progress.last_job.is_some_and(has_changed_data);
        self.world.case.command.has(Flag::SnapshotDiff) && progress.unfinished.is_none() && is_over
    }

    /// A job whose directory is gone has finished, whatever became of its client, or has never begun.
    fn notice_silent_end(&self, progress: &mut Progress) -> Checked {
        let state = self.world.state();
        let (Some(job), Some(invocation)) = (progress.unfinished, progress.last_invocation) else { return Ok(()) };
        let is_running = state
            .processes
            .iter()
            .any(|process| process.is_alive() && state.invocations[process.invocation].job == job);
        if is_running || !state.staged_ids(job).is_empty() {
            return Ok(());
        }
        progress.unfinished = None;
        if !state.jobs[job].has_changed_data {
            // A snapshot job with nothing to copy is over too.
            progress.finished_jobs += usize::from(state.invocations[invocation].removes_job_directory);
            return Ok(());
        }
        drop(state);
        progress.finished_jobs += 1;
        self.check_success(invocation).map_err(|broken| format!("the job's directory is gone, but {broken}"))
    }

    /// The command that a failed job has printed for resuming. A killed job's id is in the name of its directory.
    fn printed_command(&self, progress: &Progress) -> Option<Vec<String>> {
        let state = self.world.state();
        let id = state.staged_ids(progress.unfinished?).pop_last()?;
        let printed = state.invocations[progress.last_invocation?].console.split_once(RESUME_LINE);
        let line = printed.and_then(|(_, rest)| rest.lines().next()).map_or(format!("--resume {id}"), str::to_owned);
        Some(line.split(' ').map(str::to_owned).collect())
    }

    async fn type_command(
        &self,
        job: usize,
        is_of_second_job: bool,
        words: Vec<String>,
    ) -> Result<(usize, Option<i32>), String> {
        let invocation = self.world.state().begin_invocation(job, is_of_second_job);
        let user = self.world.state().jobs[job].command.user;
        self.note(format_args!("{user}$ rdistcp {}", self.launcher.shorten(&words.join(" "))));
        let client = self.launcher.run_client(invocation, words);
        let code = timeout(TIMEOUT, client).await.map_err(|_| "the job does not end".to_owned())?;
        let mut state = self.world.state();
        let which = if is_of_second_job { "the second job" } else { "the client" };
        let error = state.invocations[invocation].error().to_owned();
        match code {
            Some(code) => state.note(Detail::Story, format_args!("{which} exits {code}  {error}")),
            None => state.note(Detail::Story, format_args!("{which} is dead")),
        }
        state.add_to_trace(code);
        Ok((invocation, code))
    }

    /// Types a command, waits for its end, and judges that.
    async fn invoke(&self, job: usize, is_of_second_job: bool, words: Vec<String>) -> Result<(usize, Ending), String> {
        let was_quiet = self.world.state().is_quiet_for(SETTLING_TIME);
        let had_overlapping_runs = self.world.state().staged_ids(job).len() > 1;
        let (invocation, mut code) = self.type_command(job, is_of_second_job, words).await?;
        if code == Some(0) && self.world.state().jobs[job].command.has(Flag::Async) {
            code = Some(self.await_detached(invocation).await?);
        }
        if code == Some(0) {
            self.check_success(invocation).map_err(|broken| format!("exit 0, but {broken}"))?;
        }
        let ending = {
            let state = self.world.state();
            let (own, is_alone) = (&state.invocations[invocation], state.invocations.len() == invocation + 1);
            let was_unobstructed = was_quiet && is_alone && own.attempt.troubled.is_empty();
            Ending { code, was_unobstructed, was_calm: was_unobstructed && !own.has_met_fault, had_overlapping_runs }
        };
        self.check_exit_code(invocation, ending)?;
        if code == Some(0) {
            self.check_cleanup(invocation, ending)?;
        }
        if ending.was_calm {
            self.check_record(invocation, code)?;
        }
        Ok((invocation, ending))
    }

    fn check_exit_code(&self, invocation: usize, ending: Ending) -> Checked {
        let Ending { code, was_unobstructed, was_calm, had_overlapping_runs } = ending;
        let state = self.world.state();
        let own = &state.invocations[invocation];
        match (state.jobs[own.job].verdict(), code) {
            (Verdict::Succeeds, Some(1..))
                if was_unobstructed && !was_calm && own.has_only_recoverable_losses(&self.world.case.tuning) =>
            {
                Err(format!("the job does not outlive a lost process: {}", own.error()))
            }
            _ if !was_calm => Ok(()),
            // One of two runs that worked side by side has moved all sources, and the other is continued.
            (_, Some(1..)) if had_overlapping_runs && own.error().contains("there is no file to copy") => Ok(()),
            (Verdict::Succeeds, Some(1..) | None) => Err(format!("a run without faults fails: {}", own.error())),
            (Verdict::Fails(reason), Some(0)) => Err(format!("exit 0, although {reason}")),
            _ => Ok(()),
        }
    }

    /// After exit 0, nothing is left behind.
    fn check_cleanup(&self, invocation: usize, ending: Ending) -> Checked {
        let state = self.world.state();
        let job = state.invocations[invocation].job;
        if !ending.was_calm && state.has_hindered_cleanup(job) {
            return Ok(());
        }
        // A run that starts while an earlier one seems alive may work beside it, and leave its files alone.
        let answers_for_all_runs = ending.was_calm && !ending.had_overlapping_runs;
        let leftover = state.leftovers(job).find(|it| answers_for_all_runs || it.invocation == invocation);
        leftover.map_or(Ok(()), |leftover| Err(format!("exit 0, but {leftover}")))
    }

    /// `--status` tells what the exit code has told.
    fn check_record(&self, invocation: usize, code: Option<i32>) -> Checked {
        let state = self.world.state();
        let own = &state.invocations[invocation];
        let Some(id) = own.console.split_once(ID_LINE).and_then(|(_, rest)| rest.lines().next()) else { return Ok(()) };
        let trees = [Area::Staging, Area::Host].map(|area| state.servers.tree(area));
        let record =
            trees.iter().flat_map(|tree| &tree.0).find(|(key, _)| key.ends_with(&format!("/history/{id}.json")));
        let record: serde_json::Value = record
            .and_then(|(_, file)| serde_json::from_slice(&file.content).ok())
            .ok_or(format!("{id} has no record"))?;
        let has_differences = code == Some(1) && state.jobs[own.job].command.has(Flag::Check) && own.error().is_empty();
        match (record["result"].as_str(), code == Some(0) || has_differences) {
            (Some("succeeded"), true) | (Some("failed"), false) => Ok(()),
            (result, _) => Err(format!("the record of {id} says {result:?}, after exit {code:?}")),
        }
    }

    /// Under `-async`, the application's final status stands for the exit code.
    async fn await_detached(&self, invocation: usize) -> Result<i32, String> {
        let status = timeout(TIMEOUT, self.launcher.final_status(invocation)).await;
        let Some(has_succeeded) = status.map_err(|_| "the job does not end".to_owned())? else { return Ok(0) };
        self.note(format_args!("the application has {}", if has_succeeded { "succeeded" } else { "failed" }));
        let processes = self.world.state().processes.clone();
        for process in
            processes.iter().filter(|process| process.invocation == invocation && !process.cut_off.is_cancelled())
        {
            process.ended.cancelled().await;
        }
        // No client removes the directory of a master that is lost at the very end.
        let own = &mut self.world.state().invocations[invocation];
        own.has_hindered_cleanup |= own.has_met_fault;
        Ok(i32::from(!has_succeeded))
    }

    fn check_success(&self, invocation: usize) -> Checked {
        let state = self.world.state();
        let (sources, target) = (state.servers.tree(Area::Source), state.servers.tree(Area::Target));
        let invocation = &state.invocations[invocation];
        state.jobs[invocation.job].check_success(&invocation.attempt, &sources, &target)
    }

    fn start_second_job_when_due(&self) -> JoinHandle<()> {
        let (story, is_due) = (self.clone(), self.world.state().second_job_is_due.clone());
        spawn_local(async move {
            is_due.cancelled().await;
            if let Some(command) = &story.world.case.second_command {
                let checked = story.run_second_job(command).await;
                story.world.state().require(checked.map_err(|broken| format!("the second job: {broken}")));
            }
        })
    }

    async fn run_second_job(&self, command: &Command) -> Checked {
        let job = self.world.state().begin_job(command, None);
        self.invoke(job, true, self.launcher.words(command)).await.map(drop)
    }

    /// Waits until every process has ended, and what it had sent has landed.
    async fn settle(&self) -> Checked {
        let processes = async {
            loop {
                let living = self.world.state().processes.iter().find(|process| process.is_alive()).cloned();
                match living {
                    Some(process) => process.ended.cancelled().await,
                    None if self.world.state().running_applications > 0 => sleep(LEASE / 4).await,
                    None => return,
                }
            }
        };
        timeout(TIMEOUT, processes).await.map_err(|_| "a master or a worker does not end".to_owned())?;
        sleep(SETTLING_TIME).await;
        Ok(())
    }

    async fn discard(&self, job: usize) -> Checked {
        if self.world.state().staged_ids(job).is_empty() {
            return Ok(());
        }
        self.world.state().injector.stop();
        let is_of_second_job = self.world.state().invocations.iter().any(|own| own.job == job && own.is_of_second_job);
        let ids = self.world.state().staged_ids(job);
        for id in ids {
            if self.type_command(job, is_of_second_job, vec!["--discard".into(), id]).await?.1 != Some(0) {
                return Err("--discard fails without a fault".into());
            }
        }
        let state = self.world.state();
        let is_excused = |leftover: &Leftover| match leftover.kind {
            LeftoverKind::UnfinishedExport => true,
            LeftoverKind::Lock => state.has_hindered_cleanup(job),
            _ => false,
        };
        if let Some(leftover) = state.leftovers(job).find(|leftover| !is_excused(leftover)) {
            return Err(format!("after --discard, {leftover}"));
        }
        state.jobs[job].check_abandoned(&state.servers.tree(Area::Target))
    }

    /// Once every unfinished job is discarded, nothing is left.
    async fn clear_up(&self) -> Checked {
        self.settle().await?;
        let jobs = 0..self.world.state().jobs.len();
        for job in jobs.clone() {
            self.discard(job).await?;
        }
        let state = self.world.state();
        let mut leftovers = jobs.filter(|job| !state.has_hindered_cleanup(*job)).flat_map(|job| state.leftovers(job));
        let leftover = leftovers.find(|leftover| leftover.kind != LeftoverKind::UnfinishedExport);
        leftover.map_or(Ok(()), |leftover| Err(format!("in the end, {leftover}")))
    }
}
