//! Why one HTTP exchange failed.

use std::error::Error as _;
use std::time::Duration;

use reqwest::StatusCode;
use serde::Deserialize;
use store::{Error, ErrorKind};

#[derive(Debug)]
pub enum Failure {
    /// The request was never sent.
    Unsent(String),
    /// It may have taken effect.
    Unanswered(String),
    /// The server is not the active one, or is not ready. It did nothing.
    NotServing(String),
    /// The server wants a token, or a better one. It did nothing.
    Unauthenticated(String),
    /// Another try would end the same way, for a cause in the path or the request.
    Final(Error),
    /// The same for a cause in the server, which the error calls "it".
    OfServer(Error),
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
        let message = thrown.message.unwrap_or_else(|| thrown.exception.clone());
        let message = message.split("\n\tat ").next().unwrap_or_default().trim().replace('\n', " ");
        match thrown.exception.as_str() {
            "StandbyException" | "ObserverRetryOnActiveException" | "RetriableException" => {
                Failure::NotServing(message)
            }
            "InvalidToken" => Failure::Unauthenticated(message),
            "SecurityException" if message.contains("InvalidToken") => Failure::Unauthenticated(message),
            // Jersey's word for an operation or a parameter that the server does not know.
            "QueryParamException" => Failure::Final(Error::refused(message)),
            class => Failure::Final(Error::new(ErrorKind::of_exception(class, &message), message)),
        }
    }

    /// A reply that is not Hadoop's says nothing about the path, so even a 404 is not `NotFound`.
    fn from_status(status: StatusCode) -> Self {
        let answered = format!("it answered HTTP {status}");
        Failure::OfServer(match status.as_u16() {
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
            Failure::OfServer(error) => error.during(peer),
            Failure::Final(error) => error,
            Failure::Unauthenticated(cause) => Error::new(ErrorKind::PermissionDenied, format!("{peer}: {cause}")),
            Failure::Unsent(cause) => Error::new(ErrorKind::Disconnected, format!("{peer}: {cause}")),
            Failure::Unanswered(cause) | Failure::NotServing(cause) => Error::other(format!("{peer}: {cause}")),
        }
    }
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        // The outer layers only repeat the URL, which may carry a token.
        let error = error.without_url();
        let causes = std::iter::successors(error.source(), |&cause| cause.source());
        let cause = causes.last().map_or_else(|| error.to_string(), ToString::to_string);
        if let Some(error) = tls_trust::certificate_error(&cause) {
            Failure::OfServer(error)
        } else if error.is_builder() {
            Failure::OfServer(Error::refused(format!("it cannot be asked: {cause}")))
        } else if error.is_connect() {
            Failure::Unsent(cause)
        } else {
            Failure::Unanswered(cause)
        }
    }
}
