//! The program that containers run, cached in the user's staging directory.

use engine::model::names::random_tag;
use engine::state::JobArea;
use hadoop_conf::Configuration;
use sha2::{Digest, Sha256};
use store::{Error, ErrorKind, Kind, Location, NewFile, Redundancy, Result};

use crate::Executable;

/// Uploads the program unless this user has done so before. The file is never touched again: nodes cache it by time.
pub async fn cache_executable(
    user_directory: &Location,
    user: &str,
    conf: &Configuration,
    program: Vec<u8>,
) -> Result<Executable> {
    // The cached program runs as the user, so its directory is protected like the jobs' directories.
    let cache = JobArea { root: user_directory.join(".rdistcp"), user: user.into() };
    let file = cache.root.join(&format!("rdistcp-{}", hex::encode(&Sha256::digest(&program)[..16])));
    let upload = async {
        cache.secure().await?;
        if let Some(status) = file.stat().await? {
            return Ok(status);
        }
        let replication = Some(conf.parse("mapreduce.client.submit.file.replication")?.unwrap_or(10));
        let new_file =
            NewFile { replication, redundancy: Redundancy::Replicated, mode: Some(0o644), ..NewFile::default() };
        match put(&file, &new_file, program).await {
            Err(error) if error.kind != ErrorKind::AlreadyExists => Err(error),
            _ => file.stat().await?.ok_or_else(Error::not_found),
        }
    };
    let status = file.cannot("upload the executable to", upload.await)?;
    if status.owner != user {
        return Err(Error::refused(format!("{file} belongs to {}, not to {user}", status.owner)));
    }
    Ok(Executable { uri: file.uri, len: status.len, modified: status.modified })
}

/// The name appears only when the file is whole.
async fn put(file: &Location, new_file: &NewFile, content: Vec<u8>) -> Result<()> {
    let temporary = file.parent().join(&format!("{}.{}.tmp", file.uri.name(), random_tag()));
    let written = async {
        store::write_all(&*temporary.store, temporary.path(), new_file, content.into()).await?;
        temporary.rename(file, false).await
    };
    let written = written.await;
    if written.is_err() {
        temporary.delete(Kind::File).await.ok();
    }
    written
}
