//! `--catch-up`: a client leaves a request in the directory of `--state`, and the mirror puts its answer beside it.

use std::convert::Infallible;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use store::{Kind, Location, NewFile, Stores, Uri};
use tokio::time::sleep;

use super::{Mirror, Session};
use crate::model::heartbeat::{Liveness, watch};
use crate::model::names::random_tag;
use crate::model::{Extent, Failure, Follows, JobError, clock};
use crate::target::{MIRROR_LOCK_PREFIX, lease_of_mirror_lock};

/// The number is the version of the exchange.
const REQUEST_PREFIX: &str = "catch-up.1.";
const ANSWER_END: &str = ".answer";
const LOOK_INTERVAL: Duration = Duration::from_secs(1);
const SHORT_PAUSE: Duration = Duration::from_millis(100);

#[derive(Serialize, Deserialize)]
struct Answer {
    /// `None` if the copy is whole.
    error: Option<String>,
}

/// Returns when all that the source holds now is on the target.
pub async fn catch_up(stores: &dyn Stores, directory: &Uri) -> Result<(), JobError> {
    let directory = stores.locate(directory).map_err(JobError::invalid)?;
    let no_mirror = || JobError::failed(format!("no mirror is running with --state {directory}"));
    if directory.children(MIRROR_LOCK_PREFIX).await?.is_empty() {
        return Err(no_mirror());
    }
    let request = directory.join(&format!("{REQUEST_PREFIX}{}-{}", clock::now(), random_tag()));
    let answer = directory.join(&format!("{}{ANSWER_END}", request.uri.name()));
    let written = store::write_all(&*request.store, request.path(), &NewFile::default(), Default::default()).await;
    request.cannot("write", written)?;
    let answered = tokio::select! {
        biased;
        answered = await_answer(&answer) => answered,
        ended = until_no_mirror_runs(&directory) => match ended {
            // A mirror that fails leaves the cause as its answer.
            Ok(()) => read_answer(&answer).await.and_then(|last| last.ok_or_else(no_mirror)),
            Err(error) => Err(error),
        },
    };
    for file in [request, answer] {
        file.delete(Kind::File).await.ok();
    }
    answered?.error.map_or(Ok(()), |error| Err(JobError::failed(error)))
}

async fn await_answer(file: &Location) -> Result<Answer, JobError> {
    loop {
        match read_answer(file).await? {
            Some(answer) => return Ok(answer),
            None => sleep(SHORT_PAUSE * 2).await,
        }
    }
}

/// `None` if there is none yet, or the store does not answer just now.
async fn read_answer(file: &Location) -> Result<Option<Answer>, JobError> {
    match file.read_all(1 << 20).await {
        Ok(content) => serde_json::from_slice(&content)
            .map(Some)
            .map_err(|error| JobError::failed(format!("cannot read {file}: {error}"))),
        Err(error) if error.is_missing() || error.is_worth_retrying() => Ok(None),
        Err(error) => Err(error.into()),
    }
}

async fn until_no_mirror_runs(directory: &Location) -> Result<(), JobError> {
    loop {
        let mut is_running = false;
        for (name, _) in directory.children(MIRROR_LOCK_PREFIX).await? {
            is_running =
                is_running || watch(&directory.join(&name), lease_of_mirror_lock(&name)).await? == Liveness::Beating;
        }
        if !is_running {
            return Ok(());
        }
    }
}

impl Mirror<'_> {
    /// Tells the clients that wait why the mirror stops.
    pub(super) async fn fail_waiting_requests(&self, cause: &JobError) -> Result<(), JobError> {
        let answer = Answer { error: Some(format!("the mirror has failed: {cause}")) };
        self.answer(self.waiting_requests().await?, answer).await
    }

    /// Returns the names of the requests. It also removes old answers, whose clients were killed.
    async fn waiting_requests(&self) -> Result<Vec<String>, JobError> {
        let found = self.directory.children(REQUEST_PREFIX).await?;
        let (answers, requests): (Vec<_>, Vec<_>) = found.into_iter().partition(|(name, _)| name.ends_with(ANSWER_END));
        for (name, _) in answers.iter().filter(|(_, status)| clock::now() - status.modified > 24 * clock::HOUR_MS) {
            self.directory.join(name).delete(Kind::File).await?;
        }
        Ok(requests.into_iter().map(|(name, _)| name).collect())
    }

    async fn answer(&self, requests: Vec<String>, answer: Answer) -> Result<(), JobError> {
        for name in requests {
            self.write_to_state(&format!("{name}{ANSWER_END}"), &answer).await?;
            self.directory.join(&name).delete(Kind::File).await?;
        }
        Ok(())
    }
}

impl Session<'_> {
    pub(super) async fn answer_requests(&self) -> Infallible {
        loop {
            sleep(LOOK_INTERVAL).await;
            if let Err(error) = self.answer_waiting_requests().await {
                tracing::warn!("cannot answer --catch-up: {error}");
            }
        }
    }

    async fn answer_waiting_requests(&self) -> Result<(), JobError> {
        let requests = self.mirror.waiting_requests().await?;
        if requests.is_empty() {
            return Ok(());
        }
        self.mirror.answer(requests, Answer { error: self.catch_up().await.err().map(|error| error.message) }).await
    }

    /// It lists both sides, since events tell nothing of what has happened to the target.
    async fn catch_up(&self) -> Result<(), JobError> {
        let (mirror, asked) = (self.mirror, self.mirror.clock.now());
        let check_failures = || {
            let (count, first) = mirror.state().backlog.set_aside(asked);
            let Some(Failure { path, cause }) = first.first() else { return Ok(()) };
            let (path, others) = (mirror.source.uri.join(path), count - 1);
            let others = if others > 0 { format!(", like {others} more") } else { String::new() };
            Err(JobError::failed(format!("the mirror has set {path} aside{others}: {cause}")))
        };
        let pause = async || {
            mirror.state().backlog.hurry(asked);
            mirror.has_work.notify_one();
            sleep(SHORT_PAUSE).await;
            check_failures()
        };
        while mirror.follows() == Follows::Events {
            let has_whole = mirror.state().backlog.has_whole();
            if !has_whole && self.compare_all().await.inspect_err(|error| tracing::warn!("{error}")).is_ok() {
                break;
            }
            sleep(if has_whole { Duration::ZERO } else { LOOK_INTERVAL }).await;
            pause().await?;
        }
        let listed = mirror.clock.now();
        while mirror.state().backlog.whole_until() <= listed {
            {
                let mut state = mirror.state();
                if state.follows == Follows::Comparisons && !state.backlog.has_whole() {
                    state.backlog.mark("", Extent::Tree);
                    state.backlog.known_until = mirror.clock.now();
                }
            }
            pause().await?;
        }
        Ok(mirror.target.sync().await?)
    }
}
