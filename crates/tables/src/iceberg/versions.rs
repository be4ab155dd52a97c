//! Which metadata file is the source's current one.

use anyhow::{Context, Result, bail, ensure};
use engine::job::subtree::with_retries;
use engine::model::without_bom;
use store::{ErrorKind, Status};

use super::Side;
use super::metadata::Metadata;
use crate::refuse;

const REMEDY: &str = "name the current one with --table-metadata";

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
    pub(super) fn versions(&self) -> impl Iterator<Item = (MetadataName, &String, &Status)> {
        self.listing.iter().filter_map(|(name, status)| Some((MetadataName::parse(name)?, name, status)))
    }

    /// The current version of a file-system table, found as Iceberg does: from the hint upward, and without a usable
    /// hint the highest.
    pub(super) fn file_system_version(&self) -> Option<u64> {
        let numbers = self.versions().filter(|(it, ..)| it.naming == Naming::FileSystem).map(|(it, ..)| it.number);
        let numbers = std::collections::BTreeSet::from_iter(numbers);
        let hint =
            self.hint.as_ref().and_then(|hint| str::from_utf8(without_bom(hint)).ok()?.trim().parse::<u64>().ok());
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
        (Some(_), Some(_)) => return refuse(format!("it has metadata files of both namings; {REMEDY}")),
        (found, highest) => found.or(highest).context("it has no metadata file any more")?,
    };
    let candidates = Vec::from_iter(source.versions().filter(|(it, ..)| it.number == number).map(|(_, name, _)| name));
    // One of them may be a failed commit that its writer is about to remove.
    let [name] = candidates[..] else {
        bail!("both {} and {} have the highest number; {REMEDY}", candidates[0], candidates[1])
    };
    let (status, metadata) = source.read(name).await?;
    if highest.is_some() {
        notes.push(
            "it is the metadata file with the highest number; if the catalog has another, give --table-metadata".into(),
        );
        // A table that was dropped and made anew starts again at 0. A failed CREATE leaves such a file too, but without
        // snapshots.
        let newest = source.versions().max_by_key(|(it, _, status)| (status.modified, it.number));
        if let Some((_, other, _)) = newest.filter(|(_, other, _)| *other != name)
            && is_of_another_table(source, other, &metadata).await?
        {
            return refuse(format!("{name} and {other} belong to two tables; {REMEDY}"));
        }
    }
    Ok((name.clone(), status, metadata))
}

/// A file that is damaged, gone or still being written is a failed or unfinished commit. One that the store cannot
/// read may be the real table's, so that is an error.
async fn is_of_another_table(source: &Side, name: &str, metadata: &Metadata) -> Result<bool> {
    let is_unfinished =
        |error: &store::Error| error.is_missing() || matches!(error.kind, ErrorKind::Open | ErrorKind::Changed);
    match source.read(name).await {
        Ok((_, other)) => Ok(other.uuid != metadata.uuid && other.has_snapshots()),
        Err(error) if error.downcast_ref().is_some_and(|error| !is_unfinished(error)) => Err(error),
        Err(_) => Ok(false),
    }
}

/// Checks, just before a catalog table's version is published, that it is still the only one with its number. Its
/// writer may have lost a race, and taken the file back.
pub async fn confirm(source: &Side, name: &str) -> Result<()> {
    let number = MetadataName::parse(name).map(|version| version.number).unwrap_or_default();
    let (prefix, directory) = (format!("{number:05}-"), &source.directory);
    let now = with_retries(|| directory.children(&prefix)).await?;
    let names = Vec::from_iter(now.iter().map(|(name, _)| name).filter(|name| MetadataName::parse(name).is_some()));
    ensure!(names == [name], "{name} may be a failed commit; {REMEDY}");
    Ok(())
}

#[cfg(test)]
mod tests {
    use store::{LocalFiles, Stores, Uri};

    use super::*;

    #[tokio::test]
    async fn a_newer_file_that_cannot_be_read_stops_the_choice() {
        let directory = tempfile::tempdir().unwrap();
        let highest = format!("00007-{}.metadata.json", "a".repeat(36));
        std::fs::write(directory.path().join(&highest), "{}").unwrap();
        let choose = async |letter: &str| {
            let newer = format!("00001-{}.metadata.json", letter.repeat(36));
            let status = |modified| Status { len: 2, modified, ..Status::default() };
            let source = Side {
                directory: (&LocalFiles as &dyn Stores)
                    .locate(&Uri::local(directory.path().to_str().unwrap()))
                    .unwrap(),
                listing: [(highest.clone(), status(1)), (newer, status(2))].into(),
                hint: None,
            };
            current(&source, None, &mut Vec::new()).await.map(|(name, ..)| name)
        };
        // The first newer file is gone. The second has a name that the store refuses to open.
        assert_eq!(choose("b").await.unwrap(), highest);
        assert!(choose("\0").await.unwrap_err().is::<store::Error>());
    }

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
