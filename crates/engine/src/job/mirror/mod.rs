//! `--mirror`: a job that never ends. It marks the keys that change, and makes them equal in rounds.
//!
//! A failure that would end any other job only ends a session. The mirror waits for its stores, cleans up, and goes on.

mod backlog;
mod catch_up;
mod deletes;
mod drift;
mod feed;
mod position;
mod round;
mod session;
mod subtrees;

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use store::{ErrorKind, Location};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::dispatch::Dispatcher;
use super::lister::Lister;
use super::subtree::Planner;
use super::{Fleet, Reach};
use crate::commit::{Commit, recover};
use crate::context::{Filters, JobContext};
use crate::model::keys::TreeMap;
use crate::model::{Extent, Follows, JobError, JobResult, Lease, MirrorProgress, MirrorSpec, StateSpec, clock};
use crate::state::{History, Owner, make_state_directory};
use crate::target::{Lock, Target};
use backlog::Backlog;
pub use catch_up::catch_up;
use deletes::RecentDeletes;
use session::Session;

const RESTART_PAUSE: Duration = Duration::from_secs(1);
/// The time limit of each step of closing. A client gives its master ten seconds to stop.
const LAST_SAVE: Duration = Duration::from_secs(4);

/// Why a step does not go on.
enum Halt {
    Stopped,
    /// The step may be repeated.
    Failed(JobError),
    /// The session has to end, and a new one to open the target.
    Restart(String),
    /// Only a person can tell what should happen.
    Fatal(JobError),
}

/// Epoch milliseconds that never go back.
struct Clock {
    started: i64,
    origin: Instant,
}

impl Clock {
    fn now(&self) -> i64 {
        self.started + self.origin.elapsed().as_millis() as i64
    }
}

struct Mirror<'a> {
    context: &'a Arc<JobContext>,
    spec: &'a MirrorSpec,
    state_spec: &'a StateSpec,
    owner: Option<&'a Owner>,
    target: &'a Target,
    /// Present if it may claim directories.
    planner: Option<&'static dyn Planner>,
    source: Location,
    /// The directory of `--state`.
    directory: Location,
    filters: &'a Filters,
    clock: Clock,
    state: Mutex<State>,
    reader: tokio::sync::Mutex<feed::Reader>,
    locks: tokio::sync::Mutex<Locks>,
    has_work: Notify,
}

#[derive(Default)]
struct Locks {
    on_state: Option<Lock>,
    on_target: Option<Lock>,
}

impl Locks {
    fn held(&self) -> impl Iterator<Item = &Lock> {
        self.on_state.iter().chain(&self.on_target)
    }
}

#[derive(Default)]
struct State {
    backlog: Backlog,
    follows: Follows,
    /// The directories that the planner has claimed. A change below one is a change to all of it.
    claimed: TreeMap<()>,
    /// The number of the next event to read.
    position: Option<u64>,
    /// The last read of events has reached the end of the edit log.
    is_current: bool,
    /// When both sides were last listed as a whole.
    compared: i64,
    has_unsaved_comparison: bool,
    /// The inodes of the two top directories, or 0.
    source_id: u64,
    target_id: Option<u64>,
    /// The directory with `source_id` has been seen with a file in it. If it is empty now, it has really been emptied.
    has_seen_files: bool,
    deleted: RecentDeletes,
    /// The target's files as last counted, less those deleted since.
    target_files: u64,
    /// `mirror.json` and the pairs have been read.
    is_loaded: bool,
    /// It has chosen between events and comparisons.
    is_started: bool,
    /// Why the events cannot be read just now.
    feed_trouble: Option<String>,
    /// Why the source or the target cannot be used just now.
    store_trouble: Option<String>,
    has_failed_to_save: bool,
    /// The warnings that the user has not seen yet.
    notices: Vec<String>,
}

