//! What the scheduler knows of hosts: which are bad, which `-m` still wants, and how near each is to a file.

use std::collections::BTreeMap;
use std::time::Duration;

use store::Host;

use super::Time;
use crate::model::Tuning;

/// A host is first barred for this many leases, and each further time for twice as long.
const LEASES_PER_BAR: u32 = 4;
/// Bars stay short, since the barred host may be the only one that the job gets.
const MAX_DOUBLINGS: u32 = 2;
/// Under `-m`, the bytes to copy that are worth one more host.
const BYTES_PER_HOST: u64 = 100 << 20;
/// How long work is kept for a host whose container has not started yet.
const CONTAINER_WAIT: Duration = Duration::from_secs(10);

/// From a worker to a file's blocks, the best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Distance {
    SameHost,
    /// Such a task goes before those that are known to be remote, since it may turn up local files.
    Unknown,
    SameRack,
    Remote,
}

#[derive(Default)]
struct Known {
    /// Learnt from the blocks that it holds.
    rack: Option<String>,
    barred_until: Time,
    bars: u32,
    /// What its workers were given to copy, and have not passed on.
    bytes: u64,
}

pub struct Hosts {
    /// How many hosts the cluster has.
    count: usize,
    known: BTreeMap<String, Known>,
    first_bar: Duration,
    /// The most that `-m` asks for.
    spread: usize,
    bytes_to_copy: u64,
    awaited_until: Time,
}

impl Hosts {
    pub fn new(count: usize, tuning: &Tuning) -> Self {
        let (first_bar, spread) = (tuning.lease * LEASES_PER_BAR, count.min(tuning.spread as usize));
        Hosts { count, known: BTreeMap::new(), first_bar, spread, bytes_to_copy: 0, awaited_until: Time::ZERO }
    }

    pub fn are_many(&self) -> bool {
        self.count > 1
    }

    /// Gives the host no work for a while. When all have failed, the fault is not theirs, and the others are forgiven.
    pub fn bar(&mut self, host: &str, now: Time) {
        if self.is_barred(host, now) {
            return;
        }
        if self.barred(now).count() + 1 >= self.count {
            self.known.values_mut().for_each(|known| known.barred_until = now);
        }
        let known = self.known.entry(host.into()).or_default();
        known.barred_until = now + self.first_bar * (1 << known.bars.min(MAX_DOUBLINGS));
        known.bars += 1;
    }

    pub fn is_barred(&self, host: &str, now: Time) -> bool {
        self.known.get(host).is_some_and(|known| now < known.barred_until)
    }

    pub fn barred(&self, now: Time) -> impl Iterator<Item = &String> {
        self.known.iter().filter(move |(_, known)| now < known.barred_until).map(|(host, _)| host)
    }

    pub fn expect_to_copy(&mut self, bytes: u64, now: Time) {
        let before = self.wanted();
        self.bytes_to_copy += bytes;
        if self.wanted() > before {
            self.awaited_until = now + CONTAINER_WAIT;
        }
    }

    /// How many hosts `-m` wants at work, the master's included.
    pub fn wanted(&self) -> usize {
        self.spread.min((self.bytes_to_copy / BYTES_PER_HOST) as usize + 1)
    }

    /// How many of the wanted hosts have had no work yet, and are still waited for.
    pub fn awaited(&self, now: Time) -> usize {
        if now >= self.awaited_until {
            return 0;
        }
        let usable = self.count.saturating_sub(self.barred(now).count());
        let at_work = self.known.values().filter(|known| known.bytes > 0 && now >= known.barred_until).count();
        self.wanted().min(usable).saturating_sub(at_work)
    }

    pub fn has_had_work(&self, host: &str) -> bool {
        self.known.get(host).is_some_and(|known| known.bytes > 0)
    }

    pub fn give(&mut self, host: &str, bytes: u64) {
        self.known.entry(host.into()).or_default().bytes += bytes;
    }

    pub fn take_back(&mut self, host: &str, bytes: u64) {
        self.known.get_mut(host).into_iter().for_each(|known| known.bytes = known.bytes.saturating_sub(bytes));
    }

    pub fn learn_racks(&mut self, hosts: &[Host]) {
        for Host { name, rack } in hosts {
            self.known.entry(name.clone()).or_default().rack.get_or_insert_with(|| rack.clone());
        }
    }

    pub fn distance(&self, host: &str, blocks_on: &[Host]) -> Distance {
        let rack = || self.known.get(host)?.rack.as_ref();
        if blocks_on.is_empty() {
            Distance::Unknown
        } else if blocks_on.iter().any(|holder| holder.name == host) {
            Distance::SameHost
        } else if rack().is_some_and(|rack| blocks_on.iter().any(|holder| holder.rack == *rack)) {
            Distance::SameRack
        } else {
            Distance::Remote
        }
    }
}
