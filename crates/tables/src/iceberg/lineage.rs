//! Refuses a target that is another table, or has a version that the source's current one does not stem from.
//!
//! Our copies have an empty `metadata-log`, and every commit of a writer adds to it.

use std::cmp::Reverse;

use anyhow::Result;

use super::Side;
use super::metadata::Metadata;
use super::versions::{MetadataName, Naming};
use crate::refuse;

const REMEDY: &str = "if that was a failed commit, remove that file";

/// Returns the target's last version, if it has one.
pub async fn check(
    target: &Side,
    source: &Side,
    (version, current): (MetadataName, &Metadata),
) -> Result<Option<Metadata>> {
    let (table, visible) = (target.directory.uri.parent(), target.file_system_version().unwrap_or(0));
    // A file-system table gets no commit below the version that its readers see, so older files are not looked at.
    let mut files =
        Vec::from_iter(target.versions().filter(|(it, ..)| it.naming == Naming::Catalog || it.number >= visible));
    files.sort_by_key(|(it, ..)| Reverse(it.number));
    // A UUID in a name proves where the file is from.
    let is_from_source =
        |it: &MetadataName, name: &str| it.naming == Naming::Catalog && source.listing.contains_key(name);
    let count =
        files.iter().rposition(|(it, name, _)| !is_from_source(it, name)).map_or(1, |last_doubt| last_doubt + 1);
    let mut last = None;
    for (found, name, _) in files.into_iter().take(count) {
        let (_, theirs) = target.read(name).await?;
        if theirs.uuid != current.uuid {
            return refuse(format!(
                "{table} is another table: {name} has the UUID {}",
                theirs.uuid.unwrap_or_default()
            ));
        }
        let is_proved = is_from_source(&found, name)
            || current.log.iter().any(|it| {
                it.metadata_file.ends_with(name)
                    && (found.naming == Naming::Catalog || it.timestamp_ms == theirs.updated)
            })
            || source.listing.contains_key(name) && source.read(name).await?.1.updated == theirs.updated;
        let is_writers_commit = !theirs.log.is_empty();
        if is_writers_commit && !is_proved {
            return refuse(format!("{table} has a commit of its own, {name}"));
        }
        let is_later = if found.naming == version.naming {
            found.number > version.number
        } else {
            theirs.updated > current.updated
        };
        if is_later {
            return refuse(format!("{table} has a later version already, {name}; {REMEDY}"));
        }
        if last.is_none() && !is_proved && has_diverged(source, current, (found, &theirs))? {
            return refuse(format!("{table} has a version that the source's history lacks, {name}; {REMEDY}"));
        }
        last.get_or_insert(theirs);
        // A writer has made it, so the files before it are its history.
        if is_writers_commit {
            break;
        }
    }
    Ok(last)
}

/// The source has no trace of the version that was copied last. Either it has cleaned that version up, or it has been
/// restored and has gone another way, which is what this looks for.
fn has_diverged(source: &Side, current: &Metadata, (found, theirs): (MetadataName, &Metadata)) -> Result<bool> {
    let logged = current.log.iter().filter_map(|entry| MetadataName::parse(entry.metadata_file.rsplit('/').next()?));
    let would_remember = logged.into_iter().any(|it| it.naming == found.naming && it.number <= found.number)
        || source.versions().any(|(it, ..)| (it.naming, it.number) == (found.naming, found.number));
    let ([ours, copied], [our_last, their_last]) =
        ([current, theirs].map(Metadata::snapshot_ids), [current, theirs].map(|it| it.last_sequence_number));
    let (ours, copied) = (ours?, copied?);
    let is_another = |(sequence_number, id)| ours.get(sequence_number).is_some_and(|our_id| our_id != id);
    Ok(would_remember || their_last > our_last || copied.iter().any(is_another))
}
