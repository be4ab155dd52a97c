//! One operation, and its URL.

use std::fmt::Display;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use reqwest::{Method, Url};
use store::{Error, Result};

const PREFIX: &str = "/webhdfs/v1";
/// Servers differ on what `+` and `;` mean, so all that could mean anything is escaped.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_');

#[derive(Clone)]
pub struct Request {
    pub method: Method,
    pub op: &'static str,
    path: String,
    query: String,
}

impl Request {
    pub fn new(method: Method, op: &'static str, path: &str) -> Self {
        Request {
            method,
            op,
            path: format!("{PREFIX}{}", utf8_percent_encode(path, ESCAPED)),
            query: format!("op={op}"),
        }
    }

    pub fn get(op: &'static str, path: &str) -> Self {
        Self::new(Method::GET, op, path)
    }

    pub fn put(op: &'static str, path: &str) -> Self {
        Self::new(Method::PUT, op, path)
    }

    pub fn with(mut self, name: &str, value: impl Display) -> Self {
        self.query += &format!("&{name}={}", utf8_percent_encode(&value.to_string(), ESCAPED));
        self
    }

    pub fn with_some(self, name: &str, value: Option<impl Display>) -> Self {
        value.into_iter().fold(self, |request, value| request.with(name, value))
    }

    /// This request for the ciphertext of an encrypted file.
    pub fn raw(&self) -> Self {
        Request { path: self.path.replacen(PREFIX, &format!("{PREFIX}/.reserved/raw"), 1), ..self.clone() }
    }

    /// The operation and its path, for the log. The query may hold a token.
    pub fn describe(&self) -> String {
        format!("{} {}", self.op, percent_decode_str(&self.path[PREFIX.len()..]).decode_utf8_lossy())
    }

    /// Whether it may be sent again when its answer is lost.
    pub fn is_repeatable(&self) -> bool {
        !matches!(self.op, "RENAME" | "CONCAT")
    }

    pub fn url(&self, origin: &str) -> Result<Url> {
        let url = Url::parse(&format!("{origin}{}?{}", self.path, self.query));
        url.map_err(|error| Error::refused(format!("{origin} is not an address: {error}")))
    }

    /// Where a redirect leads. Our own path is kept, since a NameNode composes its accents and unescapes `+`.
    pub fn follow(&self, from: &Url, location: &str) -> Result<Url> {
        let mut url = from.join(location).map_err(|error| Error::other(format!("a redirect is malformed: {error}")))?;
        if url.path().starts_with(PREFIX) {
            url.set_path(&self.path);
        }
        Ok(url)
    }
}
