//! Takes over the unfinished job that a command continues, and cleans up after the other dead jobs on its target.

use std::time::Duration;

use engine::job::{self, EarlierWork};
use engine::state::{Description, Holder, JobDirectory, Owner, Release};
use engine::{JobError, clock};
use store::Uri;

use super::areas::{Areas, FoundJob};
use super::client::Client;
use super::{housekeeping, lies_in};

/// The job that a run continues.
pub struct Earlier {
    pub description: Description,
    pub work: EarlierWork,
    /// Whether `--resume` has named it. The run then also takes its filters and its bandwidth ceiling.
    pub is_named: bool,
}

/// Another job that has worked on this command's target.
struct Neighbour<'a> {
    found: &'a FoundJob,
    description: Description,
    holder: Holder,
}

/// Finds and takes over the job that this command continues, if there is one.
///
/// Its owner goes into `owned` at once, so that the caller can release it after an error or an interrupt.
pub async fn find(
    client: &Client<'_>,
    areas: &Areas,
    identity: &str,
    named: Option<(JobDirectory, Description)>,
    owned: &mut Option<Owner>,
) -> Result<Option<Earlier>, JobError> {
    let (target, mut earlier) = (client.resolve(&client.command.request.target)?, None);
    if let Some((directory, description)) = &named {
        if !client.runs_here()? && directory.0.uri.parent() != areas.own.root.uri {
            return Err(JobError::invalid(format!("{} is on this host alone, and so needs --local", directory.0)));
        }
        let owner = owned.insert(take_over_named(client, directory).await?);
        let work = job::resume(&client.stores, owner, description, client.scratch()).await?;
        earlier = Some(Earlier { description: description.clone(), work, is_named: true });
    }
    housekeeping::remove_dead_scratch(client, &target).await;
    let named = named.as_ref().map(|(directory, _)| directory);
    for Neighbour { found, description, holder } in neighbours(client, areas, &target, named).await? {
        let directory = &found.directory;
        let has_same_command = description.command.identity == identity;
        let is_same = earlier.is_none() && has_same_command && holder.release() != Some(Release::Done);
        let is_superseded = earlier.is_some() && has_same_command;
        if client.changes_nothing() {
            if is_same {
                let work = job::preview_resume(&client.stores, directory, &description, client.scratch()).await?;
                earlier = work.has_same_target.then_some(Earlier { description, work, is_named: false });
            }
        } else if is_same && (found.is_in_own_area || client.runs_here()?) {
            earlier = continue_job(client, directory, description, &holder, owned).await?;
        } else if is_same && client.depends_on_earlier_runs() {
            let id = directory.job_id();
            return Err(JobError::failed(format!(
                "this command has left {id} unfinished on this host; add --local, or use --discard {id}"
            )));
        } else if let Err(error) = clean_up_after(client, directory, &description, &holder, is_superseded).await {
            let error = JobError::failed(format!("cannot clean up after {}: {error}", directory.job_id()));
            // Its partial files would pass for whole ones.
            if description.footprint.is_some_and(|footprint| footprint.writes_in_place) {
                return Err(error);
            }
            client.console.warn(&error.message);
        }
    }
    if let (Some(Earlier { description, .. }), false) = (&earlier, client.changes_nothing()) {
        client.console.tell(&format!("Continuing the unfinished job {}", description.runs[0]));
    }
    Ok(earlier)
}

