//! What the client does with a job's journal: the printed plan or differences, manifests, and the report.

use std::time::Instant;

use engine::{Ending, JobError, JobSpec, Journal, Mode, Outcome, Reported};

use crate::client::Client;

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
        self.write(Some(spec), &Journal::before(self.client.scratch.path()), None).await.map_err(JobError::invalid)
    }

    /// For a job that has left no outcome. A report that is being retried from is worth more than the news.
    pub async fn fail(&self, spec: Option<&JobSpec>, error: &JobError) {
        let (controls, ending) = (&self.client.controls, Ending::Failed(error.clone()));
        if (spec.is_some() || controls.report != controls.retry_from)
            && let Err(error) = self.write(spec, &Journal::before(self.client.scratch.path()), Some(&ending)).await
        {
            self.client.console.warn(&error.message);
        }
    }

    async fn write(&self, spec: Option<&JobSpec>, journal: &Journal, ending: Option<&Ending>) -> Result<(), JobError> {
        let Client { controls, stores, scratch, .. } = self.client;
        let Some(uri) = &controls.report else { return Ok(()) };
        Reported { spec, journal, ending, elapsed: self.started.elapsed() }.write(&**stores, uri, scratch.path()).await
    }
}

/// A step that fails here fails the job.
pub async fn conclude(client: &Client<'_>, reporter: &Reporter<'_>, spec: &JobSpec, outcome: &mut Outcome) {
    let (journal, ending) = (Journal::within(client.scratch.path()), &mut outcome.ending);
    let fail = |ending: &mut Ending, error: JobError| match ending {
        Ending::Succeeded => *ending = Ending::Failed(error),
        _ => client.console.warn(&error.message),
    };
    if spec.copy.mode != Mode::Copy
        && let Err(error) = client.console.print_findings(spec, &journal)
    {
        fail(ending, error.into());
    }
    if let Some(workplace) = client.workplace() {
        if let Err(error) = workplace.clean_up_pending(spec).await {
            client.console.warn(&format!("--cleanUpPending: {error}"));
        }
        if *ending == Ending::Succeeded {
            match workplace.write_manifest(spec, &journal).await {
                Ok(manifest) => manifest.iter().for_each(|uri| client.console.tell(&format!("The manifest is {uri}"))),
                Err(error) => fail(ending, error),
            }
        }
    }
    if let Err(error) = reporter.write(Some(spec), &journal, Some(ending)).await {
        fail(ending, error);
    }
}
