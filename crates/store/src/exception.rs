//! Hadoop's exceptions, which are the same over RPC and over HTTP.

use crate::ErrorKind;

impl ErrorKind {
    /// Sorts a server's failure by what a caller can do about it. `class` has no package.
    pub fn of_exception(class: &str, message: &str) -> Self {
        match class {
            "FileNotFoundException" => ErrorKind::NotFound,
            "FileAlreadyExistsException" => ErrorKind::AlreadyExists,
            // A rename between a file and a directory.
            "IOException" if message.ends_with("must both be directories") => ErrorKind::AlreadyExists,
            "ParentNotDirectoryException" => ErrorKind::NotADirectory,
            // The permission checker reports a file among the ancestors under its own class.
            "AccessControlException" if message.contains("is not a directory") => ErrorKind::NotADirectory,
            "AccessControlException"
            | "AuthorizationException"
            | "SecurityException"
            | "SnapshotAccessControlException"
            | "InvalidToken" => ErrorKind::PermissionDenied,
            "DSQuotaExceededException" | "NSQuotaExceededException" | "QuotaByStorageTypeExceededException" => {
                ErrorKind::Full
            }
            "AlreadyBeingCreatedException" | "RecoveryInProgressException" => ErrorKind::Open,
            "ChecksumException" => ErrorKind::Corrupt,
            "HadoopIllegalArgumentException"
            | "IllegalArgumentException"
            | "InvalidPathException"
            | "UnsupportedOperationException"
            | "RpcNoSuchMethodException"
            | "AclException"
            | "PathComponentTooLongException"
            | "MaxDirectoryItemsExceededException" => ErrorKind::Refused,
            _ => ErrorKind::Other,
        }
    }
}
