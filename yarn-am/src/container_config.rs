//! What a container is told at launch.
//!
//! A launch command and its environment pass through a shell and may be logged, so they hold nothing of the user's.
//! The configuration and the job's key travel as secrets in the container's credentials.

use hadoop_conf::Configuration;
use hadoop_rpc::{Credentials, Login, Token};
use job_status::About;
use serde::{Deserialize, Serialize};
use store::Uri;
use yarn_client::MASTER_TOKEN_KIND;
use yarn_client::proto::launch_context::{Acl, NamedResource, Variable};
use yarn_client::proto::{ContainerId, LaunchContext, LocalResource, Url, local_resource};

use crate::BoxError;

const SECRET_ALIAS: &str = "rdistcp.container";
/// The file name of the build for the other processor architecture. Its ending is what `uname -m` prints there.
pub const OTHER_EXECUTABLE: &str = if cfg!(target_arch = "aarch64") { "rdistcp-x86_64" } else { "rdistcp-aarch64" };

#[derive(Clone, Serialize, Deserialize)]
pub struct ContainerConfig {
    pub conf: Configuration,
    pub user: String,
    /// Admits its holder to the master's socket.
    pub key: [u8; 32],
    /// The job's directory.
    pub directory: Uri,
    /// The build for the client's processor architecture.
    pub executable: Executable,
    /// The build for the other architecture, with its name: the client's [`OTHER_EXECUTABLE`].
    pub other_executable: Option<(String, Executable)>,
    /// No client waits for the outcome, so the master removes the directory.
    pub is_detached: bool,
    /// A client may follow a detached job all the same, so it is given time to read the outcome.
    pub may_be_followed: bool,
    pub about: About,
    /// The user's directory in staging, which holds the job's record.
    pub user_directory: Uri,
    /// For workers: the master's `host:port`.
    pub master: Option<String>,
}

/// The program in the cache, as a NodeManager has to be told of it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Executable {
    pub uri: Uri,
    pub len: u64,
    pub modified: i64,
}

#[derive(Clone, Copy)]
pub enum Role {
    Master,
    Worker,
}

/// A container's configuration, with the user's tokens.
#[derive(Clone)]
pub struct Handoff {
    pub config: ContainerConfig,
    pub credentials: Credentials,
}

impl Handoff {
    /// What this container was launched with.
    pub(crate) fn receive() -> Result<(Self, ContainerId), BoxError> {
        let container = variable("CONTAINER_ID")?.parse()?;
        let credentials = Credentials::decode(&std::fs::read(variable("HADOOP_TOKEN_FILE_LOCATION")?)?)?;
        let config = credentials.secrets.get(SECRET_ALIAS).ok_or("this container was not launched by rdistcp")?;
        Ok((Handoff { config: serde_json::from_slice(config)?, credentials }, container))
    }

    pub(crate) fn login(&self) -> Login {
        Login::new(&self.config.user, &self.credentials, None)
    }

    pub(crate) fn master_token(&self) -> Result<Token, BoxError> {
        Ok(self.credentials.tokens_of_kind(MASTER_TOKEN_KIND).next().ok_or("the master has no AMRM token")?.clone())
    }

    pub fn launch_context(&self, role: Role, acls: Vec<Acl>) -> LaunchContext {
        let mut credentials = self.credentials.clone();
        credentials.tokens.retain(|_, token| token.kind != MASTER_TOKEN_KIND);
        let config = serde_json::to_vec(&self.config).expect("the configuration is plain data");
        credentials.secrets.insert(SECRET_ALIAS.into(), config);
        let role = match role {
            Role::Master => "master",
            Role::Worker => "worker",
        };
        let start = |program: &str| format!("exec ./{program} {role} 1><LOG_DIR>/stdout 2><LOG_DIR>/stderr");
        let named =
            |name: &str, program: &Executable| NamedResource { name: name.into(), resource: program.resource() };
        let (mut command, mut resources) = (start("rdistcp"), vec![named("rdistcp", &self.config.executable)]);
        if let Some((name, program)) = &self.config.other_executable {
            command = format!("test rdistcp-$(uname -m) = {name} && {}; {command}", start(name));
            resources.push(named(name, program));
        }
        LaunchContext {
            resources,
            credentials: credentials.encode(),
            // Each of glibc's arenas reserves 64 MiB, which YARN counts against the virtual-memory limit.
            environment: vec![Variable { name: "MALLOC_ARENA_MAX".into(), value: "4".into() }],
            command: vec![command],
            acls,
            renewal_settings: None,
        }
    }
}

impl Executable {
    fn resource(&self) -> LocalResource {
        let Uri { scheme, authority, path } = self.uri.clone();
        let with_port = authority.rsplit_once(':').and_then(|(host, port)| Some((host, port.parse().ok()?)));
        let (host, port) = with_port.unwrap_or((&authority, -1));
        LocalResource {
            url: Url { scheme, host: (!host.is_empty()).then(|| host.into()), port, file: path },
            size: self.len as i64,
            timestamp: self.modified,
            kind: local_resource::Kind::File.into(),
            visibility: local_resource::Visibility::Private.into(),
        }
    }
}

pub(crate) fn variable(name: &str) -> Result<String, BoxError> {
    std::env::var(name).map_err(|_| format!("{name} is not set; only YARN starts a master or a worker").into())
}
