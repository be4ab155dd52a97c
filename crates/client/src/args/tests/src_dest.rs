use hadoop_conf::Configuration;

use super::super::src_dest::FLAGS;
use super::super::{HELP, generic_options_first, parse, split_generic_options};
use super::{copy, outcome, words};

fn with_paths(flags: &str) -> String {
    format!("--src /a --dest /b {flags}")
}

fn settings(flags: &str) -> Vec<String> {
    copy(&with_paths(flags)).settings.iter().map(|(key, value)| format!("{key}={value}")).collect()
}

#[test]
fn flags_have_their_meaning_in_every_spelling() {
    for (flags, expected) in [
        ("", "overwrite"),
        ("--OVERWRITE --deleteOnSuccess=TRUE --ignore true --diff false", "overwrite ignore move"),
        ("--update --syncSourceDelete --disableChecksum --codec KEEP", "update delete skipcrc directories"),
        ("--enableTransaction -tmp /t -filters f", "overwrite atomic filters=f"),
        ("--bandWidth 2.5", "overwrite m=10 bandwidth=2.5"),
        ("--bandwidth -1 --parallelism=3 --parallelism 4", "overwrite m=4"),
        ("--srcPattern=a=b --groupBy --(x) --appendToLastFile", "overwrite appendToLast pattern=a=b group=--(x)"),
        ("--numberFiles --outputCodec ZSTD", "overwrite codec=Compressed(Zstd) from=0"),
        ("--numberFiles --startingIndex 7", "overwrite from=7"),
        ("--previousManifest m --requirePreviousManifest --copyFromManifest", "overwrite replay previous=m"),
        ("--requirePreviousManifest false --cleanUpPending", "overwrite optional pending"),
        ("--enableBatch --perNum 5 --byte 8 --enableDynamicPlan --filesPerMapper 9 --tmpDir /t", "overwrite"),
    ] {
        assert_eq!(outcome(&words(&with_paths(flags))), format!("{expected} [/a] -> /b"));
    }
    assert_eq!(outcome(&words("--DEST=/x --dest s3://b --Src hdfs:/a")), "overwrite [hdfs:/a] -> s3://b");
    assert_eq!(outcome(&words("--src /a --help --bad")), "Help");
}

#[test]
fn flags_become_settings() {
    assert_eq!(
        settings(
            "--s3EndPoint e --queue q --hadoopConf a=b=c --hadoopConf=d= --multipartUploadChunkSize 5 --ia --local"
        ),
        [
            "a=b=c",
            "d=",
            "mapreduce.job.queuename=q",
            "rdistcp.s3.endpoint=e",
            "rdistcp.oss.storage.class=ia",
            "rdistcp.s3.multipart.size=5242880",
            "rdistcp.local=true",
        ]
    );
    assert_eq!(settings("--dry-run --max-delete 5%"), ["rdistcp.dry.run=true", "rdistcp.max.delete=5%"]);
    assert!(settings("--s3ServerSideEncryption=false").is_empty());
}

#[test]
fn hadoop_hears_of_hadoopconf_after_the_generic_options() {
    let args = generic_options_first(words("--local -Da=1 --hadoopConf a=2 --src /a --dest /b"));
    let (options, rest) = split_generic_options(args).unwrap();
    assert_eq!(options.iter().map(|option| option.value.as_str()).collect::<Vec<_>>(), ["a=1", "a=2"]);
    assert_eq!(outcome(&rest), "overwrite [/a] -> /b");
}

#[test]
fn the_name_and_the_bandwidth_have_this_dialects_defaults() {
    let configured = |line: &str| {
        let mut conf = Configuration::default();
        copy(line).configure(&mut conf);
        ["rdistcp.job.name", "rdistcp.max.bandwidth"].map(|key| conf.get(key).unwrap_or("unset").to_owned())
    };
    assert_eq!(
        configured("--src s3://k:se/c@b/x --dest hdfs://n:1/y@z"),
        ["S3DistCp: s3://b/x -> hdfs://n:1/y@z", "off"]
    );
    assert_eq!(configured(&with_paths("--hadoopConf mapred.job.name=n --max-bandwidth 1M")), ["n", "1M"]);
    assert_eq!(configured(&with_paths("--bandwidth 1"))[1], "unset");
    assert_eq!(configured("a b"), ["unset", "unset"]);
}

