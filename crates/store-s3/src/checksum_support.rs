//! Finds out whether a server knows CRC32C. Some reject its headers and some ignore them, but all check an MD5.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use store::{Error, Result};
use tracing::info;

use crate::failure::Failure;
use crate::settings::UploadChecksum;

pub struct ChecksumSupport {
    /// The checksum that a setting or the kind of server dictates. We never fall back from it.
    fixed: Option<UploadChecksum>,
    learnt: Mutex<Option<UploadChecksum>>,
    /// True until the server rejects a request for an object's checksum.
    shows_checksums: AtomicBool,
}

impl ChecksumSupport {
    pub fn new(fixed: Option<UploadChecksum>) -> Self {
        ChecksumSupport {
            fixed,
            learnt: Mutex::new(fixed),
            shows_checksums: (fixed != Some(UploadChecksum::Md5)).into(),
        }
    }

    pub fn current(&self) -> UploadChecksum {
        self.learnt.lock().unwrap().unwrap_or(UploadChecksum::Crc32c)
    }

    /// The checksum that every process starts with, regardless of what this one has learnt since.
    pub fn initial(&self) -> UploadChecksum {
        self.fixed.unwrap_or(UploadChecksum::Crc32c)
    }

    pub fn is_untried(&self) -> bool {
        self.learnt.lock().unwrap().is_none()
    }

    /// Whether the server has checked bytes that went with this MD5. Unless MD5 is dictated, the ETag must show that.
    pub fn has_checked_md5(&self, md5: u128, etag: Option<&str>) -> bool {
        self.fixed == Some(UploadChecksum::Md5)
            || etag.is_some_and(|etag| etag.trim_matches('"').eq_ignore_ascii_case(&format!("{md5:032x}")))
    }

    /// Called after a request with a CRC32C. A server that knows CRC32C echoes it.
    pub fn note_echo(&self, is_echoed: bool) {
        if is_echoed {
            self.learnt.lock().unwrap().get_or_insert(UploadChecksum::Crc32c);
        } else {
            self.fall_back_to_md5();
        }
    }

    /// Falls back to MD5 unless the checksum is dictated, and returns whether it did.
    pub fn fall_back_to_md5(&self) -> bool {
        if self.fixed.is_none() && self.learnt.lock().unwrap().replace(UploadChecksum::Md5) != Some(UploadChecksum::Md5)
        {
            info!("the object store does not take CRC32C, so uploads go with MD5");
        }
        self.fixed.is_none()
    }

    /// Sends a request again with MD5, if it may be the CRC32C that was rejected.
    pub async fn with_md5_fallback<T, Reply>(&self, send: impl Fn(UploadChecksum) -> Reply) -> Result<T, Failure>
    where
        Reply: Future<Output = Result<T, Failure>>,
    {
        let algorithm = self.current();
        match send(algorithm).await {
            Err(failure) if algorithm == UploadChecksum::Crc32c && self.may_be_the_cause_of(&failure) => {
                let reply = send(UploadChecksum::Md5).await?;
                self.fall_back_to_md5();
                Ok(reply)
            }
            reply => reply,
        }
    }

    /// Falls back to MD5 after the failure of a request that cannot simply be repeated. The error asks for a new try at
    /// the file.
    pub fn give_up_if_rejected(&self, failure: &Failure) -> Result<()> {
        if self.may_be_the_cause_of(failure) && self.fall_back_to_md5() {
            return Err(Error::other(format!("{} (to a request with a CRC32C)", failure.error)));
        }
        Ok(())
    }

    /// Sends a read with the request for the object's checksum, or without it where that is rejected.
    pub async fn asking_checksum<T, Reply>(&self, is_wanted: bool, send: impl Fn(bool) -> Reply) -> Result<T, Failure>
    where
        Reply: Future<Output = Result<T, Failure>>,
    {
        let asks = is_wanted && self.shows_checksums.load(Relaxed);
        match send(asks).await {
            Err(failure) if asks && self.may_be_the_cause_of(&failure) => {
                let reply = send(false).await?;
                self.shows_checksums.store(false, Relaxed);
                Ok(reply)
            }
            reply => reply,
        }
    }

    fn may_be_the_cause_of(&self, failure: &Failure) -> bool {
        self.fixed.is_none() && failure.may_reject_a_header()
    }
}
