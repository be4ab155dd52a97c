use std::io;

use hadoop_io::listing::{Reader, Record, Writer, decode_range};
use hadoop_io::{AclEntry, AclKind, AclScope, CopyListingFileStatus};

const HEADER_BYTES: usize = 98;
const MARKER_BYTES: usize = 20;

fn file() -> Record {
    let status = CopyListingFileStatus {
        path: "hdfs://nn/s/f".into(),
        length: 5,
        replication: 3,
        block_size: 128 << 20,
        modification_time: 1000,
        access_time: 2000,
        permission: 0o644,
        owner: "u".into(),
        group: "g".into(),
        chunk_length: 5,
        ..Default::default()
    };
    ("/f".into(), status)
}

fn directory() -> Record {
    let status = CopyListingFileStatus {
        path: "hdfs://nn/s/d 😀".into(),
        is_directory: true,
        permission: 0o1777,
        acl: Some(vec![
            AclEntry { scope: AclScope::Access, kind: AclKind::User, name: Some("ann".into()), permission: 5 },
            AclEntry { scope: AclScope::Default, kind: AclKind::Mask, name: None, permission: 7 },
        ]),
        xattrs: Some(vec![("user.k".into(), Some(vec![0, 255])), ("user.none".into(), None)]),
        ..Default::default()
    };
    ("/d 😀".into(), status)
}

/// The file, and the positions before and after each record.
fn write(records: &[Record]) -> (Vec<u8>, Vec<usize>) {
    let mut writer = Writer::new(Vec::new()).unwrap();
    let mut positions = vec![writer.position() as usize];
    for (key, status) in records {
        writer.append(key, status).unwrap();
        positions.push(writer.position() as usize);
    }
    (writer.into_inner(), positions)
}

fn read(bytes: &[u8]) -> io::Result<Vec<Record>> {
    Reader::new(bytes)?.collect()
}

#[test]
fn a_record_has_hadoops_bytes_and_a_marker_after_it() {
    let (bytes, _) = write(&[file()]);
    let (header, rest) = bytes.split_at(HEADER_BYTES);
    let (classes, sync) = header.split_at(82);
    assert_eq!(
        classes,
        b"SEQ\x06\x19org.apache.hadoop.io.Text\x2dorg.apache.hadoop.tools.CopyListingFileStatus\0\0\0\0\0\0"
    );
    let record = "0000004f 00000003 022f66 0d686466733a2f2f6e6e2f732f66 0000000000000005 00 0003 0000000008000000 \
                  00000000000003e8 00000000000007d0 01a4 0175 0167 ff ffffffff 0000000000000000 0000000000000005";
    assert_eq!(hex::encode(rest), format!("{}ffffffff{}", record.replace(' ', ""), hex::encode(sync)));
}

#[test]
fn every_range_between_positions_decodes() {
    let records = [file(), directory(), file()];
    let (bytes, positions) = write(&records);
    assert_eq!(read(&bytes).unwrap(), records);
    for start in 0..=3 {
        for end in start..=3 {
            assert_eq!(decode_range(&bytes[positions[start]..positions[end]]).unwrap(), records[start..end]);
        }
    }
}

#[test]
fn markers_are_optional() {
    let (mut bytes, positions) = write(&[file(), directory()]);
    bytes.drain(positions[1] - MARKER_BYTES..positions[1]);
    assert_eq!(read(&bytes).unwrap(), [file(), directory()]);
}

#[test]
fn a_cut_within_a_record_or_marker_is_an_error() {
    let (bytes, _) = write(&[directory()]);
    for end in (0..bytes.len()).filter(|&end| end != HEADER_BYTES && end != bytes.len() - MARKER_BYTES) {
        assert_eq!(read(&bytes[..end]).unwrap_err().to_string(), "the listing is truncated or corrupt", "at {end}");
    }
}

#[test]
fn foreign_and_corrupt_files_are_explained() {
    let (bytes, _) = write(&[file()]);
    for (offset, flip, message) in [
        (0, 1, "not a SequenceFile"),
        (3, 3, "version 5, not 6"),
        (29, 1, "keys are org.apache.hadoop.io.Texu, not"),
        (75, 1, "values are org.apache.hadoop.tools.CopyListingFileStatur, not"),
        (76, 1, "compressed"),
        (98, 0x7f, "the limit is 64 MiB"),
        (102, 0x7f, "a key exceeds its record"),
        (bytes.len() - 1, 1, "sync marker differs"),
    ] {
        let mut damaged = bytes.clone();
        damaged[offset] ^= flip;
        let error = read(&damaged).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn an_acl_too_long_for_the_format_is_refused_whole() {
    let (key, mut status) = directory();
    status.acl = status.acl.map(|acl| vec![acl[0].clone(); 128]);
    let mut writer = Writer::new(Vec::new()).unwrap();
    assert!(writer.append(&key, &status).unwrap_err().to_string().contains("more than 127 ACL entries"));
    assert_eq!(writer.into_inner().len(), HEADER_BYTES);
}

#[test]
fn fuzz_sequence_files() {
    fuzzer::fuzz(&[write(&[file(), directory()]).0], |bytes| {
        decode_range(bytes.get(HEADER_BYTES..).unwrap_or_default()).ok();
        Reader::new(bytes)?.try_fold(0, |count, record| record.map(|_| count + 1))
    });
}
