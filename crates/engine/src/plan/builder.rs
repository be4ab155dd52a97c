//! From a request to a job: every check that can be made without writing.

use std::path::Path;
use std::sync::Arc;

use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use hadoop_conf::Configuration;
use store::{Status, Stores, Uri};

use super::capabilities::Fitted;
use super::layout::{self, Placed};
use super::{SourceList, backup, capabilities, collisions, glob, inputs, live, overlap, snapshot};
use crate::listing;
use crate::model::names::work_path_name;
use crate::model::{
    Backup, Controls, Conversion, CopySpec, JobError, JobSpec, ListedBy, Mode, OutputCodec, Placement, Request, Root,
    SnapshotSync, Sources, Tuning, Verify,
};

/// Only this many sources are searched for other names of the staging directory.
const MAX_ROOTS_FOR_STAGING: usize = 16;

pub struct SpecBuilder<'a> {
    pub request: &'a Request,
    pub conf: &'a Configuration,
    pub controls: &'a Controls,
    pub stores: &'a Arc<dyn Stores>,
    /// Where relative paths start.
    pub working_dir: &'a Uri,
    pub user: &'a str,
    /// A local directory, for the roots that the spec does not hold.
    pub scratch: &'a Path,
    pub earlier: Option<EarlierRun>,
}

/// What the run that this one continues had found and done.
#[derive(Clone, Debug, Default)]
pub struct EarlierRun {
    /// Keeps the layout the same.
    pub target_existed: bool,
    /// The hidden path of an atomic job.
    pub work_path: Option<Uri>,
    /// The atomic job has its target already, and only has to bring it up to date.
    pub is_renamed: bool,
    pub is_rearranged: bool,
    /// If so, a source that is missing is no error.
    pub has_deleted_sources: bool,
    /// The saved patterns, which take the place of the user's filter file.
    pub exclusions: Option<Vec<String>>,
}

