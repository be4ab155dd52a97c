use crate::RemoteException;
use crate::rpc::ReplyHeader;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("{}", .0.message)]
    Remote(RemoteException),
    /// No server of the service gave an answer in time.
    #[error("cannot reach the {peer}: {cause}")]
    Unreachable { peer: String, cause: String },
    /// The two sides cannot talk, and trying again will not help.
    #[error("cannot talk to the {peer}: {cause}")]
    Protocol { peer: String, cause: String },
}

impl Error {
    /// The name of the Java exception, if the server threw one.
    pub fn class(&self) -> &str {
        match self {
            Error::Remote(thrown) => &thrown.class,
            _ => "",
        }
    }
}

/// Why one try of a call failed.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error("{}: {}", .0.class, .0.message)]
    Remote(RemoteException),
    #[error("{0}")]
    Network(String),
    #[error("{0}")]
    Protocol(String),
    #[error("the server demands Kerberos or a token, and we have neither")]
    NoCredential,
}

impl Failure {
    pub fn from_reply(header: &ReplyHeader) -> Self {
        match RemoteException::new(header.exception_class(), header.error_message()) {
            thrown if thrown.message.starts_with("SIMPLE authentication is not enabled") => Failure::NoCredential,
            thrown => Failure::Remote(thrown),
        }
    }
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        match error.kind() {
            std::io::ErrorKind::UnexpectedEof => Failure::Network("the server closed the connection".into()),
            _ => Failure::Network(error.to_string()),
        }
    }
}

impl From<prost::DecodeError> for Failure {
    fn from(error: prost::DecodeError) -> Self {
        Failure::Protocol(error.to_string())
    }
}
