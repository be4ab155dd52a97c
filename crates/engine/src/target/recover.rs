//! Finds out how far lost workers had got, and closes or removes what they left open.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, TryStreamExt, stream};
use store::{ErrorKind, Location, Result, Status, Uri};

use super::{CALLS_AT_ONCE, Cleanup};
use crate::model::stall::open_with_stall_limit;
use crate::model::{Claim, Event, OpenUpload, Opened, Output, Proof, Unsettled, Version, starts_with};

impl Cleanup {
    /// The workers' temporary files must have been swept. Returns events for the journal, and the bytes kept in
    /// uploads.
    pub async fn settle(&self, work_path: &Uri, unsettled: Unsettled, keeps_parts: bool) -> Result<(Vec<Event>, u64)> {
        let Unsettled { opened, uploads, outputs, mut other_uploads } = unsettled;
        let (mut events, mut kept) = (Vec::new(), 0);
        for (upload, bytes) in all(uploads.iter().map(|upload| self.settle_upload(upload, keeps_parts))).await? {
            kept += bytes;
            match bytes {
                0 => events.push(Event::UploadEnded(upload.id.clone())),
                _ => other_uploads.push(upload.id.clone()),
            }
        }
        self.abort_orphan_uploads(&opened, &other_uploads).await?;
        events.extend(
            all(opened.iter().map(|opened| self.settle_opened(opened, keeps_parts))).await?.into_iter().flatten(),
        );
        events.extend(self.find_published(work_path, outputs).await?);
        Ok((events, kept))
    }

    /// What [`Cleanup::settle`] would learn, without changing anything. A partial file is claimed at its present
    /// length.
    pub async fn preview_settle(&self, work_path: &Uri, unsettled: Unsettled) -> Result<Vec<Event>> {
        let claim = async |opened: &Opened| {
            let Some((file, status)) = self.file_in_place(opened).await? else { return Ok(None) };
            let is_ours = opened.is_append || is_written_by(opened, &file, &status, file.is_open().await?).await?;
            Ok(is_ours.then(|| Claim::new(&opened.key, status.len)))
        };
        let claims = all(unsettled.opened.iter().map(claim)).await?.into_iter().flatten().collect();
        let mut events = self.find_published(work_path, unsettled.outputs).await?;
        events.push(Event::Claimed(claims));
        Ok(events)
    }

    async fn find_published(&self, work_path: &Uri, outputs: Vec<Output>) -> Result<Vec<Event>> {
        let found = async |output: &Output| holds(&self.stores.locate(&work_path.join(&output.key))?, output).await;
        let (verdicts, mut events) = (all(outputs.iter().map(found)).await?, Vec::new());
        // Of several tries with equal bytes, only the last counts.
        let published = outputs.into_iter().zip(verdicts).filter(|(_, len)| len.is_some());
        for (key, output) in published.map(|(output, _)| (output.key.clone(), output)).collect::<BTreeMap<_, _>>() {
            let published = Event::Published { id: output.id, key, proof: Some(Proof::Checksum) };
            events.extend([Event::Publishing(output), published]);
        }
        Ok(events)
    }

    async fn file_in_place(&self, opened: &Opened) -> Result<Option<(Location, Status)>> {
        let file = self.stores.locate(&opened.destination)?;
        let status = if file.is_object() { None } else { file.stat().await? };
        Ok(status.filter(|status| !status.is_directory).map(|status| (file, status)))
    }

