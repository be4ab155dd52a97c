//! What the user sees. Schedulers read these lines, so they keep Apache's wording and loggers.

mod counters;
mod findings;
mod job;
mod src_dest;
mod summary;

use engine::{Existing, Fault, JobError, JobSpec, Request};
use indicatif::{MultiProgress, ProgressDrawTarget};
use yarn_client::proto::ApplicationId;

use crate::{Host, Level};
pub use job::JobView;

const DISTCP: &str = "org.apache.hadoop.tools.DistCp";
const LISTING: &str = "org.apache.hadoop.tools.SimpleCopyListing";
const SUBMITTER: &str = "org.apache.hadoop.mapreduce.JobSubmitter";
const YARN_CLIENT: &str = "org.apache.hadoop.yarn.client.api.impl.YarnClientImpl";
const JOB: &str = "org.apache.hadoop.mapreduce.Job";
const SOURCES_SHOWN: usize = 5;

pub struct Console<'a> {
    pub host: &'a dyn Host,
    /// Hidden unless standard error is a terminal.
    bars: MultiProgress,
    /// Set for the command line of S3DistCp and Jindo DistCp.
    src_dest: Option<src_dest::Mode>,
}

impl<'a> Console<'a> {
    pub fn new(host: &'a dyn Host) -> Self {
        Console { host, bars: MultiProgress::with_draw_target(ProgressDrawTarget::stderr_with_hz(5)), src_dest: None }
    }

    pub fn for_request(host: &'a dyn Host, request: &Request) -> Self {
        let mode = |is_diff| if is_diff { src_dest::Mode::Diff } else { src_dest::Mode::Copy };
        Console { src_dest: request.src_dest.as_ref().map(|flags| mode(flags.is_diff)), ..Console::new(host) }
    }

    fn log(&self, level: Level, logger: &str, message: &str) {
        self.log_verbatim(level, logger, &tame(message));
    }

    fn log_verbatim(&self, level: Level, logger: &str, message: &str) {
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
            _ if self.src_dest.is_some() => "Error running job: ",
            Fault::InvalidArguments => "Invalid arguments: ",
            Fault::DuplicateDestination => "Duplicate files in input path: ",
            _ => "",
        };
        self.log(Level::Error, DISTCP, &format!("{heading}{error}"));
    }

    pub fn planned(&self, spec: &JobSpec) {
        let options = &spec.copy.options;
        let mut sources: Vec<String> =
            spec.roots.iter().take(SOURCES_SHOWN).map(|root| root.source.to_string()).collect();
        sources.extend(
            (spec.roots.len() > SOURCES_SHOWN).then(|| format!("and {} more", spec.roots.len() - SOURCES_SHOWN)),
        );
        let line = format!(
            "Input Options: DistCpOptions{{atomicCommit={}, syncFolder={}, deleteMissing={}, ignoreFailures={}, \
             overwrite={}, append={}, skipCRC={}, maxMaps={}, sourcePaths=[{}], targetPath={}}}",
            options.atomic,
            options.existing == Existing::Update,
            options.delete,
            options.ignore_failures,
            options.existing == Existing::Overwrite,
            options.append,
            options.skip_checksums,
            spec.copy.tuning.max_containers,
            sources.join(", "),
            spec.target,
        );
        self.info(DISTCP, &line);
        if self.src_dest.is_some() {
            src_dest::planned(self, spec.copy.tuning.max_containers);
        }
    }

    pub fn submitting(&self, id: ApplicationId) {
        self.info(SUBMITTER, &format!("Submitting tokens for job: job_{}", id.stem()));
    }

    pub fn submitted(&self, id: ApplicationId, tracking_url: &str) {
        self.info(YARN_CLIENT, &format!("Submitted application {id}"));
        self.info(JOB, &format!("The url to track the job: {tracking_url}"));
    }

    pub fn job_id(&self, job_id: &str) {
        self.info(DISTCP, &format!("DistCp job-id: {job_id}"));
        if let Some(java) = self.host.java() {
            java.tell_job_id(job_id);
        }
    }

    pub fn follow(&self, job_id: &str) -> JobView<'_> {
        self.job_id(job_id);
        self.info(JOB, &format!("Running job: {job_id}"));
        JobView::new(self, job_id)
    }
}

/// File names may hold line ends and escape sequences, which must not pass for our own output.
fn tame(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { c.escape_default().to_string() } else { c.into() }).collect()
}
