//! Copies a file or one range of it, and ends with a verified file in its place.

use std::ops::Range;
use std::time::Duration;

use store::{
    ChecksumOptions, Chunking, CombineMode, Error, ErrorKind, Evidence, Hasher, Location, NewFile, Original, Packet,
    Redundancy, Status,
};
use tokio::sync::SemaphorePermit;
use tokio::time::{Instant, sleep, sleep_until};

use super::compare::look_at_copy;
use super::pairing::Files;
use super::source::{self, FileContent};
use super::task::TaskContext;
use crate::model::transfer::{Content, send};
use crate::model::{CopyError, FileMeter, Limit, Proof, Reading, Reason, Saved, Verify, Version, clock, names};
use crate::target::{Attributes, NewCopy, Pending, Target, WriteAs, may_be_one_file, sidecars};

/// A file that fits into one packet is read in one piece, so it cannot change on the way.
const SINGLE_READ_BYTES: u64 = 64 << 10;
/// Linux takes a file's time from a clock that may advance only this often.
const CLOCK_TICK: Duration = Duration::from_millis(11);

/// One try at writing a pair's destination.
pub struct FileCopy<'a> {
    pub task: &'a TaskContext<'a>,
    pub target: &'a Target,
    pub files: &'a Files<'a>,
    /// The saving of the file's claim, which must be complete before the destination appears.
    pub claim: Option<Saved>,
}

/// What one try at a file passes on to the next.
pub struct Tries<'a> {
    pub meter: FileMeter<'a>,
    /// Why the first try wanted to write.
    pub reason: Option<Reason>,
    pub may_have_kept: bool,
    pub may_be_published: bool,
    /// The bytes that an earlier attempt had sent, and that no try has had to send again.
    pub reused: Option<u64>,
    /// Under `--live`, the source as the last try has seen it, and whether it changed under that try.
    pub last_source: Option<(Status, bool)>,
}

impl<'a> Tries<'a> {
    pub fn new(meter: FileMeter<'a>, may_have_kept: bool) -> Self {
        Tries { meter, reason: None, may_have_kept, may_be_published: false, reused: None, last_source: None }
    }
}

impl<'a> FileCopy<'a> {
    pub async fn whole(
        &self,
        is_append: bool,
        slot: SemaphorePermit<'_>,
        tries: &mut Tries<'_>,
    ) -> Result<Proof, CopyError> {
        let old_sidecar = self.old_sidecar().await?;
        let proof = self.write_whole(is_append, slot, tries).await?;
        sidecars::remove_if_superseded(old_sidecar, &self.files.destination).await?;
        Ok(proof)
    }

    /// The sidecar of the object that is about to be replaced.
    pub async fn old_sidecar(&self) -> Result<Option<Location>, CopyError> {
        Ok(self.target.sidecar_of(&self.files.destination, self.files.pair.existing.as_ref()).await?)
    }

    /// Copies the source's sidecar, which a copy on the server would leave behind.
    pub async fn carry_sidecar(&self) -> Result<(), CopyError> {
        let Files { worker, pair, source, destination } = self.files;
        if worker.spec.keeps_attributes {
            sidecars::carry(source, &pair.source, destination).await?;
        }
        Ok(())
    }

    async fn write_whole(
        &self,
        is_append: bool,
        slot: SemaphorePermit<'_>,
        tries: &mut Tries<'_>,
    ) -> Result<Proof, CopyError> {
        let (files, len) = (self.files, self.files.pair.source.len);
        if let Some(original) = self.original() {
            tries.meter.show(&files.pair.item);
            if let Some(proof) = self.on_server(original, tries).await? {
                return Ok(proof);
            }
        }
        let attributes = files.attributes().await?;
        let kind = match &files.pair.existing {
            _ if is_append => WriteAs::Append,
            // Writing it in place would destroy the source.
            Some(existing) if may_be_one_file(&files.pair.source, existing) => WriteAs::Hidden,
            _ => WriteAs::Copy,
        };
        let file = self.new_copy(kind, self.resume_tag().filter(|_| !is_append));
        let mut pending = self.target.begin(&files.worker.link, file.clone());
        let result = async {
            if let Some(tag) = file.tag.as_ref().filter(|_| std::mem::replace(&mut tries.may_have_kept, true)) {
                self.target.take_kept(&mut pending, tag).await?;
            }
            tries.reused = (!is_append).then(|| pending.start.min(tries.reused.unwrap_or(u64::MAX)));
            let is_continued = pending.start > 0 && !is_append;
            let (written, proof) = self.fill(&mut pending, 0..len, &attributes, Some(slot), &mut tries.meter).await?;
            // Nothing has verified the bytes that were kept, nor those of a local source that is still being written.
            let may_be_edited = files.pair.source.is_open && !files.source.store.properties().checksums;
            if is_continued || may_be_edited && !pending.is_object() {
                self.accept(files.compare(0..len, &pending.path, None).await?, &pending.path).await?;
            }
            let proof = self.read_back(0..len, &pending.path, proof).await?;
            files.worker.meter.time(Limit::Metadata, self.target.publish(&mut pending, &written, &attributes)).await?;
            Ok(proof)
        }
        .await;
        tries.may_be_published |= pending.may_be_published;
        self.target.end(pending, result.as_ref().err()).await;
        result
    }

