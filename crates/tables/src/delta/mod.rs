//! Copies a Delta table. Its paths are relative, so no byte changes. What matters is the order of publishing.

mod actions;
mod log;
mod order;
mod provenance;
mod replay;

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use engine::job::subtree::{Content, Order, OwnFile, Subtree, Verdict, with_retries};
use engine::listing::Entry;
use engine::model::{Mode, Verify};
use futures::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;
use store::{ChecksumOptions, CombineMode, Location};

use crate::files::{self, Listing, READS_AT_ONCE};
use crate::needed::fingerprint;
use crate::{TableOutcome, refuse};
use log::{Log, LogName};
use replay::Replay;

pub const LOG: &str = "_delta_log";
pub const POINTER: &str = "_last_checkpoint";
/// Writers derive these from the log, for other readers. They hold full paths.
const DERIVED: [(&str, &str); 2] =
    [("/_symlink_format_manifest/", "symlink manifests"), ("/metadata/", "Iceberg metadata files")];

/// One side's log directory.
struct Side {
    directory: Location,
    listing: Listing,
    log: Log,
}

impl Side {
    fn new(directory: Location, listing: Listing) -> Self {
        Side { directory, log: Log::of(listing.iter().map(|(name, status)| (name.as_str(), status.len))), listing }
    }

    async fn digest(&self, name: &str, subtree: &Subtree) -> Result<String> {
        Ok(provenance::digest(&mut files::fetch(&self.directory.join(name), subtree.scratch()).await?)?)
    }
}

pub async fn copy(
    subtree: &Subtree,
    listing: Listing,
    pointer: Option<Vec<u8>>,
    outcome: &mut TableOutcome,
) -> Result<()> {
    let source = Side::new(subtree.locate_source(&subtree.source.join(LOG))?, listing);
    let directory = subtree.locate_target(&format!("{}/{LOG}", subtree.key))?;
    let listing = files::list(&directory).await?;
    let target = Side::new(directory, listing);
    if source.log.is_empty() && target.log.is_empty() {
        // Its first commit may be on its way.
        let mut contents = subtree.list(|entry| judge(&entry.key[subtree.key.len()..])).await?;
        subtree.copy_needed(&mut contents).await?;
        subtree.copy_rest(contents).await?;
        return Ok(());
    }
    if source.log.is_empty() {
        return refuse(format!("it has no commits, so {} is another table", target.directory.uri.parent()));
    }
    let span = source.log.span().with_context(|| format!("{} is damaged", source.directory))?;
    let present = target.log.span().ok().map(|theirs| theirs.last);
    let mut replay = Replay::run(subtree, &source, span, present.filter(|last| span.follows(*last))).await?;
    let record = provenance::check_target(subtree, &source, &target, &replay).await?;

    let mut derived = [false; DERIVED.len()];
    let Replay { needed, removed, .. } = &mut replay;
    let list = needed.list(subtree, |Entry { key, .. }| {
        let path = &key[subtree.key.len()..];
        removed.entry(fingerprint(key)).and_modify(|file| file.is_present = true);
        DERIVED.iter().zip(&mut derived).for_each(|(kind, is_met)| *is_met |= is_derived(path, kind.0));
        judge(path)
    });
    let mut contents = list.await?;
    let files = log_files(subtree, &source, &target, source.log.names(span.last)).await?;
    subtree.check_may_publish(&files)?;
    needed.copy(subtree, &mut contents).await?;
    for key in subtree.copy_rest(contents).await? {
        removed.entry(fingerprint(&key)).and_modify(|file| file.is_present = false);
    }

    let first_whole = replay.first_whole_version();
    let (names, exposes_vacuumed) = order::of(&source.log, span, present, first_whole);
    if exposes_vacuumed {
        // A checkpoint may have been written since the listing. The error makes the copy start again, and use it.
        let now = Side::new(source.directory.clone(), files::list(&source.directory).await?);
        ensure!(
            now.log.checkpoints.range(first_whole..).next().is_none(),
            "a new checkpoint can spare readers a vacuumed version"
        );
    }
    let mut files = BTreeMap::from_iter(files.into_iter().map(|file| (file.original.0.name().to_owned(), file)));
    let ordered = names.iter().filter_map(|name| files.remove(*name));
    let files = Vec::from_iter(
        record.into_iter().chain(ordered).chain(pointer_file(subtree, &source, &target, pointer, span.last).await?),
    );
    subtree.publish(&files, Order::Given).await?;

    if exposes_vacuumed {
        outcome.notes.push(
            "VACUUM has removed files of the versions between the target's last and this one; a reader of those fails"
                .into(),
        );
    }
    let kinds = DERIVED.iter().zip(derived).filter(|(_, is_met)| *is_met);
    outcome.notes.extend(
        kinds.map(|((_, kind), _)| format!("its {kind} point at the source, and are left out; generate them again")),
    );
    if target.directory.is_object() && !replay.has_commit_timestamps {
        outcome.notes.push(
            "a bucket cannot keep the commits' times, so time travel by timestamp goes by those of the copy".into(),
        );
    }
    outcome.version = Some(span.last);
    Ok(())
}

