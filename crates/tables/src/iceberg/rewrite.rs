//! Rewrites all that a metadata file leads to, onto the local disk. Each file's length goes into the one that names it,
//! so delete files come first, then manifests, then manifest lists.
//!
//! Those files are found from the top down, so manifest lists and manifests of deletes are needed twice. In between
//! they wait on the local disk.
//!
//! A file that the target has already, with the right records, is kept with the length that it has there.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use engine::job::subtree::{Content, OwnFile, Subtree, with_retries};
use engine::model::{Mode, Verify};
use futures::{Stream, StreamExt, TryStreamExt, stream};
use store::{Location, Status, Uri};

use super::avro::{AvroFile, Change, Record};
use super::manifest::{DeleteFormat, ListSchema, ManifestSchema, NamedFile};
use super::metadata::Metadata;
use super::paths::{Paths, Place};
use super::{Side, position_deletes, puffin};
use crate::files::{self, READS_AT_ONCE};
use crate::needed::{Needed, NeededFile};

/// Lengths on the target, by the source's paths.
type Lens = Arc<HashMap<String, u64>>;

pub struct Rewriter<'a> {
    subtree: &'a Subtree,
    paths: &'a Arc<Paths>,
    source: &'a Side,
    target: &'a Side,
    /// The files of either side that have been read and will be needed again, each in a scratch file.
    cache: Mutex<HashMap<Uri, (Status, PathBuf)>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Pass {
    /// Finds what a file names, and caches the file.
    Find,
    Rewrite,
}

/// What a manifest list says of a manifest.
#[derive(Default)]
struct Listed {
    has_deletes: bool,
    len: Option<u64>,
}

struct DeleteFile {
    format: DeleteFormat,
    len: u64,
    /// The copy's length, if a manifest on the target records it. Such a manifest is published only after the file.
    copy_len: Option<u64>,
}

/// A file with its length on the target, and what else its rewrite has found.
struct Rewritten<T> {
    path: String,
    file: OwnFile,
    len: u64,
    found: T,
}

fn at_once<F: Future>(steps: impl IntoIterator<Item = F>) -> impl Stream<Item = F::Output> {
    stream::iter(steps).buffered(READS_AT_ONCE)
}

impl<'a> Rewriter<'a> {
    pub fn new(subtree: &'a Subtree, paths: &'a Arc<Paths>, source: &'a Side, target: &'a Side) -> Self {
        Rewriter { subtree, paths, source, target, cache: Mutex::default() }
    }

    /// Returns the files in the stages in which they can be published.
    pub async fn run(&self, metadata: &Metadata, needed: &mut Needed) -> Result<[Vec<OwnFile>; 3]> {
        let (mut lists, own_manifests) = metadata.snapshot_files()?;
        lists.sort();
        lists.dedup();
        let mut manifests = BTreeMap::from_iter(own_manifests.into_iter().map(|path| (path, Listed::default())));
        let non_empty = metadata.non_empty_lists()?;
        let mut listed = at_once(lists.iter().map(|list| self.manifests_in(list, non_empty.contains(list)))).boxed();
        while let Some(found) = listed.try_next().await? {
            manifests.extend(found);
        }

        let mut deletes = BTreeMap::<String, DeleteFile>::new();
        let delete_manifests = manifests.iter().filter(|(_, listed)| listed.has_deletes);
        let mut listed = at_once(delete_manifests.map(|(path, _)| self.delete_files_in(path))).boxed();
        while let Some(found) = listed.try_next().await? {
            for (path, file) in found {
                let copy_len = deletes.get(&path).and_then(|known| known.copy_len).or(file.copy_len);
                deletes.insert(path, DeleteFile { copy_len, ..file });
            }
        }
        drop(listed);
        let steps = at_once(deletes.iter().map(|(path, file)| self.delete_file(path, file))).boxed();
        let (delete_files, lens) = gather(steps, |()| Ok(())).await?;

        let steps = at_once(manifests.iter().map(|(path, listed)| self.manifest(path, listed, lens.clone()))).boxed();
        let (manifest_files, lens) =
            gather(steps, |files| files.into_iter().try_for_each(|file| needed.add(file))).await?;

        let steps = at_once(lists.iter().map(|list| self.manifest_list(list, lens.clone()))).boxed();
        Ok([delete_files, manifest_files, gather(steps, |()| Ok(())).await?.0])
    }

    async fn read(&self, file: &Location, listed: Option<&Status>, pass: Pass) -> Result<(Status, Bytes)> {
        let cached = self.cache.lock().unwrap().remove(&file.uri);
        let (status, content) = match cached {
            Some((status, path)) => (status, files::take_scratch(&path)?),
            None => files::read(file, listed).await?,
        };
        if pass == Pass::Find {
            let path = files::write_scratch(&content, self.subtree.scratch())?;
            self.cache.lock().unwrap().insert(file.uri.clone(), (status.clone(), path));
        }
        Ok((status, content))
    }

