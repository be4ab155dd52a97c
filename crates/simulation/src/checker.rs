//! Shows each call to the model, and checks what concerns several jobs.

use std::collections::BTreeSet;

use store::Error;

use crate::case::Flag;
use crate::memory::{Call, Difference, Operation, is_within, split};
use crate::model::Checked;
use crate::paths::{Area, BACKUP, HOMES, JOB_FILES, STAGING, is_hidden, is_work};
use crate::process::Life;
use crate::world::{Detail, State};

/// Only the next write of that report, log or manifest removes it, and `--discard` does not.
pub const UNFINISHED_EXPORT: &str = "the unfinished export";
/// Where a job that uses no cluster has its directory.
const HOST_JOBS: &str = "/rdistcp-jobs-";

impl State {
    /// A call fails, or is damaged or held up on its way.
    pub fn note_trouble(&mut self, life: &Life, call: &Call, error: Option<&Error>) {
        use Operation::*;
        let invocation = &mut self.invocations[life.invocation];
        invocation.attempt.troubled.extend(
            [&call.path]
                .into_iter()
                .chain(&call.other)
                .map(|path| path.replace("/.snapshot/s2", "").replace("/.snapshot/s1", "")),
        );
        let is_cleanup = matches!(call.operation, List | Delete | ListUploads | AbortUpload);
        invocation.has_hindered_cleanup |= is_cleanup && Area::of(&call.path) != Area::Source;
        if let Some(error) = error {
            if call.operation == Operation::List && Area::of(&call.path) == Area::Source {
                self.jobs[invocation.job].note_listing(&call.path, false);
            }
            let (name, Call { operation, path, .. }) = (life.name(), call);
            self.note(Detail::Calls, format_args!("    {name}: {operation:?} {path} will fail: {error}"));
        }
    }

    pub fn note_call(&mut self, life: &Life, call: &Call) {
        let is_job_directory = job_id_in(&format!("/{}", split(&call.path).1)).is_some();
        self.invocations[life.invocation].removes_job_directory |=
            call.operation == Operation::Delete && is_job_directory;
    }

    pub fn landed(&mut self, life: &Life, call: &Call, has_succeeded: bool, differences: &[Difference]) {
        // The name of the real temporary directory differs each time.
        let path = Some((&call.path, &call.other)).filter(|_| Area::of(&call.path) != Area::Host);
        self.add_to_trace((life.id, call.operation, path, has_succeeded));
        if self.detail >= Detail::Calls {
            let (name, Call { operation, path, other }) = (life.name(), call);
            let (other, result) = (other.as_deref().unwrap_or_default(), if has_succeeded { "" } else { "(fails)" });
            self.note(Detail::Calls, format_args!("    {name}: {operation:?} {path} {other} {result}"));
        }
        let now = self.now();
        let checked = match (Area::of(&call.path), &mut self.live) {
            (Area::Source, Some(_)) => {
                differences.first().map_or(Ok(()), |it| Err(format!("the source {} is changed", it.key)))
            }
            (Area::Target, Some(live)) => {
                live.check_change(call.operation, differences, &self.servers.disk(Area::Target).tree, now)
            }
            (Area::Source, None) => self.check_source_call(life, call, has_succeeded, differences),
            (Area::Target, None) => self.check_target_call(life, call, differences),
            (Area::Staging | Area::Host, _) => self.check_staging_call(life, differences),
        };
        self.require(checked.map_err(|broken| format!("{broken} ({}: {:?})", life.name(), call.operation)));
        self.fire_waiting(life, call);
    }

    fn check_source_call(
        &mut self,
        life: &Life,
        call: &Call,
        has_succeeded: bool,
        differences: &[Difference],
    ) -> Checked {
        let job = &mut self.jobs[self.invocations[life.invocation].job];
        let last_look = match call.operation {
            Operation::Stat => {
                // On many hosts a master keeps probing its first source, which is no look at that file.
                let may_be_probe = self.injector.hosts() > 1 && job.is_root(&call.path);
                let was_edited = may_be_probe && self.last_looks.get(&call.path) == Some(&(life.id, true));
                self.last_looks.insert(call.path.clone(), (life.id, was_edited))
            }
            Operation::IsOpen | Operation::Delete => self.last_looks.get(&call.path).copied(),
            _ => self.last_looks.remove(&call.path),
        };
        if call.operation == Operation::List {
            job.note_listing(&call.path, has_succeeded);
        }
        let target = self.servers.disk(Area::Target);
        let was_raced = last_look == Some((life.id, true));
        differences.iter().try_for_each(|difference| job.check_source_change(difference, was_raced, &target.tree))
    }

    fn check_target_call(&mut self, life: &Life, call: &Call, differences: &[Difference]) -> Checked {
        let job = self.invocations[life.invocation].job;
        if matches!(call.operation, Operation::BeginUpload | Operation::AbortUpload | Operation::CompleteUpload) {
            self.track_uploads(life, call)?;
        }
        for Difference { key, before, after } in differences.iter().filter(|difference| is_work(&difference.key)) {
            match (before, after) {
                // Another job's temporary file goes along with an extra directory.
                (None, _)
                    if [BACKUP, HOMES].iter().any(|root| is_within(key, root))
                        && key.contains("/.distcp.tmp.")
                        && self.jobs.len() > 1 => {}
                (None, _) => drop(self.makers.insert(key.clone(), life.id)),
                (_, None) if self.is_in_deleted_directory(key, differences) => drop(self.makers.remove(key)),
                (_, None) => self.check_removal_of_work(life, key)?,
                _ => {}
            }
        }
        if differences.is_empty() {
            return Ok(());
        }
        let target = self.servers.disk(Area::Target);
        // A sync touches every job's files, and takes none of them over.
        let is_sync = call.operation == Operation::Sync;
        for (_, other) in self.jobs.iter_mut().enumerate().filter(|(index, _)| *index != job && !is_sync) {
            other.note_other_job(differences, &target.tree);
        }
        for other in self.invocations.iter_mut().filter(|other| other.job != job) {
            other.attempt.note_other_job(differences);
        }
        for later in self.invocations[life.invocation + 1..].iter_mut().filter(|later| later.job == job) {
            later.attempt.has_twin |= life.is_alive() && !life.cut_off.is_cancelled();
        }
        self.jobs[job].check_target_change(&mut self.invocations[life.invocation].attempt, differences, &target.tree)
    }

