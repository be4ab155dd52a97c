//! Which metadata file is the source's current one, and whether the target's allow it to be published.

use anyhow::{Context, Result, bail};
use futures::{StreamExt, TryStreamExt, stream};
use store::Status;

use super::Side;
use super::metadata::Metadata;
use crate::files::READS_AT_ONCE;
use crate::refuse;

const NAME_ONE: &str = "name the current one with --table-metadata";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Naming {
    /// `v3.metadata.json`. The file is the commit.
    FileSystem,
    /// `00003-<uuid>.metadata.json`. Only a catalog knows whether it was committed.
    Catalog,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MetadataName {
    pub(super) naming: Naming,
    pub(super) number: u64,
    pub(super) is_gzip: bool,
}

impl MetadataName {
    pub fn parse(name: &str) -> Option<Self> {
        let zipped = name.strip_suffix(".gz.metadata.json").or_else(|| name.strip_suffix(".metadata.json.gz"));
        let stem = zipped.or_else(|| name.strip_suffix(".metadata.json"))?;
        let (naming, digits) = match stem.strip_prefix('v') {
            Some(digits) => (Naming::FileSystem, digits),
            // A file-system table's temporary file has only a UUID, which may start with digits too.
            None => (Naming::Catalog, stem.split_once('-').filter(|(_, uuid)| uuid.len() >= 36)?.0),
        };
        let number = digits.parse().ok().filter(|_| digits.bytes().all(|byte| byte.is_ascii_digit()))?;
        Some(MetadataName { naming, number, is_gzip: zipped.is_some() })
    }

    /// What `version-hint.text` holds for it.
    pub(super) fn hint(&self, name: &str) -> String {
        match self.naming {
            Naming::FileSystem => self.number.to_string(),
            Naming::Catalog => name.strip_suffix(".metadata.json").unwrap_or(name).into(),
        }
    }
}

impl Side {
    fn versions(&self) -> impl Iterator<Item = (MetadataName, &String, &Status)> {
        self.listing.iter().filter_map(|(name, status)| Some((MetadataName::parse(name)?, name, status)))
    }

    /// As Iceberg finds it: from the hint upward, and without a usable hint the highest.
    fn file_system_version(&self) -> Option<u64> {
        let numbers = self.versions().filter(|(it, ..)| it.naming == Naming::FileSystem).map(|(it, ..)| it.number);
        let numbers = std::collections::BTreeSet::from_iter(numbers);
        let hint = self.hint.as_ref().and_then(|hint| str::from_utf8(hint).ok()?.trim().parse::<u64>().ok());
        let from_hint = hint.and_then(|hint| (hint..u64::MAX).take_while(|number| numbers.contains(number)).last());
        from_hint.or(numbers.last().copied())
    }
}

pub async fn current(
    source: &Side,
    named: Option<&str>,
    notes: &mut Vec<String>,
) -> Result<(String, Status, Metadata)> {
    if let Some(name) = named {
        return source.read(name).await.map(|(status, metadata)| (name.into(), status, metadata));
    }
    let highest = source.versions().filter(|(it, ..)| it.naming == Naming::Catalog).map(|(it, ..)| it.number).max();
    let number = match (source.file_system_version(), highest) {
        (Some(_), Some(_)) => return refuse(format!("it has metadata files of both namings; {NAME_ONE}")),
        (found, highest) => found.or(highest).context("it has no metadata file any more")?,
    };
    let candidates = Vec::from_iter(source.versions().filter(|(it, ..)| it.number == number).map(|(_, name, _)| name));
    // One of them may be a failed commit that its writer is about to remove.
    let [name] = candidates[..] else {
        bail!("both {} and {} have the highest number; {NAME_ONE}", candidates[0], candidates[1])
    };
    let (status, metadata) = source.read(name).await?;
    if highest.is_some() {
        notes.push(
            "it is the metadata file with the highest number; if the catalog has another, give --table-metadata".into(),
        );
        // A table that was dropped and made anew starts again at 0. A failed CREATE leaves such a file too, but without snapshots.
        let newest = source.versions().max_by_key(|(it, _, status)| (status.modified, it.number));
        if let Some((_, other, _)) = newest.filter(|(_, other, _)| *other != name)
            && source.read(other).await.is_ok_and(|(_, it)| it.uuid != metadata.uuid && it.has_snapshots())
        {
            return refuse(format!("{name} and {other} belong to two tables; {NAME_ONE}"));
        }
    }
    Ok((name.clone(), status, metadata))
}

/// Refuses a target that is another table, or has a commit that the source never had.
///
/// Our copies have an empty `metadata-log`, and every commit of a writer adds to it.
pub async fn check_target(target: &Side, source: &Side, (version, current): (MetadataName, &Metadata)) -> Result<()> {
    let (table, visible) = (target.directory.uri.parent(), target.file_system_version().unwrap_or(0));
    // A UUID in a name proves where the file is from. Below the visible version of a file-system table nobody commits.
    let is_in_doubt = |(it, name, _): &(MetadataName, &String, &Status)| match it.naming {
        Naming::Catalog => !source.listing.contains_key(*name),
        Naming::FileSystem => it.number >= visible,
    };
    let check = async |name: String| {
        let (_, theirs) = target.read(&name).await?;
        if theirs.uuid != current.uuid {
            return refuse(format!(
                "{table} is another table: {name} has the UUID {}",
                theirs.uuid.unwrap_or_default()
            ));
        }
        let is_from_source = theirs.log.is_empty()
            || current.log.iter().any(|it| it.timestamp_ms == theirs.updated && it.metadata_file.ends_with(&name))
            || source.listing.contains_key(&name) && source.read(&name).await?.1.updated == theirs.updated;
        if !is_from_source {
            return refuse(format!("{table} has a commit of its own, {name}"));
        }
        Ok(())
    };
    let checks = Vec::from_iter(target.versions().filter(is_in_doubt).map(|(_, name, _)| check(name.clone())));
    stream::iter(checks).buffered(READS_AT_ONCE).try_collect::<()>().await?;
    // One that a catalog's writer has taken back was a failed commit.
    let is_later = |(it, name, _): &(MetadataName, &String, &Status)| {
        it.naming == version.naming
            && it.number > version.number
            && (it.naming == Naming::FileSystem || source.listing.contains_key(*name))
    };
    match target.versions().find(is_later) {
        Some((_, name, _)) => refuse(format!(
            "{table} has a later version already, {name}; if that was a failed commit, remove that file"
        )),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_committed_name_has_a_number() {
        let uuid = "12345678-0d4e-4c6b-9c1f-7a1b2c3d4e5f";
        let parse = |name: &str| MetadataName::parse(name).map(|it| (it.naming, it.number, it.is_gzip));
        assert_eq!(parse("v12.gz.metadata.json"), Some((Naming::FileSystem, 12, true)));
        assert_eq!(parse(&format!("00007-{uuid}.metadata.json")), Some((Naming::Catalog, 7, false)));
        assert_eq!(parse(&format!("100007-{uuid}.metadata.json.gz")), Some((Naming::Catalog, 100_007, true)));
        for name in [&format!("{uuid}.metadata.json"), "v+1.metadata.json", "video.metadata.json", "v1.json"] {
            assert_eq!(parse(name), None, "{name}");
        }
    }
}
