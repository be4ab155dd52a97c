//! Saves the journal while the job copies: now and then, and at once for those who wait. One save serves all of them.

use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;
use tokio::time::Instant;

use crate::model::{JobError, ToWorker, WorkerId};
use crate::state::{JobState, Owner};

const INTERVAL: Duration = Duration::from_secs(5);
/// One more failure than these ends the job, if anybody waits for the save.
const PAUSES_AFTER_FAILURES: [Duration; 3] =
    [Duration::from_millis(100), Duration::from_secs(1), Duration::from_secs(3)];

pub enum Waiter {
    /// A worker's question, by its number.
    Question(WorkerId, u64),
    /// A worker that may start once a later attempt would know to wait for it.
    Worker(WorkerId, String, mpsc::UnboundedSender<ToWorker>),
    Lister(oneshot::Sender<()>),
}

pub struct Saves {
    running: JoinSet<Result<u64, JobError>>,
    /// Who waits for the next save.
    pub waiting: Vec<Waiter>,
    /// Who waits for the save that is running.
    pub served: Vec<Waiter>,
    last_end: Instant,
    failures: usize,
}

impl Saves {
    pub fn new() -> Self {
        Saves {
            running: JoinSet::new(),
            waiting: Vec::new(),
            served: Vec::new(),
            last_end: Instant::now(),
            failures: 0,
        }
    }

    pub fn start_if_due(&mut self, state: &mut JobState, owner: Option<&Owner>) {
        let pause = match self.failures {
            _ if self.waiting.is_empty() => INTERVAL,
            0 => Duration::ZERO,
            failures => PAUSES_AFTER_FAILURES[failures.min(PAUSES_AFTER_FAILURES.len()) - 1],
        };
        if self.running.is_empty() && self.last_end.elapsed() >= pause {
            self.served = std::mem::take(&mut self.waiting);
            self.running.spawn(state.save(owner));
        }
    }

    /// Waits for the running save, and returns the waiters that it has served. It is cancel safe.
    pub async fn next(&mut self) -> Option<Result<Vec<Waiter>, JobError>> {
        let saved = self.running.join_next().await?.unwrap_or_else(|panic| Err(panic.into()));
        self.last_end = Instant::now();
        let Err(error) = saved else {
            self.failures = 0;
            return Some(Ok(std::mem::take(&mut self.served)));
        };
        tracing::warn!("cannot save the journal: {error}");
        self.failures += usize::from(!self.served.is_empty());
        self.waiting.append(&mut self.served);
        Some(if self.failures > PAUSES_AFTER_FAILURES.len() { Err(error) } else { Ok(Vec::new()) })
    }
}
