//! File contents that can be made, and recognised, from a short description.

use md5::{Digest, Md5};

/// A prime, so that the pattern never lines up with chunks, packets or blocks.
const PERIOD: usize = 251;
const LONGEST_QUOTED: usize = 64;

/// `length` bytes, byte `i` being `(seed + i) mod 251`.
pub fn pattern(length: usize, seed: usize) -> Vec<u8> {
    let cycle: Vec<u8> = (seed..seed + PERIOD).map(|value| (value % PERIOD) as u8).collect();
    let mut bytes = cycle.repeat(length / PERIOD + 1);
    bytes.truncate(length);
    bytes
}

/// Bytes that no codec can shrink.
pub fn noise(length: usize) -> Vec<u8> {
    let states = std::iter::successors(Some(1u64), |state| Some(state.wrapping_mul(6_364_136_223_846_793_005)));
    states.take(length).map(|state| (state >> 56) as u8).collect()
}

/// A file of Hadoop settings, such as `core-site.xml`.
pub fn site_xml(settings: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>) -> String {
    let escape = |text: &str| text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let mut xml = String::from("<configuration>\n");
    for (key, value) in settings {
        let (key, value) = (escape(key.as_ref()), escape(value.as_ref()));
        xml += &format!("  <property><name>{key}</name><value>{value}</value></property>\n");
    }
    xml + "</configuration>\n"
}

/// `'text'` for short contents, `@length+seed` for a [`pattern`], and a digest for the rest.
pub fn label(bytes: &[u8]) -> String {
    if bytes.len() <= LONGEST_QUOTED {
        format!("'{}'", String::from_utf8_lossy(bytes))
    } else if bytes == pattern(bytes.len(), bytes[0].into()) {
        format!("@{}+{}", bytes.len(), bytes[0])
    } else {
        format!("{} bytes, md5 {}", bytes.len(), hex::encode(Md5::digest(bytes)))
    }
}
