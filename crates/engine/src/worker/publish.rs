//! Gets a file to its name: whole, verified and with its attributes, or not at all.

use std::sync::atomic::Ordering::Relaxed;

use store::{NewFile, Redundancy, Status, Uri};
use tokio::sync::SemaphorePermit;

use super::Run;
use super::failure::{Blame, Failure};
use super::meter::FileMeter;
use super::transfer::{Sink, Transfer};
use crate::attributes::Attributes;
use crate::work::{FileCopy, LARGE_FILE_BYTES};
use crate::{Limit, Proof};

impl Run<'_> {
    pub async fn copy(
        &self,
        file: &FileCopy,
        slot: SemaphorePermit<'_>,
        meter: &mut FileMeter<'_>,
    ) -> Result<Proof, Failure> {
        let is_upload = self.worker.target.capabilities().uploads;
        let is_direct = is_upload || self.worker.spec.options.direct;
        if self.is_on_one_server(file)? {
            self.back_up(file).await?;
            meter.show(&file.item);
            return self.copy_on_server(file).await;
        }
        let attributes = self.attributes(file).await?;
        let path = if is_direct { file.destination.clone() } else { self.temporary_path(file) };
        let shape =
            NewFile { overwrite: is_upload || is_direct && file.existing.is_some(), ..self.shape(file, &attributes) };
        let mut has_begun = false;
        let result = async {
            let (range, sink) = (0..file.status.len, Sink::Create(&path, shape));
            let transfer = Transfer { file, range, sink, slot: Some(slot), has_begun: &mut has_begun };
            let (written, proof) = self.transfer(transfer, meter).await?;
            self.worker
                .meter
                .time(Limit::Metadata, self.publish(file, &path, &written, &attributes))
                .await
                .map(|()| proof)
        }
        .await;
        // After a lapse, a final name may already be another worker's.
        if result.is_err() && has_begun && !is_upload && !(is_direct && self.worker.lease.has_lapsed()) {
            self.worker.discard(&path).await;
        }
        result
    }

    /// An append is not rolled back: whatever arrived is still a prefix of the source.
    pub async fn append(
        &self,
        file: &FileCopy,
        from: u64,
        slot: SemaphorePermit<'_>,
        meter: &mut FileMeter<'_>,
    ) -> Result<Proof, Failure> {
        let attributes = self.attributes(file).await?;
        let mut has_begun = false;
        let range = from..file.status.len;
        let transfer = Transfer { file, range, sink: Sink::Append, slot: Some(slot), has_begun: &mut has_begun };
        match self.transfer(transfer, meter).await {
            Ok((written, proof)) => self.publish(file, &file.destination, &written, &attributes).await.map(|()| proof),
            Err(failure) => {
                if has_begun && !self.worker.lease.has_lapsed() {
                    self.worker.target.force_close(&file.destination.path).await.ok();
                }
                Err(failure)
            }
        }
    }

    /// A skipped file still gets its source's attributes.
    pub async fn repair(&self, file: &FileCopy) -> Result<(), Failure> {
        let Some(existing) = &file.existing else { return Ok(()) };
        self.publish(file, &file.destination, existing, &self.attributes(file).await?).await
    }

    /// `path` is closed and verified, and `current` describes it.
    pub async fn publish(
        &self,
        file: &FileCopy,
        path: &Uri,
        current: &Status,
        attributes: &Attributes,
    ) -> Result<(), Failure> {
        let (target, destination) = (&*self.worker.target, &file.destination);
        // Closing has published an object, which has no attributes.
        if target.capabilities().uploads {
            return Ok(());
        }
        self.worker.lease.check()?;
        attributes.apply(target, &path.path, current).await.on_target("set the attributes of", destination)?;
        if path == destination {
            return Ok(());
        }
        if file.existing.is_some() && file.status.len >= LARGE_FILE_BYTES {
            self.refuse_open_target(file).await?;
        }
        self.back_up(file).await?;
        // A file that appeared meanwhile is not overwritten unseen: the next try decides about it.
        target.rename(&path.path, &destination.path, file.existing.is_some()).await.on_target("publish", destination)
    }

    /// The last step before a destination is replaced.
    pub async fn back_up(&self, file: &FileCopy) -> Result<(), Failure> {
        let (worker, key) = (self.worker, &file.item.key);
        worker.lease.check()?;
        let Some(backup) = &worker.spec.backup else { return Ok(()) };
        // What lies in a stand-in or in an atomic job's path is this job's own.
        if file.existing.is_none() || worker.spec.options.atomic || file.destination != worker.spec.work_path.join(key)
        {
            return Ok(());
        }
        backup.keep(&worker.stores, key, false).await.map_err(Failure::Target)
    }

    pub async fn attributes(&self, file: &FileCopy) -> Result<Attributes, Failure> {
        let (store, source) = (self.source_store(file)?, &file.item.source);
        Attributes::read(&self.worker.spec, &*store, &source.path, &file.status).await.reading(source)
    }

    /// Beside the destination, so that it inherits the same group, ACL, policy and zone.
    pub fn temporary_path(&self, file: &FileCopy) -> Uri {
        let worker = self.worker;
        let number = worker.temporary_names.fetch_add(1, Relaxed);
        file.destination.parent().join(&format!("{}{number}", worker.attempt.worker_prefix(worker.id)))
    }

    pub fn shape(&self, file: &FileCopy, attributes: &Attributes) -> NewFile {
        let preserve = self.worker.spec.options.preserve;
        let keeps_policy = preserve.erasure_coding && self.worker.target.capabilities().erasure_coding;
        NewFile {
            mode: attributes.mode_while_writing(),
            replication: attributes.replication,
            block_size: self.preserved_block_size(file),
            redundancy: match &file.status.erasure_policy {
                Some(policy) if keeps_policy => Redundancy::ErasureCoded(policy.clone()),
                _ => Redundancy::Inherited,
            },
            ..NewFile::default()
        }
    }

    pub fn preserved_block_size(&self, file: &FileCopy) -> Option<u64> {
        let preserve = self.worker.spec.options.preserve;
        let is_object = file.status.version.is_some();
        Some(file.status.block_size)
            .filter(|&size| size > 0 && !is_object && (preserve.block_size || preserve.checksum_type))
    }
}
