//! OSS, as played by MinIO behind a proxy that rejects what OSS documents as unsupported.

use integration_tests::s3::{ACCESS_KEY, Bucket, Fault, Operation, Proxy, SECRET_KEY};
use integration_tests::{NOTHING, Sandbox};

use crate::support::{assert_no_pending_uploads, assert_same, local, through, write_small_and_large};

const SMALL_PARTS: &str = "-Dfs.oss.multipart.upload.size=5m";

#[test]
fn a_tree_goes_there_and_back_within_what_oss_supports() {
    let (sandbox, proxy) = (Sandbox::new(), Proxy::oss());
    write_small_and_large(&sandbox, "a/s/größe +%41");
    // An upload in parts has no checksum here, so -update goes by times, which objects keep in whole seconds.
    sandbox.set("a/s/größe +%41/large", &["mtime=1000"]);
    sandbox.mkdir("a/s/empty");
    sandbox.write("s3/t/old/f", "one");
    let tool = through(&proxy, &sandbox).arg(SMALL_PARTS);
    assert_eq!(tool.run(["-update", "-delete", "{a}/s", "{oss}/t"]).success().counter("Files Verified"), 2);
    assert_same(&sandbox, "a/s", "s3/t");
    assert_eq!(proxy.count(Operation::UploadPart), 3);
    assert_eq!(tool.run(["-update", "{a}/s", "{oss}/t"]).success().counter("Files Skipped"), 2);
    tool.run(["{oss}/t", "{oss}/u"]).success();
    assert_eq!(proxy.count(Operation::Get), 0);
    tool.run(["{oss}/u", "{b}/back"]).success();
    assert_same(&sandbox, "a/s", "b/back");
    assert_eq!(proxy.unsupported(), NOTHING);
}

#[test]
fn oss_checks_each_upload_by_its_md5() {
    let (sandbox, proxy) = (Sandbox::new(), Proxy::oss());
    write_small_and_large(&sandbox, "a/s");
    proxy.inject(Operation::Put, Fault::FlipRequestByte, 1);
    proxy.inject(Operation::UploadPart, Fault::FlipRequestByte, 1);
    through(&proxy, &sandbox).run([SMALL_PARTS, "{a}/s", "{oss}/t"]).success();
    assert_eq!(proxy.take_unused_faults(), []);
    assert_same(&sandbox, "a/s", "s3/t");
    assert_no_pending_uploads(&sandbox);
}

#[test]
fn jindos_keys_work_and_s3_is_another_store() {
    let (sandbox, proxy) = (Sandbox::new(), Proxy::oss());
    sandbox.write("s3-b/s/f", "one");
    let endpoint = proxy.endpoint();
    let settings = [("endpoint", endpoint.as_str()), ("accessKeyId", ACCESS_KEY), ("accessKeySecret", SECRET_KEY)];
    let tool = local(&sandbox).args(settings.map(|(key, value)| format!("-Dfs.jfs.cache.oss-{key}={value}")));
    tool.run(["{s3-b}/s", "{oss}/t"]).success();
    assert_same(&sandbox, "s3-b/s", "s3/t");
    assert_eq!([proxy.count(Operation::Put), proxy.count(Operation::Copy)], [1, 0]);
}

#[test]
fn a_backup_goes_by_the_endpoint_in_the_uri() {
    let (sandbox, proxy) = (Sandbox::new(), Proxy::oss());
    sandbox.write("a/s/f", "new");
    sandbox.write("s3/t/f", "old");
    let host = proxy.endpoint().replace("http://", "");
    let uri = |name: &str| sandbox.expand(&format!("oss://{}.{host}{{root}}/{name}", Bucket::FIRST.name));
    let tool = through(&proxy, &sandbox).args(["-Dfs.oss.endpoint=", "-Dfs.oss.connection.secure.enabled=false"]);
    tool.run(["-overwrite", "--backup-dir", &uri("t/kept"), "{a}/s", &uri("t")]).exits(255).says("inside the target");
    tool.run(["-overwrite", "--backup-dir", &uri("kept"), "{a}/s", &uri("t")]).success();
    assert_eq!([sandbox.read("s3/t/f"), sandbox.read("s3/kept/f")], [b"new", b"old"]);
}

#[test]
fn one_bucket_behind_two_endpoints_is_not_moved_onto_itself() {
    let (sandbox, proxy) = (Sandbox::new(), Proxy::oss());
    sandbox.write("s3/s/d/f", "the only copy");
    sandbox.mkdir("s3/s/an-empty-directory-comes-first");
    let args = ["--src", "{s3}/s", "--dest", "{oss}/s", "--deleteOnSuccess"];
    through(&proxy, &sandbox).run(args).exits(1).says("onto itself");
    assert_eq!(sandbox.read("s3/s/d/f"), b"the only copy");
}
