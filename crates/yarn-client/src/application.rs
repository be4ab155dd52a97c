//! Submitting, following and killing an application.

use std::time::Duration;

use hadoop_conf::Configuration;
use hadoop_rpc::{Client, Error, Login, TokenSelector};

use crate::proto::{
    ApplicationId, ApplicationReport, ApplicationRequest, ApplicationState, Completion, NewApplication, ReportReply,
    Submission, SubmitRequest,
};
use crate::resource_manager::resource_manager;

pub struct ApplicationClient(Client);

impl ApplicationClient {
    pub fn new(conf: &Configuration, login: impl Into<Login>) -> Result<Self, hadoop_conf::Error> {
        let protocol = "org.apache.hadoop.yarn.api.ApplicationClientProtocolPB";
        let service = resource_manager(conf, protocol, "address", 8032)?;
        let login = login.into();
        let slot = login.slot(TokenSelector {
            kind: "RM_DELEGATION_TOKEN",
            names: service.addresses.clone(),
            file_system: None,
        });
        Ok(Self(Client::with_slot(service, &login.user, slot.into())))
    }

    pub async fn new_application(&self) -> Result<NewApplication, Error> {
        self.0.call("getNewApplication", &()).await
    }

    /// Success does not mean acceptance: a wrong queue shows later, in the report.
    pub async fn submit(&self, submission: Submission) -> Result<(), Error> {
        self.0.call("submitApplication", &SubmitRequest { submission }).await
    }

    pub async fn report(&self, id: ApplicationId) -> Result<ApplicationReport, Error> {
        Ok(self.0.call::<ReportReply>("getApplicationReport", &ApplicationRequest { id }).await?.report)
    }

    pub async fn kill(&self, id: ApplicationId) -> Result<(), Error> {
        while !self.0.call::<Completion>("forceKillApplication", &ApplicationRequest { id }).await?.is_complete() {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        Ok(())
    }
}

impl ApplicationReport {
    pub fn has_ended(&self) -> bool {
        matches!(self.state(), ApplicationState::Finished | ApplicationState::Failed | ApplicationState::Killed)
    }
}