impl SpecBuilder<'_> {
    /// `sources` are the request's, or none for a job with a listing of its own. Returns warnings too.
    pub async fn build(&self, sources: &SourceList) -> Result<(JobSpec, Vec<String>), JobError> {
        live::check_flags(self.request, self.controls, self.conf)?;
        let target = self.resolve(&self.request.target)?;
        let Some(range) = &self.request.snapshots else { return self.describe(sources, target, None).await };
        let selecting = ["retry-from", "newer-than", "older-than", "min-size", "max-size", "include", "exclude"];
        if let Some(flag) = Controls::flags_in_use(self.conf).find(|flag| selecting.contains(flag)) {
            return Err(JobError::failed(format!("--{flag} is not supported with -diff or -rdiff")));
        }
        let is_check = self.controls.mode == Mode::Check;
        let may_have_changed = is_check || self.earlier.as_ref().is_some_and(|earlier| earlier.is_rearranged);
        let sync = snapshot::check(&**self.stores, range, sources, &target, may_have_changed).await?;
        let (mut spec, warnings) = self.describe(&SourceList::default(), target, Some(sync)).await?;
        // Only the whole tree shows that the target equals the snapshot.
        if is_check {
            (spec.snapshots, spec.copy.options.delete) = (None, true);
        }
        Ok((spec, warnings))
    }

    fn resolve(&self, text: &str) -> Result<Uri, JobError> {
        let uri = Uri::resolve(text, self.working_dir).map_err(JobError::invalid)?;
        self.stores.locate(&uri).map_err(JobError::invalid)?;
        Ok(uri)
    }

    async fn describe(
        &self,
        sources: &SourceList,
        target: Uri,
        snapshots: Option<SnapshotSync>,
    ) -> Result<(JobSpec, Vec<String>), JobError> {
        let SpecBuilder { request, conf, controls, stores, scratch, .. } = *self;
        let (tuning, mode) = (Tuning::new(&request.options, conf)?, self.mode()?);
        let earlier = self.earlier.clone().unwrap_or_default();
        let (Placed { mut roots, mut count, sources_by_store }, found_target, target_existed) =
            self.place(sources, &target).await?;
        let exclusions = match earlier.exclusions {
            Some(exclusions) => exclusions,
            None => inputs::read_exclusions(request, conf, &**stores, self.working_dir).await?,
        };
        roots.extend(snapshots.iter().map(|sync| Root::contents_of(sync.data())));
        count += u64::from(snapshots.is_some());
        let examples: Vec<&Uri> = sources_by_store.iter().chain(roots.first().map(|root| &root.source)).collect();
        let Fitted { mut options, is_raw, unkept } = self.fit_options(&examples, &target).await?;
        options.delete_sources &= mode != Mode::Check;
        options.verify = if controls.reads_back { Verify::ReadBack } else { options.verify };
        options.placement = if earlier.is_renamed { Placement::Temporary } else { options.placement };

        let named = |text: Option<&str>| text.map(|text| self.resolve(text)).transpose();
        let outputs = [
            named(request.log_dir.as_deref())?,
            named(request.track_dir.as_deref().or(conf.get("distcp.track.missing.source")))?,
            named(conf.get("rdistcp.listing.copy"))?,
        ];
        let protected =
            outputs.iter().flatten().chain(controls.report_uri()).chain(&controls.retry_from).cloned().collect();
        let [log_dir, track_dir, listing_copy] = if mode == Mode::Copy { outputs } else { Default::default() };
        let flags = request.src_dest.as_ref();
        let returns_journal = mode != Mode::Copy
            || controls.wants_every_file()
            || flags.is_some_and(|flags| flags.output_manifest.is_some());
        let conversion =
            flags.filter(|flags| flags.group_by.is_some() || flags.codec != OutputCodec::Keep).map(|flags| {
                Conversion { codec: flags.codec, is_grouped: flags.group_by.is_some(), appends: flags.append_to_last }
            });
        let work_path = match (options.placement, earlier.work_path) {
            (Placement::Atomic, Some(earlier)) => earlier,
            (Placement::Atomic, None) => hidden_path(&target, named(request.atomic_parent.as_deref())?)?,
            _ => target.clone(),
        };
        let state = named(controls.state.as_deref().filter(|_| mode != Mode::Check))?;
        let is_mirror = controls.is_mirror && mode == Mode::Copy;
        options.ignore_failures |= is_mirror;
        // A mirror keeps no host waiting for work that may never come.
        let tuning = if is_mirror { Tuning { spread: 1, ..tuning } } else { tuning };
        let copy = CopySpec {
            is_live: controls.is_live,
            has_state: state.is_some(),
            is_mirror,
            tuning,
            mode,
            is_diff: flags.is_some_and(|flags| flags.is_diff),
            work_path,
            is_raw,
            preserves_policies: controls.preserves_policies,
            keeps_attributes: controls.keeps_attributes,
            unkept,
            compares_times: conf.flag("distcp.update.modification.time", true)?,
            replaces_target: found_target.is_some_and(|status| !status.is_directory),
            is_logged: log_dir.is_some(),
            is_resumed: self.earlier.is_some(),
            conversion,
            backup: None,
            keeps_records: returns_journal || options.delete_sources,
            keeps_skips: controls.wants_every_file() || options.delete_sources,
            options,
        };
        let mut globs = controls.globs.clone();
        globs.tests_roots =
            flags.is_none() && (count > 1 || sources.uris().any(|uri| uri.name().contains(['*', '?', '[', '{'])));
        let mut spec = JobSpec {
            copy,
            roots,
            root_count: count,
            target,
            target_existed,
            exclusions,
            inclusion: flags.and_then(|flags| flags.pattern.clone()),
            selection: controls.selection,
            globs,
            max_delete: controls.max_delete,
            snapshots,
            lists_first: false,
            listed_by: if flags.is_some() { ListedBy::Client } else { ListedBy::Master },
            excluded: 0,
            returns_journal,
            log_dir,
            track_dir,
            listing_copy,
            protected,
            staging_roots: Vec::new(),
            local_directories: Vec::new(),
            state: None,
            mirror: None,
            planner: None,
        };
        self.check_sources(&mut spec).await?;
        spec.copy.backup = self.backup(&spec).await?;
        spec.protected.extend(spec.copy.backup.iter().map(|backup| backup.root.clone()));
        if let Some(directory) = state {
            let sources = match &request.sources {
                Sources::Paths(_) => Vec::from_iter(sources.uris().map(|uri| uri.to_string())).join("\n"),
                Sources::ListFile(list) => self.resolve(list)?.to_string(),
            };
            live::add_state(&mut spec, (directory, &sources), conf, &**stores).await?;
        }
        let warnings = inputs::useless_patterns(&spec, listing::roots(&spec, scratch)?, flags.is_some())?;
        Ok((spec, warnings))
    }

    /// `sources` has an example of each store and each kind of path.
    async fn fit_options(&self, sources: &[&Uri], target: &Uri) -> Result<Fitted, JobError> {
        let (request, controls, stores) = (self.request, self.controls, &**self.stores);
        let both_sides = || sources.iter().copied().chain([target]);
        let mut fitted = capabilities::fit(request, controls.keeps_attributes, sources, target, stores)?;
        if controls.preserves_policies {
            capabilities::check_policies(both_sides(), stores)?;
        }
        capabilities::probe_attributes(request, &mut fitted.options, both_sides(), stores).await?;
        Ok(fitted)
    }

    /// Refuses sources that overlap the target or collide, and notes whether the target lies inside one.
    async fn check_sources(&self, spec: &mut JobSpec) -> Result<(), JobError> {
        // Outputs with names of their own are checked one by one, when those names are known.
        let has_own_names =
            self.request.src_dest.as_ref().is_some_and(|flags| flags.renames() || flags.copies_from_manifest);
        spec.lists_first = !has_own_names && overlap::check(&**self.stores, spec, self.scratch).await?;
        self.refuse_hidden_prefixes(spec).await?;
        collisions::check(&**self.stores, spec, self.scratch).await
    }

    /// Keeps a job away from the directory in which users have their staging, whichever name it meets that by.
    pub async fn protect_staging(&self, spec: &mut JobSpec, staging_root: &Uri) {
        spec.staging_roots.push(staging_root.clone());
        let directories = spec.roots.iter().filter(|root| root.status.is_directory).map(|root| &root.source);
        for directory in directories.take(MAX_ROOTS_FOR_STAGING).chain([&spec.target]) {
            spec.staging_roots.extend(overlap::name_within(&**self.stores, staging_root, directory).await);
        }
        spec.staging_roots.dedup();
    }

    /// An object may have the name of a prefix. Taking the source for the object would delete the copies of the rest.
    async fn refuse_hidden_prefixes(&self, spec: &JobSpec) -> Result<(), JobError> {
        for root in listing::roots(spec, self.scratch)?.take_while(|_| spec.copy.options.delete) {
            let root = root?;
            let source = self.stores.locate(&root.source)?;
            if !root.status.is_directory
                && source.is_object()
                && glob::children(&**self.stores, root.source, true).try_next().await?.is_some()
            {
                return Err(JobError::invalid(format!("the source {source} is both a key and a prefix of keys")));
            }
        }
        Ok(())
    }

    fn mode(&self) -> Result<Mode, JobError> {
        let (controls, flags) = (self.controls, self.request.src_dest.as_ref());
        let mode = if flags.is_some_and(|flags| flags.is_diff) { Mode::Check } else { controls.mode };
        let needs_pairs = [
            (mode == Mode::Check, "--check"),
            (controls.retry_from.is_some(), "--retry-from"),
            (controls.preserves_policies, "--preserve-policies"),
        ];
        match needs_pairs.into_iter().find(|(is_used, _)| *is_used && flags.is_some_and(|flags| flags.renames())) {
            Some((_, flag)) => Err(JobError::invalid(format!(
                "{flag} cannot be combined with --groupBy, --numberFiles or --outputCodec: it pairs files by name"
            ))),
            None if mode == Mode::Check && controls.mode == Mode::DryRun => {
                Err(JobError::invalid("--dry-run and --diff cannot be combined"))
            }
            None => Ok(mode),
        }
    }

    /// Returns the roots, the target as it is, and whether the layout has taken it for existing.
    async fn place(&self, sources: &SourceList, target: &Uri) -> Result<(Placed, Option<Status>, bool), JobError> {
        let (request, target) = (self.request, self.stores.locate(target)?);
        let matches = match (&request.src_dest, sources.uris().next()) {
            (Some(flags), Some(source)) => self.find_literally(source, flags.copies_from_manifest),
            _ => glob::expand_all(&**self.stores, sources.uris()),
        };
        let mut matches = matches.peekable();
        let (status, _) =
            tokio::join!(biased; target.store.stat(target.path()), std::pin::Pin::new(&mut matches).peek());
        let status = target.cannot("look at the target", status).map_err(JobError::invalid)?;
        let is_jobs_own = self.earlier.as_ref().is_some_and(|earlier| {
            !earlier.target_existed && (request.options.placement != Placement::Atomic || earlier.is_renamed)
        });
        let seen = status.as_ref().filter(|_| !is_jobs_own);
        let placed =
            layout::place(matches.boxed(), request, (&target.uri, seen), self.controls.target_exists, self.scratch)
                .await?;
        let target_existed = seen.is_some();
        Ok((placed, status, target_existed))
    }

    /// `--src` is no glob. Under `--copyFromManifest` it `is_unused`, and need not exist.
    fn find_literally(&self, source: Uri, is_unused: bool) -> BoxStream<'_, Result<(Uri, Status), JobError>> {
        let find = async move {
            let location = self.stores.locate(&source)?;
            let status = match is_unused {
                true => Some(Status { is_directory: true, ..Status::default() }),
                false => location.cannot("look at the source", location.store.stat(location.path()).await)?,
            };
            match status {
                None if self.earlier.as_ref().is_some_and(|earlier| earlier.has_deleted_sources) => Ok(None),
                None => Err(JobError::invalid(format!("the source {source} doesn't exist"))),
                Some(status) => Ok(Some((source, status))),
            }
        };
        stream::once(find).filter_map(|found| std::future::ready(found.transpose())).boxed()
    }

    async fn backup(&self, spec: &JobSpec) -> Result<Option<Backup>, JobError> {
        match (&self.controls.backup_dir, self.controls.uses_trash) {
            (Some(_), true) => Err(JobError::invalid("--backup-dir and --trash cannot be combined")),
            (Some(text), false) => {
                backup::in_directory(&**self.stores, &self.resolve(text)?, spec, self.scratch).await.map(Some)
            }
            (None, true) => {
                let homes = self.conf.get("dfs.user.home.dir.prefix").unwrap_or("/user");
                backup::in_trash(&**self.stores, spec, self.scratch, homes, self.user).await.map(Some)
            }
            (None, false) => Ok(None),
        }
    }
}

fn hidden_path(target: &Uri, parent: Option<Uri>) -> Result<Uri, JobError> {
    let parent = parent.unwrap_or_else(|| target.parent());
    if !parent.is_on_same_store(target) {
        return Err(JobError::failed(format!("-tmp {parent} is not on the file system of the target {target}")));
    }
    if parent.path_below(target).is_some() {
        return Err(JobError::invalid(format!("-tmp {parent} is inside the target {target}, which must not exist")));
    }
    Ok(parent.join(&work_path_name(target.name())))
}
