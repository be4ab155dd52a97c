//! A request that can be sent many times.

use std::fmt::Display;

use bytes::Bytes;
use http::Method;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use store::{Error, Result};

use crate::write::RequestBody;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
const ESCAPED_IN_PATH: &AsciiSet = &ESCAPED.remove(b'/');

pub fn escape(text: &str) -> impl Display {
    utf8_percent_encode(text, ESCAPED)
}

/// Like [`escape`], but keeps slashes.
pub fn escape_path(text: &str) -> impl Display {
    utf8_percent_encode(text, ESCAPED_IN_PATH)
}

pub struct Request {
    /// The service's name for the request, for the log.
    pub(super) name: &'static str,
    /// The bucket and the key, for the log.
    pub(super) subject: String,
    pub(super) has_bare_404: bool,
    method: Method,
    url: String,
    headers: Vec<(String, String)>,
    body: Vec<Bytes>,
}

impl Request {
    pub fn new(name: &'static str, subject: String, method: Method, url: String) -> Self {
        Request { name, subject, has_bare_404: false, method, url, headers: Vec::new(), body: Vec::new() }
    }

    pub fn query(mut self, name: &str, value: &str) -> Self {
        let separator = if self.url.contains('?') { '&' } else { '?' };
        self.url += &format!("{separator}{name}={}", escape(value));
        self
    }

    /// Adds nothing for a value that is missing or empty.
    pub fn query_if(self, name: &str, value: Option<&str>) -> Self {
        match value.filter(|value| !value.is_empty()) {
            Some(value) => self.query(name, value),
            None => self,
        }
    }

    pub fn header(mut self, name: &str, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    pub fn headers<'a>(self, all: impl IntoIterator<Item = (&'a String, &'a String)>) -> Self {
        all.into_iter().fold(self, |request, (name, value)| request.header(name, value))
    }

    pub fn body(self, body: Vec<Bytes>) -> Self {
        Request { body, ..self }
    }

    /// For a request whose 404 comes without an error code. It counts as `NotFound`, which the caller has to confirm.
    pub fn with_bare_404(self) -> Self {
        Request { has_bare_404: true, ..self }
    }

    pub(super) fn build(&self) -> Result<http::Request<RequestBody>> {
        let mut request = http::Request::builder().method(&self.method).uri(&self.url);
        for (name, value) in &self.headers {
            request = request.header(name, value);
        }
        if matches!(self.method, Method::PUT | Method::POST | Method::PATCH) {
            request = request.header("content-length", self.body.iter().map(Bytes::len).sum::<usize>());
        }
        request.body(RequestBody::of(self.body.clone())).map_err(Error::refused)
    }
}
