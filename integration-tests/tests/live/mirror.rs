//! `--mirror` and `--catch-up`.

use integration_tests::content::pattern;
use integration_tests::process::Signal;
use integration_tests::{FAILED, MIB, NOTHING, Outcome, Running, Sandbox, Tool, yarn};
use serde_json::Value;

use crate::open_file::OpenFile;
use crate::support::{await_readable, words};

const EVENTS: &str = "The mirror follows the NameNode's events";
const COMPARISONS: &str = "The mirror compares both sides every 1 s";

struct Mirror<'a> {
    sandbox: &'a Sandbox,
    tool: Tool,
    target: &'a str,
    running: Running,
}

fn tool(sandbox: &Sandbox) -> Tool {
    let settings = ["-Ddfs.replication=1", "-Drdistcp.mirror.interval.seconds=1", "-Drdistcp.worker.lease.ms=4000"];
    Tool::standalone().within(sandbox).args(settings)
}

impl<'a> Mirror<'a> {
    fn start(sandbox: &'a Sandbox, tool: Tool, flags: &str, target: &'a str) -> Self {
        let command = format!("{flags} --mirror --state {{b}}/state -update -delete {{a}}/s {}", sandbox.uri(target));
        Mirror { sandbox, running: tool.spawn(words(&command)), tool, target }
    }

    /// This does not use `--catch-up`, whose full comparison would hide a change that was missed.
    #[track_caller]
    fn await_equal_trees(&mut self) {
        let (source, target) = (self.sandbox.expand("{a}/s"), self.sandbox.uri(self.target));
        let check = Tool::local().args(["--live", "--check", "-update", "-delete", &source, &target]);
        self.running.wait_until("equal trees", || check.run([""; 0]).exit == 0);
    }

    fn catch_up(&self) -> Outcome {
        self.tool.run(words("--catch-up --state {b}/state"))
    }

    fn stop(mut self) -> Outcome {
        self.running.signal(Signal::SIGTERM);
        self.running.wait()
    }

    /// A page of the master, through the ResourceManager's proxy.
    fn page(&self, name: &str) -> String {
        let output = self.running.output();
        let url = output.split_once("The url to track the job: ").unwrap().1.lines().next().unwrap();
        let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
        let response = agent.get(format!("{url}{name}?user.name=alice")).call();
        response.and_then(|mut response| response.body_mut().read_to_string()).unwrap_or_default()
    }
}

fn follows_every_kind_of_change(user: Option<&str>, flags: &str, target: &str, way: &str) {
    let sandbox = Sandbox::new();
    sandbox.fill("a/s", &["d/f=one", "d/e/g=two", "edited=old", "gone=x", "kind=file", "log=start"]);
    let tool = user.into_iter().fold(tool(&sandbox), Tool::user);
    let mut mirror = Mirror::start(&sandbox, tool, flags, target);
    mirror.running.wait_for_output(way);
    mirror.await_equal_trees();

    sandbox.rename("a/s/d", "a/s/moved");
    ["a/s/gone", "a/s/kind"].iter().for_each(|path| sandbox.remove(path));
    sandbox.fill("a/s", &["edited=new", "kind/f=directory", "job/part=1", "job/_SUCCESS="]);
    sandbox.mkdir("a/s/empty");
    let mut log = OpenFile::append_to(&sandbox, "a/s/log");
    log.write(&pattern(MIB, 0));
    await_readable(&sandbox, "a/s/log", MIB / 2);
    mirror.await_equal_trees();
    assert!(sandbox.read(&format!("{target}/log")).len() > MIB / 2);

    log.close();
    mirror.catch_up().success().says("The target has all that the source held");
    let outcome = mirror.stop().exits(143).says("The copy is whole up to");
    assert!(outcome.counter("Paths Renamed") > 0, "{outcome}");
    assert_eq!(sandbox.tree(target), sandbox.tree("a/s"));
    assert_eq!(sandbox.leftovers(target), NOTHING);
}

#[test]
fn events_are_followed_into_hdfs_on_yarn() {
    follows_every_kind_of_change(None, "", "b/t", EVENTS);
}

