//! Other programs read what we write, and we read what they write.

use integration_tests::content::noise;
use integration_tests::{Tool, paths};

use crate::support::{Route, both_ways, gunzip, gzip, piped};

/// Several blocks of text, then several that do not shrink.
fn sample() -> Vec<u8> {
    let text = (0..40_000).flat_map(|line| format!("line {line} of a log\n").into_bytes());
    text.chain(noise(600_000)).collect()
}

#[test]
fn gzip_lzop_and_zstd_read_our_output() {
    let sample = sample();
    for (route, spellings) in both_ways().zip([["gz", "lzo", "zstd"], ["GZIP", "lzop", "zst"]]) {
        route.write("a.log", &sample);
        route.write("empty", "");
        for (codec, (program, extension)) in spellings.iter().zip([("gzip", "gz"), ("lzop", "lzo"), ("zstd", "zst")]) {
            let outcome = route.run(&format!("--outputCodec {codec}")).success();
            let [full, empty] = ["a.log", "empty"].map(|name| route.read(&format!("{name}.{extension}")));
            assert!(piped(program, &["-d"], &full) == sample, "{program}");
            assert_eq!(piped(program, &["-d"], &empty), b"");
            assert_eq!(outcome.counter("Bytes Source Read"), sample.len() as u64);
            assert_eq!(outcome.counter("Bytes Destination Copied"), (full.len() + empty.len()) as u64);
        }
    }
}

#[test]
fn we_read_the_output_of_gzip_lzop_and_zstd() {
    let sample = sample();
    let (first, second) = sample.split_at(1000);
    let joined = |program| [piped(program, &[], first), piped(program, &[], second)].concat();
    let files = [
        ("a.gz", joined("gzip")),
        ("b.GZIP", piped("gzip", &["-9"], &sample)),
        ("c.lzo", joined("lzop")),
        ("d.lzop", piped("lzop", &["-9", "--crc32"], &sample)),
        ("e.lzo", piped("lzop", &["-1", "--no-checksum"], &sample)),
        ("f.zst", joined("zstd")),
        ("g.txt", sample.clone()),
    ];
    for route in both_ways() {
        files.iter().for_each(|(name, content)| route.write(name, content));
        route.run("--codec none").success();
        assert_eq!(route.copy_names(), ["a", "b", "c", "d", "e", "f", "g.txt"]);
        route.copy_names().iter().for_each(|name| assert!(route.read(name) == sample, "{name}"));
    }
}

#[test]
fn hadoops_snappy_codec_reads_our_output_and_we_read_its() {
    let (route, sample) = (Route::new("a", "s3"), sample());
    route.write("ours", &sample);
    route.run("--outputCodec snappy").success();
    route.sandbox.write("local/ours", route.read("ours.snappy"));

    let class_path = Tool::new("hadoop").run(["classpath"]).success().stdout;
    let program = paths::workspace().join("integration-tests/tests/src_dest/Snappy.java");
    let java = Tool::new("java").arg("-cp").arg(class_path.trim()).arg(program).within(&route.sandbox);
    java.run(["ours", "plain", "theirs.snappy"]).success();
    assert!(route.sandbox.read("local/plain") == sample);

    route.run("--src file://{local}/theirs.snappy --outputCodec none").success();
    assert!(route.read("theirs") == sample);
}

#[test]
fn a_codec_replaces_only_the_extension_of_a_codec() {
    let route = Route::new("s3", "s3-b");
    route.write("a.log.lzo", piped("lzop", &[], b"one"));
    route.write("b.gz", gzip("two"));
    route.write("c.snappy.parquet", "three");
    route.run("--outputCodec gz").success();
    assert_eq!(route.copy_names(), ["a.log.gz", "b.gz", "c.snappy.parquet.gz"]);
    assert_eq!(route.copy_names().iter().map(|name| gunzip(&route.read(name))).collect::<String>(), "onetwothree");
}

#[test]
fn keep_copies_the_bytes_whatever_the_name() {
    for route in both_ways() {
        route.write("a.gzip", "not compressed");
        route.run("--outputCodec keep").success();
        assert_eq!(route.copies(), ["a.gzip 'not compressed'"]);
    }
}
