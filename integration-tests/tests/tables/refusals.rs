//! What is refused by name leaves its table alone, and holds up no other.

use std::fs;

use integration_tests::Sandbox;

use crate::support::{FAILED, REFUSED, copy, edit, last_file, tool, write};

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
    copy(&sandbox, "-update --exclude hudi --exclude acid --exclude *.parquet", "s", "u")
        .exits(FAILED)
        .says("which a filter leaves out");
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
    assert!(!sandbox.exists("local/t"));
    copy(&sandbox, "--table-metadata /a/metadata/v1.metadata.json", "s", "t").exits(FAILED).says("belongs to no table");
}
