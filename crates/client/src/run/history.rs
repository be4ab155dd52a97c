//! `--jobs` and `--status`: the records on this host, and those in the cluster's staging.

use engine::model::ReportFile;
use engine::model::files::{export_through, local_uri};
use engine::{JobError, clock};
use futures::{StreamExt, stream};
use job_status::{History, Snapshot, State, html};

use super::areas::staging_root;
use crate::args::HistoryCommand;
use crate::context::{Context, Session};

const READS_AT_ONCE: usize = 32;
/// A running job's record that is this old counts as a dead job's, unless YARN or the kernel knows better.
const STALE_AFTER_MS: i64 = 10 * 60_000;

/// Holds the jobs that have run in a client of this account, or were refused there.
pub fn local_history(session: &Session) -> Result<History, JobError> {
    let directory = session.platform.state_dir();
    let directory = directory.ok_or_else(|| JobError::failed("neither XDG_STATE_HOME nor HOME is set"))?;
    let directory = session.stores.locate(&local_uri(&directory.join("history"))?)?;
    Ok(History { directory, owner: session.platform.account() })
}

pub async fn show_history(command: HistoryCommand, mut context: Context<'_>) -> Result<i32, JobError> {
    // `rdistcp.report` in a site file is meant for copies, and `--status` must not overwrite that file.
    context.conf.set("rdistcp.report", "");
    command.settings.iter().for_each(|(key, value)| context.conf.set(key, value));
    let session = &Session::open(context)?;
    let mut histories = Vec::from_iter(local_history(session).ok());
    let is_local_job = command.job_id.as_ref().is_some_and(|id| id.starts_with("job_local"));
    if !session.runs_here()? && !is_local_job {
        let user_directory = session.stores.locate(&staging_root(session)?.join(&session.user))?;
        histories.push(History::of_cluster(&user_directory, &session.user));
    }
    let prints_json = session.conf.flag("rdistcp.json", false)?;
    match command.job_id {
        Some(job_id) => session.unless_interrupted(show_one(session, &histories, &job_id, prints_json)).await,
        None => session.unless_interrupted(show_all(session, &histories, prints_json)).await,
    }
    .map(|()| 0)
}

async fn show_all(session: &Session<'_>, histories: &[History], prints_json: bool) -> Result<(), JobError> {
    let mut jobs = Vec::new();
    for history in histories {
        let ids = history.job_ids().await?;
        let mut records = stream::iter(&ids).map(|id| read(session, history, id)).buffered(READS_AT_ONCE);
        while let Some(record) = records.next().await {
            jobs.extend(record.inspect_err(|error| session.console.warn(&error.message)).ok().flatten());
        }
    }
    jobs.sort_by(|a, b| b.about.started.cmp(&a.about.started));
    match prints_json {
        true => session.console.print_lines(jobs.iter().map(|job| Ok(serde_json::to_string(job)?))),
        false => session.console.print_jobs(&jobs),
    }
}

async fn show_one(
    session: &Session<'_>,
    histories: &[History],
    job_id: &str,
    prints_json: bool,
) -> Result<(), JobError> {
    let page = match ReportFile::read(&session.conf)? {
        None => None,
        Some(ReportFile::Page(uri)) => Some(uri),
        Some(_) => return Err(JobError::invalid("with --status, the name after --report must end in .html")),
    };
    for history in histories {
        let Some(job) = read(session, history, job_id).await? else { continue };
        if let Some(uri) = &page {
            let path = session.scratch().join("report");
            std::fs::write(&path, html::render(&job, false))?;
            export_through(&*session.stores, &path, uri).await?;
        }
        return match prints_json {
            true => session.console.print_lines([serde_json::to_string(&job).map_err(Into::into)].into_iter()),
            false => session.console.print_status(&job),
        };
    }
    let places = Vec::from_iter(histories.iter().map(|history| history.directory.to_string())).join(" or ");
    Err(JobError::invalid(format!(
        "{} has no record of {job_id} in {places}; --jobs lists those that are kept",
        session.user
    )))
}

/// Marks a record as unfinished if it says "running" and its job is dead.
async fn read(session: &Session<'_>, history: &History, job_id: &str) -> Result<Option<Snapshot>, JobError> {
    let job = history.read(job_id).await?.filter(|job| job.about.user == session.user);
    let Some(running) = job.as_ref().filter(|job| job.result == State::Running) else { return Ok(job) };
    let is_stale = clock::parse(&running.updated).is_none_or(|updated| clock::now() - updated > STALE_AFTER_MS);
    let holder = running.about.process.as_deref().unwrap_or(job_id);
    if !session.platform.has_ended(&session.conf, holder).await.unwrap_or(is_stale) {
        return Ok(job);
    }
    // Read again, since the job may have recorded its end meanwhile.
    let mark =
        |job: Snapshot| if job.result == State::Running { Snapshot { result: State::Unfinished, ..job } } else { job };
    Ok(history.read(job_id).await?.map(mark))
}
