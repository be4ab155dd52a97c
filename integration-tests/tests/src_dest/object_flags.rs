//! The flags for S3 and OSS, seen in the requests that they cause.

use integration_tests::content::pattern;
use integration_tests::s3::{Operation, Proxy};
use integration_tests::{MIB, Tool};

use crate::support::{Route, files};

/// The value of `header` in each request that created an object.
fn written_with(proxy: &Proxy, header: &str) -> Vec<String> {
    let creations = proxy.take_calls().into_iter().filter(|call| call.creates_object());
    creations.map(|call| call.header(header).unwrap_or("unset").to_owned()).collect()
}

#[test]
fn endpoint_and_keys_beat_the_configuration_and_are_never_shown() {
    let (route, proxy) = (Route::new("a", "s3"), Proxy::s3());
    proxy.accept_keys("flag-key", "flag-secret");
    route.write("a", "1");
    let flags = format!("--s3Endpoint {} --s3Key flag-key --s3Secret", proxy.endpoint());
    let refused = route.run(&format!("{flags} wrong-secret")).exits(1);
    let copied = route.run(&format!("{flags} flag-secret")).success();
    assert_eq!(route.copies(), ["a '1'"]);
    assert!(proxy.count(Operation::Put) > 0 && proxy.calls().iter().all(|call| call.access_key == "flag-key"));
    assert!(!refused.output().contains("-secret") && !copied.output().contains("-secret"));
}

#[test]
fn class_and_encryption_reach_copies_merged_files_and_the_manifest() {
    for from in ["a", "s3-b"] {
        let (route, proxy) = (Route::new(from, "s3"), Proxy::s3());
        route.write_all(&[("x1", "1"), ("x2", "2")]);
        let flags = "--storageClass STANDARD_IA --s3ServerSideEncryption --outputManifest m.gz";
        let tool = Tool::local().args(proxy.options());
        route.run_with(tool.clone(), flags).success();
        assert_eq!(written_with(&proxy, "x-amz-storage-class"), ["STANDARD_IA"; 3]);
        route.run_with(tool, &format!("{flags} --groupBy .*/(x).")).success();
        for name in route.copy_names() {
            assert_eq!(route.sandbox.headers(&route.target(&name))["x-amz-server-side-encryption"], "AES256");
        }
    }
}

#[test]
fn the_manifest_and_the_report_of_an_archive_stay_readable() {
    for (proxy, flags, class) in [
        (Proxy::s3(), "--storageClass DEEP_ARCHIVE --report {dest}.jsonl", "DEEP_ARCHIVE"),
        (Proxy::oss(), "--dest {oss}/t --archive --report {oss}/t.jsonl", "GLACIER"),
    ] {
        let route = Route::new("a", "s3");
        route.write("data", "1");
        route.run_with(Tool::local().args(proxy.options()), &format!("{flags} --outputManifest m.gz")).success();
        let mut creations = proxy.take_calls();
        creations.retain(|call| call.creates_object());
        for (name, class) in [("/data", class), ("/m.gz", "STANDARD"), ("/t.jsonl", "STANDARD")] {
            let last = creations.iter().rfind(|call| call.key.ends_with(name)).unwrap();
            assert_eq!(last.header("x-amz-storage-class"), Some(class), "{name}");
        }
    }
}

#[test]
fn parts_have_the_chunk_size_unless_multipart_is_disabled() {
    let (route, proxy, content) = (Route::new("a", "s3"), Proxy::s3(), pattern(11 * MIB, 0));
    route.write("large", &content);
    let tool = Tool::local().args(proxy.options()).arg("-Dfs.s3a.multipart.threshold=5m");
    for (flags, parts, puts) in [("", 3, 0), ("--disableMultipartUpload", 0, 1)] {
        route.run_with(tool.clone(), &format!("--multipartUploadChunkSize 5 {flags}")).success();
        assert_eq!((proxy.count(Operation::UploadPart), proxy.count(Operation::Put)), (parts, puts));
        assert!(route.read("large") == content);
        proxy.take_calls();
    }
}

#[test]
fn parts_have_16_mib_unless_the_site_says_otherwise() {
    let (route, proxy) = (Route::new("a", "s3"), Proxy::s3());
    route.write("large", pattern(17 * MIB, 0));
    for (flags, parts) in [("", 2), ("--hadoopConf fs.s3n.multipart.uploads.split.size=6291456", 3)] {
        route.run_with(Tool::local().args(proxy.options()), flags).success();
        assert!(route.sandbox.headers(&route.target("large"))["etag"].ends_with(&format!("-{parts}\"")), "{flags}");
    }
}

#[test]
fn clean_up_pending_aborts_only_the_uploads_below_dest() {
    let (route, proxy) = (Route::new("a", "s3"), Proxy::s3());
    route.write("a", "1");
    route.sandbox.begin_upload("s3/t/d/left");
    route.sandbox.begin_upload("s3/t2/other");
    route.run_with(Tool::local().args(proxy.options()), "").success();
    assert_eq!(route.sandbox.pending_uploads("s3/t"), ["d/left"]);
    route.run_with(Tool::local().args(proxy.options()), "--cleanUpPending").success();
    assert_eq!(route.sandbox.pending_uploads("s3"), ["t2/other"]);
}

#[test]
fn oss_is_reached_by_flags_and_takes_its_storage_classes() {
    let (route, proxy) = (Route::new("a", "s3"), Proxy::oss());
    proxy.accept_keys("oss-key", "oss-secret");
    route.write("a", "1");
    let oss = format!("--dest {{oss}}/t --ossEndPoint {} --ossKey oss-key --ossSecret oss-secret", proxy.endpoint());
    for (flags, class) in [
        ("", "unset"),
        ("--ia", "STANDARD_IA"),
        ("--archive", "GLACIER"),
        ("--policy Archive", "GLACIER"),
        ("--policy standard", "STANDARD"),
    ] {
        route.run(&format!("{oss} {flags}")).success();
        assert_eq!(written_with(&proxy, "x-amz-storage-class"), [class]);
    }
    assert_eq!(route.copies(), ["a '1'"]);
    route.run(&format!("{oss} --diff")).success().says("distcp has been done completely");
    route.run(&format!("{oss} --policy coldArchive")).exits(1).says("coldArchive");
    let outcome = route.run(&format!("{oss} --cleanUpPending")).success();
    assert!(outcome.stderr.lines().any(|line| line.contains("WARN") && line.contains("uploads")), "{outcome}");
}

#[test]
fn hadoop_conf_carries_the_keys_of_later_jindo_releases() {
    let (route, proxy) = (Route::new("s3", "b"), Proxy::oss());
    route.write("a", "1");
    let settings: Vec<_> = proxy.options().iter().map(|option| option.replace("-D", "--hadoopConf ")).collect();
    route.run(&format!("--src {{oss}}/s {}", settings.join(" "))).success();
    assert_eq!(files(&route.sandbox, "b/t"), ["a '1'"]);
}