/// The jobs on `target` other than `named`, the best one to continue first. Old jobs are expired on the way.
async fn neighbours<'a>(
    client: &Client<'_>,
    areas: &'a Areas,
    target: &Uri,
    named: Option<&JobDirectory>,
) -> Result<Vec<Neighbour<'a>>, JobError> {
    let is_named = |job: &FoundJob| named.is_some_and(|named| named.0.uri == job.directory.0.uri);
    let mut jobs = Vec::from_iter(areas.jobs.iter().filter(|job| !is_named(job)));
    jobs.sort_by_key(|job| -job.status.modified);
    let mut neighbours = Vec::new();
    for found @ FoundJob { directory, status, .. } in jobs {
        if housekeeping::expire_if_old(client, directory, status, target).await || !directory.may_have_target(target) {
            continue;
        }
        let description = match directory.description().await {
            Ok(Some(description)) if concerns(&description, target) => description,
            Err(error) if client.depends_on_earlier_runs() => {
                let id = directory.job_id();
                return Err(JobError::failed(format!("cannot tell whether this continues {id}: {error}")));
            }
            _ => continue,
        };
        neighbours.extend(directory.holder().await?.map(|holder| Neighbour { found, description, holder }));
    }
    // Of two jobs of one command, the one that has copied knows what is in the target.
    neighbours.sort_by_key(|neighbour| !neighbour.holder.has_begun());
    Ok(neighbours)
}

/// Whether a job has this target, or may have left partial files in it by writing in place above or below it.
fn concerns(job: &Description, target: &Uri) -> bool {
    let is_nested = lies_in(&job.target, target) || lies_in(target, &job.target);
    job.footprint.as_ref().is_some_and(|footprint| job.target == *target || is_nested && footprint.writes_in_place)
}

async fn continue_job(
    client: &Client<'_>,
    directory: &JobDirectory,
    description: Description,
    holder: &Holder,
    owned: &mut Option<Owner>,
) -> Result<Option<Earlier>, JobError> {
    let has_ended = has_ended(client, directory, holder).await?;
    if has_ended && !holder.has_begun() {
        // It has changed nothing, so its layout must not bind this run.
        return Ok(directory.remove().await.map(|()| None)?);
    }
    let Some(owner) = (if has_ended { take_over(client, directory, holder).await? } else { None }) else {
        return match client.can_run_twice_at_once(description.target_existed) {
            true => Ok(None),
            false => {
                let run = description.last_run();
                let application = run.strip_prefix("job_").filter(|stem| !stem.starts_with("local"));
                let remedy = application.map(|stem| format!("; `yarn application -kill application_{stem}` ends it"));
                Err(JobError::failed(format!(
                    "the same command is still running as {run}{}",
                    remedy.unwrap_or_default()
                )))
            }
        };
    };
    let work = job::resume(&client.stores, owned.insert(owner), &description, client.scratch()).await;
    let id = directory.job_id();
    let work = match work {
        // Its last client was just removing it.
        Err(_) if directory.0.stat().await.is_ok_and(|status| status.is_none()) => {
            owned.take();
            return Ok(None);
        }
        work => work.map_err(|error| JobError::failed(format!("cannot continue the unfinished job {id}: {error}")))?,
    };
    if work.has_same_target {
        return Ok(Some(Earlier { description, work, is_named: false }));
    }
    client.console.tell(&format!("The target of the unfinished job {id} has been removed, so this job starts afresh"));
    owned.take();
    directory.remove().await?;
    Ok(None)
}

/// Removes a dead job's temporary and partial files. Its journal stays for a later run of its command, unless that
/// command goes on as another job (`is_superseded`).
async fn clean_up_after(
    client: &Client<'_>,
    directory: &JobDirectory,
    description: &Description,
    holder: &Holder,
    is_superseded: bool,
) -> Result<(), JobError> {
    // Waiting for the heartbeat of a job that seems alive would hold up jobs that share a target.
    let seems_alive = clock::now() - holder.last_heartbeat < client.lease()?.as_millis() as i64;
    let is_in_place = description.footprint.as_ref().is_some_and(|footprint| footprint.writes_in_place);
    match holder.release() {
        Some(Release::Clean) if !is_superseded => return Ok(()),
        None if seems_alive
            && !is_in_place
            && client.platform.has_ended(&client.conf, &holder.name).await != Some(true) =>
        {
            return Ok(());
        }
        None if !has_ended(client, directory, holder).await? => return Ok(()),
        // Its client may be about to read the outcome. A master writes that before it ends, so it is looked for last.
        None if directory.outcome(&holder.name).await?.is_some_and(|outcome| outcome.release().is_none()) => {
            return Ok(());
        }
        _ => {}
    }
    let Some(owner) = take_over(client, directory, holder).await? else { return Ok(()) };
    let scratch = tempfile::tempdir_in(client.scratch())?;
    let cleaned = job::clean_up(&client.stores, &owner, description, scratch.path()).await;
    match (holder.release(), &cleaned) {
        (release, Ok(())) if is_superseded || release == Some(Release::Done) => directory.remove().await?,
        (Some(Release::Done), Err(_)) => owner.release(Release::Done).await?,
        (_, cleaned) => owner.release(if cleaned.is_ok() { Release::Clean } else { Release::Ended }).await?,
    }
    cleaned
}

