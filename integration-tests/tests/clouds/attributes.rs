//! `--keep-attributes`.

use std::collections::BTreeMap;

use integration_tests::clouds::{Cloud, azure};
use integration_tests::content::pattern;
use integration_tests::s3::{self, Operation};
use integration_tests::{FAILED, MIB, Outcome, REFUSED, Sandbox, Tool, paths};

use crate::support::{SMALL_PARTS, Setup};

const KEEP: &str = "-prbugpaxt --keep-attributes";
const SHOWN: [&str; 8] = ["mode", "owner", "group", "mtime", "replication", "blocksize", "acl", "xattr"];

#[track_caller]
fn run(sandbox: &Sandbox, command: &str) -> Outcome {
    let endpoint = s3::endpoint();
    let oss = [("endpoint", endpoint.as_str()), ("accessKeyId", s3::ACCESS_KEY), ("accessKeySecret", s3::SECRET_KEY)];
    let tool =
        Tool::local().within(sandbox).args(SMALL_PARTS).args(oss.map(|(key, value)| format!("-Dfs.oss.{key}={value}")));
    tool.arg("-Dfs.s3a.multipart.size=5m").run(command.split_whitespace())
}

fn shown(sandbox: &Sandbox, path: &str) -> BTreeMap<String, String> {
    sandbox.tree_showing(path, &SHOWN)
}

/// `a/s/t`, with one file and one directory whose xattrs no object's metadata could hold.
fn write_private_tree(sandbox: &Sandbox) {
    sandbox.write_with("a/s/t/d/f", "one", &["replication=2", "blocksize=2097152"]);
    sandbox.write("a/s/t/large", pattern(5 * MIB + 1, 1));
    sandbox.fill("a/s/t", &["wordy=two"]);
    sandbox.mkdir("a/s/t/empty");
    for path in ["/d/f", "/large", "/wordy", "/d", "/empty", ""].map(|name| format!("a/s/t{name}")) {
        sandbox.set(&path, &["owner=alice", "group=sales", "mode=750", "mtime=1234567"]);
    }
    sandbox.add_acl("a/s/t/d/f", "user:bob:r--");
    sandbox.add_acl("a/s/t/d", "group:audit:r-x,default:user:bob:rwx");
    sandbox.add_xattr("a/s/t/d/f", "user.größe&=", "0x00ff");
    for (path, n) in ["a/s/t/wordy", "a/s/t/empty"].into_iter().flat_map(|path| (0..4).map(move |n| (path, n))) {
        sandbox.add_xattr(path, &format!("user.{n}"), &"x".repeat(3000));
    }
}

#[test]
fn a_tree_comes_back_from_every_store_as_it_was() {
    for (store, side) in [("{s3}", "s3"), ("{oss}", "s3"), ("{gs}", "gs"), ("{az}", "az")] {
        let sandbox = Sandbox::new();
        write_private_tree(&sandbox);
        run(&sandbox, &format!("{KEEP} {{a}}/s {store}/s")).success().never_says("Not preserved");
        run(&sandbox, &format!("{KEEP} {store}/s {{b}}/s")).success().never_says("has not stored");
        assert_eq!(shown(&sandbox, "b/s"), shown(&sandbox, "a/s"), "from {store}");
        run(&sandbox, &format!("--check -update -delete {KEEP} {{a}}/s {store}/s")).success();
        run(&sandbox, &format!("--check -update -delete {KEEP} {store}/s {{b}}/s")).success();

        // Hive and Spark skip names that start with a dot.
        let mut visible = sandbox.keys(&format!("{side}/s/t"));
        visible
            .retain(|key| !key.is_empty() && !key.ends_with('/') && !key.rsplit('/').next().unwrap().starts_with('.'));
        assert_eq!(visible, ["d/f", "large", "wordy"]);
        run(&sandbox, &format!("{store}/s {{b}}/plain")).success();
        assert_eq!(sandbox.tree("b/plain"), sandbox.tree("a/s"));
    }
}

#[test]
fn attributes_pass_from_bucket_to_bucket_and_through_yarn() {
    let sandbox = Sandbox::new();
    write_private_tree(&sandbox);
    Tool::jar().within(&sandbox).run(format!("{KEEP} {{a}}/s {{gs}}/s").split(' ')).success();
    for [from, to] in ["{gs}", "{gs-b}", "{az}", "{az-b}", "{s3}", "{s3-b}", "{b}"].array_windows() {
        run(&sandbox, &format!("{KEEP} {from}/s {to}/s")).success();
    }
    assert_eq!(shown(&sandbox, "b/s"), shown(&sandbox, "a/s"));
}

