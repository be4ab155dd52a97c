//! Random copies in which a process is killed or a host is cut off. The result must be that of an undisturbed run.
//!
//! A seed fixes everything but the timing.

mod case;
mod victim;

use std::collections::BTreeMap;
use std::time::Duration;
use std::{fmt, thread};

use fastrand::Rng;
use hadoop_io::codec::{Codec, Decoder};

use self::case::{Case, MANIFEST};
use self::victim::Victim;
use crate::clouds::{self, Cloud};
use crate::content::label;
use crate::s3::Proxy;
use crate::{Job, Outcome, Place, Rerun, Sandbox, staging, yarn};

/// With these, even a small job is cut into ranges, gets workers and lasts about three seconds.
const SETTINGS: [&str; 11] = [
    "-Ddfs.blocksize=4m",
    "-Dfs.s3a.multipart.size=5m",
    "-Dfs.s3a.multipart.threshold=5m",
    "-Drdistcp.gs.part.size=2m",
    "-Drdistcp.azure.part.size=2m",
    "-Dmapreduce.am.max-attempts=2",
    "-Drdistcp.divide.from.bytes=8m",
    "-Drdistcp.container.work.bytes=4m",
    "-Drdistcp.worker.streams=1",
    "-Drdistcp.worker.lease.ms=4000",
    "-Drdistcp.max.bandwidth=8M",
];
/// How often a round is played until its kill lands. Each try has half the delay of the one before.
const TRIES: u32 = 8;

type Files = BTreeMap<String, String>;

pub struct Round {
    seed: u64,
    case: Case,
    place: Place,
    victim: Victim,
    delay: Duration,
    rerun: Rerun,
}

/// The files of a sandbox, each with the [`label`] of its content.
#[derive(Debug, PartialEq)]
struct State {
    source: Files,
    target: Files,
    /// The contents that are in the backup directory or the trash.
    kept: Vec<String>,
}

impl Round {
    /// A round between HDFS and S3.
    pub fn new(seed: u64, spares_daemons: bool) -> Self {
        Self::drawn(seed, Case::draw, spares_daemons)
    }

    pub fn with_clouds(seed: u64, spares_daemons: bool) -> Self {
        Self::drawn(seed, Case::draw_with_clouds, spares_daemons)
    }

    fn drawn(seed: u64, draw: fn(&mut Rng) -> Case, spares_daemons: bool) -> Self {
        let mut random = Rng::with_seed(seed);
        let case = draw(&mut random);
        let (place, victim) = Victim::draw(&mut random.fork(), &case, spares_daemons);
        // A worker starts late, and leaves early.
        let delay = Duration::from_millis(random.u64(..if victim == Victim::Worker { 700 } else { 3000 }));
        Self { seed, case, place, victim, delay, rerun: Rerun::BOTH[random.usize(..2)] }
    }

    /// It has to be played on the gateway of [`crate::cluster::profiles::Hosts`].
    pub fn with_cut_host(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let (case, victim) = (Case::draw_between("a", "b", &mut random), Victim::draw_host(&mut random));
        let delay = Duration::from_millis(random.u64(..3000));
        Self { seed, case, place: Place::Yarn, victim, delay, rerun: Rerun::ById }
    }

    /// Plays until the kill has landed. Panics at a lost, wrong or stray file.
    pub fn play(&self) {
        // Only through its proxy does each server behave as its cloud does.
        let (s3, others) = (Proxy::s3(), Cloud::BOTH.map(clouds::Proxy::new));
        let routes = Vec::from_iter(s3.options().into_iter().chain(others.iter().map(clouds::Proxy::option)));
        let (old, expected) = self.undisturbed(&routes);
        let mut victim = self.victim;
        for halvings in 0..TRIES {
            if self.disturbed(&routes, victim, self.delay / (1 << halvings), &old, &expected) {
                return;
            }
            // On a busy machine, the master may finish before any worker has started.
            if victim == Victim::Worker && halvings > 0 {
                victim = Victim::AllContainers;
            }
            eprintln!("The job ended before the kill. Again, with half the delay and the victim {victim:?}");
        }
        panic!("the job always ended before the kill");
    }

    /// Runs the job without a fault. Returns the states before and after it.
    fn undisturbed(&self, routes: &[String]) -> (State, State) {
        let sandbox = self.case.populate(self.seed);
        let before = self.state(&sandbox);
        self.job(&sandbox, routes, Place::Local).with(["-Drdistcp.max.bandwidth=off"]).run().success();
        (before, self.state(&sandbox))
    }

