//! Which worker gets which of the waiting units, and how many more workers they are worth.

use super::hosts::Distance;
use super::{Action, OWN_WORKER, Scheduler, Ticket, Time};
use crate::model::WorkerId;

/// This many of the waiting streams are searched for one whose blocks are near.
const LOCALITY_WINDOW: usize = 256;

impl<T: Clone> Scheduler<T> {
    /// How many workers beside the master's own the remaining work is worth.
    pub fn wanted_workers(&self) -> usize {
        let by_files = self.unfinished.files / self.tuning.files_per_container;
        let worth = by_files.max(self.unfinished.bytes / self.tuning.bytes_per_container) as usize;
        let busy = self.workers.iter().filter(|&(id, state)| id != OWN_WORKER && state.is_alive() && state.is_busy());
        let startable = self.queues[0].len().min(self.free_shares()) + self.queues[1].len().min(self.free_streams());
        let (busy, most) = (busy.count(), self.tuning.max_containers as usize - 1);
        let replaces_own = self.workers.get(OWN_WORKER).is_some_and(|own| own.is_barred);
        let least = (self.hosts.wanted() - 1).max(replaces_own.into()).min(busy + self.waiting());
        worth.min(busy + startable).min(most).max(least)
    }

    pub(super) fn assign(&mut self, is_stream: bool, now: Time) {
        while let Some(worker) = self.next_worker(is_stream, now)
            && let Some(ticket) = self.take_ticket_for(worker, is_stream)
        {
            let (id, task) = (self.new_id(), ticket.unit.task.clone());
            // Where no other worker ever comes, each task's own tries would take hours to run out.
            let tries = ticket.losses.max(self.unanswered_bars) + 1;
            let may_give_up = self.hosts.are_many() && tries < self.tuning.tries_per_split;
            self.actions.push(Action::Assign { worker, id, task, may_give_up });
            self.running_streams += usize::from(is_stream);
            self.workers.change(worker, |state| {
                self.hosts.give(&state.host, ticket.unit.amount.bytes);
                state.last_active = now;
                state.running.insert(id, ticket);
            });
        }
    }

    /// The least loaded worker that has room. A unit and a stream are kept for each host that `-m` still waits for.
    fn next_worker(&self, is_stream: bool, now: Time) -> Option<WorkerId> {
        let free_streams = if is_stream { self.free_streams() } else { usize::MAX };
        let Ticket { unit, .. } = self.queues[usize::from(is_stream)].front().filter(|_| free_streams > 0)?;
        let (needs_share, awaited) = (unit.has_small_files && self.free_shares() == 0, self.hosts.awaited(now));
        let is_newcomer =
            |id: &WorkerId| self.workers.get(*id).is_some_and(|state| !self.hosts.has_had_work(&state.host));
        let newcomer = (awaited > 0).then(|| self.workers.with_room(is_stream, needs_share).find(is_newcomer));
        let has_spare = self.waiting().min(free_streams) > awaited;
        newcomer.flatten().or_else(|| self.workers.least_loaded(is_stream, needs_share).filter(|_| has_spare))
    }

    /// The first waiting unit among those nearest to the worker. No worker stays idle because another would be nearer.
    fn take_ticket_for(&mut self, worker: WorkerId, is_stream: bool) -> Option<Ticket<T>> {
        let (host, has_free_share) = (&self.workers.get(worker)?.host, self.free_shares() > 0);
        let window = if is_stream && self.hosts.are_many() { LOCALITY_WINDOW } else { 1 };
        let queue = &mut self.queues[usize::from(is_stream)];
        let (_, place): (Distance, _) = (queue.iter().take(window).enumerate())
            .filter(|(place, ticket)| *place == 0 || has_free_share || !ticket.unit.has_small_files)
            .map(|(place, ticket)| (self.hosts.distance(host, &ticket.unit.blocks_on), place))
            .min()?;
        queue.remove(place)
    }

    pub(super) fn waiting(&self) -> usize {
        self.queues[0].len() + self.queues[1].len()
    }

    /// How many more workers may copy small files, given that each needs a share of at least one.
    fn free_shares(&self) -> usize {
        self.tuning.max_small_files.max(1) - self.busy().with_small_files
    }

    fn free_streams(&self) -> usize {
        self.tuning.max_streams.map_or(usize::MAX, |limit| limit as usize - self.running_streams)
    }
}
