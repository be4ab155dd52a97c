//! The way from a client to a server, where calls are delayed, lost or damaged.

use std::future::pending;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use store::{Error, Result};

use super::disk::{Difference, Disk};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Operation {
    Stat,
    List,
    Open,
    Read,
    Checksum,
    IsOpen,
    GetAttribute,
    SnapshotDiff,
    ReadEvents,
    ListParts,
    ListUploads,
    /// This and all later operations change data.
    Create,
    Append,
    Write,
    Close,
    ForceClose,
    Sync,
    Concat,
    Rename,
    MakeDirectory,
    SetAttribute,
    Delete,
    BeginUpload,
    WritePart,
    CompleteUpload,
    AbortUpload,
    Copy,
}

impl Operation {
    pub fn changes_data(self) -> bool {
        self >= Operation::Create
    }

    pub fn carries_bytes(self) -> bool {
        matches!(self, Operation::Read | Operation::Write | Operation::WritePart)
    }
}

#[derive(Clone, Debug)]
pub struct Call {
    pub operation: Operation,
    pub path: String,
    /// The destination of a rename, or the original of a copy.
    pub other: Option<String>,
}

/// What happens to one call. A wait of `Duration::MAX` is endless.
#[derive(Default)]
pub struct Route {
    pub request_delay: Duration,
    pub reply_delay: Duration,
    pub failure: Option<(Error, Effect)>,
    /// A byte that the call carries is flipped.
    pub is_damaged: bool,
}

/// Whether a call takes effect although its caller gets an error.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    None,
    InTime,
    Late(Duration),
}

pub trait Link: Send + Sync {
    fn route(&self, call: &Call) -> Route;

    /// Called after each call that reaches the server.
    fn landed(&self, call: &Call, has_succeeded: bool, differences: Vec<Difference>);

    /// How much later a call lands if its caller stops waiting for it. `None` if it is lost.
    fn delay_of_abandoned_call(&self) -> Option<Duration>;

    fn round_trip(&self) -> Option<Duration> {
        None
    }

    /// The calls of a dead client never return.
    fn is_dead(&self) -> bool;
}

/// Every call arrives at once.
pub struct PerfectLink;

impl Link for PerfectLink {
    fn route(&self, _: &Call) -> Route {
        Route::default()
    }

    fn landed(&self, _: &Call, _: bool, _: Vec<Difference>) {}

    fn delay_of_abandoned_call(&self) -> Option<Duration> {
        None
    }

    fn is_dead(&self) -> bool {
        false
    }
}

#[derive(Clone)]
pub(super) struct Connection {
    pub disk: Arc<Mutex<Disk>>,
    pub link: Arc<dyn Link>,
}

type Request<T> = Box<dyn FnOnce(&mut Disk, bool) -> Result<T> + Send>;

impl Connection {
    pub async fn call<T: Send + 'static>(
        &self,
        operation: Operation,
        path: &str,
        request: impl FnOnce(&mut Disk, &str) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.carry(operation, path, |disk, path, _| request(disk, path)).await
    }

    /// [`Connection::call`] for a request that is told whether a byte of it was flipped.
    pub async fn carry<T: Send + 'static>(
        &self,
        operation: Operation,
        path: &str,
        request: impl FnOnce(&mut Disk, &str, bool) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (call, path) = (Call { operation, path: path.into(), other: None }, path.to_owned());
        self.send(call, Box::new(move |disk, is_damaged| request(disk, &path, is_damaged))).await
    }

    pub async fn send<T: Send + 'static>(&self, call: Call, request: Request<T>) -> Result<T> {
        self.wait(Duration::ZERO).await;
        let route = self.link.route(&call);
        let mut sent = InFlight(Some(Message { connection: self.clone(), call, request }));
        if let Some((_, Effect::None)) = route.failure {
            sent.0 = None;
        }
        self.wait(route.request_delay).await;
        let reply = match (sent.0.take(), route.failure) {
            (Some(message), None) => message.land(route.is_damaged),
            (Some(message), Some((error, Effect::Late(delay)))) => {
                message.land_after(delay);
                Err(error)
            }
            (Some(message), Some((error, _))) => message.land(false).and(Err(error)),
            (None, failure) => Err(failure.expect("only a failed call is dropped").0),
        };
        self.wait(route.reply_delay).await;
        reply
    }

    async fn wait(&self, time: Duration) {
        if !time.is_zero() && time != Duration::MAX {
            tokio::time::sleep(time).await;
        }
        if time == Duration::MAX || self.link.is_dead() {
            pending::<()>().await;
        }
    }
}

struct Message<T> {
    connection: Connection,
    call: Call,
    request: Request<T>,
}

impl<T: Send + 'static> Message<T> {
    fn land(self, is_damaged: bool) -> Result<T> {
        let mut disk = self.connection.disk.lock().unwrap();
        let reply = (self.request)(&mut disk, is_damaged);
        let differences = disk.take_differences();
        drop(disk);
        self.connection.link.landed(&self.call, reply.is_ok(), differences);
        reply
    }

    fn land_after(self, delay: Duration) {
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn(async move {
                tokio::time::sleep(delay).await;
                self.land(false).ok();
            });
        }
    }
}

/// A call that was sent may arrive although its future is dropped.
struct InFlight<T: Send + 'static>(Option<Message<T>>);

impl<T: Send + 'static> Drop for InFlight<T> {
    fn drop(&mut self) {
        if let Some(message) = self.0.take().filter(|message| message.call.operation.changes_data())
            && let Some(delay) = message.connection.link.delay_of_abandoned_call()
        {
            message.land_after(delay);
        }
    }
}
