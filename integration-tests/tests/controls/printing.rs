//! `--json`, `--verbose` and `--quiet`, and misspelt keys.

use integration_tests::Tool;
use integration_tests::content::site_xml;
use serde_json::{Value, json};

use crate::support::Setup;

fn with_one_change_of_each_kind() -> Setup {
    let setup = Setup::with_target_on("b");
    setup.fill(&["same=1", "new=new"], &["same=1", "old=xx"]);
    setup
}

fn summary(stdout: &str) -> Value {
    assert_eq!(stdout.lines().count(), 1, "{stdout}");
    let line: Value = serde_json::from_str(stdout).unwrap();
    assert_eq!(line["version"], 1);
    line["summary"].clone()
}

#[test]
fn json_is_the_reports_summary_and_all_of_standard_output() {
    let setup = with_one_change_of_each_kind();
    let plan = summary(&setup.run(&["--json", "--dry-run", "-update", "-delete"]).success().stdout);
    let check = summary(&setup.run(&["--json", "--check", "-update", "-delete"]).exits(1).stdout);
    assert_eq!(check["failed"], json!({"files": 2, "bytes": 5}));
    let outcome = setup.run_by(Tool::jar(), &["--json", "--report=report", "-update", "-delete"]).success();
    let copy = summary(&outcome.stdout);
    assert_eq!((&copy, &copy["job"]), (&setup.report("local/report").1, &json!(outcome.job_id())));
    assert!(copy["started"].as_str().unwrap() < copy["ended"].as_str().unwrap());
    assert!(["copied", "skipped", "deleted", "failed"].iter().all(|count| plan[count] == copy[count]), "{plan} {copy}");

    setup.sandbox.remove("a/s");
    assert_eq!(summary(&setup.run(&["--json"]).exits(255).stdout)["result"], "failed");
}

#[test]
fn verbose_prints_every_decision_and_quiet_only_a_failure() {
    let setup = with_one_change_of_each_kind();
    let outcome = setup.run_by(Tool::standalone(), &["--verbose", "-update", "-delete"]).success();
    assert_eq!(
        setup.findings(&outcome),
        ["create new missing on the target", "delete old not in the source", "skip same equal"]
    );
    for tool in [Tool::local(), Tool::jar()] {
        assert_eq!(setup.run_by(tool, &["--quiet", "-overwrite"]).success().output(), "");
    }
    setup.sandbox.set("b/t", &["mode=755"]);
    setup
        .run_by(Tool::local().user("alice"), &["--quiet", "-overwrite"])
        .exits(25)
        .says("Permission denied")
        .says("To resume");
}

#[test]
fn a_key_that_is_not_ours_is_refused_after_d_and_named_in_a_file() {
    let setup = with_one_change_of_each_kind();
    for tool in [Tool::local(), Tool::jar()] {
        let outcome = setup.run_by(tool, &["-Drdistcp.max.delet=0", "-update", "-delete"]).exits(255);
        outcome.says("rdistcp.max.delet is not a key of rdistcp; did you mean rdistcp.max.delete?");
    }
    let other_dialect = ["--src", "{a}/s", "--dest", "{b}/t", "--hadoopConf", "rdistcp.dryrun=true"];
    Tool::local().within(&setup.sandbox).run(other_dialect).exits(1).says("rdistcp.dry.run?");
    assert_eq!(setup.files("t"), ["old=xx", "same=1"]);
    setup.sandbox.write("local/site.xml", site_xml([("rdistcp.worker.stream", "1")]));
    setup.run(&["-conf", "site.xml", "-update"]).success().says("did you mean rdistcp.worker.streams?");
}

#[test]
fn json_tells_of_a_wrong_command_line_too() {
    let setup = Setup::with_target_on("b");
    for wrong in ["-delete", "--max-delete=many", "--report=/dev/null/report"] {
        let line: Value = serde_json::from_str(&setup.run(&["--json", wrong]).exits(255).stdout).unwrap();
        assert!(line["summary"]["result"] == "failed" && line["summary"]["error"].is_string(), "{line}");
    }
}
