//! Renames on the target what has been renamed in the source, which shows by an id that has changed its key.
//!
//! A move only saves bytes: what it brings is compared like any other file, and one that fails is left to the copy.
//! It takes an entry only from a key at which the source no longer has it, so it can be repeated after any crash.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use futures::future::join_all;
use hadoop_io::listing::{Sorted, Sorter};
use serde::{Deserialize, Serialize};
use store::{ErrorKind, Status};
use tokio::sync::Mutex;

use crate::context::JobContext;
use crate::model::{CachedPair, FileResult, Identity, JobError, Reason, Record, blocking, json_lines, keys};
use crate::target::{CALLS_AT_ONCE, Target};

/// The scratch file with a record of each rename.
pub const RENAMED: &str = "renamed.jsonl";
/// The most moves that wait in memory for others. Further directories go file by file, and further files are copied.
const MAX_WAITING: usize = 50_000;

/// Both ends of all that may be a rename, by kind and id.
pub struct Candidates {
    ends: Sorter,
    has_departures: bool,
}

#[derive(Serialize, Deserialize)]
enum End {
    Departure { key: String, pair: CachedPair },
    Arrival { key: String, source: Identity, is_taken: bool },
}

struct Move {
    from: String,
    to: String,
    pair: CachedPair,
    source: Identity,
    /// The target has something at `to`.
    is_taken: bool,
}

impl Candidates {
    pub fn new(scratch: &Path) -> Self {
        Candidates { ends: Sorter::new(str::cmp, scratch), has_departures: false }
    }

    /// The target has the copy of a source that is no longer at this key.
    pub fn departure(&mut self, id: &str, key: &str, pair: &CachedPair) -> io::Result<()> {
        self.has_departures = true;
        self.push(pair.is_directory, id, &End::Departure { key: key.into(), pair: pair.clone() })
    }

    /// A source of which the target has no known copy at this key.
    pub fn arrival(&mut self, id: &str, key: &str, source: &Status, is_taken: bool) -> io::Result<()> {
        self.push(source.is_directory, id, &End::Arrival { key: key.into(), source: Identity::of(source), is_taken })
    }

    /// Directories sort first, and for one id the departures.
    fn push(&mut self, is_directory: bool, id: &str, end: &End) -> io::Result<()> {
        let (kind, is_arrival) = (if is_directory { 'd' } else { 'f' }, matches!(end, End::Arrival { .. }));
        let order = format!("{kind}{id}\0{}", u8::from(is_arrival));
        self.ends.push_with(&order, |value| Ok(serde_json::to_writer(value, end)?))
    }
}

/// Pairs each arrival with a departure that has the same id.
fn matches(mut ends: Sorted) -> impl Iterator<Item = io::Result<Move>> {
    let (mut last_id, mut departures) = (String::new(), Vec::new());
    let mut next = move || {
        while let Some((mut id, end)) = ends.next_with(|value| Ok(serde_json::from_slice(value)?)).transpose()? {
            id.pop();
            if id != last_id {
                (last_id, departures) = (id, Vec::new());
            }
            match end {
                End::Departure { key, pair } if departures.len() < MAX_WAITING => departures.push((key, pair)),
                End::Departure { .. } => {}
                End::Arrival { key: to, source, is_taken } => {
                    if let Some((from, pair)) = departures.pop() {
                        return Ok(Some(Move { from, to, pair, source, is_taken }));
                    }
                }
            }
        }
        Ok(None)
    };
    std::iter::from_fn(move || next().transpose())
}

pub struct Renames<'a> {
    context: &'a JobContext,
    is_moving: &'a Mutex<()>,
    has_moved_directories: bool,
    has_moved_files: bool,
    /// A move has failed, and may have been made nevertheless.
    has_failed: bool,
    /// See [`super::merge::Pass::pretended`].
    pretended: HashSet<u128>,
    /// The directories whose markers are gone.
    withdrawn: HashSet<String>,
    records: Option<BufWriter<File>>,
    count: u64,
}

