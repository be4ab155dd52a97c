//! A copy has the source's rows in every retained version, once the source is gone.

use std::fs;

use integration_tests::{FAILED, Sandbox, Tool, tables};
use serde_json::Value;

use crate::support::{copy, edit, last_file, move_away, names, read, tool, write};

const SOURCE: &str = "a-source-whose-name-is-long";

#[test]
fn tables_pass_through_hdfs_and_every_cloud_to_longer_and_shorter_paths() {
    let sandbox = Sandbox::new();
    write(&sandbox, SOURCE, "history");
    let rows = read(&sandbox, SOURCE, "rows");
    assert_eq!(["pyiceberg", "deltalake", "duckdb"].map(|reader| rows.matches(reader).count()), [7, 5, 12], "{rows}");

    let source = sandbox.uri(&format!("local/{SOURCE}"));
    tool(&sandbox).run(["--local", "--tables", "-update", &source, "{a}/t"]).success();
    let jar = Tool::jar().within(&sandbox).arg("-Ddfs.replication=1");
    let outcome = jar.run(["--tables", "--json", "-update", "{a}/t", "{s3}/a/much/longer/path/than/before"]).success();
    assert!(outcome.application_id().is_some());
    let summary: Value = serde_json::from_str(&outcome.stdout).unwrap();
    let location = summary["summary"]["tables"][2]["metadata_location"].as_str().unwrap();
    assert!(location.starts_with(&sandbox.uri("s3/a/much/longer/path/than/before/db/v2/metadata/0")), "{location}");
    outcome.says(location).says("a bucket cannot keep the commits' times").says("Tables found: 3.");
    for [from, to] in ["{s3}/a/much/longer/path/than/before", "{gs}/t", "{az}/t", "file://{local}/t"].array_windows() {
        tool(&sandbox).run(["--local", "--tables", "-update", from, to]).success().says("Tables found: 3.");
    }
    copy(&sandbox, "--check -update -delete", SOURCE, "t").exits(1).says("the modification time differs");
    assert_eq!(copy(&sandbox, "-update -delete", SOURCE, "t").success().counter("Files Copied"), 0);
    copy(&sandbox, "--check -update -delete", SOURCE, "t").success();

    move_away(&sandbox, SOURCE);
    assert_eq!(read(&sandbox, "t", "rows"), rows);
    read(&sandbox, "t", "lengths");
    assert!(
        ["notes.txt", "db/v2/README", "db/v2/data/orphan.parquet"]
            .iter()
            .all(|file| sandbox.exists(&format!("local/t/{file}")))
    );
}

#[test]
#[ignore = "long: Spark"]
fn sparks_tables_keep_their_deletes_and_their_history() {
    let sandbox = Sandbox::new();
    let spark = tables::spark().unwrap().within(&sandbox);
    spark.run(["write", "{a}/warehouse"]).success();
    let rows = spark.run(["rows", "{a}/warehouse"]).success().stdout;
    let far = "{b}/a/much/longer/path/than/before";
    tool(&sandbox).run(["--tables", "-update", "{a}/warehouse", far]).success().says("Tables found: 7.");
    assert_eq!(
        tool(&sandbox).run(["--tables", "-update", "-delete", "{a}/warehouse", far]).success().counter("Files Copied"),
        0
    );
    tool(&sandbox).run(["--tables", "--check", "-update", "-delete", "{a}/warehouse", far]).success();
    tool(&sandbox).run(["--local", "--tables", "-update", far, "file://{local}/t"]).success();
    // The way back finds the originals right, and leaves them. It only adds our records to the two Delta logs.
    let back = tool(&sandbox).run(["--local", "--tables", "-update", "file://{local}/t", "{a}/warehouse"]).success();
    assert_eq!(back.counter("Files Copied"), 2);
    sandbox.rename("a/warehouse", "a/away");
    assert_eq!(spark.run(["rows", far]).success().stdout, rows);

    sandbox.remove("b/a");
    assert_eq!(spark.run(["rows", "file://{local}/t"]).success().stdout, rows);
    read(&sandbox, "t", "lengths");
    // Each reader prints values in its own way, but a delete that is lost changes the count.
    let other_rows = read(&sandbox, "t", "rows");
    let counts = other_rows.lines().filter(|line| !line.contains(" refs ")).map(|line| Vec::from_iter(line.split(' ')));
    for words in counts {
        let (start, count) = (format!("{} {} ", &words[0]["db/".len()..], words[1]), format!(" {} rows ", words[3]));
        assert!(rows.lines().any(|line| line.starts_with(&start) && line.contains(&count)), "{words:?}\n{rows}");
    }
    assert!(
        ["vectors", "position_deletes", "delta_vectors"]
            .iter()
            .all(|table| other_rows.contains(&format!("db/{table} ")))
    );
}