#[test]
fn a_change_of_attributes_alone_is_found_by_a_check_and_uploads_no_data() {
    for setup in Setup::both() {
        let sandbox = &setup.sandbox;
        write_private_tree(sandbox);
        let sync = |flags: &str| setup.run(&format!("{flags} -update -delete {KEEP} {{a}}/s {{cloud}}/s"));
        sync("").success();
        for (path, change, finding) in
            [("large", "owner=carol", "owner"), ("wordy", "group=x", "group"), ("d", "mode=700", "mode")]
        {
            sandbox.set(&format!("a/s/t/{path}"), &[change]);
            sync("--check").exits(1).says(finding);
            setup.proxy.take_calls();
            assert_eq!(sync("").success().counter("Bytes Copied"), 0);
            let mut sent = setup.proxy.take_calls();
            sent.retain(|call| matches!(call.operation, Operation::Put | Operation::UploadPart));
            assert!(sent.iter().all(|call| call.key.contains("/.distcp.") || call.key.contains("/empty")), "{sent:?}");
            sync("--check").success();
        }
        setup.run(&format!("{KEEP} {{cloud}}/s {{b}}/s")).success();
        assert_eq!(shown(sandbox, "b/s"), shown(sandbox, "a/s"));

        ["a/s/t/wordy", "a/s/t/empty", "a/s/t/d"].iter().for_each(|path| sandbox.remove(path));
        sync("").success();
        let mut keys = sandbox.keys(&setup.path("cloud/s/t"));
        keys.retain(|key| !key.is_empty());
        assert_eq!(keys, [".distcp.attributes", "large"]);
    }
}

#[test]
fn without_the_flag_nothing_is_said_to_be_preserved() {
    let sandbox = Sandbox::new();
    write_private_tree(&sandbox);
    run(&sandbox, "-pugp {a}/s {s3}/s").success().says("Not preserved").says("--keep-attributes");
    run(&sandbox, "--src {a}/s --dest {s3}/m --preserveMeta").success().says("ACLs, xattrs");
    run(&sandbox, "--check -update -pugp {a}/s {s3}/s").exits(1).says("without --keep-attributes");
    run(&sandbox, "--check -update {a}/s {s3}/s").success();
    run(&sandbox, "-pugp {s3}/s {b}/s").success().says("Not preserved");
    run(&sandbox, "--check -update -pugp {s3}/s {b}/s").exits(1);
    run(&sandbox, "-pugp --keep-attributes {s3}/s {b}/u").success().says("has not stored all");
    run(&sandbox, "--keep-attributes {a}/s {s3}/u").exits(REFUSED).says("-p");
}

#[test]
fn an_archived_blob_gets_new_attributes_with_its_bytes() {
    let setup = Setup::new(Cloud::Azure);
    setup.fill("a/s", &["f=1"]);
    setup.run("-update -pu --keep-attributes {a}/s {az}/s").success();
    let (bucket, key) = setup.sandbox.locate_object("az/s/f");
    azure::archive(bucket.name, &key).unwrap();
    assert_eq!(setup.run("-update -pu --keep-attributes {a}/s {az}/s").success().counter("Files Skipped"), 1);
    setup.run("{az}/s {b}/s").exits(FAILED).says("rchive");
}

#[test]
fn a_directorys_erasure_coding_policy_comes_back() {
    let sandbox = Sandbox::new();
    sandbox.mkdir("a/s/striped");
    sandbox.set_ec_policy("a/s/striped", "RS-3-2-1024k");
    sandbox.call("PUT", "b", "ENABLEECPOLICY", &[("ecpolicy", "RS-3-2-1024k")]);
    for command in ["{a}/s {gs}/s", "--check {a}/s {gs}/s", "{gs}/s {b}/s"] {
        run(&sandbox, &format!("-update -pe --keep-attributes {command}")).success();
    }
    assert_eq!(sandbox.tree_showing("b/s", &["ec"])["striped"], "dir ec=RS-3-2-1024k");
}

#[test]
fn the_top_is_checked_in_a_backup_and_restored_by_a_job_that_makes_it() {
    let sandbox = Sandbox::new();
    write_private_tree(&sandbox);
    let sync = |flags: &str| run(&sandbox, &format!("{flags} -update {KEEP} {{a}}/s/t {{s3}}/t"));
    sync("").success();
    sandbox.write("s3/t/.distcp.attributes", "");
    sync("--check").exits(1);
    sync("").success();
    sandbox.set("a/s/t", &["owner=carol"]);
    sync("--check").exits(1).says("the owner differs").never_says("leaves alone");
    sync("").success();
    run(&sandbox, "--src {s3}/t --dest {b}/s/t --preserveMeta --keep-attributes").success();
    assert_eq!(shown(&sandbox, "b/s")["t"], shown(&sandbox, "a/s")["t"]);
}

