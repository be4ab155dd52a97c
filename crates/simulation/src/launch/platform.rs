//! The host that a client runs on.

use std::fmt::Write;
use std::io;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use async_trait::async_trait;
use client::{Application, Host, Java, Level, Platform};
use engine::JobError;
use hadoop_conf::Configuration;
use store::Stores;

use super::cluster::{Cluster, NewApplication};
use crate::process::Process;
use crate::world::Detail;

pub struct Gateway {
    pub process: Process,
    pub cluster: Rc<Cluster>,
    pub temp_dir: PathBuf,
}

#[async_trait(?Send)]
impl Platform for Gateway {
    fn open_stores(&self, _: &mut Configuration) -> Result<Arc<dyn Stores>, JobError> {
        Ok(Arc::new(self.process.clone()))
    }

    fn has_scheme(&self, _: &str) -> bool {
        true
    }

    fn temp_dir(&self) -> PathBuf {
        self.temp_dir.clone()
    }

    fn state_dir(&self) -> Option<PathBuf> {
        Some(self.temp_dir.join(format!("rdistcp-jobs-of-{}", self.process.handle.user)))
    }

    fn account(&self) -> String {
        self.process.handle.user.into()
    }

    fn host_name(&self) -> String {
        "gateway".into()
    }

    fn process(&self) -> String {
        format!("process-{}", self.process.handle.id)
    }

    /// In half of the cases a process cannot be looked up, as if it ran on another host.
    async fn has_ended(&self, _: &Configuration, holder: &str) -> Option<bool> {
        self.process.pause("has ended").await;
        let Some(id) = holder.strip_prefix("process-") else { return self.cluster.has_ended(holder) };
        let (state, id) = (self.process.world.state(), id.parse::<usize>().ok()?);
        state.injector.random("same host").is_multiple_of(2).then(|| !state.processes[id].is_alive())
    }

    async fn new_application<'a>(
        &'a self,
        _: &'a Configuration,
        _: &'a Arc<dyn Stores>,
    ) -> Result<Box<dyn Application + 'a>, JobError> {
        self.process.pause("new application").await;
        Ok(Box::new(NewApplication::new(self)))
    }
}

impl Host for Gateway {
    fn log(&self, level: Level, _: &str, message: &str) {
        let (mut state, level) = (self.process.world.state(), format!("{level:?}").to_uppercase());
        let console = &mut state.invocations[self.process.handle.invocation].console;
        writeln!(console, "{level} {message}").expect("a string takes any text");
        state.note(Detail::Calls, format_args!("    {level} {}", message.lines().next().unwrap_or_default()));
    }

    fn print(&self, _: &str) {}

    fn executable(&self) -> io::Result<Vec<u8>> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn java(&self) -> Option<&dyn Java> {
        None
    }
}
