//! Throttling, outages and other writers.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use integration_tests::clouds::Cloud;
use integration_tests::s3::{Fault, Operation::*};
use integration_tests::{FAILED, NOTHING};

use crate::support::{Setup, write_tree};

#[test]
fn throttling_slows_a_job_and_does_not_fail_it() {
    for setup in Setup::both() {
        write_tree(&setup.sandbox, "a/s");
        let busy = match setup.cloud {
            Cloud::Gcs => Fault::Error(429, "rateLimitExceeded"),
            Cloud::Azure => Fault::Error(503, "ServerBusy"),
        };
        for operation in [List, Put, UploadPart, CompleteUpload, Get] {
            setup.proxy.inject(operation, busy, 3);
        }
        setup.run("{a}/s {cloud}/t").success();
        setup.run("{cloud}/t {b}/back").success();
        assert_eq!(setup.proxy.take_unused_faults(), []);
        setup.assert_same("a/s", "cloud/t");
        setup.assert_same("a/s", "b/back");
    }
}

#[test]
fn spoiled_and_lost_messages_leave_a_true_copy() {
    for setup in Setup::both() {
        write_tree(&setup.sandbox, "a/s");
        setup.fill("cloud/t", &["extra=x", "large=old"]);
        for operation in [Put, UploadPart, CompleteUpload, Delete, Get] {
            setup.proxy.inject(operation, Fault::CutReply, 1);
            setup.proxy.inject(operation, Fault::Error(502, ""), usize::from(operation != Delete));
        }
        setup.proxy.inject(UploadPart, Fault::FlipRequestByte, 1);
        setup.proxy.inject(Get, Fault::FlipReplyByte, 1);
        setup.run("-update -delete {a}/s {cloud}/t").success();
        setup.run("{cloud}/t {b}/back").success();
        assert_eq!(setup.proxy.take_unused_faults(), []);
        setup.assert_same("a/s", "cloud/t");
        setup.assert_same("a/s", "b/back");
    }
}

#[test]
fn a_failed_upload_leaves_no_part_and_the_old_object() {
    for setup in Setup::both() {
        write_tree(&setup.sandbox, "a/s");
        setup.fill("cloud/old", &["large=old"]);
        setup.proxy.inject(CompleteUpload, Fault::Error(403, "forbidden"), 100);
        setup.run("{a}/s/large {cloud}/new").exits(FAILED).says("forbidden");
        setup.run("-update {a}/s/large {cloud}/old").exits(FAILED);
        assert_eq!(setup.files("cloud"), ["old/large=old"]);
        assert_eq!(setup.sandbox.leftovers(setup.cloud.side()), NOTHING);
    }
}

/// Writes `theirs` to the object just before the job's first such call.
fn race(setup: &Setup, operation: integration_tests::s3::Operation, path: &str) {
    let ((bucket, key), has_raced) = (setup.sandbox.locate_object(&setup.path(path)), AtomicBool::new(false));
    setup.proxy.spoil_where(move |call| {
        if call.operation == operation && call.key == key && !has_raced.swap(true, Relaxed) {
            bucket.put(&key, b"theirs", &[]).unwrap();
        }
        None
    });
}

#[test]
fn a_job_that_replaces_nothing_keeps_an_object_that_appears_meanwhile() {
    for setup in Setup::both() {
        setup.fill("a/s", &["f=ours"]);
        race(&setup, Put, "cloud/t/f");
        setup.run("{a}/s {cloud}/t").success();
        assert_eq!(setup.files("cloud/t"), ["f=theirs"]);
    }
}

#[test]
fn a_source_that_is_replaced_after_its_copy_is_not_deleted() {
    for setup in Setup::both() {
        setup.fill("cloud/s", &["f=copied"]);
        race(&setup, Delete, "cloud/s/f");
        let outcome = setup.run("--src {cloud}/s --dest {b}/t --deleteOnSuccess");
        assert_eq!([setup.files("cloud/s"), setup.files("b/t")], [["f=theirs"], ["f=copied"]], "{outcome}");
    }
}
