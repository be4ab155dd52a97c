//! Reads a log from its last commit backward, to learn which files the last version needs, and which older ones do.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::File;
use std::io::{BufReader, Seek};

use anyhow::{Context, Result, ensure};
use engine::job::subtree::Subtree;
use futures::{StreamExt, TryStreamExt, stream};

use super::actions::{self, Action, FileAction};
use super::log::Span;
use super::{LOG, Side, provenance};
use crate::files::{self, READS_AT_ONCE};
use crate::needed::{Fingerprint, Needed, NeededFile, fingerprint};

/// For a commit or a part of a checkpoint, which goes through the local disk.
const MAX_LOG_FILE_BYTES: u64 = 8 << 30;

pub struct Replay {
    table_key: String,
    pub needed: Needed,
    /// The files that the new commits remove, unless the last version has them again.
    pub removed: HashMap<Fingerprint, Removed>,
    /// The MD5 of the last commit, and of each that the target may lack.
    pub digests: BTreeMap<u64, String>,
    pub table_id: Option<String>,
    pub has_commit_timestamps: bool,
    has_protocol: bool,
    /// The target has the files that were added before the new commits.
    has_older_files: bool,
    /// The files, by [`FileAction::identity`], that a later commit has added or removed. Earlier adds do not count.
    decided: HashSet<Fingerprint>,
    sidecars: Vec<String>,
}

pub struct Removed {
    /// The last version that removes the file. Earlier versions may need it.
    version: u64,
    /// It is on the target, or will be.
    pub is_present: bool,
}

/// What the actions of one file are read for.
#[derive(Clone, Copy)]
struct Purpose {
    /// The actions count toward the last version's set of files.
    is_state: bool,
    /// Present for a commit that is new to the target.
    new_version: Option<u64>,
    is_checkpoint: bool,
}

impl Replay {
    /// `followed` is the target's last version, if the source's commits go on from it.
    pub async fn run(subtree: &Subtree, source: &Side, span: Span, followed: Option<u64>) -> Result<Self> {
        let mut replay = Replay {
            table_key: subtree.key.clone(),
            needed: Needed::new(subtree)?,
            removed: HashMap::new(),
            digests: BTreeMap::new(),
            table_id: None,
            has_commit_timestamps: false,
            has_protocol: false,
            has_older_files: followed.is_some(),
            decided: HashSet::new(),
            sidecars: Vec::new(),
        };
        let checkpoint = source.log.checkpoints.range(span.base..=span.last).next_back();
        let first_of_state = checkpoint.map_or(0, |(version, _)| version + 1);
        let first_new = followed.map_or(span.first, |last| last + 1);
        let fetch = async |name: &str| {
            subtree.check()?;
            let file = source.directory.join(name);
            files::check_len(&file, source.listing.get(name).map_or(0, |status| status.len), MAX_LOG_FILE_BYTES)?;
            anyhow::Ok((files::fetch(&file, subtree.scratch()).await?, file))
        };

        let commits = source.log.commits.range(first_of_state.min(first_new).min(span.last)..=span.last).rev();
        let fetches =
            Vec::from_iter(commits.map(|(&version, name)| async move { fetch(name).await.map(|it| (version, it)) }));
        let mut fetched = stream::iter(fetches).buffered(READS_AT_ONCE);
        while let Some((version, (mut content, file))) = fetched.try_next().await? {
            let purpose = Purpose {
                is_state: version >= first_of_state,
                new_version: (version >= first_new).then_some(version),
                is_checkpoint: false,
            };
            let read = move || {
                if version >= first_new.min(span.last) {
                    replay.digests.insert(version, provenance::digest(&mut content)?);
                    content.rewind()?;
                }
                replay.read(content, false, purpose).map(|()| replay)
            };
            replay = files::parse(&file, read).await?;
        }
        let mut names = Vec::from_iter(checkpoint.into_iter().flat_map(|(_, complete)| complete[0].iter().cloned()));
        while let Some(name) = names.pop() {
            let (content, file) = fetch(&name).await?;
            let purpose = Purpose { is_state: true, new_version: None, is_checkpoint: true };
            replay =
                files::parse(&file, move || replay.read(content, !name.ends_with(".json"), purpose).map(|()| replay))
                    .await?;
            names.append(&mut replay.sidecars);
        }
        ensure!(
            replay.has_protocol && replay.table_id.is_some(),
            "{} lacks the protocol or the metadata",
            source.directory
        );
        replay.removed.retain(|file, _| !replay.needed.has_fingerprint(file));
        replay.decided = HashSet::new();
        Ok(replay)
    }