impl<'a> Renames<'a> {
    pub fn new(context: &'a JobContext, is_moving: &'a Mutex<()>) -> Self {
        Renames {
            context,
            is_moving,
            has_moved_directories: false,
            has_moved_files: false,
            has_failed: false,
            pretended: HashSet::new(),
            withdrawn: HashSet::new(),
            records: None,
            count: 0,
        }
    }

    pub fn has_renamed(&self) -> bool {
        self.count > 0
    }

    pub fn may_go_on(&self) -> bool {
        !self.has_moved_files
    }

    pub fn take_pretended(&mut self) -> HashSet<u128> {
        std::mem::take(&mut self.pretended)
    }

    /// Moves the directories, or if there are none the files. Returns whether the target has to be listed again.
    pub async fn follow(&mut self, Candidates { ends, has_departures }: Candidates) -> Result<bool, JobError> {
        if !has_departures {
            return Ok(false);
        }
        let (mut moves, before) = (matches(blocking(move || Ok(ends.finish()?)).await?).peekable(), self.count);
        let mut directories = Vec::new();
        while let Some(directory) = moves.next_if(|next| matches!(next, Ok(next) if next.pair.is_directory)) {
            directories.extend(Some(directory?).filter(|_| directories.len() < MAX_WAITING));
        }
        // With a filter no directory is moved, since its excluded entries would move with it.
        let target = self.context.target.as_ref().filter(|_| self.context.spec.lists_all());
        if let Some(target) = target.filter(|_| !std::mem::replace(&mut self.has_moved_directories, true))
            && !target.locate("")?.is_object()
        {
            self.move_directories(target, directories).await?;
        }
        if self.count == before && !self.has_failed {
            self.has_moved_files = true;
            self.move_files(moves).await?;
        }
        self.records.iter_mut().try_for_each(Write::flush)?;
        Ok(std::mem::take(&mut self.has_failed) || self.count > before)
    }

    async fn move_directories(&mut self, target: &Target, mut waiting: Vec<Move>) -> Result<(), JobError> {
        let all: HashMap<String, String> = waiting.iter().map(|it| (it.from.clone(), it.to.clone())).collect();
        let goes_along = |it: &Move| {
            keys::split(&it.from).and_then(|(parent, name)| Some(format!("{}/{name}", all.get(parent)?))).as_ref()
                == Some(&it.to)
        };
        waiting.retain(|it| !goes_along(it) && !it.from.is_empty() && !it.to.is_empty());
        waiting.sort_by(|a, b| keys::tree_order(&a.to, &b.to));
        let mut made: HashMap<String, String> = HashMap::new();
        loop {
            let now = |made: &HashMap<String, String>, key: &str| {
                keys::after_moves(key, |old| made.get(old).map(String::as_str))
            };
            let leaving: HashSet<String> = waiting.iter().map(|it| now(&made, &it.from)).collect();
            let coming: HashSet<String> = waiting.iter().map(|it| it.to.clone()).collect();
            let has_room = |it: &mut Move| {
                !keys::ancestry(&it.to).any(|above| leaving.contains(above) || above != it.to && coming.contains(above))
            };
            let ready = Vec::from_iter(waiting.extract_if(.., has_room));
            if ready.is_empty() {
                return Ok(());
            }
            for directory in ready {
                let (original, from) = (directory.from.clone(), now(&made, &directory.from));
                let directory = [Move { from, is_taken: false, ..directory }];
                if target.locate(&directory[0].to)?.stat().await?.is_none() && self.make(&directory).await?[0] {
                    made.insert(original, directory[0].to.clone());
                }
            }
        }
    }

