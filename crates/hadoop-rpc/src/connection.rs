//! One socket that carries many calls at once.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::{Arc, Mutex, OnceLock};

use bytes::Bytes;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::AbortHandle;

use crate::channel::{Channel, Incoming, Outgoing};
use crate::error::Failure;
use crate::rpc::reply_header::Status;

type ReplySender = oneshot::Sender<Result<Bytes, Failure>>;
type Waiting = Mutex<HashMap<u32, ReplySender>>;

struct Call {
    id: u32,
    frame: Vec<u8>,
    reply: ReplySender,
}

pub struct Connection {
    calls: mpsc::UnboundedSender<Call>,
    /// Closed when the connection has been opened, or could not be.
    opening: watch::Sender<()>,
    failure: Arc<OnceLock<Failure>>,
    task: AbortHandle,
}

impl Connection {
    pub fn start(opening: impl Future<Output = Result<Channel, Failure>> + Send + 'static) -> Self {
        let (calls, mut queue) = mpsc::unbounded_channel();
        let failure = Arc::new(OnceLock::new());
        let (cause, (watched, is_opening)) = (failure.clone(), watch::channel(()));
        let task = tokio::spawn(async move {
            let waiting = Waiting::default();
            let Err(failure) = async {
                let Channel { incoming, outgoing } = opening.await?;
                drop(is_opening);
                tokio::select! {
                    end = send_calls(outgoing, &mut queue, &waiting) => end,
                    end = deliver_replies(incoming, &waiting) => end,
                }
            }
            .await;
            // Set before `waiting` and `queue` drop, which is what wakes the callers.
            cause.get_or_init(|| failure);
            queue.close();
        });
        Connection { calls, opening: watched, failure, task: task.abort_handle() }
    }

    pub fn is_closed(&self) -> bool {
        self.calls.is_closed()
    }

    pub async fn call(&self, id: u32, frame: Vec<u8>) -> Result<Bytes, Failure> {
        // Wait here, not in the queue: from there a call would be sent even after its caller's lease had ended.
        self.opening.closed().await;
        let (reply, answer) = oneshot::channel();
        self.calls.send(Call { id, frame, reply }).ok();
        answer.await.unwrap_or_else(|_| {
            Err(self.failure.get_or_init(|| Failure::Network("the connection was closed".into())).clone())
        })
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn send_calls(
    mut outgoing: Outgoing,
    queue: &mut mpsc::UnboundedReceiver<Call>,
    waiting: &Waiting,
) -> Result<Infallible, Failure> {
    let (mut calls, mut bytes) = (Vec::new(), Vec::new());
    while queue.recv_many(&mut calls, 256).await > 0 {
        for call in calls.drain(..) {
            bytes.extend_from_slice(&call.frame);
            waiting.lock().unwrap().insert(call.id, call.reply);
        }
        outgoing.send(&bytes).await?;
        bytes.clear();
    }
    Err(Failure::Network("the client is gone".into()))
}

async fn deliver_replies(mut incoming: Incoming, waiting: &Waiting) -> Result<Infallible, Failure> {
    loop {
        let (header, body) = incoming.receive().await?;
        let result = match header.status() {
            Status::Success => Ok(body),
            Status::Error => Err(Failure::from_reply(&header)),
            Status::Fatal => return Err(Failure::from_reply(&header)),
        };
        if let Some(caller) = waiting.lock().unwrap().remove(&header.call_id) {
            caller.send(result).ok();
        }
    }
}
