//! The master's end of its socket: carries workers' messages to and from the job, and progress to the client.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use engine::job::FleetEvent;
use engine::model::{Progress, WorkerId};
use hadoop_rpc::{Credentials, Login};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{mpsc, watch};
use tokio_util::sync::CancellationToken;

use crate::containers::WorkerEvent;
use crate::wire::{self, FromMaster, FromWatcher, Hello, Inbox, Outbox};

/// The scheduler gives a silent worker up by its lease. This only frees the connection.
const SEND_LIMIT: Duration = Duration::from_secs(30);
/// A client that has lost its connection makes a new one within 30 s.
const CLIENT_LIMIT: Duration = Duration::from_secs(45);

pub struct Server {
    pub key: [u8; 32],
    /// This master's number in its application.
    pub attempt: u32,
    pub fleet: mpsc::UnboundedSender<FleetEvent>,
    pub containers: mpsc::UnboundedSender<WorkerEvent>,
    pub progress: watch::Receiver<Progress>,
    pub cancel: CancellationToken,
    pub is_detached: bool,
    /// How many clients have connected so far.
    pub watchers: AtomicU64,
    pub login: Login,
    /// The latest tokens from an attached client. They are dropped when it leaves, since nobody renews them.
    pub tokens: watch::Sender<Option<Credentials>>,
}

impl Server {
    pub async fn serve(self, listener: TcpListener) {
        let server = Arc::new(self);
        loop {
            match listener.accept().await {
                Ok((stream, _)) => drop(tokio::spawn(server.clone().serve_one(stream))),
                // Most likely no descriptors are left, which passes.
                Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
            }
        }
    }

    async fn serve_one(self: Arc<Self>, stream: TcpStream) -> io::Result<()> {
        let peer = stream.peer_addr()?;
        let accepted = wire::accept(stream, &self.key).await;
        match accepted.inspect_err(|error| tracing::warn!("the handshake with {peer} has failed: {error}"))? {
            (Hello::Watcher, inbox, outbox) => {
                let (mut supplied, number) = (None, self.watchers.fetch_add(1, Relaxed) + 1);
                let ended = self.serve_watcher(inbox, outbox, &mut supplied).await;
                self.tokens.send_if_modified(|latest| latest.take_if(|it| Some(&*it) == supplied.as_ref()).is_some());
                self.stop_if_orphaned(number).await;
                ended
            }
            (Hello::Worker { id, attempt, host }, inbox, outbox) if attempt == self.attempt => {
                self.containers.send(WorkerEvent::Joined(id)).ok();
                if let Err(error) = self.serve_worker(id, host, inbox, outbox).await {
                    let cause = format!("the connection to worker {id} at {peer} broke: {error}");
                    self.fleet.send(FleetEvent::Lost { id, is_dead: false, cause }).ok();
                }
                self.containers.send(WorkerEvent::Left(id)).ok();
                Ok(())
            }
            (Hello::Worker { id, attempt, .. }, ..) => {
                tracing::warn!("turning away worker {id} at {peer}, which belongs to master {attempt}");
                Ok(())
            }
        }
    }

    /// Stops a mirror whose client has not come back: whoever killed the client expects the deletes to stop too.
    async fn stop_if_orphaned(&self, last_watcher: u64) {
        tokio::time::sleep(CLIENT_LIMIT).await;
        if !self.is_detached && self.progress.borrow().mirror.is_some() && self.watchers.load(Relaxed) == last_watcher {
            tracing::warn!("the mirror stops, since its client is gone");
            self.cancel.cancel();
        }
    }

    /// Ends without an error when the job drops its link.
    async fn serve_worker(&self, id: WorkerId, host: String, mut inbox: Inbox, mut outbox: Outbox) -> io::Result<()> {
        let (link, mut orders) = mpsc::unbounded_channel();
        self.fleet.send(FleetEvent::Joined { id, host, link }).ok();
        let mut tokens = self.tokens.subscribe();
        tokens.mark_changed();
        let send = async {
            loop {
                let message = tokio::select! {
                    biased;
                    Ok(()) = tokens.changed() => match &*tokens.borrow_and_update() {
                        Some(tokens) => FromMaster::Tokens(tokens.encode()),
                        None => continue,
                    },
                    order = orders.recv() => match order {
                        Some(order) => FromMaster::Order(order),
                        None => return Ok(()),
                    },
                };
                tokio::time::timeout(SEND_LIMIT, outbox.send(&message)).await??;
            }
        };
        let receive = async {
            loop {
                self.fleet.send(FleetEvent::Said(id, inbox.receive().await?)).ok();
            }
        };
        tokio::select! {
            end = send => end,
            end = receive => end,
        }
    }

    async fn serve_watcher(
        &self,
        mut inbox: Inbox,
        mut outbox: Outbox,
        supplied: &mut Option<Credentials>,
    ) -> io::Result<()> {
        let mut progress = self.progress.clone();
        progress.mark_changed();
        loop {
            tokio::select! {
                changed = progress.changed() => {
                    changed.map_err(io::Error::other)?;
                    let latest = progress.borrow_and_update().clone();
                    outbox.send(&latest).await?;
                }
                request = inbox.receive() => match request? {
                    FromWatcher::Cancel => self.cancel.cancel(),
                    FromWatcher::Tokens(bytes) => {
                        self.login.supply(supplied.insert(Credentials::decode(&bytes)?));
                        self.tokens.send_replace(supplied.clone());
                    }
                },
            }
        }
    }
}
