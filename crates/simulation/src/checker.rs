//! Shows each call to the model, and checks what concerns several jobs.

use store::Error;

use crate::case::Flag;
use crate::leftovers::{HOST_JOBS, job_id_in};
use crate::memory::{Call, Difference, Operation, is_within, split};
use crate::model::Checked;
use crate::paths::{Area, BACKUP, HOMES, JOB_FILES, STAGING, is_hidden, is_lock, is_temporary};
use crate::process::ProcessHandle;
use crate::world::{Detail, State};

impl State {
    /// A call fails, or is damaged or held up on its way.
    pub fn note_trouble(&mut self, caller: &ProcessHandle, call: &Call, error: Option<&Error>) {
        use Operation::*;
        let invocation = &mut self.invocations[caller.invocation];
        let without_snapshot = |path: &String| path.replace("/.snapshot/s2", "").replace("/.snapshot/s1", "");
        invocation.attempt.troubled.extend([&call.path].into_iter().chain(&call.other).map(without_snapshot));
        let is_cleanup = matches!(call.operation, List | Delete | ListUploads | AbortUpload);
        invocation.has_hindered_cleanup |= is_cleanup && Area::of(&call.path) != Area::Source;
        if let Some(error) = error {
            if call.operation == Operation::List && Area::of(&call.path) == Area::Source {
                self.jobs[invocation.job].note_listing(&call.path, false);
                invocation.attempt.has_failed_listing |= error.kind != store::ErrorKind::PermissionDenied;
            }
            let (name, Call { operation, path, .. }) = (caller.name(), call);
            self.note(Detail::Calls, format_args!("    {name}: {operation:?} {path} will fail: {error}"));
        }
    }

    pub fn note_call(&mut self, caller: &ProcessHandle, call: &Call) {
        let is_job_directory = job_id_in(&format!("/{}", split(&call.path).1)).is_some();
        self.invocations[caller.invocation].removes_job_directory |=
            call.operation == Operation::Delete && is_job_directory;
    }

    pub fn landed(&mut self, caller: &ProcessHandle, call: &Call, has_succeeded: bool, differences: &[Difference]) {
        // The name of the real temporary directory differs each time.
        let path = Some((&call.path, &call.other)).filter(|_| Area::of(&call.path) != Area::Host);
        self.add_to_trace((caller.id, call.operation, path, has_succeeded));
        if self.detail >= Detail::Calls {
            let (name, Call { operation, path, other }) = (caller.name(), call);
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
            (Area::Source, None) => self.check_source_call(caller, call, has_succeeded, differences),
            (Area::Target, None) => self.check_target_call(caller, call, differences),
            (Area::Staging | Area::Host, _) => self.check_staging_call(caller, differences),
        };
        self.require(checked.map_err(|broken| format!("{broken} ({}: {:?})", caller.name(), call.operation)));
        self.fire_waiting(caller, call);
    }

    fn check_source_call(
        &mut self,
        caller: &ProcessHandle,
        call: &Call,
        has_succeeded: bool,
        differences: &[Difference],
    ) -> Checked {
        let job = &mut self.jobs[self.invocations[caller.invocation].job];
        let last_stat = match call.operation {
            Operation::Stat => {
                // On many hosts a master keeps probing its first source, which is no look at that file.
                let may_be_probe = self.injector.hosts() > 1 && job.is_root(&call.path);
                let was_edited = may_be_probe && self.last_stats.get(&call.path) == Some(&(caller.id, true));
                self.last_stats.insert(call.path.clone(), (caller.id, was_edited))
            }
            Operation::IsOpen | Operation::Delete => self.last_stats.get(&call.path).copied(),
            _ => self.last_stats.remove(&call.path),
        };
        if call.operation == Operation::List {
            job.note_listing(&call.path, has_succeeded);
        }
        let target = self.servers.disk(Area::Target);
        let was_raced = last_stat == Some((caller.id, true));
        differences.iter().try_for_each(|difference| job.check_source_change(difference, was_raced, &target.tree))
    }

