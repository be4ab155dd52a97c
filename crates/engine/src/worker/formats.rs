//! Detects the formats that cannot be read once concatenated. It goes by content, as Hive's files have no extension.

/// Avro's header names its schema, though the user's own metadata may come first.
const AVRO_HEADER_BYTES: usize = 64 << 10;
const HEAD_BYTES: usize = 16;
const TAIL_BYTES: usize = 16;

/// Watches a file's bytes go by, and keeps the first and the last few.
#[derive(Default)]
pub struct FormatDetector {
    head: Vec<u8>,
    tail: Vec<u8>,
    len: u64,
}

impl FormatDetector {
    pub fn update(&mut self, data: &[u8]) {
        let mut rest = data;
        for limit in [HEAD_BYTES, AVRO_HEADER_BYTES] {
            if limit == HEAD_BYTES || self.head.starts_with(b"Obj\x01") {
                let (taken, left) = rest.split_at(limit.saturating_sub(self.head.len()).min(rest.len()));
                self.head.extend_from_slice(taken);
                rest = left;
            }
        }
        self.tail.extend_from_slice(&data[data.len().saturating_sub(TAIL_BYTES)..]);
        self.tail.drain(..self.tail.len().saturating_sub(TAIL_BYTES));
        self.len += data.len() as u64;
    }

    /// The first letters alone do not decide, since a text may start with them.
    pub fn format(&self) -> Option<&'static str> {
        let has_footer = |magic: &[u8]| {
            let footer_len = self.tail.strip_suffix(magic).and_then(|before| before.last_chunk());
            footer_len.is_some_and(|&len| u64::from(u32::from_le_bytes(len)) + 12 <= self.len)
        };
        // The postscript ends with its field 8000, the magic, and is followed by its own length.
        let has_postscript = self.tail.split_last().is_some_and(|(_, before)| before.ends_with(b"\x82\xf4\x03\x03ORC"));
        match self.head[..] {
            [b'P', b'A', b'R', b'1' | b'E', ..] if has_footer(&self.head[..4]) => Some("Parquet"),
            [b'O', b'R', b'C', ..] if has_postscript => Some("ORC"),
            [b'O', b'b', b'j', 1, ..] if self.head.windows(12).any(|name| name == b"\x16avro.schema") => Some("Avro"),
            [b'S', b'E', b'Q', 4..=6, ..] => Some("SequenceFile"),
            [b'R', b'C', b'F', 1, 0 | 1, 0, ..] | [b'R', b'C', b'F', 1, 1, _, b'a'..=b'z', ..] => Some("RCFile"),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn knows_a_format_by_more_than_its_first_letters() {
        for (content, expected) in [
            (&b"PAR1data-footer\x06\0\0\0PAR1"[..], Some("Parquet")),
            (b"PAR1 is a name, and so is PAR1", None),
            (b"ORCstripes\x08\x01\x82\xf4\x03\x03ORC\x09", Some("ORC")),
            (b"ORCHID\nORC\n", None),
            (b"Obj\x01\x04\x14avro.codec\x08null\x16avro.schema\x02{", Some("Avro")),
            (b"Obj\x01is a row of Hive's\n", None),
            (b"SEQ\x06\x19org.apache.hadoop.io.Text", Some("SequenceFile")),
            (b"SEQUENCE\n", None),
            (b"", None),
        ] {
            for piece in [1, 5, 100] {
                let mut detector = FormatDetector::default();
                content.chunks(piece).for_each(|piece| detector.update(piece));
                assert_eq!(detector.format(), expected, "{}", content.escape_ascii());
            }
        }
    }
}