#[test]
fn a_top_that_its_owner_cannot_enter_is_restored_last() {
    let sandbox = Sandbox::new();
    sandbox.mkdir("a/s/d");
    for path in ["a/s/d", "a/s"] {
        sandbox.set(path, &["mode=600"]);
    }
    run(&sandbox, "-update -pp --keep-attributes {a}/s {s3}/s").success();
    sandbox.mkdir("b/open");
    sandbox.set("b/open", &["mode=777"]);
    let restore = "-update -pp --keep-attributes {s3}/s {b}/open/s";
    Tool::local().user("alice").within(&sandbox).run(restore.split(' ')).success();
    let modes = sandbox.tree_showing("b/open", &["mode"]);
    assert_eq!([&modes["s"], &modes["s/d"]], ["dir mode=600"; 2]);
}

fn sidecars(sandbox: &Sandbox, directory: &str) -> Vec<String> {
    let keys = sandbox.keys(directory).into_iter().filter(|key| key.contains(".distcp.attributes."));
    keys.map(|key| format!("{directory}/{key}")).collect()
}

#[test]
fn a_damaged_sidecar_is_refused_and_mended_and_a_users_file_is_not_taken_for_one() {
    let sandbox = Sandbox::new();
    write_private_tree(&sandbox);
    run(&sandbox, &format!("-update {KEEP} {{a}}/s {{az}}/s")).success();
    let sidecar = &sidecars(&sandbox, "az/s")[0];
    sandbox.write(sidecar, String::from_utf8(sandbox.read(sidecar)).unwrap().replace("alice", "alicf"));
    run(&sandbox, &format!("{KEEP} {{az}}/s {{b}}/first")).exits(FAILED).says("which is damaged");

    sandbox.fill("a/s", &[".distcp.attributes.csv=1", ".distcp.upload.log=2"]);
    run(&sandbox, &format!("-update {KEEP} {{a}}/s {{az}}/s")).success();
    run(&sandbox, &format!("{KEEP} {{az}}/s {{b}}/s")).success();
    assert_eq!(shown(&sandbox, "b/s"), shown(&sandbox, "a/s"));
}

#[test]
fn a_sidecar_goes_with_its_file_or_once_it_is_an_old_orphan() {
    let setup = Setup::new(Cloud::Gcs);
    let sandbox = &setup.sandbox;
    for path in ["a/s/kept", "a/s/replaced"] {
        sandbox.write(path, "1");
        sandbox.add_xattr(path, "user.long", &"x".repeat(600));
    }
    let sync = format!("-update -delete {KEEP} {{a}}/s {{gs}}/s");
    setup.run(&sync).success();
    sandbox.remove("a/s/replaced");
    sandbox.write("a/s/replaced", "22");
    setup.run("-update {a}/s {gs}/s").success();
    setup.run(&sync).success();
    assert_eq!(sidecars(sandbox, "gs/s").len(), 2);
    // As if another job had written it anew after the listing.
    setup.proxy.show_as_old(Operation::List);
    setup.run(&sync).success();
    assert_eq!(sidecars(sandbox, "gs/s").len(), 2);
    setup.proxy.show_as_old(Operation::Head);
    setup.run(&sync).success();
    assert_eq!(sidecars(sandbox, "gs/s").len(), 1);

    run(sandbox, "--src {gs}/s --dest {b}/s --preserveMeta --keep-attributes --deleteOnSuccess").success();
    assert_eq!((shown(sandbox, "b/s"), sidecars(sandbox, "gs/s")), (shown(sandbox, "a/s"), Vec::new()));
}

fn write_fixture(sandbox: &Sandbox, edit: impl Fn(&str) -> String) {
    let path = paths::fixture("attributes-1/objects.jsonl");
    for line in std::fs::read_to_string(path).unwrap().lines() {
        let [key, attributes, content]: [String; 3] = serde_json::from_str(&edit(line)).unwrap();
        let (bucket, key) = sandbox.locate_object(&format!("s3/s/{key}"));
        let metadata =
            Vec::from_iter((!attributes.is_empty()).then_some(("x-amz-meta-rdistcp-attributes", &*attributes)));
        bucket.put(&key, content.as_bytes(), &metadata).unwrap();
    }
}

#[test]
fn version_1_is_restored_and_a_later_one_is_refused() {
    let sandbox = Sandbox::new();
    write_fixture(&sandbox, str::to_owned);
    run(&sandbox, &format!("{KEEP} {{s3}}/s {{b}}/s")).success();
    let restored = Vec::from_iter(shown(&sandbox, "b/s").into_iter().map(|(path, shown)| format!("{path} {shown}\n")));
    let expected = paths::fixture("attributes-1/restored.txt");
    assert_eq!(restored.concat(), std::fs::read_to_string(expected).unwrap());

    write_fixture(&sandbox, |line| line.replace("v=1", "v=2"));
    run(&sandbox, &format!("{KEEP} {{s3}}/s {{b}}/later")).exits(FAILED).says("version");
    assert!(!sandbox.exists("b/later") || sandbox.files("b/later").is_empty());
}
