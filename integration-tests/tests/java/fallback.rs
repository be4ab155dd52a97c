//! A scheme that only Java knows, with `har://` as the example.

use integration_tests::{Sandbox, Tool, har, paths};

use crate::entries;

#[test]
fn goes_to_apache_distcp_with_a_notice() {
    let sandbox = Sandbox::new();
    let archive = har::write_directory(&sandbox);
    let jar = Tool::new("hadoop").arg("jar").arg(paths::dist().join("rdistcp.jar")).within(&sandbox);
    let outcome = jar.run(["-jt", "local", "-update", &archive, "{b}/t"]).success();
    outcome.says("Only Java knows har://, so Apache DistCp runs this job").says("job_local");
    assert_eq!(entries(&sandbox, "b/t"), ["f 'one'", "g 'three'"]);
}

#[test]
fn is_refused_with_a_flag_that_apache_distcp_would_not_obey() {
    let sandbox = Sandbox::new();
    let archive = har::write_directory(&sandbox);
    let jar = Tool::new("hadoop").arg("jar").arg(paths::dist().join("rdistcp.jar")).within(&sandbox);
    for (flag, advice) in [("--local", "no --local; use -jt local"), ("--max-bandwidth=1M", "use -m and -bandwidth")] {
        jar.run([flag, &archive, "{b}/t"]).exits(255).says(advice);
    }
    assert!(sandbox.list("b").is_empty());
}

#[test]
fn is_refused_by_name_without_the_fallback() {
    let sandbox = Sandbox::new();
    let archive = har::write_directory(&sandbox);
    Tool::jar().within(&sandbox).run([&archive, "{b}/t"]).exits(255).says("har://, and rdistcp.fallback is false");
    assert!(sandbox.list("b").is_empty());
}

#[test]
fn is_refused_by_name_without_java() {
    let sandbox = Sandbox::new();
    let archive = har::write_directory(&sandbox);
    let outcome = Tool::standalone().within(&sandbox).run([&archive, "{b}/t"]).says("the scheme \"har\"");
    assert_ne!(outcome.exit, 0, "{outcome}");
    assert!(sandbox.list("b").is_empty());
}
