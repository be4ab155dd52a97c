//! The directory of the job that this client runs, from its making to its removal.

use engine::JobError;
use engine::model::{JobSpec, Mode, Outcome};
use engine::state::{Description, JobDirectory, Owner, Release};

use super::areas::cannot_stage;
use super::client::Client;
use super::housekeeping::remove_job;
use super::plan::Planned;

/// Bounds `job.json` for a job that fails every hour.
const REMEMBERED_RUNS: usize = 200;

pub struct Staged {
    pub directory: JobDirectory,
    pub run_id: String,
    /// Present while this process holds the job.
    pub owner: Option<Owner>,
    is_new: bool,
}

pub fn taken_over() -> JobError {
    JobError::failed("another process has taken the job over")
}

impl Staged {
    /// `unfinished` is the job that the run continues. Afterwards `holder` holds the directory.
    pub async fn open(
        client: &Client<'_>,
        planned: &Planned,
        unfinished: Option<Owner>,
        run_id: &str,
        holder: &str,
    ) -> Result<Self, JobError> {
        let (area, is_new) = (&planned.areas.own, unfinished.is_none());
        let create = async || {
            if planned.areas.is_local {
                area.secure().await?;
            }
            let spec = &planned.spec;
            // An object is never partial.
            let is_in_place = spec.footprint().writes_in_place && !client.stores.locate(&spec.target)?.is_object();
            area.create(run_id, &spec.target, is_in_place).await?.own(holder, spec.copy.tuning.lease).await
        };
        let owner = match unfinished {
            Some(owner) => owner.hand_over(holder).await?.ok_or_else(taken_over)?,
            None => match create().await {
                // Another job has just removed the empty area.
                Err(error) if error.is_missing() => create().await,
                created => created,
            }
            .map_err(|error| cannot_stage(error, area))?,
        };
        tracing::debug!("{run_id} of {} has the directory {}", client.user, owner.directory.0);
        Ok(Staged { directory: owner.directory.clone(), run_id: run_id.into(), owner: Some(owner), is_new })
    }

    pub async fn describe(&self, client: &Client<'_>, planned: &Planned) -> Result<(), JobError> {
        let mut runs = [&planned.earlier_runs[..], std::slice::from_ref(&self.run_id)].concat();
        if runs.len() > REMEMBERED_RUNS {
            runs.remove(1);
        }
        self.directory
            .describe(&Description::new(runs, &planned.spec, planned.command.clone())?, client.scratch())
            .await
    }

    /// Undoes the staging of a run that did not start. If a master has started after all, it keeps the job.
    pub async fn withdraw(self, client: &Client<'_>) {
        let Some(owner) = self.owner else { return };
        if !self.is_new {
            owner.release(Release::Ended).await.ok();
        } else if owner.hand_over(&client.platform.process()).await.is_ok_and(|owner| owner.is_some()) {
            remove_job(client, &self.directory).await.ok();
        }
    }

    /// Removes the directory, unless a later run may need it.
    pub async fn close(self, client: &Client<'_>, spec: &JobSpec, outcome: &Outcome) {
        let release = outcome.release().filter(|_| spec.copy.mode == Mode::Copy);
        let closed = async {
            let holder = match self.owner {
                Some(_) => None,
                None => self.directory.holder().await?.filter(|holder| holder.name == self.run_id),
            };
            match (release, self.owner, holder) {
                (_, None, None) => {}
                (None, ..) => remove_job(client, &self.directory).await?,
                (Some(release), Some(owner), _) => owner.release(release).await?,
                (Some(release), _, Some(holder)) => self.directory.release(&holder, release).await?,
            }
            Ok::<_, JobError>(())
        };
        if let Err(error) = closed.await {
            client.console.warn(&error.message);
        }
    }
}
