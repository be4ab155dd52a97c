//! AES in counter mode, which guards both files in encryption zones and connections to DataNodes.

use aes::cipher::{KeyIvInit, StreamCipher, StreamCipherSeek};
use aes::{Aes128, Aes192, Aes256};
use ctr::Ctr128BE;
use store::{Error, Result};

/// Its number among Hadoop's cipher suites.
pub const AES_CTR: i32 = 2;

pub struct Cipher(Box<dyn Keystream>);

trait Keystream: Send + Sync {
    fn apply(&mut self, bytes: &mut [u8]);
    fn move_to(&mut self, offset: u64);
}

impl<C: StreamCipher + StreamCipherSeek + Send + Sync> Keystream for C {
    fn apply(&mut self, bytes: &mut [u8]) {
        self.apply_keystream(bytes);
    }

    fn move_to(&mut self, offset: u64) {
        self.seek(offset);
    }
}

impl Cipher {
    pub fn new(suite: i32, key: &[u8], iv: &[u8]) -> Result<Self> {
        fn start<C: Keystream + KeyIvInit + 'static>(key: &[u8], iv: &[u8]) -> Option<Cipher> {
            Some(Cipher(Box::new(C::new_from_slices(key, iv).ok()?)))
        }
        if suite != AES_CTR {
            return Err(Error::refused("its cipher is not AES/CTR/NoPadding, the only one that is supported"));
        }
        let sizes = [start::<Ctr128BE<Aes128>>, start::<Ctr128BE<Aes192>>, start::<Ctr128BE<Aes256>>];
        let cipher = sizes.iter().find_map(|start| start(key, iv));
        cipher.ok_or_else(|| Error::refused(format!("AES has no key of {} bytes and IV of {}", key.len(), iv.len())))
    }

    /// Encrypts or decrypts the next bytes of the stream.
    pub fn apply(&mut self, bytes: &mut [u8]) {
        self.0.apply(bytes);
    }

    pub fn move_to(&mut self, offset: u64) {
        self.0.move_to(offset);
    }
}