#[test]
fn events_are_followed_into_a_bucket() {
    follows_every_kind_of_change(None, "--local", "s3/t", EVENTS);
}

#[test]
fn events_are_followed_into_gcs() {
    follows_every_kind_of_change(None, "--local", "gs/t", EVENTS);
}

#[test]
fn events_are_followed_into_azure() {
    follows_every_kind_of_change(None, "--local", "az/t", EVENTS);
}

#[test]
fn an_ordinary_user_compares_at_intervals() {
    follows_every_kind_of_change(Some("alice"), "--local", "b/t", COMPARISONS);
}

#[test]
fn the_same_command_goes_on_after_a_stop_and_after_a_kill() {
    let sandbox = Sandbox::new();
    sandbox.fill("a/s", &["0/f=one"]);
    for (turn, signal) in [Signal::SIGTERM, Signal::SIGKILL, Signal::SIGTERM].into_iter().enumerate() {
        let mut mirror = Mirror::start(&sandbox, tool(&sandbox), "--local", "b/t");
        mirror.running.wait_for_output(EVENTS);
        mirror.await_equal_trees();
        mirror.running.signal(signal);
        let outcome = mirror.running.wait();
        assert_eq!(outcome.output().contains("so everything is compared"), turn == 0, "{outcome}");
        tool(&sandbox).run(words("--catch-up --state {b}/state")).exits(FAILED).says("no mirror is running");
        sandbox.rename(&format!("a/s/{turn}"), &format!("a/s/{}", turn + 1));
    }
    assert_eq!(sandbox.files("b/t"), ["2/f=one"]);
}

#[test]
fn a_source_that_moves_away_stops_the_mirror_and_empties_nothing() {
    let sandbox = Sandbox::new();
    sandbox.fill("a/s", &["f=one"]);
    let mut mirror = Mirror::start(&sandbox, tool(&sandbox), "--local", "b/t");
    mirror.await_equal_trees();
    sandbox.rename("a/s", "a/elsewhere");
    sandbox.mkdir("a/s");
    mirror.running.wait().exits(FAILED).says("the mirror stops, and leaves the target as it is");
    Mirror::start(&sandbox, tool(&sandbox), "--local", "b/t").running.wait().exits(FAILED).says("another directory");
    assert_eq!(sandbox.files("b/t"), ["f=one"]);
}

#[test]
fn a_burst_of_deletes_counts_against_the_cap_before_any_is_made() {
    let sandbox = Sandbox::new();
    sandbox.fill("a/s", &["a=1", "b=2", "c=3", "d=4"]);
    let mut mirror = Mirror::start(&sandbox, tool(&sandbox), "--local --max-delete 2", "b/t");
    mirror.await_equal_trees();
    ["a/s/a", "a/s/b", "a/s/c"].iter().for_each(|path| sandbox.remove(path));
    mirror.running.wait().exits(FAILED).says("--max-delete");
    assert_eq!(sandbox.files("b/t").len(), 4);
}

#[test]
fn a_full_comparison_mends_the_target() {
    let sandbox = Sandbox::new();
    sandbox.fill("a/s", &["edited=one", "removed=two"]);
    let tool = tool(&sandbox).arg("-Drdistcp.mirror.full.comparison.seconds=2");
    let mut mirror = Mirror::start(&sandbox, tool, "--local", "b/t");
    mirror.await_equal_trees();
    sandbox.fill("b/t", &["edited=two", "added=three"]);
    sandbox.remove("b/t/removed");
    mirror.await_equal_trees();
    mirror.stop().says("A full comparison has found");
}

