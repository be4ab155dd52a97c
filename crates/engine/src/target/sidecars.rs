//! Where a bucket holds attributes: a file's in its metadata, and a directory's in a hidden object within it.
//!
//! Those too long for the metadata go into a sidecar, a hidden object beside the file. Its name has a digest of the
//! file's name and one of its content, so a file that is replaced has its own attributes at every moment.

use std::collections::BTreeSet;
use std::pin::pin;

use futures::{Stream, TryStreamExt, stream};
use store::{
    ATTRIBUTES_PREFIX, Error, ErrorKind, Kind, ListOptions, Location, MAX_ATTRIBUTES_BYTES, NewFile, Original, Result,
    Status, is_hidden_object,
};

use crate::model::names::digest;
use crate::model::{Field, StoredAttributes, clock};

/// Far beyond HDFS's 32 xattrs of 16 KiB.
const MAX_SIDECAR_BYTES: u64 = 16 << 20;
/// A sidecar is written before its file, whose upload may be resumed for seven days.
const ORPHAN_LIFE_MS: i64 = 8 * 24 * clock::HOUR_MS;

/// The attributes of the entry that `seen` describes. They are empty if it has stored none.
pub async fn load(entry: &Location, seen: &Status) -> Result<StoredAttributes> {
    let loaded = async {
        if seen.is_directory {
            let text = read(&entry.join(ATTRIBUTES_PREFIX)).await?;
            return text.map_or_else(|| Ok(StoredAttributes::default()), |text| StoredAttributes::parse(&text));
        }
        let own = in_metadata(entry, seen).await?;
        let Some(sidecar) = sidecar_named_in(&own, entry)? else { return Ok(own) };
        match read(&sidecar).await? {
            Some(text) if sidecar.uri.name().ends_with(&digest([text.as_str()])) => StoredAttributes::parse(&text),
            Some(_) => Err(Error::refused(format!("they are in {sidecar}, which is damaged"))),
            None => Err(Error::refused(format!(
                "they are in {sidecar}, which is missing; copies need --keep-attributes too"
            ))),
        }
    };
    entry.cannot("read the attributes of", loaded.await)
}

/// Writes the sidecar of a file that is about to be written, if it needs one. Returns the text for its metadata.
pub async fn prepare(file: &Location, text: Option<String>) -> Result<Option<String>> {
    let Some(text) = text.as_ref().filter(|text| text.len() > MAX_ATTRIBUTES_BYTES) else { return Ok(text) };
    let (mut pointer, content) = (StoredAttributes::default(), digest([text.as_str()]));
    write(&sidecar_of(file, &content), text).await?;
    pointer.set(Field::Sidecar, content);
    Ok(Some(pointer.text()))
}

/// Replaces the attributes of an entry, and leaves its data alone.
pub async fn replace(entry: &Location, seen: &Status, attributes: &StoredAttributes) -> Result<()> {
    if seen.is_directory {
        return write(&entry.join(ATTRIBUTES_PREFIX), &attributes.text()).await;
    }
    let (old, text) = (of(entry, seen).await?, prepare(entry, Some(attributes.text())).await?.unwrap_or_default());
    let set = entry.multipart()?.set_attributes(Original { uri: entry.real(), seen }, &text).await;
    entry.cannot("set the attributes of", store::pause_if_uncertain(set).await)?;
    remove_unless_named(old, entry, Some(&text)).await
}

/// The sidecar of the file that `seen` describes, if it has one.
pub async fn of(file: &Location, seen: &Status) -> Result<Option<Location>> {
    match in_metadata(file, seen).await.and_then(|own| sidecar_named_in(&own, file)) {
        // Unreadable metadata counts as naming no sidecar, so that it does not keep the file from being replaced.
        Err(error) if error.kind == ErrorKind::Refused || error.is_missing() => Ok(None),
        sidecar => file.cannot("read the attributes of", sidecar),
    }
}

/// The sidecar of the file that has this name now, if there is one.
pub async fn current(file: &Location) -> Result<Option<Location>> {
    match file.stat().await? {
        Some(seen) if !seen.is_directory => of(file, &seen).await,
        _ => Ok(None),
    }
}

/// Removes the sidecar `old` of a replaced or deleted file, unless the file's new metadata `text` names it too.
pub async fn remove_unless_named(old: Option<Location>, file: &Location, text: Option<&str>) -> Result<()> {
    let Some(old) = old else { return Ok(()) };
    let new = text.map(|text| sidecar_named_in(&StoredAttributes::parse(text)?, file)).transpose()?.flatten();
    if new.is_some_and(|new| new.uri == old.uri) { Ok(()) } else { old.delete(Kind::File).await }
}

/// Like [`remove_unless_named`], but reads the new metadata from the store.
pub async fn remove_if_superseded(old: Option<Location>, file: &Location) -> Result<()> {
    if old.is_none() {
        return Ok(());
    }
    let Some(now) = file.stat().await? else { return Ok(()) };
    let text = file.cannot("read the attributes of", file.multipart()?.attributes(file.path(), &now).await)?;
    remove_unless_named(old, file, text.as_deref()).await
}

