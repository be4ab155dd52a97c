//! Hive's shims, which call `new DistCp(conf, null).run(args)`, with the drop-in jar.

use integration_tests::{Sandbox, Tool, cluster, har, yarn};

use crate::support::{assert_copied, drop_in_jar, main_class, with_source};

fn hive(sandbox: &Sandbox) -> Tool {
    main_class("HiveCopy", &drop_in_jar(), sandbox)
}

#[test]
fn hive_copies_in_its_queue_and_learns_the_job_id() {
    let sandbox = with_source();
    sandbox.write("b/t/stale", "Hive passes -delete");
    let outcome = assert_copied(hive(&sandbox).run(["-Dmapreduce.job.queuename=etl", "{a}/s", "{b}/t"]), &sandbox);
    let id = outcome.application_id().unwrap();
    outcome.says(&format!("Hive sees true and {}", id.replace("application", "job")));
    assert_eq!(yarn::ended_application(&id).unwrap().queue, "root.etl");
}

#[test]
#[ignore = "long: fetches two more releases of Hive"]
fn hive_2_and_3_which_also_build_options_copy() {
    for release in ["hive-2.3.10", "hive-3.1.3"] {
        let sandbox = with_source();
        let jars = format!("{}:{}/*", drop_in_jar().display(), cluster::jars(release).unwrap().display());
        let outcome = main_class("HiveCopy", jars.as_ref(), &sandbox).run(["{a}/s", "{b}/t"]).success();
        let id = outcome.says("Hive sees true").application_id().unwrap();
        assert_eq!(yarn::ended_application(&id).unwrap().application_type, "RDISTCP");
        assert_eq!(sandbox.tree("b/t"), sandbox.tree("a/s"));
    }
}

#[test]
#[ignore = "long: one more JVM"]
fn a_failed_copy_is_reported_to_hive_and_does_not_end_its_jvm() {
    let sandbox = with_source();
    sandbox.set("a/s/f", &["mode=600"]);
    let outcome = hive(&sandbox).user("hive").run(["-Drdistcp.local=true", "{a}/s", "{b}/t"]);
    outcome.success().says("Permission denied").says("Hive sees false");
    assert!(!sandbox.exists("b/t/f"));
}

#[test]
#[ignore = "long: three jobs in one JVM"]
fn hive_rolls_a_changed_replica_back_and_then_syncs_it_by_snapshots() {
    let sandbox = with_source();
    Tool::local().within(&sandbox).run(["{a}/s", "{b}/t"]).success();
    sandbox.snapshot("a/s", "old");
    sandbox.snapshot("b/t", "old");
    sandbox.rename("a/s/f", "a/s/d/f");
    sandbox.write("a/s/new", "two");
    sandbox.snapshot("a/s", "new");
    sandbox.write("b/t/stray", "written on the replica");
    let outcome = hive(&sandbox).run(["{a}/s", "{b}/t", "old", "new"]).success();
    outcome.says("Target restored to previous state").says("Hive sees true");
    assert_eq!(sandbox.tree("b/t"), sandbox.tree("a/s"));
}

#[test]
#[ignore = "long: starts MapReduce's local runner"]
fn the_drop_in_still_reaches_apaches_class_for_a_scheme_that_only_java_knows() {
    let sandbox = Sandbox::new();
    let source = har::write_file(&sandbox);
    let apache_jars = format!(":{}/share/hadoop/tools/lib/*", cluster::root().display());
    for (more_jars, target) in [("", "found"), (apache_jars.as_str(), "shadowed")] {
        let hadoop = Tool::new("hadoop").env("HADOOP_CLASSPATH", format!("{}{more_jars}", drop_in_jar().display()));
        let distcp = hadoop.arg("org.apache.hadoop.tools.DistCp").within(&sandbox);
        distcp.run(["-jt", "local", &source, &format!("{{b}}/{target}")]).success().says("Only Java knows har://");
        assert_eq!(sandbox.read(&format!("b/{target}")), b"one");
    }
}
