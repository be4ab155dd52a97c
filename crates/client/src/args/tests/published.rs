//! Command lines that people have published. They are only parsed: their hosts are not ours.

use serde_json::Value;

use super::super::split_generic_options;
use super::outcome;

const LINES: &str = include_str!("../../../../../integration-tests/conformance/command-lines.json");

/// For each `distcp` line, the names of its generic options and what the rest means.
const EXPECTED: [(&str, &str); 43] = [
    ("", "update skipcrc [hftp://nn1:50070/data/in/] -> /data/out"),
    ("", "update p=rbugp m=32 [hdfs://nn1/data/in/.snapshot/s1] -> hdfs://nn2/data/out/"),
    ("D D", "[s3n://bucket/data/in] -> data/out"),
    ("D D D D D D", "skipcrc m=20 bandwidth=100 log=/tmp/logs list /data/list.txt -> ofs://om1/data/out"),
    ("D D D D D D D D", "overwrite m=10 [hdfs://ns1/data/in/a.gz] -> s3a://bucket/data/out/a.gz"),
    ("D D", "overwrite delete p=b [/data/in] -> s3a://KEY@bucket/data/out"),
    ("D D D D D D", "m=2000 [data/in] -> s3a://bucket/data/out"),
    ("D D D D", "[gs://bucket/data/in/*] -> hdfs:///data/out/"),
    ("libjars conf", "m=50 [hdfs:///data/in] -> gs://bucket/data/out"),
    ("D", "update p=t [hdfs://nn1:8020/] -> hdfs://nn2:8020/"),
    ("D", "[/data/in/part*] -> /data/out"),
    ("D D D", "[hdfs://nn1/data/in] -> hdfs://nn2/data/out"),
    ("D", "update delete skipcrc ignore p=rbugp m=50 bandwidth=100 [hdfs://nn1/data/in] -> hdfs://nn2/data/out"),
    ("D D", "[webhdfs://nn1:50070/data/in/] -> /data/out/"),
    ("D", "m=200 [/data/in] -> webhdfs://nn2:50070/data/out"),
    (
        "",
        "ignore p=b [/data/in/month_id=202001/day_id=20200101/*] -> \
         hdfs://nn2:8020/data/out/month_id=202001/day_id=20200101/",
    ),
    ("", "update delete ignore p=ugp [/data/in] -> /data/out"),
    ("D", "p=b m=70 bandwidth=150 threads=40 chunk=8 [hdfs://nn1/data/in.db] -> /data/out"),
    ("", "verbose direct m=40 log=/tmp/logs [/data/in/*] -> s3a://bucket/data/out"),
    ("", "update [hftp://nn1/data/in] -> /data/out"),
    ("", "overwrite m=30 [hdfs://ns1/data/in/] -> s3://bucket/data/out"),
    ("", "[file:///data/in.tiny, file:///data/in.small] -> /data/out/"),
    ("", "error: there is a blank between -Dmapred.job.queue.name and its '='; write -Dmapred.job.queue.name=value"),
    ("", "[gs://bucket/*] -> gs://bucket2/"),
    ("", "update skipcrc [hdfs://nn1:8081/data/in/a b.txt] -> hdfs://nn2:8082/data/out/a-b.txt"),
    ("D D", "list lists/part-00000 -> hdfs://ns1/data/out/"),
    ("", "update p=bugpax chunk=1000 diff=s1..s2 [hdfs://nn1/data/in] -> hdfs://nn2/data/out"),
    ("D", "overwrite [/data/in] -> gs://bucket/data/out"),
    ("D D", "[s3a://bucket/data/in/*] -> hdfs://nn1/data/out/"),
    ("", "update delete p=bx [hdfs://nn1/data/in] -> hdfs://nn2/data/out"),
    ("", "async update append p=rbugpcax m=10 bandwidth=10 diff=s1..s2 [hdfs://ns1/data/in] -> hdfs://ns2/data/out"),
    ("", "async [hdfs://nn1/data/in/a, hdfs://nn1/data/in/b] -> hdfs://nn2/data/out"),
    ("D", "m=100 threads=30 [hdfs://nn1:8020/data/in] -> wasb://container@account.blob.core.windows.net/data/out/"),
    ("libjars D D", "error: unknown flag -filter; did you mean -filters?"),
    ("D", "update skipcrc threads=40 [s3a://bucket/data/in] -> s3a://bucket2/data/out/"),
    ("D", "[/data/in/a] -> s3a://bucket/"),
    ("D D D", "[hdfs://nn1:8020/data/in/] -> ofs://om1/data/out"),
    ("D D D D libjars", "[cosn://bucket/data/in/] -> hdfs:///data/out/"),
    ("D D D", "update [hdfs://ns1/data/in] -> obs://bucket/data/out"),
    ("", r"error: -filters takes a local file of patterns, not the pattern '.*\.tmp$' itself"),
    ("", "atomic tmp=/tmp/staging [hdfs://ns1/data/in] -> hdfs://ns2/"),
    ("", "[har:///data/in.har/*] -> /data/out"),
    ("", "[viewfs://cluster1/data/in] -> viewfs://cluster2/data/out"),
];

