//! `distcp.filters.class`.

use integration_tests::{Sandbox, Tool};

use crate::{classes, entries};

fn without_logs(sandbox: &Sandbox) -> Tool {
    sandbox.write("a/s/d/f", "one");
    sandbox.write("a/s/d/both.log", "new");
    sandbox.write("a/s/source.log", "log");
    classes::jar_with(sandbox, "distcp.filters.class", "NoLogsFilter")
}

#[test]
fn excluded_files_are_not_copied() {
    let sandbox = Sandbox::new();
    without_logs(&sandbox).run(["--local", "{a}/s", "{b}/t"]).success();
    assert_eq!(entries(&sandbox, "b/t"), ["d dir", "d/f 'one'"]);
}

#[test]
fn delete_spares_excluded_files_and_no_others() {
    let sandbox = Sandbox::new();
    for name in ["d/both.log", "d/extra", "target.log", "gone/extra", "mixed/extra", "mixed/deep.log"] {
        sandbox.write(&format!("b/t/{name}"), "old");
    }
    without_logs(&sandbox).run(["-update", "-delete", "{a}/s", "{b}/t"]).success().says("Submitted application");
    assert_eq!(
        entries(&sandbox, "b/t"),
        ["d dir", "d/both.log 'old'", "d/f 'one'", "mixed dir", "mixed/deep.log 'old'", "target.log 'old'"]
    );
}

/// To learn what the filter excludes there, the target is listed as a source, and sources are globs.
#[test]
fn delete_takes_the_targets_name_literally() {
    let sandbox = Sandbox::new();
    for name in ["extra", "target.log"] {
        sandbox.write(&format!("b/t [2] 100%/{name}"), "old");
    }
    without_logs(&sandbox).run(["--local", "-update", "-delete", "{a}/s", "{b}/t [2] 100%"]).success();
    assert_eq!(entries(&sandbox, "b/t [2] 100%"), ["d dir", "d/f 'one'", "target.log 'old'"]);
}
