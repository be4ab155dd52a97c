//! A worker's connection to its master.

use std::collections::BTreeMap;
use std::sync::Mutex;

use futures::FutureExt;
use futures::channel::oneshot;
use futures::future::Shared;
use tokio_util::sync::CancellationToken;

use super::{CopyError, Event, FromWorker, Item, Question, WorkerId};

/// Resolves once an event is in the saved journal.
pub type Saved = Shared<oneshot::Receiver<Vec<Item>>>;

type Answer = oneshot::Sender<Vec<Item>>;

pub struct MasterLink {
    pub worker: WorkerId,
    /// Ends the worker's tasks at their next step, never within a call, so that each knows what it has to clean up.
    pub stop: CancellationToken,
    send: Box<dyn Fn(FromWorker) + Send + Sync>,
    /// The number of the last question, and the questions that still wait for an answer.
    questions: Mutex<(u64, BTreeMap<u64, Answer>)>,
}

impl MasterLink {
    pub fn new(worker: WorkerId, send: impl Fn(FromWorker) + Send + Sync + 'static) -> Self {
        MasterLink { worker, stop: CancellationToken::new(), send: Box::new(send), questions: Mutex::default() }
    }

    pub fn tell(&self, message: FromWorker) {
        (self.send)(message);
    }

    /// Adds an event to the journal without waiting, so a crash may lose it.
    pub fn record(&self, event: Event) {
        self.tell(FromWorker::Events(vec![event]));
    }

    /// Has the journal saved at once. Await the result before a step that a later attempt must know of.
    pub fn save(&self, event: Event) -> Saved {
        self.ask(Question::Save(event.into())).shared()
    }

    pub fn ask(&self, question: Question) -> oneshot::Receiver<Vec<Item>> {
        let ((answer, receiver), mut questions) = (oneshot::channel(), self.questions.lock().unwrap());
        let (number, waiting) = &mut *questions;
        *number += 1;
        waiting.insert(*number, answer);
        self.tell(FromWorker::Ask(*number, Box::new(question)));
        receiver
    }

    pub fn on_answer(&self, number: u64, items: Vec<Item>) {
        self.questions.lock().unwrap().1.remove(&number).map(|answer| answer.send(items));
    }

    pub async fn answer<F, E>(&self, asked: F) -> Result<Vec<Item>, CopyError>
    where
        F: Future<Output = Result<Vec<Item>, E>>,
    {
        self.wait(asked).await?.map_err(|_| CopyError::Stopped)
    }

    /// Fails if the worker has been told to stop.
    pub fn check(&self) -> Result<(), CopyError> {
        if self.stop.is_cancelled() { Err(CopyError::Stopped) } else { Ok(()) }
    }

    /// Waits for a future that is safe to drop, unless the worker is told to stop.
    pub async fn wait<T>(&self, wait: impl Future<Output = T>) -> Result<T, CopyError> {
        let value = self.stop.run_until_cancelled(wait).await.ok_or(CopyError::Stopped)?;
        self.check().map(|()| value)
    }
}