    /// Returns whether the victim was still there to be killed.
    fn disturbed(&self, routes: &[String], victim: Victim, delay: Duration, old: &State, expected: &State) -> bool {
        let sandbox = self.case.populate(self.seed);
        let job = self.job(&sandbox, routes, self.place);
        let mut running = job.spawn();
        let id = running.job_id();
        victim.await_start(&mut running);
        thread::sleep(delay);
        let has_landed = victim.kill(&mut running);
        let mut outcome = running.wait();
        outcome.application_id().inspect(|application| yarn::await_end(application));

        assert!(outcome.exit == 0 || has_landed && !victim.is_survived(), "the job did not recover: {outcome}");
        if outcome.exit != 0 {
            let now = self.state(&sandbox);
            self.assert_old_or_new(&now, old, expected, &outcome);
            // The client may have been killed when the job was over. The same command would then be a new job.
            if staging::job_directory(&id).is_some() {
                outcome = job.rerun(self.rerun, &outcome).success();
            }
        }

        let now = self.state(&sandbox);
        assert_eq!(now.target, expected.target, "the target after {outcome}");
        assert_eq!(now.source, expected.source, "the source after {outcome}");
        if self.case.args.iter().any(|arg| arg == "--keep-attributes") && self.case.from == "a" {
            self.assert_attributes_are_stored(&sandbox, &outcome);
        }
        // A file that is copied twice may be backed up twice, so further backups are allowed.
        assert!(expected.kept.iter().all(|file| now.kept.contains(file)), "a backup is missing after {outcome}");
        assert_eq!(sandbox.leftovers(self.case.to), [""; 0], "left behind by {outcome}");
        assert_eq!(staging::job_directory(&id), None, "left behind by {outcome}");
        has_landed
    }

    /// Every file that the job has copied must have its attributes in the bucket.
    fn assert_attributes_are_stored(&self, sandbox: &Sandbox, outcome: &Outcome) {
        let target = format!("{}/t", self.case.to);
        for name in files(sandbox, &target).keys().filter(|name| !name.ends_with(".extra") && *name != "d0/g0") {
            let is_stored =
                sandbox.headers(&format!("{target}/{name}")).values().any(|value| value.contains("&mode=644"));
            let is_own = sandbox.exists(&format!("a/s/{name}")) || sandbox.exists(&format!("a/{name}"));
            let is_copy = || {
                sandbox.read(&format!("{target}/{name}"))
                    == sandbox.read(&format!("a/s/{}", name.trim_start_matches("s/")))
            };
            assert!(is_stored || !is_own || !is_copy(), "{name} has no attributes after {outcome}");
        }
    }

    fn assert_old_or_new(&self, now: &State, old: &State, new: &State, outcome: &Outcome) {
        for (name, content) in now.target.iter().filter(|(name, _)| !name.contains(".distcp.")) {
            let is_whole = [old, new].iter().any(|state| state.target.get(name) == Some(content));
            assert!(is_whole || self.case.writes_in_place(), "{name} is neither old nor new after {outcome}");
        }
        for name in old.target.keys().filter(|name| new.target.contains_key(*name)) {
            assert!(now.target.contains_key(name) || self.case.frees_names(), "{name} is lost after {outcome}");
        }
    }

    fn job(&self, sandbox: &Sandbox, routes: &[String], place: Place) -> Job {
        let job = Job::new(sandbox, place, &self.case.args.join(" ")).with(routes).with(SETTINGS);
        job.with(self.case.settings.iter().map(|setting| sandbox.expand(setting)))
    }

    fn state(&self, sandbox: &Sandbox) -> State {
        let Case { from, to, .. } = self.case;
        let kept = ["kept", "homes"].into_iter().flat_map(|name| files(sandbox, &format!("{to}/{name}")).into_values());
        State {
            source: files(sandbox, &format!("{from}/s")),
            target: files(sandbox, &format!("{to}/t")),
            kept: kept.collect(),
        }
    }
}

impl fmt::Display for Round {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { seed, case, place, victim, delay, rerun } = self;
        let command = [&case.settings[..], &case.args].concat().join(" ");
        write!(f, "Seed {seed}: {place:?}, kill {victim:?} after {delay:?}, then {rerun:?}: {command}")
    }
}

/// A compressed file is labelled by its plain content. A manifest names its sandbox, so only its lines are counted.
fn files(sandbox: &Sandbox, directory: &str) -> Files {
    let mut tree = if sandbox.exists(directory) { sandbox.tree(directory) } else { Files::new() };
    tree.retain(|_, content| content != "dir");
    for (name, content) in &mut tree {
        let unpacked =
            Codec::of_name(name).and_then(|(codec, _)| unpack(codec, &sandbox.read(&format!("{directory}/{name}"))));
        if let Some(plain) = unpacked {
            let lines = || plain.iter().filter(|&&byte| byte == b'\n').count();
            *content = if name == MANIFEST { format!("{} lines", lines()) } else { label(&plain) };
        }
    }
    tree
}

fn unpack(codec: Codec, mut packed: &[u8]) -> Option<Vec<u8>> {
    let (mut decoder, mut plain) = (Decoder::new(codec), Vec::new());
    loop {
        let before = plain.len();
        decoder.decode(&mut packed, &mut plain).ok()?;
        if packed.is_empty() && plain.len() == before {
            return decoder.finish().ok().map(|()| plain);
        }
    }
}
