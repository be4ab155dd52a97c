//! A block's id is all that Azure tells of it, so it holds what any process needs to finish the upload.

use base64::prelude::{BASE64_STANDARD, Engine};
use store::{Error, Result};
use store_objects::service::random_id;

/// The last byte is the version.
const MAGIC: [u8; 2] = [b'r', 1];
const MIN_BYTES: usize = 23;
/// The length of a block id in most of Microsoft's own clients.
const DEFAULT_BYTES: usize = 48;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct UploadId {
    random: u64,
    /// The length of each block's id. All staged blocks of a blob must agree on it.
    bytes: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BlockId {
    pub upload: UploadId,
    /// Block 0 only marks the upload as open.
    pub number: u16,
    pub crc: Option<u32>,
    /// When the block was staged, in epoch milliseconds. It tells the later of two tries.
    pub time: u64,
}

impl UploadId {
    /// `neighbour` is the id of a block that the blob has staged already. `None` if ours cannot be as short.
    pub fn new(neighbour: Option<&str>) -> Result<Option<Self>> {
        let bytes = neighbour.and_then(|id| BASE64_STANDARD.decode(id).ok()).map_or(DEFAULT_BYTES, |id| id.len());
        Ok(Some(UploadId { random: random_id()?, bytes }).filter(|_| bytes >= MIN_BYTES))
    }

    pub fn parse(text: &str) -> Result<Self> {
        let parse = |(random, bytes): (&str, &str)| {
            Some(UploadId { random: u64::from_str_radix(random, 16).ok()?, bytes: bytes.parse::<u8>().ok()?.into() })
        };
        text.split_once('-').and_then(parse).ok_or_else(|| Error::refused(format!("{text:?} is no upload's id")))
    }

    pub fn text(self) -> String {
        format!("{:016x}-{}", self.random, self.bytes)
    }

    pub fn block(self, number: u64, crc: Option<u32>) -> BlockId {
        let time = chrono::Utc::now().timestamp_millis().cast_unsigned();
        BlockId { upload: self, number: number as u16, crc, time }
    }
}

impl BlockId {
    pub fn text(self) -> String {
        let mut id = MAGIC.to_vec();
        id.extend(self.upload.random.to_be_bytes());
        id.extend(self.number.to_be_bytes());
        id.push(self.crc.is_some().into());
        id.extend(self.crc.unwrap_or(0).to_be_bytes());
        id.extend(&self.time.to_be_bytes()[2..]);
        id.resize(self.upload.bytes, 0);
        BASE64_STANDARD.encode(id)
    }

    /// `None` for a block of another program.
    pub fn parse(text: &str) -> Option<Self> {
        let id = BASE64_STANDARD.decode(text).ok().filter(|id| id.len() >= MIN_BYTES && id.starts_with(&MAGIC))?;
        let number = |from: usize, to: usize| id[from..to].iter().fold(0, |sum, &byte| sum << 8 | u64::from(byte));
        Some(BlockId {
            upload: UploadId { random: number(2, 10), bytes: id.len() },
            number: number(10, 12) as u16,
            crc: (id[12] == 1).then(|| number(13, 17) as u32),
            time: number(17, 23),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_1_reads_back_at_any_length_that_it_fits() {
        let upload = UploadId::parse("0102030405060708-24").unwrap();
        let block = BlockId { upload, number: 49_999, crc: Some(0xe3069283), time: 1_800_000_000_000 };
        assert_eq!(block.text(), "cgEBAgMEBQYHCMNPAeMGkoMBoxhcUAAA");
        assert_eq!(BlockId::parse(&block.text()), Some(block));
        let beside = |bytes: usize| UploadId::new(Some(&BASE64_STANDARD.encode(vec![7; bytes]))).unwrap();
        assert_eq!(beside(64).unwrap().block(1, None).text().len(), 88);
        assert_eq!((beside(22), BlockId::parse("AAAA")), (None, None));
    }
}
