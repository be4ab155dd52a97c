//! Hadoop's IPC as a client: framing, token authentication, retries and failover.

mod backoff;
mod channel;
mod client;
mod connection;
mod connector;
mod credentials;
mod delegation;
mod error;
mod exception;
mod frame;
#[cfg(test)]
mod fuzz;
mod handshake;
mod login;
pub mod sasl;
mod service;
mod window;

pub use backoff::Backoff;
pub use client::Client;
pub use credentials::Credentials;
pub use delegation::{Delegation, HDFS_TOKEN_KIND, KMS_TOKEN_KIND, SWEBHDFS_TOKEN_KIND, WEBHDFS_TOKEN_KIND};
pub use error::Error;
pub use exception::RemoteException;
pub use handshake::{Identity, Security};
pub use login::{Issuer, Login, TokenSelector, TokenSlot, lapsed_token};
pub use service::Service;
pub use token::Token;

mod rpc {
    include!(concat!(env!("OUT_DIR"), "/rpc.rs"));
}

mod token {
    include!(concat!(env!("OUT_DIR"), "/token.rs"));

    impl std::fmt::Debug for Token {
        fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            write!(f, "{} token for {:?}", self.kind, self.service)
        }
    }
}

/// Bytes from the operating system's secure generator.
pub fn random_bytes<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the system has a random number generator");
    bytes
}
