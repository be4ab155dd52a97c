//! A simulated process, with its own handles on the stores.

use std::hash::Hash;
use std::sync::Arc;
use std::time::Duration;

use store::{Error, Result, Store, Stores, Uri};
use tokio_util::sync::CancellationToken;

use crate::case::Role;
use crate::memory::{Call, Difference, Link, MemoryStore, Route};
use crate::world::World;

/// What the world needs to know of a process.
#[derive(Clone)]
pub struct ProcessHandle {
    pub id: usize,
    pub role: Role,
    /// A client runs on no host of the cluster.
    pub host: Option<usize>,
    /// The index of the command that has led to this process.
    pub invocation: usize,
    pub user: &'static str,
    pub ended: CancellationToken,
    pub cut_off: CancellationToken,
    pub interrupted: CancellationToken,
}

impl ProcessHandle {
    pub fn is_alive(&self) -> bool {
        !self.ended.is_cancelled()
    }

    pub fn host_name(&self) -> String {
        self.host.map_or_else(String::new, host_name)
    }

    pub fn name(&self) -> String {
        format!("{:?} {}", self.role, self.id).to_lowercase()
    }
}

pub fn host_name(host: usize) -> String {
    format!("host{host}")
}

#[derive(Clone)]
pub struct Process {
    pub world: Arc<World>,
    pub handle: ProcessHandle,
}

impl Process {
    pub fn start(world: &Arc<World>, role: Role, host: Option<usize>, invocation: usize) -> Process {
        let mut state = world.state();
        let user = state.jobs[state.invocations[invocation].job].command.user;
        let (ended, cut_off, interrupted) = Default::default();
        let handle =
            ProcessHandle { id: state.processes.len(), role, host, invocation, user, ended, cut_off, interrupted };
        state.processes.push(handle.clone());
        Process { world: world.clone(), handle }
    }

    /// Waits as long as a call to the cluster takes. It never returns in a dead process.
    pub async fn pause(&self, salt: impl Hash) {
        let delay = self.world.state().injector.delay((self.handle.id, salt));
        tokio::time::sleep(delay).await;
        if !self.handle.is_alive() {
            std::future::pending::<()>().await;
        }
    }

    /// `None` if the process is killed, which drops `main` wherever it stands.
    pub async fn run<T>(&self, main: impl Future<Output = T>) -> Option<T> {
        let _ends = self.handle.ended.drop_guard_ref();
        tokio::select! {
            biased;
            () = self.handle.ended.cancelled() => None,
            output = main => Some(output).filter(|_| self.handle.is_alive()),
        }
    }
}

impl Stores for Process {
    fn get(&self, uri: &Uri) -> Result<Arc<dyn Store>> {
        let root = uri.with_path("/").to_string();
        let index = self.world.case.stores.iter().position(|(known, _)| root.strip_suffix('/') == Some(known));
        let disk = &self.world.disks[index.ok_or_else(|| Error::refused(format!("there is no store {root}")))?];
        Ok(Arc::new(MemoryStore::new(disk.clone(), self.handle.user, Arc::new(self.clone()))))
    }
}

impl Link for Process {
    fn route(&self, call: &Call) -> Route {
        self.world.state().route(&self.handle, call)
    }

    fn landed(&self, call: &Call, has_succeeded: bool, differences: Vec<Difference>) {
        self.world.state().landed(&self.handle, call, has_succeeded, &differences);
    }

    fn delay_of_abandoned_call(&self) -> Option<Duration> {
        self.world.state().delay_of_abandoned_call(&self.handle)
    }

    fn round_trip(&self) -> Option<Duration> {
        Some(Duration::from_millis(self.world.case.tuning.latency / 2))
    }

    fn is_dead(&self) -> bool {
        !self.handle.is_alive()
    }
}
