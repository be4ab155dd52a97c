//! What schedulers and people read.

use std::process::Command;

use integration_tests::{Sandbox, Tool, paths};

#[test]
fn the_lines_that_schedulers_read_come_in_apaches_order() {
    let sandbox = Sandbox::new();
    sandbox.write("a/s/f", "one");
    for (tool, target) in [(Tool::jar(), "{b}/t"), (Tool::standalone(), "{b}/u")] {
        let outcome = tool.within(&sandbox).run(["{a}/s", target]).success();
        let application = outcome.application_id().unwrap();
        let job = application.replace("application", "job");
        let mut rest = outcome.stderr.as_str();
        for line in [
            "INFO tools.DistCp: Input Options: DistCpOptions{atomicCommit=false".to_owned(),
            format!("INFO mapreduce.JobSubmitter: Submitting tokens for job: {job}\n"),
            format!("INFO impl.YarnClientImpl: Submitted application {application}\n"),
            "INFO mapreduce.Job: The url to track the job: http".to_owned(),
            format!("INFO tools.DistCp: DistCp job-id: {job}\n"),
            format!("INFO mapreduce.Job: Running job: {job}\n"),
            "INFO mapreduce.Job:  map 100% reduce 0%\n".to_owned(),
            format!("INFO mapreduce.Job: Job {job} completed successfully\n"),
            "\n\tDistCp Counters\n".to_owned(),
            "\t\tFiles Copied=1\n".to_owned(),
        ] {
            rest = rest.split_once(&line).unwrap_or_else(|| panic!("{line:?} is missing or early in {outcome}")).1;
        }
        assert_eq!(outcome.stdout, "");
    }
}

#[test]
fn a_terminal_gets_a_bar_and_hears_of_the_ceiling() {
    let sandbox = Sandbox::new();
    sandbox.write("local/s/f", vec![7; 9 << 20]);
    let terminal =
        nix::pty::openpty(&nix::pty::Winsize { ws_row: 24, ws_col: 120, ws_xpixel: 0, ws_ypixel: 0 }, None).unwrap();
    let mut command = Command::new(paths::dist().join("rdistcp"));
    command.env_clear().env("TERM", "xterm").current_dir(sandbox.local_dir()).args([
        "-m",
        "2",
        "-bandwidth",
        "1.5",
        "s",
        "t",
    ]);
    let mut child = command.stderr(terminal.slave).spawn().unwrap();
    drop(command);
    let mut screen = Vec::new();
    // A terminal reports its end as an error.
    std::io::copy(&mut std::fs::File::from(terminal.master), &mut screen).ok();
    let screen = String::from_utf8(screen).unwrap();
    assert!(child.wait().unwrap().success(), "{screen}");
    for text in ["0/1 files", "/9.00 MiB", "MiB/s", " left", "bandwidth ceiling of 3.0 MiB/s"] {
        assert!(screen.contains(text), "{text} is missing in {screen}");
    }
    assert!(!screen.contains("map 0%"));
    assert_eq!(sandbox.read("local/t/f"), sandbox.read("local/s/f"));
}

#[test]
fn help_and_version_go_to_standard_output() {
    for tool in [Tool::jar(), Tool::standalone()] {
        assert!(tool.run(["--help"]).success().stdout.contains("Examples"));
        assert_eq!(tool.run(["--version"]).success().stdout, concat!("rdistcp ", env!("CARGO_PKG_VERSION"), "\n"));
    }
}
