//! Tells whether two files hold the same bytes, by the cheapest means that can.

use std::ops::Range;

use store::{Checksum, Error, ErrorKind, Flavor, Hasher, Layout, Status, Store, Uri};

use super::Run;
use super::failure::{Blame, Failure};
use crate::work::FileCopy;

impl Run<'_> {
    /// Compares the first `len` bytes of a source with its whole destination. `None` if a side has no checksums.
    pub async fn compare_stored(&self, file: &FileCopy, len: u64) -> Result<Option<bool>, Failure> {
        let source = self.source_store(file)?;
        let both_have_them = source.capabilities().checksums && self.worker.target.capabilities().checksums;
        if self.worker.spec.options.skip_checksums || !both_have_them {
            return Ok(None);
        }
        match self.compare(file, 0..len, &file.destination).await {
            // A target that cannot be read is replaced. One that is open fails at that step.
            Err(Failure::Target(error)) if error.kind != ErrorKind::Unreachable => Ok(Some(false)),
            verdict => verdict.map(Some),
        }
    }

    /// Checks a finished copy of a range. `sent` holds the checksums of the bytes as they went out.
    pub async fn verify(
        &self,
        file: &FileCopy,
        range: Range<u64>,
        copy: &Uri,
        sent: Option<[Checksum; 2]>,
    ) -> Result<(), Failure> {
        let (target, len) = (&*self.worker.target, range.end - range.start);
        let written = target.stat(&copy.path).await.and_then(|status| status.ok_or_else(Error::not_found));
        let written = written.on_target("verify", &file.destination)?;
        let mut verdict = (written.len != len).then_some(false);
        if verdict.is_none() && (len == 0 || self.worker.spec.options.skip_checksums) {
            return Ok(());
        }
        if verdict.is_none()
            && let Some(sent) = sent
        {
            let stored = match target.checksum(&copy.path, len, Flavor::Composite).await.on_target("verify", copy)? {
                Some(stored) => stored,
                None => self.hash(target, copy, &written, 0..len, sent[0].layout(), Side::Target).await?[0],
            };
            verdict = sent.iter().find_map(|sent| sent.same_bytes_as(&stored)).filter(|&same| same);
        }
        if verdict.is_none() {
            verdict = Some(self.compare(file, range, copy).await?);
        }
        if verdict == Some(true) {
            return Ok(());
        }
        let mismatch = format!("Checksum mismatch between {} and its copy for {}", file.item.source, file.destination);
        Err(Failure::Target(Error::new(ErrorKind::Corrupt, mismatch)))
    }

    /// Compares a range of a source with all of `copy`. It reads bytes only where stored checksums cannot tell.
    async fn compare(&self, file: &FileCopy, range: Range<u64>, copy: &Uri) -> Result<bool, Failure> {
        let (store, target, source) = (self.source_store(file)?, &*self.worker.target, &file.item.source);
        let len = range.end - range.start;
        let of_source = async |flavor| match range.start {
            0 => store.checksum(&source.path, len, flavor).await.reading(source),
            _ => Ok(None),
        };
        let of_copy = async |flavor| target.checksum(&copy.path, len, flavor).await.on_target("read", copy);
        let (ours, theirs) = tokio::join!(of_source(Flavor::Composite), of_copy(Flavor::Composite));
        let (ours, theirs) = (ours?, theirs?);
        if let (Some(ours), Some(theirs)) = (ours, theirs) {
            let verdict = match (ours.flavor(), theirs.flavor()) {
                (Flavor::Composite, Flavor::BlockMd5) => {
                    of_source(Flavor::BlockMd5).await?.and_then(|ours| ours.same_bytes_as(&theirs))
                }
                (Flavor::BlockMd5, Flavor::Composite) => {
                    of_copy(Flavor::BlockMd5).await?.and_then(|theirs| ours.same_bytes_as(&theirs))
                }
                _ => ours.same_bytes_as(&theirs),
            };
            // Striping changes the MD5 flavor without showing in its layout, so only its "equal" is final.
            if verdict == Some(true)
                || verdict.is_some() && (ours.flavor(), theirs.flavor()) == (Flavor::Composite, Flavor::Composite)
            {
                return Ok(verdict == Some(true));
            }
        }
        let written = target.stat(&copy.path).await.and_then(|status| status.ok_or_else(Error::not_found));
        let written = written.on_target("read", copy)?;
        let theirs =
            match theirs.filter(|theirs| theirs.flavor() == Flavor::Composite || written.erasure_policy.is_none()) {
                Some(theirs) => theirs,
                None => {
                    self.hash(target, copy, &written, 0..len, Layout::single_block(Default::default()), Side::Target)
                        .await?[0]
                }
            };
        Ok(self.hash(&*store, source, &file.status, range, theirs.layout(), Side::Source).await?.contains(&theirs))
    }

    async fn hash(
        &self,
        store: &dyn Store,
        uri: &Uri,
        status: &Status,
        range: Range<u64>,
        layout: Layout,
        side: Side,
    ) -> Result<[Checksum; 2], Failure> {
        let mut reader = side.blame(store.open(&uri.path, status, range).await, uri)?;
        let mut hasher = Hasher::new(layout);
        while let Some(packet) = side.blame(reader.next().await, uri)? {
            let bytes = if let Side::Source = side { packet.data.len() as u64 } else { 0 };
            self.worker.lease.wait(self.worker.throttle.pay(bytes)).await?;
            self.worker.meter.step();
            hasher.update(&packet.data);
        }
        Ok(hasher.finish())
    }
}

#[derive(Clone, Copy)]
enum Side {
    Source,
    Target,
}

impl Side {
    fn blame<T>(self, result: store::Result<T>, uri: &Uri) -> Result<T, Failure> {
        match self {
            Side::Source => result.reading(uri),
            Side::Target => result.on_target("read back", uri),
        }
    }
}
