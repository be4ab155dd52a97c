//! Merges that meet trouble hold each input exactly once.

use integration_tests::content::{noise, pattern};
use integration_tests::process::Signal;
use integration_tests::s3::{Fault, Operation, Proxy};
use integration_tests::{MIB, NOTHING, Tool, wait_for, yarn};

use crate::support::{Route, piped};

#[test]
fn a_merge_outlasts_a_store_that_fails_on_both_sides() {
    let (route, proxy, content) = (Route::new("s3", "s3-b"), Proxy::s3(), noise(6 * MIB));
    content.chunks(2 * MIB).enumerate().for_each(|(index, chunk)| route.write(&format!("x{index}"), chunk));
    proxy.inject(Operation::Get, Fault::CutReply, 1);
    proxy.inject(Operation::Get, Fault::FlipReplyByte, 1);
    proxy.inject(Operation::UploadPart, Fault::Error(503, "SlowDown"), 1);
    proxy.inject(Operation::UploadPart, Fault::FlipRequestByte, 1);
    let flags = "--groupBy .*/(x). --codec lzo --multipartUploadChunkSize 5 --deleteOnSuccess";
    route.run_with(Tool::local().args(proxy.options()), flags).success();
    assert_eq!(proxy.take_unused_faults(), []);
    assert!(piped("lzop", &["-d"], &route.read("x.lzo")) == content);
    assert_eq!([route.source_names(), route.sandbox.pending_uploads("s3-b")].concat(), NOTHING);
}

#[test]
fn a_second_master_does_not_append_again() {
    let route = Route::new("a", "b");
    route.write("early-1", "1");
    route.write("late-1", pattern(4 * MIB, 0));
    route.sandbox.write("b/t/early", "0");
    let flags = "--src {src} --dest {dest} --groupBy .*/(.*)-1 --appendToLastFile --deleteOnSuccess --max-bandwidth 1M";
    let mut job = Tool::standalone().spawn(route.expand(flags).split(' '));
    let id = job.application_id();
    wait_for("the append", || {
        route.sandbox.list("b/t").into_iter().find(|file| file.name == "early" && file.length == 2)
    });
    yarn::containers(&id)[0].signal(Signal::SIGKILL).unwrap();
    job.wait().success();
    assert_eq!(route.copies(), ["early '01'", "late @4194304+0"]);
    assert_eq!(route.source_names(), NOTHING);
}
