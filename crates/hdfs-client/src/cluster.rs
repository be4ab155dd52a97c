//! One HDFS cluster: the NameNode connection, the lease on our open files, and what we know of its DataNodes.

use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use hadoop_conf::Configuration;
use hadoop_rpc::{Client, HDFS_TOKEN_KIND, Login, Service, Token, TokenSelector, TokenSlot, random_bytes};
use prost::Message;
use store::Result;
use tokio::sync::{Mutex, OnceCell};

use crate::block_reports::ReportLag;
use crate::datanode::DataNodes;
use crate::proto::{RenewLeaseRequest, ServerDefaults, ServerDefaultsReply, TransferKey};
use crate::striped::StreamLimit;
use crate::{KeyProvider, NameNodes, Settings, error};

/// Others may take our files after 60 s without a renewal.
const LEASE_RENEWAL: Duration = Duration::from_secs(20);

pub struct Hdfs {
    pub settings: Settings,
    pub(crate) namenode: Client,
    pub(crate) datanodes: DataNodes,
    /// A template for calls to a DataNode's RPC port. It has little patience, since another replica may answer.
    pub(crate) datanode_service: Service,
    /// Reads and writes have separate limits, because a copy holds on to its reader while its writer waits.
    pub(crate) striped_reads: StreamLimit,
    pub(crate) striped_writes: StreamLimit,
    /// The name under which we hold files open. Each writer keeps a clone, so the count tells whether any is open.
    pub(crate) holder: Arc<str>,
    pub(crate) uri: String,
    pub(crate) key_provider: KeyProvider,
    pub(crate) login: Login,
    token: Arc<TokenSlot>,
    pub(crate) report_lag: ReportLag,
    /// Known once a block has been located.
    pub(crate) has_block_tokens: OnceLock<bool>,
    /// Asked at the first rename.
    pub(crate) is_router: OnceCell<bool>,
    /// These two are fetched only on a cluster that needs them.
    defaults: OnceCell<ServerDefaults>,
    pub(crate) transfer_key: Mutex<Option<TransferKey>>,
}

impl Hdfs {
    /// Must be called on a runtime. `caller_context` goes into the NameNode's audit log.
    pub fn new(
        authority: &str,
        conf: &Configuration,
        login: impl Into<Login>,
        caller_context: &str,
    ) -> Result<Arc<Self>> {
        let protocol = "org.apache.hadoop.hdfs.protocol.ClientProtocol";
        let NameNodes { token_names: names, addresses } = NameNodes::of(authority, conf)?;
        let mut service = Service::new("NameNode", protocol, addresses, conf)?;
        service.caller_context = Some(caller_context.to_owned());
        let settings = Settings::from_conf(conf)?;
        let (login, uri) = (login.into(), format!("hdfs://{authority}/"));
        let token =
            Arc::new(login.slot(TokenSelector { kind: HDFS_TOKEN_KIND, names, file_system: Some(uri.clone()) }));
        let hdfs = Arc::new(Hdfs {
            datanodes: DataNodes::new(&settings),
            datanode_service: Service {
                call_timeout: settings.socket_timeout,
                patience: Duration::from_secs(1),
                ..service.clone()
            },
            striped_reads: StreamLimit::new(settings.striped_streams),
            striped_writes: StreamLimit::new(settings.striped_streams),
            settings,
            namenode: Client::with_slot(service, &login.user, token.clone()),
            holder: format!("DFSClient_rdistcp_{}", hex::encode(random_bytes::<8>())).into(),
            key_provider: KeyProvider::new(&uri, conf, &login),
            uri,
            login,
            token,
            report_lag: ReportLag::default(),
            has_block_tokens: OnceLock::new(),
            is_router: OnceCell::new(),
            defaults: OnceCell::new(),
            transfer_key: Mutex::default(),
        });
        tokio::spawn(renew_lease(Arc::downgrade(&hdfs)));
        Ok(hdfs)
    }

    pub(crate) async fn call<Reply: Message + Default>(&self, method: &str, request: impl Message) -> Result<Reply> {
        self.namenode.call(method, &request).await.map_err(error::from_rpc)
    }

    pub fn round_trip(&self) -> Option<Duration> {
        self.namenode.quickest_answer()
    }

    /// `None` on a cluster without Kerberos. A failure to get the token is reported by the first NameNode call.
    pub async fn delegation_token(&self) -> Option<Token> {
        self.token.get().await.ok()?
    }

    pub(crate) async fn server_defaults(&self) -> Result<&ServerDefaults> {
        let fetch = || async { Ok(self.call::<ServerDefaultsReply>("getServerDefaults", ()).await?.defaults) };
        self.defaults.get_or_try_init(fetch).await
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
            // A late renewal would cost all open files. A lease that is lost shows at the writer's next call.
            let request = RenewLeaseRequest { holder: hdfs.holder() };
            if let Err(cause) = hdfs.namenode.call_at_once("renewLease", &request).await {
                tracing::warn!("cannot renew the lease on the open files of {}: {cause}", hdfs.uri);
            }
        }
    }
}
