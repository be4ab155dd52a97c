//! A list of texts as `Utf8.java` has it: each is a big-endian 32-bit length, then UTF-8.

pub(crate) fn encode(texts: &[String]) -> Vec<u8> {
    texts.iter().flat_map(|text| (text.len() as u32).to_be_bytes().into_iter().chain(text.bytes())).collect()
}

pub(crate) fn decode(mut list: &[u8]) -> Option<Vec<String>> {
    let mut texts = Vec::new();
    while !list.is_empty() {
        let (length, rest) = list.split_first_chunk()?;
        let (text, rest) = rest.split_at_checked(u32::from_be_bytes(*length) as usize)?;
        texts.push(str::from_utf8(text).ok()?.to_owned());
        list = rest;
    }
    Some(texts)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn texts_keep_every_character() {
        let texts = ["", "\0😀"].map(str::to_owned);
        let list = b"\0\0\0\0\0\0\0\x05\0\xf0\x9f\x98\x80";
        assert_eq!(encode(&texts), list);
        assert_eq!(decode(list).unwrap(), texts);
    }

    #[test]
    fn a_damaged_list_is_refused() {
        for list in [&b"\0\0"[..], b"\0\0\0\x02a", b"\0\0\0\x01\xff"] {
            assert_eq!(decode(list), None);
        }
    }
}