    fn check_target_call(&mut self, caller: &ProcessHandle, call: &Call, differences: &[Difference]) -> Checked {
        let job = self.invocations[caller.invocation].job;
        if matches!(call.operation, Operation::BeginUpload | Operation::AbortUpload | Operation::CompleteUpload) {
            self.track_uploads(caller, call)?;
        }
        for Difference { key, before, after } in differences.iter().filter(|difference| is_temporary(&difference.key)) {
            match (before, after) {
                // Another job's temporary file goes along with an extra directory.
                (None, _)
                    if [BACKUP, HOMES].iter().any(|root| is_within(key, root))
                        && key.contains("/.distcp.tmp.")
                        && self.jobs.len() > 1 => {}
                (None, _) => drop(self.creators.insert(key.clone(), caller.id)),
                (_, None) if self.is_in_deleted_directory(key, differences) => drop(self.creators.remove(key)),
                (_, None) => self.check_removal_of_temporary(caller, key)?,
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
        for later in self.invocations[caller.invocation + 1..].iter_mut().filter(|later| later.job == job) {
            later.attempt.overlaps_earlier_run |= caller.is_alive() && !caller.cut_off.is_cancelled();
        }
        self.jobs[job].check_target_change(&mut self.invocations[caller.invocation].attempt, differences, &target.tree)
    }

    /// A job that only adds files takes no lock, so a directory that it works in may be another job's extra.
    fn is_in_deleted_directory(&self, key: &str, differences: &[Difference]) -> bool {
        let job_of = |id: &usize| &self.jobs[self.invocations[self.processes[*id].invocation].job];
        // So may that of a deleting job which is just making its lock, and has yet to see the other job's.
        self.creators.get(key).is_some_and(|id| !job_of(id).command.has(Flag::Delete) || is_lock(key))
            && differences.iter().any(|other| !is_hidden(&other.key) && is_within(key, &other.key))
    }

    fn track_uploads(&mut self, caller: &ProcessHandle, call: &Call) -> Checked {
        let open: Vec<_> = self.servers.disk(Area::Target).uploads.keys().cloned().collect();
        let ended = self.creators.keys().filter(|name| !name.starts_with('/') && !open.contains(name)).cloned();
        let command = &self.jobs[self.invocations[caller.invocation].job].command;
        let may_abort_any = command.has(Flag::CleanUpPending);
        if call.operation == Operation::BeginUpload && command.has_any(&[Flag::DryRun, Flag::Check]) {
            return Err(format!("a job that only looks begins an upload to {}", call.path));
        }
        for id in ended.collect::<Vec<_>>() {
            let checked = self.check_removal_of_temporary(caller, &id);
            if !may_abort_any {
                checked?;
            }
        }
        for id in open {
            self.creators.entry(id).or_insert(caller.id);
        }
        Ok(())
    }

    /// No job takes a temporary file, a lock or an upload from another that is at work and in good health.
    fn check_removal_of_temporary(&mut self, caller: &ProcessHandle, name: &str) -> Checked {
        let Some(creator) = self.creators.remove(name).map(|id| &self.processes[id]) else { return Ok(()) };
        let (theirs, ours) = (&self.invocations[creator.invocation], &self.invocations[caller.invocation]);
        let is_cut_off = creator.cut_off.is_cancelled() || self.injector.has_lost_target(creator);
        let is_in_good_health = creator.is_alive() && !is_cut_off && theirs.attempt.troubled.is_empty();
        match theirs.job != ours.job && is_in_good_health {
            true => Err(format!("{name} is removed, which {} of another job is using", creator.name())),
            false => Ok(()),
        }
    }

    fn check_staging_call(&mut self, caller: &ProcessHandle, differences: &[Difference]) -> Checked {
        for Difference { key, before, after } in differences {
            if !is_within(key, STAGING) && !is_within(key, JOB_FILES) && !key.contains(HOST_JOBS) {
                return Err(format!("{key} is changed, which lies outside staging"));
            }
            match (before, after) {
                // Other jobs rename things in a job's directory when they clean up after it.
                (None, _) if job_id_in(key).is_some() && key.contains("/owner.") => {}
                (None, _) => drop(self.creators.insert(key.clone(), caller.id)),
                (_, None) => drop(self.creators.remove(key)),
                _ => {}
            }
        }
        Ok(())
    }
}