/// Copies an entry's sidecar, or a directory's attributes. A copy on the server brings only the metadata along.
pub async fn carry(from: &Location, seen: &Status, to: &Location) -> Result<()> {
    if !seen.is_directory && of(from, seen).await?.is_none() {
        return Ok(());
    }
    match load(from, seen).await? {
        stored if stored.is_empty() => Ok(()),
        stored if seen.is_directory => replace(to, seen, &stored).await,
        stored => prepare(to, Some(stored.text())).await.map(drop),
    }
}

/// Removes old sidecars that no file names. Killed jobs leave them, and so do jobs without `--keep-attributes`.
pub async fn remove_orphans(directory: &Location) -> Result<()> {
    let (prefix, mut old) = (format!("{ATTRIBUTES_PREFIX}."), BTreeSet::new());
    let is_old = |status: &Status| clock::now() - status.modified > ORPHAN_LIFE_MS;
    let mut hidden = pin!(files_in(directory, &prefix));
    while let Some((name, status)) = hidden.try_next().await? {
        if name.starts_with(&prefix) && is_hidden_object(&name) && is_old(&status) {
            old.insert(name);
        }
    }
    if old.is_empty() {
        return Ok(());
    }
    let mut files = pin!(files_in(directory, ""));
    while let Some((name, seen)) = files.try_next().await? {
        let (file, start) = (directory.join(&name), format!("{prefix}{}.", digest([name.as_str()])));
        if old.range(start.clone()..).next().is_some_and(|name| name.starts_with(&start)) {
            match in_metadata(&file, &seen).await.and_then(|own| sidecar_named_in(&own, &file)) {
                Ok(named) => named.into_iter().for_each(|named| _ = old.remove(named.uri.name())),
                // The file may name any of its sidecars, so all of them stay.
                Err(_) => old.retain(|name| !name.starts_with(&start)),
            }
        }
    }
    for name in old {
        // Another job may have written it anew since the listing, for a file that is about to appear.
        let orphan = directory.join(&name);
        if orphan.stat().await?.is_some_and(|now| is_old(&now)) {
            orphan.delete(Kind::File).await?;
        }
    }
    Ok(())
}

/// The files in a directory, with its hidden objects.
fn files_in(directory: &Location, prefix: &str) -> impl Stream<Item = Result<(String, Status)>> {
    let pages = stream::try_unfold(Some(None), move |next: Option<Option<String>>| async move {
        let Some(cursor) = next else { return Ok::<_, Error>(None) };
        let options = ListOptions { prefix, cursor: cursor.as_deref(), hidden: true, ..Default::default() };
        let page = match directory.list(options).await {
            // A directory exists only once an object lies in it.
            Err(error) if error.is_missing() && cursor.is_none() => return Ok(None),
            page => page?,
        };
        let files = page.entries.into_iter().filter(|(_, status)| !status.is_directory).map(Ok);
        Ok(Some((stream::iter(Vec::from_iter(files)), page.cursor.map(Some))))
    });
    pages.try_flatten()
}

async fn in_metadata(file: &Location, seen: &Status) -> Result<StoredAttributes> {
    let text = file.multipart()?.attributes(file.path(), seen).await?;
    text.map_or_else(|| Ok(StoredAttributes::default()), |text| StoredAttributes::parse(&text))
}

fn sidecar_named_in(own: &StoredAttributes, file: &Location) -> Result<Option<Location>> {
    let plain = |text: &str| text.chars().all(|c| c.is_ascii_alphanumeric()).then(|| sidecar_of(file, text));
    own.get(Field::Sidecar, plain)
}

fn sidecar_of(file: &Location, content: &str) -> Location {
    file.parent().join(&format!("{ATTRIBUTES_PREFIX}.{}.{content}", digest([file.uri.name()])))
}

async fn read(hidden: &Location) -> Result<Option<String>> {
    match store::read_all(&*hidden.store, hidden.path(), MAX_SIDECAR_BYTES).await {
        Err(error) if error.is_missing() => Ok(None),
        content => Ok(Some(String::from_utf8_lossy(&content?).into())),
    }
}

async fn write(hidden: &Location, text: &str) -> Result<()> {
    if text.len() as u64 > MAX_SIDECAR_BYTES {
        let cause = format!("the attributes take more than {} MiB", MAX_SIDECAR_BYTES >> 20);
        return hidden.cannot("write", Err(Error::refused(cause)));
    }
    let file = NewFile { overwrite: true, stays_readable: true, in_one_request: true, ..NewFile::default() };
    let written = store::write_all(&*hidden.store, hidden.path(), &file, text.to_owned().into()).await;
    hidden.cannot("write", store::pause_if_uncertain(written).await)
}
