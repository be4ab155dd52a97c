//! The links to the workers, and each one's share of the job's small files and bandwidth.

use std::collections::{BTreeMap, VecDeque};

use tokio::sync::mpsc::UnboundedSender;

use crate::model::{Claim, Event, Share, ToWorker, Tuning, WorkerId};
use crate::schedule::Busy;

/// Resizing the shares takes a message to every worker. So one share in this many is kept spare, for workers that join.
const SPARE_SHARE: usize = 32;
/// More than the files of the splits that a worker holds at once.
const CLAIMS_KEPT: usize = 4096;

struct Peer {
    link: UnboundedSender<ToWorker>,
    share: Option<Share>,
    /// If the worker is lost, these tell whoever redoes its splits which files the job itself has copied.
    latest_claims: VecDeque<Claim>,
}

pub struct Peers {
    tuning: Tuning,
    peers: BTreeMap<WorkerId, Peer>,
    /// How many workers the shares are cut for. Never fewer than are busy.
    cut_for: Busy,
    share: Share,
}

impl Peers {
    pub fn new(tuning: Tuning) -> Self {
        let cut_for = Busy { all: 1, with_small_files: 1 };
        Peers { share: share(&tuning, cut_for), tuning, peers: BTreeMap::new(), cut_for }
    }

    pub fn add(&mut self, worker: WorkerId, link: UnboundedSender<ToWorker>) {
        self.peers.insert(worker, Peer { link, share: None, latest_claims: VecDeque::new() });
    }

    /// Sets the most small files of one worker, from the next `share_out` on. Returns whether that is a change.
    pub fn set_small_files(&mut self, most: usize) -> bool {
        std::mem::replace(&mut self.tuning.small_files_per_worker, most) != most
    }

    /// Returns the worker's latest claims.
    pub fn remove(&mut self, worker: WorkerId) -> Vec<Claim> {
        self.peers.remove(&worker).map_or(Vec::new(), |peer| peer.latest_claims.into())
    }

    pub fn note(&mut self, worker: WorkerId, event: &Event) {
        if let (Some(Peer { latest_claims, .. }), Event::Claimed(claims)) = (self.peers.get_mut(&worker), event) {
            latest_claims.extend(claims);
            latest_claims.drain(..latest_claims.len().saturating_sub(CLAIMS_KEPT));
        }
    }

    pub fn has(&self, worker: WorkerId) -> bool {
        self.peers.contains_key(&worker)
    }

    pub fn others_than(&self, worker: WorkerId) -> Vec<WorkerId> {
        self.peers.keys().copied().filter(|&other| other != worker).collect()
    }

    pub fn count(&self) -> usize {
        self.peers.len()
    }

    pub fn tell(&self, worker: WorkerId, order: ToWorker) {
        self.peers.get(&worker).map(|peer| peer.link.send(order));
    }

    pub fn abort_all(&self) {
        self.peers.keys().for_each(|&worker| self.tell(worker, ToWorker::Abort));
    }

    /// Must come before a task, since an idle worker is not told of new shares.
    pub fn tell_share(&mut self, worker: WorkerId) {
        if let Some(peer) = self.peers.get_mut(&worker).filter(|peer| peer.share != Some(self.share)) {
            peer.share = Some(self.share);
            peer.link.send(ToWorker::Share(self.share)).ok();
        }
    }

    /// Makes the shares smaller if there are too few for the busy `workers`.
    pub fn make_room(&mut self, busy: Busy, workers: impl Iterator<Item = WorkerId>) {
        if busy.all > self.cut_for.all || busy.with_small_files > self.cut_for.with_small_files {
            self.share_out(busy, workers);
        }
    }

    /// Fits the shares to the busy `workers`, in either direction, and to the bandwidth's timetable.
    pub fn share_out(&mut self, busy: Busy, workers: impl Iterator<Item = WorkerId>) {
        let fit = |cut_for: usize, busy: usize| {
            let (busy, spare) = (busy.max(1), busy / SPARE_SHARE);
            if (busy..=busy + 2 * spare).contains(&cut_for) { cut_for } else { busy + spare }
        };
        let with_small_files = fit(self.cut_for.with_small_files, busy.with_small_files);
        self.cut_for = Busy { all: fit(self.cut_for.all, busy.all), with_small_files };
        let share = share(&self.tuning, self.cut_for);
        if std::mem::replace(&mut self.share, share) != share {
            workers.for_each(|worker| self.tell_share(worker));
        }
    }
}

fn share(tuning: &Tuning, among: Busy) -> Share {
    Share {
        bytes_per_second: tuning.bandwidth.now().map(|ceiling| ceiling / among.all as f64),
        small_files: (tuning.max_small_files / among.with_small_files).clamp(1, tuning.small_files_per_worker),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Options;

    #[test]
    fn shares_stay_within_the_limits_while_a_thousand_workers_come_and_go() {
        let tuning = Tuning::new(&Options::default(), &Default::default()).unwrap();
        let (ceiling, small_files) = (tuning.bandwidth.now().unwrap(), tuning.max_small_files);
        let (mut peers, mut workers, mut messages) = (Peers::new(tuning), Vec::new(), 0);
        for count in (1..=1000).chain((1..1000).rev()) {
            let (busy, ids) = (Busy { all: count, with_small_files: count }, 0..count as WorkerId);
            if count > workers.len() {
                let (link, orders) = tokio::sync::mpsc::unbounded_channel();
                workers.push((orders, None));
                peers.add(ids.end - 1, link);
                peers.make_room(busy, ids.clone());
                peers.tell_share(ids.end - 1);
            } else {
                workers.pop();
                peers.share_out(busy, ids);
            }
            let (mut bandwidth, mut files) = (0.0, 0);
            for (orders, share) in &mut workers {
                while let Ok(ToWorker::Share(new)) = orders.try_recv() {
                    (*share, messages) = (Some(new), messages + 1);
                }
                bandwidth += share.unwrap().bytes_per_second.unwrap();
                files += share.unwrap().small_files;
            }
            assert!(files <= small_files && (0.94..1.000_001).contains(&(bandwidth / ceiling)), "{count} workers");
        }
        assert!(messages < 100_000, "{messages} messages, where telling all of every change takes a million");
    }
}
