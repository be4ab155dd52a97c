//! What `packaging/` has for EMR, run on YARN as EMR would run it.

use std::fs;
use std::os::unix::fs::symlink;

use integration_tests::{Sandbox, Tool, paths};
use serde_json::Value;

use crate::support::{Route, gzip, names, piped};

/// AWS's own example. A step of this type is `hadoop jar <Jar> <Args>`.
#[test]
fn the_step_merges_cloudfront_logs_by_the_hour_and_deletes_them() {
    let sandbox = Sandbox::new();
    for log in ["01.HLUS3JKx", "01.I9CNAZrg", "02.YRRwERSA", "02.dshVLXFE", "02.LpLfuShd"] {
        sandbox.write(&format!("s3/cf/XABCD12345678.2012-02-23-{log}.gz"), gzip(format!("{log}\n")));
    }
    sandbox.write("s3/cf/README", "no log");
    let steps: Value =
        serde_json::from_slice(&fs::read(paths::workspace().join("packaging/emr-step.json")).unwrap()).unwrap();
    let args: Vec<String> = serde_json::from_value(steps[0]["Args"].clone()).unwrap();
    let bucket = sandbox.expand("{s3}").replace("s3a:", "s3:");
    let args = args.iter().map(|arg| arg.replace("s3://my-bucket", &bucket).replace("hdfs://", "hdfs://{root}"));

    let outcome = Tool::jar().within(&sandbox).run(args).success().says("Created 1 files to copy 5 files ");
    assert!(outcome.application_id().is_some());
    assert_eq!(names(&sandbox, "a/logs"), ["2012-02-23-01.lzo", "2012-02-23-02.lzo"]);
    let hour = |hour| piped("lzop", &["-d"], &sandbox.read(&format!("a/logs/2012-02-23-{hour}.lzo")));
    assert_eq!(hour("01"), b"01.HLUS3JKx\n01.I9CNAZrg\n");
    assert_eq!(hour("02"), b"02.LpLfuShd\n02.YRRwERSA\n02.dshVLXFE\n");
    assert_eq!(sandbox.keys("s3/cf"), ["README"]);
}

#[test]
fn the_wrapper_finds_the_jar_beside_it_and_passes_arguments_as_they_are() {
    let route = Route::new("a", "s3");
    route.write_all(&[("a b", "1"), ("c", "2")]);
    let home = route.sandbox.local_dir().join("opt dir");
    fs::create_dir(&home).unwrap();
    fs::copy(paths::workspace().join("packaging/s3-dist-cp"), home.join("s3-dist-cp")).unwrap();
    symlink(home.join("s3-dist-cp"), route.sandbox.local_dir().join("link")).unwrap();
    let wrapper = Tool::new("sh").arg("link").within(&route.sandbox);
    let args = ["-Drdistcp.local=true", "--src", "{a}/s", "--dest={s3}/t", "--srcPattern", ".*/a b"];

    wrapper.run(args).exits(1).says("opt dir/rdistcp.jar is missing");
    symlink(paths::dist().join("rdistcp.jar"), home.join("rdistcp.jar")).unwrap();
    wrapper.run(args).success();
    assert_eq!(route.copies(), ["a b '1'"]);
}
