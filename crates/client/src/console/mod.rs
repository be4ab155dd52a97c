//! What the user sees. Schedulers read these lines, so they keep Apache's wording and loggers.

mod counters;
mod findings;
mod history;
mod job;
mod src_dest;
mod summary;

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::io;

use engine::model::{
    Existing, Fault, JobError, JobResult, JobSpec, Mode, Placement, Progress, Request, Verify, escape_controls,
};
use engine::state::Reported;
use indicatif::{MultiProgress, ProgressDrawTarget};

use crate::host::{Host, Level, News};
pub(crate) use findings::Channel;
pub use job::JobView;

const DISTCP: &str = "org.apache.hadoop.tools.DistCp";
const LISTING: &str = "org.apache.hadoop.tools.SimpleCopyListing";
const SUBMITTER: &str = "org.apache.hadoop.mapreduce.JobSubmitter";
const YARN_CLIENT: &str = "org.apache.hadoop.yarn.client.api.impl.YarnClientImpl";
const JOB: &str = "org.apache.hadoop.mapreduce.Job";
pub(crate) const SOURCES_SHOWN: usize = 5;
const MAX_HELD_LINES: usize = 1000;
/// The usual end of a mirror. It has the exit code of a killed job, but is not logged as an error.
const MIRROR_STOPPED: &str = "The mirror was stopped";

pub struct Console<'a> {
    pub host: &'a dyn Host,
    /// Hidden unless standard error is a terminal.
    bars: MultiProgress,
    /// Set for the command line of S3DistCp and Jindo DistCp.
    src_dest: Cell<Option<src_dest::Mode>>,
    /// Under `--quiet`, the latest lines of the log, in case the job fails.
    held: RefCell<Option<VecDeque<(Level, String, String)>>>,
    has_printed_summary: Cell<bool>,
}

impl<'a> Console<'a> {
    pub fn new(host: &'a dyn Host) -> Self {
        Console {
            host,
            bars: MultiProgress::with_draw_target(ProgressDrawTarget::stderr_with_hz(5)),
            src_dest: Cell::new(None),
            held: RefCell::default(),
            has_printed_summary: Cell::new(false),
        }
    }

    /// Starts `--quiet`.
    pub(crate) fn hold_lines(&self) {
        self.bars.set_draw_target(ProgressDrawTarget::hidden());
        self.held.borrow_mut().get_or_insert_default();
    }

    /// Logs what `--quiet` has held back.
    pub(crate) fn flush_held_lines(&self) {
        self.held.take().into_iter().flatten().for_each(|(level, logger, line)| self.host.log(level, &logger, &line));
    }

    pub(crate) fn tell_java(&self, news: impl FnOnce() -> News) {
        self.host.java().inspect(|java| java.tell(news()));
    }

    pub(crate) fn set_dialect(&self, request: &Request) {
        let mode = |is_diff| if is_diff { src_dest::Mode::Diff } else { src_dest::Mode::Copy };
        self.src_dest.set(request.src_dest.as_ref().map(|flags| mode(flags.is_diff)));
    }

    pub(crate) fn reset_dialect(&self) {
        self.src_dest.set(None);
    }

    pub(crate) fn is_src_dest(&self) -> bool {
        self.src_dest.get().is_some()
    }

    /// A result that does not reach standard output is a failure.
    pub(crate) fn print(&self, text: &str) -> Result<(), JobError> {
        let printed = self.bars.suspend(|| self.host.try_print(text));
        printed.map_err(|error| JobError::failed(format!("cannot write to standard output: {error}")))
    }

    /// Prints the line of `--json`. `None` if it is not wanted, or if a report on standard output has ended with it.
    pub(crate) fn print_summary(&self, line: Option<&str>) -> Result<(), JobError> {
        self.has_printed_summary.set(true);
        line.map_or(Ok(()), |line| self.print(&format!("{line}\n")))
    }

    /// The line of `--json` for a command that has failed before it became a job.
    pub(crate) fn print_refusal(&self, error: &JobError) {
        let result = Some(&JobResult::Failed(error.clone()));
        let reported = Reported {
            spec: None,
            journal: None,
            result,
            job_id: None,
            started: engine::clock::now(),
            more: Default::default(),
        };
        if !self.has_printed_summary.get() {
            self.print_summary(Some(&reported.summary_line(&Progress::default()))).ok();
        }
    }

