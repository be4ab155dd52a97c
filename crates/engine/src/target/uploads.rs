//! Objects that several workers upload in parts, or that the server copies by itself.

use std::ops::Range;

use store::{Checksum, Content, Location, Original, Result, Status, Upload, Writer};

use super::{NewCopy, Target, sidecars};
use crate::model::{CopyError, Event, MasterLink, OpenUpload, StoredAttributes};

/// Every server copies an object of up to this length in one request.
const SINGLE_COPY_BYTES: u64 = 1 << 30;

impl Target {
    /// Begins an upload in parts, and saves it in the journal. `None` if the file goes in one piece.
    pub async fn begin_upload(
        &self,
        link: &MasterLink,
        file: &NewCopy<'_>,
        content: Content<'_>,
    ) -> Result<Option<Upload>, CopyError> {
        let (destination, opened) = (file.destination, self.announce(link, file, None).await?);
        let begun = destination.multipart()?.begin(destination.path(), file.len, content).await;
        let begun = destination.cannot("create", begun)?;
        if let Some(upload) = &begun {
            let (id, resumable) = (upload.id.clone(), file.tag.clone().map(|tag| (tag, upload.clone())));
            link.record(Event::UploadBegun(OpenUpload {
                id,
                destination: destination.uri.clone(),
                worker: None,
                resumable,
            }));
        }
        link.answer(link.save(Event::Closed(opened.id))).await?;
        Ok(begun)
    }

    pub async fn range_writer(&self, object: &Location, upload: &Upload, range: Range<u64>) -> Result<Box<dyn Writer>> {
        object.cannot("write", object.multipart()?.write_range(object.path(), upload, range).await)
    }

    pub async fn copy_range(
        &self,
        object: &Location,
        upload: &Upload,
        from: Original<'_>,
        range: Range<u64>,
    ) -> Result<()> {
        object.cannot("write", object.multipart()?.copy_range(from, object.path(), upload, range).await)
    }

    pub async fn complete_upload(
        &self,
        link: &MasterLink,
        file: &NewCopy<'_>,
        upload: &Upload,
        expected: Option<Checksum>,
    ) -> Result<(), CopyError> {
        let destination = file.destination;
        self.prepare_to_replace(link, file).await?;
        Ok(destination.cannot("join", destination.multipart()?.complete(destination.path(), upload, expected).await)?)
    }

    /// Aborts the upload unless it is complete. If that fails, the upload is left to the master.
    pub async fn end_upload(&self, link: &MasterLink, destination: &Location, id: &str, is_complete: bool) {
        let abort = async { destination.multipart()?.abort(destination.path(), id).await };
        if is_complete || abort.await.is_ok() {
            link.record(Event::UploadEnded(id.into()));
        }
    }

    /// On S3 the object is copied onto itself. A large one needs an upload for that, which the journal must know of.
    pub async fn replace_attributes(
        &self,
        link: &MasterLink,
        file: &NewCopy<'_>,
        (seen, attributes): (&Status, &StoredAttributes),
    ) -> Result<(), CopyError> {
        let opened = if file.len > SINGLE_COPY_BYTES { Some(self.announce(link, file, None).await?) } else { None };
        link.check()?;
        sidecars::replace(file.destination, seen, attributes).await?;
        opened.into_iter().for_each(|opened| link.record(Event::Closed(opened.id)));
        Ok(())
    }

    pub async fn copy_on_server(
        &self,
        link: &MasterLink,
        file: &NewCopy<'_>,
        original: Original<'_>,
    ) -> Result<(), CopyError> {
        self.prepare_to_replace(link, file).await?;
        let copied = file.destination.multipart()?.copy(original, file.destination.path()).await;
        Ok(file.destination.cannot(&format!("copy {} to", original.uri), copied)?)
    }
}
