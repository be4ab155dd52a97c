//! A job that has failed, ready to be resumed.

use integration_tests::cluster::Hdfs;
use integration_tests::webhdfs::Kind;
use integration_tests::{Gateway, Job, NOTHING, Outcome, Place, Sandbox, staging};

pub const CONTINUING: &str = "Continuing the unfinished job";

/// A job that has copied `done`, `edited` and `z/gone`, and failed on `z/secret`, which can now be read.
pub struct FailedJob {
    pub sandbox: Sandbox,
    pub job: Job,
    pub outcome: Outcome,
    _gateway: Gateway,
}

impl FailedJob {
    /// It runs as alice, reads `{a}/s` through a gateway, and stages in `a/staging`.
    #[track_caller]
    pub fn new(place: Place, args: &str) -> Self {
        let (sandbox, gateway) = (Sandbox::new(), Gateway::plain(Hdfs::A));
        sandbox.fill("a/s", &["done=1", "edited=old", "z/gone=2", "z/secret=3"]);
        sandbox.set("a/s/z/secret", &["mode=600"]);
        let staging = sandbox.expand("-Dyarn.app.mapreduce.am.staging-dir={root}/staging");
        let job = Job::new(&sandbox, place, &args.replace("{a}/s", &gateway.uri("{root}/s"))).user("alice");
        let job = job.with([&staging, "-Dmapreduce.client.submit.file.replication=1"]);
        // A failure stops the files that are in transit, so it has to wait for them.
        gateway.hold_reads_of("/secret");
        let mut running = job.spawn();
        running.wait_until("three copies", || count_copies(&sandbox) == 3 && gateway.is_holding());
        gateway.release();
        let outcome = running.wait().exits(if args.contains("--src") { 1 } else { 25 }).says("s/z/secret");
        assert_eq!(outcome.counter("Files Copied").max(outcome.counter("FILES_COPIED")), 3, "{outcome}");
        sandbox.set("a/s/z/secret", &["mode=644"]);
        Self { sandbox, job, outcome, _gateway: gateway }
    }

    /// Another command line with the same generic options.
    pub fn run(&self, args: &str) -> Outcome {
        self.job.generic.run(args.split(' '))
    }

    /// The job's directory in the sandbox, while it is there.
    pub fn directory(&self) -> Option<String> {
        let (parent, id) = ("a/staging/alice/.staging", self.outcome.job_id());
        let entry = self.sandbox.list(parent).into_iter().find(|entry| staging::is_job_directory(&entry.name, &id))?;
        Some(format!("{parent}/{}", entry.name))
    }

    #[track_caller]
    pub fn assert_no_job_directory(&self) {
        let names = self.sandbox.list("a/staging/alice/.staging").into_iter().map(|entry| entry.name);
        assert_eq!(names.collect::<Vec<_>>(), NOTHING);
    }
}

/// Counts the finished copies anywhere on `b` and `s3`, also in an atomic job's hidden directory.
fn count_copies(sandbox: &Sandbox) -> usize {
    let is_copy = |name: &str| ["done", "edited", "gone"].iter().any(|copy| name.ends_with(copy));
    let (mut directories, mut count) =
        (vec!["b".to_string()], sandbox.keys("s3").iter().filter(|key| is_copy(key)).count());
    while let Some(directory) = directories.pop() {
        let (hdfs, path) = sandbox.locate(&directory);
        for entry in hdfs.list(&path).unwrap_or_default() {
            count += usize::from(is_copy(&entry.name));
            directories.extend((entry.kind == Kind::Directory).then(|| format!("{directory}/{}", entry.name)));
        }
    }
    count
}
