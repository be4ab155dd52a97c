//! What a job leaves for later: `--report`, `--json`, and its record in the history.

use std::cell::RefCell;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::time::Duration;

use engine::model::files::{export_through, is_special};
use engine::model::names::random_tag;
use engine::model::{JobResult, JobSpec, Outcome, Progress, ReportFile, Sources};
use engine::state::{Journal, Reported};
use engine::{JobError, clock};
use job_status::{About, History, Snapshot, html};

use super::client::Client;
use super::history::local_history;
use crate::args::without_secrets;
use crate::console::SOURCES_SHOWN;

const HISTORY_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Reporter<'a> {
    client: &'a Client<'a>,
    started: i64,
    /// A local id, until YARN has given the job one.
    job_id: RefCell<String>,
    cluster_history: RefCell<Option<History>>,
    /// The result that the job's master has already put into the history.
    recorded: RefCell<Option<JobResult>>,
}

impl<'a> Reporter<'a> {
    pub fn new(client: &'a Client<'a>) -> Self {
        Reporter {
            client,
            started: clock::now(),
            job_id: format!("job_local{}_0001", random_tag()).into(),
            cluster_history: RefCell::default(),
            recorded: RefCell::default(),
        }
    }

    pub fn job_id(&self) -> String {
        self.job_id.borrow().clone()
    }

    pub fn move_to_cluster(&self, job_id: &str, history: History) {
        self.job_id.replace(job_id.into());
        self.cluster_history.replace(Some(history));
    }

    pub fn note_recorded(&self, result: &JobResult) {
        self.recorded.replace(Some(result.clone()));
    }

    /// Without a spec, the paths are those that the user has typed.
    pub fn about(&self, spec: Option<&JobSpec>) -> About {
        let (client, request) = (self.client, &self.client.command.request);
        let typed = match &request.sources {
            Sources::Paths(paths) => paths.as_slice(),
            Sources::ListFile(list) => std::slice::from_ref(list),
        };
        let shown = |text: &String| client.resolve(text).map_or(String::new(), |uri| uri.to_string());
        let (sources, source_count) = match spec.filter(|spec| spec.root_count > 0) {
            Some(spec) => {
                (spec.roots.iter().take(SOURCES_SHOWN).map(|it| it.source.to_string()).collect(), spec.root_count)
            }
            None => (typed.iter().take(SOURCES_SHOWN).map(shown).collect(), typed.len() as u64),
        };
        About {
            job: self.job_id(),
            user: client.user.clone(),
            mode: spec.map_or(client.controls.mode, |spec| spec.copy.mode),
            command: Vec::from_iter(without_secrets(&client.args).0.iter().map(|arg| for_shell(arg))).join(" "),
            sources,
            source_count,
            target: shown(&request.target),
            started: clock::text(self.started),
            process: self.cluster_history.borrow().is_none().then(|| client.platform.process()),
        }
    }

    /// Proves before any copy that the report can be written, and leaves no older one to pass for this run's.
    pub async fn begin(&self, spec: &JobSpec) -> Result<(), JobError> {
        // A pipe or a device is skipped, since its reader would get this report as well as the final one.
        let is_stream = |uri: &&store::Uri| {
            let is_descriptor = uri.path.starts_with("/dev/") || uri.path.starts_with("/proc/");
            is_special(uri)
                && (is_descriptor || fs::metadata(&uri.path).is_ok_and(|found| !found.is_file() && !found.is_dir()))
        };
        let reported = Reported { job_id: None, ..self.reported(Some(spec), None, "") };
        match self.client.controls.report_uri().filter(|uri| !is_stream(uri)) {
            Some(_) => self.write_report(&reported, &Progress::default()).await.map(drop).map_err(JobError::invalid),
            None => Ok(()),
        }
    }

    /// Saves the job's first record, and returns its history. A failure is silent, since the final save will warn.
    pub async fn begin_record(&self, spec: &JobSpec) -> Option<History> {
        let history = self.history().ok()?;
        history.save(&Snapshot::new(self.about(Some(spec)), &Progress::default(), None)).await.ok()?;
        history.prune().await;
        Some(history)
    }

    /// For a job under `-async`.
    pub fn detach(&self, spec: &JobSpec) -> Result<(), JobError> {
        self.print_json(&self.reported(Some(spec), None, &self.job_id()).summary_line(&Progress::default()))
    }

    /// For a job that has left no outcome. If planning has failed, the `--retry-from` report is not overwritten.
    pub async fn fail(&self, spec: Option<&JobSpec>, error: &JobError) {
        let (controls, result, job_id) = (&self.client.controls, JobResult::Failed(error.clone()), self.job_id());
        if (spec.is_some() || controls.retry_from.is_none() || controls.report_uri() != controls.retry_from.as_ref())
            && let Err(error) =
                self.write_report(&self.reported(spec, Some(&result), &job_id), &Progress::default()).await
        {
            self.client.console.warn(&error.message);
        }
        self.announce_failure(spec, error).await;
    }

