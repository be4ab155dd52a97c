//! The stores with one DataNode down. This is a test binary of its own, so that no other test runs meanwhile.

#[path = "stores/fixture.rs"]
#[expect(dead_code, reason = "the back-end suite uses the rest")]
mod fixture;

use futures::future::join_all;
use integration_tests::content::pattern;
use integration_tests::{Cluster, MIB};
use store::{Kind, NewFile, write_all};

use fixture::{Fixture, POLICY, assert_same, hadoop};

const DATANODE: &str = "dn-b5";
/// Enough that the dead node is all but sure to hold a data shard, or to be offered first, for one of them.
const FILES: usize = 8;

/// Starts the DataNode again, also when the test fails.
struct Outage(Cluster);

impl Drop for Outage {
    fn drop(&mut self) {
        self.0.start(DATANODE).unwrap();
    }
}

#[tokio::test]
async fn reads_go_on_and_no_file_is_closed_with_a_shard_missing() {
    let [rs, xor, plain] = [(); 3].map(|()| Fixture::new("{b}", &[]));
    let web = Fixture::new("{web-b}", &[]);
    rs.sandbox.set_ec_policy("b", POLICY);
    xor.sandbox.set_ec_policy("b", "XOR-2-1-1024k");
    let names: Vec<String> = (0..FILES).map(|n| n.to_string()).collect();
    let content = pattern(4 * MIB + 7, 1);
    for name in &names {
        rs.write(name, &content).await;
        xor.sandbox.write(&format!("b/{name}"), &content);
        plain.write(name, &content).await;
    }

    let outage = Outage(Cluster::attach().unwrap());
    outage.0.kill(DATANODE).unwrap();

    let reads = join_all(names.iter().map(async |name| {
        assert_same(&rs.read(name).await, &content);
        let unaligned = MIB - 3..3 * MIB + 9;
        assert_same(&rs.read_range(name, &rs.stat(name).await, unaligned.clone()).await.unwrap(), &content[unaligned]);
        assert_same(&plain.read(name).await, &content);
        assert_same(&xor.read(name).await, &content);
    }));
    let write = async |fixture: &Fixture, name: &str| {
        write_all(&*fixture.store, &fixture.path(name), &NewFile::default(), content.clone().into()).await
    };
    let writes = async {
        for (fixture, name) in
            [&plain, &web].into_iter().flat_map(|fixture| ["new1", "new2"].map(|name| (fixture, name)))
        {
            write(fixture, name).await.unwrap();
            assert_same(&fixture.read(name).await, &content);
        }
    };
    let (_, (), striped) = futures::join!(reads, writes, write(&rs, "new"));
    let failure = striped.unwrap_err();
    assert!(failure.message.contains("DataNode"), "{failure}");
    assert!(rs.file_system().is_open(&rs.path("new")).await.unwrap());
    rs.store.delete(&rs.path("new"), Kind::File).await.unwrap();
    // Java rebuilds from our parity too.
    assert_same(&hadoop(&["fs", "-cat", &rs.root.join("*").to_string()]), &content.repeat(FILES));
}
