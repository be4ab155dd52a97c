//! One HDFS cluster: the NameNode connection, the lease on our open files, and what we know of its DataNodes.

use std::sync::{Arc, Weak};
use std::time::Duration;

use hadoop_conf::Configuration;
use hadoop_rpc::{Client, Identity, Service, random_bytes};
use prost::Message;
use store::Result;

use crate::datanode::DataNodes;
use crate::proto::RenewLeaseRequest;
use crate::{Settings, error, namenode_addresses};

/// Others may take our files after 60 s without a renewal.
const LEASE_RENEWAL: Duration = Duration::from_secs(20);

pub struct Hdfs {
    pub settings: Settings,
    pub(crate) namenode: Client,
    pub(crate) datanodes: DataNodes,
    /// The name under which we hold files open. Each writer keeps a clone, so the count tells whether any is open.
    pub(crate) holder: Arc<str>,
}

impl Hdfs {
    /// Must be called on a runtime. `caller_context` goes into the NameNode's audit log.
    pub fn new(authority: &str, conf: &Configuration, identity: Identity, caller_context: &str) -> Result<Arc<Self>> {
        let protocol = "org.apache.hadoop.hdfs.protocol.ClientProtocol";
        let mut service = Service::new("NameNode", protocol, namenode_addresses(authority, conf)?, conf)?;
        service.caller_context = Some(caller_context.to_owned());
        let settings = Settings::from_conf(conf)?;
        let hdfs = Arc::new(Hdfs {
            datanodes: DataNodes::new(&settings),
            settings,
            namenode: Client::new(service, identity),
            holder: format!("DFSClient_rdistcp_{}", hex::encode(random_bytes::<8>())).into(),
        });
        tokio::spawn(renew_lease(Arc::downgrade(&hdfs)));
        Ok(hdfs)
    }

    pub(crate) async fn call<Reply: Message + Default>(&self, method: &str, request: impl Message) -> Result<Reply> {
        self.namenode.call(method, &request).await.map_err(error::from_rpc)
    }

    pub(crate) fn holder(&self) -> String {
        self.holder.to_string()
    }
}

async fn renew_lease(hdfs: Weak<Hdfs>) {
    loop {
        tokio::time::sleep(LEASE_RENEWAL).await;
        let Some(hdfs) = hdfs.upgrade() else { return };
        if Arc::strong_count(&hdfs.holder) > 1 {
            // A lease that is lost shows at the writer's next call.
            hdfs.call::<()>("renewLease", RenewLeaseRequest { holder: hdfs.holder() }).await.ok();
        }
    }
}
