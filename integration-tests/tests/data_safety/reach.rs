//! How far a delete, a backup or a new directory reaches.

use integration_tests::content::pattern;
use integration_tests::s3::{Operation, Proxy};
use integration_tests::{Job, MIB, NOTHING, Place, Sandbox, process};

use crate::support::{SMALL_PARTS, local};

/// MinIO's listings hide the keys below an object's name, so the proxy shows one there and records the deletes.
#[test]
fn moving_an_object_from_a_viewfs_mount_leaves_the_keys_below_its_name() {
    let (sandbox, proxy) = (Sandbox::new(), Proxy::s3());
    sandbox.fill("s3/s", &["x-below/y=below", "x=object"]);
    proxy.disguise("/x-below/", "/x/");
    let tool = local(&sandbox).args(proxy.options()).arg(sandbox.expand("-Dfs.viewfs.mounttable.v.link./m={s3}/s"));
    tool.run(["--src", "viewfs://v/m/x", "--dest", "{b}/t", "--deleteOnSuccess"]).success();
    assert_eq!(sandbox.files("b/t"), ["x=object"]);
    let mut deletes = proxy.calls();
    deletes.retain(|call| matches!(call.operation, Operation::Delete | Operation::DeleteMany));
    assert_eq!(Vec::from_iter(deletes.into_iter().map(|call| call.key)), [sandbox.locate_object("s3/s/x").1]);
}

#[test]
fn a_viewfs_mount_on_s3_is_mirrored_to_like_the_bucket() {
    let sandbox = Sandbox::new();
    sandbox.write("a/s/d/small", "small");
    sandbox.write("a/s/large", pattern(11 * MIB, 0));
    sandbox.fill("s3/t", &["d/small=old", "d/extra=x"]);
    let tool = local(&sandbox).args(SMALL_PARTS).arg(sandbox.expand("-Dfs.viewfs.mounttable.v.link./m={s3}"));
    tool.run(["-update", "-delete", "{a}/s", "viewfs://v/m/t"]).success();
    assert_eq!(sandbox.files("s3/t"), sandbox.files("a/s"));
    tool.run(["-atomic", "{a}/s", "viewfs://v/m/u"]).exits(255).says("-atomic");
    assert_eq!(sandbox.leftovers("s3"), NOTHING);
}

#[test]
fn a_mirror_that_holds_the_staging_area_spares_exactly_our_own_directories() {
    let (sandbox, user) = (Sandbox::new(), process::user_name());
    let home = format!("user/{user}");
    for (place, target) in [(Place::Yarn, "user"), (Place::Yarn, &home), (Place::Local, "user"), (Place::Local, &home)]
    {
        sandbox.fill("b/s", &["f=1"]);
        sandbox.fill(&format!("a/{home}"), &["extra=x", "d/extra=x", ".staging-old/extra=x"]);
        let settings =
            ["-Dyarn.app.mapreduce.am.staging-dir={root}/user", "-Dmapreduce.client.submit.file.replication=1"];
        let job = Job::new(&sandbox, place, &format!("-update -delete {{b}}/s {{a}}/{target}"));
        let outcome = job.with(settings.map(|setting| sandbox.expand(setting))).run().success();
        let names: Vec<_> = sandbox.list(&format!("a/{home}")).into_iter().map(|entry| entry.name).collect();
        let others: Vec<_> = names.iter().filter(|name| ![".rdistcp", ".staging"].contains(&name.as_str())).collect();
        assert_eq!(others, if target == home { &["f"][..] } else { &[] }, "{outcome}");
        assert!(names.contains(&".rdistcp".into()), "the cached executable is gone after {outcome}");
        assert_eq!(sandbox.read(&format!("a/{target}/f")), b"1");
    }
}

#[test]
fn every_backup_of_a_name_of_the_greatest_length_is_kept() {
    for (side, name) in [("b", "n".repeat(255)), ("local", "語".repeat(85))] {
        let sandbox = Sandbox::new();
        let (target, kept) = (sandbox.uri(&format!("{side}/t")), format!("{side}/kept"));
        for version in ["1", "22", "333", "4444"] {
            sandbox.write(&format!("a/s/{name}"), version);
            local(&sandbox).run(["--backup-dir", &sandbox.uri(&kept), "-update", "{a}/s", &target]).success();
        }
        let mut versions: Vec<_> = sandbox.tree(&kept).into_values().collect();
        versions.sort();
        assert_eq!(versions, ["'1'", "'22'", "'333'"]);
        assert_eq!(sandbox.read(&format!("{kept}/{name}")), b"333");
    }
}

/// As recorded from Apache DistCp 3.4.1. HDFS gives the parents that it makes for a new file the mode of their own
/// parent, and those that it makes for a new directory the default.
#[test]
fn a_missing_target_gets_the_mode_that_it_gets_under_apache() {
    let sandbox = Sandbox::new();
    sandbox.fill("a", &["flat/f=1", "deep/f=1", "deep/d/g=2"]);
    for (source, flag, inherits) in [
        ("flat", "-update", true),
        ("deep", "-update", true),
        ("flat", "-overwrite", true),
        ("flat", "", false),
        ("flat/f", "-update", true),
        ("flat/f", "", true),
    ] {
        for (mode, target) in [("777", "t"), ("777", "m/t"), ("750", "t"), ("750", "m/t")] {
            sandbox.remove("b/p");
            sandbox.mkdir("b/p");
            sandbox.set("b/p", &[&format!("mode={mode}")]);
            let outcome = local(&sandbox).run(format!("{flag} {{a}}/{source} {{b}}/p/{target}").split_whitespace());
            for (path, entry) in sandbox.tree_showing("b/p", &["mode"]) {
                let expected = match entry.starts_with("dir") {
                    true if inherits && target.starts_with(&path) => mode,
                    true => "755",
                    false => "644",
                };
                assert!(entry.ends_with(expected), "below {mode}, {path} is {entry} after {outcome}");
            }
            outcome.success();
        }
    }
}
