//! File contents that tell where they came from, also after they are merged or compressed.

use std::fmt;

use bytes::Bytes;
use hadoop_io::codec::{Codec, Decoder, Encoder};

/// The bytes `<id:len>`, and noise up to that length. No two sources share a piece.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Piece {
    pub id: u32,
    pub len: usize,
}

impl Piece {
    /// Room for any label. A piece is at least this long, or empty.
    pub const MIN_LEN: usize = 16;

    fn bytes(self) -> Vec<u8> {
        let mut bytes = vec![0; self.len];
        fastrand::Rng::with_seed(self.id.into()).fill(&mut bytes);
        bytes.iter_mut().zip(self.to_string().bytes()).for_each(|(byte, label)| *byte = label);
        bytes
    }

    fn at_start_of(bytes: &[u8]) -> Option<Piece> {
        let label = bytes.strip_prefix(b"<")?.split(|byte| *byte == b'>').next()?;
        let (id, len) = str::from_utf8(label).ok()?.split_once(':')?;
        let piece = Piece { id: id.parse().ok()?, len: len.parse().ok()? };
        ((1..=bytes.len()).contains(&piece.len) && bytes.starts_with(&piece.bytes())).then_some(piece)
    }
}

impl fmt::Display for Piece {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<{}:{}>", self.id, self.len)
    }
}

/// The id of a file's first piece, even if that piece is partial or damaged.
pub fn first_piece(content: &[u8]) -> Option<u32> {
    str::from_utf8(content.strip_prefix(b"<")?.split(|byte| *byte == b':').next()?).ok()?.parse().ok()
}

/// The pieces, compressed if the name says so.
pub fn encode(name: &str, pieces: &[Piece]) -> Bytes {
    pack(name, pieces.iter().flat_map(|piece| piece.bytes()).collect())
}

/// Compresses `plain` if `name` has a codec's extension.
pub fn pack(name: &str, plain: Vec<u8>) -> Bytes {
    let Some((codec, _)) = Codec::of_name(name) else { return plain.into() };
    let (mut encoder, mut packed) = (Encoder::new(codec), Vec::new());
    encoder.encode(&plain, &mut packed).and_then(|()| encoder.finish(&mut packed)).expect("memory takes any bytes");
    packed.into()
}

/// `None` unless the file consists of whole, undamaged pieces.
pub fn decode(name: &str, content: &[u8]) -> Option<Vec<Piece>> {
    let unpacked = match Codec::of_name(name) {
        Some((codec, _)) => Some(unpack(codec, content)?),
        None => None,
    };
    let (mut rest, mut pieces) = (unpacked.as_deref().unwrap_or(content), Vec::new());
    while !rest.is_empty() {
        let piece = Piece::at_start_of(rest)?;
        rest = &rest[piece.len..];
        pieces.push(piece);
    }
    Some(pieces)
}

fn unpack(codec: Codec, mut content: &[u8]) -> Option<Vec<u8>> {
    let (mut decoder, mut plain) = (Decoder::new(codec), Vec::new());
    loop {
        let before = plain.len();
        decoder.decode(&mut content, &mut plain).ok()?;
        if content.is_empty() && plain.len() == before {
            return decoder.finish().ok().map(|()| plain);
        }
    }
}

pub fn label(pieces: &[Piece]) -> String {
    if pieces.is_empty() { "no bytes".into() } else { pieces.iter().map(Piece::to_string).collect() }
}

pub fn describe(name: &str, content: &[u8]) -> String {
    decode(name, content).map_or_else(|| format!("{} partial or damaged bytes", content.len()), |pieces| label(&pieces))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_whole_pieces_and_nothing_else() {
        let pieces = [Piece { id: 7, len: 100 }, Piece { id: 8, len: Piece::MIN_LEN }];
        for name in ["f", "f.gz"] {
            let content = encode(name, &pieces);
            assert_eq!(decode(name, &content).unwrap(), pieces);
            assert_eq!(decode(name, &content[..content.len() - 1]), None);
            let mut damaged = content.to_vec();
            damaged[50] ^= 1;
            assert_eq!(decode(name, &damaged), None);
        }
    }
}
