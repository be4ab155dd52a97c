//! How much was done when, in bounded memory.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::Amount;

const MAX_POINTS: usize = 240;
/// The present speed is the mean over this many samples.
const RECENT_SAMPLES: usize = 30;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    pub seconds: f64,
    pub done: Amount,
}

/// The mean speed in a stretch of time that ends at `seconds`. Its JSON form is public.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Speed {
    pub seconds: f64,
    pub bytes_per_second: f64,
    pub files_per_second: f64,
}

impl Speed {
    pub fn between(from: Sample, to: Sample) -> Self {
        let per_second = |from_count: u64, to_count: u64| {
            (10.0 * to_count.saturating_sub(from_count) as f64 / (to.seconds - from.seconds).max(0.001)).round() / 10.0
        };
        Speed {
            seconds: to.seconds,
            bytes_per_second: per_second(from.done.bytes, to.done.bytes),
            files_per_second: per_second(from.done.files, to.done.files),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Throughput {
    recent: VecDeque<Sample>,
    /// The whole job, as every `2^thinnings`th sample.
    whole: Vec<Sample>,
    thinnings: u32,
    count: u64,
}

impl Throughput {
    pub fn add(&mut self, sample: Sample) {
        if self.recent.len() > RECENT_SAMPLES {
            self.recent.pop_front();
        }
        self.recent.push_back(sample);
        if self.count.is_multiple_of(1 << self.thinnings) {
            self.whole.push(sample);
        }
        self.count += 1;
        if self.whole.len() > MAX_POINTS {
            self.whole = self.whole.iter().copied().step_by(2).collect();
            self.thinnings += 1;
        }
    }

    /// Ends the series. `last` replaces the previous sample, since a very short stretch would show as a spike.
    pub fn close(&mut self, last: Sample) {
        self.recent.clear();
        self.whole.truncate(self.whole.len().saturating_sub(1).max(1));
        self.whole.push(last);
    }

    /// The two samples that the present speed is taken between.
    pub fn recent_span(&self) -> (Sample, Sample) {
        (self.recent.front().copied().unwrap_or_default(), self.recent.back().copied().unwrap_or_default())
    }

    pub fn speeds(&self) -> Vec<Speed> {
        self.whole.windows(2).map(|pair| Speed::between(pair[0], pair[1])).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_job_keeps_few_points_that_span_all_of_it() {
        let mut throughput = Throughput::default();
        for second in 0..100_000 {
            // Twice as fast in the second half.
            let bytes = 10 * (second + u64::saturating_sub(second, 50_000));
            throughput.add(Sample { seconds: second as f64, done: Amount { files: second, bytes } });
        }
        let (speeds, (from, to)) = (throughput.speeds(), throughput.recent_span());
        assert!((MAX_POINTS / 2..=MAX_POINTS).contains(&speeds.len()));
        assert_eq!(speeds[0], Speed { seconds: 512.0, bytes_per_second: 10.0, files_per_second: 1.0 });
        assert_eq!(speeds.last(), Some(&Speed { seconds: 99_840.0, bytes_per_second: 20.0, files_per_second: 1.0 }));
        assert_eq!(
            Speed::between(from, to),
            Speed { seconds: 99_999.0, bytes_per_second: 20.0, files_per_second: 1.0 }
        );
    }
}
