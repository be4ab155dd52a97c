use std::io;

use hadoop_io::codec::{Codec, Decoder, Encoder};
use proptest::prelude::*;

const CODECS: [Codec; 4] = [Codec::Gzip, Codec::Lzop, Codec::Snappy, Codec::Zstd];
const MIB: usize = 1 << 20;
/// From `lzop --crc32`: it has a name, and checksums of its blocks.
const LZOP_SAMPLE: &str = "894c5a4f000d0a1a0a104020a01001010503001108000081a46b2f63740000000001667cb481040000005a\
    0000001fd13044a903616263616263202314000d6361626361626361626361626361626311000000000000";

fn encode(codec: Codec, plain: &[u8], piece: usize) -> Vec<u8> {
    let (mut encoder, mut output) = (Encoder::new(codec), Vec::new());
    plain.chunks(piece).for_each(|piece| encoder.encode(piece, &mut output).unwrap());
    encoder.finish(&mut output).unwrap();
    output
}

fn decode(codec: Codec, stored: &[u8], piece: usize) -> io::Result<Vec<u8>> {
    let (mut decoder, mut output) = (Decoder::new(codec), Vec::new());
    for mut input in stored.chunks(piece) {
        loop {
            let before = output.len();
            decoder.decode(&mut input, &mut output)?;
            assert!(output.len() - before <= MIB + MIB / 4, "one call appended {}", output.len() - before);
            if input.is_empty() && output.len() == before {
                break;
            }
        }
    }
    decoder.finish().map(|()| output)
}

/// Runs of noise and of repeats, so that some blocks shrink and some do not.
fn content() -> impl Strategy<Value = Vec<u8>> {
    let run = (prop::collection::vec(any::<u8>(), 0..300), prop_oneof![4 => Just(1), 1 => 2..2000usize]);
    prop::collection::vec(run, 0..5)
        .prop_map(|runs| runs.iter().flat_map(|(bytes, times)| bytes.repeat(*times)).collect())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn joined_files_come_back_whatever_the_pieces(first in content(), second in content(), piece in 1..5000usize) {
        for codec in CODECS {
            let stored = [encode(codec, &first, piece * 100), encode(codec, &second, piece)].concat();
            prop_assert!(decode(codec, &stored, piece).unwrap() == [&first[..], &second].concat(), "{codec:?}");
        }
    }
}

#[test]
fn names_are_read_by_their_last_extension() {
    for (name, expected) in [
        ("a.log.GZ", Some((Codec::Gzip, "a.log"))),
        ("a.gzip", Some((Codec::Gzip, "a"))),
        ("a.gz.lzop", Some((Codec::Lzop, "a.gz"))),
        ("a.snappy.parquet", None),
        ("gz", None),
    ] {
        assert_eq!(Codec::of_name(name), expected);
    }
    for codec in CODECS {
        assert_eq!(Codec::of_name(&format!("a.{}", codec.extension())), Some((codec, "a")));
    }
}

#[test]
fn every_cut_is_an_error_except_that_to_no_bytes() {
    for codec in CODECS {
        let stored = encode(codec, &b"one line\n".repeat(50), 100);
        assert_eq!(decode(codec, &[], 1).unwrap(), b"");
        for end in 1..stored.len() {
            let error = decode(codec, &stored[..end], 7).unwrap_err().to_string();
            assert!(error.ends_with("data is truncated"), "{codec:?} at {end}: {error}");
        }
    }
}

#[test]
fn plain_text_is_an_error_before_or_after_a_stream() {
    let text = b"this was never compressed";
    for codec in CODECS {
        for stored in [text.to_vec(), [&encode(codec, b"one", 9)[..], text].concat()] {
            let error = decode(codec, &stored, 100).unwrap_err().to_string();
            assert!(error.contains("data is corrupt: "), "{codec:?}: {error}");
        }
    }
}

