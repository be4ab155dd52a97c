//! Hadoop's configuration: typed access to resolved settings, and a reader of `*-site.xml` files.
//!
//! Hadoop's own `*-default.xml` files are not modelled. Whoever reads a key holds its default.

mod addresses;
mod configuration;
mod error;
mod loader;
mod old_names;
mod patience;
mod site_file;
mod variables;
mod xml;

pub use addresses::{namenode_addresses, resource_manager_addresses, with_default_port};
pub use configuration::{Configuration, parse_size};
pub use error::{Error, Location};
pub use loader::Loader;
pub use patience::{FIRST_CONTACT_PATIENCE, PATIENCE_KEY, patience};
