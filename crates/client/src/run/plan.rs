//! Turns a command into a job, and into the form in which another process can continue that.

use engine::JobError;
use engine::model::files::local_uri;
use engine::model::{JobSpec, ListedBy, Placement, Sources, names};
use engine::plan::{EarlierOutputs, EarlierRun, S3DistCpPlanner, SourceList, SpecBuilder};
use engine::state::{Command, JobDirectory, Journal, SOURCE_LIST, load_report};
use store::Uri;

use super::areas::{Areas, local_area, staging_root};
use super::client::Client;
use super::fallback::{Inquiry, Obstacle};
use super::java::CustomListing;
use super::unfinished::Earlier;
use crate::args;

pub struct Planned {
    pub spec: JobSpec,
    pub command: Command,
    /// The ids of the job's runs before this one.
    pub earlier_runs: Vec<String>,
    pub areas: Areas,
}

/// `named` is the job of `--resume`.
pub async fn sources(
    client: &Client<'_>,
    named: Option<&JobDirectory>,
) -> Result<Result<SourceList, Obstacle>, JobError> {
    let request = &client.command.request;
    let source_texts = match &request.sources {
        Sources::Paths(paths) => paths.as_slice(),
        Sources::ListFile(list) => std::slice::from_ref(list),
    };
    let texts = source_texts.iter().chain([&request.target]).chain(&request.log_dir).chain(&request.track_dir);
    let mut inquiry = Inquiry::new(client, named.is_some());
    if let Some(obstacle) = inquiry.about(texts.filter_map(|text| client.resolve(text).ok())).await? {
        return Ok(Err(obstacle));
    }
    refuse_flags_of_other_stores(client)?;
    // By now the file may be on another host, or list another job's sources.
    let saved = named.filter(|_| matches!(request.sources, Sources::ListFile(_)));
    let saved = saved.map(|directory| Sources::ListFile(directory.source_list().to_string()));
    let sources = saved.as_ref().unwrap_or(&request.sources);
    let sources = SourceList::read(sources, &*client.stores, &client.working_dir, client.allows_empty()).await?;
    sources.text().map(|text| std::fs::write(client.scratch().join(SOURCE_LIST), text)).transpose()?;
    Ok(inquiry.about(sources.uris()).await?.map_or(Ok(sources), Err))
}

/// S3DistCp's and Jindo's flags for a class or an encryption would leave objects as the user has not asked for them.
fn refuse_flags_of_other_stores(client: &Client) -> Result<(), JobError> {
    let scheme = client.resolve(&client.command.request.target).map(|target| target.scheme).unwrap_or_default();
    match client.command.flag_for_s3_or_oss().filter(|_| client.platform.has_connector(&scheme)) {
        Some(flag) => Err(JobError::invalid(format!("{flag} is not supported for a target on {scheme}://"))),
        None => Ok(()),
    }
}

/// What decides where files land and what they hold. Flags that only select, pace or report may change between runs.
///
/// It is part of the job directory's format.
pub fn identity(client: &Client, sources: &SourceList, runs_here: bool) -> Result<String, JobError> {
    let request = &client.command.request;
    let (target, options) = (client.resolve(&request.target)?, &request.options);
    // Many hosts may run one command, each on files of its own.
    let is_of_this_host = runs_here && sources.uris().chain([target.clone()]).any(|uri| uri.scheme == "file");
    let mut words = vec![client.user.clone(), target.to_string()];
    words.extend(is_of_this_host.then(|| client.platform.host_name()));
    match &request.sources {
        Sources::Paths(_) => words.extend(sources.uris().map(|uri| uri.to_string())),
        Sources::ListFile(list) => words.push(format!("-f {}", client.resolve(list)?)),
    }
    words.push(format!("{:?} {}", options.existing, options.placement == Placement::Atomic));
    words.extend(request.snapshots.iter().map(|range| format!("{} {} {}", range.from, range.to, range.reverse)));
    words.extend(
        request.src_dest.iter().map(|flags| format!("{:?} {:?} {:?}", flags.group_by, flags.codec, flags.first_number)),
    );
    // A mirror's journal has only what it needs itself.
    words.extend(client.controls.is_mirror.then(|| "--mirror".into()));
    words.extend(tables::Settings::is_wanted(&client.conf)?.then(|| "--tables".into()));
    Ok(names::digest(words.iter().map(String::as_str)))
}

