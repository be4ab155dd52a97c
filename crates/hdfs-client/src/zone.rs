//! Files in encryption zones. Callers see only plaintext, and DataNodes only ciphertext.

use async_trait::async_trait;
use bytes::Bytes;
use store::{Checksum, CombineMode, CrcKind, Evidence, Flow, Layout, Packet, Reader, Result, Status, Writer};

use crate::cipher::Cipher;
use crate::proto::{Encryption, ErasurePolicy, LocatedBlocks};
use crate::striped::{StripedReader, Striping};
use crate::{FileReader, Hdfs};

const KEYSTREAM_PIECE_BYTES: u64 = 1 << 20;

/// Only a raw path reaches the stored bytes of an encrypted file.
pub fn is_raw(path: &str) -> bool {
    path.starts_with("/.reserved/raw/")
}

impl Hdfs {
    /// Reads the plaintext of a file. `located` must cover `range`.
    pub async fn read(
        self: &std::sync::Arc<Self>,
        path: &str,
        mut located: LocatedBlocks,
        range: std::ops::Range<u64>,
    ) -> Result<Box<dyn Reader>> {
        let encryption = located.encryption.take().filter(|_| !is_raw(path) && !range.is_empty());
        let stored: Box<dyn Reader> = match located.erasure_policy.as_ref().and_then(ErasurePolicy::full_name) {
            Some(policy) => {
                let striping = Striping::of_policy(&policy)?;
                Box::new(StripedReader::new(self.clone(), path, striping, located.blocks, range.clone()))
            }
            None => Box::new(FileReader::new(self.clone(), path, located, range.clone())?),
        };
        let Some(encryption) = encryption else { return Ok(stored) };
        let mut cipher = self.cipher(&encryption).await?;
        cipher.move_to(range.start);
        Ok(Box::new(Decrypting { stored, cipher }))
    }

    /// The composite CRC of the first `len` bytes of plaintext, without reading them. `None` before Hadoop 3.1.
    ///
    /// Plaintext is ciphertext XOR keystream, and a CRC is linear: the DataNodes give one term, and the key the other.
    pub async fn plaintext_checksum(&self, path: &str, located: LocatedBlocks, len: u64) -> Result<Option<Checksum>> {
        let Some(encryption) = located.encryption.clone() else {
            return self.checksum(path, located, len, CombineMode::Composite).await;
        };
        let Some(Checksum::Composite { kind, crc }) = self.checksum(path, located, len, CombineMode::Composite).await?
        else {
            return Ok(None);
        };
        let crc = crc ^ keystream_term(self.cipher(&encryption).await?, kind, len).await;
        Ok(Some(Checksum::Composite { kind, crc }))
    }

    pub(crate) async fn cipher(&self, file: &Encryption) -> Result<Cipher> {
        self.key_provider.cipher(file, async { Ok(self.server_defaults().await?.key_provider().to_owned()) }).await
    }
}

/// What encrypting `len` bytes does to their CRC.
async fn keystream_term(mut cipher: Cipher, kind: CrcKind, len: u64) -> u32 {
    let mut digest = kind.digest();
    for start in (0..len).step_by(KEYSTREAM_PIECE_BYTES as usize) {
        let mut left = (len - start).min(KEYSTREAM_PIECE_BYTES) as usize;
        while left > 0 {
            let keystream = cipher.keystream(left);
            digest.update(keystream);
            left -= keystream.len();
        }
        tokio::task::yield_now().await;
    }
    digest.finalize() as u32 ^ kind.of_zeros(len)
}

/// Encrypts or decrypts a packet. Its CRCs no longer fit, and are dropped.
fn apply_cipher(cipher: &mut Cipher, packet: Packet) -> Packet {
    let mut data = Vec::with_capacity(packet.data.len());
    cipher.apply_into(&packet.data, &mut data);
    Bytes::from(data).into()
}

struct Decrypting {
    stored: Box<dyn Reader>,
    cipher: Cipher,
}

#[async_trait]
impl Reader for Decrypting {
    async fn next(&mut self) -> Result<Option<Packet>> {
        Ok(self.stored.next().await?.map(|packet| apply_cipher(&mut self.cipher, packet)))
    }
}

pub(crate) struct Encrypting {
    stored: Box<dyn Writer>,
    cipher: Cipher,
}

impl Encrypting {
    /// Writes on from the length that the file had when it was opened.
    pub fn new(stored: Box<dyn Writer>, mut cipher: Cipher) -> Self {
        cipher.move_to(stored.status().len);
        Encrypting { stored, cipher }
    }

    /// Keeps the cipher in step when the writer rewinds.
    fn follow(&mut self, flow: Flow) -> Flow {
        if let Flow::Rewind(offset) = flow {
            self.cipher.move_to(self.stored.status().len + offset);
        }
        flow
    }
}

#[async_trait]
impl Writer for Encrypting {
    fn status(&self) -> &Status {
        self.stored.status()
    }

    fn layout(&self) -> Layout {
        self.stored.layout()
    }

    async fn write(&mut self, packet: Packet) -> Result<Flow> {
        let flow = self.stored.write(apply_cipher(&mut self.cipher, packet)).await?;
        Ok(self.follow(flow))
    }

    async fn heartbeat(&mut self) {
        self.stored.heartbeat().await;
    }

    async fn flush(&mut self) -> Result<Flow> {
        let flow = self.stored.flush().await?;
        Ok(self.follow(flow))
    }

    async fn close(self: Box<Self>) -> Result<Evidence> {
        self.stored.close().await
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cipher::AES_CTR;

    #[tokio::test]
    async fn the_plaintext_crc_follows_from_the_ciphertext_crc() {
        let cipher = || Cipher::new(AES_CTR, &[1; 16], &[0xff; 16]).unwrap();
        for (kind, len) in [(CrcKind::Crc32, 5), (CrcKind::Crc32c, KEYSTREAM_PIECE_BYTES + 33)] {
            let plain: Vec<u8> = (0..len).map(|index| (index % 251) as u8).collect();
            let mut stored = plain.clone();
            cipher().apply(&mut stored);
            let term = keystream_term(cipher(), kind, len).await;
            assert_eq!(kind.of(&stored) ^ term, kind.of(&plain));
            stored[3] ^= 1;
            assert_ne!(kind.of(&stored) ^ term, kind.of(&plain));
        }
    }
}
