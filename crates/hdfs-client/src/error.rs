use store::{Error, ErrorKind};

/// Sorts a NameNode's failures by what a caller can do about them.
pub fn from_rpc(error: hadoop_rpc::Error) -> Error {
    let kind = match &error {
        hadoop_rpc::Error::Unreachable { .. } | hadoop_rpc::Error::Protocol { .. } => ErrorKind::Unreachable,
        hadoop_rpc::Error::Remote(thrown) => ErrorKind::of_exception(&thrown.class, &thrown.message),
    };
    Error { is_shut_out: matches!(error, hadoop_rpc::Error::Protocol { .. }), ..Error::new(kind, error) }
}
