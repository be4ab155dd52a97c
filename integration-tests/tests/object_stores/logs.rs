//! What the client and the containers log.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use integration_tests::s3::{Fault, Operation, Proxy, Roles, SECRET_KEY};
use integration_tests::{Sandbox, Tool, paths, yarn};

use crate::support::through;

const SLOW_DOWN: Fault = Fault::Error(503, "SlowDown");
const CUSTOMER_KEY: &str = "aHVzaGh1c2hodXNoaHVzaGh1c2hodXNoaHVzaGh1c2g=";

#[track_caller]
fn assert_tells_of_the_retry(log: &str, proxy: &Proxy) {
    let line = log.lines().find(|line| line.contains("retrying a request")).unwrap_or_else(|| panic!("{log}"));
    let peer = proxy.endpoint().replace("http://", "peer=");
    for expected in ["WARN", "method=PutObject", r"/t/forged\nline ", &peer, "SlowDown"] {
        assert!(line.contains(expected), "{expected} is not in {line}");
    }
}

#[test]
fn the_client_shows_events_only_when_asked() {
    let (sandbox, proxy) = (Sandbox::new(), Proxy::s3());
    sandbox.write("local/s/forged\nline", "one");
    for tool in [Tool::standalone(), Tool::jar()] {
        let run = |level: &str| {
            proxy.inject(Operation::Put, SLOW_DOWN, 1);
            let tool = tool.clone().within(&sandbox).args(proxy.options()).arg(format!("-Drdistcp.log.level={level}"));
            tool.run(["--local", "-overwrite", "file://{local}/s", "{s3}/t"]).success().output()
        };
        assert!(!run("").contains("retrying"));
        assert_tells_of_the_retry(&run("warn"), &proxy);
    }
}

#[test]
fn a_container_logs_a_retry_by_default() {
    let (sandbox, proxy) = (Sandbox::new(), Proxy::s3());
    sandbox.write("local/s/forged\nline", "one");
    sandbox.write("local/s/quiet", "two");
    let is_spoilt = AtomicBool::new(false);
    proxy.edit_replies(move |call, reply| {
        if call.key.ends_with("line") && call.operation == Operation::Put && !is_spoilt.swap(true, Relaxed) {
            *reply.status_mut() = 503.try_into().unwrap();
            *reply.body_mut() = "<Error><Code>SlowDown</Code></Error>".into();
        }
    });
    let tool = Tool::standalone().within(&sandbox).args(proxy.options());
    let id = tool.run(["file://{local}/s", "{s3}/t"]).success().application_id().unwrap();
    let log: String = yarn::containers(&id).iter().map(|one| one.log("stderr")).collect();
    assert_tells_of_the_retry(&log, &proxy);
    assert!(!log.contains("quiet"), "{log}");
}

#[test]
fn a_wrong_level_is_refused_before_anything_is_submitted() {
    let sandbox = Sandbox::new();
    sandbox.write("a/s/f", "one");
    let outcome = Tool::standalone().within(&sandbox).run(["-Drdistcp.log.level=loud", "{a}/s", "{s3}/t"]);
    assert_eq!(outcome.exits(255).says("rdistcp.log.level is \"loud\"").application_id(), None);
}

#[test]
fn debug_shows_no_key_token_or_signature() {
    let (sandbox, proxy) = (Sandbox::new(), Proxy::s3());
    let roles = Roles::start(&proxy, Duration::from_secs(3600));
    sandbox.write("a/s/f", "one");
    let tool = through(&proxy, &sandbox).args([
        "-Drdistcp.log.level=debug",
        "-Dfs.s3a.aws.credentials.provider=AssumedRoleCredentialProvider",
        "-Dfs.s3a.assumed.role.arn=arn:aws:iam::123456789012:role/copier",
        &format!("-Dfs.s3a.assumed.role.sts.endpoint={}", roles.endpoint()),
    ]);
    proxy.inject(Operation::Put, SLOW_DOWN, 1);
    let mut log = tool.run(["{a}/s", "{s3}/t"]).success().says("aws_config").says("retrying").output();
    // MinIO takes no customer key without TLS, so this one fails.
    let customer = ["-Dfs.s3a.encryption.algorithm=SSE-C", &format!("-Dfs.s3a.encryption.key={CUSTOMER_KEY}")];
    log += &tool.args(customer).run(["{a}/s", "{s3}/u"]).output();

    let calls = proxy.calls();
    assert!(calls.iter().any(|call| call.header("x-amz-server-side-encryption-customer-key") == Some(CUSTOMER_KEY)));
    let sent = calls.iter().flat_map(|call| {
        let signature = call.headers["authorization"].rsplit('=').next().unwrap();
        [&call.access_key, &call.headers["x-amz-security-token"], signature]
    });
    for secret in sent.chain([SECRET_KEY, CUSTOMER_KEY, "role-secret"]) {
        assert!(!log.contains(secret), "{secret} is in {log}");
    }
}

#[test]
fn debug_shows_no_block_token_of_a_striped_file() {
    let sandbox = Sandbox::new();
    sandbox.write("local/s/f", "one");
    sandbox.mkdir("a/t");
    sandbox.set_ec_policy("a/t", "RS-3-2-1024k");
    let tool = Tool::local().within(&sandbox).arg("-Drdistcp.log.level=debug");
    let log = tool.run(["file://{local}/s/f", "{a}/t"]).success().output();
    assert_eq!(sandbox.read("a/t/f"), b"one");
    assert!(!log.contains("TokenProto") && !log.contains("password"), "{log}");
}

#[test]
fn a_retry_and_a_failover_name_the_namenode() {
    let (sandbox, dead) = (Sandbox::new(), tokio::net::TcpSocket::new_v4().unwrap());
    dead.bind(([127, 0, 0, 1], 0).into()).unwrap();
    sandbox.write("a/s/f", "one");
    let source = store::Uri::parse(&sandbox.expand("{a}/s")).unwrap();
    let (dead, live) = (dead.local_addr().unwrap(), &source.authority);
    let tool = Tool::local().within(&sandbox).args([
        "-Drdistcp.log.level=info",
        "-Ddfs.nameservices=pair",
        "-Ddfs.ha.namenodes.pair=one,two",
        "-Ddfs.client.failover.random.order=false",
        &format!("-Ddfs.namenode.rpc-address.pair.one={dead}"),
        &format!("-Ddfs.namenode.rpc-address.pair.two={live}"),
    ]);
    let log = tool.run([&format!("hdfs://pair{}", source.path), "file://{local}/t"]).success().output();
    for event in ["failing over to the next NameNode method=", "retrying a call to the NameNode method="] {
        let names_all = |line: &str| [event, &format!("peer={dead}"), "refused"].iter().all(|text| line.contains(text));
        assert!(log.lines().any(names_all), "{log}");
    }
}

#[test]
fn output_that_cannot_be_written_is_a_failure() {
    let dist = paths::dist();
    for program in ["\"$0/rdistcp\"", "hadoop jar \"$0/rdistcp.jar\""] {
        let run = |to: &str| Tool::new("sh").run(["-c", &format!("{program} --version >{to}"), dist.to_str().unwrap()]);
        run("/dev/null").success();
        run("/dev/full").exits(25).says("cannot write to standard output");
    }
}
