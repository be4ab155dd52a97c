//! Today's build opens what the released one has stored. `fixtures/README.md` says where each file comes from.

use std::fs::{self, File, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;

use flate2::Compression;
use flate2::write::GzEncoder;
use hadoop_io::listing::Reader;
use integration_tests::cluster::{HOST, RESOURCE_MANAGER_WEB_PORT};
use integration_tests::content::pattern;
use integration_tests::s3::{Fault, Operation, Proxy};
use integration_tests::{Job, MIB, NOTHING, Place, Sandbox, Tool, paths, process, wait_for, yarn};
use serde_json::Value;

/// The files that the report, the manifest and the listing were made of.
const SOURCES: [&str; 3] = ["d/copied=one", "same=two", "secret=three"];

fn fixture(sandbox: &Sandbox, name: &str) -> String {
    sandbox.expand(&fs::read_to_string(paths::fixture("eb786f4").join(name)).unwrap())
}

fn write_tree(sandbox: &Sandbox, directory: &str, lines: &str) {
    for line in lines.lines() {
        match line.strip_suffix('/') {
            Some(path) => sandbox.mkdir(&format!("{directory}/{path}")),
            None => sandbox.fill(directory, &[line]),
        }
    }
}

#[test]
fn a_job_is_retried_from_its_report() {
    let sandbox = Sandbox::new();
    sandbox.fill("a/s", &SOURCES);
    sandbox.fill("b/t", &SOURCES[..2]);
    sandbox.write("local/report", fixture(&sandbox, "report.jsonl"));
    let outcome = Job::new(&sandbox, Place::Local, "--retry-from report -update {a}/s {b}/t").run().success();
    assert_eq!([outcome.counter("Files Copied"), outcome.counter("Files Skipped")], [1, 2], "{outcome}");
    assert_eq!(sandbox.files("b/t"), SOURCES);
}

#[test]
fn a_manifest_without_times_skips_by_name_and_length() {
    let (sandbox, mut manifest) = (Sandbox::new(), GzEncoder::new(Vec::new(), Compression::fast()));
    manifest.write_all(fixture(&sandbox, "manifest.jsonl").as_bytes()).unwrap();
    sandbox.write("a/m.gz", manifest.finish().unwrap());
    sandbox.fill("a/s", &["d/copied=ONE", "same=two", "secret=grown since", "new=4"]);
    Job::new(&sandbox, Place::Local, "--src {a}/s --dest {b}/m --previousManifest {a}/m.gz").run().success();
    assert_eq!(sandbox.files("b/m"), ["new=4", "secret=grown since"]);
}

#[test]
fn a_listing_is_read_and_has_the_records_of_todays() {
    let sandbox = Sandbox::new();
    sandbox.fill("a/s", &SOURCES);
    sandbox.set("a/s/secret", &["mode=600"]);
    for path in ["d/copied", "d", "same", "secret"] {
        sandbox.set(&format!("a/s/{path}"), &["owner=alice", "group=staff", "mtime=1000"]);
        sandbox.call("PUT", &format!("a/s/{path}"), "SETTIMES", &[("accesstime", "2000")]);
    }
    // The released build's directory had its parent's mode.
    sandbox.set("a/s/d", &["mode=777"]);
    let job = Job::new(&sandbox, Place::Local, "-update {a}/s {b}/t");
    job.with([sandbox.expand("-Drdistcp.listing.copy={a}/listing.seq")]).run().success();
    let records = |listing: Vec<u8>| {
        let mut records: Vec<_> = Reader::new(&listing[..]).unwrap().map(Result::unwrap).collect();
        records.iter_mut().for_each(|(_, status)| status.path = status.path.rsplit_once("/s/").unwrap().1.into());
        records.sort_by(|left, right| left.0.cmp(&right.0));
        records
    };
    let released = records(fs::read(paths::fixture("eb786f4/listing.seq")).unwrap());
    assert_eq!(released.len(), 4);
    assert_eq!(records(sandbox.read("a/listing.seq")), released);
}

#[test]
fn a_snapshot_job_that_was_parked_is_finished() {
    let sandbox = Sandbox::new();
    for root in ["a/s", "b/t"] {
        sandbox.fill(root, &["f=f", "g=g", "d/x=d/x", "from/y=from/y", "to/z=to/z"]);
        sandbox.snapshot(root, "s1");
    }
    for (from, to) in [("f", "swap"), ("g", "f"), ("swap", "g"), ("from/y", "to/y")] {
        sandbox.rename(&format!("a/s/{from}"), &format!("a/s/{to}"));
    }
    sandbox.remove("a/s/d");
    sandbox.write("a/s/new", "new");
    sandbox.snapshot("a/s", "s2");

    // By renames, so that HDFS reports the same changes as after the released build's run.
    let parked = fixture(&sandbox, "parked-target.txt");
    let parking = format!("b/t/{}", parked.lines().next().unwrap());
    sandbox.mkdir(&format!("{parking}placing"));
    for (slot, path) in ["d", "f", "from/y", "g"].into_iter().enumerate() {
        sandbox.rename(&format!("b/t/{path}"), &format!("{parking}{slot}"));
    }
    sandbox.rename(&format!("{parking}1"), "b/t/g");
    sandbox.rename(&format!("{parking}3"), "b/t/f");
    assert_eq!(sandbox.files("b/t"), Vec::from_iter(parked.lines().filter(|line| line.contains('='))));

    let moved = sandbox.status(&format!("{parking}2")).file_id;
    let outcome = Job::new(&sandbox, Place::Local, "-update -diff s1 s2 {a}/s {b}/t").run().success();
    assert_eq!(sandbox.tree("b/t"), sandbox.tree("a/s"), "{outcome}");
    assert_eq!(sandbox.status("b/t/to/y").file_id, moved);
}

/// Leaves an upload of `s3/t/d/large` that no later job can list, and returns its id.
fn open_upload(sandbox: &Sandbox, proxy: &Proxy) -> String {
    sandbox.write("local/large", pattern(11 * MIB, 0));
    proxy.inject(Operation::ListUploads, Fault::Error(403, "AccessDenied"), 1000);
    proxy.inject(Operation::UploadPart, Fault::Stall, 1000);
    let job = Job::new(sandbox, Place::Local, "file://{local}/large {s3}/t/d/large").with(proxy.options());
    let job = job.with(["-Dfs.s3a.multipart.size=5m", "-Dfs.s3a.multipart.threshold=5m"]);
    let mut running = job.with([sandbox.expand("-Dyarn.app.mapreduce.am.staging-dir={root}/unseen")]).spawn();
    running.wait_until("a part", || proxy.count(Operation::UploadPart) > 0);
    running.crash();
    assert_eq!(sandbox.pending_uploads("s3"), ["t/d/large"]);
    proxy.calls().into_iter().find_map(|call| call.query.get("uploadId").cloned()).unwrap()
}

/// Runs the next job on each dead job's target.
#[track_caller]
fn assert_clears_up(sandbox: &Sandbox, proxy: &Proxy, tool: Tool) {
    sandbox.fill("a/s", &["small=small"]);
    for target in ["b/t", "s3/t"] {
        let outcome = tool.clone().args(proxy.options()).run(["-update", &sandbox.uri("a/s"), &sandbox.uri(target)]);
        assert_eq!(sandbox.leftovers(target), NOTHING, "{outcome}");
        assert_eq!(sandbox.files(target), ["small=small"], "{outcome}");
        outcome.success();
    }
}

#[test]
fn the_next_job_clears_up_after_a_dead_job_on_yarn() {
    let (sandbox, proxy) = (Sandbox::new(), Proxy::s3());
    let (upload, staging) = (open_upload(&sandbox, &proxy), format!("a/staging/{}/.staging", process::user_name()));
    sandbox.fill("a/any", &["f=1"]);
    for store in ["hdfs", "s3"] {
        let ended = Job::new(&sandbox, Place::Yarn, "{a}/any {b}/any").run().success();
        yarn::await_end(&ended.application_id().unwrap());
        let (id, directory) = (ended.job_id(), ended.job_id().replace("job_", "_rdistcp_"));
        for name in ["job.json", "journal/0001-000000"] {
            let text = fixture(&sandbox, &format!("yarn-to-{store}/{name}")).replace("{upload}", &upload);
            sandbox.write(&format!("{staging}/{directory}/{name}"), text);
        }
        if store == "hdfs" {
            write_tree(&sandbox, "b/t", &fixture(&sandbox, "yarn-target.txt").replace("{job}", &id));
        }
    }
    let settings =
        ["-Dyarn.app.mapreduce.am.staging-dir={root}/staging", "-Dmapreduce.client.submit.file.replication=1"];
    assert_clears_up(&sandbox, &proxy, Tool::standalone().args(settings.map(|setting| sandbox.expand(setting))));
    assert!(sandbox.list(&staging).is_empty());
}

#[test]
fn the_next_job_clears_up_after_a_dead_local_job() {
    let (sandbox, proxy) = (Sandbox::new(), Proxy::s3());
    let upload = open_upload(&sandbox, &proxy);
    for store in ["hdfs", "s3"] {
        let (folder, scratch) = (format!("local-to-{store}"), format!("tmp/rdistcp-{store}"));
        for entry in fs::read_dir(paths::fixture("eb786f4").join(&folder)).unwrap() {
            let name = entry.unwrap().file_name().into_string().unwrap();
            let text = fixture(&sandbox, &format!("{folder}/{name}")).replace("{upload}", &upload);
            sandbox.write(&format!("local/{scratch}/{name}"), text);
        }
        File::open(sandbox.local_dir().join(scratch)).unwrap().set_permissions(Permissions::from_mode(0o700)).unwrap();
    }
    write_tree(&sandbox, "b/t", &fixture(&sandbox, "local-target.txt"));
    assert_clears_up(&sandbox, &proxy, Tool::local().env("TMPDIR", sandbox.local_dir().join("tmp")));
    assert_eq!(sandbox.files("local/tmp"), NOTHING);
}

/// The paths of the fields that `now` lacks, or has with another type. Of a list, the first element counts.
fn missing_fields(released: &Value, now: &Value, path: &str) -> Vec<String> {
    match released {
        Value::Object(fields) => {
            fields.iter().flat_map(|(name, old)| missing_fields(old, &now[name], &format!("{path}.{name}"))).collect()
        }
        Value::Array(elements) => missing_fields(&elements[0], &now[0], &format!("{path}[0]")),
        _ if std::mem::discriminant(released) == std::mem::discriminant(now) => Vec::new(),
        _ => vec![path.into()],
    }
}

#[test]
fn the_status_has_every_field_of_version_1() {
    let sandbox = Sandbox::new();
    let released: Value = serde_json::from_str(&fixture(&sandbox, "status.json")).unwrap();
    sandbox.write("a/s/large", pattern(9 * MIB, 0));
    sandbox.mkdir("a/s/locked");
    sandbox.set("a/s/locked", &["mode=700"]);
    let mut job = Job::new(&sandbox, Place::Yarn, "--max-bandwidth=200K -i {a}/s {b}/t").user("alice").spawn();
    let url = format!("http://{HOST}:{RESOURCE_MANAGER_WEB_PORT}/proxy/{}/status.json", job.application_id());
    let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
    let mut missing = vec!["the whole status".to_string()];
    // Some fields are empty until the job has run for a while.
    wait_for("a full status", || {
        let text = agent.get(&url).call().and_then(|mut reply| reply.body_mut().read_to_string());
        if let Ok(now) = serde_json::from_str::<Value>(&text.unwrap_or_default()) {
            assert_eq!(now["version"], 1);
            missing = missing_fields(&released, &now, "");
        }
        (missing.is_empty() || job.has_ended()).then_some(())
    });
    assert_eq!(missing, NOTHING);
}
