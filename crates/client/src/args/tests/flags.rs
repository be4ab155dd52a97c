use super::super::flags::FLAGS;
use super::super::{Command, HELP, USAGE, parse};
use super::{copy, outcome, words};

fn check(cases: &[(&str, &str)]) {
    for (line, expected) in cases {
        assert_eq!(outcome(&words(line)), *expected, "{line}");
    }
}

fn check_refused(cases: &[(&str, &str)]) {
    for (line, expected) in cases {
        let error = parse(&words(line)).expect_err(line);
        assert_eq!((error.to_string().as_str(), error.exit_code()), (*expected, -1), "{line}");
    }
}

#[test]
fn a_resumed_job_takes_no_flags_of_a_copy() {
    let error = parse(&["--resume", "job_1_0001", "-update"].map(String::from)).unwrap_err();
    assert_eq!(error.to_string(), "--resume takes the job's own flags and paths, so -update cannot be given");
}

#[test]
fn a_switch_that_the_resumed_job_has_is_not_repeated() {
    let command = parse(&["--resume", "job_1_0001", "--json", "--local"].map(String::from));
    let Ok(Command::Unfinished(command)) = command else { panic!("{command:?}") };
    assert_eq!(command.args_with(&words("--json a b")), words("--local --json a b"));
}

#[test]
fn tokens_follow_apaches_rules() {
    check(&[
        ("--update -m10 a b", "update m=10 [a] -> b"),
        ("-m=10 --bandwidth=10.5 -p=UgP a b c", "p=ugp m=10 bandwidth=10.5 [a, b] -> c"),
        ("--m=10 -update -diff=s1 s2 a b", "update m=10 diff=s1..s2 [a] -> b"),
        ("-update -rdiff s2 s1 a b", "update rdiff=s2..s1 [a] -> b"),
        ("-update -diff _s1 . a b", "update diff= s1... [a] -> b"),
        ("-p a b", "p=rbugpct [a] -> b"),
        ("-p ugp a b", "p=rbugpct [ugp, a] -> b"),
        ("--p ugp a b", "p=ugp [a] -> b"),
        ("-p= a b", "p=rbugpcaxte [a] -> b"),
        ("-m 5 -m 7 -p -pa a b", "p=rbugpct m=5 [a] -> b"),
        ("-f/list b", "list /list -> b"),
        ("-flist b", "list list -> b"),
        ("-log \"_/l_\" -v _a_ b_", "verbose log=/l [a] -> b"),
        ("-i -- -update -b", "ignore [-update] -> -b"),
        ("-i - a b", "ignore [a] -> b"),
        ("a -- -b", "[a] -> -b"),
        ("-direct -updateRoot -filters f -async a b", "async root direct filters=f [a] -> b"),
    ]);
}

#[test]
fn numbers_are_clamped() {
    check(&[
        ("-m -5 -numListstatusThreads 99 a b", "m=1 threads=40 [a] -> b"),
        ("-m 0 -numListstatusThreads 0 -blocksperchunk -1 -copybuffersize -1 a b", "m=1 [a] -> b"),
        ("-useiterator -numListstatusThreads 9 a b", "[a] -> b"),
        ("-append -skipcrccheck -blocksperchunk 4 a b", "skipcrc p=b chunk=4 [a] -> b"),
    ]);
}

#[test]
fn odd_but_legal_combinations_are_kept() {
    check(&[
        ("-atomic -overwrite -delete a b", "overwrite delete atomic [a] -> b"),
        ("-atomic -xtrack x a b", "atomic xtrack=x [a] -> b"),
        ("-update -delete -xtrack x a b", "update delete xtrack=x [a] -> b"),
        ("-tmp '' a b", "[a] -> b"),
    ]);
}

#[test]
fn illegal_combinations_are_refused() {
    check_refused(&[
        ("-delete -diff x y a b", "-delete cannot be combined with -diff or -rdiff, which delete by themselves"),
        ("--max-delete 1 --max-delete 2 a b", "--max-delete is given more than once, with different values"),
        ("--resume", "--resume needs the id of a job, such as job_1700000000000_0001"),
        ("-tmp t a b", "-tmp needs -atomic"),
        ("-atomic -update -overwrite a b", "-atomic cannot be combined with -update"),
        ("-delete a b", "-delete needs -update or -overwrite"),
        ("-update -overwrite a b", "-update cannot be combined with -overwrite"),
        ("-append a b", "-append needs -update"),
        ("-update -append -skipcrccheck a b", "-append cannot be combined with -skipcrccheck"),
        ("-rdiff x y a b", "-diff and -rdiff need -update"),
        ("-update -diff x y -rdiff y x a b", "-diff cannot be combined with -rdiff"),
        ("-v a b", "-v needs -log"),
    ]);
}

