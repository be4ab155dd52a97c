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
        _ if *result != JobResult::Succeeded => {}
        Mode::Copy => {}
        Mode::DryRun if client.stores.locate(&spec.target)?.is_object() => {
            console.tell("Only a real write shows whether the target's bucket allows it.");
        }
        Mode::DryRun => {}
        // The job has counted the top of a backup among its differences.
        Mode::Check if spec.copy.keeps_attributes && client.stores.locate(&spec.target)?.is_object() => {}
        Mode::Check => {
            if let Some(name) = client.unless_interrupted(top_difference(spec, &*client.stores)).await? {
                let remedy = if console.is_src_dest() || spec.copy.options.update_root {
                    ""
                } else {
                    " -updateRoot copies its attributes."
                };
                console.warn(&format!(
                    "The {name} of the top directory differs, which this command leaves alone.{remedy}"
                ));
            }
        }
    }
    if mode == Mode::DryRun && *result == JobResult::Succeeded {
        let denied = client.unless_interrupted(unwritable(spec, &*client.stores, journal)).await?;
        console.print_unwritable(&denied, channel)?;
        if let [(first, cause), others @ ..] = &denied[..] {
            let more = if others.is_empty() { String::new() } else { format!(" and {} more places", others.len()) };
            return Err(JobError::failed(format!(
                "the job would fail, since the user may not write {first}{more}: {cause}"
            )));
        }
    }
    Ok(())
}
