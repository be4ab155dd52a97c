//! Files with a header or a footer of their own cannot be joined by putting one behind the other.

use std::fs;

use integration_tests::{NOTHING, Outcome, Sandbox, paths};

use crate::support::local;

const FORMATS: [&str; 4] =
    ["containers/rows.parquet", "containers/rows.orc", "containers/rows.avro", "eb786f4/listing.seq"];

fn fixture(name: &str) -> Vec<u8> {
    fs::read(paths::fixture(name)).unwrap()
}

/// The names have no extension, as Hive's have none.
fn merge(sandbox: &Sandbox, flags: &[&str]) -> Outcome {
    let args = ["--src", "{a}/s", "--dest", "{b}/t", "--groupBy", ".*/([a-z]+)_[0-9]", "--deleteOnSuccess"];
    local(sandbox).run(args.iter().chain(flags))
}

#[test]
fn a_group_with_such_a_file_fails_by_name_and_its_inputs_stay() {
    for content in FORMATS.map(fixture) {
        for (first, flags) in [(&content[..], &[][..]), (b"text", &[]), (&content, &["--outputCodec", "gz"])] {
            let sandbox = Sandbox::new();
            sandbox.write("a/s/part_0", first);
            sandbox.write("a/s/part_1", &content);
            merge(&sandbox, flags).exits(1).says("s/part_");
            assert_eq!(sandbox.list("a/s").len(), 2);
            assert_eq!(sandbox.files("b/t"), NOTHING);
        }
    }
}

#[test]
fn nothing_is_appended_to_such_a_file() {
    let (sandbox, content) = (Sandbox::new(), fixture(FORMATS[0]));
    sandbox.write("b/t/part", &content);
    sandbox.write("a/s/part_1", "text");
    let outcome = merge(&sandbox, &["--appendToLastFile"]);
    assert!(sandbox.read("b/t/part") == content, "{outcome}");
    assert!(sandbox.exists(if outcome.exit == 0 { "b/t/part1" } else { "a/s/part_1" }), "{outcome}");
}

#[test]
fn such_a_file_that_is_alone_in_its_group_is_copied() {
    let (sandbox, names) = (Sandbox::new(), ["parquet", "orc", "avro", "seq"]);
    names.iter().zip(FORMATS).for_each(|(name, format)| sandbox.write(&format!("a/s/{name}_0"), fixture(format)));
    merge(&sandbox, &[]).success();
    assert!(names.map(|name| sandbox.read(&format!("b/t/{name}"))) == FORMATS.map(fixture));
}

#[test]
fn a_text_that_starts_with_the_same_letters_still_merges() {
    let sandbox = Sandbox::new();
    let texts =
        [("p", "PAR1 is the first hole\n"), ("o", "ORC,goblin,troll\n"), ("a", "Objects: 3\n"), ("s", "SEQ\t1\n")];
    for (name, text) in texts {
        (0..2).for_each(|index| sandbox.write(&format!("a/s/{name}_{index}"), text));
    }
    merge(&sandbox, &[]).success();
    for (name, text) in texts {
        assert_eq!(sandbox.read(&format!("b/t/{name}")), text.repeat(2).as_bytes());
    }
}
