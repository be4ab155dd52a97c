//! Why one HTTP exchange failed.

use std::time::Duration;

use hadoop_rpc::RemoteException;
use reqwest::StatusCode;
use serde::Deserialize;
use store::{Error, ErrorKind};

#[derive(Debug)]
pub enum Failure {
    /// The request was never sent.
    Unsent(String),
    /// No reply came, so the request may have taken effect.
    Unanswered(String),
    /// The server is not the active one, or is not ready. It did nothing.
    NotServing(String),
    /// The server wants a token, or a better one. It did nothing.
    Unauthenticated(String),
    /// Another try would end the same way, for a cause in the path or the request.
    Final(Error),
    /// Like `Final`, for a cause in the server. The message calls it "it", and [`Failure::at`] adds its name.
    BadServer(Error),
}

impl Failure {
    pub fn silent(limit: Duration) -> Self {
        Failure::Unanswered(format!("no progress for {} s", limit.as_secs()))
    }

    pub fn from_reply(status: StatusCode, body: &[u8]) -> Self {
        #[derive(Deserialize)]
        struct Reply {
            #[serde(rename = "RemoteException")]
            thrown: Thrown,
        }
        #[derive(Deserialize)]
        struct Thrown {
            exception: String,
            message: Option<String>,
        }

        let Ok(Reply { thrown }) = serde_json::from_slice(body) else { return Self::from_status(status) };
        let thrown = RemoteException::new(&thrown.exception, &thrown.message.unwrap_or_default());
        let message = thrown.message.clone();
        match thrown.class.as_str() {
            _ if thrown.is_from_standby() => Failure::NotServing(message),
            _ if thrown.is_invalid_token() => Failure::Unauthenticated(message),
            "RetriableException" => Failure::NotServing(message),
            "SecurityException" if message.contains("InvalidToken") => Failure::Unauthenticated(message),
            // Jersey's word for an operation or a parameter that the server does not know.
            "QueryParamException" => Failure::Final(Error::refused(message)),
            class => Failure::Final(Error::new(ErrorKind::of_exception(class, &message), message)),
        }
    }

    /// A reply that is not Hadoop's says nothing about the path, so even a 404 is not `NotFound`.
    fn from_status(status: StatusCode) -> Self {
        let answered = format!("it answered HTTP {status}");
        Failure::BadServer(match status.as_u16() {
            502 | 504 => return Failure::Unanswered(answered),
            503 => return Failure::NotServing(answered),
            401 => return Failure::Unauthenticated(answered),
            403 => Error::new(ErrorKind::PermissionDenied, answered),
            500.. => Error::other(answered),
            _ => Error::refused(format!("{answered}, which is not WebHDFS; check the scheme and the port")),
        })
    }

    /// Names the peer, unless the failure is about the path.
    pub fn at(self, peer: &str) -> Error {
        match self {
            Failure::BadServer(error) => error.during(peer),
            Failure::Final(error) => error,
            Failure::Unauthenticated(cause) => Error::new(ErrorKind::PermissionDenied, format!("{peer}: {cause}")),
            Failure::Unsent(cause) => Error::new(ErrorKind::Disconnected, format!("{peer}: {cause}")),
            Failure::Unanswered(cause) | Failure::NotServing(cause) => Error::other(format!("{peer}: {cause}")),
        }
    }
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        let (is_builder, is_connect) = (error.is_builder(), error.is_connect());
        let cause = tls_trust::innermost_cause(error);
        if let Some(error) = tls_trust::certificate_error(&cause) {
            Failure::BadServer(error)
        } else if is_builder {
            Failure::BadServer(Error::refused(format!("it cannot be asked: {cause}")))
        } else if is_connect {
            Failure::Unsent(cause)
        } else {
            Failure::Unanswered(cause)
        }
    }
}
