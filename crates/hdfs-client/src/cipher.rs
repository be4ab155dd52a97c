//! AES in counter mode, which protects both files in encryption zones and connections to DataNodes.
//!
//! The keystream is made a page at a time. That is three times as fast as the `ctr` crate, whose counter holds up the
//! processor's AES instructions.

use aes::cipher::consts::U16;
use aes::cipher::{Array, BlockCipherEncrypt, KeyInit};
use aes::{Aes128Enc, Aes192Enc, Aes256Enc};
use store::{Error, Result};

/// Its number among Hadoop's cipher suites.
pub const AES_CTR: i32 = 2;
const BLOCK_BYTES: usize = 16;
/// The counters of a page differ only in their last byte.
const PAGE_BLOCKS: usize = 256;
const PAGE_BYTES: usize = PAGE_BLOCKS * BLOCK_BYTES;

type Page = [[u8; BLOCK_BYTES]; PAGE_BLOCKS];
type EncryptPage = Box<dyn Fn(&mut Page) + Send + Sync>;

pub struct Cipher {
    encrypt: EncryptPage,
    first_counter: u128,
    /// The counter of the page's first block.
    page_counter: u128,
    page: Box<Page>,
    used: usize,
}

impl Cipher {
    pub fn new(suite: i32, key: &[u8], iv: &[u8]) -> Result<Self> {
        fn with<C: BlockCipherEncrypt<BlockSize = U16> + KeyInit + Send + Sync + 'static>(
            key: &[u8],
        ) -> Option<EncryptPage> {
            let aes = C::new_from_slice(key).ok()?;
            Some(Box::new(move |page| aes.encrypt_blocks(Array::cast_slice_from_core_mut(page))))
        }
        if suite != AES_CTR {
            return Err(Error::refused("its cipher is not AES/CTR/NoPadding, the only one that is supported"));
        }
        let encrypt = [with::<Aes128Enc>, with::<Aes192Enc>, with::<Aes256Enc>].iter().find_map(|with| with(key));
        let (Some(encrypt), Ok(iv)) = (encrypt, iv.try_into()) else {
            return Err(Error::refused(format!("AES has no key of {} bytes and IV of {}", key.len(), iv.len())));
        };
        let page = Box::new([[0; BLOCK_BYTES]; PAGE_BLOCKS]);
        let mut cipher = Cipher { encrypt, first_counter: u128::from_be_bytes(iv), page_counter: 0, page, used: 0 };
        cipher.move_to(0);
        Ok(cipher)
    }

    /// Encrypts or decrypts the next bytes of the stream.
    pub fn apply(&mut self, mut bytes: &mut [u8]) {
        while !bytes.is_empty() {
            let keystream = self.keystream(bytes.len());
            let (front, rest) = bytes.split_at_mut(keystream.len());
            front.iter_mut().zip(keystream).for_each(|(byte, key)| *byte ^= key);
            bytes = rest;
        }
    }

    /// Like [`Cipher::apply`], but appends the result to `output`.
    pub fn apply_into(&mut self, mut bytes: &[u8], output: &mut Vec<u8>) {
        while !bytes.is_empty() {
            let keystream = self.keystream(bytes.len());
            output.extend(bytes.iter().zip(keystream).map(|(byte, key)| byte ^ key));
            bytes = &bytes[keystream.len()..];
        }
    }

    pub fn move_to(&mut self, offset: u64) {
        let counter = self.first_counter.wrapping_add((offset / BLOCK_BYTES as u64).into());
        self.make_page(counter & !0xff);
        self.used = usize::from(counter as u8) * BLOCK_BYTES + offset as usize % BLOCK_BYTES;
    }

    /// The next bytes of the keystream: at least one, and no more than `most`.
    pub fn keystream(&mut self, most: usize) -> &[u8] {
        if self.used == PAGE_BYTES {
            self.make_page(self.page_counter.wrapping_add(PAGE_BLOCKS as u128));
        }
        let start = self.used;
        self.used += most.min(PAGE_BYTES - start);
        &self.page.as_flattened()[start..self.used]
    }

    fn make_page(&mut self, counter: u128) {
        for (block, last) in self.page.iter_mut().zip(0..=u8::MAX) {
            *block = counter.to_be_bytes();
            block[BLOCK_BYTES - 1] = last;
        }
        (self.encrypt)(&mut self.page);
        (self.page_counter, self.used) = (counter, 0);
    }
}

#[cfg(test)]
mod tests {
    use aes::cipher::{KeyIvInit, StreamCipher};
    use ctr::Ctr128BE;

    use super::*;

    fn expected<C: KeyIvInit + StreamCipher>(key: &[u8], iv: &[u8], plain: &[u8]) -> Vec<u8> {
        let mut bytes = plain.to_vec();
        C::new_from_slices(key, iv).unwrap().apply_keystream(&mut bytes);
        bytes
    }

    #[test]
    fn it_equals_the_ctr_crate_from_any_offset_and_across_every_carry() {
        let plain = Vec::from_iter((0..3 * PAGE_BYTES + 5).map(|index| (index % 251) as u8));
        let key: [u8; 32] = std::array::from_fn(|index| index as u8 * 7);
        for iv in
            [0, 0x1234_5677, u128::from(u32::MAX) - 9, u128::from(u64::MAX) - 300, u128::MAX - 3].map(u128::to_be_bytes)
        {
            for (key, expected) in [
                (&key[..16], expected::<Ctr128BE<aes::Aes128>>(&key[..16], &iv, &plain)),
                (&key[..24], expected::<Ctr128BE<aes::Aes192>>(&key[..24], &iv, &plain)),
                (&key[..], expected::<Ctr128BE<aes::Aes256>>(&key, &iv, &plain)),
            ] {
                let mut cipher = Cipher::new(AES_CTR, key, &iv).unwrap();
                for (offset, piece) in [(0, 1), (17, 4097), (PAGE_BYTES, 100), (2 * PAGE_BYTES - 1, usize::MAX)] {
                    let (mut in_place, mut copied) = (plain[offset..].to_vec(), Vec::new());
                    cipher.move_to(offset as u64);
                    in_place.chunks_mut(piece).for_each(|piece| cipher.apply(piece));
                    cipher.move_to(offset as u64);
                    plain[offset..].chunks(piece).for_each(|piece| cipher.apply_into(piece, &mut copied));
                    assert!(in_place == expected[offset..] && copied == in_place, "{iv:?} from {offset}");
                }
            }
        }
    }
}
