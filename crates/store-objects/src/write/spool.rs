//! Holds on disk the start of a request that is too large for memory, and whose length or MD5 has to be sent ahead.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use md5::{Digest, Md5};
use store::{Error, Result};
use tokio::sync::mpsc;
use tokio::task::spawn_blocking;
use tracing::warn;

use super::RequestBody;

const PIECE_BYTES: u64 = 1 << 20;
const PIECES_AHEAD: usize = 4;

pub struct Spool {
    /// The file has no name, so that no kill leaves it behind.
    file: Arc<File>,
    len: u64,
    /// Computed before the bytes go to disk, so that the store notices what the disk damages.
    md5: Md5,
}

impl Spool {
    pub async fn extend(spool: Option<Spool>, pieces: Vec<Bytes>) -> Result<Spool> {
        let write = move || {
            let mut spool = match spool {
                Some(spool) => spool,
                None => Spool { file: tempfile::tempfile_in(directory())?.into(), len: 0, md5: Md5::new() },
            };
            for piece in pieces {
                spool.md5.update(&piece);
                spool.file.as_ref().write_all(&piece)?;
                spool.len += piece.len() as u64;
            }
            Ok::<_, io::Error>(spool)
        };
        let written = spawn_blocking(write).await.map_err(Error::other)?;
        written.map_err(|error| Error::other(format!("cannot hold it in {}: {error}", directory().display())))
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    pub fn md5(&self) -> Md5 {
        self.md5.clone()
    }

    /// A body of the spooled bytes and then `rest`. `total` is the length of both.
    pub fn followed_by(&self, rest: Vec<Bytes>, total: u64) -> RequestBody {
        let ((sender, pieces), file, len) = (mpsc::channel(PIECES_AHEAD), self.file.clone(), self.len);
        spawn_blocking(move || {
            let read = |offset: u64| {
                let mut piece = vec![0; PIECE_BYTES.min(len - offset) as usize];
                file.read_exact_at(&mut piece, offset).map(|()| Bytes::from(piece))
            };
            let mut all = (0..len).step_by(PIECE_BYTES as usize).map(read).chain(rest.into_iter().map(Ok));
            all.try_for_each(|piece| {
                let piece = piece.inspect_err(|error| warn!("cannot read an upload back from disk: {error}"));
                sender.blocking_send(piece.ok()?).ok()
            })
        });
        RequestBody::fed_by(pieces, total)
    }
}

/// A container has directories of its own, on the disks that are meant for this.
fn directory() -> PathBuf {
    let of_yarn = std::env::var("LOCAL_DIRS").ok();
    let first = of_yarn.as_deref().and_then(|all| all.split(',').find(|directory| !directory.is_empty()));
    first.map_or_else(std::env::temp_dir, PathBuf::from)
}
