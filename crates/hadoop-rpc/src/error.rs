use crate::rpc::ReplyHeader;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The server threw. `class` has no package, and `message` no stack trace.
    #[error("{message}")]
    Remote { class: String, message: String },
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
            Error::Remote { class, .. } => class,
            _ => "",
        }
    }
}

/// Why one try of a call failed.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error("{class}: {message}")]
    Remote { class: String, message: String },
    #[error("{0}")]
    Network(String),
    #[error("{0}")]
    Protocol(String),
    #[error("the server demands Kerberos or a token, and we have neither")]
    NoCredential,
}

impl Failure {
    pub fn is_from_standby(&self) -> bool {
        let Failure::Remote { class, .. } = self else { return false };
        matches!(class.as_str(), "StandbyException" | "ObserverRetryOnActiveException")
    }

    pub fn from_reply(header: &ReplyHeader) -> Self {
        let class = header.exception_class().rsplit(['.', '$']).next().unwrap_or_default().to_owned();
        let before_trace = header.error_message().split("\n\tat ").next().unwrap_or_default();
        let message = match before_trace.trim() {
            "" => class.clone(),
            text => text.replace('\n', " "),
        };
        match message.starts_with("SIMPLE authentication is not enabled") {
            true => Failure::NoCredential,
            false => Failure::Remote { class, message },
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
