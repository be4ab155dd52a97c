//! Hadoop's exceptions, which are the same over RPC and over HTTP.

use crate::ErrorKind;

impl ErrorKind {
    /// Classifies a server's exception by what a caller can do about it. `class` is the name without its package.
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
            "IOException" if finds_no_room(message) => ErrorKind::Full,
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

/// DataNodes run, but none takes a block. Each open file counts as a whole block against their space, however small.
fn finds_no_room(message: &str) -> bool {
    let is_unplaced = ["could only be written to", "could only be replicated to"].iter().any(|t| message.contains(t));
    is_unplaced && !message.contains("There are 0 datanode(s) running")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_that_running_datanodes_do_not_take_means_that_they_are_full() {
        let kind = |failure: &str, running: u32| {
            let message =
                format!("File /f could only be {failure}. There are {running} datanode(s) running and 0 node(s)");
            ErrorKind::of_exception("IOException", &message)
        };
        assert_eq!(kind("written to 0 of the 1 minReplication nodes", 10), ErrorKind::Full);
        assert_eq!(kind("replicated to 0 nodes instead of minReplication (=1)", 3), ErrorKind::Full);
        assert_eq!(kind("written to 0 of the 1 minReplication nodes", 0), ErrorKind::Other);
    }
}
