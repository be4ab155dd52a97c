use std::time::Duration;

use hadoop_conf::{Configuration, patience};

use crate::Security;

/// Where a service is, and how long to wait for it.
#[derive(Clone, Debug)]
pub struct Service {
    /// What errors call it, such as `NameNode`.
    pub role: &'static str,
    pub protocol: &'static str,
    /// `host:port` of each server, of which one is active.
    pub addresses: Vec<String>,
    /// The wait for one answer.
    pub call_timeout: Duration,
    /// The kernel drops a call that it could not deliver in this time, even after our process has ended. It is a
    /// quarter of a job's lease: the time that a successor allows for our calls in flight.
    pub delivery_limit: Duration,
    /// How long a call goes on trying through an outage.
    pub patience: Duration,
    /// `patience` also applies to a service that has never answered.
    pub awaits_first_answer: bool,
    /// Shown in the server's audit log.
    pub caller_context: Option<String>,
    pub security: Security,
}

impl Service {
    pub fn new(
        role: &'static str,
        protocol: &'static str,
        addresses: Vec<String>,
        conf: &Configuration,
    ) -> Result<Self, hadoop_conf::Error> {
        let call_timeout = conf.parse("ipc.client.rpc-timeout.ms")?.filter(|&ms| ms > 0).unwrap_or(120_000);
        let lease = conf.parse("rdistcp.worker.lease.ms")?.unwrap_or(30_000).max(2000);
        Ok(Service {
            role,
            protocol,
            addresses,
            call_timeout: Duration::from_millis(call_timeout),
            delivery_limit: Duration::from_millis(lease / 4),
            patience: patience(conf)?,
            awaits_first_answer: false,
            caller_context: None,
            security: Security::from_conf(conf)?,
        })
    }
}
