//! The Java programs of this folder, which use Apache DistCp's API.

use std::path::Path;
use std::sync::LazyLock;

use integration_tests::content::pattern;
use integration_tests::{Sandbox, Tool, cluster, har, staging, wait_for, yarn};

use crate::{apache_2_jar, apache_3_jar, drop_in_jar};

/// The folder of the compiled programs. Each is compiled against Apache's jar alone.
static CLASSES: LazyLock<String> = LazyLock::new(|| {
    let classes = Path::new(env!("CARGO_TARGET_TMPDIR")).join("drop-in");
    let hadoop = Tool::new("hadoop").run(["classpath"]).success().stdout;
    let newer = ["drop_in/Program", "drop_in/Subclass", "java/UpperCaseListing"];
    for (jar, sources) in [(apache_3_jar(), &newer[..]), (apache_2_jar(), &["drop_in/OldProgram"])] {
        let javac = Tool::new("javac").args(["-J-XX:TieredStopAtLevel=1", "-proc:none", "-Xlint:all,-path", "-Werror"]);
        let sources = sources.iter().map(|name| format!("{}/tests/{name}.java", env!("CARGO_MANIFEST_DIR")));
        javac.arg("-d").arg(&classes).arg("-cp").arg(format!("{}:{jar}", hadoop.trim())).run(sources).success();
    }
    classes.display().to_string()
});

/// `behind` follows the drop-in on the class path. It is Apache's jar, or empty.
fn main_class(class: &str, behind: &str, sandbox: &Sandbox) -> Tool {
    let class_path = format!("{}:{behind}:{}", drop_in_jar(), *CLASSES).replace("::", ":");
    Tool::new("hadoop").env("HADOOP_CLASSPATH", class_path).arg(class).within(sandbox)
}

/// Has the drop-in in place of Apache's jar.
fn program(sandbox: &Sandbox) -> Tool {
    main_class("Program", "", sandbox)
}

fn with_source() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.fill("a/s", &["f=one", "d/g=two"]);
    sandbox
}

fn with_slow_source() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("a/s/large", pattern(9 << 20, 0));
    sandbox
}

#[test]
fn a_job_tells_its_id_state_counters_and_link() {
    for method in ["execute", "submitAndWait"] {
        let sandbox = with_source();
        let outcome = program(&sandbox).run([method, "-update", "--exclude", "none", "{a}/s", "{b}/t"]).success();
        let (id, application) = (outcome.job_id(), outcome.application_id().unwrap());
        outcome
            .says(&format!("{id} SUCCEEDED complete=true progress=1.0 copied=2 url=http"))
            .says(&format!("/proxy/{application}"));
        assert_eq!(sandbox.tree("b/t"), sandbox.tree("a/s"));
        assert_eq!(staging::job_directory(&id), None);
    }
}

#[test]
fn a_job_that_does_not_block_outlasts_its_jvm_on_yarn_and_holds_it_otherwise() {
    let sandbox = with_slow_source();
    let args = ["execute", "-async", "-update", "--max-bandwidth", "2M", "{a}/s"];
    let outcome = program(&sandbox).run(args.into_iter().chain(["{b}/t"])).success().says("complete=false");
    assert_eq!(yarn::ended_application(&outcome.application_id().unwrap()).unwrap().final_status, "SUCCEEDED");
    wait_for("the master to clean up", || staging::job_directory(&outcome.job_id()).is_none().then_some(()));
    program(&sandbox)
        .run(["execute", "-jt", "local"].iter().chain(&args[1..]).chain(&["{b}/u"]))
        .success()
        .says("complete=false");
    assert_eq!([sandbox.tree("b/t"), sandbox.tree("b/u")], [sandbox.tree("a/s"), sandbox.tree("a/s")]);
}

#[test]
fn killing_the_job_or_interrupting_its_caller_ends_it_cleanly() {
    let copy = ["-update", "--max-bandwidth", "200K", "{a}/s", "{b}/t"];
    let sandbox = with_slow_source();
    let outcome = program(&sandbox).run(["kill"].into_iter().chain(copy)).success();
    let outcome = outcome.says(" RUNNING complete=false progress=0.").says(" KILLED complete=true");
    assert_eq!(yarn::ended_application(&outcome.application_id().unwrap()).unwrap().final_status, "KILLED");
    for (method, ending) in [("execute", "java.lang.InterruptedException"), ("run", "-999 true")] {
        let sandbox = with_slow_source();
        let mut running = program(&sandbox).spawn(["interrupt", method].into_iter().chain(copy));
        running.wait_until("a temporary file", || sandbox.exists("b/t") && !sandbox.list("b/t").is_empty());
        sandbox.write("local/stop", "");
        let outcome = running.wait().success().says(&format!("ended with {ending}"));
        assert_eq!(yarn::ended_application(&outcome.application_id().unwrap()).unwrap().final_status, "KILLED");
        assert!(sandbox.list("b/t").is_empty());
    }
}

#[test]
fn failures_are_apaches_exceptions() {
    let sandbox = with_source();
    sandbox.set("a/s/f", &["mode=600"]);
    sandbox.write("a/other/f", "");
    sandbox.set("b", &["mode=777"]);
    let ahead = main_class("Program", &apache_3_jar(), &sandbox).user("alice").args(["execute", "-jt", "local"]);
    for (args, exception) in [
        ("-update -overwrite {a}/s {b}/t", "java.lang.IllegalArgumentException: -update cannot"),
        ("{a}/none {b}/t", "org.apache.hadoop.tools.CopyListing$InvalidInputException: "),
        ("{a}/s/f {a}/other/f {b}/t", "org.apache.hadoop.tools.CopyListing$DuplicateFileException: "),
        ("{a}/s {b}/t", "java.io.IOException: DistCp failure: Job job_local"),
    ] {
        ahead.run(args.split(' ')).says(&format!("threw {exception}"));
    }
}