const EXPECTED_OF_OTHERS: [&str; 26] = [
    r"move pattern=.*app\_access\_log.*\.txt.* group=.*/_*(.+) [s3://bucket/data/in/] -> s3://bucket/data/out/",
    "group=.*([0-9]+-[0-9]+-[0-9]+)-[0-9]+.* MiB=128 codec=Compressed(Lzop) [s3://bucket/data/in/] -> hdfs:///data/out/",
    "pattern=.*_SUCCESS [hdfs:///data/in/] -> s3://bucket/data/out/",
    "pattern=.*part-.* codec=Plain [s3://bucket/data/in/] -> hdfs:///data/out/",
    "move group=.*\\.ip-.*\\.([0-9]+-[0-9]+-[0-9]+)T.*\\.txt MiB=12288 codec=Compressed(Lzop) \
     [s3://bucket/data/in/] -> s3://bucket/data/out/",
    "pattern=20200101[0-9]*.export.CSV.zip [s3://bucket/] -> hdfs:///data/out",
    "pattern=.*[a-zA-Z,]+ [s3://bucket/data/in/*.csv] -> s3://bucket2",
    "[s3://bucket/data/in/a.tar.gz] -> hdfs:///data/out/",
    r"pattern=.*\.parquet$ [s3://bucket/data/in/] -> hdfs:///data/out/",
    "[s3://bucket/data/in/a.csv] -> /data/out",
    "[s3://bucket/] -> /home/user1/out",
    "pattern=.*name.* prefixes=file:///tmp/prefixes.txt [s3://bucket/data/in/] -> hdfs:///data/out/",
    "move [/data/in/] -> s3a://bucket/data/out/",
    "move [hdfs:////data/in/] -> s3://bucket/data/out",
    "[s3n://bucket/data/in] -> hdfs:///data/out",
    "[/data/in.parquet] -> s3://bucket/data/out.parquet",
    "[/data/in/a.txt] -> s3://bucket/data/out/",
    "pattern=.*.parquet codec=Compressed(Gzip) [s3://bucket/data/in/] -> s3://bucket2/data/out/",
    "error: Argument --groupBySize doesn't match. Did you mean --groupBy?",
    "m=500 [/data/in] -> oss://bucket/data/out",
    "m=20 optional manifest=manifest-2020-04-17.gz [/data/in] -> oss://bucket/data/out",
    "m=10 bandwidth=6 [/data/in] -> oss://bucket/data/out",
    "m=10 [s3a://bucket/] -> oss://bucket2/data/out",
    "p=rbugpcaxte directories compare [/data/in] -> oss://bucket/data/out",
    "m=10 bandwidth=100 [s3://bucket/data/in] -> oss://bucket2.cn-xxx.oss-dls.aliyuncs.com/data/out/",
    "error: Argument s3://bucket/data/in doesn't match. expected argument --src",
];

fn outcomes(wanted: impl Fn(&Value) -> bool) -> Vec<(String, String)> {
    let lines: Vec<Value> = serde_json::from_str(LINES).unwrap();
    let outcomes = lines.iter().filter(|line| wanted(&line["tool"])).map(|line| {
        let (options, rest) = split_generic_options(serde_json::from_value(line["argv"].clone()).unwrap()).unwrap();
        (options.iter().map(|option| option.name).collect::<Vec<_>>().join(" "), outcome(&rest))
    });
    outcomes.collect()
}

#[test]
fn distcp_lines_parse_as_in_apache_or_name_their_mistake() {
    let outcomes = outcomes(|tool| tool == "distcp");
    assert_eq!(outcomes.len(), EXPECTED.len());
    for ((options, meaning), expected) in outcomes.iter().zip(EXPECTED) {
        assert_eq!((options.as_str(), meaning.as_str()), expected);
    }
}

#[test]
fn s3distcp_and_jindo_lines_parse_or_name_their_mistake() {
    let outcomes = outcomes(|tool| tool != "distcp");
    assert_eq!(outcomes.len(), EXPECTED_OF_OTHERS.len());
    for ((_, meaning), expected) in outcomes.iter().zip(EXPECTED_OF_OTHERS) {
        assert_eq!(meaning.trim_start_matches("overwrite "), expected);
    }
}
