//! Whether the master's own host reaches the stores. That tells a bad host from a store that is down.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use store::{Stores, Uri};
use tokio::time::{Instant, sleep};

use crate::model::probe::{interval, patience, probe};
use crate::model::{Fault, JobError, JobSpec};

/// A master that is at work waits this many leases before it leaves its host, since a new one has to list again.
const LEASES_OF_PATIENCE: u32 = 3;

pub struct Reach {
    stores: Arc<dyn Stores>,
    paths: Vec<Uri>,
    lease: Duration,
    /// The cluster would start another master in this one's place.
    may_move: bool,
    /// When the stores' latest unbroken run of answers began, and when they last answered.
    answers: Mutex<Option<(Instant, Instant)>>,
}

impl Reach {
    pub fn new(stores: Arc<dyn Stores>, spec: &JobSpec, directory: &Uri, may_move: bool) -> Self {
        let source = spec.roots.first().map(|root| root.source.clone());
        let paths = [spec.copy.work_path.clone(), directory.clone()].into_iter().chain(source).collect();
        Reach { stores, paths, lease: spec.copy.tuning.lease, may_move, answers: Mutex::default() }
    }

    /// Whether a master on another host may do better. The master needs DataNodes too, as for its journal.
    pub fn is_reason_to_move(&self, error: &JobError) -> bool {
        self.may_move && error.fault == Fault::Disconnected
    }

    /// Returns the cause, once a store has been silent for long.
    pub async fn until_cut_off(&self) -> String {
        loop {
            sleep(interval(self.lease)).await;
            if let Err(cause) = self.probe(self.lease * LEASES_OF_PATIENCE).await {
                return cause;
            }
        }
    }

    /// Whether the stores have answered the master for as long as a worker waits before it reports being cut off.
    pub fn is_steady(&self) -> bool {
        let covers_it = |(first, last): (Instant, Instant)| {
            first.elapsed() >= patience(self.lease) && last.elapsed() <= 2 * interval(self.lease)
        };
        self.answers.lock().unwrap().is_some_and(covers_it)
    }

    pub async fn probe(&self, patience: Duration) -> Result<(), String> {
        probe(&*self.stores, &self.paths, patience).await?;
        let (now, mut answers) = (Instant::now(), self.answers.lock().unwrap());
        let earlier = answers.filter(|&(_, last)| now - last <= 2 * interval(self.lease));
        *answers = Some((earlier.map_or(now, |(first, _)| first), now));
        Ok(())
    }
}
