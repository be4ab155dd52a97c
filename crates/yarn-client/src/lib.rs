//! YARN's three protocols: client to ResourceManager, and master to ResourceManager and NodeManager.

mod application;
mod diagnostics;
mod ids;
mod master;
mod node;
mod resource_manager;

pub use application::ApplicationClient;
pub use diagnostics::summary;
pub use master::{MASTER_TOKEN_KIND, MasterClient};
pub use node::start_container;

/// The messages, as they are on the wire.
pub mod proto {
    include!(concat!(env!("OUT_DIR"), "/yarn.rs"));
}
