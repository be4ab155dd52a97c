//! Work goes on inside a large file. On HDFS the ids of blocks show what was sent again, and on S3 the proxy does.

use std::collections::BTreeSet;

use integration_tests::content::pattern;
use integration_tests::process::Signal;
use integration_tests::s3::{Operation, Proxy};
use integration_tests::{Job, MIB, NOTHING, Outcome, Place, Rerun, Running, Sandbox, staging};

const SIDES: [&str; 2] = ["b", "s3"];
/// What is sent in this time before a SIGKILL may be sent again.
const FEW_SECONDS: usize = 5;

/// A copy of the one file `a/s/f` into `t`.
struct LargeCopy {
    sandbox: Sandbox,
    proxy: Proxy,
    job: Job,
    side: &'static str,
    size: Size,
}

/// In MiB. A piece is a block or a part.
#[derive(Clone, Copy)]
struct Size {
    file: usize,
    piece: usize,
    per_second: usize,
}

const SMALL: Size = Size { file: 30, piece: 5, per_second: 8 };

impl LargeCopy {
    fn new(place: Place, side: &'static str, size: Size) -> Self {
        let (sandbox, proxy, Size { file, piece, per_second }) = (Sandbox::new(), Proxy::s3(), size);
        sandbox.write("a/s/f", pattern(file * MIB, 0));
        let job = Job::new(&sandbox, place, &format!("--max-bandwidth={per_second}M -update {{a}}/s {{{side}}}/t"));
        let pieces = ["dfs.blocksize", "fs.s3a.multipart.size", "fs.s3a.multipart.threshold"];
        let job = job.with(proxy.options()).with(pieces.map(|key| format!("-D{key}={piece}m")));
        let job =
            job.with(["-Drdistcp.worker.streams=1"]).with((file < 256).then_some("-Drdistcp.resume.from.bytes=8m"));
        Self { sandbox, proxy, job, side, size }
    }

    /// Returns when this many MiB have arrived in whole pieces.
    fn start(&self, mib: usize) -> Running {
        let mut job = self.job.spawn();
        job.wait_until("enough blocks or parts", || self.hidden_pieces().len() * self.size.piece >= mib);
        job
    }

    /// A copy that SIGTERM has stopped after some pieces.
    fn interrupted(side: &'static str) -> (Self, Outcome) {
        let copy = Self::new(Place::Local, side, SMALL);
        let mut job = copy.start(2 * SMALL.piece);
        job.signal(Signal::SIGTERM);
        let outcome = job.wait().exits(143);
        assert!(kept_bytes(&outcome) >= SMALL.piece * MIB, "{outcome}");
        assert!(!copy.sandbox.exists(&format!("{side}/t/f")) && !copy.sandbox.leftovers(side).is_empty());
        (copy, outcome)
    }

    fn hidden_pieces(&self) -> BTreeSet<u64> {
        if self.side == "s3" {
            let parts = self.proxy.calls().into_iter().filter(|call| call.operation == Operation::UploadPart);
            return parts.map(|call| call.query["partNumber"].parse().unwrap()).collect();
        }
        let blocks = self.sandbox.leftovers("b").into_iter().flat_map(|path| self.sandbox.blocks(&path));
        blocks.filter(|&(_, length)| length as usize == self.size.piece * MIB).map(|(id, _)| id).collect()
    }

    /// Takes the job up again. Returns the bytes that did not cross the wire again.
    fn finish(&self, how: Rerun, earlier: &Outcome) -> usize {
        let (before, length) = (self.hidden_pieces(), self.size.file * MIB);
        self.proxy.take_calls();
        let outcome = self.job.rerun(how, earlier).success();
        let pieces = match self.side {
            "s3" => self.size.file / self.size.piece - self.proxy.count(Operation::UploadPart),
            _ => self.sandbox.blocks("b/t/f").iter().filter(|(id, _)| before.contains(id)).count(),
        };
        assert_eq!(outcome.counter("Files Verified"), 1, "{outcome}");
        assert!(self.sandbox.read(&format!("{}/t/f", self.side)) == self.sandbox.read("a/s/f"), "{outcome}");
        self.assert_nothing_is_kept(earlier);
        // HDFS can also go on within a block.
        let (piece, spared) = (self.size.piece * MIB, length - outcome.counter("Bytes Copied") as usize);
        let slack = if self.side == "s3" { 0 } else { piece };
        assert!((pieces * piece..=pieces * piece + slack).contains(&spared), "{pieces} were kept for {outcome}");
        spared
    }

    #[track_caller]
    fn assert_nothing_is_kept(&self, earlier: &Outcome) {
        assert_eq!(self.sandbox.leftovers(self.side), NOTHING);
        assert_eq!(staging::job_directory(&earlier.job_id()), None);
    }

