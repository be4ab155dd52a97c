//! What YARN does: it starts a master, starts it again when it is lost, and kills an application.

use std::cell::{Cell, RefCell};
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use async_trait::async_trait;
use client::console::{Console, JobView};
use client::{Application, Ended, Submission};
use engine::JobError;
use engine::job::{Ending, Fleet, MAX_MOVES, Master, run_master};
use engine::model::{JobResult, Outcome};
use job_status::{About, History, Snapshot};
use store::{Stores, Uri};
use tokio::sync::{mpsc, watch};
use tokio::task::spawn_local;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::platform::Gateway;
use super::workers::run_workers;
use crate::case::{LEASE, Role};
use crate::process::Process;
use crate::world::{Detail, World};

#[derive(Default)]
pub struct Cluster {
    applications: RefCell<Vec<Rc<Status>>>,
}

/// One application, as the ResourceManager knows it.
#[derive(Default)]
struct Status {
    job_id: String,
    invocation: usize,
    submitted: CancellationToken,
    /// The client has asked the master to stop.
    cancel: CancellationToken,
    kill: CancellationToken,
    /// A master has reported the outcome.
    finished: CancellationToken,
    has_succeeded: Cell<bool>,
    /// How many masters have left a bad host, which does not count as a failure.
    moves: Cell<u32>,
    ended: CancellationToken,
}

impl Cluster {
    /// An application that was never submitted is unknown.
    pub fn has_ended(&self, job_id: &str) -> Option<bool> {
        let applications = self.applications.borrow();
        let status = applications.iter().find(|status| status.job_id == job_id && status.submitted.is_cancelled())?;
        Some(status.ended.is_cancelled())
    }

    pub fn kill(&self, is_meant: impl Fn(usize) -> bool) {
        self.applications
            .borrow()
            .iter()
            .filter(|status| is_meant(status.invocation))
            .for_each(|status| status.kill.cancel());
    }

    /// Waits for the application that a command has submitted, if any, and says whether it has succeeded.
    pub async fn final_status(&self, invocation: usize) -> Option<bool> {
        let status = self.applications.borrow().iter().find(|status| status.invocation == invocation)?.clone();
        status.ended.cancelled().await;
        Some(status.has_succeeded.get())
    }
}

pub struct NewApplication<'a> {
    gateway: &'a Gateway,
    status: Rc<Status>,
    prepared: Option<Prepared>,
}

#[derive(Clone)]
struct Prepared {
    directory: Uri,
    user_directory: Uri,
    is_detached: bool,
    about: About,
}

impl<'a> NewApplication<'a> {
    pub fn new(gateway: &'a Gateway) -> Self {
        let mut applications = gateway.cluster.applications.borrow_mut();
        let (job_id, invocation) = (format!("job_1_{:04}", applications.len() + 1), gateway.process.handle.invocation);
        let status = Rc::new(Status { job_id, invocation, ..Status::default() });
        applications.push(status.clone());
        NewApplication { gateway, status, prepared: None }
    }
}

#[async_trait(?Send)]
impl Application for NewApplication<'_> {
    fn job_id(&self) -> String {
        self.status.job_id.clone()
    }

    async fn prepare(&mut self, submission: &Submission<'_>, _: &Console<'_>) -> Result<(), JobError> {
        let Submission { directory, user_directory, is_detached, about, .. } = *submission;
        let (directory, user_directory, about) = (directory.clone(), user_directory.clone(), about.clone());
        self.prepared = Some(Prepared { directory, user_directory, is_detached, about });
        Ok(())
    }

    async fn submit(&mut self, _: &Console<'_>, _: &CancellationToken) -> Result<(), JobError> {
        let Gateway { process, temp_dir, .. } = self.gateway;
        process.pause("submit").await;
        let job = self.prepared.take().expect("it is prepared first");
        let (world, invocation, status) = (process.world.clone(), process.handle.invocation, self.status.clone());
        status.submitted.cancel();
        world.state().running_applications += 1;
        spawn_local(Running { world, invocation, status, job, temp_dir: temp_dir.clone() }.run());
        Ok(())
    }

    /// In half of the cases the client cannot reach its master, and an interrupt has to go through the cluster.
    async fn follow(&self, _: &mut JobView<'_>, interrupt: &CancellationToken) -> Result<Ended, JobError> {
        let (status, process) = (&self.status, &self.gateway.process);
        if interrupt.run_until_cancelled(status.ended.cancelled()).await.is_none() {
            process.pause("cancel").await;
            if process.world.state().injector.random("reaches master").is_multiple_of(2) {
                status.cancel.cancel();
                timeout(LEASE, status.ended.cancelled()).await.ok();
            }
            status.kill.cancel();
            status.ended.cancelled().await;
        }
        Ok(Ended {
            has_succeeded: status.has_succeeded.get(),
            is_killed: status.kill.is_cancelled(),
            diagnostics: "the last master is lost".into(),
        })
    }
}

