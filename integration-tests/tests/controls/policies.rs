//! `--preserve-policies`.

use integration_tests::{Sandbox, Tool};

use crate::support::Setup;

fn set_quota(sandbox: &Sandbox, path: &str, names: &str, space: &str) {
    sandbox.call("PUT", path, "SETQUOTA", &[("namespacequota", names), ("storagespacequota", space)]);
}

fn set_policy(sandbox: &Sandbox, path: &str, policy: &str) {
    sandbox.call("PUT", path, "SETSTORAGEPOLICY", &[("storagepolicy", policy)]);
}

fn policies(sandbox: &Sandbox, root: &str) -> Vec<String> {
    let describe = |path: &str| {
        let path = format!("{root}{path}");
        let quota = &sandbox.call("GET", &path, "GETQUOTAUSAGE", &[]);
        let policy = &sandbox.call("GET", &path, "GETSTORAGEPOLICY", &[])["name"];
        assert!(policy.is_string() && quota["quota"].is_number(), "{policy} {quota}");
        format!("{policy} {} {} {}", quota["quota"], quota["spaceQuota"], quota["typeQuota"]["SSD"]["quota"])
    };
    ["", "/d", "/d/f", "/d/e", "/d/e/g", "/h"].map(describe).into()
}

#[test]
fn storage_policies_and_quotas_are_copied_and_checked() {
    let setup = Setup::with_target_on("b");
    let sandbox = &setup.sandbox;
    setup.fill(&["d/f=1", "d/e/g=2", "h=3"], &[]);
    set_policy(sandbox, "a/s/d", "ONE_SSD");
    set_policy(sandbox, "a/s/h", "ALL_SSD");
    set_quota(sandbox, "a/s", "100", "1099511627776");
    // It leaves no room for a temporary file beside a replaced one.
    set_quota(sandbox, "a/s/d/e", "2", "-1");
    sandbox.call(
        "PUT",
        "a/s/d",
        "SETQUOTABYSTORAGETYPE",
        &[("storagetype", "SSD"), ("storagespacequota", "1099511627776")],
    );
    let flags = ["--preserve-policies", "-update"];
    let check = || setup.run(&[&["--check"], &flags[..]].concat());
    setup.run_by(Tool::standalone(), &flags).success();
    assert_eq!(policies(sandbox, "b/t"), policies(sandbox, "a/s"));
    check().success();
    // The files below it have no policy of their own, as in the source.
    ["a/s/d", "b/t/d"].iter().for_each(|path| set_policy(sandbox, path, "WARM"));
    check().success();

    set_policy(sandbox, "a/s/h", "HOT");
    set_quota(sandbox, "a/s", "-1", "-1");
    set_quota(sandbox, "a/s/d/e", "5", "-1");
    setup.fill(&["d/e/more=m"], &[]);
    let expected =
        ["differs d/e/ the quota differs", "differs h the storage policy differs", "differs  the quota differs"];
    let found = setup.findings(&check().exits(1));
    assert!(found.len() == 4 && expected.iter().all(|line| found.iter().any(|it| it == line)), "{found:?}");
    setup.run(&flags).success();
    assert_eq!(policies(sandbox, "b/t"), policies(sandbox, "a/s"));

    Tool::local().within(sandbox).run(["--preserve-policies", "{a}/s", "{s3}/t"]).exits(255).says("needs hdfs://");
}

#[test]
fn a_snapshot_job_moves_and_replaces_inside_full_quotas() {
    let setup = Setup::with_target_on("b");
    let sandbox = &setup.sandbox;
    setup.fill(&["d/f=1", "d/e/g=2", "h=3", "in/i=4", "in/j=5"], &[]);
    for (path, names) in [("a/s", "9"), ("a/s/d", "4"), ("a/s/d/e", "2")] {
        set_quota(sandbox, path, names, "-1");
    }
    setup.run(&["--preserve-policies", "-update"]).success();
    ["a/s", "b/t"].iter().for_each(|root| sandbox.snapshot(root, "s1"));
    ["a/s", "a/s/d"].iter().for_each(|path| set_quota(sandbox, path, "20", "-1"));
    sandbox.rename("a/s/in", "a/s/d/in");
    sandbox.append("a/s/d/e/g", "more");
    sandbox.snapshot("a/s", "s2");
    setup.run(&["--preserve-policies", "-update", "-diff", "s1", "s2"]).success();
    assert_eq!(sandbox.tree("b/t"), sandbox.tree("a/s"));
    assert_eq!(policies(sandbox, "b/t"), policies(sandbox, "a/s"));
}