#[test]
fn mistakes_have_s3distcps_words_and_exit_codes() {
    for (line, start, exit_code) in [
        ("--dest /b".into(), "expected argument --src", 1),
        ("--src /a".into(), "expected argument --dest", 1),
        ("--src a --dest /b".into(), "--src must be an absolute path, not 'a'", 5),
        ("--src /a --dest file:b".into(), "--dest must be an absolute path", 4),
        ("--src --dest /b".into(), "--src needs a value", 1),
        (with_paths("--multipartUploadChunkSize 4"), "--multipartUploadChunkSize must be from 5 to 5120", 2),
        (with_paths("--srcPatern x"), "Argument --srcPatern doesn't match. Did you mean --srcPattern?", 1),
        (with_paths("-update"), "Argument -update doesn't match. Did you mean --update?", 1),
        (with_paths("/c"), "Argument /c doesn't match. With --src and --dest, every value follows a flag.", 1),
        (with_paths("-Da=b"), "-Da is a generic option, and must come before", 1),
        (with_paths("--targetSize 1g"), "--targetSize needs a whole number of MiB above 0, not '1g'", 1),
        (with_paths("--parallelism 0"), "--parallelism needs a whole number above 0", 1),
        (with_paths("--bandwidth NaN"), "--bandwidth needs MiB/s above 0, or -1", 1),
        (with_paths("--outputCodec bzip2"), "the codec 'bzip2' is none of", 1),
        (with_paths("--obsKey k"), "--obsKey is not supported, since obs:// is not", 1),
        (with_paths("--max-delete _"), "--max-delete needs a value", 1),
        (with_paths("--ia --archive"), "only one of", 1),
        (with_paths("--diff=yes"), "--diff takes true or false, not 'yes'", 1),
        (with_paths("--dry-run=1"), "--dry-run takes true or false, not '1'", 1),
        (with_paths("--max-delete 1 --max-delete 2"), "--max-delete is given more than once, with different values", 1),
        (with_paths("--appendToLastFile"), "--appendToLastFile needs --groupBy", 1),
        (with_paths("--copyFromManifest"), "--copyFromManifest needs --previousManifest", 1),
        (with_paths("--update --groupBy (.*)"), "--update cannot be combined with --groupBy", 1),
        (with_paths("--diff --codec none"), "--diff cannot be combined with --outputCodec", 1),
        (with_paths("--diff --deleteOnSuccess"), "--diff cannot be combined with --deleteOnSuccess", 1),
        (with_paths("--syncSourceDelete --numberFiles"), "--syncSourceDelete cannot be combined with --numberFiles", 1),
        (with_paths("--syncSourceDelete --srcPrefixesFile p"), "--syncSourceDelete cannot be combined", 1),
        (with_paths("--syncSourceDelete --previousManifest false"), "--syncSourceDelete cannot be combined", 1),
        (with_paths("--syncSourceDelete --deleteOnSuccess"), "--syncSourceDelete cannot be combined", 1),
    ] {
        let error = parse(&words(&line)).expect_err(&line);
        assert!(error.to_string().starts_with(start), "{error}");
        assert_eq!(error.exit_code(), exit_code, "{line}");
        assert!(error.usage().starts_with("usage: s3-dist-cp"));
    }
}

#[test]
fn no_secret_is_shown_whether_the_line_is_right_or_wrong() {
    for flags in [
        "--ossKey hush --ossSecret=hush --hadoopConf k=hush --src s3://k:hush@b/",
        "--ossKey --ossSecret hush",
        "--ossSecret= hush",
        "--ossSecret x hush",
        "--ossSecrett=hush",
        "--parallelism --s3Secret=hush",
        "--hadoopConf hush",
        "--hadoopConf k= hush",
        "--ignore k=hush",
        "s3://k:hush@b/x",
        "-Dk=hush",
    ] {
        let shown = format!("{:?}", parse(&words(&with_paths(flags))));
        assert!(!shown.contains("hush"), "{shown}");
    }
}

#[test]
fn flags_without_effect_warn() {
    for (flags, warning) in [
        ("--targetSize 5", "--targetSize has no effect without --groupBy"),
        ("--enableCMS", "--enableCMS has no effect: no alarm is sent to CloudMonitor"),
        ("--src /a/*.csv", "--src is no glob; select files with --srcPattern"),
        ("--dest s3://b --ia", "--policy, --ia and --archive have an effect only on a destination on OSS"),
    ] {
        assert_eq!(copy(&with_paths(flags)).warnings, [warning]);
    }
    assert!(copy(&with_paths("--dest gs://b --storageClass GLACIER")).warnings.is_empty());
}

#[test]
fn help_names_every_flag_that_is_not_refused() {
    let named: Vec<_> = HELP.split([' ', '\n', ',']).filter_map(|word| word.strip_prefix("--")).collect();
    for flag in FLAGS.iter().filter(|flag| !flag.name.starts_with("cos") && !flag.name.starts_with("obs")) {
        assert!(named.contains(&flag.name), "{}", flag.name);
    }
}