pub async fn discard(client: &Client<'_>, directory: &JobDirectory, description: &Description) -> Result<(), JobError> {
    let owner = client.unless_interrupted(take_over_named(client, directory)).await?;
    if let Err(error) =
        client.unless_interrupted(job::clean_up(&client.stores, &owner, description, client.scratch())).await
    {
        release(Some(owner)).await;
        return Err(error);
    }
    housekeeping::remove_job(client, directory).await?;
    client
        .console
        .tell(&format!("Discarded the unfinished job {}. The files that it has finished stay", directory.job_id()));
    if description.command.args.iter().any(|arg| arg.trim_start_matches('-').starts_with("groupBy")) {
        client.console.warn("A new job will merge again those of their inputs that are still among the sources");
    }
    Ok(())
}

/// Generic options are not saved. Without its `-Dfs.s3a.endpoint`, a job would go on with another server.
pub fn check_endpoints(client: &Client<'_>, description: &Description) -> Result<(), JobError> {
    for (uri, then) in &description.command.endpoints {
        let store = client.stores.locate(uri)?.store;
        if let Some(now) = store.endpoint().filter(|now| now != then) {
            client.console.reset_dialect();
            return Err(JobError::invalid(format!(
                "{} had {uri} on {then}, but the present settings lead to {now}; give its -D options again",
                description.runs[0]
            )));
        }
    }
    Ok(())
}

async fn take_over_named(client: &Client<'_>, directory: &JobDirectory) -> Result<Owner, JobError> {
    let refuse = |state: &str| {
        // `--resume` and `--discard` belong to no dialect, so their refusals have one exit code.
        client.console.reset_dialect();
        JobError::invalid(format!("{} {state}", directory.job_id()))
    };
    let holder = directory.holder().await?.ok_or_else(|| refuse("is no unfinished job"))?;
    let has_ended = has_ended(client, directory, &holder).await?;
    (if has_ended { take_over(client, directory, &holder).await? } else { None })
        .ok_or_else(|| refuse("is still running"))
}

async fn has_ended(client: &Client<'_>, directory: &JobDirectory, holder: &Holder) -> Result<bool, JobError> {
    if holder.release().is_some() {
        return Ok(true);
    }
    if let Some(has_ended) = client.platform.has_ended(&client.conf, &holder.name).await {
        return Ok(has_ended);
    }
    client.console.tell(&format!("Waiting to see whether {} is still running", directory.job_id()));
    Ok(!holder.has_heartbeat().await?)
}

/// `None` if another process has been first.
async fn take_over(client: &Client<'_>, directory: &JobDirectory, holder: &Holder) -> Result<Option<Owner>, JobError> {
    Ok(directory.take_over(holder, &client.platform.process(), client.lease()?).await?)
}

/// Gives back a job that was taken over, and is not run after all.
pub async fn release(owner: Option<Owner>) {
    const TIMEOUT: Duration = Duration::from_secs(10);
    if let Some(owner) = owner {
        tokio::time::timeout(TIMEOUT, owner.release(Release::Ended)).await.ok();
    }
}