#[test]
fn a_second_run_copies_what_is_new_and_follows_expiry() {
    let sandbox = Sandbox::new();
    write(&sandbox, "s", "commit 0");
    copy(&sandbox, "--dry-run -update", "s", "t").success().says("would be at version 1");
    assert!(!sandbox.exists("local/t"));
    copy(&sandbox, "-update", "s", "t").success();
    write(&sandbox, "s", "commit 8");
    copy(&sandbox, "--check -update", "s", "t").exits(1);
    // Iceberg's data file, manifest, list and metadata. Delta's data file, commit and our record.
    assert_eq!(copy(&sandbox, "-update", "s", "t").success().counter("Files Copied"), 7);

    write(&sandbox, "s", "maintain 16");
    assert!(!sandbox.exists("local/s/db/delta/_delta_log/00000000000000000001.json"));
    let before = names(&sandbox, "t");
    copy(&sandbox, "-update -delete --max-delete 1", "s", "t").exits(FAILED).says("--max-delete");
    assert!(before.iter().all(|file| sandbox.exists(&format!("local/t/{file}"))));
    copy(&sandbox, "-update -delete", "s", "t").success();
    copy(&sandbox, "--check -update -delete", "s", "t").success();
    let data_files = |side| Vec::from_iter(names(&sandbox, side).into_iter().filter(|file| !file.ends_with(".json")));
    assert_eq!(data_files("t"), data_files("s"));
    let rows = read(&sandbox, "s", "rows");
    move_away(&sandbox, "s");
    assert_eq!(read(&sandbox, "t", "rows"), rows);
}

#[test]
fn a_check_finds_each_kind_of_damage_and_a_copy_mends_it() {
    let sandbox = Sandbox::new();
    write(&sandbox, "s", "commit 0");
    copy(&sandbox, "-update", "s", "t").success();
    for (directory, end) in [("iceberg/data", ".parquet"), ("iceberg/metadata", "-m0.avro"), ("delta", ".parquet")] {
        let file = last_file(&sandbox, &format!("t/db/{directory}"), end);
        let mut content = fs::read(&file).unwrap();
        *content.iter_mut().nth_back(30).unwrap() ^= 1;
        fs::write(&file, content).unwrap();
        copy(&sandbox, "--check -update", "s", "t").exits(1).says(file.to_str().unwrap());
        fs::remove_file(&file).unwrap();
        copy(&sandbox, "--check -update", "s", "t").exits(1).says(&format!("missing\tfile:{}", file.display()));
        assert_eq!(copy(&sandbox, "-update", "s", "t").success().counter("Files Copied"), 1);
    }
    copy(&sandbox, "--check -update -delete", "s", "t").success();
}

#[test]
fn a_plain_copy_says_that_it_points_at_the_source_and_can_be_turned_into_a_table() {
    let sandbox = Sandbox::new();
    write(&sandbox, "s", "commit 0");
    let rows = read(&sandbox, "s", "rows");
    let plain = tool(&sandbox).run(["--local", "-update", "file://{local}/s", "file://{local}/bytes"]).success();
    plain.says("bytes/db/iceberg is an Iceberg table whose copy still points at the source. --tables");
    copy(&sandbox, "--check -update", "s", "bytes").exits(1);
    copy(&sandbox, "-update", "bytes", "from-bytes").success();
    copy(&sandbox, "-update", "s", "bytes").success().never_says("still points");
    move_away(&sandbox, "s");
    assert_eq!([read(&sandbox, "bytes", "rows"), read(&sandbox, "from-bytes", "rows")], [rows.clone(), rows]);
}

#[test]
fn the_user_names_the_version_and_maps_what_lies_outside() {
    let sandbox = Sandbox::new();
    write(&sandbox, "s", "commit 0");
    let metadata = || last_file(&sandbox, "s/db/iceberg/metadata", ".metadata.json");
    let (first, outside) = (metadata(), sandbox.uri("local/outside"));
    edit(&first, "\"properties\":{", &format!("\"properties\":{{\"write.data.path\":\"{outside}\""));
    write(&sandbox, "s", "commit 8");
    let rows = read(&sandbox, "s", "rows");

    copy(&sandbox, "-update", "s", "t").exits(FAILED).says("matches no prefix; map its directory with --table-prefix");
    assert!(sandbox.files("local/t/db/iceberg").is_empty());
    let named = copy(&sandbox, &format!("-update --table-metadata file:{}", first.display()), "s", "t").success();
    named.says("iceberg is at version 1").says("its property write.data.path is dropped");
    let flags = format!("-update -delete --table-prefix {outside}={}", sandbox.uri("local/t/brought"));
    copy(&sandbox, &flags, "s", "t").success().says("iceberg is at version 2");
    copy(&sandbox, &format!("--check {flags}"), "s", "t").success();
    ["s", "outside"].into_iter().for_each(|name| move_away(&sandbox, name));
    assert_eq!((read(&sandbox, "t", "rows"), sandbox.files("local/t/brought").len()), (rows, 1));
}

#[test]
fn a_table_goes_back_to_its_origin_with_the_commits_of_its_copy() {
    let sandbox = Sandbox::new();
    write(&sandbox, "s", "commit 0");
    write(&sandbox, "s", "commit 8");
    copy(&sandbox, "-update", "s", "t").success();
    // Only our record in the Delta log.
    assert_eq!(copy(&sandbox, "-update", "t", "s").success().counter("Files Copied"), 1);
    write(&sandbox, "t", "on_copy");
    assert_eq!(copy(&sandbox, "-update", "t", "s").success().counter("Files Copied"), 7);
    let rows = read(&sandbox, "t", "rows");
    move_away(&sandbox, "t");
    assert_eq!(read(&sandbox, "s", "rows"), rows);
}
