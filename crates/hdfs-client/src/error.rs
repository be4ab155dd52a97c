use store::{Error, ErrorKind};

/// Sorts a NameNode's failures by what a caller can do about them.
pub fn from_rpc(error: hadoop_rpc::Error) -> Error {
    let kind = match &error {
        hadoop_rpc::Error::Unreachable { .. } | hadoop_rpc::Error::Protocol { .. } => ErrorKind::Unreachable,
        hadoop_rpc::Error::Remote { class, message } => match class.as_str() {
            "FileNotFoundException" => ErrorKind::NotFound,
            "FileAlreadyExistsException" => ErrorKind::AlreadyExists,
            "ParentNotDirectoryException" => ErrorKind::NotADirectory,
            // The permission checker reports a file among the ancestors under its own class.
            "AccessControlException" if message.contains("is not a directory") => ErrorKind::NotADirectory,
            "AccessControlException" | "AuthorizationException" | "SnapshotAccessControlException" | "InvalidToken" => {
                ErrorKind::PermissionDenied
            }
            "DSQuotaExceededException" | "NSQuotaExceededException" | "QuotaByStorageTypeExceededException" => {
                ErrorKind::Full
            }
            "AlreadyBeingCreatedException" | "RecoveryInProgressException" => ErrorKind::Open,
            "HadoopIllegalArgumentException"
            | "IllegalArgumentException"
            | "InvalidPathException"
            | "UnsupportedOperationException"
            | "RpcNoSuchMethodException"
            | "AclException"
            | "PathComponentTooLongException"
            | "MaxDirectoryItemsExceededException" => ErrorKind::Refused,
            _ => ErrorKind::Other,
        },
    };
    Error::new(kind, error)
}

pub fn encrypted() -> Error {
    Error::refused("it is in an encryption zone, which this release copies only through /.reserved/raw")
}
