//! Who gets SIGKILL, or is cut off.

use std::thread;
use std::time::Duration;

use fastrand::Rng;

use super::case::Case;
use crate::cluster::network::{self, Cut};
use crate::cluster::profiles::Hosts;
use crate::outcome::submitted_application;
use crate::process::Signal;
use crate::yarn::{self, Container};
use crate::{Cluster, OrPanic, Place, Running, poll, wait_for};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Victim {
    /// With `--local`, that is the whole job.
    Client,
    Master,
    Worker,
    AllContainers,
    /// The client, all containers, and then every later master.
    Everything,
    /// The daemon of this name. It is started again at once.
    Daemon(&'static str),
    /// A host is cut off for at most this long. The number counts hosts from the master's, which is 0.
    Host(usize, Cut, Duration),
}

impl Victim {
    pub fn draw(random: &mut Rng, case: &Case, spares_daemons: bool) -> (Place, Self) {
        let worker = if case.is_divided() { Self::Worker } else { Self::Master };
        let on_yarn = [Self::Client, Self::Master, worker, Self::AllContainers, Self::Everything];
        let of_the_job = match random.usize(..on_yarn.len() + 3) {
            index if index < on_yarn.len() => (Place::Yarn, on_yarn[index]),
            _ => (Place::Local, Self::Client),
        };
        if spares_daemons || random.u8(..4) > 0 {
            return of_the_job;
        }
        let server = |side: &str| match side {
            "b" => "nn-b",
            "s3-b" => "minio",
            // An emulator of GCS or Azure would forget its objects, so it is never killed.
            _ => "nn-a",
        };
        // `nn-a` holds the job's directory, whatever the source is.
        let daemons = ["nn-a", server(case.to), if case.from == "s3" { "minio" } else { server(case.to) }];
        (of_the_job.0, Self::Daemon(daemons[random.usize(..daemons.len())]))
    }

    pub fn draw_host(random: &mut Rng) -> Self {
        let cut = [Cut::Dropped, Cut::Refused, Cut::DataNodes, Cut::Everything][random.usize(..4)];
        // A host that is gone for good would take the only replica of some sources along.
        let seconds = [2, 10, 600][random.usize(..if cut == Cut::Everything { 2 } else { 3 })];
        Self::Host([0, 0, 1, 2][random.usize(..4)], cut, Duration::from_secs(seconds))
    }

    /// Whether the job must succeed without being run again.
    pub fn is_survived(self) -> bool {
        matches!(self, Self::Master | Self::Worker | Self::AllContainers | Self::Host(..))
    }

    /// Waits until the victim runs, or the job has ended.
    pub fn await_start(self, job: &mut Running) {
        if let Self::Host(..) = self {
            let id = job.application_id();
            wait_for("a master", || (job.has_ended() || yarn::master_host(&id).is_some()).then_some(()));
        } else if submitted_application(&job.output()).is_some() {
            let awaited = if self == Self::Worker { self } else { Self::Master };
            wait_for("the victim", || (job.has_ended() || !awaited.containers(job).is_empty()).then_some(()));
        }
    }

    /// Returns whether the job was still running, and the victim too.
    pub fn kill(self, job: &mut Running) -> bool {
        match self {
            _ if job.has_ended() => false,
            Self::Client => job.kill(),
            Self::Master | Self::Worker | Self::AllContainers => self.kill_containers(job),
            Self::Everything => {
                let (id, has_landed) = (job.application_id(), job.kill());
                wait_for("the last master's death", || {
                    self.kill_containers(job);
                    (yarn::application(&id).or_panic().final_status != "UNDEFINED").then_some(())
                });
                has_landed
            }
            Self::Host(places, cut, time) => {
                let Some(masters) = yarn::master_host(&job.application_id()) else { return false };
                let host =
                    Hosts::NODES.iter().cycle().skip_while(|host| **host != masters).nth(places).expect("a cycle");
                network::cut(host, cut).or_panic();
                poll(time, || job.has_ended().then_some(()));
                network::heal().or_panic();
                // What the host's kernel has still been trying to send may now arrive.
                thread::sleep(Duration::from_secs(1));
                true
            }
            Self::Daemon(name) => {
                let cluster = Cluster::attach().or_panic();
                cluster.kill(name).and_then(|()| cluster.start_all()).or_panic();
                true
            }
        }
    }

    fn kill_containers(self, job: &Running) -> bool {
        let victims = self.containers(job).into_iter().take(if self == Self::Worker { 1 } else { usize::MAX });
        victims.filter(|container| container.signal(Signal::SIGKILL).is_ok()).count() > 0
    }

    fn containers(self, job: &Running) -> Vec<Container> {
        let mut all = submitted_application(&job.output()).map(|id| yarn::living_containers(&id)).unwrap_or_default();
        all.retain(|container| match self {
            Self::Master => container.is_master(),
            Self::Worker => !container.is_master(),
            _ => true,
        });
        all
    }
}
