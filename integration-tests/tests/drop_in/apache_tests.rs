//! Apache DistCp's own end-to-end tests, from Maven and unchanged. They start their own HDFS, on loopback.

use std::time::Duration;

use integration_tests::content::site_xml;
use integration_tests::{Sandbox, Tool, cluster};

use crate::{apache_3_jar, drop_in_jar};

const CLASSES: [&str; 8] = [
    "TestDistCpSystem",
    "TestDistCpWithAcls",
    "TestDistCpWithXAttrs",
    "TestDistCpWithRawXAttrs",
    "TestIntegration",
    "TestDistCpViewFs",
    "contract.TestHDFSContractDistCp",
    "contract.TestLocalContractDistCp",
];

/// `docs/java.md` has the reasons.
const EXPECTED_FAILURES: [&str; 2] = [
    "testDistCpWithIterator(org.apache.hadoop.tools.contract.TestHDFSContractDistCp)",
    "testDistCpWithIterator(org.apache.hadoop.tools.contract.TestLocalContractDistCp)",
];

#[test]
fn all_pass_but_those_that_look_inside_apaches_classes() {
    let sandbox = Sandbox::new();
    // Without a size, two tests of HDFS skip themselves.
    let settings = [("rdistcp.fallback", "false"), ("scale.test.distcp.file.size.kb", "1024")];
    sandbox.write("local/conf/core-site.xml", site_xml(settings));
    let class_path =
        format!("{}:{}:{}/*", drop_in_jar(), apache_3_jar(), cluster::jars("distcp-tests").unwrap().display());
    let junit = Tool::new("hadoop")
        .env("HADOOP_CONF_DIR", sandbox.local_dir().join("conf"))
        .env("HADOOP_CLASSPATH", class_path)
        .env("HADOOP_CLIENT_OPTS", sandbox.expand("-Xmx1g -Dtest.build.data={local}/data"))
        .arg("org.junit.runner.JUnitCore");
    let classes = CLASSES.map(|class| format!("org.apache.hadoop.tools.{class}"));
    let outcome = junit.within(&sandbox).time_limit(Duration::from_secs(900)).run(classes);

    let (_, verdict) = outcome.stdout.rsplit_once("\nTime: ").unwrap_or_else(|| panic!("{outcome}"));
    let numbered = verdict.lines().filter_map(|line| line.split_once(") ").filter(|(n, _)| n.parse::<u32>().is_ok()));
    assert_eq!(Vec::from_iter(numbered.map(|(_, test)| test)), EXPECTED_FAILURES, "{verdict}");
    assert!(verdict.contains("Tests run: 120,"), "{verdict}");
}
