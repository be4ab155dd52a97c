//! What is special about a target that takes uploads: the coordinator knows each one, and the server may copy by itself.

use store::{Uri, Writer};

use super::failure::{Blame, Failure};
use super::{Run, Worker};
use crate::work::{FileCopy, UploadNote};
use crate::{Limit, Proof};

impl Worker {
    pub(super) fn tell_of_upload(&self, note: UploadNote) {
        self.upload_notes.lock().unwrap().push(note);
        self.has_news.notify_one();
    }

    /// One that cannot be aborted now is left to the coordinator.
    pub(super) async fn end_upload(&self, uri: &Uri, id: String, is_finished: bool) {
        if is_finished || self.target.abort_upload(&uri.path, &id).await.is_ok() {
            self.tell_of_upload(UploadNote { uri: uri.clone(), id, is_open: false, is_shared: false });
        }
    }
}

/// The upload that a writer may begin by itself.
pub struct OwnUpload<'a> {
    worker: &'a Worker,
    uri: &'a Uri,
    id: Option<String>,
}

impl<'a> OwnUpload<'a> {
    pub fn new(worker: &'a Worker, uri: &'a Uri) -> Self {
        OwnUpload { worker, uri, id: None }
    }

    /// Follows every call to the writer, failed ones too.
    pub fn watch(&mut self, writer: &dyn Writer) {
        if let Some(id) = writer.upload_id().filter(|&id| Some(id) != self.id.as_deref()) {
            self.worker.tell_of_upload(UploadNote {
                uri: self.uri.clone(),
                id: id.into(),
                is_open: true,
                is_shared: false,
            });
            self.id = Some(id.into());
        }
    }

    pub async fn end(self, is_finished: bool) {
        if let Some(id) = self.id {
            self.worker.end_upload(self.uri, id, is_finished).await;
        }
    }
}

impl Run<'_> {
    pub fn is_on_one_server(&self, file: &FileCopy) -> Result<bool, Failure> {
        let server = self.worker.target.server();
        Ok(server.is_some() && server == self.source_store(file)?.server())
    }

    pub async fn copy_on_server(&self, file: &FileCopy) -> Result<Proof, Failure> {
        let (source, destination) = (&file.item.source, &file.destination);
        self.worker.lease.check()?;
        let copy = self.worker.target.copy_on_server(source, &file.status, &destination.path);
        let copied = self.worker.meter.time(Limit::Target, copy).await;
        if copied.is_err() {
            // One call has served both sides, and `-i` forgives only the source.
            let store = self.source_store(file)?;
            let first_byte =
                async { store.open(&source.path, &file.status, 0..file.status.len.min(1)).await?.next().await };
            first_byte.await.reading(source)?;
        }
        copied.on_target(&format!("copy {source} to"), destination)?;
        self.read_back(file, 0..file.status.len, destination, Proof::ServerCopy).await
    }
}
