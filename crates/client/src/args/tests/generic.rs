use std::fs;

use hadoop_conf::Loader;

use super::super::{UsageError, apply_generic_options, generic_options_first};
use super::words;

/// The settings, and the remaining arguments.
fn apply(args: Vec<String>) -> Result<(String, String), UsageError> {
    let mut loader = Loader::default();
    let rest = apply_generic_options(generic_options_first(args), &mut loader)?;
    let settings: Vec<_> = loader.resolve().unwrap().iter().map(|(key, value)| format!("{key}={value}")).collect();
    Ok((settings.join(" "), rest.join(" ")))
}

#[test]
fn our_flags_move_behind_the_generic_options() {
    for (line, moved) in [
        ("--local -Da=b --max-bandwidth 1M -conf c -i a b", "-Da=b -conf c --local --max-bandwidth 1M -i a b"),
        ("--max-bandwidth=off -D a=b -- -i a b", "-D a=b -- --max-bandwidth=off -i a b"),
        ("--help -fs x", "-fs x --help"),
        ("-i --local -Da=b a b", "-i --local -Da=b a b"),
        ("a --local -Da=b", "a --local -Da=b"),
    ] {
        assert_eq!(generic_options_first(words(line)), words(moved));
    }
}

#[test]
fn options_become_settings() {
    for (line, settings, rest) in [
        ("-Da=1 -D a=2=3 -Db= --D \"c=4\" -i -Dd=5", "a=2=3 b= c=4", "-i -Dd=5"),
        ("-Dfs.default.name=hdfs://d -fs hdfs://f a", "fs.defaultFS=hdfs://d", "a"),
        ("-fs nn:8020 -fs other -- -i -- a", "fs.defaultFS=hdfs://nn:8020", "-i -- a"),
        ("-jt rm:8032", "yarn.resourcemanager.address=rm:8032", ""),
        ("-jt=Local", "mapreduce.framework.name=local yarn.resourcemanager.address=Local", ""),
        ("-D key -Da=1 a", "a=1", "-Dkey a"),
        ("-libjars src/*,hdfs://nn/a.jar -files src#x", "tmpfiles=src#x tmpjars=src/*,hdfs://nn/a.jar", ""),
        ("-tokenCacheFile file:///dev/null", "mapreduce.job.credentials.binary=/dev/null", ""),
    ] {
        assert_eq!(apply(words(line)).unwrap(), (settings.to_owned(), rest.to_owned()), "{line}");
    }
}

#[test]
fn conf_files_yield_to_the_other_options() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let properties = ["a", "b", "fs.defaultFS"].map(|key| format!("<property name='{key}' value='file'/>")).concat();
    fs::write(&file, format!("<configuration>{properties}</configuration>")).unwrap();
    let mut args = words("-Da=mine -fs local -conf");
    args.push(file.path().to_str().unwrap().to_owned());
    assert_eq!(apply(args).unwrap().0, "a=mine b=file fs.defaultFS=file:///");
}

#[test]
fn a_secret_with_a_mistyped_equals_sign_is_neither_shown_nor_saved() {
    for line in [
        "-Dfs.s3a.secret.key:hush --local a b",
        "-Dfs.s3a.secret.key_hush a b",
        "-Drdistcp.s3.secret.key:hush== a b",
        "-update -Dfs.s3a.secret.key:hush a b",
        "-update -Dfs.azure.account.key:hush== a b",
        "a b -Dfs.s3a.secret.key:hush",
        "-D fs.s3a.secret.key hush --local a b",
        "--local -D fs.s3a.secret.key hush a b",
        "-D fs.s3a.secret.key hush --src /a --dest /b",
        "--src /a --dest /b --s3Secret:hush",
        "--s3Secret:hush a b",
        "--resume job_1_0001 -Dfs.s3a.secret.key:hush",
        "s3a://key:hush@b/k b -update",
        "-Dfs.s3a.secret.key= hush -update a b",
        "-Dfs.s3a.secret.key= hush --src /a --dest /b",
        "--src /a --dest /b --s3Secrethush",
    ] {
        let split = crate::args::split_generic_options(generic_options_first(words(line)));
        let shown = split.and_then(|(_, rest)| match crate::args::parse(&rest)? {
            crate::args::Command::Copy(copy) => {
                let saved = crate::args::without_secrets(&rest).0;
                assert!(crate::args::parse(&saved).is_ok(), "{saved:?}");
                Ok(format!("{:?} {saved:?}", copy.warnings))
            }
            other => panic!("{line}: {other:?}"),
        });
        assert!(!format!("{shown:?}").contains("hush"), "{line}: {shown:?}");
    }
}

#[test]
fn a_secret_is_never_taken_for_a_path() {
    let parse = |line| {
        crate::args::split_generic_options(generic_options_first(words(line))).and_then(|it| crate::args::parse(&it.1))
    };
    for line in [
        "-Dfs.s3a.secret.key= hush a b",
        "-D fs.s3a.secret.key= hush a b",
        "--local fs.s3a.secret.key=hush a b",
        "\u{2013}Dfs.s3a.secret.key=hush a b",
        "s3a//key:hush@bucket/k b",
    ] {
        assert!(!format!("{:?}", parse(line).unwrap_err()).contains("hush"), "{line}");
    }
    for line in [
        "-Dfs.s3a.session.token= a b",
        "-Dfs.s3a.session.token= -update a b",
        "-Dfs.s3a.session.token= s3a://bucket/a ./b c",
        "sort.key=1 a//b@c d",
        "--src /a --dest /b --hadoopConf fs.s3a.secret.key=value",
    ] {
        parse(line).unwrap();
    }
}

#[test]
fn failures_have_apaches_exit_codes() {
    for (line, start, exit_code) in [
        ("-conf", "-conf needs a value", -1),
        ("-D -fs x", "-D needs a value", -1),
        ("-conf gone.xml", "cannot read 'gone.xml' of -conf: No such file", -1),
        ("-libjars src,gone.jar", "cannot read 'gone.jar' of -libjars: No such file", -999),
        ("-archives src,", "cannot read '' of -archives", -999),
        ("-tokenCacheFile gone", "cannot read 'gone' of -tokenCacheFile", -999),
    ] {
        let error = apply(words(line)).unwrap_err();
        assert!(error.to_string().starts_with(start), "{error}");
        assert_eq!(error.exit_code(), exit_code, "{line}");
    }
}