    /// A job that only adds files takes no lock, so a directory that it works in may be another job's extra.
    fn is_in_deleted_directory(&self, key: &str, differences: &[Difference]) -> bool {
        let job_of = |id: &usize| &self.jobs[self.invocations[self.processes[*id].invocation].job];
        // One that is just making its lock has yet to see the other's.
        self.makers.get(key).is_some_and(|id| !job_of(id).command.has(Flag::Delete) || key.contains("/.distcp.lock."))
            && differences.iter().any(|other| !is_hidden(&other.key) && is_within(key, &other.key))
    }

    fn track_uploads(&mut self, life: &Life, call: &Call) -> Checked {
        let open: Vec<_> = self.servers.disk(Area::Target).uploads.keys().cloned().collect();
        let ended = self.makers.keys().filter(|name| !name.starts_with('/') && !open.contains(name)).cloned();
        let command = &self.jobs[self.invocations[life.invocation].job].command;
        let may_abort_any = command.has(Flag::CleanUpPending);
        if call.operation == Operation::BeginUpload && command.has_any(&[Flag::DryRun, Flag::Check]) {
            return Err(format!("a job that only looks begins an upload to {}", call.path));
        }
        for id in ended.collect::<Vec<_>>() {
            self.check_removal_of_work(life, &id).or_else(|broken| if may_abort_any { Ok(()) } else { Err(broken) })?;
        }
        for id in open {
            self.makers.entry(id).or_insert(life.id);
        }
        Ok(())
    }

    /// No job takes a temporary file, a lock or an upload from another that is at work and in good health.
    fn check_removal_of_work(&mut self, life: &Life, name: &str) -> Checked {
        let Some(maker) = self.makers.remove(name).map(|id| &self.processes[id]) else { return Ok(()) };
        let (theirs, ours) = (&self.invocations[maker.invocation], &self.invocations[life.invocation]);
        let is_in_good_health = maker.is_alive() && !maker.cut_off.is_cancelled() && theirs.attempt.troubled.is_empty();
        match theirs.job != ours.job && is_in_good_health {
            true => Err(format!("{name} is removed, which {} of another job is using", maker.name())),
            false => Ok(()),
        }
    }

    fn check_staging_call(&mut self, life: &Life, differences: &[Difference]) -> Checked {
        for Difference { key, before, after } in differences {
            if !is_within(key, STAGING) && !is_within(key, JOB_FILES) && !key.contains(HOST_JOBS) {
                return Err(format!("{key} is changed, which lies outside staging"));
            }
            match (before, after) {
                // Other jobs rename things in a job's directory when they clean up after it.
                (None, _) if job_id_in(key).is_some() && key.contains("/owner.") => {}
                (None, _) => drop(self.makers.insert(key.clone(), life.id)),
                (_, None) => drop(self.makers.remove(key)),
                _ => {}
            }
        }
        Ok(())
    }

    /// The hidden names, uploads and files in staging that a job has made and that are still there.
    fn leftovers(&self, job: usize) -> impl Iterator<Item = &str> {
        let own =
            self.makers.iter().filter(move |(_, id)| self.invocations[self.processes[**id].invocation].job == job);
        let is_lasting = |name: &&str| {
            is_within(name, JOB_FILES) && !is_hidden(name)
                || (is_within(name, STAGING) || name.contains(HOST_JOBS)) && job_id_in(name).is_none()
        };
        // The directory of a dry run, or one without a description, is no job to discard. It goes after seven days.
        let is_lost_check =
            self.jobs[job].is_read_only() && self.invocations.iter().any(|own| own.job == job && own.has_met_fault);
        let is_described = move |id| {
            !is_lost_check && self.makers.keys().any(|key| key.ends_with("/job.json") && job_id_in(key) == Some(id))
        };
        own.map(|(name, _)| name.as_str())
            .filter(move |name| !is_lasting(name) && job_id_in(name).is_none_or(is_described))
    }

    /// The first of a job's leftovers in words, of those that one invocation has made if that is given.
    pub fn first_leftover(&self, job: usize, invocation: Option<usize>) -> Option<String> {
        let is_meant = |name: &&str| invocation.is_none_or(|own| self.processes[self.makers[*name]].invocation == own);
        let name = self.leftovers(job).find(is_meant)?;
        let what = match name {
            _ if !name.starts_with('/') => "the open",
            _ if job_id_in(name).is_some() => "the job's own",
            _ if name.contains("/.distcp.lock.") => "the lock",
            _ if name.contains("/.rdistcp.") => UNFINISHED_EXPORT,
            _ => "the temporary",
        };
        Some(format!("{what} {name} is left behind"))
    }

    /// The ids of the job's directories in staging. It has several if runs of it have worked side by side.
    pub fn staged_ids(&self, job: usize) -> BTreeSet<String> {
        self.leftovers(job).filter_map(job_id_in).map(|number| format!("job_{number}")).collect()
    }
}

/// A job's directory is named `_rdistcp_<number>.<tag>`.
fn job_id_in(key: &str) -> Option<&str> {
    key.split_once("/_rdistcp_")?.1.split(['.', '/']).next()
}
