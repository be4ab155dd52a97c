//! How far a worker is, and what it waits for.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::FutureExt;
use tokio::time::Instant;

use super::{Amount, FileInTransit, Item, Limit, SLOWEST_FILES, Waits};

/// A file is shown among the slowest only after this long.
const SLOW: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Meter {
    files: AtomicU64,
    bytes: AtomicU64,
    /// Grows with all work, also with work that is repeated or only reads.
    steps: AtomicU64,
    waits: Mutex<WaitClock>,
    /// Keyed by the step at which each file began, so the oldest comes first.
    in_transit: Mutex<BTreeMap<u64, Transit>>,
}

/// Also counts waits that have not ended, or a stall would be blamed on the last wait that did.
struct WaitClock {
    /// The sum of all waits up to `since`.
    total: Waits,
    running: [(Limit, u32); 4],
    since: Instant,
}

impl Default for WaitClock {
    fn default() -> Self {
        let running = [Limit::Source, Limit::Target, Limit::Metadata, Limit::Bandwidth].map(|limit| (limit, 0));
        WaitClock { total: Waits::default(), running, since: Instant::now() }
    }
}

impl WaitClock {
    fn advance(&mut self) {
        // Whole microseconds, which is what `Waits` keeps, so that frequent calls lose no time.
        let step = Duration::from_micros(self.since.elapsed().as_micros() as u64);
        self.since += step;
        self.running.iter().for_each(|&(limit, count)| self.total.add(limit, step * count));
    }

    fn running_for(&mut self, limit: Limit) -> &mut u32 {
        self.advance();
        &mut self.running[limit as usize].1
    }
}

/// A wait in progress. It ends when it is dropped.
struct Wait<'a>(&'a Mutex<WaitClock>, Limit);

impl Drop for Wait<'_> {
    fn drop(&mut self) {
        *self.0.lock().unwrap().running_for(self.1) -= 1;
    }
}

struct Transit {
    item: Item,
    since: Instant,
    sent: Arc<AtomicU64>,
}

impl Meter {
    pub fn total(&self) -> Amount {
        Amount { files: self.files.load(Relaxed), bytes: self.bytes.load(Relaxed) }
    }

    pub fn steps(&self) -> u64 {
        self.steps.load(Relaxed)
    }

    pub fn step(&self) {
        self.steps.fetch_add(1, Relaxed);
    }

    pub fn waits(&self) -> Waits {
        let mut clock = self.waits.lock().unwrap();
        clock.advance();
        clock.total
    }

    /// Charges the time that `work` takes to what it waits for.
    pub fn time<F: Future>(&self, limit: Limit, work: F) -> impl Future<Output = F::Output> {
        *self.waits.lock().unwrap().running_for(limit) += 1;
        let wait = Wait(&self.waits, limit);
        work.map(move |output| {
            drop(wait);
            output
        })
    }

    pub fn slowest(&self) -> Vec<FileInTransit> {
        let describe = |Transit { item, since, sent }: &Transit| FileInTransit {
            source: item.source.to_string(),
            len: item.len,
            sent: sent.load(Relaxed),
            seconds: since.elapsed().as_secs_f64(),
        };
        let in_transit = self.in_transit.lock().unwrap();
        in_transit.values().take(SLOWEST_FILES).filter(|file| file.since.elapsed() > SLOW).map(describe).collect()
    }

    /// Starts metering a file, of which `counted` bytes are in the total already.
    pub fn start(&self, counted: u64) -> FileMeter<'_> {
        FileMeter { meter: self, counted, shown: None }
    }
}

/// Counts each byte of one file once, however often it is sent.
pub struct FileMeter<'a> {
    meter: &'a Meter,
    counted: u64,
    shown: Option<(u64, Arc<AtomicU64>)>,
}

impl FileMeter<'_> {
    /// From now on the file may be shown among the slowest.
    pub fn show(&mut self, item: &Item) {
        if self.shown.is_none() {
            let (step, sent) = (self.meter.steps.fetch_add(1, Relaxed), Arc::new(AtomicU64::new(self.counted)));
            let transit = Transit { item: item.clone(), since: Instant::now(), sent: sent.clone() };
            self.meter.in_transit.lock().unwrap().insert(step, transit);
            self.shown = Some((step, sent));
        }
    }

    pub fn reach(&mut self, offset: u64) {
        self.meter.step();
        self.meter.bytes.fetch_add(offset.saturating_sub(self.counted), Relaxed);
        self.counted = self.counted.max(offset);
        self.shown.iter().for_each(|(_, sent)| sent.store(offset, Relaxed));
    }

    /// Counts more bytes, but none past `limit`, since a retry reads the same bytes again.
    pub fn advance(&mut self, bytes: u64, limit: u64) {
        self.reach((self.counted + bytes).min(limit));
    }

    pub fn finish(mut self, amount: Amount) {
        self.reach(amount.bytes);
        self.meter.files.fetch_add(amount.files, Relaxed);
    }
}

impl Drop for FileMeter<'_> {
    fn drop(&mut self) {
        if let Some((step, _)) = &self.shown {
            self.meter.in_transit.lock().unwrap().remove(step);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_counts_while_it_goes_on_and_no_longer_once_it_is_given_up() {
        let meter = Meter::default();
        let stalled = meter.time(Limit::Target, std::future::pending::<()>());
        std::thread::sleep(Duration::from_millis(1));
        assert_eq!(meter.waits().longest(), Some(Limit::Target));
        drop(stalled);
        let (before, mut gain) = (meter.waits(), Waits::default());
        std::thread::sleep(Duration::from_millis(1));
        gain.add_gain(&meter.waits(), &before);
        assert_eq!(gain.longest(), None);
    }
}
