//! Turns a command into a job, and into the saved command from which another process can continue it.

use std::collections::BTreeSet;

use engine::JobError;
use engine::model::files::local_uri;
use engine::model::{JobSpec, ListedBy, Placement, Sources, names};
use engine::plan::{EarlierOutputs, EarlierRun, S3DistCpPlanner, SourceList, SpecBuilder};
use engine::state::{Command, JobDirectory, Journal, SOURCE_LIST, load_report};
use store::Uri;

use super::areas::{Areas, local_area, staging_root};
use super::client::Client;
use super::fallback::{FallbackCheck, FallbackReason};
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

/// Reads the sources, unless the job has to go to Apache DistCp. `named` is the job of `--resume`.
pub async fn sources(
    client: &Client<'_>,
    named: Option<&JobDirectory>,
) -> Result<Result<SourceList, FallbackReason>, JobError> {
    let request = &client.command.request;
    let source_texts = match &request.sources {
        Sources::Paths(paths) => paths.as_slice(),
        Sources::ListFile(list) => std::slice::from_ref(list),
    };
    let texts = source_texts.iter().chain([&request.target]).chain(&request.log_dir).chain(&request.track_dir);
    let mut fallback = FallbackCheck::new(client, named.is_some());
    if let Some(reason) = fallback.find_reason(texts.filter_map(|text| client.resolve(text).ok())).await? {
        return Ok(Err(reason));
    }
    refuse_flags_of_other_stores(client)?;
    // `--resume` reads the saved copy of `-f`. The original may be on another host, or have been rewritten.
    let saved = named.filter(|_| matches!(request.sources, Sources::ListFile(_)));
    let saved = saved.map(|directory| Sources::ListFile(directory.source_list().to_string()));
    let sources = saved.as_ref().unwrap_or(&request.sources);
    let sources = SourceList::read(sources, &*client.stores, &client.working_dir, client.allows_empty()).await?;
    sources.text().map(|text| std::fs::write(client.scratch().join(SOURCE_LIST), text)).transpose()?;
    Ok(fallback.find_reason(sources.uris()).await?.map_or(Ok(sources), Err))
}

/// GCS and Azure would ignore a flag for S3 or OSS, and leave objects without the class or encryption asked for.
fn refuse_flags_of_other_stores(client: &Client) -> Result<(), JobError> {
    let scheme = client.resolve(&client.command.request.target).map(|target| target.scheme).unwrap_or_default();
    match client.command.flag_for_s3_or_oss().filter(|_| client.platform.has_connector(&scheme)) {
        Some(flag) => Err(JobError::invalid(format!("{flag} is not supported for a target on {scheme}://"))),
        None => Ok(()),
    }
}

/// A digest of what decides where files land and what they hold. Runs with one identity are one job. Flags that only
/// select, pace or report may change between runs.
///
/// It is part of the job directory's format, and so are the `Debug` texts that go into it.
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
    // A mirror's journal lacks what a plain job would need to continue it.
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
    let request = &client.command.request;
    let custom = CustomListing::wanted(client)?;
    let copies_tables = tables::Settings::is_wanted(&client.conf)?;
    if copies_tables {
        tables::Settings::check_flags(request, &client.conf, custom.is_some())?;
    }
    let named = earlier.as_ref().filter(|earlier| earlier.is_named).map(|earlier| &earlier.description.command);
    let earlier_run = earlier_run(client, earlier.as_ref()).await?;
    let builder = SpecBuilder {
        request,
        conf: &client.conf,
        controls: &client.controls,
        stores: &client.stores,
        working_dir: &client.working_dir,
        user: &client.user,
        scratch: client.scratch(),
        earlier: earlier_run,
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
        let journal = Journal::within(client.scratch());
        let outputs = EarlierOutputs::read(journal.events()?)?;
        let mut writer = journal.writer()?;
        let has_deleted_sources = earlier.as_ref().is_some_and(|earlier| earlier.work.has_deleted_sources);
        let planner = S3DistCpPlanner { has_deleted_sources, ..planner };
        warnings.extend(planner.prepare(&mut spec, outputs, &mut |event| writer.add(&event)).await?);
        writer.flush()?;
    }
    warnings.iter().for_each(|warning| client.console.warn(warning));

    let command = saved_command(client, identity, sources, &spec);
    Ok(Planned { spec, command, earlier_runs: earlier.map_or(Vec::new(), |earlier| earlier.description.runs), areas })
}

/// What the unfinished job, or else the report of `--retry-from`, says about the run before this one.
async fn earlier_run(client: &Client<'_>, earlier: Option<&Earlier>) -> Result<Option<EarlierRun>, JobError> {
    let request = &client.command.request;
    let target_existed = match client.controls.retry_from.as_ref().filter(|_| request.snapshots.is_none()) {
        Some(report) => {
            load_report(&*client.stores, report, &client.resolve(&request.target)?, client.scratch()).await?
        }
        None => None,
    };
    let Some(Earlier { description, work, is_named }) = earlier else {
        return Ok(target_existed.map(|target_existed| EarlierRun { target_existed, ..EarlierRun::default() }));
    };
    Ok(Some(EarlierRun {
        target_existed: description.target_existed,
        work_path: description.footprint.clone().filter(|it| it.is_atomic && !work.is_renamed).map(|it| it.work_path),
        is_renamed: work.is_renamed,
        is_rearranged: work.is_rearranged,
        has_deleted_sources: work.has_deleted_sources,
        exclusions: is_named.then(|| description.command.exclusions.clone()),
    }))
}

fn saved_command(client: &Client, identity: String, sources: &SourceList, spec: &JobSpec) -> Command {
    let mut seen = BTreeSet::new();
    let in_each_store = [spec.target.clone()].into_iter().chain(sources.uris());
    let in_each_store = in_each_store.filter(|uri| seen.insert((uri.scheme.clone(), uri.authority.clone())));
    let with_endpoint = |uri: Uri| {
        let endpoint = client.stores.locate(&uri).ok()?.store.endpoint()?.to_owned();
        Some((uri, endpoint))
    };
    let (args, had_secrets) = args::without_secrets(&client.args);
    Command {
        identity,
        args,
        had_secrets: had_secrets || client.had_secrets,
        settings: client.controls.pinned_settings(&client.conf),
        exclusions: spec.exclusions.clone(),
        bandwidth: spec.copy.tuning.bandwidth.clone(),
        working_dir: Some(client.working_dir.clone()),
        endpoints: in_each_store.filter_map(with_endpoint).collect(),
    }
}

/// A single source becomes a missing target, while several go into it. Between two runs, a glob or a list may have
/// changed from one case to the other.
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

/// Keeps the job from copying or deleting rdistcp's own directories.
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

#[cfg(test)]
mod tests {
    use engine::model::{Existing, OutputCodec};
    use hadoop_io::codec::Codec;

    /// After a rename, the same command would no longer find its unfinished job.
    #[test]
    fn the_names_in_an_identity_stay() {
        let existing = [Existing::Keep, Existing::Update, Existing::Append, Existing::Overwrite];
        assert_eq!(format!("{existing:?}"), "[Keep, Update, Append, Overwrite]");
        let outputs = [OutputCodec::Keep, OutputCodec::Plain, OutputCodec::Compressed(Codec::Gzip)];
        assert_eq!(format!("{outputs:?}"), "[Keep, Plain, Compressed(Gzip)]");
        assert_eq!(format!("{:?}", [Codec::Lzop, Codec::Snappy, Codec::Zstd]), "[Lzop, Snappy, Zstd]");
    }
}
