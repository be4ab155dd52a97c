//! `--max-delete`, `--backup-dir` and `--trash`.

use integration_tests::{Sandbox, Tool};

use crate::support::{Setup, on_each_target};

#[test]
fn the_cap_counts_files_inside_directories_and_stops_before_the_first_delete() {
    on_each_target(|setup| {
        setup.fill(&["kept=k", "new=n"], &["kept=k", "old=o", "d/e/1=1", "d/2=2"]);
        for cap in ["2", "74%"] {
            setup.run(&["--dry-run", "--max-delete", cap, "-update", "-delete"]).exits(25).says("3 of the 4 files");
        }
        setup.run(&["--max-delete", "74%", "-update", "-delete"]).exits(25).says("3 of the 4 files");
        assert_eq!(setup.files("t"), ["d/2=2", "d/e/1=1", "kept=k", "old=o"]);
        setup.run(&["--max-delete", "2", "-update", "-delete"]).exits(25).says("over --max-delete 2");
        assert_eq!(setup.files("t"), ["d/2=2", "d/e/1=1", "kept=k", "new=n", "old=o"]);
        assert_eq!(setup.run(&["--max-delete", "3", "-update", "-delete"]).success().counter("Files Deleted"), 3);
        assert_eq!(setup.files("t"), ["kept=k", "new=n"]);
    });
}

/// Not on MinIO, whose listings hide the keys below an object's name.
#[test]
fn cap_and_backup_cover_a_directory_that_a_file_replaces() {
    let setup = Setup::with_target_on("b");
    setup.fill(&["x=file"], &["x/1=1", "x/2=2"]);
    let refused = setup.run(&["--json", "--max-delete", "1", "-update", "-delete"]).exits(25);
    refused.says("over --max-delete 1").says("Copied nothing").says(r#""copied":{"files":0"#);
    assert_eq!(setup.files("t"), ["x/1=1", "x/2=2"]);
    setup.run(&["--max-delete", "2", "--backup-dir", "{b}/kept", "-update", "-delete"]).success();
    assert_eq!(setup.files("t"), ["x=file"]);
    assert_eq!(setup.files("kept"), ["x/1=1", "x/2=2"]);
}

#[test]
fn what_is_deleted_or_replaced_goes_to_the_backup_and_no_older_one_is_lost() {
    on_each_target(|setup| {
        setup.fill(&["d/f=second", "kind/y=y"], &["d/f=first", "gone/x=x", "kind=file"]);
        let flags = ["--backup-dir", &setup.uri("kept"), "-update", "-delete"];
        setup.run(&flags).success();
        assert_eq!(setup.files("t"), ["d/f=second", "kind/y=y"]);
        assert_eq!(setup.files("kept"), ["d/f=first", "gone/x=x", "kind=file"]);
        setup.fill(&["d/f=the third"], &[]);
        setup.run(&[&flags[..], &["-direct"]].concat()).success();
        let kept = setup.files("kept/d");
        assert!(kept[0] == "f=second" && kept[1].starts_with("f.") && kept[1].ends_with("=first"), "{kept:?}");
    });
}

#[test]
fn the_trash_has_hadoops_layout() {
    on_each_target(|setup| {
        setup.fill(&["f=new"], &["f=older", "d/gone=g"]);
        let homes = setup.sandbox.expand("-Ddfs.user.home.dir.prefix={root}/homes");
        setup.run_by(Tool::standalone(), &[&homes, "--trash", "-update", "-delete"]).success();
        assert_eq!(setup.files("t"), ["f=new"]);
        let user = integration_tests::process::user_name();
        let trash = setup.sandbox.expand(&format!("homes/{user}/.Trash/Current{{root}}/t"));
        assert_eq!(setup.files(&trash), ["d/gone=g", "f=older"]);

        let restore = [&homes, "--trash", "-update", "-delete", &setup.uri(&trash), &setup.uri("t")];
        Tool::local().within(&setup.sandbox).run(restore).exits(255).says("into the source");
        assert_eq!(setup.files(&trash), ["d/gone=g", "f=older"]);
    });
}

#[test]
fn a_backup_directory_below_a_file_is_refused() {
    for side in ["b", "local"] {
        let sandbox = Sandbox::new();
        sandbox.write("a/s/f", "new");
        sandbox.fill(side, &["t/f=older", "file=x"]);
        let [kept, target] = ["file/d/kept", "t"].map(|path| sandbox.uri(&format!("{side}/{path}")));
        let dry_run = ["--dry-run", "--backup-dir", &kept, "-update", "{a}/s", &target];
        Tool::local().within(&sandbox).run(dry_run).exits(255).says("is below the file");
    }
}

#[test]
fn a_single_file_is_kept_under_its_name() {
    let setup = Setup::with_target_on("b");
    setup.sandbox.write("a/s", "new");
    setup.sandbox.write("b/t", "old");
    setup.run(&["--backup-dir", "{b}/kept"]).success();
    assert_eq!(setup.files("kept"), ["t=old"]);
}

#[test]
fn a_name_that_was_a_file_and_a_directory_in_turn_leaves_backups_that_can_be_restored() {
    on_each_target(|setup| {
        let flags = ["--backup-dir", &setup.uri("kept"), "-update", "-delete"];
        for extras in [&["x=1", "d/x=2"][..], &["x/y=3", "d/x/y=4"], &["x=5", "d/x=6"]] {
            setup.fill(&["keep=k"], extras);
            setup.run(&flags).success();
        }
        let kept = setup.files("kept").into_iter().map(|file| file.replace(|c: char| c == '.' || c.is_numeric(), ""));
        let mut kept = Vec::from_iter(kept);
        kept.sort();
        assert_eq!(kept, ["d/x/y=", "d/x=", "d/x=", "x/y=", "x=", "x="]);
        Tool::local().within(&setup.sandbox).run([&setup.uri("kept"), "{b}/restored"]).success();
        assert_eq!(setup.sandbox.files("b/restored"), setup.files("kept"));
    });
}
