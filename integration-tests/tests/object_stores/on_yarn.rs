//! Uploads and secrets, with a master and workers.

use std::collections::HashSet;
use std::fs::{self, File};
use std::path::Path;
use std::thread;
use std::time::Duration;

use integration_tests::process::{self, Signal};
use integration_tests::s3::{Fault, Operation, Proxy};
use integration_tests::yarn::{self, Container};
use integration_tests::{MIB, Running, Sandbox, Tool, wait_for};

use crate::support::{SMALL_PARTS, assert_no_pending_uploads};

/// Starts a job whose master and worker each stall in an upload of their own. Returns the two containers.
fn stalled(tool: Tool, sandbox: &Sandbox, proxy: &Proxy, target: &str) -> (Running, Vec<Container>) {
    sandbox.mkdir("local/s");
    for name in ["s/one", "s/two"] {
        // A split's worth of zeros, which take no room.
        File::create(sandbox.local_dir().join(name)).unwrap().set_len(128 * MIB as u64).unwrap();
    }
    proxy.inject(Operation::UploadPart, Fault::Stall, 1000);
    let tool = tool.within(sandbox).args(proxy.options()).args(SMALL_PARTS);
    let mut job =
        tool.spawn(["-Drdistcp.container.work.bytes=4m", "-Drdistcp.worker.streams=1", "file://{local}/s", target]);
    let id = job.application_id();
    wait_for("two uploads", || {
        assert!(!job.has_ended(), "{}", job.output());
        (upload_ids(proxy, Operation::UploadPart).len() == 2).then_some(())
    });
    // Uploads are reported to the master and saved within moments, but nothing shows when.
    thread::sleep(Duration::from_secs(2));
    let mut containers = yarn::containers(&id);
    containers.retain(|container| container.pid().is_some());
    (job, containers)
}

fn upload_ids(proxy: &Proxy, operation: Operation) -> HashSet<String> {
    let calls = proxy.calls().into_iter().filter(|call| call.operation == operation);
    calls.map(|call| call.query["uploadId"].clone()).collect()
}

#[test]
fn uploads_are_aborted_without_a_listing_when_a_worker_and_then_the_master_are_killed() {
    let (sandbox, proxy) = (Sandbox::new(), Proxy::s3());
    proxy.inject(Operation::ListUploads, Fault::Error(403, "AccessDenied"), 1000);
    let (mut job, containers) = stalled(Tool::standalone(), &sandbox, &proxy, "{s3}/t");
    let begun = upload_ids(&proxy, Operation::UploadPart);
    for (killed, container) in containers.iter().rev().enumerate() {
        container.signal(Signal::SIGKILL).unwrap();
        wait_for("an abort", || {
            assert!(!job.has_ended(), "{}", job.output());
            (upload_ids(&proxy, Operation::AbortUpload).intersection(&begun).count() > killed).then_some(())
        });
    }
    assert_eq!(containers.len(), 2);
}

#[test]
fn a_running_job_shows_no_secret_and_a_stopped_one_leaves_no_upload() {
    let (sandbox, proxy) = (Sandbox::new(), Proxy::s3());
    proxy.accept_keys("other-key", "uri-hush");
    let settings =
        ["-Dfs.s3a.secret.key=setting-hush", &sandbox.expand("-Dyarn.app.mapreduce.am.staging-dir={a}/staging")];
    let tool = Tool::jar().args(settings).env("AWS_SECRET_ACCESS_KEY", "environment-hush");
    let (mut job, containers) =
        stalled(tool, &sandbox, &proxy, &sandbox.expand("{s3}/t").replace("://", "://other-key:uri-hush@"));
    let id = &containers[0].application;

    let mut places =
        vec![("the report".to_string(), yarn::get(&format!("apps/{id}")).unwrap().to_string().into_bytes())];
    for container in &containers {
        let pid = container.pid().unwrap();
        for pid in children(pid).into_iter().chain([pid]) {
            places.push((format!("the arguments of {pid}"), process::arguments(pid).join(" ").into_bytes()));
            places.extend(read(Path::new(&format!("/proc/{pid}/environ"))));
        }
    }
    let staged =
        sandbox.tree("a/staging").into_iter().filter(|(path, what)| what != "dir" && path.contains(".staging/"));
    let staged: Vec<_> = staged.map(|(path, _)| (path.clone(), sandbox.read(&format!("a/staging/{path}")))).collect();
    assert!(!staged.is_empty());
    places.extend(staged);

    job.signal(Signal::SIGTERM);
    places.push(("the console".into(), job.wait().exits(143).output().into_bytes()));
    for container in &containers {
        places.extend(fs::read_dir(container.log_dir()).unwrap().filter_map(|file| read(&file.unwrap().path())));
    }
    assert!(places.iter().any(|(name, _)| name.ends_with("launch_container.sh")));
    for (name, content) in places {
        assert!(!String::from_utf8_lossy(&content).contains("-hush"), "a secret is in {name}");
    }
    assert_no_pending_uploads(&sandbox);
}

#[test]
fn the_keys_in_the_environment_reach_only_the_nodes_of_a_job_with_an_object_store() {
    for (target, needs_keys) in [("{s3}/t", true), ("{b}/t", false)] {
        let sandbox = Sandbox::new();
        sandbox.write("a/s/f", vec![0; 9 * MIB]);
        let tool = Tool::standalone().within(&sandbox).env("OSS_ACCESS_KEY_SECRET", "environment-hush");
        let mut job = tool.spawn(["--max-bandwidth=100K", "{a}/s", target]);
        let id = job.application_id();
        let pid = wait_for("the master", || yarn::living_containers(&id).first()?.pid());
        let credentials = wait_for("its credentials", || fs::read(format!("/proc/{pid}/cwd/container_tokens")).ok());
        assert_eq!(String::from_utf8_lossy(&credentials).contains("environment-hush"), needs_keys);
        job.signal(Signal::SIGTERM);
        job.wait().exits(143);
    }
}

fn read(file: &Path) -> Option<(String, Vec<u8>)> {
    Some((file.display().to_string(), fs::read(file).ok()?))
}

fn children(pid: u32) -> Vec<u32> {
    let listed = fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap_or_default();
    listed.split_whitespace().map(|child| child.parse().unwrap()).collect()
}
