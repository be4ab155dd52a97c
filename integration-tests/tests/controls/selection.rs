//! Selection by size and time, bandwidth timetables, and `--allow-empty`.

use integration_tests::{Sandbox, Tool};

use crate::support::{Setup, on_each_target};

#[test]
fn sizes_select_and_what_they_leave_out_is_not_deleted() {
    on_each_target(|setup| {
        setup.fill(&["tiny=1", "fits=123", "huge=123456"], &["huge=old", "extra-fits=123", "d/extra-tiny=1"]);
        setup.run(&["--min-size", "2", "--max-size", "3", "-update", "-delete"]).success();
        assert_eq!(setup.files("t"), ["d/extra-tiny=1", "fits=123", "huge=old"]);
    });
}

#[test]
fn times_select_in_both_dialects() {
    on_each_target(|setup| {
        setup.fill(&["old=o", "new=n"], &["old=stale"]);
        setup.sandbox.set("a/s/old", &["mtime=86400000"]);
        setup.run(&["--newer-than", "1d", "-update", "-delete"]).success();
        assert_eq!(setup.files("t"), ["new=n", "old=stale"]);
        let flags = ["--older-than", "1970-01-02T00:00:01Z", "--src", "{a}/s", "--dest", &setup.uri("u")];
        Tool::local().within(&setup.sandbox).run(flags).success();
        assert_eq!(setup.files("u"), ["old=o"]);
    });
}

#[test]
fn a_timetable_applies_the_step_of_the_clients_present_hour() {
    let setup = Setup::with_target_on("b");
    setup.sandbox.write("a/s/f", vec![0; 2 << 20]);
    let now = chrono::Utc::now() + chrono::Duration::hours(9);
    let [before, after] = [-2, 2].map(|hours| (now + chrono::Duration::hours(hours)).format("%H:%M").to_string());
    let run = |timetable: String| {
        setup.run_by(Tool::local().env("TZ", "JST-9"), &["--max-bandwidth", &timetable, "-overwrite"])
    };
    run(format!("{before}=1M,{after}=off")).success().says("The bandwidth ceiling of 1.0 MiB/s is slowing");
    assert!(!run(format!("{before}=off,{after}=1M")).success().output().contains("ceiling"));
}

#[test]
fn allow_empty_lets_a_job_without_files_succeed_but_none_without_a_source() {
    let sandbox = Sandbox::new();
    sandbox.fill("a", &["s/f=1", "list=\r\n"]);
    sandbox.fill("b/t", &["old=2"]);
    sandbox.mkdir("a/empty");
    let run = |args: &str| Tool::local().within(&sandbox).run(args.split(' '));
    for args in ["--src {a}/s --dest {b}/t --srcPattern none", "-update -f {a}/list {b}/t"] {
        assert_ne!(run(args).exit, 0);
        run(&format!("--allow-empty {args}")).success();
    }
    for args in [
        "--src {a}/gone --dest {b}/t",
        "{a}/s/none* {b}/t",
        "-update -delete -f {a}/list {b}/t",
        "--src {a}/s --dest {b}/t --srcPattern none --syncSourceDelete",
        "--src {a}/empty --dest {b}/t --syncSourceDelete",
    ] {
        assert_ne!(run(&format!("--allow-empty {args}")).exit, 0, "{args}");
    }
    assert_eq!(sandbox.files("b/t"), ["old=2"]);
}
