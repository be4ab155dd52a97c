//! A Router whose mount spreads files over the two clusters.

use std::net::TcpStream;

use integration_tests::cluster::{HOST, Hdfs, SideCluster, free_ports};
use integration_tests::{Sandbox, wait_for};
use store::{ErrorKind, NewFile};

use crate::fixture::{Fixture, assert_fails};

const FEDERATION: &str = "org.apache.hadoop.hdfs.server.federation";

/// Mounts the sandbox of both clusters at `/spread`. Returns the ports of RPC and WebHDFS.
fn start_router(sandbox: &Sandbox) -> (SideCluster, [u16; 2]) {
    let [rpc, web, admin] = free_ports();
    let address = |port| format!("{HOST}:{port}");
    let router = |key| format!("dfs.federation.router.{key}");
    let mut settings = vec![
        ("dfs.nameservices".into(), "a,b".into()),
        ("dfs.nameservice.id".into(), "a".into()),
        (router("rpc-address"), address(rpc)),
        (router("http-address"), address(web)),
        (router("admin-address"), address(admin)),
        (router("monitor.namenode"), "a,b".into()),
        (router("monitor.localnamenode.enable"), "false".into()),
        (router("safemode.enable"), "false".into()),
        (router("heartbeat.interval"), "1000".into()),
        (router("cache.ttl"), "1s".into()),
        (router("file.resolver.client.class"), format!("{FEDERATION}.resolver.MultipleDestinationMountTableResolver")),
        (router("store.driver.class"), format!("{FEDERATION}.store.driver.impl.StateStoreFileImpl")),
        (router("store.driver.file.directory"), "state".into()),
    ];
    for (name, hdfs) in [("a", Hdfs::A), ("b", Hdfs::B)] {
        settings.push((format!("dfs.namenode.rpc-address.{name}"), address(hdfs.rpc_port)));
        settings.push((format!("dfs.namenode.http-address.{name}"), address(hdfs.web_port)));
    }
    let mut daemons = SideCluster::configure("router", &settings);
    std::fs::create_dir_all(daemons.home().join("webapps/router")).unwrap();
    daemons.start(&format!("{FEDERATION}.router.DFSRouter"), &[]);
    wait_for("the Router", || {
        assert!(!daemons.log().contains("SHUTDOWN_MSG"), "{}", daemons.log());
        TcpStream::connect(address(web)).ok()
    });
    let add = ["-add", "/spread", "a,b", &sandbox.expand("{root}"), "-order", "HASH_ALL"];
    daemons.run("org.apache.hadoop.hdfs.tools.federation.RouterAdmin", &add);
    (daemons, [rpc, web])
}

#[tokio::test]
#[ignore = "long: a Router of its own"]
async fn a_replaced_file_is_gone_from_every_subcluster() {
    let sandbox = Sandbox::new();
    ["a/mark", "b/mark"].iter().for_each(|name| sandbox.write(name, ""));
    let (daemons, ports) = start_router(&sandbox);
    for (scheme, port) in ["hdfs", "webhdfs"].into_iter().zip(ports) {
        let fixture = Fixture::new(&format!("{scheme}://{HOST}:{port}/spread/{scheme}"), &[("dfs.replication", "1")]);
        for tries in 0.. {
            let Err(error) = fixture.store.make_directory(&fixture.path(""), None).await else { break };
            assert!(tries < 120, "{error}\n{}", daemons.log());
            tokio::time::sleep(std::time::Duration::from_secs(1)).await;
        }
        let mut names = Vec::from_iter((0..12).map(|n| format!("f{n}")));
        for (index, name) in names.iter().enumerate() {
            let (temporary, file_system) = (format!(".{index}.tmp"), fixture.file_system());
            let (from, to) = (fixture.path(&temporary), fixture.path(name));
            let subclusters =
                || ["a", "b"].iter().filter(|side| sandbox.exists(&format!("{side}/{scheme}/{name}"))).count();
            fixture.write(name, if index % 4 == 0 { b"" } else { b"old" }).await;
            fixture.write(&temporary, b"renamed").await;
            assert_fails(file_system.rename(&from, &to, false).await, ErrorKind::AlreadyExists, "");
            file_system.rename(&from, &to, true).await.unwrap();
            assert_eq!((fixture.read(name).await, subclusters()), (b"renamed".to_vec(), 1), "{scheme} {name}");

            assert_fails(fixture.store.create(&to, &NewFile::default()).await, ErrorKind::AlreadyExists, "");
            fixture.write_as(name, &NewFile { overwrite: true, ..NewFile::default() }, b"created").await;
            assert_eq!((fixture.read(name).await, subclusters()), (b"created".to_vec(), 1), "{scheme} {name}");
        }
        names.sort();
        assert_eq!(fixture.names_in("").await, names);
        let is_used = |side: &&str| names.iter().any(|name| sandbox.exists(&format!("{side}/{scheme}/{name}")));
        assert!(["a", "b"].iter().all(is_used));
    }
}
