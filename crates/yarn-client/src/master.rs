//! An ApplicationMaster's conversation with the ResourceManager.

use std::time::Duration;

use hadoop_conf::Configuration;
use hadoop_rpc::{Client, Error, Identity, Token};

use crate::proto::{
    AllocateRequest, Allocation, Completion, FinalStatus, FinishRequest, RegisterRequest, Registration,
};
use crate::resource_manager::resource_manager;

pub const MASTER_TOKEN_KIND: &str = "YARN_AM_RM_TOKEN";
const NOT_REGISTERED: &str = "ApplicationMasterNotRegisteredException";

pub struct MasterClient {
    client: Client,
    address: RegisterRequest,
    response_id: i32,
}

impl MasterClient {
    /// `host` and `port` are where clients find the master.
    pub fn new(conf: &Configuration, token: Token, host: &str, port: u16) -> Result<Self, hadoop_conf::Error> {
        let protocol = "org.apache.hadoop.yarn.api.ApplicationMasterProtocolPB";
        let service = resource_manager(conf, protocol, "scheduler.address", 8030)?;
        Ok(MasterClient {
            client: Client::new(service, Identity { token: Some(token), ..Identity::default() }),
            address: RegisterRequest { host: host.into(), port: port.into(), tracking_url: String::new() },
            response_id: 0,
        })
    }

    pub fn with_tracking_url(mut self, url: String) -> Self {
        self.address.tracking_url = url;
        self
    }

    pub async fn register(&mut self) -> Result<Registration, Error> {
        self.response_id = 0;
        self.client.call("registerApplicationMaster", &self.address).await
    }

    /// The heartbeat. `None` means that a restarted ResourceManager has forgotten all earlier requests, and this one.
    pub async fn allocate(&mut self, request: AllocateRequest) -> Result<Option<Allocation>, Error> {
        let request = AllocateRequest { response_id: self.response_id, ..request };
        let mut allocation: Allocation = match self.client.call("allocate", &request).await {
            Err(error) if error.class() == NOT_REGISTERED => return self.register().await.map(|_| None),
            reply => reply?,
        };
        self.response_id = allocation.response_id;
        if let token @ Some(_) = allocation.master_token.take() {
            self.client.set_identity(Identity { token, ..Identity::default() });
        }
        Ok(Some(allocation))
    }

    pub async fn finish(&mut self, status: FinalStatus, diagnostics: String) -> Result<(), Error> {
        let request = FinishRequest { diagnostics, status: status.into() };
        loop {
            match self.client.call::<Completion>("finishApplicationMaster", &request).await {
                Ok(reply) if reply.is_complete() => return Ok(()),
                Ok(_) => tokio::time::sleep(Duration::from_millis(10)).await,
                Err(error) if error.class() == NOT_REGISTERED => drop(self.register().await?),
                Err(error) => return Err(error),
            }
        }
    }
}