    async fn move_files(&mut self, moves: impl Iterator<Item = io::Result<Move>>) -> Result<(), JobError> {
        let (mut free, mut waiting) = (Vec::new(), BTreeMap::new());
        for file in moves {
            match file? {
                file if !file.is_taken => free.push(file),
                file if waiting.len() < MAX_WAITING => drop(waiting.insert(file.from.clone(), file)),
                _ => {}
            }
            if free.len() == CALLS_AT_ONCE {
                self.make(&std::mem::take(&mut free)).await?;
            }
        }
        self.make(&free).await?;
        // Each waits for the file that has its new name to leave. In a circle, one stays and is copied instead.
        while !waiting.is_empty() {
            let ready = waiting.values().filter(|it| !waiting.contains_key(&it.to)).map(|it| it.from.clone());
            let ready = Vec::from_iter(BTreeSet::from_iter(ready).iter().filter_map(|from| waiting.remove(from)));
            if ready.is_empty() {
                waiting.pop_first();
            }
            for files in ready.chunks(CALLS_AT_ONCE) {
                self.make(files).await?;
            }
        }
        Ok(())
    }

    /// Makes the moves, or in a dry run pretends to. Returns which of them were made.
    async fn make(&mut self, moves: &[Move]) -> Result<Vec<bool>, JobError> {
        let (context @ JobContext { spec, marked, .. }, _held) = (self.context, self.is_moving.lock().await);
        let made: Vec<bool> = match &context.target {
            Some(target) => {
                for Move { from, to, pair, .. } in moves {
                    let old_home = keys::parent(from).filter(|_| spec.lists_all() && !pair.is_directory);
                    let above = marked.above(from).into_iter().chain(marked.above(to)).chain(old_home.map(Into::into));
                    for directory in Vec::from_iter(above.filter(|directory| self.withdrawn.insert(directory.clone())))
                    {
                        target.withdraw_marker(&directory).await?;
                    }
                }
                let made = join_all(Vec::from_iter(moves.iter().map(|it| make_one(context, target, it)))).await;
                made.into_iter().collect::<Result<_, _>>()?
            }
            None => {
                // On a local disk the rename itself gives the source a new change time.
                let equal = moves.iter().filter(|Move { source, pair, .. }| {
                    Identity { changed: pair.source.changed, ..source.clone() } == pair.source && !pair.is_partial
                });
                self.pretended.extend(equal.map(|it| keys::fingerprint(&it.to)));
                vec![true; moves.len()]
            }
        };
        self.has_failed |= made.contains(&false);
        for (Move { from, to, pair, .. }, _) in moves.iter().zip(&made).filter(|(_, is_made)| **is_made) {
            let from = Some(spec.target.join(from));
            let record = Record::new(to.clone(), from, pair.target.len, FileResult::Renamed, Reason::Renamed);
            let records = match &mut self.records {
                Some(records) => records,
                none => none.insert(BufWriter::new(File::create(context.scratch.join(RENAMED))?)),
            };
            json_lines::write(records, &Record { is_directory: pair.is_directory, ..record })?;
            self.count += 1;
        }
        Ok(made)
    }
}

/// False if the store has refused it.
async fn make_one(
    context: &JobContext,
    target: &Target,
    Move { from, to, pair, is_taken, .. }: &Move,
) -> Result<bool, JobError> {
    let Identity { len, token, .. } = pair.target.clone();
    let seen = Status { len, version: Some(token), ..Status::default() };
    match target.move_entry((from, &seen), to, *is_taken).await {
        Err(error) if error.kind == ErrorKind::Unreachable => return Err(error.into()),
        Err(error) => {
            tracing::warn!("it is copied instead: {error}");
            return Ok(false);
        }
        Ok(()) => tracing::debug!("renamed {from} to {to}"),
    }
    for old in context.pairs.view().at_or_below(from) {
        let (key, mut moved) = old?;
        // An object that is copied gets a new token, and a local inode a new change time.
        if key == *from && !pair.is_directory && (moved.target.id == 0 || moved.target.changed != 0) {
            let now = target.locate(to)?.stat().await?.filter(|now| now.len == len);
            moved.target = now.as_ref().map(Identity::of).unwrap_or_default();
        }
        if key == *from || pair.is_directory {
            context.pairs.set([to, &key[from.len()..]].concat(), Some(moved))?;
            context.pairs.set(key, None)?;
        }
    }
    Ok(true)
}