/// Returns only when it is stopped, or when going on could lose data.
pub async fn run(
    context: &Arc<JobContext>,
    lease: &Arc<Lease>,
    commit: &mut Commit<'_>,
    planner: Option<&'static dyn Planner>,
    mut fleet: Option<Fleet>,
    reach: Option<&Reach>,
    cancel: &CancellationToken,
) -> JobResult {
    let mirror = match Mirror::new(context, commit.owner, planner) {
        Ok(mirror) => mirror,
        Err(error) => return JobResult::Failed(error),
    };
    commit.owner.inspect(|owner| owner.wait_without_limit());
    (commit.state.is_endless, commit.state.progress.is_listing_complete) = (true, true);
    commit.state.progress.mirror = Some(MirrorProgress::default());
    let mut needs_recovery = false;
    let result = loop {
        let ((news, rounds), stop) = (Lister::external(), &cancel.child_token());
        let dispatcher = Dispatcher::new(context, lease, commit, History::default(), fleet, reach);
        let session = Session { mirror: &mirror, news, stop, is_comparing: Default::default() };
        let (dispatch, follow) = (Box::pin(dispatcher.run_rounds(rounds, stop)), Box::pin(session.run(needs_recovery)));
        let ((dispatched, given_back), followed) = tokio::join!(
            biased;
            async { (dispatch.await, stop.cancel()).0 },
            async { (lease.guard(follow).await, stop.cancel()).0 },
        );
        fleet = given_back;
        let cause = match (followed, dispatched) {
            (Err(Halt::Fatal(error)), _) => break JobResult::Failed(error),
            _ if cancel.is_cancelled() => break JobResult::Killed,
            (_, Some(JobResult::Failed(error))) if reach.is_some_and(|reach| reach.is_reason_to_move(&error)) => {
                break JobResult::Failed(error);
            }
            (_, Some(JobResult::Failed(error))) | (Err(Halt::Failed(error)), _) => error.message,
            (Err(Halt::Restart(cause)), _) => cause,
            (Err(Halt::Stopped), _) => continue,
            (Ok(()), _) => match lease.guard(Box::pin(mirror.recover(commit))).await {
                Ok(()) => {
                    needs_recovery = false;
                    continue;
                }
                Err(error) => error.message,
            },
        };
        needs_recovery = true;
        commit.state.progress.notice(format!("The mirror is interrupted, and will go on: {cause}"));
        cancel.run_until_cancelled(sleep(RESTART_PAUSE)).await;
    };
    lease.guard(Box::pin(mirror.close(commit, &result))).await;
    result
}

