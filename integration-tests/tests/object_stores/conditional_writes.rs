//! A file that must not overwrite, in every way that it can be sent.

use integration_tests::content::pattern;
use integration_tests::s3::{Call, Fault, Operation};
use integration_tests::{MIB, NOTHING};
use store::{ErrorKind, Evidence, NewFile, Result};

use crate::direct::{Direct, MD5, assert_fails};
use crate::support::assert_no_pending_uploads;

/// One way to send the file `f`.
struct Upload {
    direct: Direct,
    len: usize,
    is_len_known: bool,
    /// The request that gives the object its name.
    publishes: Operation,
}

impl Upload {
    /// The kinds of upload in which the writer itself can repeat its last request.
    fn repeatable() -> [Upload; 5] {
        let upload = |direct, len, is_len_known, publishes| Upload { direct, len, is_len_known, publishes };
        [
            upload(Direct::s3(&[]), 9, false, Operation::Put),
            upload(Direct::s3(&[]), 5 * MIB + 1, true, Operation::CompleteUpload),
            upload(Direct::s3(&[MD5]), 5 * MIB + 1, false, Operation::CompleteUpload),
            upload(Direct::oss(), 9, true, Operation::Put),
            upload(Direct::oss(), 5 * MIB + 1, false, Operation::CompleteUpload),
        ]
    }

    fn one_streamed_request() -> Upload {
        let direct = Direct::s3(&[("rdistcp.s3.multipart.enabled", "false")]);
        Upload { direct, len: 16 * MIB + 1, is_len_known: true, publishes: Operation::Put }
    }

    fn all() -> impl Iterator<Item = Upload> {
        Self::repeatable().into_iter().chain([Self::one_streamed_request()])
    }

    async fn write(&self, seed: usize) -> Result<Evidence> {
        let file = NewFile { len: self.is_len_known.then_some(self.len as u64), ..NewFile::default() };
        self.direct.write("f", &file, &pattern(self.len, seed)).await
    }

    #[track_caller]
    fn assert_holds(&self, seed: usize) {
        assert!(self.direct.sandbox.read("s3/f") == pattern(self.len, seed));
        assert_no_pending_uploads(&self.direct.sandbox);
        assert_eq!(self.direct.proxy.take_unused_faults(), []);
        assert_eq!(self.direct.proxy.unsupported(), NOTHING);
    }
}

fn is_conditional(call: &Call) -> bool {
    call.header("if-none-match").or(call.header("x-oss-forbid-overwrite")).is_some()
}

#[tokio::test]
async fn a_rival_that_comes_at_the_last_moment_wins_even_with_the_same_bytes() {
    for upload in Upload::all() {
        let ((bucket, key), Upload { len, publishes, .. }) = (upload.direct.sandbox.locate_object("s3/f"), &upload);
        let (len, publishes) = (*len, *publishes);
        upload.direct.proxy.edit_requests(move |call, _| {
            if call.operation == publishes {
                bucket.put(&key, &pattern(len, 1), &[("x-amz-meta-by", "rival")]).unwrap();
            }
        });
        assert_fails(upload.write(1).await, ErrorKind::AlreadyExists, "exists");
        upload.assert_holds(1);
        assert_eq!(upload.direct.sandbox.headers("s3/f")["x-amz-meta-by"], "rival");
    }
}

#[tokio::test]
async fn a_write_whose_reply_is_lost_knows_its_own_object() {
    for upload in Upload::all() {
        upload.direct.proxy.inject(upload.publishes, Fault::CutReply, 1);
        assert_eq!(upload.write(1).await.unwrap(), Evidence::ChecksumAccepted);
        upload.assert_holds(1);
    }
}

#[tokio::test]
async fn a_conflict_is_tried_again() {
    for upload in Upload::repeatable() {
        upload.direct.proxy.inject(upload.publishes, Fault::Error(409, "ConditionalRequestConflict"), 2);
        upload.write(1).await.unwrap();
        upload.assert_holds(1);
    }
}

#[tokio::test]
async fn a_server_that_rejects_the_condition_is_looked_at_first() {
    let reject = |call: &Call| is_conditional(call).then_some(Fault::Error(501, "NotImplemented"));
    for upload in Upload::repeatable() {
        upload.direct.proxy.spoil_where(reject);
        upload.write(1).await.unwrap();
        upload.direct.proxy.take_calls();
        assert_fails(upload.write(2).await, ErrorKind::AlreadyExists, "exists");
        assert!(!upload.direct.proxy.calls().iter().any(is_conditional));
        upload.assert_holds(1);
    }
    let upload = Upload::one_streamed_request();
    upload.direct.proxy.spoil_where(reject);
    assert!(upload.write(1).await.unwrap_err().is_worth_retrying());
    upload.write(1).await.unwrap();
    upload.assert_holds(1);
}

#[tokio::test]
async fn a_server_that_ignores_the_condition_keeps_its_object() {
    for upload in Upload::all() {
        upload.direct.proxy.edit_requests(|_, request| drop(request.headers_mut().remove("if-none-match")));
        upload.direct.put("f", &pattern(upload.len, 1), &[]);
        assert_fails(upload.write(2).await, ErrorKind::AlreadyExists, "exists");
        upload.assert_holds(1);
    }
}

#[tokio::test]
async fn a_file_that_may_overwrite_costs_one_plain_request() {
    let direct = Direct::s3(&[]);
    direct.put("f", b"old", &[]);
    direct.write("f", &NewFile { overwrite: true, len: Some(3), ..NewFile::default() }, b"new").await.unwrap();
    assert!(matches!(&direct.proxy.calls()[..], [only] if !is_conditional(only)));
    assert_eq!(direct.sandbox.read("s3/f"), b"new");
}
