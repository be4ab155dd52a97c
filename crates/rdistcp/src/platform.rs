//! This machine, its back ends and its YARN, as the client uses them.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use client::{Application, Host, Platform};
use engine::JobError;
use engine::model::{JobSpec, ListedBy};
use hadoop_conf::Configuration;
use hadoop_rpc::{Credentials, Login};
use store::{Stores, Uri};

use crate::yarn::{self, YarnApplication};
use crate::{backends, connectors, logging, machine};

pub struct HadoopPlatform {
    /// The tokens that the user already had, as from Oozie or a token file.
    pub credentials: Credentials,
    pub login: Login,
    /// The schemes of the stores that the client has opened.
    opened_schemes: Arc<Mutex<BTreeSet<String>>>,
}

impl HadoopPlatform {
    pub fn new(user: &str, credentials: &[u8], host: &dyn Host) -> Result<Self, JobError> {
        let credentials = Credentials::decode(credentials);
        let credentials =
            credentials.map_err(|error| JobError::failed(format!("cannot read the token file: {error}")))?;
        Ok(HadoopPlatform {
            login: Login::new(user, &credentials, host.issuer()),
            credentials,
            opened_schemes: Arc::default(),
        })
    }

    /// Cloud keys in the client's environment reach the nodes only if the job may need them.
    pub fn conf_for_containers(&self, conf: &Configuration, spec: &JobSpec) -> Configuration {
        let opened = self.opened_schemes.lock().unwrap();
        backends::with_needed_keys(conf, |scheme| {
            // A listing of the user's own may name any store. The client need not have opened a job's other outputs.
            spec.listed_by == ListedBy::User
                || opened.contains(scheme)
                || spec.protected.iter().any(|output| output.scheme == scheme)
        })
    }
}

#[async_trait(?Send)]
impl Platform for HadoopPlatform {
    fn open_stores(&self, conf: &mut Configuration) -> Result<Arc<dyn Stores>, JobError> {
        logging::level(conf)?;
        backends::inline_local_files(conf).map_err(JobError::invalid)?;
        let stores = backends::open_stores(conf, self.login.clone(), "client");
        Ok(Arc::new(backends::WatchedStores { stores, schemes: self.opened_schemes.clone() }))
    }

    fn has_scheme(&self, scheme: &str) -> bool {
        backends::is_ours(scheme)
    }

    fn has_connector(&self, scheme: &str) -> bool {
        connectors::has_connector(scheme)
    }

    async fn probe_store(&self, conf: &Configuration, uri: &Uri, wants_permissions: bool) -> Result<(), String> {
        connectors::probe_store(conf, uri, wants_permissions).await.map_err(|error| error.message)
    }

    fn temp_dir(&self) -> PathBuf {
        std::env::temp_dir()
    }

    fn state_dir(&self) -> Option<PathBuf> {
        let set = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        Some(set.or_else(|| Some(std::env::home_dir()?.join(".local/state")))?.join("rdistcp"))
    }

    fn account(&self) -> String {
        machine::account()
    }

    fn host_name(&self) -> String {
        machine::host_name()
    }

    fn process(&self) -> String {
        machine::own_process()
    }

    async fn has_ended(&self, conf: &Configuration, holder: &str) -> Option<bool> {
        match holder.strip_prefix("job_") {
            Some(stem) => yarn::has_ended(self, conf, stem).await,
            // A process that lives on, such as Hive's, may have dropped the job.
            None => machine::has_ended(holder).then_some(true),
        }
    }

    fn mirror_expiry_warning(&self, conf: &Configuration) -> Result<Option<String>, JobError> {
        let is_refreshed = self.login.issuer().is_some() && !yarn::tokens::are_borrowed(self);
        yarn::tokens::mirror_expiry_warning(&self.login, conf, false, is_refreshed)
    }

    async fn new_application<'a>(
        &'a self,
        conf: &'a Configuration,
        stores: &'a Arc<dyn Stores>,
    ) -> Result<Box<dyn Application + 'a>, JobError> {
        Ok(Box::new(YarnApplication::new(self, conf, stores).await?))
    }
}