#[test]
fn a_bomb_comes_out_a_little_at_a_time() {
    let zeros = vec![0; 5 * MIB];
    for codec in CODECS {
        assert!(decode(codec, &encode(codec, &zeros, MIB), MIB).unwrap() == zeros, "{codec:?}");
    }
}

#[test]
fn gzip_may_be_padded_with_zeros_but_not_made_of_them() {
    assert_eq!(decode(Codec::Gzip, &[encode(Codec::Gzip, b"one", 9), vec![0; 99]].concat(), 10).unwrap(), b"one");
    assert!(decode(Codec::Gzip, &[0; 99], 10).is_err());
}

#[test]
fn lzop_has_hadoops_header_and_stores_what_does_not_shrink() {
    let header = "894c5a4f000d0a1a0a 1010 20a0 0940 01 05 00000000 000081a4 00000000 00000000 00 25e60255";
    let expected = format!("{header} 00000002 00000002 6869 00000000").replace(' ', "");
    assert_eq!(hex::encode(encode(Codec::Lzop, b"hi", 9)), expected);
}

#[test]
fn blocks_fit_hadoops_buffers() {
    for (codec, start, limit) in [(Codec::Snappy, 0, 218_422u32), (Codec::Lzop, 38, 245_693)] {
        assert_eq!(encode(codec, &vec![7; MIB], MIB)[start..start + 4], limit.to_be_bytes());
    }
}

#[test]
fn a_snappy_block_may_have_several_chunks_or_none() {
    let stored = hex::decode("00000003 00000004 02046869 00000003 010021 00000000".replace(' ', "")).unwrap();
    assert_eq!(decode(Codec::Snappy, &stored, 3).unwrap(), b"hi!");
    assert_eq!(encode(Codec::Snappy, b"", 1), b"");
}

#[test]
fn lengths_that_cannot_be_true_are_refused() {
    let lzop_header = hex::encode(&encode(Codec::Lzop, b"", 1)[..38]);
    for (codec, stored, problem) in [
        (Codec::Snappy, "7fffffff 7fffffff".to_owned(), "the limit is 64 MiB"),
        (Codec::Snappy, "7fffffff 00000005 8080801000".to_owned(), "claims more than"),
        (Codec::Snappy, "ff060000 734e61507059".to_owned(), "Snappy's own framing"),
        (Codec::Lzop, format!("{lzop_header} 7fffffff"), "the limit is 64 MiB"),
        (Codec::Lzop, format!("{lzop_header} 01000000 00000003 110000"), "do not fit together"),
    ] {
        let error = decode(codec, &hex::decode(stored.replace(' ', "")).unwrap(), 100).unwrap_err().to_string();
        assert!(error.contains(problem), "{error}");
    }
}

fn fuzz(codec: Codec, foreign_samples: &[&str]) {
    let line = b"one line of a log, and 0123456789\n";
    let ours = [encode(codec, &line.repeat(20), 100), [encode(codec, line, 9), encode(codec, b"", 1)].concat()];
    let foreign = foreign_samples.iter().map(|sample| hex::decode(sample).unwrap());
    let samples: Vec<_> = ours.into_iter().chain(foreign).collect();
    fuzzer::fuzz(&samples, |stored| {
        let (mut decoder, mut output, mut total) = (Decoder::new(codec), Vec::new(), 0);
        for mut input in stored.chunks(stored.len() % 61 + 20) {
            while !input.is_empty() || !output.is_empty() {
                output.clear();
                decoder.decode(&mut input, &mut output)?;
                total += output.len();
            }
        }
        decoder.finish().map(|()| total)
    });
}

#[test]
fn fuzz_gzip() {
    fuzz(Codec::Gzip, &[]);
}

#[test]
fn fuzz_lzop() {
    fuzz(Codec::Lzop, &[LZOP_SAMPLE]);
}

#[test]
fn fuzz_snappy() {
    fuzz(Codec::Snappy, &["0000000300000004020468690000000301002100000000"]);
}

#[test]
fn fuzz_zstd() {
    fuzz(Codec::Zstd, &[]);
}
