//! `--jobs` and `--status`.

use std::os::unix::fs::MetadataExt;

use integration_tests::content::pattern;
use integration_tests::{Sandbox, Tool, paths, wait_for, yarn};
use serde_json::Value;

/// With a staging and a history that no other test shares.
fn isolated(tool: Tool, sandbox: &Sandbox) -> Tool {
    let staging = sandbox.expand("-Dyarn.app.mapreduce.am.staging-dir={root}/staging");
    tool.within(sandbox).env("XDG_STATE_HOME", sandbox.local_dir().join("state")).arg(staging)
}

fn record(tool: &Tool, id: &str) -> Value {
    serde_json::from_str(&tool.run(["--status", id, "--json"]).success().stdout).unwrap()
}

#[test]
fn every_job_is_listed_and_shown_to_its_user_alone() {
    let sandbox = Sandbox::new();
    sandbox.fill("a", &["s/f=one", "s/<locked>=two", "staging/.keep="]);
    sandbox.set("a/s/<locked>", &["mode=600"]);
    ["b", "a/staging"].iter().for_each(|path| sandbox.set(path, &["mode=777"]));
    let (alice, jar) =
        (isolated(Tool::standalone(), &sandbox).user("alice"), isolated(Tool::jar(), &sandbox).user("alice"));
    let on_yarn =
        alice.run(["--src", "{a}/s", "--dest", "{b}/t", "--ignore", "--s3Secret", "hush-hush"]).success().job_id();
    let local = alice.run(["--local", "--report", "page.html", "{a}/s", "{b}/u"]).exits(25).job_id();
    alice.run(["{a}/none", "{b}/u"]).exits(255);

    let table = jar.run(["--jobs"]).success().stdout;
    let rows: Vec<_> = table.lines().skip(1).collect();
    assert!(rows.len() == 3 && rows[0].contains("/none -> ") && rows[0].contains(" failed "), "{table}");
    assert!(rows[1].starts_with(&local) && rows[2].starts_with(&on_yarn) && rows[2].contains(" succeeded "), "{table}");
    let shown = alice.run(["--status", &on_yarn.replace("job", "application"), "--report", "later.html"]).success();
    let shown = shown
        .says(&sandbox.expand("Source:   {a}/s\nTarget:   {b}/t"))
        .says(&sandbox.expand("Failed:   {a}/s/<locked>: "));
    shown.says("--ignore").never_says("hush");
    let json = record(&alice, &on_yarn);
    assert!(
        json["copied"]["bytes"] == 3 && json["failed"]["files"] == 1 && json["throughput"][0].is_object(),
        "{json}"
    );
    for (page, headline) in [("page", ">Failed<"), ("later", ">Succeeded, with failures<")] {
        let page = String::from_utf8(sandbox.read(&format!("local/{page}.html"))).unwrap();
        assert!(page.contains(headline) && page.contains("&#60;locked&#62;") && !page.contains("refresh"), "{page}");
    }

    let bob = alice.clone().user("bob");
    assert_eq!(bob.run(["--jobs"]).success().stdout.lines().count(), 1);
    [&on_yarn, &local].iter().for_each(|id| drop(bob.run(["--status", id]).exits(255).says("no record")));
    assert_eq!(sandbox.status("a/staging/alice/.rdistcp/history").permission, "700");
    assert_eq!(sandbox.local_dir().join("state/rdistcp").metadata().unwrap().mode() & 0o777, 0o700);
}

#[test]
fn a_running_job_shows_its_progress_and_a_dead_one_is_not_called_running() {
    let sandbox = Sandbox::new();
    sandbox.write("a/s/large", pattern(9 << 20, 0));
    let tool = isolated(Tool::standalone(), &sandbox).arg("-Dmapreduce.am.max-attempts=1");
    for place in ["-Drdistcp.local=false", "--local"] {
        let mut job = tool.spawn([place, "--max-bandwidth=200K", "-overwrite", "{a}/s", "{b}/t"]);
        let id = job.job_id();
        job.wait_until("recorded progress", || {
            let shown = tool.run(["--status", &id, "--json"]).stdout;
            serde_json::from_str::<Value>(&shown)
                .is_ok_and(|it| it["done"]["bytes"].as_u64() > Some(0) && it["phase"] == "copying")
        });
        tool.run(["--status", &id]).says("Result:   running").says("Phase:    Copying");
        job.crash();
        assert_eq!(record(&tool, &id)["result"], "unfinished");
    }
}

#[test]
fn a_master_records_the_end_of_a_detached_job() {
    let sandbox = Sandbox::new();
    sandbox.fill("a/s", &["f=one"]);
    let tool = isolated(Tool::standalone(), &sandbox);
    let outcome = tool.run(["--json", "-async", "{a}/s", "{b}/t"]).success();
    let summary = &serde_json::from_str::<Value>(&outcome.stdout).unwrap()["summary"];
    assert_eq!(summary["result"], "unfinished");
    yarn::await_end(&outcome.application_id().unwrap());
    wait_for("the result", || (record(&tool, summary["job"].as_str().unwrap())["result"] == "succeeded").then_some(()));
}

#[test]
fn the_newest_thousand_are_kept_and_version_1_is_read() {
    let sandbox = Sandbox::new();
    let stored = std::fs::read_to_string(paths::fixture("history/version-1.json")).unwrap();
    let path = |number: u32| format!("local/state/rdistcp/history/job_local{number}_0001.json");
    (0..1003).for_each(|number| sandbox.write(&path(number), &stored));
    std::fs::File::open(sandbox.local_dir().join(&path(7)["local/".len()..]))
        .unwrap()
        .set_modified(std::time::UNIX_EPOCH)
        .unwrap();
    sandbox.write(&path(1002), stored.replacen("\"version\":1", "\"version\":2", 1));
    sandbox.fill("local/s", &["f=one"]);
    let tool = isolated(Tool::local(), &sandbox).user("alice");
    let id = tool.run(["file://{local}/s", "file://{local}/t"]).success().job_id();
    assert_eq!(sandbox.tree("local/state/rdistcp/history").len(), 1000);
    assert!(!sandbox.exists(&path(7)) && record(&tool, &id)["result"] == "succeeded");
    assert_eq!(record(&tool, "job_local1000_0001"), serde_json::from_str::<Value>(&stored).unwrap());
    tool.run(["--status", "job_local1002_0001"]).exits(25).says("later release");
    assert_eq!(tool.run(["--jobs"]).success().says("later release").stdout.lines().count(), 1000);
}
