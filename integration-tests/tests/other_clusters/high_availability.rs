//! A name service of two NameNodes, which jobs know only through `-D`. The first one is in standby.

use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::Command;
use std::{io, thread};

use integration_tests::cluster::profiles::FAILOVER_PROXY_PROVIDER;
use integration_tests::cluster::{DATANODE, HOST, Hdfs, NAMENODE, RELEASE, SideCluster, free_ports};
use integration_tests::content::pattern;
use integration_tests::{Sandbox, Tool, paths, process};

use crate::{Test, tests};

pub const TESTS: &[Test<NameService>] = tests![is_a_source_on_yarn, is_a_target_on_yarn, serves_webhdfs_both_ways];
/// This test needs user namespaces.
pub const LONG: &[Test<NameService>] = tests![is_found_behind_one_host_name];

const HA_ADMIN: &str = "org.apache.hadoop.hdfs.tools.DFSHAAdmin";

pub struct NameService {
    standby: Hdfs,
    active: Hdfs,
    client_settings: Vec<(String, String)>,
    _daemons: SideCluster,
}

impl NameService {
    pub fn start() -> Self {
        let [rpc1, web1, rpc2, web2] = free_ports();
        let [standby, active] = [("standby", rpc1, web1), ("active", rpc2, web2)]
            .map(|(name, rpc_port, web_port)| Hdfs { name, rpc_port, web_port, release: RELEASE });
        let client_settings = client_settings([standby, active]);
        let own = [
            ("fs.defaultFS", "hdfs://pair"),
            ("dfs.namenode.name.dir", "file://${hadoop.tmp.dir}/${dfs.ha.namenode.id}"),
            ("dfs.namenode.shared.edits.dir", "file://${hadoop.tmp.dir}/edits"),
        ];
        let own = own.map(|(key, value)| (key.into(), value.into()));
        let mut daemons = SideCluster::configure(RELEASE, &[&client_settings[..], &own].concat());

        daemons.run(NAMENODE, &["-Ddfs.ha.namenode.id=standby", "-format"]);
        // What -bootstrapStandby would fetch, without one more JVM.
        process::run(Command::new("cp").args(["-r", "standby", "active"]).current_dir(daemons.home())).unwrap();
        daemons.start(NAMENODE, &["-Ddfs.ha.namenode.id=standby"]);
        daemons.start(NAMENODE, &["-Ddfs.ha.namenode.id=active"]);
        daemons.start(DATANODE, &[]);
        daemons.await_block_reports(2);
        daemons.run(HA_ADMIN, &["-transitionToActive", "active"]);
        for namenode in [standby, active] {
            assert_eq!(namenode.bean("NameNodeStatus").unwrap()["State"], namenode.name);
        }
        NameService { standby, active, client_settings, _daemons: daemons }
    }

    fn sandbox_with_tree(&self, root: &str) -> Sandbox {
        let sandbox = Sandbox::new().also_on(self.active);
        sandbox.write_with(&format!("{root}/d/blocks"), pattern(2_500_000, 1), &["blocksize=1048576"]);
        sandbox.write(&format!("{root}/f"), "small");
        sandbox
    }

    #[track_caller]
    fn copy_on_yarn(&self, tool: Tool, sandbox: &Sandbox, paths: [&str; 2]) {
        let tool = self.client_settings.iter().fold(tool, |tool, (key, value)| tool.arg(format!("-D{key}={value}")));
        let outcome = tool.within(sandbox).run(paths).success().says("Submitted application");
        assert_eq!(outcome.counter("Files Verified"), 2, "{outcome}");
    }
}

fn client_settings(namenodes: [Hdfs; 2]) -> Vec<(String, String)> {
    let mut settings = vec![
        ("dfs.nameservices".into(), "pair".into()),
        ("dfs.ha.namenodes.pair".into(), namenodes.map(|namenode| namenode.name).join(",")),
        ("dfs.client.failover.proxy.provider.pair".into(), FAILOVER_PROXY_PROVIDER.into()),
        ("dfs.client.failover.random.order".into(), "false".into()),
    ];
    for Hdfs { name, rpc_port, web_port, .. } in namenodes {
        settings.push((format!("dfs.namenode.rpc-address.pair.{name}"), format!("{HOST}:{rpc_port}")));
        settings.push((format!("dfs.namenode.http-address.pair.{name}"), format!("{HOST}:{web_port}")));
    }
    settings
}

fn is_a_source_on_yarn(service: &NameService) {
    let sandbox = service.sandbox_with_tree("active/s");
    service.copy_on_yarn(Tool::jar(), &sandbox, ["hdfs://pair{root}/s", "{b}/t"]);
    assert_eq!(sandbox.tree("b/t"), sandbox.tree("active/s"));
}

fn is_a_target_on_yarn(service: &NameService) {
    let sandbox = service.sandbox_with_tree("a/s");
    service.copy_on_yarn(Tool::jar(), &sandbox, ["{a}/s", "hdfs://pair{root}/t"]);
    assert_eq!(sandbox.tree("active/t"), sandbox.tree("a/s"));
}

fn is_found_behind_one_host_name(service: &NameService) {
    let (sandbox, [port]) = (service.sandbox_with_tree("active/s"), free_ports());
    forward(("127.0.0.2", port), service.standby.rpc_port);
    forward(("127.0.0.3", port), service.active.rpc_port);
    sandbox.write("local/hosts", "127.0.0.1 localhost\n127.0.0.2 both.test\n127.0.0.3 both.test\n");
    sandbox.write("local/host.conf", "multi on\n");
    let script = r#"mount --bind hosts /etc/hosts && RESOLV_HOST_CONF=host.conf exec "$0" "$@""#;
    let tool = Tool::new("unshare").args(["--map-root-user", "--mount", "sh", "-c", script]);
    let tool = tool.arg(paths::dist().join("rdistcp")).user(&process::user_name()).within(&sandbox).args([
        "-Ddfs.ha.namenodes.pair=all",
        &format!("-Ddfs.namenode.rpc-address.pair.all=both.test:{port}"),
        "-Ddfs.client.failover.random.order=false",
        "-Drdistcp.rpc.patience.ms=2000",
    ]);
    let copy = ["--local", "hdfs://pair{root}/s", "{b}/t"];
    assert_ne!(tool.run(copy).says("standby").exit, 0);
    tool.arg("-Ddfs.client.failover.resolve-needed.pair=true").run(copy).success();
    assert_eq!(sandbox.tree("b/t"), sandbox.tree("active/s"));
}

/// Gives a port of this host one more address.
fn forward(from: (&str, u16), to: u16) {
    let listener = TcpListener::bind(from).unwrap();
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let server = TcpStream::connect((HOST, to)).unwrap();
            for (mut from, mut to) in [(client.try_clone().unwrap(), server.try_clone().unwrap()), (server, client)] {
                thread::spawn(move || io::copy(&mut from, &mut to).and_then(|_| to.shutdown(Shutdown::Both)));
            }
        }
    });
}

fn serves_webhdfs_both_ways(service: &NameService) {
    let sandbox = service.sandbox_with_tree("active/s");
    service.copy_on_yarn(Tool::standalone(), &sandbox, ["webhdfs://pair{root}/s", "webhdfs://pair{root}/t"]);
    assert_eq!(sandbox.tree("active/t"), sandbox.tree("active/s"));
}
