//! Random copies in which a random process of the job is killed. A seed fixes everything but the timing.

use std::collections::BTreeMap;
use std::thread;
use std::time::Duration;

use fastrand::Rng;

use crate::content::pattern;
use crate::process::Signal;
use crate::s3::Proxy;
use crate::{Cluster, OrPanic, Running, Sandbox, Tool, wait_for, yarn};

const MIB: usize = 1 << 20;
/// They divide and spread even these small jobs, and make them last about four seconds.
const SETTINGS: [&str; 8] = [
    "-Ddfs.replication=1",
    "-Ddfs.blocksize=4m",
    "-Dfs.s3a.multipart.size=5m",
    "-Drdistcp.divide.from.bytes=11m",
    "-Drdistcp.container.work.bytes=8m",
    "-Drdistcp.worker.streams=1",
    "-Drdistcp.worker.lease.ms=8000",
    "-Drdistcp.max.bandwidth=8M",
];

type Files = BTreeMap<String, String>;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Job {
    /// `-update -delete`
    Mirror,
    Overwrite,
    /// `--deleteOnSuccess`
    Move,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Victim {
    /// The one process of a job with `--local`.
    Local,
    Client,
    Master,
    Worker,
    AllContainers,
}

#[derive(Debug)]
pub struct Round {
    seed: u64,
    job: Job,
    from: &'static str,
    to: &'static str,
    victim: Victim,
    delay: Duration,
}

impl Round {
    pub fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let victims = [Victim::Local, Victim::Client, Victim::Master, Victim::Worker, Victim::AllContainers];
        let (from, to) = (if random.bool() { "a" } else { "s3" }, if random.bool() { "b" } else { "s3-b" });
        // The victim and the job run through all their pairs in fifteen rounds.
        let victim = victims[(seed % 5) as usize];
        let longest_delay_ms = match (victim, from, to) {
            // A worker starts late, and leaves early.
            (Victim::Worker, ..) => 700,
            // No ceiling slows a copy on the server.
            (_, "s3", "s3-b") => 300,
            _ => 3000,
        };
        Self {
            seed,
            job: [Job::Mirror, Job::Overwrite, Job::Move][(seed % 3) as usize],
            victim,
            from,
            to,
            delay: Duration::from_millis(random.u64(..longest_delay_ms)),
        }
    }

    /// Panics at a lost, wrong or stray file. Returns whether the victim was still there to be killed.
    pub fn play(&self) -> bool {
        // Only through the proxy can uploads be listed by prefix, as on S3.
        let (sandbox, proxy) = (Sandbox::new(), Proxy::s3());
        let (source, target) = (format!("{}/s", self.from), format!("{}/t", self.to));
        self.populate(&sandbox, &source, &target);
        let (originals, old) = (files(&sandbox, &source), files(&sandbox, &target));
        let tool = self.command(&sandbox, &proxy);

        let mut job = tool.spawn([""; 0]);
        let application = (self.victim != Victim::Local).then(|| job.application_id());
        let has_killed = self.strike(&mut job, application.as_deref());
        let outcome = job.wait();
        if let Some(id) = &application {
            await_end(id);
        }

        let (left, now) = (files(&sandbox, &source), files(&sandbox, &target));
        for (name, content) in &originals {
            let is_copied = now.get(name) == Some(content);
            assert!(is_copied || now.get(name) == old.get(name), "{name} is neither old nor new after {outcome}");
            assert!(is_copied || left.get(name) == Some(content), "{name} is lost after {outcome}");
        }
        let survives = matches!(self.victim, Victim::Master | Victim::Worker | Victim::AllContainers);
        assert!(outcome.exit == 0 || !survives, "the job did not recover: {outcome}");
        // With no source left, a move would fail for having nothing to do.
        let outcome = if outcome.exit == 0 || left.is_empty() { outcome } else { tool.run([""; 0]).success() };

        let mut expected = if self.job == Job::Mirror { Files::new() } else { old };
        expected.extend(originals.clone());
        assert_eq!(files(&sandbox, &target), expected, "the target after {outcome}");
        let sources = if self.job == Job::Move { Files::new() } else { originals };
        assert_eq!(files(&sandbox, &source), sources, "the source after {outcome}");
        assert_eq!(sandbox.pending_uploads("s3-b"), [""; 0], "unfinished uploads after {outcome}");
        has_killed
    }

    /// Three large files and some small ones. The target has older forms of some, and files of its own.
    fn populate(&self, sandbox: &Sandbox, source: &str, target: &str) {
        let mut random = Rng::with_seed(!self.seed);
        for n in 0..random.usize(10..30) {
            let length = if n < 3 { random.usize((11 - n) * MIB..13 * MIB) } else { random.usize(..20_000) };
            let name = format!("d{}/f{n}", random.u8(..4));
            sandbox.write(&format!("{source}/{name}"), pattern(length, n));
            match random.u8(..5) {
                0 => sandbox.write(&format!("{target}/{name}"), pattern(length % 1000 + 20_000, n + 1)),
                1 => sandbox.write(&format!("{target}/{name}.extra"), "extra"),
                _ => {}
            }
        }
    }

    fn command(&self, sandbox: &Sandbox, proxy: &Proxy) -> Tool {
        let [from, to] = [format!("{{{}}}/s", self.from), format!("{{{}}}/t", self.to)].map(|uri| sandbox.expand(&uri));
        let tool = if self.victim == Victim::Local { Tool::local() } else { Tool::standalone() };
        let tool = tool.within(sandbox).args(proxy.options()).args(SETTINGS);
        // A job has to last until its worker has started.
        let slower = ["-Drdistcp.max.bandwidth=4M", "-Drdistcp.s3.copy.on.server=false"];
        let tool = if self.victim == Victim::Worker { tool.args(slower) } else { tool };
        match self.job {
            Job::Mirror => tool.args(["-update", "-delete", &from, &to]),
            Job::Overwrite => tool.args(["-overwrite", &from, &to]),
            Job::Move => tool.args(["--src", &from, "--dest", &to, "--deleteOnSuccess"]),
        }
    }

    /// The delay counts from the victim's start.
    fn strike(&self, job: &mut Running, application: Option<&str>) -> bool {
        let living = || {
            let all = application.map(|id| yarn::containers(&Cluster::attach().or_panic(), id));
            all.into_iter().flatten().filter(|container| container.pid().is_some()).collect::<Vec<_>>()
        };
        let is_meant = |container: &yarn::Container| match self.victim {
            Victim::Master => container.is_master(),
            Victim::Worker => !container.is_master(),
            _ => true,
        };
        if application.is_some() {
            wait_for("the victim", || (job.has_ended() || living().iter().any(is_meant)).then_some(()));
        }
        thread::sleep(self.delay);
        if matches!(self.victim, Victim::Local | Victim::Client) {
            return job.kill();
        }
        let count = if self.victim == Victim::AllContainers { usize::MAX } else { 1 };
        let victims = living().into_iter().filter(is_meant).take(count);
        victims.filter(|container| container.signal(Signal::SIGKILL).is_ok()).count() > 0
    }
}

fn await_end(application: &str) {
    yarn::ended_application(application).or_panic();
    let containers = yarn::containers(&Cluster::attach().or_panic(), application);
    wait_for("the containers to end", || containers.iter().all(|container| container.pid().is_none()).then_some(()));
}

fn files(sandbox: &Sandbox, directory: &str) -> Files {
    let mut tree = if sandbox.exists(directory) { sandbox.tree(directory) } else { Files::new() };
    tree.retain(|_, content| content != "dir");
    tree
}
