//! Signs each message after authentication and, for privacy, encrypts it with two-key triple DES.

use cbc::cipher::{Array, BlockModeDecrypt, BlockModeEncrypt, KeyIvInit};
use des::TdesEde2;
use hmac::{Hmac, KeyInit, Mac};
use md5::{Digest, Md5};

use super::Protection;

const SIGNATURE_BYTES: usize = 10;
const BLOCK_BYTES: usize = 8;
/// The message type, then the sequence number.
const TRAILER_BYTES: usize = 6;
const OVERHEAD_BYTES: usize = BLOCK_BYTES + SIGNATURE_BYTES + TRAILER_BYTES;

pub struct Layer {
    pub wrapper: Wrapper,
    pub unwrapper: Unwrapper,
}

impl Layer {
    pub(super) fn new(session: &[u8; 16], protection: Protection, server_buffer: usize) -> Self {
        let max_message_bytes = server_buffer.saturating_sub(OVERHEAD_BYTES).max(1);
        Layer {
            wrapper: Wrapper { direction: Direction::new(session, protection, "client-to-server"), max_message_bytes },
            unwrapper: Unwrapper(Direction::new(session, protection, "server-to-client")),
        }
    }
}

/// The keys and the sequence number of one direction. The CBC chain continues from message to message.
struct Direction<Cipher> {
    signer: Hmac<Md5>,
    cipher: Option<Cipher>,
    sequence: u32,
}

impl<Cipher: KeyIvInit> Direction<Cipher> {
    fn new(session: &[u8; 16], protection: Protection, direction: &str) -> Self {
        let derive = |purpose: String| Md5::new().chain_update(session).chain_update(purpose).finalize();
        let signing = derive(format!("Digest session key to {direction} signing key magic constant"));
        let sealing = derive(format!("Digest H(A1) to {direction} sealing key magic constant"));
        // DES takes its key as seven bits in each byte.
        let bits = u128::from_be_bytes(sealing.into());
        let key: [u8; 16] = std::array::from_fn(|index| ((bits >> (121 - 7 * index)) as u8) << 1);
        let cipher = || Cipher::new_from_slices(&key, &sealing[8..]).expect("these are the sizes of triple DES");
        Direction {
            signer: Hmac::new_from_slice(&signing).expect("HMAC takes a key of any size"),
            cipher: (protection == Protection::Privacy).then(cipher),
            sequence: 0,
        }
    }

    /// The signature and the trailer of the next message.
    fn sign(&mut self, message: &[u8]) -> (Hmac<Md5>, [u8; TRAILER_BYTES]) {
        let sequence @ [a, b, c, d] = self.sequence.to_be_bytes();
        self.sequence = self.sequence.wrapping_add(1);
        (self.signer.clone().chain_update(sequence).chain_update(message), [0, 1, a, b, c, d])
    }
}

pub struct Wrapper {
    direction: Direction<cbc::Encryptor<TdesEde2>>,
    max_message_bytes: usize,
}

impl Wrapper {
    /// Splits `bytes` into messages that fit the server's buffer.
    pub fn wrap(&mut self, bytes: &[u8]) -> impl Iterator<Item = Vec<u8>> {
        bytes.chunks(self.max_message_bytes).map(|message| {
            let (signature, trailer) = self.direction.sign(message);
            let mut wrapped = Vec::with_capacity(message.len() + OVERHEAD_BYTES);
            wrapped.extend_from_slice(message);
            if self.direction.cipher.is_some() {
                let padding = BLOCK_BYTES - (message.len() + SIGNATURE_BYTES) % BLOCK_BYTES;
                wrapped.resize(message.len() + padding, padding as u8);
            }
            wrapped.extend_from_slice(&signature.finalize().into_bytes()[..SIGNATURE_BYTES]);
            if let Some(cipher) = &mut self.direction.cipher {
                cipher.encrypt_blocks(Array::slice_as_chunks_mut(&mut wrapped).0);
            }
            wrapped.extend_from_slice(&trailer);
            wrapped
        })
    }
}

pub struct Unwrapper(Direction<cbc::Decryptor<TdesEde2>>);

impl Unwrapper {
    /// Decrypts in place, and returns the message.
    pub fn open<'a>(&mut self, wrapped: &'a mut [u8]) -> Result<&'a [u8], &'static str> {
        self.check(wrapped).ok_or("a message from it was altered on the way")
    }

    fn check<'a>(&mut self, wrapped: &'a mut [u8]) -> Option<&'a [u8]> {
        let (body, trailer) = wrapped.split_last_chunk_mut::<TRAILER_BYTES>()?;
        if let Some(cipher) = &mut self.0.cipher {
            let (blocks, []) = Array::slice_as_chunks_mut(body) else { return None };
            cipher.decrypt_blocks(blocks);
        }
        let (padded, signature) = body.split_last_chunk::<SIGNATURE_BYTES>()?;
        let padding = if self.0.cipher.is_some() { usize::from(*padded.last()?) } else { 0 };
        let message = &padded[..padded.len().checked_sub(padding)?];
        let (expected, expected_trailer) = self.0.sign(message);
        (expected.verify_truncated_left(signature).is_ok() && *trailer == expected_trailer).then_some(message)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flipped_cut_or_repeated_message_is_refused() {
        for protection in [Protection::Integrity, Protection::Privacy] {
            let server = || Unwrapper(Direction::new(&[7; 16], protection, "client-to-server"));
            let sent: Vec<_> =
                Layer::new(&[7; 16], protection, OVERHEAD_BYTES + 6).wrapper.wrap(b"first second").collect();
            let mut intact = server();
            assert_eq!(intact.open(&mut sent[0].clone()).unwrap(), b"first ");
            assert_eq!(intact.open(&mut sent[1].clone()).unwrap(), b"second");
            assert!(intact.open(&mut sent[1].clone()).is_err());
            for position in 0..sent[0].len() {
                let mut altered = sent[0].clone();
                altered[position] ^= 1;
                assert!(server().open(&mut altered).is_err());
                assert!(server().open(&mut sent[0].clone()[..position]).is_err());
            }
        }
    }

    #[test]
    fn fuzz_wrapped_messages() {
        for protection in [Protection::Integrity, Protection::Privacy] {
            let sent = Vec::from_iter(Layer::new(&[7; 16], protection, 1000).wrapper.wrap(b"a message"));
            fuzzer::fuzz(&sent, |bytes| {
                let mut server = Unwrapper(Direction::new(&[7; 16], protection, "client-to-server"));
                server.open(&mut bytes.to_vec()).map(<[u8]>::len)
            });
        }
    }
}
