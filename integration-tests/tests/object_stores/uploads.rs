//! Single, multipart and server-side writes.

use integration_tests::content::pattern;
use integration_tests::process::Signal;
use integration_tests::s3::{Fault, Operation, Proxy};
use integration_tests::{MIB, Sandbox, wait_for};

use crate::support::{assert_no_pending_uploads, assert_same, large, local, through, write_small_and_large};

#[test]
fn files_go_straight_to_their_keys_with_a_checksum() {
    let sandbox = Sandbox::new();
    let proxy = Proxy::s3();
    write_small_and_large(&sandbox, "a/s");
    sandbox.write("a/s/empty", "");
    let outcome = through(&proxy, &sandbox).run(["-p", "{a}/s", "{s3}/t"]).success();
    assert_eq!(outcome.counter("Files Verified"), 3);
    assert_same(&sandbox, "a/s", "s3/t");
    let counts = [Operation::Put, Operation::UploadPart, Operation::Copy].map(|operation| proxy.count(operation));
    assert_eq!(counts, [2, 3, 0]);
    for name in ["small", "large"] {
        let headers = sandbox.headers(&format!("s3/t/{name}"));
        // A dash would mark a checksum of the parts' checksums.
        assert!(!headers["x-amz-checksum-crc32c"].contains('-'), "{headers:?}");
    }
    assert_no_pending_uploads(&sandbox);
}

#[test]
fn lengths_around_a_part_boundary_arrive_whole() {
    let sandbox = Sandbox::new();
    for length in [5 * MIB - 1, 5 * MIB, 5 * MIB + 1, 10 * MIB] {
        sandbox.write(&format!("local/s/{length}"), pattern(length, length % 100));
    }
    local(&sandbox).run(["file://{local}/s", "{s3}/t"]).success();
    assert_same(&sandbox, "local/s", "s3/t");
}

#[test]
fn the_ranges_of_a_divided_file_share_one_upload() {
    let sandbox = Sandbox::new();
    let proxy = Proxy::s3();
    sandbox.write_with("a/s/f", pattern(22 * MIB + 5, 0), &["blocksize=3145728"]);
    let tool = through(&proxy, &sandbox).args(["-Drdistcp.divide.from.bytes=8m", "-Ddfs.blocksize=4m"]);
    tool.run(["{a}/s", "{s3}/t"]).success();
    assert_same(&sandbox, "a/s", "s3/t");
    assert_eq!([proxy.count(Operation::CreateUpload), proxy.count(Operation::CompleteUpload)], [1, 1]);
    assert_eq!(tool.run(["-update", "{a}/s", "{s3}/t"]).success().counter("Files Skipped"), 1);

    assert_eq!(tool.run(["{s3}/t", "{b}/back"]).success().counter("Files Verified"), 1);
    assert_same(&sandbox, "a/s", "b/back");
    assert!(proxy.count(Operation::Get) > 1, "the object was read in one piece");
}

#[test]
fn a_copy_within_one_endpoint_moves_no_bytes() {
    let sandbox = Sandbox::new();
    let proxy = Proxy::s3();
    write_small_and_large(&sandbox, "s3/s");
    let tool = through(&proxy, &sandbox);
    tool.run(["{s3}/s", "{s3-b}/t"]).success();
    assert_same(&sandbox, "s3/s", "s3-b/t");
    tool.clone().arg("-Drdistcp.divide.from.bytes=8m").run(["{s3}/s", "{s3}/divided"]).success();
    assert_same(&sandbox, "s3/s", "s3/divided");
    let counts = [Operation::Get, Operation::Put, Operation::UploadPart, Operation::Copy, Operation::CopyPart];
    assert_eq!(counts.map(|operation| proxy.count(operation)), [0, 0, 0, 2, 6]);
    assert_eq!(tool.run(["-update", "{s3}/s", "{s3-b}/t"]).success().counter("Files Skipped"), 2);
}

#[test]
fn a_copy_between_two_endpoints_goes_through_us() {
    let sandbox = Sandbox::new();
    let (source, target) = (Proxy::s3(), Proxy::s3());
    write_small_and_large(&sandbox, "s3/s");
    let other = format!("-Dfs.s3a.bucket.second.endpoint={}", target.endpoint());
    through(&source, &sandbox).run([&other, "{s3}/s", "{s3-b}/t"]).success();
    assert_same(&sandbox, "s3/s", "s3-b/t");
    assert!(source.calls().iter().all(|call| call.bucket == "first"));
    assert_eq!([target.count(Operation::Put), target.count(Operation::UploadPart)], [1, 3]);
}

#[test]
fn an_interrupted_job_aborts_its_upload_and_leaves_the_old_object() {
    let sandbox = Sandbox::new();
    sandbox.write("a/s/f", large(0));
    sandbox.write("s3/t/f", "old");
    sandbox.begin_upload("s3/t/foreign");
    let mut job = local(&sandbox).spawn(["--max-bandwidth", "1M", "-overwrite", "{a}/s", "{s3}/t"]);
    wait_for("an upload", || (job.has_ended() || sandbox.pending_uploads("s3/t").len() > 1).then_some(()));
    job.signal(Signal::SIGINT);
    job.wait().exits(130);
    assert_eq!(sandbox.pending_uploads("s3/t"), ["foreign"]);
    assert_eq!(sandbox.read("s3/t/f"), b"old");
}

#[test]
fn the_next_run_aborts_the_uploads_of_a_killed_local_job() {
    for may_list in [false, true] {
        let (sandbox, proxy) = (Sandbox::new(), Proxy::s3());
        sandbox.write("a/s/f", large(0));
        let tool = through(&proxy, &sandbox);
        let mut job = tool.spawn(["--max-bandwidth", "3M", "-update", "{a}/s", "{s3}/t"]);
        wait_for("a whole part", || (job.has_ended() || proxy.count(Operation::UploadPart) > 0).then_some(()));
        job.signal(Signal::SIGKILL);
        job.wait();
        assert_eq!(sandbox.pending_uploads("s3/t"), ["f"]);
        assert_eq!(proxy.count(Operation::ListUploads), 0);
        match may_list {
            // As if the job had died before it could record this one.
            true => sandbox.begin_upload("s3/t/f"),
            false => proxy.inject(Operation::ListUploads, Fault::Error(403, "AccessDenied"), 1000),
        }
        sandbox.begin_upload("s3/t/foreign");
        tool.run(["-update", "{a}/s", "{s3}/t"]).success();
        assert_same(&sandbox, "a/s", "s3/t");
        assert_eq!(sandbox.pending_uploads("s3/t"), ["foreign"]);
    }
}
