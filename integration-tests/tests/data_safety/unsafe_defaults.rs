//! What must be safe with no option set.

use std::fs;

use integration_tests::{Cluster, Sandbox, wait_for};

use crate::support::local;

#[test]
fn every_file_whose_bytes_are_copied_is_opened_in_the_audit_log() {
    let log = Cluster::attach().unwrap().daemon("nn-a").unwrap().log();
    for args in ["{a}/s {b}/t", "-update {a}/s {s3}/t", "--src {a}/s --dest {b}/t --groupBy .*/(f).*"] {
        let sandbox = Sandbox::new();
        (0..20).for_each(|index| sandbox.write(&format!("a/s/f{index}"), "content"));
        local(&sandbox).run(args.split(' ')).success();
        // Lines are logged in order, so all of the job's come before this call's.
        sandbox.mkdir("a/end");
        let end = sandbox.expand("src={root}/end");
        let audit = wait_for("the audit log", || {
            Some(String::from_utf8_lossy(&fs::read(&log).unwrap()).into_owned()).filter(|audit| audit.contains(&end))
        });
        let start = sandbox.expand("cmd=open\tsrc={root}/s/f");
        let opened: Vec<_> = audit.split(&start).skip(1).filter_map(|rest| rest.split('\t').next()).collect();
        assert!((0..20).all(|index| opened.contains(&index.to_string().as_str())), "{args} opened only {opened:?}");
    }
}

#[test]
fn a_switch_with_another_value_or_a_flag_with_two_is_refused_before_any_change() {
    let sandbox = Sandbox::new();
    sandbox.fill("local", &["s/f=new", "t/extra=old"]);
    for (dialect, exit) in [
        ("--src file://{local}/s --dest file://{local}/t --deleteOnSuccess", 1),
        ("--src file://{local}/s --dest file://{local}/t --update --syncSourceDelete", 1),
        ("-update -delete file://{local}/s file://{local}/t", 255),
    ] {
        for flags in [
            "--dry-run=yes",
            "--check=yes",
            "--trash=1",
            "--max-delete 0 --max-delete 100",
            "--max-delete=100 --max-delete=0",
            "--dry-run=true --dry-run=false",
        ] {
            let name = flags.split(['=', ' ']).next().unwrap();
            let outcome = local(&sandbox).run(flags.split(' ').chain(dialect.split(' ')));
            assert_eq!(sandbox.files("local"), ["s/f=new", "t/extra=old"], "{outcome}");
            outcome.exits(exit).says(name);
        }
    }
}

#[test]
fn a_source_that_was_rewritten_at_the_same_length_since_our_manifest_is_copied() {
    let sandbox = Sandbox::new();
    sandbox.fill("a/s", &["edited=old", "restored=old", "same=old"]);
    let args = "--src {a}/s --dest {b}/t --outputManifest m.gz --previousManifest {b}/t/m.gz";
    let run = || local(&sandbox).run(args.split(' ').chain(["--requirePreviousManifest=false"])).success();
    run();
    // The second manifest passes on what the first knew.
    assert_eq!(run().counter("FILES_COPIED"), 0);
    sandbox.fill("a/s", &["edited=new", "restored=new"]);
    sandbox.set("a/s/restored", &["mtime=1000"]);
    assert_eq!(run().counter("FILES_COPIED"), 2);
    sandbox.remove("b/t/m.gz");
    assert_eq!(sandbox.files("b/t"), sandbox.files("a/s"));
}