    async fn settle_upload<'a>(&self, upload: &'a OpenUpload, keeps_parts: bool) -> Result<(&'a OpenUpload, u64)> {
        let object = self.stores.locate(&upload.destination)?;
        let parts = match upload.resumable.as_ref().filter(|_| keeps_parts) {
            Some((_, resumable)) => object.multipart()?.parts(object.path(), resumable).await,
            None => Ok(Vec::new()),
        };
        let bytes = match parts {
            Err(error) if matches!(error.kind, ErrorKind::NotFound | ErrorKind::PermissionDenied) => 0,
            parts => object.cannot("look at the upload of", parts)?.iter().map(|part| part.end - part.start).sum(),
        };
        if bytes == 0 {
            abort(&object, &upload.id).await?;
        }
        Ok((upload, bytes))
    }

    /// A crash can come between an upload's start and its event, so the store is asked for uploads to the open files.
    async fn abort_orphan_uploads(&self, opened: &[Opened], spared: &[String]) -> Result<()> {
        let objects: BTreeSet<&Uri> = opened.iter().map(|opened| &opened.destination).collect();
        for directory in objects.iter().map(|object| object.parent()).collect::<BTreeSet<_>>() {
            let directory = self.stores.locate(&directory)?;
            let Some(multipart) = directory.store.multipart() else { continue };
            let pending = match multipart.pending(directory.path()).await {
                // Many stores and policies refuse the question.
                Err(error) if !error.is_worth_retrying() && error.kind != ErrorKind::Unreachable => Vec::new(),
                pending => directory.cannot("list the unfinished uploads below", pending)?,
            };
            for (path, id) in pending.iter().filter(|(_, id)| !spared.contains(id)) {
                let object = directory.join(path.strip_prefix(directory.path()).unwrap_or(path));
                if objects.contains(&object.uri) {
                    abort(&object, id).await?;
                }
            }
        }
        Ok(())
    }

    /// Settles a file that was written in place. An append is closed. A partial copy loses its name, and so does a
    /// whole one that may be damaged unnoticed. Any other is claimed, and compared later.
    pub(super) async fn settle_opened(&self, opened: &Opened, keeps_parts: bool) -> Result<Vec<Event>> {
        let mut events = vec![Event::Closed(opened.id)];
        let Some((file, status)) = self.file_in_place(opened).await? else { return Ok(events) };
        let is_open = file.is_open().await?;
        if opened.is_append {
            if is_open {
                file.force_close().await?;
            }
        } else if !is_written_by(opened, &file, &status, is_open).await? {
            tracing::info!("{file} stays, since it is not the file that the job began");
        } else if status.len < opened.len || is_open || may_be_damaged(&file) {
            self.keep_or_delete(&file, &status, opened.tag.as_deref().filter(|_| keeps_parts)).await?;
            events.push(Event::Dirty(file.uri.parent()));
        } else {
            events.push(Event::Claimed(vec![Claim::new(&opened.key, opened.len)]));
        }
        Ok(events)
    }
}

fn may_be_damaged(file: &Location) -> bool {
    let store = file.store.properties();
    !store.checksums || store.unchecked_reads
}

async fn is_written_by(opened: &Opened, file: &Location, status: &Status, is_open: bool) -> Result<bool> {
    let has_other_inode = opened.made.is_some_and(|id| id != status.id);
    if has_other_inode || status.len > opened.len || opened.old.as_ref() == Some(&Version::of(status)) {
        return Ok(false);
    }
    // An open file cannot be read to check its head, and forcing it closed would do as much harm as deleting it.
    if is_open {
        return Ok(true);
    }
    // A local file system gives a freed inode to the next file, so the number alone proves nothing.
    let Some(head) = opened.head.as_ref().filter(|_| status.len > 0) else { return Ok(status.len == 0) };
    let (mut reader, mut start) = (open_with_stall_limit(file, status, 0..head.0.min(status.len)).await?, Vec::new());
    while let Some(packet) = file.cannot("read back", reader.next().await)? {
        start.extend_from_slice(&packet.data);
    }
    Ok(head.is_start_of(&start))
}

pub async fn abort_all_uploads(directory: &Location) -> Result<()> {
    let Some(multipart) = directory.store.multipart() else { return Ok(()) };
    let pending = directory.cannot("list the unfinished uploads below", multipart.pending(directory.path()).await)?;
    let aborts = pending
        .iter()
        .map(|(path, id)| async { directory.cannot("abort an upload below", multipart.abort(path, id).await) });
    all(aborts).await.map(drop)
}

async fn all<T>(steps: impl Iterator<Item = impl Future<Output = Result<T>>>) -> Result<Vec<T>> {
    stream::iter(steps.collect::<Vec<_>>()).buffered(CALLS_AT_ONCE).try_collect().await
}

async fn abort(object: &Location, id: &str) -> Result<()> {
    object.cannot("abort the unfinished upload of", object.multipart()?.abort(object.path(), id).await)
}

/// The file's length if it is this merged output, or starts with it and has been extended.
pub async fn holds(file: &Location, output: &Output) -> Result<Option<u64>> {
    let fits = |len: u64| len == output.len || len > output.len && output.is_part;
    let Some(status) = file.stat().await?.filter(|status| !status.is_directory && fits(status.len)) else {
        return Ok(None);
    };
    Ok(starts_with(file, &status, output.len, output.crc32c).await?.then_some(status.len))
}