    pub(crate) fn print_lines(&self, lines: impl Iterator<Item = io::Result<String>>) -> Result<(), JobError> {
        const BYTES_PER_PRINT: usize = 64 << 10;
        let mut text = String::new();
        for line in lines {
            text.extend([&line?, "\n"]);
            if text.len() > BYTES_PER_PRINT {
                self.print(&std::mem::take(&mut text))?;
            }
        }
        self.print(&text)
    }

    fn log(&self, level: Level, logger: &str, message: &str) {
        self.log_verbatim(level, logger, &escape_controls(message));
    }

    pub fn log_verbatim(&self, level: Level, logger: &str, message: &str) {
        if let Some(held) = &mut *self.held.borrow_mut() {
            if held.len() == MAX_HELD_LINES {
                held.pop_front();
            }
            return held.push_back((level, logger.into(), message.into()));
        }
        self.bars.suspend(|| self.host.log(level, logger, message));
    }

    fn info(&self, logger: &str, message: &str) {
        self.log(Level::Info, logger, message);
    }

    pub fn tell(&self, message: &str) {
        self.info(DISTCP, message);
    }

    pub fn warn(&self, message: &str) {
        self.log(Level::Warn, DISTCP, message);
    }

    pub fn error(&self, error: &JobError) {
        let heading = match error.fault {
            _ if self.is_src_dest() => "Error running job: ",
            Fault::InvalidArguments | Fault::MissingSnapshot => "Invalid arguments: ",
            Fault::DuplicateDestination => "Duplicate files in input path: ",
            _ => "",
        };
        match error.message.as_str() {
            MIRROR_STOPPED => self.tell(MIRROR_STOPPED),
            _ => self.log(Level::Error, DISTCP, &format!("{heading}{error}")),
        }
        self.tell_java(|| News::Failed(error.message.clone()));
    }

    pub fn planned(&self, spec: &JobSpec) {
        let options = &spec.copy.options;
        let mut sources: Vec<String> =
            spec.roots.iter().take(SOURCES_SHOWN).map(|root| root.source.to_string()).collect();
        sources.extend(
            (spec.root_count > SOURCES_SHOWN as u64)
                .then(|| format!("and {} more", spec.root_count - SOURCES_SHOWN as u64)),
        );
        let line = format!(
            "Input Options: DistCpOptions{{atomicCommit={}, syncFolder={}, deleteMissing={}, ignoreFailures={}, \
             overwrite={}, append={}, skipCRC={}, maxMaps={}, sourcePaths=[{}], targetPath={}}}",
            options.placement == Placement::Atomic,
            matches!(options.existing, Existing::Update | Existing::Append),
            options.delete,
            options.ignore_failures,
            options.existing == Existing::Overwrite,
            options.existing == Existing::Append,
            options.verify == Verify::Length,
            spec.copy.tuning.max_containers,
            sources.join(", "),
            spec.target,
        );
        self.info(DISTCP, &line);
        if self.is_src_dest() {
            src_dest::planned(self, spec.copy.tuning.max_containers);
        }
    }

    pub fn submitting(&self, job_id: &str) {
        self.info(SUBMITTER, &format!("Submitting tokens for job: {job_id}"));
    }

    pub fn submitted(&self, id: impl std::fmt::Display, tracking_url: &str) {
        self.info(YARN_CLIENT, &format!("Submitted application {id}"));
        self.info(JOB, &format!("The url to track the job: {tracking_url}"));
        self.tell_java(|| News::TrackingUrl(tracking_url.into()));
    }

    pub fn job_id(&self, job_id: &str) {
        self.info(DISTCP, &format!("DistCp job-id: {job_id}"));
        if let Some(java) = self.host.java() {
            java.tell_job_id(job_id);
        }
    }

    pub fn follow(&'a self, job_id: &str, mode: Mode) -> JobView<'a> {
        self.job_id(job_id);
        self.info(JOB, &format!("Running job: {job_id}"));
        JobView::new(self, job_id, mode)
    }
}