    /// Prints the line of `--json` and records the failure, but writes no report.
    pub async fn announce_failure(&self, spec: Option<&JobSpec>, error: &JobError) {
        let (result, progress) = (JobResult::Failed(error.clone()), Progress::default());
        self.print_json(&self.reported(spec, Some(&result), &self.job_id()).summary_line(&progress)).ok();
        // A master that the client has lost track of may still run, and knows better.
        let has_master = async { self.history().ok()?.read(&self.job_id()).await.ok()?.filter(|it| it.master > 0) };
        let is_local = self.cluster_history.borrow().is_none();
        if is_local || tokio::time::timeout(HISTORY_TIMEOUT, has_master).await.is_ok_and(|found| found.is_none()) {
            self.save_record(Snapshot::new(self.about(spec), &progress, Some(&result))).await;
        }
        if let (true, Ok(history)) = (is_local, self.history()) {
            history.prune().await;
        }
    }

    /// Writes the report and prints the summary. If the report cannot be written, the summary says so.
    pub async fn write(&self, spec: &JobSpec, journal: &Journal, outcome: &Outcome) -> Result<(), JobError> {
        let job_id = self.job_id();
        let tables =
            spec.planner.as_ref().map(|_| ("tables".into(), outcome.progress.subtrees.values().cloned().collect()));
        let reported = Reported {
            journal: Some(journal),
            more: tables.into_iter().collect(),
            ..self.reported(Some(spec), Some(&outcome.result), &job_id)
        };
        match self.write_report(&reported, &outcome.progress).await {
            Ok(summary) => self.print_json(&summary),
            Err(error) => {
                let failed = JobResult::Failed(error.clone());
                let result = if outcome.result == JobResult::Succeeded { &failed } else { &outcome.result };
                self.print_json(&Reported { result: Some(result), ..reported }.summary_line(&outcome.progress)).ok();
                Err(error)
            }
        }
    }

    pub async fn record(&self, spec: &JobSpec, Outcome { result, progress }: &Outcome) {
        if self.recorded.borrow().as_ref() != Some(result) {
            self.save_record(Snapshot::new(self.about(Some(spec)), progress, Some(result))).await;
        }
    }

    async fn save_record(&self, snapshot: Snapshot) {
        let save = async { Ok::<_, JobError>(self.history()?.save(&snapshot).await?) };
        if let Err(error) = save.await {
            self.client.console.warn(&format!("--jobs will not show how this job has ended: {error}"));
        }
    }

    fn history(&self) -> Result<History, JobError> {
        self.cluster_history.borrow().clone().map_or_else(|| local_history(self.client), Ok)
    }

    fn reported<'r>(&self, spec: Option<&'r JobSpec>, result: Option<&'r JobResult>, job_id: &'r str) -> Reported<'r> {
        Reported { spec, journal: None, result, job_id: Some(job_id), started: self.started, more: Default::default() }
    }

    /// Returns the summary line, also if the user wants no report.
    async fn write_report(&self, reported: &Reported<'_>, progress: &Progress) -> Result<String, JobError> {
        let (client, path) = (self.client, self.client.scratch().join("report"));
        let Some(file) = &client.controls.report else { return Ok(reported.summary_line(progress)) };
        let summary = match file {
            ReportFile::Page(_) => {
                let about = About { job: reported.job_id.unwrap_or_default().into(), ..self.about(reported.spec) };
                fs::write(&path, html::render(&Snapshot::new(about, progress, reported.result), false))?;
                reported.summary_line(progress)
            }
            _ => reported.write(&path, progress.publication)?,
        };
        let written = match file {
            ReportFile::At(uri) | ReportFile::Page(uri) => export_through(&*client.stores, &path, uri).await,
            ReportFile::StandardOutput => client.console.print_lines(BufReader::new(File::open(&path)?).lines()),
        };
        written.map(|()| summary).map_err(|error| JobError::failed(format!("--report: {error}")))
    }

    /// A report on standard output ends with the same line.
    fn print_json(&self, summary: &str) -> Result<(), JobError> {
        let controls = &self.client.controls;
        let is_wanted = controls.prints_json && controls.report != Some(ReportFile::StandardOutput);
        self.client.console.print_summary(is_wanted.then_some(summary))
    }
}

/// So that a recorded command can be pasted.
fn for_shell(arg: &str) -> String {
    shlex::try_quote(arg).map_or_else(|_| arg.into(), Into::into)
}
