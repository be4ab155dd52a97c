//! What an ETag is worth. S3's is a digest of the bytes, but some gateways give every file the same one.

use std::collections::HashSet;

use aws_sdk_s3::primitives::DateTime;
use store::Status;

const MD5_OF_NOTHING: &str = "d41d8cd98f00b204e9800998ecf8427e";

/// Whether an ETag is an MD5, or the MD5 of the parts' MD5s with their number. Of the constants that gateways use, this
/// catches only those that look made up.
pub fn is_digest(etag: &str, len: u64) -> bool {
    let (md5, parts) = etag.split_once('-').unwrap_or((etag, "1"));
    md5.len() == 32
        && md5.bytes().all(|digit| digit.is_ascii_hexdigit())
        && parts.parse::<u16>().is_ok_and(|parts| parts > 0)
        && md5[..16] != md5[16..]
        && md5.bytes().collect::<HashSet<_>>().len() > 4
        && (len == 0 || !md5.eq_ignore_ascii_case(MD5_OF_NOTHING))
}

/// The [`Status::version`] for an ETag. An ETag of unknown form may not change with the bytes, so the time is added. A
/// constant ETag gives `None`.
pub fn version(etag: &str, len: u64, seconds: i64) -> Option<String> {
    let etag = etag.trim_matches('"');
    if is_digest(etag, len) {
        return Some(etag.to_owned());
    }
    let first = etag.split('-').next().unwrap_or_default();
    let is_fixed = first.bytes().all(|digit| digit == b'0') && etag.len() - first.len() <= "-10000".len()
        || first.len() == 32 && first.bytes().all(|digit| digit.is_ascii_hexdigit()) && !is_digest(first, len);
    (!is_fixed).then(|| format!("{etag}\n{seconds}"))
}

pub fn digest(status: &Status) -> Option<&str> {
    status.version.as_deref().filter(|version| is_digest(version, status.len))
}

/// For an `If-Match` header, so that only the object that was seen is read.
pub fn if_match(seen: &Status) -> Option<String> {
    Some(format!("\"{}\"", seen.version.as_ref()?.split('\n').next()?))
}

/// The time that the object must still have, where its ETag proves nothing.
pub fn pinned_time(seen: &Status) -> Option<DateTime> {
    (digest(seen).is_none() && seen.modified > 0).then(|| DateTime::from_secs(seen.modified / 1000))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_real_digest_is_a_version_by_itself() {
        for real in ["f97c5d29941bfb1b2fdab0874906ab82", "F97C5D29941BFB1B2FDAB0874906AB82-10000"] {
            assert_eq!(version(&format!("\"{real}\""), 3, 7).as_deref(), Some(real));
        }
        assert!(is_digest(MD5_OF_NOTHING, 0));
        let (zeros, beef) = ("0".repeat(32), "deadbeef".repeat(4));
        for fixed in ["", "\"\"", "0", "-1", &zeros, &format!("{zeros}-1"), &beef, MD5_OF_NOTHING] {
            assert_eq!(version(fixed, 3, 7), None, "{fixed}");
        }
        for unknown in ["gateway", "0x8DB1-4f", &"é".repeat(16)] {
            let seen = Status { version: version(unknown, 3, 7), len: 3, modified: 7000, ..Status::default() };
            assert_ne!(seen.version, version(unknown, 3, 8));
            assert_eq!((digest(&seen), if_match(&seen)), (None, Some(format!("\"{unknown}\""))));
            assert_eq!(pinned_time(&seen), Some(DateTime::from_secs(7)));
        }
    }
}
