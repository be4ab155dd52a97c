//! What is refused by name leaves its table alone, and holds up no other.

use std::fs;

use integration_tests::{FAILED, REFUSED, Sandbox};

use crate::support::{copy, edit, last_file, tool, write};

#[test]
fn a_target_with_commits_of_its_own_or_of_another_table_is_left_alone() {
    let sandbox = Sandbox::new();
    write(&sandbox, "s", "commit 0");
    copy(&sandbox, "-update", "s", "t").success();
    write(&sandbox, "t", "on_copy");
    write(&sandbox, "other", "commit 0");
    let before = sandbox.tree("local/t");
    for change in ["commit 8", "maintain 16"] {
        write(&sandbox, "s", change);
        let outcome = copy(&sandbox, "-update -delete", "s", "t").exits(FAILED);
        outcome.says("t/db/iceberg has a commit of its own").says("t/db/delta has a commit of its own");
    }
    let outcome = copy(&sandbox, "-update -delete", "other", "t").exits(FAILED);
    outcome.says("t/db/iceberg is another table").says("t/db/delta is another table");
    copy(&sandbox, "--check -update", "s", "t").exits(1).says("has a commit of its own");
    assert_eq!(sandbox.tree("local/t"), before);
}

#[test]
fn one_table_that_cannot_be_copied_fails_by_name_and_the_others_are_published() {
    let sandbox = Sandbox::new();
    write(&sandbox, "s", "commit 0");
    let (metadata, commit) = (("iceberg/metadata", ".metadata.json"), ("delta/_delta_log", "0.json"));
    let edits = [
        (metadata, "\"format-version\":2", "\"format-version\":4", "it has the format version 4"),
        (metadata, "\"properties\":{", "\"properties\":{\"encryption.key-id\":\"k\"", "it is encrypted"),
        (metadata, "/iceberg/metadata/snap", "/iceberg/../../../snap", "matches no prefix"),
        (metadata, "\"snapshots\"", "\"snapshots", ".metadata.json: it is damaged"),
        (metadata, "/snap-", "/gone-", "no such file"),
        (commit, "\"path\":\"", "\"path\":\"s3://bucket/", "by an absolute path"),
        (commit, "\"path\":\"", "\"path\":\"../", "outside its directory"),
        (commit, "\"path\":\"", "\"path\":\"gone-", "which is missing"),
        (commit, "\"size\":", "\"size\":1", "bytes, but the table records"),
        (commit, "\"minReaderVersion\":", "\"minReaderVersion\":4", "the newer protocol"),
        (commit, "\"add\"", "\"add", "0.json: it is damaged"),
    ];
    for (number, ((directory, end), old, new, cause)) in edits.into_iter().enumerate() {
        let (file, target) = (last_file(&sandbox, &format!("s/db/{directory}"), end), format!("t{number}"));
        let content = fs::read(&file).unwrap();
        edit(&file, old, new);
        let (table, _) = directory.split_once('/').unwrap();
        let outcome =
            copy(&sandbox, "-update", "s", &target).exits(FAILED).says(&format!("s/db/{table}: ")).says(cause);
        outcome.says(" is at version ").says("Tables found: 2, of which 1 failed.");
        assert!(sandbox.files(&format!("local/{target}/db/{table}")).is_empty(), "{cause}");
        fs::write(file, content).unwrap();
    }

    let manifest = last_file(&sandbox, "s/db/iceberg/metadata", "-m0.avro");
    fs::write(&manifest, &fs::read(&manifest).unwrap()[..100]).unwrap();
    sandbox.fill(
        "local/s",
        &["hudi/.hoodie/hoodie.properties=", "hudi/f=", "acid/delta_0000001_0000001_0000/bucket_00000=", "plain="],
    );
    let outcome = copy(&sandbox, "-update -i", "s", "t").exits(FAILED).says(manifest.to_str().unwrap());
    outcome.says("the Hudi table").says("the Hive ACID table").says("The Delta table");
    assert!(sandbox.files("local/t").iter().all(|file| file == "plain=" || file.starts_with("db/delta/")));
    copy(&sandbox, "-update --exclude hudi --exclude acid --exclude iceberg", "s", "t").success();
    for pattern in ["*.parquet", "*.json"] {
        let flags = format!("-update --exclude hudi --exclude acid --exclude {pattern}");
        copy(&sandbox, &flags, "s", "u").exits(FAILED).says("which a filter leaves out");
    }
}