    pub fn new_copy(&self, kind: WriteAs, tag: Option<String>) -> NewCopy<'a> {
        let Files { pair, destination, .. } = self.files;
        let (key, existing, len) = (&pair.item.key, pair.existing.as_ref(), pair.source.len);
        NewCopy { key, destination, existing, len, kind, is_extension: false, tag }
    }

    /// A digest of all that would make an earlier attempt's bytes useless if it changed.
    pub fn tag(&self) -> String {
        let (pair, preserve) = (&self.files.pair, self.files.worker.spec.options.preserve);
        let (source, version) = (pair.item.source.to_string(), Version::of(&pair.source).text());
        names::digest([pair.item.key.as_str(), &source, &version, &format!("{preserve:?}")])
    }

    pub fn resume_tag(&self) -> Option<String> {
        let source = &self.files.pair.source;
        (source.len >= self.files.worker.spec.tuning.resume_from_bytes && !source.is_open).then(|| self.tag())
    }

    /// The source as an original, if the server can copy it by itself.
    pub fn original(&self) -> Option<Original<'a>> {
        let Files { source, destination, pair, .. } = self.files;
        destination.shares_server_with(source).then(|| Original { uri: source.real(), seen: &pair.source })
    }

    pub async fn await_claim(&self) -> Result<(), CopyError> {
        let Some(claim) = self.claim.clone() else { return Ok(()) };
        self.files.worker.meter.time(Limit::Metadata, self.files.worker.link.answer(claim)).await.map(drop)
    }

    /// `None` if the server cannot make this copy, as between regions behind a VPC endpoint.
    async fn on_server(&self, original: Original<'_>, tries: &mut Tries<'_>) -> Result<Option<Proof>, CopyError> {
        let (Files { worker, pair, source, destination }, file) = (self.files, self.new_copy(WriteAs::Copy, None));
        self.await_claim().await?;
        self.carry_sidecar().await?;
        tries.may_be_published = true;
        let copied = worker.meter.time(Limit::Target, self.target.copy_on_server(&worker.link, &file, original)).await;
        if matches!(copied, Err(CopyError::Target(_))) {
            // The one call has read and written, and `-i` forgives only the source. So test whether that is readable.
            let mut reader = source.open(&pair.source, 0..pair.source.len.min(1)).await.map_err(CopyError::Source)?;
            reader.next().await.reading(source)?;
        }
        match copied {
            Err(CopyError::Target(error)) if error.kind == ErrorKind::Refused => {
                if worker.spec.options.delete_sources {
                    let remedy = "rdistcp.s3.copy.on.server=false, or its twin for OSS, moves it without its metadata";
                    return Err(Error::refused(format!("{error}; {remedy}")).into());
                }
                tracing::warn!("its bytes are sent instead, without its metadata and tags: {error}");
                return Ok(None);
            }
            copied => copied?,
        }
        self.read_back(0..pair.source.len, destination, Proof::ServerCopy).await.map(Some)
    }

    /// Sends what `pending` lacks of a range, and closes it. Returns the file's status, without its times.
    ///
    /// `slot` is given back as soon as no more data moves.
    pub async fn fill(
        &self,
        pending: &mut Pending<'_>,
        range: Range<u64>,
        attributes: &Attributes,
        mut slot: Option<SemaphorePermit<'_>>,
        meter: &mut FileMeter<'_>,
    ) -> Result<(Status, Proof), CopyError> {
        let Files { worker, pair, source, destination } = self.files;
        let missing = range.start + pending.start..range.end;
        if missing.is_empty() && pending.start > 0 {
            return Ok((look_at_copy(&pending.path).await?, Proof::Checksum));
        }
        let stream = if pair.source.len >= worker.spec.tuning.large_from_bytes {
            slot = None;
            Some(worker.link.wait(self.task.stream.lock()).await?)
        } else {
            let payment = worker.throttle.pay_ahead(missing.end - missing.start);
            worker.link.wait(worker.meter.time(Limit::Bandwidth, payment)).await.map(|()| None)?
        };
        meter.show(&pair.item);
        // A second edit within one tick would leave the source's time as it is.
        if self.may_be_compared_by_time()
            && clock::now().abs_diff(pair.source.modified) <= CLOCK_TICK.as_millis() as u64
        {
            sleep(CLOCK_TICK).await;
        }

        // The source goes first: if it cannot be read, the target is not touched.
        let mut content = FileContent::open(self.files, missing.clone(), meter).await?;
        let first = content.next().await?;
        let mut shape = NewFile { len: Some(missing.end - missing.start), ..self.shape(attributes) };
        if worker.spec.options.preserve.checksum_type
            && let Some(first) = &first
        {
            shape.chunking = self.chunking_of_source(first).await?;
        }
        let mut writer = worker.meter.time(Limit::Metadata, self.target.writer(pending, shape, first.as_ref())).await?;
        let needs_hash = pending.start == 0 && worker.spec.options.verify != Verify::Length && !pending.is_object();
        let needs_hash = needs_hash && first.as_ref().is_some_and(|first| !writer.forwards_crcs_of(first));
        let hasher = needs_hash.then(|| Hasher::new(writer.layout()));
        let watch = |writer: &dyn store::Writer, flow| {
            pending.watch(writer);
            destination.cannot("write", flow)
        };
        let sent = send(&mut content, first, &mut *writer, hasher, &worker.meter, watch).await?;
        drop(content);
        let _held_while_uploading = Some((slot, stream)).filter(|_| pending.is_object());
        if missing.start + sent.len != range.end {
            return Err(Error::other(format!("it ended after {} of {} bytes", missing.start + sent.len, range.end)))
                .reading(source);
        }

        if sent.was_rewound && pending.is_object() && source::has_unchecked_reads(worker, source) {
            // Closing would publish it, and only a whole read of this source is checked.
            return Err(Error::other("a part of it had to be read again, which cannot be checked")).reading(source);
        }

        let status = Status { modified: -1, ..writer.status().clone() };
        let proof = match self.close(pending, writer).await? {
            Evidence::SourceCrcsAccepted => Proof::SourceCrcs,
            Evidence::ChecksumAccepted if sent.was_rewound => {
                self.verify_pieces(&pending.path).await.map(|()| Proof::StoreChecksum)?
            }
            Evidence::ChecksumAccepted => Proof::StoreChecksum,
            Evidence::Unchecked => self.verify(range, &pending.path, sent.hasher.map(Hasher::finish)).await?,
        };
        Ok((status, proof))
    }

    /// The source's checksum type and chunk size, for `-pc`. `first` is a packet of it.
    async fn chunking_of_source(&self, first: &Packet) -> Result<Option<Chunking>, CopyError> {
        if let Some(crcs) = &first.crcs {
            return Ok(Some(crcs.chunking));
        }
        let Files { pair, source, .. } = self.files;
        let seen = Some(&pair.source).filter(|source| source.is_open);
        let options = ChecksumOptions { len: pair.source.len, combine_mode: CombineMode::BlockMd5, seen };
        Ok(source::checksum(source, options).await?.map(|checksum| checksum.layout().chunking))
    }

    /// Closing publishes an object, so all that could forbid that comes first.
    async fn close(&self, pending: &mut Pending<'_>, writer: Box<dyn store::Writer>) -> Result<Evidence, CopyError> {
        let Files { worker, pair, source, destination } = self.files;
        // An object is read by its version and cannot change unnoticed, so only a long read is worth another request.
        let safe_bytes =
            if pair.source.version.is_some() { worker.spec.tuning.large_from_bytes } else { SINGLE_READ_BYTES };
        let checks_later = self.may_be_compared_by_time();
        let may_be_another =
            pair.source.is_open || pair.source.len > safe_bytes.min(worker.spec.tuning.large_from_bytes);
        if may_be_another && (pending.is_object() || !checks_later) {
            worker.meter.time(Limit::Metadata, source::check_unchanged(source, &pair.source)).await?;
        }
        self.await_claim().await?;
        if pending.is_object() {
            worker.link.check()?;
        }
        let was_published = pending.may_be_published;
        pending.may_be_published |= pending.has_its_name();
        let limit = if pending.is_object() { Limit::Target } else { Limit::Metadata };
        let closed = worker.meter.time(limit, writer.close()).await;
        // An object that has appeared meanwhile is not overwritten unseen: the next try decides about it.
        if closed.as_ref().is_err_and(|error| error.kind == ErrorKind::AlreadyExists) && pending.is_object() {
            pending.may_be_published = was_published;
        }
        let evidence = destination.cannot("close", closed)?;
        // An edit that the copy lacks must have a later time than the copy, or `-update` would never see it.
        if checks_later {
            if !pending.is_object() {
                sleep_until(Instant::now() + CLOCK_TICK).await;
            }
            worker.meter.time(Limit::Metadata, source::check_unchanged(source, &pair.source)).await?;
        }
        Ok(evidence)
    }

    fn may_be_compared_by_time(&self) -> bool {
        let Files { worker, source, destination, .. } = self.files;
        worker.spec.options.verify == Verify::Length
            || [source, destination].iter().any(|side| !side.store.properties().checksums)
    }

    pub fn shape(&self, attributes: &Attributes) -> NewFile {
        let Files { worker, pair, destination, .. } = self.files;
        let can = destination.store.properties();
        let keeps_policy = worker.spec.options.preserve.erasure_coding && can.erasure_coding;
        NewFile {
            overwrite: pair.existing.is_some() || destination.is_object() && !can.conditional_writes,
            mode: attributes.mode_while_writing(),
            replication: attributes.replication,
            block_size: self.files.preserved_block_size(),
            storage_policy: attributes.storage_policy,
            attributes: attributes.text_for_object(),
            redundancy: match &pair.source.erasure_policy {
                Some(policy) if keeps_policy => Redundancy::ErasureCoded(policy.clone()),
                _ => Redundancy::Inherited,
            },
            ..NewFile::default()
        }
    }
}