fn is_derived(path: &str, directory: &str) -> bool {
    let is_iceberg_file =
        |name: &str| name.ends_with(".avro") || name.contains(".metadata.json") || name.contains("version-hint");
    path.strip_prefix(directory).is_some_and(|name| directory != "/metadata/" || is_iceberg_file(name))
}

/// Decides about a file that the last version does not need. Older versions may, so it is copied unless it belongs to
/// the log.
fn judge(path: &str) -> Verdict {
    match path.strip_prefix('/').and_then(|path| path.strip_prefix(LOG)?.strip_prefix('/')) {
        Some(name) if LogName::parse(name).is_some() || [POINTER, provenance::RECORD].contains(&name) => Verdict::Own,
        Some(name) if name.starts_with("_sidecars/") => Verdict::Optional,
        // Commits that are on their way, or have failed.
        Some(name) if name.starts_with(['.', '_']) => Verdict::Unreferenced,
        None if DERIVED.iter().any(|(directory, _)| is_derived(path, directory)) => Verdict::Unreferenced,
        _ => Verdict::Optional,
    }
}

fn own_file(subtree: &Subtree, target: &Side, name: &str, original: (&Side, &str), content: Content) -> OwnFile {
    let (source, original) = original;
    OwnFile {
        key: format!("{}/{LOG}/{name}", subtree.key),
        original: (source.directory.uri.join(original), source.listing[original].clone()),
        content,
        existing: target.listing.get(name).cloned(),
        keeps_time: LogName::parse(name).is_some(),
        is_pointer: LogName::parse(name).is_none(),
    }
}

/// Whether the two files of this name, which have one length, hold the same bytes.
async fn are_equal(subtree: &Subtree, source: &Side, target: &Side, name: &str) -> Result<bool> {
    let (spec, [original, copy]) = (&subtree.spec().copy, [source, target].map(|side| &side.listing[name]));
    // A copy has its source's time or, in a bucket, a later one. So a mirror need not read its whole log for each
    // commit.
    let is_untouched = if target.directory.is_object() {
        copy.modified >= original.modified
    } else {
        copy.modified == original.modified
    };
    match spec.options.verify {
        Verify::ReadBack => {}
        _ if spec.mode != Mode::Check && is_untouched && (spec.has_state || spec.options.verify == Verify::Length) => {
            return Ok(true);
        }
        _ => {
            let checksum = async |side: &Side| {
                let (file, options) = (
                    side.directory.join(name),
                    ChecksumOptions { len: original.len, combine_mode: CombineMode::Composite, seen: None },
                );
                with_retries(|| file.checksum(options)).await
            };
            let checksums = checksum(source).await?.zip(checksum(target).await?);
            if let Some(verdict) = checksums.and_then(|(ours, theirs)| ours.same_bytes_as(&theirs)) {
                return Ok(verdict);
            }
        }
    }
    Ok(source.digest(name, subtree).await? == target.digest(name, subtree).await?)
}

/// Compares each named file with the target's. A commit that differs there is refused.
async fn log_files<'l>(
    subtree: &Subtree,
    source: &Side,
    target: &Side,
    names: impl Iterator<Item = &'l str>,
) -> Result<Vec<OwnFile>> {
    let compare = async |name: &str| {
        let has_len = target.listing.get(name).is_some_and(|copy| copy.len == source.listing[name].len);
        let is_equal = has_len && are_equal(subtree, source, target, name).await?;
        if !is_equal && target.listing.contains_key(name) && matches!(LogName::parse(name), Some(LogName::Commit(_))) {
            let copy = target.directory.join(name);
            return refuse(format!(
                "{copy} is not the source's commit, and is never replaced; if it is damaged, remove it"
            ));
        }
        Ok(own_file(
            subtree,
            target,
            name,
            (source, name),
            if is_equal { Content::Unchanged } else { Content::Original },
        ))
    };
    stream::iter(Vec::from_iter(names.map(compare))).buffered(READS_AT_ONCE).try_collect().await
}

/// The target's `_last_checkpoint`. `None` unless the source's points at a checkpoint that is being published.
async fn pointer_file(
    subtree: &Subtree,
    source: &Side,
    target: &Side,
    content: Option<Vec<u8>>,
    last: u64,
) -> Result<Option<OwnFile>> {
    #[derive(Deserialize)]
    struct Pointer {
        version: u64,
    }
    let is_usable = |content: &Vec<u8>| {
        let pointer = serde_json::from_slice::<Pointer>(content);
        pointer.is_ok_and(|it| it.version <= last && source.log.checkpoints.contains_key(&it.version))
    };
    let Some(content) = content.filter(|content| is_usable(content) && source.listing.contains_key(POINTER)) else {
        return Ok(None);
    };
    let is_set = target.listing.contains_key(POINTER)
        && files::read_pointer(&target.directory.join(POINTER)).await?.as_ref() == Some(&content);
    let content =
        if is_set { Content::Unchanged } else { Content::Local(files::write_scratch(&content, subtree.scratch())?) };
    Ok(Some(own_file(subtree, target, POINTER, (source, POINTER), content)))
}