#[test]
fn flags_that_would_break_a_table_are_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("local/s/f", "one");
    for flag in ["-overwrite", "-atomic", "-direct", "--max-size 1", "--newer-than 1h"] {
        copy(&sandbox, flag, "s", "t")
            .exits(REFUSED)
            .says("--tables cannot be combined with")
            .says(flag.split(' ').next().unwrap());
    }
    copy(&sandbox, "--table-prefix /a=file:/elsewhere", "s", "t")
        .exits(REFUSED)
        .says("neither in a source nor below the target");
    copy(&sandbox, "--table-metadata /a/b.json", "s", "t").exits(REFUSED).says("--table-metadata takes a file such as");
    tool(&sandbox)
        .run(["--local", "--table-prefix", "/a=/b", "file://{local}/s", "file://{local}/t"])
        .exits(REFUSED)
        .says("needs --tables");
    copy(&sandbox, "--table-metadata file:/a/metadata/v1.metadata.json", "s", "t")
        .exits(REFUSED)
        .says("in none of the sources");
    let [missing, taken] = ["local/s/metadata/v1.metadata.json", "local/t/f"].map(|path| sandbox.uri(path));
    copy(&sandbox, &format!("--table-metadata {missing}"), "s", "t").exits(REFUSED).says("does not exist");
    copy(&sandbox, &format!("-update --table-prefix /a={taken}"), "s", "t").exits(254).says("would both be copied to");
    sandbox.write("local/s/metadata/v1.metadata.json", "{}");
    copy(&sandbox, "", "s/*", "t").exits(REFUSED).says("is a part of a table");
    assert!(!sandbox.exists("local/t"));
}

#[test]
fn a_source_that_is_older_or_has_gone_another_way_takes_nothing_from_the_target() {
    let sandbox = Sandbox::new();
    let plain = |from, to| tool(&sandbox).run(["--local", "-update", "-delete", from, to]).success();
    write(&sandbox, "s", "commit 0");
    plain("file://{local}/s", "file://{local}/monday");
    plain("file://{local}/s.db", "file://{local}/monday.db");
    write(&sandbox, "s", "commit 8");
    copy(&sandbox, "-update", "s", "t").success();
    let before = sandbox.tree("local/t");
    let older = copy(&sandbox, "-update -delete", "monday", "t").exits(FAILED);
    older.says("t/db/iceberg has a later version already").says("t/db/delta is at a later version already");

    plain("file://{local}/monday", "file://{local}/s");
    plain("file://{local}/monday.db", "file://{local}/s.db");
    for change in ["commit 50", "commit 60"] {
        write(&sandbox, "s", change);
        let diverged = copy(&sandbox, "-update -delete", "s", "t").exits(FAILED);
        diverged
            .says("t/db/iceberg has a version that the source's history lacks")
            .says("is not the one that was copied");
    }
    assert_eq!(sandbox.tree("local/t"), before);
}

#[test]
fn damage_that_keeps_a_file_readable_is_neither_passed_on_nor_passed_over() {
    let sandbox = Sandbox::new();
    write(&sandbox, "s", "commit 0");
    write(&sandbox, "s", "commit 8");
    copy(&sandbox, "-update", "s", "t").success();
    let list = sandbox.local_dir().join("s/db/iceberg/metadata");
    for entry in fs::read_dir(list)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.to_string_lossy().contains("/snap-"))
    {
        let content = fs::read(&entry).unwrap();
        let sync_marker = &content[content.len() - 16..];
        fs::write(&entry, &content[..content.windows(16).position(|bytes| bytes == sync_marker).unwrap() + 16])
            .unwrap();
    }
    edit(&last_file(&sandbox, "t/db/delta/_delta_log", "0.json"), "\"add\"", "\"bad\"");
    let before = sandbox.tree("local/t");
    let outcome = copy(&sandbox, "-update -delete", "s", "t").exits(FAILED);
    outcome.says(".avro: it is empty, although its snapshot has files").says("0.json is not the source's commit");
    assert_eq!(sandbox.tree("local/t"), before);
}

#[test]
fn an_empty_log_does_not_make_an_empty_source_pass_for_a_full_one() {
    let sandbox = Sandbox::new();
    sandbox.mkdir("local/s/db/delta/_delta_log");
    sandbox.fill("local/t", &["precious=1"]);
    let command = "--local --tables --update --syncSourceDelete --src file://{local}/s --dest file://{local}/t";
    assert_ne!(tool(&sandbox).run(command.split(' ')).exit, 0);
    assert_eq!(sandbox.files("local/t"), ["precious=1"]);
}