#[test]
fn a_bad_file_is_set_aside_shown_and_tried_again() {
    let sandbox = Sandbox::new();
    sandbox.write_with("a/s/<secret>", "one", &["mode=600"]);
    let mut mirror = Mirror::start(&sandbox, tool(&sandbox).user("alice"), "", "b/t");
    mirror.running.wait_for_output("It has set 1 path aside");
    sandbox.write("a/s/later", "two");
    mirror.running.wait_until("the next file", || sandbox.exists("b/t/later"));
    mirror.catch_up().exits(FAILED).says("/s/<secret> aside").says("Permission denied");
    let status: Value = serde_json::from_str(&mirror.page("status.json")).unwrap();
    assert_eq!((&status["phase"], &status["mirror"]["follows"]), (&"mirroring".into(), &"comparisons".into()));
    assert!(status["mirror"]["set_aside_paths"][0]["path"].as_str().unwrap().ends_with("/s/<secret>"), "{status}");
    assert!(mirror.page("metrics").contains("\nrdistcp_mirror_set_aside 1\n"));
    assert!(mirror.page("").contains("&#60;secret&#62;"));

    sandbox.set("a/s/<secret>", &["mode=644"]);
    mirror.catch_up().success();
    assert_eq!(sandbox.read("b/t/<secret>"), b"one");
    integration_tests::wait_for("the status to tell the lag", || {
        let status: Value = serde_json::from_str(&mirror.page("status.json")).ok()?;
        let status = &status["mirror"];
        (status["set_aside"] == 0 && status["whole_until"].is_string() && status["lag_seconds"].is_number())
            .then_some(())
    });
    assert_eq!(yarn::living_containers(&mirror.running.application_id()).len(), 1);
}

#[test]
fn yarn_replaces_a_killed_master_and_a_second_mirror_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.fill("a/s", &["f=one"]);
    let mut mirror = Mirror::start(&sandbox, tool(&sandbox), "", "b/t");
    mirror.await_equal_trees();
    Mirror::start(&sandbox, tool(&sandbox), "", "b/t").running.wait().exits(FAILED).says("is still running");
    Mirror::start(&sandbox, tool(&sandbox), "--local", "b/u")
        .running
        .wait()
        .exits(FAILED)
        .says("another mirror is running");
    yarn::master(&mirror.running.application_id()).signal(Signal::SIGKILL).unwrap();
    sandbox.rename("a/s/f", "a/s/g");
    mirror.await_equal_trees();
    mirror.stop();
    assert_eq!((sandbox.files("b/t"), sandbox.exists("b/u")), (vec!["g=one".into()], false));
}

#[test]
fn an_empty_stand_in_for_the_source_is_refused_whatever_becomes_of_the_state() {
    let sandbox = Sandbox::new();
    sandbox.fill("a/s", &["f=one"]);
    let mut mirror = Mirror::start(&sandbox, tool(&sandbox), "--local", "b/t");
    mirror.await_equal_trees();
    mirror.stop();
    sandbox.rename("a/s", "a/elsewhere");
    sandbox.mkdir("a/s");
    let run = |flags| Mirror::start(&sandbox, tool(&sandbox), flags, "b/t").running.wait().exits(FAILED);
    run("--local --exclude x").says("is another directory than before");
    sandbox.write("b/state/mirror.json", "{");
    run("--local").says("is another directory than before");
    sandbox.remove("b/state");
    sandbox.mkdir("a/s/lost+found");
    (0..2).for_each(|_| drop(run("--local").says("has no files, and may be another directory")));
    assert_eq!(sandbox.files("b/t"), ["f=one"]);
}

#[test]
fn a_restart_does_not_let_refused_deletes_through() {
    let sandbox = Sandbox::new();
    sandbox.fill("a/s", &["a=1", "b=2", "c=3", "d=4"]);
    let mut mirror = Mirror::start(&sandbox, tool(&sandbox), "--local --max-delete 2", "b/t");
    mirror.await_equal_trees();
    ["a/s/a", "a/s/b"].iter().for_each(|path| sandbox.remove(path));
    mirror.await_equal_trees();
    sandbox.remove("a/s/c");
    mirror.running.wait().exits(FAILED).says("except for the 2 that the mirror had already deleted");
    Mirror::start(&sandbox, tool(&sandbox), "--local --max-delete 2", "b/t").running.wait().exits(FAILED);
    assert_eq!(sandbox.files("b/t"), ["c=3", "d=4"]);
    Mirror::start(&sandbox, tool(&sandbox), "--local --max-delete 3", "b/t").await_equal_trees();
}