    async fn read_source(&self, place: &Place, pass: Pass) -> Result<(Location, Status, Bytes)> {
        self.subtree.check()?;
        let file = self.subtree.locate_source(&place.source)?;
        let listed =
            self.source.listing.get(file.uri.name()).filter(|_| file.uri.parent() == self.source.directory.uri);
        let (status, content) = self.read(&file, listed, pass).await?;
        Ok((file, status, content))
    }

    async fn look_at_copy(&self, place: &Place) -> Result<(Location, Option<Status>)> {
        let file = self.subtree.locate_target(&place.key)?;
        let status = match file.uri.parent() == self.target.directory.uri {
            true => self.target.listing.get(file.uri.name()).cloned(),
            false => with_retries(|| file.stat()).await?,
        };
        ensure!(!status.as_ref().is_some_and(|status| status.is_directory), "{file} is a directory");
        Ok((file, status))
    }

    async fn read_copy(&self, place: &Place, pass: Pass) -> Result<Option<(Status, Bytes)>> {
        match self.look_at_copy(place).await? {
            (file, Some(status)) => self.read(&file, Some(&status), pass).await.map(Some),
            (_, None) => Ok(None),
        }
    }

    /// `change` gets the source's bytes and the copy's, and returns no bytes if the copy is right.
    async fn rewrite<T: Send + 'static>(
        &self,
        path: &str,
        change: impl FnOnce(Bytes, Option<Bytes>, &Paths) -> Result<(Option<Vec<u8>>, T)> + Send + 'static,
    ) -> Result<Rewritten<T>> {
        let (place, paths, scratch) =
            (self.paths.rewritten(path)?, self.paths.clone(), self.subtree.scratch().to_owned());
        let ((source, status, content), copy) =
            tokio::try_join!(biased; self.read_source(&place, Pass::Rewrite), self.read_copy(&place, Pass::Rewrite))?;
        let (existing, copy) = copy.unzip();
        let change = move || {
            let old_len = copy.as_ref().map_or(0, Bytes::len);
            Ok(match change(content, copy, &paths)? {
                (Some(bytes), found) => (Content::Local(files::write_scratch(&bytes, &scratch)?), bytes.len(), found),
                (None, found) => (Content::Unchanged, old_len, found),
            })
        };
        let (content, len, found) = files::parse(&source, change).await?;
        let file = own_file(place, (source.uri, status), content, existing);
        Ok(Rewritten { path: path.into(), file, len: len as u64, found })
    }

    async fn manifests_in(&self, list: &str, has_files: bool) -> Result<Vec<(String, Listed)>> {
        let (file, _, content) = self.read_source(&self.paths.rewritten(list)?, Pass::Find).await?;
        let read = move || {
            let (list, mut manifests) = (AvroFile::parse(content)?, Vec::new());
            let schema = ListSchema::of(&list)?;
            list.each_record(|entry| {
                let listed = Listed { has_deletes: schema.check(entry)?, len: Some(*schema.len.long(entry)? as u64) };
                manifests.push((std::mem::take(schema.path.text(entry)?), listed));
                Ok(())
            })?;
            ensure!(!has_files || !manifests.is_empty(), "it is empty, although its snapshot has files");
            Ok(manifests)
        };
        files::parse(&file, read).await
    }

    /// The live delete files that a manifest names.
    async fn delete_files_in(&self, manifest: &str) -> Result<Vec<(String, DeleteFile)>> {
        let (place, paths) = (self.paths.rewritten(manifest)?, self.paths.clone());
        let ((file, _, content), copy) =
            tokio::try_join!(biased; self.read_source(&place, Pass::Find), self.read_copy(&place, Pass::Find))?;
        let read = move || {
            let copy_lens = recorded_lens(copy.and_then(|(_, copy)| AvroFile::parse(copy).ok()).as_ref());
            let mut found = Vec::new();
            for named in named_files(&AvroFile::parse(content)?)?.into_iter().filter(|named| named.is_live) {
                let Some(format) = named.delete_format()? else { continue };
                let copy_len = copy_lens.get(&paths.renamed(&named.path, true)).copied();
                found.push((named.path, DeleteFile { format, len: named.len, copy_len }));
            }
            Ok(found)
        };
        files::parse(&file, read).await
    }

    /// Keeps the copy of a delete file unread, if it has the length that the target's manifest records.
    async fn unchanged_delete_file(&self, path: &str, copy_len: u64) -> Result<Option<Rewritten<()>>> {
        let place = self.paths.rewritten(path)?;
        let source = self.subtree.locate_source(&place.source)?;
        let status = with_retries(|| source.stat()).await?;
        let copy = self.look_at_copy(&place).await?.1.filter(|copy| copy.len == copy_len);
        Ok(status.zip(copy).map(|(status, copy)| {
            let file = own_file(place, (source.uri, status), Content::Unchanged, Some(copy));
            Rewritten { path: path.into(), file, len: copy_len, found: () }
        }))
    }

    async fn delete_file(
        &self,
        path: &str,
        &DeleteFile { format, len, copy_len }: &DeleteFile,
    ) -> Result<Rewritten<()>> {
        // Delete files can be as large as data files, so only `--check` and `--verify readback` read a copied one
        // again.
        let spec = &self.subtree.spec().copy;
        let trusts_len = spec.mode != Mode::Check && spec.options.verify != Verify::ReadBack;
        if let Some(copy_len) = copy_len.filter(|_| trusts_len)
            && let Some(unchanged) = self.unchanged_delete_file(path, copy_len).await?
        {
            return Ok(unchanged);
        }
        let change = move |content: Bytes, copy: Option<Bytes>, paths: &Paths| {
            // A Parquet or Puffin file that is cut short has no footer, but an Avro file may just lack rows.
            ensure!(
                format != DeleteFormat::Avro || content.len() as u64 >= len,
                "it is shorter than its manifest says"
            );
            let bytes = match format {
                DeleteFormat::Parquet => position_deletes::rewrite_parquet(content, copy, paths),
                DeleteFormat::Avro => position_deletes::rewrite_avro(content, copy, paths),
                DeleteFormat::Puffin => puffin::rewrite(&content, copy.as_deref(), paths),
            };
            Ok((bytes?, ()))
        };
        self.rewrite(path, change).await
    }

    /// Rewrites a manifest, and returns the files that it names and that are copied as they are.
    async fn manifest(
        &self,
        path: &str,
        &Listed { has_deletes, len }: &Listed,
        lens: Lens,
    ) -> Result<Rewritten<Vec<NeededFile>>> {
        let change = move |content: Bytes, copy: Option<Bytes>, paths: &Paths| {
            // A manifest that is cut between two blocks still parses, and would just lack files.
            ensure!(len.is_none_or(|len| content.len() as u64 >= len), "it is shorter than its manifest list says");
            let (manifest, copy) = (AvroFile::parse(content)?, copy.and_then(|copy| AvroFile::parse(copy).ok()));
            let (schema, copy_lens) =
                (ManifestSchema::of(&manifest)?, recorded_lens(copy.as_ref().filter(|_| has_deletes)));
            let mut needed = Vec::new();
            let change = |entry: &mut Record| {
                let named = schema.read(entry)?;
                let new_len = match (&named.format, named.is_live) {
                    (None, is_live) => {
                        needed.extend(is_live.then(|| paths.copied(&named.path, named.len)).transpose()?);
                        None
                    }
                    (Some(_), true) => {
                        Some(lens.get(&named.path).context("it is listed as a manifest of data, but has deletes")?)
                    }
                    // A published manifest must not change when the last snapshot with this file expires.
                    (Some(_), false) => copy_lens.get(&paths.renamed(&named.path, true)).or(lens.get(&named.path)),
                };
                schema.relocate(entry, &named, new_len.copied(), paths)
            };
            let normalise: &Change = &|entry| schema.normalise(entry);
            let bytes = manifest.rewrite(copy.as_ref(), change, has_deletes.then_some(normalise))?;
            Ok((bytes, needed))
        };
        self.rewrite(path, change).await
    }

    async fn manifest_list(&self, path: &str, lens: Lens) -> Result<Rewritten<()>> {
        let change = move |content, copy: Option<Bytes>, paths: &Paths| {
            let (list, copy) = (AvroFile::parse(content)?, copy.and_then(|copy| AvroFile::parse(copy).ok()));
            let schema = ListSchema::of(&list)?;
            let change = |entry: &mut Record| {
                let path = schema.path.text(entry)?;
                let len = *lens.get(path).context("it has changed since it was read")?;
                *path = paths.renamed(path, true);
                *schema.len.long(entry)? = len as i64;
                Ok(())
            };
            Ok((list.rewrite(copy.as_ref(), change, None)?, ()))
        };
        self.rewrite(path, change).await
    }
}