#[test]
fn bad_paths_and_values_are_refused() {
    check_refused(&[
        ("", "no source and target are given"),
        ("a", "a source and a target are needed, not only a"),
        ("-f l a b", "both -f l and the source a are given; choose one"),
        ("a _", "a path is empty"),
        ("-log '' a b", "the path after -log is empty"),
        ("--p -i a b", "-p needs a value"),
        ("-m -update a b", "-m needs a value"),
        ("--max-delete '' a b", "--max-delete needs a value"),
        ("--max-bandwidth", "--max-bandwidth needs a value"),
        ("-m many a b", "-m needs a whole number, not 'many'"),
        ("-m 3000000000 a b", "-m needs a whole number, not '3000000000'"),
        ("-copybuffersize 8k a b", "-copybuffersize needs a whole number, not '8k'"),
        ("-bandwidth 0 a b", "-bandwidth needs a number of MiB/s above 0, not '0'"),
        ("-bandwidth NaN a b", "-bandwidth needs a number of MiB/s above 0, not 'NaN'"),
        ("-puz a b", "'z' in -puz is not one of the attributes rbugpcaxte"),
        ("-diff s1 -update a b", "-diff needs two snapshot names"),
        ("-update -diff s1 _ a b", "a snapshot name after -diff is blank"),
        ("-update=false a b", "-update takes no value"),
    ]);
}

#[test]
fn what_apache_takes_for_a_path_is_named() {
    check_refused(&[
        ("-updat a b", "unknown flag -updat; did you mean -update?"),
        ("-upd a b", "unknown flag -upd; did you mean -update?"),
        ("-updateroot a b", "unknown flag -updateroot; did you mean -updateRoot?"),
        ("-bandwidth10 a b", "unknown flag -bandwidth10; did you mean -bandwidth?"),
        ("-filter f a b", "unknown flag -filter; did you mean -filters?"),
        ("-filter=x.txt b", "unknown flag -filter; did you mean -filters?"),
        ("-local a b", "unknown flag -local; did you mean --local?"),
        ("-max-bandwidth 1M a b", "unknown flag -max-bandwidth; did you mean --max-bandwidth?"),
        ("-mapredSslConf c a b", "unknown flag -mapredSslConf"),
        ("-iv a b", "unknown flag -iv"),
        ("-é a b", "unknown flag -é"),
        ("a b -update", "-update stands after the path 'a'; flags must come before the paths"),
        ("k=secret -Dx=secret a b", "-Dx stands after the path 'k=...'; flags must come before the paths"),
        ("-update -Dx=secret a b", "-Dx is a generic option, and must come before DistCp's own flags"),
        ("-update -D x=y a b", "-D is a generic option, and must come before DistCp's own flags"),
        ("-update -fs x a b", "-fs is a generic option, and must come before DistCp's own flags"),
        ("-dry-run a b", "unknown flag -dry-run; did you mean --dry-run?"),
        ("--ossKey=k a b", "--ossKey is a flag of S3DistCp or Jindo DistCp, and needs --src and --dest"),
    ]);
}

#[test]
fn an_error_is_one_line() {
    let error = parse(&["a\nb".to_owned()]).unwrap_err();
    assert_eq!(error.to_string(), "a source and a target are needed, not only a b");
}

#[test]
fn doubtful_lines_warn() {
    for (line, warning) in [
        ("-m 1 -m2 a b", "-m is given more than once; only the first counts"),
        ("-filelimit 1 a b", "-filelimit is deprecated and ignored"),
        ("-sizelimit 1 a b", "-sizelimit is deprecated and ignored"),
        ("-strategy fast a b", "unknown -strategy 'fast' is ignored; work is always handed out on demand"),
        ("-update -append -blocksperchunk 2 a b", "-append is ignored together with -blocksperchunk"),
        ("-p ugp a b", "'ugp' after -p is a source path; to choose attributes, write -pugp"),
        ("-Dkey a b", "-Dkey has no '=' and is ignored"),
    ] {
        assert_eq!(copy(line).warnings, [warning]);
    }
    assert!(copy("-strategy DYNAMIC -p a b").warnings.is_empty());
}

#[test]
fn our_flags_become_settings_and_are_kept_from_apache() {
    for line in ["--local -m 2 --max-bandwidth 200M -p a b", "-m 2 --local -p --max-bandwidth=200M a b"] {
        let command = copy(line);
        let settings: Vec<_> = command.settings.iter().map(|(key, value)| format!("{key}={value}")).collect();
        assert_eq!(settings, ["rdistcp.local=true", "rdistcp.max.bandwidth=200M"]);
        assert_eq!(command.apache_args, words("-m 2 -p a b"));
    }
}

#[test]
fn help_and_version_need_no_paths() {
    check(&[("--help", "Help"), ("-update -help -bad", "Help"), ("-h", "Help"), ("--version", "Version")]);
}

#[test]
fn help_names_every_flag() {
    let named: Vec<_> = HELP.split([' ', '\n', ',', '[']).collect();
    for flag in FLAGS.iter().filter(|flag| flag.name != "h") {
        assert!(named.contains(&flag.spelling().as_str()), "{}", flag.name);
    }
    assert_eq!(HELP.lines().next(), USAGE.lines().next());
}