impl<'a> Mirror<'a> {
    fn new(
        context: &'a Arc<JobContext>,
        owner: Option<&'a Owner>,
        planner: Option<&'static dyn Planner>,
    ) -> Result<Self, JobError> {
        let JobContext { spec: job, stores, target, .. } = &**context;
        let (Some(spec), Some(state_spec), Some(target), [root]) = (&job.mirror, &job.state, target, &job.roots[..])
        else {
            return Err(JobError::invalid("a mirror needs a state, one source and a target"));
        };
        let state = State { backlog: Backlog::new(spec.max_backlog), source_id: root.status.id, ..State::default() };
        Ok(Mirror {
            context,
            spec,
            state_spec,
            owner,
            target,
            planner: planner.filter(|_| context.claims.is_some()),
            source: stores.locate(&root.source)?,
            directory: stores.locate(&state_spec.directory)?,
            filters: context.filters()?,
            clock: Clock { started: clock::now(), origin: Instant::now() },
            state: Mutex::new(state),
            reader: Default::default(),
            locks: Default::default(),
            has_work: Notify::new(),
        })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    fn follows(&self) -> Follows {
        self.state().follows
    }

    /// When a file that is open now is looked at again.
    fn next_look(&self) -> i64 {
        self.clock.now() + self.spec.interval.as_millis() as i64
    }

    /// Whether the source's id would show that it has been removed and made anew.
    fn has_lasting_root(&self) -> bool {
        let root = &self.context.spec.roots[0].status;
        root.id != 0 && root.changed == 0
    }

    /// Returns the target's id, or `None` if it is missing. A source that is not what it was stops the mirror.
    async fn look_at_roots(&self) -> Result<Option<u64>, Halt> {
        let top = self.target.locate("")?;
        let (source, target) = tokio::try_join!(biased; self.source.stat(), top.stat())?;
        let change = match source.filter(|status| status.is_directory) {
            None => "is gone".to_owned(),
            Some(status) if status.id != self.state().source_id => {
                format!("is another directory than before; to mirror that one, remove {}", self.directory)
            }
            // A bucket's directory comes and goes with its last key.
            Some(_) => return Ok(if top.is_object() { Some(0) } else { target.map(|status| status.id) }),
        };
        let cause = format!("the mirror stops, and leaves the target as it is: the source {} {change}", self.source);
        Err(Halt::Fatal(JobError::failed(cause)))
    }

    async fn lock_state(&self) -> Result<(), Halt> {
        let lock = &mut self.locks.lock().await.on_state;
        if lock.as_ref().is_none_or(Lock::is_lost) {
            make_state_directory(&self.directory).await.map_err(halt_on_refusal)?;
            let (attempt, lease) = (&self.context.attempt, self.context.spec.copy.tuning.lease);
            *lock = Some(Lock::on_state(&self.directory, attempt, lease).await.map_err(halt_on_refusal)?);
        }
        Ok(())
    }

    /// Makes the target and locks it, and returns its id.
    async fn open_target(&self) -> Result<u64, Halt> {
        let root = Some(&self.context.spec.roots[0]).filter(|root| root.is_listed);
        let top = self.target.make_top(true, root, true).await.map_err(halt_on_refusal)?;
        if top.as_ref().is_some_and(|top| !top.is_directory) {
            return Err(Halt::Fatal(JobError::failed(format!("the target {} is a file", self.context.spec.target))));
        }
        let id = top.map_or(0, |top| top.id);
        let lock = self.target.lock(&Default::default()).await.map_err(halt_on_refusal)?;
        self.locks.lock().await.on_target = lock;
        let mut state = self.state();
        if state.target_id.replace(id).is_some_and(|known| known != id) {
            state.notices.push("The target is another directory than before, so everything is compared".into());
            state.backlog.mark_since("", Extent::Tree, 0);
        }
        Ok(id)
    }

    /// Cleans up after an interrupted session. No worker may be running.
    async fn recover(&self, commit: &mut Commit<'_>) -> Result<(), JobError> {
        if let Some(lock) = self.locks.lock().await.on_target.take() {
            // While the lock was lost, anybody may have changed the target.
            if lock.confirm().await.is_err_and(|error| error.kind == ErrorKind::Refused) {
                self.state().backlog.mark("", Extent::Tree);
            }
            lock.release().await.ok();
        }
        commit.confirm().await?;
        recover(commit.state, &self.target.cleanup(), &self.context.spec.footprint(), true, false).await?;
        commit.state.facts.type_conflicts.clear();
        (commit.state.facts.kept_bytes, commit.state.progress.kept_bytes) = (None, 0);
        commit.state.save(commit.owner).await.map(drop)
    }

    async fn save_pairs(&self) -> Result<(), JobError> {
        self.context.pairs.save(&*self.context.stores, self.state_spec).await
    }

    /// Warns of the first failure in a row.
    fn note_save(&self, what: &str, result: Result<(), JobError>) {
        let mut state = self.state();
        if let (Err(error), false) = (&result, std::mem::replace(&mut state.has_failed_to_save, result.is_err())) {
            state
                .notices
                .push(format!("The mirror cannot save its {what}, so a restart would have more to do: {error}"));
        }
    }

    /// The mirror's status, and the notices since the last call.
    fn take_progress(&self) -> (MirrorProgress, Vec<String>) {
        let mut state = self.state();
        let (set_aside, mut first_set_aside) = state.backlog.set_aside(0);
        first_set_aside.iter_mut().for_each(|failure| failure.path = self.source.uri.join(&failure.path).to_string());
        let progress = MirrorProgress {
            follows: state.follows,
            whole_until: Some(state.backlog.whole_until()).filter(|&time| time > 0),
            pending_paths: state.backlog.unsettled().count() as u64,
            open_files: state.backlog.open_files().len() as u64,
            set_aside,
            first_set_aside,
            waits_for: state.store_trouble.clone().or(state.feed_trouble.clone()),
        };
        (progress, std::mem::take(&mut state.notices))
    }

    async fn close(&self, commit: &mut Commit<'_>, result: &JobResult) {
        let too_slow = |_| Err(JobError::failed("it takes too long"));
        let Locks { on_state, on_target } = std::mem::take(&mut *self.locks.lock().await);
        let owns_state = on_state.as_ref().is_some_and(|lock| !lock.is_lost());
        if self.state().is_started && owns_state {
            self.note_save("position", timeout(LAST_SAVE, self.save_position()).await.unwrap_or_else(too_slow));
            self.note_save("state", timeout(LAST_SAVE, self.save_pairs()).await.unwrap_or_else(too_slow));
        }
        if owns_state && let JobResult::Failed(error) = result {
            timeout(LAST_SAVE, self.fail_waiting_requests(error)).await.ok();
        }
        if let Some(lock) = on_state {
            timeout(LAST_SAVE, lock.release()).await.ok();
        }
        commit.lock = on_target;
        let (progress, notices) = self.take_progress();
        commit.state.progress.mirror = Some(progress);
        notices.into_iter().for_each(|notice| commit.state.progress.notice(notice));
    }
}

/// Makes an error fatal if another try would be refused too.
fn halt_on_refusal(error: store::Error) -> Halt {
    use ErrorKind::*;
    match error.kind {
        PermissionDenied | Refused | AlreadyExists | NotADirectory => Halt::Fatal(error.into()),
        _ => error.into(),
    }
}
