//! When a worker tries a file again.

use std::time::Duration;

use store::ErrorKind;
use tokio::time::{Instant, sleep};

use super::task::TaskContext;
use crate::model::CopyError;

const PAUSES: [Duration; 2] = [Duration::from_millis(300), Duration::from_secs(3)];
/// Under `--live`, a source that has changed gets this many further tries without a pause.
const NEW_LOOKS: usize = 3;

pub struct Retries {
    count: usize,
    new_looks: usize,
    first_failure: Option<Instant>,
    try_began: Instant,
}

impl Retries {
    pub fn new() -> Self {
        Retries { count: 0, new_looks: 0, first_failure: None, try_began: Instant::now() }
    }

    /// Waits and returns true, if another try may get past the failure.
    pub async fn pause_after(&mut self, failure: &CopyError, task: &TaskContext<'_>) -> bool {
        let (CopyError::Source(error) | CopyError::Target(error)) = failure else { return false };
        let (worker, lease) = (task.worker, task.worker.spec.tuning.lease);
        let is_full = matches!(failure, CopyError::Target(error) if error.kind == ErrorKind::Full);
        let (is_disconnected, may_give_up) = (error.kind == ErrorKind::Disconnected, task.report.may_give_up());
        let failing_for = self.first_failure.get_or_insert_with(Instant::now).elapsed();
        let is_common = matches!(failure, CopyError::Source(_)) && worker.is_common_fault(error);
        // The next try's look at the source shows what has become of it.
        let has_moved_on = worker.spec.is_live
            && matches!(failure, CopyError::Source(_))
            && matches!(
                error.kind,
                ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::Open | ErrorKind::Changed
            );
        if has_moved_on && self.new_looks < NEW_LOOKS {
            self.new_looks += 1;
            return true;
        }
        let is_postponed = has_moved_on && error.kind == ErrorKind::Open && worker.spec.conversion.is_some();
        let pause = if is_postponed || is_common && (self.count > 0 || self.try_began.elapsed() > lease) {
            return false;
        } else if is_full && worker.slots.shrink() {
            PAUSES[0]
        } else if is_disconnected && may_give_up && self.try_began.elapsed() > lease {
            // The connections time out, so another host will be quicker than two more tries here.
            return false;
        } else if (is_full || error.is_worth_retrying()) && self.count < PAUSES.len() {
            self.count += 1;
            PAUSES[self.count - 1]
        } else if is_disconnected && !may_give_up && failing_for < lease {
            PAUSES[1]
        } else {
            return false;
        };
        tracing::warn!("trying again in {pause:?}: {error}");
        worker.link.wait(sleep(pause)).await.ok();
        self.try_began = Instant::now();
        true
    }
}
