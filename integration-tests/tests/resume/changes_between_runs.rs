//! What people and other jobs do between a job's runs must cost no data.

use std::fs::{self, File};
use std::io::Write;

use flate2::read::GzDecoder;
use integration_tests::content::pattern;
use integration_tests::process::Signal;
use integration_tests::{Job, MIB, Outcome, Place, Sandbox};

use crate::support::CONTINUING;

const MERGE: &str = "--groupBy .*/(.)-.* --outputCodec none";

fn job(sandbox: &Sandbox, args: &str) -> Job {
    Job::new(sandbox, Place::Local, args)
}

fn run(sandbox: &Sandbox, flags: &str) -> Outcome {
    job(sandbox, &format!("--src file://{{local}}/s --dest file://{{local}}/t {flags}")).run()
}

/// A job that has made `output` of the inputs `a-*`, and was stopped in the middle of `z-1`, which is now gone.
fn unfinished(flags: &str, output: &str) -> Sandbox {
    unfinished_among(&[], flags, |sandbox| sandbox.exists(&format!("local/t/{output}")))
}

fn unfinished_among(older_files: &[&str], flags: &str, has_output: impl Fn(&Sandbox) -> bool) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.fill("local", older_files);
    sandbox.fill("local/s", &["a-1=A1", "a-2=A2"]);
    sandbox.write("local/s/z-1", pattern(64 * MIB, 0));
    let mut first =
        job(&sandbox, &format!("--max-bandwidth=1M --src file://{{local}}/s --dest file://{{local}}/t {flags}"))
            .spawn();
    first.wait_until("the first output", || has_output(&sandbox));
    first.signal(Signal::SIGTERM);
    first.wait();
    fs::remove_file(sandbox.local_dir().join("s/z-1")).unwrap();
    sandbox
}

#[test]
fn an_output_that_another_job_has_extended_is_not_made_anew() {
    let sandbox = unfinished(MERGE, "a");
    sandbox.fill("local/other", &["a-9=B"]);
    job(&sandbox, &format!("--src file://{{local}}/other --dest file://{{local}}/t {MERGE} --appendToLastFile"))
        .run()
        .success();
    sandbox.fill("local/s", &["a-3=A3"]);
    run(&sandbox, MERGE).success().says(CONTINUING);
    assert_eq!(sandbox.files("local/t"), ["a=A1A2B", "a1=A3"]);
}

#[test]
fn an_output_whose_inputs_were_moved_outlasts_new_files_of_their_names() {
    let sandbox = unfinished(&format!("{MERGE} --deleteOnSuccess"), "a");
    sandbox.fill("local/s", &["a-1=new1", "a-2=new2"]);
    run(&sandbox, MERGE).success().says(CONTINUING);
    assert_eq!(sandbox.files("local/t"), ["a=A1A2", "a1=new1new2"]);
}

#[test]
fn a_new_file_does_not_get_the_number_of_a_moved_one() {
    let flags = "--numberFiles --deleteOnSuccess";
    let sandbox = unfinished(flags, "0a-1");
    sandbox.fill("local/s", &["a-1=second"]);
    run(&sandbox, flags).success().says(CONTINUING);
    assert_eq!(sandbox.files("local/t"), ["0a-1=A1", "1a-2=A2", "3a-1=second"]);
}

