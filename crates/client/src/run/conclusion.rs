//! What the client does with a job's journal: the printed plan or differences, manifests, and the report.

use engine::JobError;
use engine::job::{abort_pending_uploads, top_difference, unwritable};
use engine::model::{JobResult, JobSpec, Mode, Outcome, ReportFile};
use engine::state::Journal;

use super::client::Client;
use super::reporter::Reporter;
use crate::console::Channel;

/// A step that fails here fails the job.
pub async fn conclude(client: &Client<'_>, reporter: &Reporter<'_>, spec: &JobSpec, outcome: &mut Outcome) {
    let (journal, result) = (Journal::within(client.scratch()), &mut outcome.result);
    let fail = |result: &mut JobResult, error: JobError| match result {
        JobResult::Succeeded => *result = JobResult::Failed(error),
        _ => client.console.warn(&error.message),
    };
    if let Err(error) = tell_findings(client, spec, &journal, result).await {
        fail(result, error);
    }
    if let Some(planner) = client.s3distcp() {
        if planner.flags.cleans_up_pending && spec.copy.mode == Mode::Copy {
            match abort_pending_uploads(&*client.stores, &spec.target).await {
                Ok(()) if client.stores.locate(&spec.target).is_ok_and(|target| target.is_object()) => {
                    outcome.progress.kept_bytes = 0
                }
                Ok(()) => {}
                Err(error) => client.console.warn(&format!("--cleanUpPending: {error}")),
            }
        }
        if *result == JobResult::Succeeded {
            match async { planner.write_manifest(spec, journal.events()?).await }.await {
                Ok(manifest) => manifest.iter().for_each(|uri| client.console.tell(&format!("The manifest is {uri}"))),
                Err(error) => fail(result, error),
            }
        }
    }
    if let Err(error) = reporter.write(spec, &journal, outcome).await {
        fail(&mut outcome.result, error);
    }
    reporter.record(spec, outcome).await;
}

async fn tell_findings(
    client: &Client<'_>,
    spec: &JobSpec,
    journal: &Journal,
    result: &JobResult,
) -> Result<(), JobError> {
    let (controls, console, mode) = (&client.controls, client.console, spec.copy.mode);
    let prints_report = controls.report == Some(ReportFile::StandardOutput);
    let channel = if prints_report || controls.prints_json { Channel::Log } else { Channel::StandardOutput };
    if controls.is_verbose || mode != Mode::Copy && !prints_report {
        console.print_findings(spec, journal, channel, controls.is_verbose)?;
    }
    match mode {
        _ if *result != JobResult::Succeeded => Ok(()),
        Mode::Copy => Ok(()),
        Mode::DryRun => check_writable(client, spec, journal, channel).await,
        Mode::Check => warn_if_top_differs(client, spec).await,
    }
}

/// Fails a dry run whose real job would be denied a write.
async fn check_writable(
    client: &Client<'_>,
    spec: &JobSpec,
    journal: &Journal,
    channel: Channel,
) -> Result<(), JobError> {
    if client.stores.locate(&spec.target)?.is_object() {
        client.console.tell("Only a real write shows whether the target's bucket allows it.");
    }
    let denied = client.unless_interrupted(unwritable(spec, &*client.stores, journal)).await?;
    client.console.print_unwritable(&denied, channel)?;
    let [(first, cause), others @ ..] = &denied[..] else { return Ok(()) };
    let more = if others.is_empty() { String::new() } else { format!(" and {} more places", others.len()) };
    Err(JobError::failed(format!("the job would fail, since the user may not write {first}{more}: {cause}")))
}

async fn warn_if_top_differs(client: &Client<'_>, spec: &JobSpec) -> Result<(), JobError> {
    if let Some(name) = client.unless_interrupted(top_difference(spec, &*client.stores)).await? {
        let has_remedy = !client.console.is_src_dest() && !spec.copy.options.update_root;
        let remedy = if has_remedy { " -updateRoot copies its attributes." } else { "" };
        let warning = format!("The {name} of the top directory differs, which this command leaves alone.{remedy}");
        client.console.warn(&warning);
    }
    Ok(())
}
