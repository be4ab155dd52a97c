//! Random edits of an input, aimed at length fields.

use std::ops::Range;

use fastrand::Rng;

/// Extreme lengths in three encodings: big-endian, Hadoop's variable-length integers, and protobuf's varints.
const LENGTHS: [&[u8]; 14] = [
    &[0, 0, 0, 0],
    &[0, 0x80, 0, 0],
    &[3, 0xff, 0xff, 0xff],
    &[0x7f, 0xff, 0xff, 0xff],
    &[0x80, 0, 0, 0],
    &[0xff, 0xff, 0xff, 0xff],
    &[0x7f, 0xff],
    &[0x8d, 0x80, 0, 0],
    &[0x8c, 0x7f, 0xff, 0xff, 0xff],
    &[0x88, 0x7f, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff],
    &[0x80, 0x80, 0x80, 4],
    &[0xff, 0xff, 0xff, 0xff, 7],
    &[0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x7f],
    &[0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 1],
];

/// `start` after a few edits, some of which bring in pieces of `donor`.
pub fn mutation(start: &[u8], donor: &[u8], rng: &mut Rng) -> Vec<u8> {
    let mut bytes = start.to_vec();
    for _ in 0..1 << rng.u32(..3) {
        let place = short_range(&bytes, rng);
        let overwritten = |length: usize| place.start..bytes.len().min(place.start + length);
        let inserted = place.start..place.start;
        let length = LENGTHS[rng.usize(..LENGTHS.len())];
        let first = bytes.get(place.start).copied().unwrap_or(0);
        let (old, new) = match rng.u32(..10) {
            0 => (overwritten(1), vec![rng.u8(..)]),
            1 => (overwritten(1), vec![first ^ (1 << rng.u32(..8))]),
            2 => (overwritten(1), vec![first.wrapping_add_signed(rng.i8(-4..=4))]),
            3 => (overwritten(length.len()), length.to_vec()),
            4 => (overwritten(1), length.to_vec()),
            5 => (place, Vec::new()),
            6 => (place.start..bytes.len(), Vec::new()),
            7 => (inserted, bytes[place].repeat(rng.usize(1..40))),
            8 => (inserted, donor[short_range(donor, rng)].to_vec()),
            _ => (place.start..bytes.len(), donor[rng.usize(..=donor.len())..].to_vec()),
        };
        bytes.splice(old, new);
    }
    bytes
}

fn short_range(bytes: &[u8], rng: &mut Rng) -> Range<usize> {
    let start = rng.usize(..=bytes.len());
    start..bytes.len().min(start + rng.usize(1..=8))
}
