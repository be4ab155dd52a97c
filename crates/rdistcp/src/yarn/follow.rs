//! Follows an application. The ResourceManager says when it has ended, and the master how it is going.

use std::time::{Duration, Instant};

use client::console::JobView;
use engine::JobError;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use yarn_am::Watcher;
use yarn_client::ApplicationClient;
use yarn_client::proto::{ApplicationId, ApplicationReport, ApplicationState, Submission};

use super::refused;
use super::tokens::TokenRefresher;

/// A job that has not started after this long is waiting for something.
const USUAL_WAIT: Duration = Duration::from_secs(5);
const ACCEPTANCE_TIMEOUT: Duration = Duration::from_secs(600);
/// A gateway may be cut off from the nodes. The job then runs with only the ResourceManager's progress figure.
const WATCH_CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
const WATCH_RETRY: Duration = Duration::from_secs(30);
/// How long an interrupted master gets to clean up by itself.
const CANCEL_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Follower<'a> {
    pub interrupt: &'a CancellationToken,
    pub yarn: &'a ApplicationClient,
    pub id: ApplicationId,
    pub key: [u8; 32],
    pub refresher: Option<&'a TokenRefresher<'a>>,
}

/// The pause between two polls. It is short just after something has happened, and then grows.
async fn pause(since: Instant) {
    sleep((since.elapsed() / 20).clamp(Duration::from_millis(10), Duration::from_secs(1))).await;
}

impl Follower<'_> {
    async fn report(&self) -> Result<ApplicationReport, JobError> {
        self.yarn.report(self.id).await.map_err(|error| self.lost(error))
    }

    fn lost(&self, error: hadoop_rpc::Error) -> JobError {
        JobError::failed(format!("lost track of {}, which may still run: {error}", self.id))
    }

    async fn kill(&self) -> Result<(), JobError> {
        self.yarn.kill(self.id).await.map_err(|error| JobError::failed(format!("cannot kill {}: {error}", self.id)))
    }

    /// Returns once YARN has accepted or failed it.
    pub async fn submit(&self, submission: Submission) -> Result<ApplicationReport, JobError> {
        let send = async || self.yarn.submit(submission.clone()).await.map_err(|error| refused(&error.to_string()));
        send().await?;
        let submitted = Instant::now();
        loop {
            match self.yarn.report(self.id).await {
                Ok(report) if report.state() > ApplicationState::Submitted => return Ok(report),
                Ok(_) => {}
                // A ResourceManager answers before it has saved the application, so a failover can lose it.
                Err(error) if error.class() == "ApplicationNotFoundException" => send().await?,
                Err(error) => return Err(self.lost(error)),
            }
            if self.interrupt.is_cancelled() || submitted.elapsed() > ACCEPTANCE_TIMEOUT {
                self.kill().await?;
                return Err(JobError::failed(format!("{} was killed before YARN had accepted it", self.id)));
            }
            pause(submitted).await;
        }
    }

    pub async fn follow(&self, view: &mut JobView<'_>) -> Result<ApplicationReport, JobError> {
        let mut last_event = Instant::now();
        let mut last_watch: Option<(String, Instant)> = None;
        let mut interrupted: Option<Instant> = None;
        loop {
            let report = self.report().await?;
            if report.has_ended() {
                return Ok(report);
            }
            let is_running = report.state() == ApplicationState::Running;
            let master = format!("{}:{}", report.master_host(), report.master_port());
            let was_tried =
                last_watch.as_ref().is_some_and(|(tried, when)| *tried == master && when.elapsed() < WATCH_RETRY);
            if is_running && !was_tried {
                if let Ok(Ok(watcher)) = timeout(WATCH_CONNECT_TIMEOUT, Watcher::connect(&master, &self.key)).await {
                    self.watch(watcher, view, &mut interrupted).await;
                }
                (last_event, last_watch) = (Instant::now(), Some((master, Instant::now())));
            } else if self.interrupt.is_cancelled() && interrupted.is_none_or(|since| since.elapsed() > CANCEL_TIMEOUT)
            {
                self.kill().await?;
            } else {
                if is_running {
                    view.show_fraction(report.progress().into());
                } else if last_event.elapsed() > USUAL_WAIT {
                    view.waiting(report.queue(), yarn_client::summary(report.diagnostics()));
                }
                pause(last_event).await;
            }
        }
    }

    /// Returns when the master is done or gone, or has had its time after an interrupt.
    async fn watch(&self, mut watcher: Watcher, view: &mut JobView<'_>, interrupted: &mut Option<Instant>) {
        let new_tokens = |pause| async move {
            let Some(refresher) = self.refresher else { return std::future::pending().await };
            sleep(pause).await;
            (refresher.fetch().await, refresher.interval)
        };
        // Tokens are sent at once, since a restarted master has only those of the submission.
        let mut tokens = std::pin::pin!(new_tokens(Duration::ZERO));
        while interrupted.is_none_or(|since| since.elapsed() <= CANCEL_TIMEOUT) {
            tokio::select! {
                (fetched, interval) = &mut tokens => {
                    tokens.set(new_tokens(if fetched.is_ok() { interval } else { interval / 10 }));
                    match fetched {
                        Ok(fetched) if watcher.supply(&fetched).await.is_err() => return,
                        Ok(_) => {}
                        Err(error) => view.warn(&format!("Cannot get new tokens for the mirror: {error}")),
                    }
                }
                progress = watcher.next() => match progress {
                    Ok(progress) => view.show(&progress),
                    Err(_) => return,
                },
                () = self.interrupt.cancelled(), if interrupted.is_none() => {
                    *interrupted = watcher.cancel().await.ok().map(|()| Instant::now());
                    if interrupted.is_none() {
                        return;
                    }
                }
                // A silent master may be committing, or its node may be gone.
                () = sleep(Duration::from_secs(3)) => {
                    if !self.report().await.is_ok_and(|report| report.state() == ApplicationState::Running) {
                        return;
                    }
                }
            }
        }
    }
}
