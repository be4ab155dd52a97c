//! The fields of a delegation token's identifier, and a token's text form.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use hadoop_io::writable::{read_text, read_vlong, write_blob, write_text};

use crate::Token;

pub const HDFS_TOKEN_KIND: &str = "HDFS_DELEGATION_TOKEN";
pub const WEBHDFS_TOKEN_KIND: &str = "WEBHDFS delegation";
pub const SWEBHDFS_TOKEN_KIND: &str = "SWEBHDFS delegation";
pub const KMS_TOKEN_KIND: &str = "kms-dt";

pub struct Delegation {
    /// A Kerberos principal or a short name.
    pub owner: String,
    /// Empty if nobody may renew the token.
    pub renewer: String,
    /// Epoch milliseconds. No renewal goes past it.
    pub ends_at: i64,
}

impl Token {
    /// `None` unless it is a file system's or a key server's token.
    pub fn delegation(&self) -> Option<Delegation> {
        let kinds = [HDFS_TOKEN_KIND, WEBHDFS_TOKEN_KIND, SWEBHDFS_TOKEN_KIND, KMS_TOKEN_KIND];
        let input = &mut self.identifier.strip_prefix(&[0]).filter(|_| kinds.contains(&self.kind.as_str()))?;
        let (owner, renewer, _real_user) = (read_text(input).ok()?, read_text(input).ok()?, read_text(input).ok()?);
        let (_issued_at, ends_at) = (read_vlong(input).ok()?, read_vlong(input).ok()?);
        Some(Delegation { owner, renewer, ends_at })
    }

    /// The form that HTTP servers take. It holds the password, so it must not be logged.
    pub fn to_url_text(&self) -> String {
        let mut bytes = Vec::new();
        self.write(&mut bytes);
        URL_SAFE_NO_PAD.encode(bytes)
    }

    pub(crate) fn write(&self, out: &mut Vec<u8>) {
        write_blob(out, &self.identifier);
        write_blob(out, &self.password);
        write_text(out, &self.kind);
        write_text(out, &self.service);
    }
}
