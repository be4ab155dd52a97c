use store::{Error, ErrorKind};

/// Sorts a NameNode's failures by what a caller can do about them.
pub fn from_rpc(error: hadoop_rpc::Error) -> Error {
    let kind = match &error {
        hadoop_rpc::Error::Unreachable { .. } | hadoop_rpc::Error::Protocol { .. } => ErrorKind::Unreachable,
        hadoop_rpc::Error::Remote { class, message } => ErrorKind::of_exception(class, message),
    };
    Error::new(kind, error)
}

/// Only a raw path reaches the stored bytes of an encrypted file.
pub fn is_raw(path: &str) -> bool {
    path.starts_with("/.reserved/raw/")
}

/// For erasure-coded files.
pub fn refuse_encrypted(path: &str, is_encrypted: bool) -> store::Result<()> {
    if is_encrypted && !is_raw(path) { Err(encrypted()) } else { Ok(()) }
}

pub(crate) fn encrypted() -> Error {
    Error::refused("it is both erasure coded and encrypted; copy such files through /.reserved/raw or WebHDFS")
}
