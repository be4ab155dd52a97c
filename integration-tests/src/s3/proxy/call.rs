//! What a request asks of S3.

use std::collections::BTreeMap;

use crate::http::{self, Request, header, query};
use crate::s3::DOMAIN;
use crate::s3::signature::Authorization;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Operation {
    List,
    Head,
    Get,
    Put,
    Copy,
    Delete,
    DeleteMany,
    CreateUpload,
    UploadPart,
    CopyPart,
    ListParts,
    CompleteUpload,
    AbortUpload,
    ListUploads,
}

/// One request, as the client sent it.
#[derive(Clone, Debug)]
pub struct Call {
    pub operation: Operation,
    pub bucket: String,
    pub key: String,
    pub query: BTreeMap<String, String>,
    /// By lower-case name.
    pub headers: BTreeMap<String, String>,
    pub is_virtual_hosted: bool,
    /// Empty unless the request is signed for S3.
    pub access_key: String,
}

impl Call {
    pub(super) fn of(request: &Request) -> Self {
        let host = header(request.headers(), "host").unwrap_or("");
        let hosted = host.split_once(&format!(".{DOMAIN}")).map(|(bucket, _)| bucket);
        let path = request.uri().path().strip_prefix('/').unwrap_or("");
        let (bucket, key) = hosted.map(|bucket| (bucket, path)).or(path.split_once('/')).unwrap_or((path, ""));
        let (query, copies) = (query(request), request.headers().contains_key("x-amz-copy-source"));
        let in_upload = query.contains_key("uploadId");
        let operation = match request.method().as_str() {
            "HEAD" => Operation::Head,
            "GET" if query.contains_key("uploads") => Operation::ListUploads,
            "GET" if in_upload => Operation::ListParts,
            "GET" if key.is_empty() => Operation::List,
            "GET" => Operation::Get,
            "PUT" if in_upload && copies => Operation::CopyPart,
            "PUT" if in_upload => Operation::UploadPart,
            "PUT" if copies => Operation::Copy,
            "PUT" => Operation::Put,
            "POST" if in_upload => Operation::CompleteUpload,
            "POST" if query.contains_key("uploads") => Operation::CreateUpload,
            "POST" => Operation::DeleteMany,
            _ if in_upload => Operation::AbortUpload,
            _ => Operation::Delete,
        };
        Self {
            operation,
            bucket: bucket.into(),
            key: http::unescape(key),
            query,
            headers: http::header_texts(request.headers()),
            is_virtual_hosted: hosted.is_some(),
            access_key: Authorization::of(request)
                .map(|authorization| authorization.access_key.into())
                .unwrap_or_default(),
        }
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(String::as_str)
    }

    pub fn parameter(&self, name: &str) -> Option<&str> {
        self.query.get(name).map(String::as_str)
    }

    /// Whether it decides an object's class, encryption and ACL.
    pub fn creates_object(&self) -> bool {
        matches!(self.operation, Operation::Put | Operation::Copy | Operation::CreateUpload)
    }
}
