//! A seeded mutation fuzzer that runs as an ordinary test, on stable Rust.
//!
//! It tries the same few inputs in every run. With `RDISTCP_FUZZ_SECONDS` it goes on for that long, from a random seed.
//! `RDISTCP_FUZZ_SEED` fixes the seed.

mod allocator;
mod mutate;

use std::collections::HashSet;
use std::env;
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use fastrand::Rng;

const USUAL_ROUNDS: usize = 2000;
const MAX_CORPUS: usize = 2000;
const MAX_SAMPLE_BYTES: usize = 4 << 10;
/// Inputs are a few KiB, so a parser that wants more than this at once has believed a length field.
const MAX_ALLOCATION: usize = 4 << 20;

/// Fails the test if `parse` panics, or allocates too much on this thread, for a mutation of the valid `samples`.
///
/// `parse` returns how much it found, such as a count of records. An input with a new kind of result is mutated further.
pub fn fuzz<E: Display>(samples: &[impl AsRef<[u8]>], mut parse: impl FnMut(&[u8]) -> Result<usize, E>) {
    let mut corpus: Vec<_> = samples.iter().map(|sample| sample.as_ref().to_vec()).collect();
    for sample in &corpus {
        assert!(sample.len() <= MAX_SAMPLE_BYTES, "a sample has {} bytes", sample.len());
        parse(sample).unwrap_or_else(|error| panic!("a sample is not valid: {error}"));
    }
    let seconds = number_in("RDISTCP_FUZZ_SECONDS").unwrap_or(0);
    let seed = number_in("RDISTCP_FUZZ_SEED").unwrap_or_else(|| if seconds == 0 { 0 } else { fastrand::u64(..) });
    eprintln!("RDISTCP_FUZZ_SEED={seed}");
    let (mut rng, end) = (Rng::with_seed(seed), Instant::now() + Duration::from_secs(seconds));
    let (mut kinds, mut rounds) = (HashSet::new(), 0);
    while rounds < USUAL_ROUNDS || Instant::now() < end {
        // Half of the inputs stay close to a valid one, and so get far into the parser.
        let choices = if rng.bool() { samples.len() } else { corpus.len() };
        let (start, donor) = (&corpus[rng.usize(..choices)], &corpus[rng.usize(..corpus.len())]);
        let input = mutate::mutation(start, donor, &mut rng);
        let (result, largest) = allocator::watch(|| catch_unwind(AssertUnwindSafe(|| parse(&input))));
        let result = result.unwrap_or_else(|_| panic!("the parser panicked on {}", hex::encode(&input)));
        assert!(largest <= MAX_ALLOCATION, "the parser allocated {largest} bytes for {}", hex::encode(&input));
        if kinds.insert(kind_of(result)) && corpus.len() < MAX_CORPUS && input.len() <= MAX_SAMPLE_BYTES {
            corpus.push(input);
        }
        rounds += 1;
    }
    eprintln!("{rounds} inputs gave {} kinds of result", kinds.len());
}

/// The order of magnitude of a success, or the first letters of an error.
fn kind_of(result: Result<usize, impl Display>) -> Result<Option<u32>, String> {
    let letters = |error: String| error.chars().filter(char::is_ascii_lowercase).take(60).collect();
    result.map(usize::checked_ilog2).map_err(|error| letters(error.to_string()))
}

fn number_in(variable: &str) -> Option<u64> {
    let text = env::var(variable).ok()?;
    Some(text.parse().unwrap_or_else(|_| panic!("{variable} must be a whole number")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[should_panic(expected = "the parser panicked on")]
    fn finds_an_unchecked_index() {
        fuzz(&[[1, 7]], |bytes| bytes.first().map(|&index| bytes[usize::from(index)].into()).ok_or("empty"));
    }

    #[test]
    #[should_panic(expected = "the parser allocated")]
    fn finds_a_length_that_is_believed() {
        let room = |length: &[u8; 4]| vec![0u8; u32::from_be_bytes(*length) as usize >> 4].len();
        fuzz(&[[0, 0, 0, 1, 7]], |bytes| bytes.first_chunk().map(room).ok_or("short"));
    }
}
