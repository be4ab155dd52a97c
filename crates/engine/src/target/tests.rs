use std::io::Write;

use super::test_bucket::TestBucket;
use super::*;
use crate::model::{Backup, Options, starts_with};

/// The target `/t` under `--keep-attributes`, with its backups in `/b`.
fn target_in(bucket: &TestBucket) -> Target {
    let [top, backups] = ["/t", "/b"].map(|path| bucket.at(path).uri);
    let backup = Some(Backup { target: top.clone(), tree: backups.clone(), root: backups });
    let spec = CopySpec { keeps_attributes: true, backup, ..CopySpec::for_test(Options::default(), top) };
    Target::for_job(&bucket.stores(), &spec, &Attempt { job_id: "job_1".into(), number: 1 }).unwrap()
}

#[tokio::test]
async fn a_file_that_the_master_replaces_takes_its_sidecar_along() {
    for (old, backed_up) in [(OldFile::Dropped, 0), (OldFile::BackedUp, 1)] {
        let bucket = TestBucket::default();
        bucket.put_with_sidecar("/t/f", "old").await;
        let (target, mut content) = (target_in(&bucket), tempfile::tempfile().unwrap());
        content.write_all(b"new").unwrap();
        target.name(&target.stage("/f", content, &Attributes::default()).await.unwrap(), old).await.unwrap();
        assert_eq!(bucket.text("/t/f"), "new");
        assert_eq!([bucket.sidecars_in("/t"), bucket.sidecars_in("/b")], [0, backed_up]);
    }
}

#[tokio::test]
async fn a_backup_looks_once_at_a_free_name_and_leaves_each_version_one_sidecar() {
    let bucket = TestBucket::default();
    bucket.put_with_sidecar("/t/f", "first").await;
    target_in(&bucket).remove("/f", Kind::File).await.unwrap();
    assert_eq!(bucket.state().stats.iter().filter(|path| *path == "/b/f").count(), 1);

    bucket.put_with_sidecar("/t/f", "second").await;
    target_in(&bucket).remove("/f", Kind::File).await.unwrap();
    assert_eq!(bucket.text("/b/f"), "second");
    assert_eq!([bucket.sidecars_in("/t"), bucket.sidecars_in("/b")], [0, 2]);
}

#[tokio::test]
async fn a_file_and_a_directory_of_one_name_are_backed_up_at_once_and_nothing_is_lost() {
    for head_start in 0..4 {
        let bucket = TestBucket::default();
        for (path, text) in [("/b/x", "older"), ("/t/x", "file"), ("/t/x/y", "below")] {
            bucket.put(path, text, None);
        }
        let target = target_in(&bucket);
        let below = async {
            for _ in 0..head_start {
                tokio::task::yield_now().await;
            }
            target.remove("/x/y", Kind::File).await
        };
        tokio::try_join!(biased; target.remove("/x", Kind::File), below).unwrap();
        assert_eq!(Vec::from_iter(bucket.texts_in("/b")), ["below", "file", "older"], "{head_start}");
    }
}

#[tokio::test]
async fn a_move_onto_a_file_leaves_only_the_moved_files_sidecar() {
    let bucket = TestBucket::default();
    bucket.put_with_sidecar("/t/from", "moved").await;
    bucket.put_with_sidecar("/t/to", "replaced").await;
    let seen = bucket.at("/t/from").stat().await.unwrap().unwrap();
    target_in(&bucket).move_entry(("/from", &seen), "/to", true).await.unwrap();
    assert!(sidecars::load(&bucket.at("/t/to"), &seen).await.unwrap().text().ends_with("moved"));
    assert_eq!([bucket.sidecars_in("/t"), bucket.sidecars_in("/b")], [1, 1]);
}

#[tokio::test(start_paused = true)]
async fn a_masters_read_that_stalls_fails() {
    let bucket = TestBucket::default();
    bucket.put("/t/f", "data", None);
    bucket.state().stalls = true;
    let error = starts_with(&bucket.at("/t/f"), &Status { len: 4, ..Status::default() }, 4, 0).await.unwrap_err();
    assert!(error.message.contains("no data has come"), "{error}");
}

#[tokio::test]
async fn attributes_too_long_to_be_read_back_are_refused() {
    let bucket = TestBucket::default();
    let error = sidecars::prepare(&bucket.at("/t/f"), Some("x".repeat(17 << 20))).await.unwrap_err();
    assert!(error.message.contains("more than 16 MiB"), "{error}");
    assert_eq!(bucket.sidecars_in("/t"), 0);
}