    /// From this version on, none lacks a file.
    pub fn first_whole_version(&self) -> u64 {
        self.removed.values().filter(|file| !file.is_present).map(|file| file.version).max().unwrap_or(0)
    }

    fn read(&mut self, content: File, is_parquet: bool, purpose: Purpose) -> Result<()> {
        // The order within one commit means nothing, so its removes must not hide its adds.
        let mut decided = Vec::new();
        let take = |action| self.take(action, purpose, &mut decided);
        if is_parquet {
            actions::each_in_parquet(content, take)
        } else {
            actions::each_in_json(BufReader::new(content), take)
        }?;
        self.decided.extend(decided);
        Ok(())
    }

    fn take(
        &mut self,
        action: Action,
        Purpose { is_state, new_version, is_checkpoint }: Purpose,
        decided: &mut Vec<Fingerprint>,
    ) -> Result<()> {
        let Action { add, remove, cdc, sidecar, meta_data, protocol } = action;
        if let Some(protocol) = protocol.filter(|_| is_state && !self.has_protocol) {
            protocol.check_supported()?;
            (self.has_protocol, self.has_commit_timestamps) = (true, protocol.has("inCommitTimestamp"));
        }
        self.table_id = self.table_id.take().or(meta_data.map(|metadata| metadata.id));
        cdc.iter().try_for_each(|file| file.path().map(drop))?;
        if let Some(sidecar) = sidecar {
            let name = format!("_sidecars{}", sidecar.path()?);
            let key = format!("{}/{LOG}/{name}", self.table_key);
            // Each sidecar is read once, or one that names itself would be read for ever.
            self.sidecars.extend((!self.needed.has(&key)).then_some(name));
            self.needed.add(NeededFile { key, len: None, outside: None })?;
        }
        if let Some(add) = add {
            let (identity, (key, vector)) = (fingerprint(&add.identity()?), self.keys_of(&add)?);
            for key in [&key].into_iter().chain(&vector).filter(|_| new_version.is_some()) {
                self.removed.entry(fingerprint(key)).and_modify(|file| file.is_present = false);
            }
            if is_state && !self.decided.contains(&identity) {
                self.needed.add(NeededFile {
                    key,
                    len: Some(add.size.context("a file has no size")?),
                    outside: None,
                })?;
                vector.into_iter().try_for_each(|key| self.needed.add(NeededFile { key, len: None, outside: None }))?;
                decided.extend((!is_checkpoint).then_some(identity));
            }
        }
        // A checkpoint's removes are of files that no version from it on has.
        if let Some(remove) = remove.filter(|_| !is_checkpoint) {
            decided.extend(is_state.then(|| remove.identity()).transpose()?.map(|identity| fingerprint(&identity)));
            let (key, vector) = self.keys_of(&remove)?;
            for (key, version) in [key].into_iter().chain(vector).zip(new_version.into_iter().cycle()) {
                self.removed.entry(fingerprint(&key)).or_insert(Removed { version, is_present: self.has_older_files });
            }
        }
        Ok(())
    }

    fn keys_of(&self, file: &FileAction) -> Result<(String, Option<String>)> {
        let key = |path: String| format!("{}{path}", self.table_key);
        Ok((key(file.path()?), file.vector_path()?.map(key)))
    }
}