pub async fn plan(
    client: &Client<'_>,
    areas: Areas,
    sources: &SourceList,
    identity: String,
    earlier: Option<Earlier>,
) -> Result<Planned, JobError> {
    let (request, scratch, custom) = (&client.command.request, client.scratch(), CustomListing::wanted(client)?);
    let copies_tables = tables::Settings::is_wanted(&client.conf)?;
    if copies_tables {
        tables::Settings::check_flags(request, &client.conf, custom.is_some())?;
    }
    let named = earlier.as_ref().filter(|earlier| earlier.is_named).map(|earlier| &earlier.description.command);
    let retried = match client.controls.retry_from.as_ref().filter(|_| request.snapshots.is_none()) {
        Some(report) => load_report(&*client.stores, report, &client.resolve(&request.target)?, scratch).await?,
        None => None,
    };
    let earlier_run = earlier.as_ref().map(|Earlier { description, work, .. }| EarlierRun {
        target_existed: description.target_existed,
        work_path: description.footprint.clone().filter(|it| it.is_atomic && !work.is_renamed).map(|it| it.work_path),
        is_renamed: work.is_renamed,
        is_rearranged: work.is_rearranged,
        has_deleted_sources: work.has_deleted_sources,
        exclusions: named.map(|command| command.exclusions.clone()),
    });
    let has_deleted_sources = earlier_run.as_ref().is_some_and(|earlier| earlier.has_deleted_sources);
    let builder = SpecBuilder {
        request,
        conf: &client.conf,
        controls: &client.controls,
        stores: &client.stores,
        working_dir: &client.working_dir,
        user: &client.user,
        scratch,
        earlier: earlier_run.or(retried.map(|target_existed| EarlierRun { target_existed, ..EarlierRun::default() })),
    };
    // A listing class decides for itself what its sources mean.
    let no_sources = SourceList::default();
    let has_listing_class = custom.as_ref().is_some_and(|custom| custom.is_listing_class);
    let (mut spec, mut warnings) = builder.build(if has_listing_class { &no_sources } else { sources }).await?;
    earlier.iter().try_for_each(|earlier| check_layout(earlier, &spec))?;
    if client.command.detach && (spec.returns_journal || client.controls.report.is_some()) {
        return Err(JobError::invalid(
            "-async cannot be combined with --dry-run, --check, --report or --verbose, whose results the client writes",
        ));
    }
    if let Some(command) = named {
        spec.copy.tuning.bandwidth = command.bandwidth.clone();
    }
    protect_own_files(client, &builder, &areas, &mut spec).await?;
    if copies_tables {
        tables::Settings::add_to(&mut spec, &client.conf, &*client.stores, &client.working_dir).await?;
    }

    if let Some(custom) = custom {
        if !spec.globs.is_empty() {
            return Err(JobError::invalid(
                "--include and --exclude cannot be combined with a listing or filter in Java",
            ));
        }
        spec.listed_by = ListedBy::User;
        custom.build(client, &mut spec).await?;
    } else if let Some(planner) = client.s3distcp() {
        let journal = Journal::within(scratch);
        let (outputs, mut writer) = (EarlierOutputs::read(journal.events()?)?, journal.writer()?);
        let planner = S3DistCpPlanner { has_deleted_sources, ..planner };
        warnings.extend(planner.prepare(&mut spec, outputs, &mut |event| writer.add(&event)).await?);
        writer.flush()?;
    }
    warnings.iter().for_each(|warning| client.console.warn(warning));

    let (args, had_secrets) = args::without_secrets(&client.args);
    let command = Command {
        identity,
        args,
        had_secrets: had_secrets || client.had_secrets,
        settings: client.controls.pinned_settings(&client.conf),
        exclusions: spec.exclusions.clone(),
        bandwidth: spec.copy.tuning.bandwidth.clone(),
        working_dir: Some(client.working_dir.clone()),
    };
    Ok(Planned { spec, command, earlier_runs: earlier.map_or(Vec::new(), |earlier| earlier.description.runs), areas })
}

/// One source becomes a new target, and several go into it. A glob or a list may have changed from one to the other.
fn check_layout(Earlier { description, work, .. }: &Earlier, spec: &JobSpec) -> Result<(), JobError> {
    let is_hidden = spec.copy.options.placement == Placement::Atomic;
    if work.has_opened_target && !is_hidden && description.is_target_the_copy != spec.is_target_the_copy() {
        return Err(JobError::invalid(format!(
            "the sources of the unfinished job {id} have changed in number, so that its files in {} would be in the \
             wrong place; remove that target, or use --discard {id}",
            spec.target,
            id = description.runs[0]
        )));
    }
    Ok(())
}

async fn protect_own_files(
    client: &Client<'_>,
    builder: &SpecBuilder<'_>,
    areas: &Areas,
    spec: &mut JobSpec,
) -> Result<(), JobError> {
    let local: [Uri; 2] = [local_uri(client.scratch())?, local_area(client)?.root.uri];
    spec.local_directories = local.into();
    spec.local_directories.extend(client.platform.state_dir().map(|path| local_uri(&path)).transpose()?);
    if !areas.is_local {
        builder.protect_staging(spec, &staging_root(client)?).await;
    }
    Ok(())
}