    /// Sends SIGKILL to all of the job when `mib` have arrived.
    fn assert_little_is_sent_again(&self, mib: usize, how: Rerun) {
        let spared = self.finish(how, &self.start(mib).crash());
        let least = mib - FEW_SECONDS * self.size.per_second - self.size.piece;
        assert!(spared >= least * MIB, "only {spared} bytes were kept of {mib} MiB, on {}", self.side);
    }
}

#[track_caller]
fn kept_bytes(outcome: &Outcome) -> usize {
    let (output, discard) = (outcome.output(), format!("--discard {}", outcome.job_id()));
    let line = output.lines().find(|line| line.contains(&discard));
    let number =
        line.and_then(|line| line.split_once("Kept ")?.1.split_once(" bytes")?.0.replace(',', "").parse().ok());
    number.unwrap_or_else(|| panic!("expected the kept bytes from {outcome}"))
}

#[test]
fn an_interrupted_job_says_what_it_has_kept_and_sends_only_the_rest() {
    for (side, how) in SIDES.into_iter().zip(Rerun::BOTH) {
        let (copy, earlier) = LargeCopy::interrupted(side);
        assert!(copy.finish(how, &earlier) >= kept_bytes(&earlier), "{earlier}");
    }
}

#[test]
fn a_killed_job_sends_again_only_what_it_sent_last() {
    for (side, how) in [("b", Rerun::SameCommand), ("s3", Rerun::ById)] {
        LargeCopy::new(Place::Local, side, Size { file: 40, piece: 5, per_second: 4 })
            .assert_little_is_sent_again(30, how);
    }
}

#[test]
#[ignore = "long: copies 256 MiB slowly, twice"]
fn a_file_of_256_mib_goes_on_by_default_after_client_and_master_are_killed() {
    for (side, how) in SIDES.into_iter().zip(Rerun::BOTH) {
        let size = Size { file: 256, piece: 16, per_second: 12 };
        LargeCopy::new(Place::Yarn, side, size).assert_little_is_sent_again(192, how);
    }
}

#[test]
fn a_source_that_was_rewritten_with_its_old_length_and_time_is_sent_whole() {
    for side in SIDES {
        let (copy, earlier) = LargeCopy::interrupted(side);
        let time = format!("mtime={}", copy.sandbox.status("a/s/f").modification_time);
        copy.sandbox.write_with("a/s/f", pattern(SMALL.file * MIB, 1), &[&time]);
        assert_eq!(copy.finish(Rerun::SameCommand, &earlier), 0);
    }
}

#[test]
fn kept_pieces_of_a_source_that_was_rewritten_in_place_are_found_out() {
    for side in SIDES {
        let (copy, earlier) = LargeCopy::interrupted(side);
        let time = format!("mtime={}", copy.sandbox.status("a/s/f").modification_time);
        copy.sandbox.call("POST", "a/s/f", "TRUNCATE", &[("newlength", "0")]);
        copy.sandbox.append("a/s/f", pattern(SMALL.file * MIB, 1));
        copy.sandbox.set("a/s/f", &[&time]);
        let outcome = copy.job.rerun(Rerun::SameCommand, &earlier).success();
        assert!(copy.sandbox.read(&format!("{side}/t/f")) == pattern(SMALL.file * MIB, 1), "{outcome}");
        copy.assert_nothing_is_kept(&earlier);
    }
}

#[test]
fn kept_blocks_that_somebody_has_removed_or_replaced_are_sent_again() {
    for is_removed in [true, false] {
        let (copy, earlier) = LargeCopy::interrupted("b");
        for path in copy.sandbox.leftovers("b") {
            let other = vec![0; copy.sandbox.status(&path).length as usize];
            copy.sandbox.remove(&path);
            if !is_removed {
                copy.sandbox.write_with(&path, other, &[&format!("blocksize={}", SMALL.piece * MIB)]);
            }
        }
        assert_eq!(copy.finish(Rerun::ById, &earlier), 0);
    }
}

#[test]
fn discarding_a_job_removes_what_it_has_kept() {
    for side in SIDES {
        let (copy, earlier) = LargeCopy::interrupted(side);
        copy.job.generic.run(["--discard", &earlier.job_id()]).success();
        copy.assert_nothing_is_kept(&earlier);
    }
}

#[test]
fn the_next_job_on_the_target_removes_what_it_has_no_use_for() {
    for side in SIDES {
        let ((copy, _), target) = (LargeCopy::interrupted(side), format!("{side}/t"));
        copy.sandbox.write("a/other/g", "other");
        copy.job.generic.run(["--local", "-update", "{a}/other", &copy.sandbox.uri(&target)]).success();
        assert_eq!(copy.sandbox.files(&target), ["g=other"]);
        assert_eq!(copy.sandbox.leftovers(side), NOTHING);
    }
}