#[test]
fn the_manifest_names_what_an_earlier_run_has_moved() {
    for (flags, output) in [(MERGE, "a"), ("", "a-2")] {
        let flags = format!("{flags} --deleteOnSuccess --outputManifest m.gz");
        let sandbox = unfinished(&flags, output);
        run(&sandbox, &flags).success().says(CONTINUING);
        let manifest = std::io::read_to_string(GzDecoder::new(&sandbox.read("local/t/m.gz")[..])).unwrap();
        assert_eq!(manifest.lines().count(), 2, "{manifest}");
        assert!(manifest.contains(r#""baseName":"a-1""#) && manifest.contains(r#""baseName":"a-2""#), "{manifest}");
    }
}

#[test]
fn a_merged_input_that_was_edited_and_given_back_its_time_is_not_deleted() {
    let sandbox = unfinished(MERGE, "a");
    let mut file = File::options().write(true).open(sandbox.local_dir().join("s/a-1")).unwrap();
    let time = file.metadata().unwrap().modified().unwrap();
    file.write_all(b"XX").and_then(|()| file.set_modified(time)).unwrap();
    run(&sandbox, &format!("{MERGE} --deleteOnSuccess")).success().says("a-1 is not deleted");
    assert_eq!(sandbox.files("local/s"), ["a-1=XX"]);
}

#[test]
fn a_file_that_has_replaced_a_partial_one_outlasts_the_cleanup() {
    let sandbox = Sandbox::new();
    sandbox.write("local/s/f", pattern(64 * MIB, 0));
    let job = job(&sandbox, "--max-bandwidth=1M -update -direct file://{local}/s file://{local}/t");
    let (mut first, partial) = (job.spawn(), sandbox.local_dir().join("t/f"));
    first.wait_until("a partial file", || partial.metadata().is_ok_and(|file| file.len() > 0));
    let id = first.crash().job_id();
    fs::write(partial, "mine").unwrap();
    job.generic.run(["--discard", &id]).success();
    assert_eq!(sandbox.files("local/t"), ["f=mine"]);
}

#[test]
fn the_list_of_sources_is_that_of_the_last_run_or_must_give_the_same_layout() {
    let sandbox = Sandbox::new();
    sandbox.fill("local", &["s/a=1", "other/b=2"]);
    sandbox.write("local/s/z", pattern(64 * MIB, 0));
    sandbox.write("local/list", sandbox.expand("file://{local}/s\n"));
    let job = job(&sandbox, "--max-bandwidth=1M -f file://{local}/list file://{local}/t");
    let mut first = job.spawn();
    first.wait_until("a copy", || sandbox.exists("local/t/a"));
    let id = first.crash().job_id();
    fs::remove_file(sandbox.local_dir().join("s/z")).unwrap();
    sandbox.write("local/list", sandbox.expand("file://{local}/s\nfile://{local}/other\n"));
    job.run().exits(255).says("have changed in number");
    job.generic.run(["--resume", &id]).success();
    assert_eq!(sandbox.files("local/t"), ["a=1"]);
}

#[test]
fn an_input_that_has_grown_is_not_appended_a_second_time() {
    let flags = format!("{MERGE} --appendToLastFile");
    let sandbox = unfinished_among(&["t/a=old"], &flags, |sandbox| sandbox.read("local/t/a") == b"oldA1A2");
    sandbox.fill("local/s", &["a-1=A1more"]);
    run(&sandbox, &flags).exits(1).says("a-1 has grown since this job merged it into a");
    sandbox.fill("local/s", &["a-1=more"]);
    run(&sandbox, &flags).success();
    assert_eq!(sandbox.files("local/t"), ["a=oldA1A2more"]);
}

#[test]
fn an_input_that_was_renamed_or_touched_is_not_merged_again() {
    for flags in [MERGE.into(), format!("{MERGE} --deleteOnSuccess")] {
        let sandbox = Sandbox::new();
        sandbox.fill("a/s", &["a-1=A1", "a-2=A2", "a-3=A3"]);
        sandbox.write("a/s/z-1", pattern(16 * MIB, 0));
        let args = format!("--src {{a}}/s --dest {{b}}/t {flags}");
        let mut first = job(&sandbox, &format!("--max-bandwidth=1M {args}")).spawn();
        first.wait_until("the first output", || sandbox.exists("b/t/a"));
        first.crash();
        sandbox.remove("a/s/z-1");
        sandbox.rename("a/s/a-1", "a/s/a-9");
        sandbox.set("a/s/a-2", &["mtime=5000"]);
        sandbox.write("a/s/a-4", "A1");
        job(&sandbox, &args).run().success().says(CONTINUING);
        assert_eq!(sandbox.files("b/t"), ["a=A1A2A3", "a1=A1"], "{flags}");
        assert_eq!(sandbox.files("a/s").is_empty(), flags.contains("delete"));
    }
}

#[test]
fn a_killed_direct_job_is_cleaned_up_by_one_above_or_below_its_target() {
    for (side, paths) in [("b", "/s {t}"), ("local", "/s {t}"), ("b", "/s/d/f {t}/s/d")] {
        let (sandbox, content) = (Sandbox::new(), pattern(16 * MIB, 0));
        sandbox.write("a/s/d/f", &content);
        sandbox.mkdir(&format!("{side}/t"));
        let (target, file) = (sandbox.uri(&format!("{side}/t")), format!("{side}/t/s/d/f"));
        let mut first = job(&sandbox, &format!("--max-bandwidth=1M -direct {{a}}/s {target}/s")).spawn();
        first.wait_until("a partial file", || sandbox.exists(&file));
        first.crash();
        job(&sandbox, &format!("{{a}}{}", paths.replace("{t}", &target))).run().success();
        assert!(sandbox.read(&file) == content, "{side} {paths}");
    }
}

#[test]
fn a_share_of_deletions_never_counts_the_jobs_own_copies() {
    let sandbox = Sandbox::new();
    sandbox.fill("local", &["s/1=1", "s/2=2", "s/3=3", "t/extra=x"]);
    sandbox.write("local/s/z", pattern(16 * MIB, 0));
    let mirror = |flags: &str| job(&sandbox, &format!("{flags} -update -delete file://{{local}}/s file://{{local}}/t"));
    let mut first = mirror("--max-bandwidth=1M").spawn();
    first.wait_until("the small files", || {
        ["1", "2", "3"].iter().all(|name| sandbox.exists(&format!("local/t/{name}")))
    });
    first.crash();
    mirror("--max-delete 50%").run().exits(25).says("--max-delete");
    assert!(sandbox.exists("local/t/extra"));
    mirror("--max-delete 1").run().success();
}

#[test]
fn a_dry_run_knows_that_a_killed_append_goes_on() {
    let (sandbox, content) = (Sandbox::new(), pattern(16 * MIB, 0));
    sandbox.write_with("a/s/f", &content, &["blocksize=1048576"]);
    sandbox.write_with("b/t/f", &content[..MIB], &["blocksize=1048576"]);
    let append = |flags: &str| job(&sandbox, &format!("{flags} -update -append {{a}}/s {{b}}/t"));
    let mut first = append("--max-bandwidth=1M").spawn();
    first.wait_until("a further block", || sandbox.status("b/t/f").length > MIB as u64);
    first.crash();
    append("--dry-run").run().success().says("the source has grown");
}

#[test]
fn a_dry_run_knows_what_the_unfinished_job_has_merged() {
    let sandbox = unfinished(MERGE, "a");
    sandbox.fill("local/s", &["b-1=B1"]);
    run(&sandbox, &format!("{MERGE} --dry-run")).success().says("would copy 1 file ");
    sandbox.fill("local/s", &["a-1=changed"]);
    run(&sandbox, &format!("{MERGE} --dry-run")).success().says("/t/a").never_says("/t/a1");
    assert_eq!(sandbox.files("local/t"), ["a=A1A2"]);
    run(&sandbox, MERGE).success().says(CONTINUING);
    assert_eq!(sandbox.files("local/t"), ["a=changedA2", "b=B1"]);
}

#[test]
fn a_dry_run_knows_the_partial_file_of_a_killed_direct_job() {
    for side in ["local", "b"] {
        let sandbox = Sandbox::new();
        sandbox.write("local/s/f", pattern(16 * MIB, 0));
        let paths = format!("-direct file://{{local}}/s {}", sandbox.uri(&format!("{side}/t")));
        let mut first = job(&sandbox, &format!("--max-bandwidth=1M {paths}")).spawn();
        first.wait_until("a partial file", || sandbox.exists(&format!("{side}/t/f")));
        first.crash();
        job(&sandbox, &format!("--dry-run {paths}")).run().success().says("would copy 1 file ");
        assert_eq!(job(&sandbox, &paths).run().success().counter("Files Copied"), 1);
    }
}
