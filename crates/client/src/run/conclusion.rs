//! What the client does with a job's journal: the printed plan or differences, manifests, and the report.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};

use engine::JobError;
use engine::job::abort_pending_uploads;
use engine::model::files::{export_through, is_special};
use engine::model::{JobResult, JobSpec, Mode, Outcome, ReportFile};
use engine::state::{Journal, Reported};
use tokio::time::Instant;

use super::client::Client;

/// Writes `--report`, if the user wants one.
pub struct Reporter<'a> {
    client: &'a Client<'a>,
    started: Instant,
}

impl<'a> Reporter<'a> {
    pub fn new(client: &'a Client<'a>) -> Self {
        Reporter { client, started: Instant::now() }
    }

    /// Proves before any copy that the report can be written, and leaves no older one to pass for this run's.
    pub async fn begin(&self, spec: &JobSpec) -> Result<(), JobError> {
        // A pipe or a device would pass both reports on.
        let is_stream = |uri: &&store::Uri| {
            let is_descriptor = uri.path.starts_with("/dev/") || uri.path.starts_with("/proc/");
            is_special(uri)
                && (is_descriptor || fs::metadata(&uri.path).is_ok_and(|found| !found.is_file() && !found.is_dir()))
        };
        match self.client.controls.report_uri().filter(|uri| !is_stream(uri)) {
            Some(_) => self.write(Some(spec), None, None).await.map_err(JobError::invalid),
            None => Ok(()),
        }
    }

    /// For a job that has left no outcome. If planning has failed, the `--retry-from` report is not overwritten.
    pub async fn fail(&self, spec: Option<&JobSpec>, error: &JobError) {
        let (controls, result) = (&self.client.controls, JobResult::Failed(error.clone()));
        if (spec.is_some() || controls.retry_from.is_none() || controls.report_uri() != controls.retry_from.as_ref())
            && let Err(error) = self.write(spec, None, Some(&result)).await
        {
            self.client.console.warn(&error.message);
        }
    }

    async fn write(
        &self,
        spec: Option<&JobSpec>,
        journal: Option<&Journal>,
        result: Option<&JobResult>,
    ) -> Result<(), JobError> {
        let (client, path) = (self.client, self.client.scratch().join("report"));
        let Some(file) = &client.controls.report else { return Ok(()) };
        Reported { spec, journal, result, elapsed: self.started.elapsed() }.write(&path)?;
        let written = match file {
            ReportFile::At(uri) => export_through(&*client.stores, &path, uri).await,
            ReportFile::StandardOutput => client.console.print_lines(BufReader::new(File::open(&path)?).lines()),
        };
        written.map_err(|error| JobError::failed(format!("--report: {error}")))
    }
}

/// A step that fails here fails the job.
pub async fn conclude(client: &Client<'_>, reporter: &Reporter<'_>, spec: &JobSpec, outcome: &mut Outcome) {
    let (journal, result) = (Journal::within(client.scratch()), &mut outcome.result);
    let fail = |result: &mut JobResult, error: JobError| match result {
        JobResult::Succeeded => *result = JobResult::Failed(error),
        _ => client.console.warn(&error.message),
    };
    // Standard output holds the one or the other.
    if spec.copy.mode != Mode::Copy
        && client.controls.report != Some(ReportFile::StandardOutput)
        && let Err(error) = client.console.print_findings(spec, &journal)
    {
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
    if let Err(error) = reporter.write(Some(spec), Some(&journal), Some(result)).await {
        fail(result, error);
    }
}
