//! The job on YARN: what is staged for it, its master and workers, and how they and the client talk.

mod briefing;
mod containers;
mod master;
mod server;
mod settings;
mod staging;
mod status;
mod wire;
mod worker;

use std::sync::Arc;

use hadoop_conf::Configuration;
use hadoop_rpc::Login;
use store::Stores;

pub use briefing::{Briefing, Executable, Handoff, Role};
pub use master::run_master;
pub use settings::YarnSettings;
pub use staging::{Staging, UserArea};
pub use status::StatusSettings;
pub use wire::Watcher;
pub use worker::run_worker;

/// Builds the back ends from the job's configuration, its user, and a name for audit logs.
pub type OpenStores = fn(&Configuration, Login, &str) -> Arc<dyn Stores>;

type Failure = Box<dyn std::error::Error + Send + Sync>;
