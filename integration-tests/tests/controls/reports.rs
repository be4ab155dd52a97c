//! `--report` and `--retry-from`.

use integration_tests::Tool;
use serde_json::json;

use crate::support::{Setup, on_each_target};

#[test]
fn has_a_line_for_each_file_with_its_evidence() {
    on_each_target(|setup| {
        setup.fill(&["same=1"], &[]);
        setup.run(&["-update"]).success();
        setup.fill(&["d/new=new"], &["old/x=xx"]);
        let outcome = setup.run_by(Tool::standalone(), &["--report", "{a}/report", "-update", "-delete"]).success();
        outcome.says("Copied 1 file (3 B) in").says("All are verified").says("Deleted 1 file (2 B)");
        assert_eq!(setup.outcomes("a/report"), ["copied d/new", "deleted old/x", "skipped same"]);
        let (lines, summary) = setup.report("a/report");
        let expected = json!({
            "version": 1, "source": setup.sandbox.expand("{a}/s/d/new"), "target": setup.uri("t/d/new"),
            "outcome": "copied", "reason": "missing", "bytes": 3, "error": null,
            "evidence": if setup.side == "b" { "source-crcs" } else { "store-checksum" },
        });
        assert_eq!((&lines[0], &lines[2]["evidence"]), (&expected, &json!("checksum")));
        assert_eq!((&summary["result"], &summary["deleted"]), (&json!("succeeded"), &json!({"files": 1, "bytes": 2})));
    });
}

#[test]
fn a_retry_copies_what_is_left_and_keeps_the_layout() {
    on_each_target(|setup| {
        setup.fill(&["good=good", "secret=old"], &[]);
        setup.sandbox.set("a/s/secret", &["mode=600"]);
        setup.sandbox.set("b", &["mode=777"]);
        let as_alice = |flags: &[&str]| setup.run_by(Tool::local().user("alice"), flags);
        as_alice(&["--report", "report", "-i"]).success();
        assert_eq!(setup.outcomes("local/report"), ["copied good", "failed secret"]);
        assert!(setup.report("local/report").0[1]["error"].as_str().unwrap().contains("Permission denied"));
        as_alice(&["--report", "report", "--retry-from", "report"]).exits(25).says("To resume");
        assert_eq!(setup.report("local/report").1["result"], "failed");
        setup.fill(&["secret=now readable", "late=late"], &[]);
        setup.run_by(Tool::standalone(), &["--report", "report", "--retry-from", "report"]).success();
        assert_eq!(setup.outcomes("local/report"), ["skipped good", "copied late", "copied secret"]);
        assert_eq!(setup.files("t"), ["good=good", "late=late", "secret=now readable"]);
    });
}

#[test]
fn is_written_when_the_job_cannot_start_and_checked_before_any_copy() {
    let setup = Setup::with_target_on("b");
    setup.run(&["--report", "report"]).exits(255);
    let (lines, summary) = setup.report("local/report");
    assert!(lines.is_empty() && summary["error"].as_str().unwrap().contains("doesn't exist"), "{summary}");
    setup.fill(&["f=1"], &[]);
    setup.run(&["--report", "report/below-a-file"]).exits(255).says("--report: cannot");
    assert!(!setup.sandbox.exists("b/t"));
}

#[test]
fn a_retry_refuses_what_is_not_a_report_of_the_same_copy() {
    let setup = Setup::with_target_on("b");
    setup.fill(&["f=1"], &[]);
    setup.run(&["--dry-run", "--report", "plan"]).success();
    setup.run(&["--retry-from", "plan"]).exits(255).says("that of a dry run");
    Tool::local().within(&setup.sandbox).run(["--report", "other", "{a}/s", "{b}/u"]).success();
    setup.run(&["--retry-from", "other"]).exits(255).says("outside");
    setup.sandbox.write("local/text", "\nhello\n");
    setup.run(&["--retry-from", "text"]).exits(255).says("line 2");
    assert!(!setup.sandbox.exists("b/t"));
}

/// This text must stay readable in every release.
#[test]
fn version_1_is_read_as_an_editor_may_have_saved_it() {
    let setup = Setup::with_target_on("b");
    setup.fill(&["done=1", "left=2"], &["done=1"]);
    let report = [
        r#"{"version":1,"source":"{a}/s/done","target":"{b}/t/done","outcome":"copied","reason":"missing","bytes":1,"evidence":"source-crcs","error":null}"#,
        r#"{"version":1,"summary":{"result":"killed","error":null,"mode":"copy","target":"{b}/t","target_existed":false,"seconds":1.5,"copied":{"files":1,"bytes":1},"skipped":{"files":0,"bytes":0},"deleted":{"files":0,"bytes":0},"failed":{"files":0,"bytes":0},"unverified":0}}"#,
    ];
    setup.sandbox.write("local/report", setup.sandbox.expand(&format!("\u{feff}{}\r\n", report.join("\r\n\r\n"))));
    assert_eq!(setup.run(&["--retry-from", "report"]).success().counter("Files Copied"), 1);
    assert_eq!(setup.files("t"), ["done=1", "left=2"]);
}
