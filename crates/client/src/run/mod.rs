//! One command: finds the unfinished job that it continues, plans, runs here or on the cluster, and concludes.

mod areas;
mod client;
mod conclusion;
mod fallback;
mod history;
mod housekeeping;
mod java;
mod local;
mod plan;
mod remote;
mod reporter;
mod staged;
mod unfinished;

use engine::JobError;
use engine::model::{JobResult, Mode};
use engine::state::{Description, JobDirectory};
use store::Uri;

use crate::args::{self, Command, CopyCommand, UnfinishedCommand};
use crate::context::{Context, Session};
use crate::host::News;
use areas::Areas;
use client::Client;
pub use history::show_history;
use plan::Planned;
use reporter::Reporter;

const NOTIFICATION_KEY: &str = "mapreduce.job.end-notification.url";

/// Returns 0, unless a check has found differences, or Apache DistCp took the job and says otherwise.
pub async fn copy(command: CopyCommand, args: &[String], context: Context<'_>) -> Result<i32, JobError> {
    let client = Client::new(command, args, &[], context)?;
    Box::pin(run(&client, None)).await.map_err(|error| client.command.request.reported(error))
}

pub async fn resume_or_discard(command: UnfinishedCommand, context: Context<'_>) -> Result<i32, JobError> {
    let session = Session::open(context.clone())?;
    let (directory, description) = session.unless_interrupted(areas::find_job(&session, &command.job_id)).await?;
    let saved = &description.command;
    let args = command.args_with(&saved.args);
    let copy = match args::parse(&args).map_err(JobError::invalid)? {
        Command::Copy(copy) => *copy,
        _ => return Err(JobError::invalid(format!("{} holds no copy command", directory.0))),
    };
    if saved.had_secrets && !command.has_secrets() {
        context
            .console
            .warn("The job's keys were not saved. Unless the configuration has them, give their flags again");
    }
    let mut client = Client::new(copy, &args, &saved.settings, context)?;
    client.session.working_dir = saved.working_dir.clone().unwrap_or(session.working_dir);
    unfinished::check_endpoints(&client, &description)?;
    match command.discards {
        true => Box::pin(unfinished::discard(&client, &directory, &description)).await.map(|()| 0),
        false => Box::pin(run(&client, Some((directory, description))))
            .await
            .map_err(|it| client.command.request.reported(it)),
    }
}

pub async fn catch_up(settings: Vec<(String, String)>, mut context: Context<'_>) -> Result<i32, JobError> {
    settings.iter().for_each(|(key, value)| context.conf.set(key, value));
    if context.conf.flag("rdistcp.quiet", false)? {
        context.console.hold_lines();
    }
    let session = Session::open(context)?;
    let state = session.conf.get("rdistcp.state");
    let state = state.ok_or_else(|| JobError::invalid("--catch-up needs the --state of the mirror"))?;
    let (state, asked) = (Uri::resolve(state, &session.working_dir).map_err(JobError::invalid)?, engine::clock::now());
    session.console.tell(&format!("Waiting for the mirror with --state {state}"));
    session.unless_interrupted(engine::job::catch_up(&*session.stores, &state)).await?;
    session.console.tell(&format!("The target has all that the source held at {}", engine::clock::text(asked)));
    Ok(0)
}

/// `named` is the job of `--resume`.
async fn run(client: &Client<'_>, named: Option<(JobDirectory, Description)>) -> Result<i32, JobError> {
    check_report_place(client)?;
    let (runs_here, reporter) = (client.runs_here()?, Reporter::new(client));
    let mut unfinished = None;
    let prepared = async {
        let sources = match plan::sources(client, named.as_ref().map(|(directory, _)| directory)).await? {
            Ok(sources) => sources,
            Err(reason) => return Ok(Err(reason)),
        };
        let areas = Areas::open(client, &sources, runs_here).await?;
        let identity = plan::identity(client, &sources, runs_here)?;
        let earlier = Box::pin(unfinished::find(client, &areas, &identity, named, &mut unfinished)).await?;
        Ok(Ok(Box::pin(plan::plan(client, areas, &sources, identity, earlier)).await?))
    };
    let mut planned = match client.unless_interrupted(Box::pin(prepared)).await {
        Ok(Ok(planned)) => planned,
        Ok(Err(reason)) => return fallback::hand_over(client, &reason),
        Err(error) => {
            unfinished::release(unfinished).await;
            reporter.fail(None, &error).await;
            return Err(error);
        }
    };
    client.console.planned(&planned.spec);
    if client.conf.get(NOTIFICATION_KEY).is_some() {
        client.console.warn(&format!("{NOTIFICATION_KEY} is not called; go by the exit code, or ask YARN"));
    }
    if let Err(error) = reporter.begin(&planned.spec).await {
        unfinished::release(unfinished).await;
        reporter.announce_failure(Some(&planned.spec), &error).await;
        return Err(error);
    }
    let ran = match runs_here {
        true => Box::pin(local::run(client, &reporter, &mut planned, unfinished)).await.map(Some),
        false => Box::pin(remote::run(client, &reporter, &planned, unfinished)).await,
    };
    let (view, mut outcome, staged) = match ran {
        Ok(Some(ran)) => ran,
        Ok(None) => return reporter.detach(&planned.spec).map(|()| 0),
        Err(error) => {
            reporter.fail(Some(&planned.spec), &error).await;
            return Err(error);
        }
    };
    let Planned { spec, command, .. } = &planned;
    conclusion::conclude(client, &reporter, spec, &mut outcome).await;
    let job_id = staged.as_ref().map(|staged| staged.directory.job_id());
    if let Some(staged) = staged {
        staged.close(client, spec, &outcome).await;
    }
    let is_resumable = spec.copy.mode == Mode::Copy && spec.mirror.is_none() && outcome.result != JobResult::Succeeded;
    view.finish(spec, &outcome, job_id.as_deref().filter(|_| is_resumable), command.had_secrets)?;
    let counters = outcome.progress.counters;
    let differs = client.controls.mode == Mode::Check && counters.differences.total() + counters.failed.files > 0;
    if differs {
        client.console.tell_java(|| News::Failed(job_status::words::tally(Mode::Check, &counters, true)));
    }
    Ok(differs.into())
}

/// A snapshot job needs an unchanged target, so a report written there would fail this job and the next.
fn check_report_place(client: &Client<'_>) -> Result<(), JobError> {
    let request = &client.command.request;
    let is_in_target = |report: &&Uri| client.resolve(&request.target).is_ok_and(|target| lies_in(report, &target));
    match client.controls.report_uri().filter(|_| request.snapshots.is_some()).filter(is_in_target) {
        Some(report) => {
            Err(JobError::invalid(format!("with -diff or -rdiff, --report {report} must lie outside the target")))
        }
        None => Ok(()),
    }
}

fn lies_in(uri: &Uri, directory: &Uri) -> bool {
    uri.is_on_same_store(directory) && uri.path_below(directory).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_same_path_on_another_store_lies_outside() {
        let target = Uri::parse("hdfs://dr/data").unwrap();
        let reports = ["hdfs://dr/data/report", "file:///data/report", "hdfs://prod/data/report"];
        assert_eq!(reports.map(|report| lies_in(&Uri::parse(report).unwrap(), &target)), [true, false, false]);
    }
}
