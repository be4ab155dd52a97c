//! What happens once, after the last worker has finished: the commit of a good job, or the cleanup of a failed one.

pub mod delete;
mod delete_filter;
pub mod directories;
mod extras;
mod linked_sources;
mod markers;
mod moved_sources;
pub mod policies;
mod recovery;
pub mod snapshot;
mod sources;
mod top_directory;
mod track;

use store::{NewFile, Uri};

use crate::context::JobContext;
use crate::model::files::export;
use crate::model::markers::SUCCESS_MARKER;
use crate::model::{Counters, Event, JobError, JobResult, Phase, Placement, Publication};
use crate::state::{JobState, Owner};
use crate::target::{Lock, Target};
pub use delete::check_share_before_copying;
pub use markers::{Level, Markers};
pub use recovery::recover;
pub use top_directory::top_difference;

pub struct Commit<'a> {
    pub context: &'a JobContext,
    pub state: &'a mut JobState,
    pub owner: Option<&'a Owner>,
    /// Held by a job that deletes.
    pub lock: Option<Lock>,
}

impl Commit<'_> {
    /// The first step of the commit. All entries but the `_SUCCESS` markers must be accounted for.
    pub async fn delete(&mut self) -> Result<(), JobError> {
        let JobContext { spec, target, attempt, .. } = self.context;
        tracing::info!("committing");
        self.state.enter(Phase::Committing);
        self.clean_up().await?;
        let deletes = match spec.copy.options.placement {
            // The hidden path has extra files only if an earlier attempt has left them.
            Placement::Atomic => target.is_some() && attempt.number > 1,
            _ => spec.copy.options.delete,
        };
        if deletes { delete::delete_extras(self).await } else { Ok(()) }
    }

    /// Removes the temporary files that workers have left.
    pub async fn clean_up(&mut self) -> Result<(), JobError> {
        let JobContext { spec, target: Some(target), .. } = self.context else { return Ok(()) };
        self.confirm().await?;
        match self.remove_temporaries(target).await {
            // The temporary files would be renamed into the target with the rest.
            Err(error) if spec.copy.options.placement == Placement::Atomic => return Err(error),
            Err(error) => self.note_failed_cleanup(&error),
            Ok(()) => {}
        }
        Ok(())
    }

    /// The remaining steps of the commit, once the markers are accounted for too.
    pub async fn run(&mut self) -> Result<(), JobError> {
        let JobContext { spec, target, .. } = self.context;
        let options = &spec.copy.options;
        let is_atomic = options.placement == Placement::Atomic;
        let Some(target) = target else {
            snapshot::delete_parked(self).await?;
            top_directory::check(self).await?;
            return sources::delete_sources(self, &JobResult::Succeeded).await;
        };
        if let Some(lock) = self.lock.take()
            && let Err(error) = lock.release().await
        {
            self.note_failed_cleanup(&error.into());
        }
        snapshot::delete_parked(self).await?;
        policies::finish(self).await?;
        directories::finish(self.context, target).await?;
        if let Some(track_dir) = &spec.track_dir {
            track::save_listings(self.context, track_dir).await?;
        }
        self.save_log().await?;
        if is_atomic {
            self.state.record(Event::Renaming)?;
        }
        if is_atomic || options.delete_sources {
            self.save_result(&JobResult::Succeeded).await?;
        }
        self.finish(target).await
    }

    /// The steps that cannot be undone. They may be repeated, and need nothing but the journal.
    pub async fn finish(&mut self, target: &Target) -> Result<(), JobError> {
        let JobContext { spec, stores, .. } = self.context;
        // The one file may have been left out, or have failed under `-i`.
        let Counters { copied, skipped, .. } = self.state.progress.counters;
        let has_no_copy = spec.is_file_to_file() && copied.files + skipped.files == 0;
        if spec.copy.options.placement == Placement::Atomic && !has_no_copy {
            self.state.progress.publication = Publication::Begun;
            target.rename_to(&spec.target).await?;
            self.state.progress.publication = Publication::Done;
        }
        sources::delete_sources(self, &JobResult::Succeeded).await?;
        if let Some(log_dir) = &spec.log_dir {
            let marker = stores.locate(&log_dir.join(SUCCESS_MARKER))?;
            let file = NewFile { overwrite: true, ..NewFile::default() };
            marker.cannot("write", store::write_all(&*marker.store, marker.path(), &file, Default::default()).await)?;
        }
        Ok(())
    }

    /// Keeps the finished files, and what a resumed job can go on with. Removes all else that is temporary.
    ///
    /// `is_after_takeover` says that the workers were those of an earlier attempt, and have not told where they wrote.
    pub async fn end_early(&mut self, result: &JobResult, is_after_takeover: bool) -> Result<(), JobError> {
        let JobContext { spec, target: Some(target), .. } = self.context else { return Ok(()) };
        if let Some(lock) = self.lock.take() {
            // The recovery tries again.
            lock.release().await.ok();
        }
        let was_finishing = self.state.facts.finishing.is_some();
        if was_finishing {
            self.save_result(result).await?;
        }
        self.confirm().await?;
        let recovered = recover(self.state, &target.cleanup(), &spec.footprint(), true, is_after_takeover).await;
        if recovered.is_ok()
            && let Err(error) = policies::finish(self).await
        {
            self.state
                .progress
                .notice(format!("Some directories lack their quotas until the job is run again: {error}"));
        }
        // The merged files are finished, and the next run must not merge their sources again.
        if spec.copy.options.delete_sources && (is_after_takeover || !was_finishing) {
            self.save_result(result).await?;
            sources::delete_sources(self, result).await?;
        }
        recovered
    }

    pub fn note_failed_cleanup(&mut self, error: &JobError) {
        self.state.progress.needs_cleanup = true;
        self.state.progress.notice(format!("Could not clean up: {error}"));
    }

    pub async fn save_log(&mut self) -> Result<(), JobError> {
        let Some(log_dir) = &self.context.spec.log_dir else { return Ok(()) };
        export(&*self.context.stores, &self.state.flushed_log()?, &log_dir.join("part-m-00000")).await
    }

    /// From here on, a master that takes over finishes with this result, and copies nothing.
    async fn save_result(&mut self, result: &JobResult) -> Result<(), JobError> {
        if self.context.spec.copy.options.delete_sources {
            self.state.record(Event::DeletingSources)?;
        }
        self.state.record(Event::Finishing(self.state.outcome(result.clone()).into()))?;
        self.state.save(self.owner).await.map(drop)
    }

    /// Fails if another process has taken the job over.
    pub async fn confirm(&self) -> Result<(), JobError> {
        let Some(owner) = self.owner else { return Ok(()) };
        owner.confirm().await
    }

    async fn remove_temporaries(&mut self, target: &Target) -> Result<(), JobError> {
        let (cleanup, facts) = (target.cleanup(), &self.state.facts);
        let mut directories = facts.dirty.clone();
        // The master does not know where a lost worker wrote inside a staged directory.
        for key in &facts.type_conflicts {
            let staged: Uri = target.replacement(key)?.uri;
            directories.extend(cleanup.search(&staged, u64::MAX).await?.0);
        }
        cleanup.sweep_before_commit(&directories).await?;
        // Each file is accounted for, so what a failed try has left open can only be an upload or an append.
        let mut unsettled = facts.unsettled(None);
        unsettled.opened.retain(|opened| opened.is_append || target.locate(&opened.key).is_ok_and(|it| it.is_object()));
        unsettled.outputs.clear();
        let (events, _) = cleanup.settle(&self.context.spec.copy.work_path, unsettled, false).await?;
        Ok(events.into_iter().try_for_each(|event| self.state.record(event))?)
    }
}
