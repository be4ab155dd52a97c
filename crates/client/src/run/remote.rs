//! Runs a job on the cluster: stages it, submits it, follows it, and ends it if its last master could not.

use engine::JobError;
use engine::job::Job;
use engine::model::{JobResult, Outcome, Progress};
use engine::state::{Journal, Owner};
use job_status::History;

use super::client::Client;
use super::plan::Planned;
use super::reporter::Reporter;
use super::staged::{Staged, taken_over};
use super::unfinished::release;
use crate::console::JobView;
use crate::host::News;
use crate::platform::{Ended, Submission};

/// `None` under `-async`.
pub async fn run<'a>(
    client: &Client<'a>,
    reporter: &Reporter<'_>,
    planned: &Planned,
    unfinished: Option<Owner>,
) -> Result<Option<(JobView<'a>, Outcome, Option<Staged>)>, JobError> {
    let mut application =
        match client.unless_interrupted(client.platform.new_application(&client.conf, &client.stores)).await {
            Ok(application) => application,
            Err(error) => {
                release(unfinished).await;
                return Err(error);
            }
        };
    let (run_id, journal, spec) = (application.job_id(), Journal::within(client.scratch()), &planned.spec);
    let user_directory = planned.areas.own.root.parent();
    reporter.move_to_cluster(&run_id, History::of_cluster(&user_directory, &client.user));
    let may_be_followed = !spec.returns_journal && client.console.host.java().is_some_and(|java| java.may_leave());
    let mut staged = Staged::open(client, planned, unfinished, &run_id, &run_id).await?;
    let submitted = async {
        let submission = Submission {
            spec,
            directory: &staged.directory.0.uri,
            user_directory: &user_directory.uri,
            is_detached: client.command.detach || may_be_followed,
            may_be_followed,
            about: &reporter.about(Some(spec)),
        };
        let (prepared, described, saved, _) = tokio::join!(
            biased;
            client.unless_interrupted(application.prepare(&submission, client.console)),
            staged.describe(client, planned),
            staged.directory.save_client_files(spec, client.scratch()),
            reporter.begin_record(spec),
        );
        prepared.and(described).and(saved)?;
        staged.owner.as_ref().ok_or_else(taken_over)?.save(&journal).await?;
        if client.interrupt.is_cancelled() {
            return Err(JobError::failed("interrupted"));
        }
        application.submit(client.console, client.interrupt).await
    };
    if let Err(error) = submitted.await {
        staged.withdraw(client).await;
        return Err(error);
    }
    staged.owner = None;
    if client.command.detach {
        client.console.job_id(&run_id);
        return Ok(None);
    }

    if may_be_followed {
        client.console.tell_java(|| News::Detached);
    }
    let mut view = client.console.follow(&run_id, client.controls.mode);
    let ended = application.follow(&mut view, client.interrupt).await?;
    let saved = staged.directory.outcome(&run_id).await?;
    saved.iter().for_each(|outcome| reporter.note_recorded(&outcome.result));
    let outcome = match saved {
        Some(outcome) if spec.returns_journal => {
            journal.fetch(&staged.directory).await?;
            // If another run has taken the job over, it has dropped this run's records from the journal.
            let is_whole = staged.directory.holder().await?.is_some_and(|holder| holder.name == run_id);
            if outcome.result == JobResult::Succeeded && !is_whole {
                return Err(taken_over());
            }
            outcome
        }
        Some(outcome) => outcome,
        // The master has not waited any longer for this client, and has removed the job's directory.
        None if may_be_followed && ended.has_succeeded => {
            reporter.note_recorded(&JobResult::Succeeded);
            let outcome = Outcome { result: JobResult::Succeeded, progress: view.latest() };
            return Ok(Some((view, outcome, None)));
        }
        None => end_for_master(client, planned, &mut staged, ended, view.latest()).await,
    };
    Ok(Some((view, outcome, Some(staged))))
}

/// Cleans up in place of a master that has left no outcome. YARN gives a killed container no time for that.
async fn end_for_master(
    client: &Client<'_>,
    planned: &Planned,
    staged: &mut Staged,
    ended: Ended,
    latest: Progress,
) -> Outcome {
    let result =
        if ended.is_killed { JobResult::Killed } else { JobResult::Failed(JobError::failed(ended.diagnostics)) };
    let end = async {
        let holder =
            staged.directory.holder().await?.filter(|holder| holder.name == staged.run_id).ok_or_else(taken_over)?;
        let owner = staged.directory.take_over(&holder, &client.platform.process(), client.lease()?).await?;
        let owner = &*staged.owner.insert(owner.ok_or_else(taken_over)?);
        Journal::within(client.scratch()).fetch_own(owner).await?;
        let job = Job::new(planned.spec.clone(), client.stores.clone(), client.scratch().into());
        Job { owner: Some(owner), cancel: client.interrupt.clone(), ..job }
            .end(Outcome { result: result.clone(), progress: latest.clone() })
            .await
    };
    end.await.unwrap_or_else(|error| {
        client.console.warn(&format!("Could not clean up: {error}"));
        Outcome { result, progress: Progress { needs_cleanup: true, ..latest } }
    })
}
