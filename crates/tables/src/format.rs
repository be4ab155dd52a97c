//! Tells a table, and its format, by the names in its directory.

use std::fmt;

use engine::job::subtree::with_retries;
use serde::{Deserialize, Serialize};
use store::{ListOptions, Location, Page};

use crate::delta::LOG;
use crate::iceberg::{HINT, METADATA, MetadataName};

const HUDI: &str = ".hoodie";

/// The serialised names are part of the report's format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    Iceberg,
    Delta,
    Hudi,
    HiveAcid,
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Format::Iceberg => "Iceberg",
            Format::Delta => "Delta",
            Format::Hudi => "Hudi",
            Format::HiveAcid => "Hive ACID",
        })
    }
}

impl Format {
    pub(crate) async fn at(directory: &Location) -> store::Result<Option<Format>> {
        match with_retries(|| directory.list(ListOptions::default())).await {
            Err(error) if error.is_missing() => Ok(None),
            page => Format::of(directory, &page?).await,
        }
    }

    /// A Delta table may have Iceberg metadata too, which is derived from its log.
    pub(crate) async fn of(directory: &Location, first_page: &Page) -> store::Result<Option<Format>> {
        let directories = || first_page.entries.iter().filter(|(_, status)| status.is_directory).map(|(name, _)| name);
        let has = async |wanted: &str| {
            let (is_listed, child) = (directories().any(|name| name == wanted), directory.join(wanted));
            let may_come_later = !is_listed && first_page.cursor.is_some();
            Ok::<_, store::Error>(
                is_listed || may_come_later && with_retries(|| child.stat()).await?.is_some_and(|it| it.is_directory),
            )
        };
        let hudi_properties = directory.join(HUDI).join("hoodie.properties");
        Ok(if has(HUDI).await? && with_retries(|| hudi_properties.stat()).await?.is_some() {
            Some(Format::Hudi)
        } else if has(LOG).await? {
            Some(Format::Delta)
        } else if has(METADATA).await? && has_metadata_file(&directory.join(METADATA)).await? {
            Some(Format::Iceberg)
        } else {
            directories().any(|name| is_acid_directory(name)).then_some(Format::HiveAcid)
        })
    }
}

async fn has_metadata_file(directory: &Location) -> store::Result<bool> {
    let mut cursor = None;
    loop {
        let page = match with_retries(|| {
            directory.list(ListOptions { cursor: cursor.as_deref(), ..Default::default() })
        })
        .await
        {
            // To take a table for plain files would spoil its copy, so this needs a second look.
            Err(error) if error.is_missing() && directory.stat().await?.is_none() => return Ok(false),
            Err(error) if error.is_missing() => return Err(store::Error::other(error)),
            page => page?,
        };
        let has_one = page.entries.iter().any(|(name, _)| MetadataName::parse(name).is_some());
        if has_one || page.cursor.is_none() {
            return Ok(has_one);
        }
        cursor = page.cursor;
    }
}

/// Hive pads a write id to seven digits. A longer number is more likely a date, as in `base_20240131`.
fn is_acid_directory(name: &str) -> bool {
    let is_id = |text: &str| text.len() == 7 && text.bytes().all(|byte| byte.is_ascii_digit());
    match name.strip_prefix("delete_").unwrap_or(name).split('_').collect::<Vec<_>>()[..] {
        ["base", id, ..] => is_id(id),
        ["delta", first, last, ..] => is_id(first) && is_id(last),
        _ => false,
    }
}

/// The key of the table whose metadata file or version hint this is.
pub fn iceberg_table_of(key: &str) -> Option<&str> {
    let (directory, name) = key.rsplit_once('/')?;
    directory.strip_suffix(METADATA)?.strip_suffix('/').filter(|_| name == HINT || MetadataName::parse(name).is_some())
}

/// The outermost table that a key lies in, as far as its names tell.
pub fn table_above(key: &str) -> Option<&str> {
    let is_sign = |start: &usize| {
        key[start + 1..].split('/').next().is_some_and(|name| name == LOG || name == HUDI || is_acid_directory(name))
    };
    key.match_indices('/')
        .map(|(start, _)| start)
        .find(is_sign)
        .map(|end| &key[..end])
        .or_else(|| iceberg_table_of(key))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_shows_its_table() {
        for (key, table) in [
            ("/db/t/_delta_log/00000000000000000001.json", Some("/db/t")),
            ("/_delta_log", Some("")),
            ("/t/metadata/v3.metadata.json", Some("/t")),
            ("/t/p=1/delete_delta_0000002_0000002_0000/bucket_00000", Some("/t/p=1")),
            ("/t/old_metadata/v3.metadata.json", None),
            ("/t/metadata/photo.json", None),
            ("/t/base_20240131/part-0", None),
        ] {
            assert_eq!(table_above(key), table, "{key}");
        }
    }
}