#[test]
fn a_wrong_key_is_refused_and_under_diff_never_with_minus_1() {
    let sandbox = with_source();
    program(&sandbox)
        .run(["tool", "-Drdistcp.max.delet=1", "{a}/s", "{b}/t"])
        .says("returned -1")
        .says("rdistcp.max.delete?");
    for root in ["a/s", "b/t"] {
        sandbox.mkdir(root);
        sandbox.snapshot(root, "s1");
    }
    let diff = ["-update", "-diff", "s1", ".", "{a}/s", "{b}/t"];
    for key in ["max.delet=1", "kerberos.keytab=k"] {
        program(&sandbox).run(["tool", &format!("-Drdistcp.{key}")].into_iter().chain(diff)).says("returned -999");
    }
    for key in
        ["max.delet=1", "local=maybe", "status.page=maybe", "max.bandwidth=fast", "worker.streams=x", "log.level=x"]
    {
        Tool::standalone().within(&sandbox).arg(format!("-Drdistcp.{key}")).run(diff).exits(25);
    }
}

#[test]
fn jobs_of_several_users_run_at_once() {
    let sandbox = with_source();
    sandbox.set("b", &["mode=777"]);
    let outcome = program(&sandbox).run(["users", "{a}/s", "{b}"]).success();
    for user in ["alice", "bob", "carol"] {
        assert!(outcome.stdout.contains(&format!("{user} true")), "{outcome}");
        assert_eq!(sandbox.status(&format!("b/{user}/s/d/g")).owner, user);
    }
}

#[test]
#[ignore = "long: 1,200 jobs in one JVM"]
fn a_thousand_jobs_leak_nothing() {
    let sandbox = with_source();
    let jvm = program(&sandbox).env("HADOOP_CLIENT_OPTS", "-Xms96m -Xmx96m -XX:+AlwaysPreTouch");
    let jvm = jvm.env("XDG_STATE_HOME", sandbox.local_dir()).time_limit(std::time::Duration::from_secs(900));
    let outcome = jvm.run(["many", "-jt", "local", "-update", "{a}/s", "{b}/t"]).success();
    let figures: Vec<u64> =
        outcome.stdout.split_whitespace().map(|word| word.parse().expect(&outcome.stdout)).collect();
    for (index, (what, slack)) in
        [("threads", 2), ("descriptors", 2), ("resident MiB", 20), ("heap MiB", 2)].into_iter().enumerate()
    {
        assert!(figures[4 + index] <= figures[index] + slack, "{what}: {figures:?}");
    }
    assert!((1000..=1001).contains(&sandbox.tree("local/rdistcp/history").len()));
}

#[test]
fn the_listing_of_a_subclass_or_a_listing_class_is_used() {
    let sandbox = with_source();
    let subclass = main_class("Subclass", &apache_3_jar(), &sandbox);
    subclass.run(["{a}/s", "{b}/t"]).success().says("Files Verified=1");
    assert_eq!(sandbox.files("b/t"), ["renamed/f=one"]);
    subclass.run(["-Down.path={a}/listing", "-jt", "local", "{a}/s", "{b}/u"]).success().says("Files Verified=2");
    assert!(sandbox.exists("a/listing") && sandbox.tree("b/u") == sandbox.tree("a/s"));
    subclass.run(["-Down.path={a}/listing", "{a}/none", "{b}/u"]).exits(255);

    sandbox.write("a/s/d/.distcp.tmp.job_1_0001_1_0.1", "another job's");
    subclass.run(["-Down.path={a}/second", "-jt", "local", "{a}/s", "{b}/w"]).success().says("Files Verified=2");
    sandbox.remove("a/s/d/.distcp.tmp.job_1_0001_1_0.1");

    let listing = ["execute", "-jt", "local", "-Ddistcp.copy.listing.class=UpperCaseListing", "{a}/s", "{b}/v"];
    main_class("Program", &apache_3_jar(), &sandbox).run(listing).says("SUCCEEDED");
    assert_eq!(sandbox.files("b/v"), ["S/D/G=two", "S/F=one"]);
}

#[test]
fn a_program_for_hadoop_2_runs_with_or_without_its_jar() {
    let sandbox = with_source();
    sandbox.set("a/s/f", &["mode=640"]);
    main_class("OldProgram", "", &sandbox).run(["{a}/s", "{b}/t "]).success().says("successful=true bandwidth=7");
    assert_eq!(sandbox.tree_showing("b/t ", &["mode"]), sandbox.tree_showing("a/s", &["mode"]));
    let hadoop_2 = format!("{}:{}/*:{}", drop_in_jar(), cluster::jars("distcp-2.10.2").unwrap().display(), *CLASSES);
    Tool::new("java")
        .args(["-cp", &hadoop_2, "OldProgram"])
        .within(&sandbox)
        .run(["{a}/s", "{b}/u", "listing"])
        .success();
    assert_eq!(sandbox.files("b/u"), ["g=two"]);
}

#[test]
fn a_scheme_that_only_java_knows_gives_apaches_own_job() {
    let sandbox = Sandbox::new();
    let source = har::write_file(&sandbox);
    let outcome =
        program(&sandbox).run(["execute", "-jt", "local", "-m", "1", &source, "{b}/t"]).says("Only Java knows");
    outcome.says("SUCCEEDED complete=true progress=1.0 copied=1");
    assert_eq!(sandbox.read("b/t/f"), b"one");
}