fn own_file(place: Place, original: (Uri, Status), content: Content, existing: Option<Status>) -> OwnFile {
    OwnFile { key: place.key, original, content, existing, keeps_time: false, is_pointer: false }
}

/// Collects one stage's files and their lengths. `take` gets what each rewrite has found.
async fn gather<T>(
    mut steps: impl Stream<Item = Result<Rewritten<T>>> + Unpin,
    mut take: impl FnMut(T) -> Result<()>,
) -> Result<(Vec<OwnFile>, Lens)> {
    let (mut files, mut lens) = (BTreeMap::new(), HashMap::new());
    while let Some(Rewritten { path, file, len, found }) = steps.try_next().await? {
        take(found)?;
        lens.insert(path, len);
        // Two spellings may name one file.
        files.insert(file.key.clone(), file);
    }
    Ok((files.into_values().collect(), lens.into()))
}

fn named_files(manifest: &AvroFile) -> Result<Vec<NamedFile>> {
    let (schema, mut files) = (ManifestSchema::of(manifest)?, Vec::new());
    manifest.each_record(|entry| schema.read(entry).map(|named| files.push(named))).map(|()| files)
}

/// The lengths that a manifest on the target records, by path. A damaged one records nothing, and is replaced.
fn recorded_lens(copy: Option<&AvroFile>) -> HashMap<String, u64> {
    copy.and_then(|copy| named_files(copy).ok()).into_iter().flatten().map(|named| (named.path, named.len)).collect()
}
