//! Workers in other processes, and the hosts that they run on.

use tokio::sync::mpsc;

use crate::model::{FromWorker, ToWorker, WorkerId};

pub struct Fleet {
    pub events: mpsc::UnboundedReceiver<FleetEvent>,
    /// The host of the master.
    pub own_host: String,
    /// How many hosts the cluster has. With only one, no fault is put down to a host.
    pub hosts: usize,
}

impl Fleet {
    pub fn on_one_host(events: mpsc::UnboundedReceiver<FleetEvent>) -> Self {
        Fleet { events, own_host: String::new(), hosts: 1 }
    }
}

pub enum FleetEvent {
    /// `id` is never 0. The job drops `link` when it is done with the worker.
    Joined {
        id: WorkerId,
        host: String,
        link: mpsc::UnboundedSender<ToWorker>,
    },
    Said(WorkerId, FromWorker),
    /// `is_dead` vouches that the process has ended.
    Lost {
        id: WorkerId,
        is_dead: bool,
        cause: String,
    },
    /// The cluster has taken the worker's container back. Its loss does not count against a split's retry limit.
    Preempted(WorkerId),
    /// Something that the user should hear.
    Notice(String),
}