#[derive(Clone)]
struct Running {
    world: Arc<World>,
    invocation: usize,
    status: Rc<Status>,
    job: Prepared,
    temp_dir: PathBuf,
}

impl Running {
    async fn run(self) {
        let Status { kill, finished, ended, .. } = &*self.status;
        let tuning = self.world.case.tuning;
        let has_attempts = |attempt: &u32| *attempt <= tuning.master_attempts + self.status.moves.get();
        for attempt in (1..).take_while(has_attempts).take_while(|_| !kill.is_cancelled() && !finished.is_cancelled()) {
            let host = (attempt as usize - 1) % tuning.hosts;
            let master = Process::start(&self.world, Role::Master, Some(host), self.invocation);
            if attempt > 1 {
                self.world.state().note(Detail::Story, format_args!("the cluster starts {}", master.handle.name()));
            }
            spawn_local(self.clone().run_master(master.clone(), attempt));
            tokio::select! {
                biased;
                () = finished.cancelled() => {}
                () = master.handle.ended.cancelled() => {}
                () = kill.cancelled() => master.handle.ended.cancel(),
                () = master.handle.cut_off.cancelled() => {
                    // Its node kills it much later.
                    spawn_local(async move {
                        master.handle.ended.run_until_cancelled(sleep(LEASE * 4)).await;
                        master.handle.ended.cancel();
                    });
                }
            }
        }
        ended.cancel();
        self.world.state().running_applications -= 1;
    }

    async fn run_master(self, process: Process, attempt: u32) {
        let scratch =
            tempfile::Builder::new().prefix("master-").tempdir_in(&self.temp_dir).expect("a scratch directory");
        let ((events, fleet), progress) = (mpsc::unbounded_channel(), watch::Sender::default());
        let master = Master {
            stores: Arc::new(process.clone()),
            directory: self.job.directory.clone(),
            run_id: self.status.job_id.clone(),
            is_restart: attempt > 1,
            is_detached: self.job.is_detached,
            scratch: scratch.path().into(),
            fleet: Fleet { events: fleet, own_host: process.handle.host_name(), hosts: self.world.case.tuning.hosts },
            planner: &tables::Tables,
            may_move: self.world.case.tuning.master_attempts > 1 && attempt <= MAX_MOVES,
            progress,
            cancel: self.status.cancel.clone(),
        };
        let tell_cluster = async |outcome: &Outcome| {
            let (stores, about): (&dyn Stores, _) = (&process, self.job.about.clone());
            let history = History::of_cluster(&stores.locate(&self.job.user_directory)?, &about.user);
            let record = Snapshot::new(about, &outcome.progress, Some(&outcome.result));
            history.save(&Snapshot { master: attempt, ..record }).await.ok();
            process.pause("finish").await;
            if process.handle.cut_off.is_cancelled() {
                return Err(JobError::failed("the cluster has replaced this master"));
            }
            self.status.has_succeeded.set(outcome.result == JobResult::Succeeded);
            self.status.finished.cancel();
            Ok(())
        };
        let main = async {
            process.pause("start").await;
            run_workers(&process, &events, &master.progress);
            let ending = Box::pin(run_master(master, tell_cluster)).await?;
            if let Ending::CutOff(cause) = ending
                && !process.handle.cut_off.is_cancelled()
            {
                self.status.moves.update(|moves| moves + 1);
                return Err(JobError::failed(cause));
            }
            Ok(())
        };
        if let Some(Err(error)) = process.run(main).await {
            self.world.state().note(Detail::Story, format_args!("{} gives up: {error}", process.handle.name()));
        }
    }
}
