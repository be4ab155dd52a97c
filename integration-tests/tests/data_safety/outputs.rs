//! Reports, logs and printed lines reach their reader whole, and cannot be mistaken.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};

use integration_tests::{Job, Outcome, Place, Sandbox, wait_for};
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::sys::stat::Mode;
use nix::unistd::{mkfifo, ttyname};

use crate::support::local;

const LAST_LINE: &str = r#""result":"succeeded""#;

fn copy_with_report(sandbox: &Sandbox, report: &str) -> Outcome {
    sandbox.fill("local/s", &["f=1"]);
    local(sandbox).run(["--report", report, "-overwrite", "file://{local}/s", "file://{local}/t"]).success()
}

/// `pipe` must be non-blocking.
fn await_report(mut pipe: File) {
    let mut bytes = Vec::new();
    wait_for("the report's last line", || {
        let _ = pipe.read_to_end(&mut bytes);
        String::from_utf8_lossy(&bytes).contains(LAST_LINE).then_some(())
    });
    assert_eq!(String::from_utf8_lossy(&bytes).matches(r#""outcome":"copied""#).count(), 1);
}

#[test]
fn a_report_is_written_through_a_link() {
    let sandbox = Sandbox::new();
    sandbox.write("local/reports/old", "old");
    for name in ["old", "new"] {
        sandbox.link(&format!("local/{name}"), &format!("reports/{name}"));
        copy_with_report(&sandbox, name);
        assert!(sandbox.local_dir().join(name).is_symlink());
        assert!(String::from_utf8(sandbox.read(&format!("local/reports/{name}"))).unwrap().contains(LAST_LINE));
    }
}

#[test]
fn a_report_is_written_into_a_fifo() {
    let sandbox = Sandbox::new();
    let path = sandbox.local_dir().join("fifo");
    mkfifo(&path, Mode::S_IRWXU).unwrap();
    let pipe = File::options().read(true).custom_flags(OFlag::O_NONBLOCK.bits()).open(&path).unwrap();
    copy_with_report(&sandbox, "fifo");
    assert!(path.metadata().unwrap().file_type().is_fifo());
    await_report(pipe);
}

/// A terminal of the test's own, so that a job that replaces devices can do no harm.
#[test]
fn a_report_is_written_to_a_device() {
    let (sandbox, terminal) = (Sandbox::new(), nix::pty::openpty(None, None).unwrap());
    fcntl(&terminal.master, FcntlArg::F_SETFL(OFlag::O_NONBLOCK)).unwrap();
    copy_with_report(&sandbox, ttyname(&terminal.slave).unwrap().to_str().unwrap());
    await_report(terminal.master.into());
}

#[test]
fn a_report_named_with_a_dash_goes_to_standard_output() {
    let sandbox = Sandbox::new();
    let outcome = copy_with_report(&sandbox, "-");
    assert!(!sandbox.exists("local/-"));
    let lines: Vec<serde_json::Value> =
        outcome.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let [file, last] = &lines[..] else { panic!("expected two lines from {outcome}") };
    assert!(file["outcome"] == "copied" && last["summary"]["result"] == "succeeded", "{outcome}");
}

#[test]
fn a_plan_or_a_report_that_cannot_be_printed_is_a_failure() {
    let sandbox = Sandbox::new();
    sandbox.fill("local/s", &["f=1"]);
    for flags in ["--dry-run", "--report -"] {
        let outcome = local(&sandbox).run_typed(&format!("{flags} file://{{local}}/s file://{{local}}/t >/dev/full"));
        outcome.exits(25).says("No space left");
    }
}

#[test]
fn control_characters_in_names_are_escaped_and_the_printed_command_works() {
    let (sandbox, source) = (Sandbox::new(), "a/s\n'\u{1b}c");
    sandbox.fill(source, &["one\ntwo=1", "red\u{1b}[31m=2", "secret\r\n=3"]);
    sandbox.set(&format!("{source}/secret\r\n"), &["mode=600"]);
    let mut job = Job::new(&sandbox, Place::Local, "-log {b}/log -v").user("alice");
    job.args.extend([sandbox.uri(source), sandbox.uri("b/t")]);
    let assert_escaped = |outcome: &Outcome, least_records: usize| {
        let log = String::from_utf8(sandbox.read("b/log/part-m-00000")).unwrap();
        let is_record = |line: &str| line.trim_start().starts_with(['F', 'S']) && line.contains("hdfs://");
        assert!(log.lines().count() >= least_records && log.lines().all(is_record), "{log}");
        assert!(!(log + &outcome.output()).contains(['\u{1b}', '\r']), "{outcome}");
    };
    let failed = job.run().exits(25);
    assert_escaped(&failed, 0);
    let forgiven = ["-i", "-log", "{b}/log", "-v", &sandbox.uri(source), "{b}/other"];
    assert_escaped(&local(&sandbox).user("alice").run(forgiven).success(), 3);
    sandbox.set(&format!("{source}/secret\r\n"), &["mode=644"]);
    assert_escaped(&job.follow_advice(&failed).success(), 3);
    assert_eq!(sandbox.files("b/t"), sandbox.files(source));
}