#[test]
fn a_share_is_of_the_files_that_the_target_has_now() {
    let sandbox = Sandbox::new();
    sandbox.write("a/s/first", "x");
    let mut mirror = Mirror::start(&sandbox, tool(&sandbox), "--local --max-delete 20%", "b/t");
    mirror.running.wait_until("the first state", || sandbox.exists("b/state/pairs"));
    (0..9).for_each(|number| sandbox.write(&format!("a/s/{number}"), "x"));
    mirror.await_equal_trees();
    sandbox.remove("a/s/first");
    mirror.await_equal_trees();
}

#[test]
fn a_share_holds_for_several_bursts_together() {
    let sandbox = Sandbox::new();
    (0..10).for_each(|number| sandbox.write(&format!("a/s/{number}"), "x"));
    let mut mirror = Mirror::start(&sandbox, tool(&sandbox), "--local --max-delete 50%", "b/t");
    mirror.running.wait_until("the first state", || sandbox.exists("b/state/pairs"));
    (0..5).for_each(|number| sandbox.remove(&format!("a/s/{number}")));
    mirror.await_equal_trees();
    sandbox.remove("a/s/5");
    mirror.running.wait().exits(FAILED).says("6 of the 10 files");
}

#[test]
fn a_marker_waits_for_what_an_open_file_beside_it_holds() {
    let sandbox = Sandbox::new();
    sandbox.write("a/s/d/part", "old");
    let tool = tool(&sandbox).arg("-Drdistcp.mirror.interval.seconds=3600");
    let mut mirror = Mirror::start(&sandbox, tool, "--local", "b/t");
    mirror.await_equal_trees();
    let mut open = OpenFile::append_to(&sandbox, "a/s/d/part");
    open.write(&pattern(MIB, 0));
    await_readable(&sandbox, "a/s/d/part", 3);
    sandbox.write("a/s/d/_SUCCESS", "");
    mirror.running.wait_until("the marker", || sandbox.exists("b/t/d/_SUCCESS"));
    assert!(sandbox.read("b/t/d/part").len() > 3);
    open.close();
}

#[test]
fn a_directory_that_the_target_has_lost_comes_back_whole() {
    let sandbox = Sandbox::new();
    sandbox.fill("a/s", &["d/f=1", "d/e/g=2"]);
    let mut mirror = Mirror::start(&sandbox, tool(&sandbox), "--local", "b/t");
    mirror.await_equal_trees();
    sandbox.remove("b/t/d");
    sandbox.write("a/s/d/e/_SUCCESS", "");
    mirror.await_equal_trees();
}

#[test]
fn a_file_may_take_the_name_of_its_directory_between_two_comparisons() {
    let sandbox = Sandbox::new();
    sandbox.fill("a/s", &["d/f=1", "d/g=2"]);
    let mut mirror = Mirror::start(&sandbox, tool(&sandbox).user("alice"), "--local", "b/t");
    mirror.await_equal_trees();
    mirror.running.signal(Signal::SIGSTOP);
    sandbox.rename("a/s/d/f", "a/s/x");
    sandbox.remove("a/s/d");
    sandbox.rename("a/s/x", "a/s/d");
    mirror.running.signal(Signal::SIGCONT);
    mirror.await_equal_trees();
}

#[test]
#[ignore = "long: waits for most of a minute"]
fn a_mirror_on_yarn_stops_when_its_client_is_killed() {
    let sandbox = Sandbox::new();
    sandbox.fill("a/s", &["f=one"]);
    let mut mirror = Mirror::start(&sandbox, tool(&sandbox), "", "b/t");
    mirror.running.wait_for_output(EVENTS);
    let application = mirror.running.application_id();
    mirror.running.signal(Signal::SIGKILL);
    yarn::await_end(&application);
    assert_eq!(sandbox.leftovers("b/t"), NOTHING);
    Mirror::start(&sandbox, tool(&sandbox), "", "b/t").running.wait_for_output(EVENTS);
}
