//! Writers commit to the source while it is copied.

use std::fs;
use std::thread::sleep;
use std::time::Duration;

use integration_tests::content::pattern;
use integration_tests::process::Signal;
use integration_tests::{Job, NOTHING, Place, Rerun, Sandbox, tables};

use crate::support::{copy, move_away, read, tool, write};

#[test]
fn no_read_of_the_target_fails_while_the_copy_is_killed_and_resumed() {
    let sandbox = Sandbox::new();
    write(&sandbox, "s", "commit 0");
    copy(&sandbox, "-update", "s", "t").success();
    let mut reader = tables::reader().unwrap().within(&sandbox).spawn(["watch", "{local}/t"]);
    let mut writer = tables::writer().unwrap().within(&sandbox).spawn(["busy", "{local}/s"]);
    reader.wait_for_output("delta has 8 rows");
    writer.wait_for_output("committed 1");
    let command = ["--local", "--tables", "-update", "file://{local}/s", "file://{local}/t"];
    let mut kills = 0;
    while kills < 15 || reader.output().lines().count() < 12 {
        assert!(!reader.has_ended() && !writer.has_ended(), "{}\n{}", reader.output(), writer.output());
        let mut job = tool(&sandbox).spawn(command);
        sleep(Duration::from_millis(fastrand::u64(..400)));
        kills += u32::from(job.kill());
        if fastrand::bool() {
            tool(&sandbox).run(command).success();
        }
    }
    fs::write(sandbox.local_dir().join("s.stop"), "").unwrap();
    writer.wait().success();
    tool(&sandbox).run(command).success();
    fs::write(sandbox.local_dir().join("t.stop"), "").unwrap();
    reader.wait().success();
    copy(&sandbox, "-update -delete", "s", "t").success();
    copy(&sandbox, "--check -update -delete", "s", "t").success();
    assert_eq!(sandbox.leftovers("local/t"), NOTHING);
}

#[test]
fn a_mirror_publishes_each_version_that_the_events_tell_of() {
    let sandbox = Sandbox::new();
    let upload =
        || tool(&sandbox).run(["--local", "--tables", "-update", "-delete", "file://{local}/s", "{a}/s"]).success();
    sandbox.write("a/s/plain", "one");
    let mut mirror =
        tool(&sandbox).spawn(["--tables", "--mirror", "--state", "{b}/state", "-update", "-delete", "{a}/s", "{b}/t"]);
    mirror.wait_until("the first copy", || sandbox.exists("b/t/plain"));
    for (change, versions) in [("commit 0", ["1", "0"]), ("maintain 8", ["4", "4"])] {
        write(&sandbox, "s", change);
        upload();
        mirror.wait_for_output(&format!("t/db/iceberg is at version {}", versions[0]));
        mirror.wait_for_output(&format!("t/db/delta is at version {}", versions[1]));
    }
    tool(&sandbox).run(["--catch-up", "--state", "{b}/state"]).success();
    mirror.signal(Signal::SIGTERM);
    mirror.wait().never_says("still points");
    tool(&sandbox).run(["--local", "--tables", "--check", "-update", "-delete", "{a}/s", "{b}/t"]).success();
    tool(&sandbox).run(["--local", "--tables", "-update", "{b}/t", "file://{local}/t"]).success();
    let rows = read(&sandbox, "s", "rows");
    move_away(&sandbox, "s");
    assert_eq!(read(&sandbox, "t", "rows"), rows);
}

#[test]
fn a_job_on_yarn_that_has_crashed_among_the_data_is_resumed_by_its_id() {
    let sandbox = Sandbox::new();
    write(&sandbox, "s", "history");
    tool(&sandbox).run(["--local", "--tables", "-update", "file://{local}/s", "{a}/s"]).success();
    sandbox.write("a/s/db/delta/large.parquet", pattern(12 << 20, 0));
    let job = Job::new(&sandbox, Place::Yarn, "--tables --max-bandwidth=2M -p {a}/s {b}/t");
    let mut running = job.spawn();
    running.wait_until("a table's data", || {
        sandbox.exists("b/t/db/delta") && !sandbox.leftovers("b/t/db/delta").is_empty()
    });
    let crashed = running.crash();
    assert!(sandbox.files("b/t/db/delta/_delta_log").is_empty());
    job.rerun(Rerun::ById, &crashed).success().says("Tables found: 3.");
    tool(&sandbox).run(["--local", "--tables", "--check", "-p", "-update", "-delete", "{a}/s", "{b}/t"]).success();
    assert_eq!(sandbox.leftovers("b/t"), NOTHING);
}
