//! Copies an Iceberg table. Its metadata holds full paths and lengths, so all of that is rewritten, from the leaves up.

mod avro;
mod lineage;
mod manifest;
mod metadata;
mod paths;
mod position_deletes;
mod puffin;
mod rewrite;
mod versions;

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::Result;
use engine::job::subtree::{Content, Order, OwnFile, Subtree, Verdict};
use engine::listing::Entry;
use store::Status;

use crate::files::{self, Listing};
use crate::needed::Needed;
use crate::{Settings, TableOutcome};
use metadata::Metadata;
use paths::Paths;
use rewrite::Rewriter;
pub use versions::MetadataName;
use versions::Naming;

pub const METADATA: &str = "metadata";
pub const HINT: &str = "version-hint.text";

/// One side's metadata directory.
struct Side {
    directory: store::Location,
    listing: Listing,
    hint: Option<Vec<u8>>,
}

impl Side {
    async fn read(&self, name: &str) -> Result<(Status, Metadata)> {
        let (file, is_gzip) = (self.directory.join(name), MetadataName::parse(name).is_some_and(|it| it.is_gzip));
        let (status, content) = files::read(&file, self.listing.get(name)).await?;
        Ok((status, files::parse(&file, move || Metadata::parse(&content, is_gzip)).await?))
    }

    /// A file that is damaged differs. One that cannot be read is an error, since it may be right.
    async fn holds(&self, name: &str, wanted: &Metadata) -> Result<bool> {
        if !self.listing.contains_key(name) {
            return Ok(false);
        }
        match self.read(name).await {
            Err(error) if error.is::<store::Error>() => Err(error),
            read => Ok(read.is_ok_and(|(_, present)| present.is_same_as(wanted))),
        }
    }
}

pub async fn copy(
    subtree: &Subtree,
    settings: &Settings,
    listing: Listing,
    hint: Option<Vec<u8>>,
    outcome: &mut TableOutcome,
) -> Result<()> {
    let key_of = |name: &str| format!("{}/{METADATA}/{name}", subtree.key);
    let source = Side { directory: subtree.locate_source(&subtree.source.join(METADATA))?, listing, hint };
    let directory = subtree.locate_target(&key_of(""))?;
    let target = Side {
        hint: files::read_pointer(&directory.join(HINT)).await?,
        listing: files::list(&directory).await?,
        directory,
    };

    let named = settings.metadata_files.iter().find(|file| file.parent() == source.directory.uri);
    let (name, status, metadata) =
        versions::current(&source, named.map(|file| file.name()), &mut outcome.notes).await?;
    let version = MetadataName::parse(&name).expect("it is chosen by its name");
    metadata.check_supported()?;
    let present = lineage::check(&target, &source, (version, &metadata)).await?;

    let paths =
        Paths::new(subtree, settings, &metadata.location)?.spelt_as(present.as_ref().map(|present| &*present.location));
    let (paths, mut needed) = (Arc::new(paths), Needed::new(subtree)?);
    for file in metadata.statistics_files(&paths)? {
        needed.add(file)?;
    }
    let stages = Rewriter::new(subtree, &paths, &source, &target).run(&metadata, &mut needed).await?;
    let rewritten = metadata.relocated(&paths, &mut outcome.notes)?;
    let is_published = target.holds(&name, &rewritten).await?;
    let own_file = |own_name: &str, content: Option<&[u8]>| {
        let content = content.map(|bytes| files::write_scratch(bytes, subtree.scratch())).transpose()?;
        anyhow::Ok(OwnFile {
            key: key_of(own_name),
            original: (source.directory.uri.join(&name), status.clone()),
            content: content.map_or(Content::Unchanged, Content::Local),
            existing: target.listing.get(own_name).cloned(),
            keeps_time: false,
            is_pointer: own_name == HINT,
        })
    };
    let bytes = (!is_published).then(|| rewritten.to_bytes(version.is_gzip)).transpose()?;
    let mut commit = vec![own_file(&name, bytes.as_deref())?];
    if version.naming == Naming::FileSystem || source.hint.is_some() {
        let hint = version.hint(&name);
        let is_set = target.listing.contains_key(HINT)
            && target.hint.as_deref().is_some_and(|old| old.trim_ascii() == hint.as_bytes());
        commit.push(own_file(HINT, (!is_set).then_some(hint.as_bytes()))?);
    }
    let own_files = || stages.iter().flatten().chain(&commit);
    subtree.check_may_publish(own_files())?;

    let (own_keys, metadata_prefix) = (HashSet::<&str>::from_iter(own_files().map(|file| &*file.key)), key_of(""));
    let judge = |Entry { key, .. }: &Entry| match key.strip_prefix(&metadata_prefix) {
        _ if own_keys.contains(key.as_str()) || file_of_crc(key).is_some_and(|file| own_keys.contains(&*file)) => {
            Verdict::Own
        }
        Some(name) if holds_paths(name) => Verdict::Unreferenced,
        _ => Verdict::Optional,
    };
    let mut contents = needed.list(subtree, judge).await?;
    needed.copy(subtree, &mut contents).await?;
    for files in &stages {
        subtree.publish(files, Order::Any).await?;
    }
    if version.naming == Naming::Catalog && named.is_none() && !is_published {
        versions::confirm(&source, &name).await?;
    }
    subtree.publish(&commit, Order::Given).await?;
    (outcome.version, outcome.metadata_location) = (Some(version.number), Some(paths.text(&key_of(&name))));
    // Only now, since one of them may be an expired delete file, whose rewritten copy the old version needs.
    subtree.copy_rest(contents).await?;
    Ok(())
}

/// Whether a name in `metadata/` belongs to a version or to a commit in progress, and so holds the source's paths.
fn holds_paths(name: &str) -> bool {
    let name = name.strip_suffix(".crc").map_or(name, |name| name.trim_start_matches('.'));
    let is_manifest =
        |stem: &str| stem.starts_with("snap-") || stem.trim_end_matches(|c: char| c.is_ascii_digit()).ends_with("-m");
    [".metadata.json", ".metadata.json.gz", "version-hint.temp"].iter().any(|end| name.ends_with(end))
        || name == HINT
        || name.strip_suffix(".avro").is_some_and(is_manifest)
}

/// Hadoop's local file system keeps the CRCs of `x` in `.x.crc`, and would refuse a rewritten `x` beside the old ones.
fn file_of_crc(key: &str) -> Option<String> {
    let (directory, name) = key.strip_suffix(".crc")?.rsplit_once("/.")?;
    Some(format!("{directory}/{name}"))
}
