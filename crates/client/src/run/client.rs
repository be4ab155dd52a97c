//! One copy command, with all that its steps share.

use std::time::Duration;

use engine::JobError;
use engine::model::{Controls, Existing, Mode, Placement, Tuning};
use engine::plan::S3DistCpPlanner;
use store::Uri;

use crate::args::{CopyCommand, unknown_keys};
use crate::context::{Context, Session};

pub struct Client<'a> {
    pub session: Session<'a>,
    pub command: CopyCommand,
    /// The arguments after the generic options.
    pub args: Vec<String>,
    pub controls: Controls,
}

impl<'a> std::ops::Deref for Client<'a> {
    type Target = Session<'a>;

    fn deref(&self) -> &Session<'a> {
        &self.session
    }
}

impl<'a> Client<'a> {
    /// `pinned` are settings that beat the command's.
    pub fn new(
        command: CopyCommand,
        args: &[String],
        pinned: &[(String, String)],
        mut context: Context<'a>,
    ) -> Result<Self, JobError> {
        context.console.set_dialect(&command.request);
        command.configure(&mut context.conf);
        pinned.iter().for_each(|(key, value)| context.conf.set(key, value));
        if context.conf.flag("rdistcp.quiet", false).unwrap_or(false) {
            context.console.hold_lines();
        }
        let unknown_keys = unknown_keys(&context.conf).map(|complaint| format!("Ignored: {complaint}"));
        command.warnings.iter().cloned().chain(unknown_keys).for_each(|warning| context.console.warn(&warning));
        let controls = Controls::read(&context.conf).map_err(|error| command.request.reported(error))?;
        let session = Session::open(context).map_err(|error| command.request.reported(error))?;
        Ok(Client { session, command, args: args.into(), controls })
    }

    pub fn resolve(&self, text: &str) -> Result<Uri, JobError> {
        Uri::resolve(text, &self.working_dir).map_err(JobError::invalid)
    }

    pub fn lease(&self) -> Result<Duration, JobError> {
        Ok(Tuning::new(&self.command.request.options, &self.conf)?.lease)
    }

    /// With no source at all, a job that deletes would empty its target.
    pub fn allows_empty(&self) -> bool {
        self.controls.allows_empty && !self.command.request.options.delete
    }

    pub fn changes_nothing(&self) -> bool {
        self.controls.mode != Mode::Copy || self.command.request.src_dest.as_ref().is_some_and(|flags| flags.is_diff)
    }

    /// Whether ignoring an unfinished run could duplicate data, nest the copy, or take a partial file for a whole one.
    pub fn depends_on_earlier_runs(&self) -> bool {
        !self.changes_nothing() && !self.can_run_twice_at_once(false)
    }

    pub fn can_run_twice_at_once(&self, target_existed: bool) -> bool {
        let request = &self.command.request;
        let options = &request.options;
        let appends = options.existing == Existing::Append || self.controls.is_live;
        let merges_or_numbers =
            request.src_dest.as_ref().is_some_and(|flags| flags.group_by.is_some() || flags.first_number.is_some());
        options.placement == Placement::Temporary
            && !appends
            && !merges_or_numbers
            && request.snapshots.is_none()
            && (options.existing != Existing::Keep || target_existed)
    }

    /// `None` without `--src` and `--dest`.
    pub fn s3distcp(&self) -> Option<S3DistCpPlanner<'_>> {
        let request = &self.command.request;
        Some(S3DistCpPlanner {
            flags: request.src_dest.as_ref()?,
            typed_target: &request.target,
            stores: &self.stores,
            working_dir: &self.working_dir,
            scratch: self.scratch(),
            allows_empty: self.allows_empty(),
            has_deleted_sources: false,
        })
    }
}
