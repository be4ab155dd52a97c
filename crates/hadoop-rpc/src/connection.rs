//! One socket that carries many calls at once.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::{Arc, Mutex, OnceLock};

use bytes::Bytes;
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::sync::{mpsc, oneshot};
use tokio::task::AbortHandle;

use crate::error::Failure;
use crate::frame;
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
    cause_of_death: Arc<OnceLock<Failure>>,
    task: AbortHandle,
}

impl Connection {
    /// Takes calls at once, and sends them when `opening` has finished.
    pub fn start(opening: impl Future<Output = Result<TcpStream, Failure>> + Send + 'static) -> Self {
        let (calls, mut queue) = mpsc::unbounded_channel();
        let cause_of_death = Arc::new(OnceLock::new());
        let cause = cause_of_death.clone();
        let task = tokio::spawn(async move {
            let waiting = Waiting::default();
            let Err(failure) = async {
                let mut stream = opening.await?;
                let (reader, writer) = stream.split();
                tokio::select! {
                    end = send_calls(writer, &mut queue, &waiting) => end,
                    end = deliver_replies(reader, &waiting) => end,
                }
            }
            .await;
            // Set before `waiting` and `queue` drop, which is what wakes the callers.
            cause.get_or_init(|| failure);
            queue.close();
        });
        Connection { calls, cause_of_death, task: task.abort_handle() }
    }

    pub fn is_closed(&self) -> bool {
        self.calls.is_closed()
    }

    pub async fn call(&self, id: u32, frame: Vec<u8>) -> Result<Bytes, Failure> {
        let (reply, answer) = oneshot::channel();
        self.calls.send(Call { id, frame, reply }).ok();
        answer.await.unwrap_or_else(|_| {
            Err(self.cause_of_death.get_or_init(|| Failure::Network("the connection was closed".into())).clone())
        })
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn send_calls(
    mut writer: WriteHalf<'_>,
    queue: &mut mpsc::UnboundedReceiver<Call>,
    waiting: &Waiting,
) -> Result<Infallible, Failure> {
    let (mut calls, mut bytes) = (Vec::new(), Vec::new());
    while queue.recv_many(&mut calls, 256).await > 0 {
        for call in calls.drain(..) {
            bytes.extend_from_slice(&call.frame);
            waiting.lock().unwrap().insert(call.id, call.reply);
        }
        writer.write_all(&bytes).await?;
        bytes.clear();
    }
    Err(Failure::Network("the client is gone".into()))
}

async fn deliver_replies(reader: ReadHalf<'_>, waiting: &Waiting) -> Result<Infallible, Failure> {
    let mut reader = BufReader::with_capacity(32 << 10, reader);
    loop {
        let (header, body) = frame::read(&mut reader).await?;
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
