//! `--state`: the pairs that were proved equal. They lie in sorted local files, and only the latest in memory.
//!
//! It is only a cache. A pair counts for as long as both files have the identities in it, so an old one does no harm.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use store::Stores;
use tempfile::NamedTempFile;

use super::pair_file::{Line, PairFile};
use crate::model::files::{download, export};
use crate::model::keys::{self, TreeKey, TreeMap};
use crate::model::{CachedPair, JobError, StateSpec, blocking};

const FILE_NAME: &str = "pairs";
/// The file's first line has this, the version, and what stands for the job's flags.
const MAGIC: &str = "rdistcp-state";
const VERSION: u32 = 1;
const MAX_RECENT: usize = 20_000;

type Lines = Box<dyn Iterator<Item = io::Result<Line>> + Send>;

pub struct PairCache {
    scratch: PathBuf,
    inner: Mutex<Inner>,
}

#[derive(Default)]
struct Inner {
    view: PairView,
    /// Takes the recent pairs whenever they are too many.
    spill: Option<Arc<File>>,
    is_saved: bool,
}

/// The cache at one moment.
#[derive(Clone, Default)]
pub struct PairView {
    /// The oldest first.
    files: Vec<Arc<PairFile>>,
    recent: Arc<TreeMap<Option<CachedPair>>>,
}

impl PairCache {
    pub fn new(scratch: &Path) -> Self {
        PairCache { scratch: scratch.into(), inner: Mutex::default() }
    }

    /// The error says why everything has to be compared.
    pub async fn load(&self, stores: &dyn Stores, StateSpec { directory, flags }: &StateSpec) -> Result<(), String> {
        let fetch = async {
            let mut file = tempfile::tempfile_in(&self.scratch)?;
            download(&stores.locate(&directory.join(FILE_NAME))?, 0, &mut file).await.map(|()| file)
        };
        let (file, flags) = match fetch.await {
            Ok(file) => (file, flags.clone()),
            Err(error) if error.is_missing() => return Err(format!("There is no state in {directory}")),
            Err(error) => return Err(format!("The state cannot be used ({error})")),
        };
        let loaded = blocking(move || check(file, &flags).map_err(JobError::failed)).await;
        let loaded = loaded.map_err(|flaw| format!("The state in {directory} {flaw}"))?;
        let mut inner = self.inner.lock().unwrap();
        (inner.view.files, inner.is_saved) = (vec![loaded.into()], true);
        Ok(())
    }

    pub fn view(&self) -> PairView {
        self.inner.lock().unwrap().view.clone()
    }

    /// `None` forgets the key.
    pub fn set(&self, key: String, pair: Option<CachedPair>) -> io::Result<()> {
        let mut inner = self.inner.lock().unwrap();
        inner.is_saved = false;
        Arc::make_mut(&mut inner.view.recent).insert(TreeKey(key), pair);
        if inner.view.recent.len() >= MAX_RECENT { inner.spill(&self.scratch) } else { Ok(()) }
    }

    pub fn add_all(&self, proved: Vec<(String, CachedPair)>) -> io::Result<()> {
        proved.into_iter().try_for_each(|(key, pair)| self.set(key, Some(pair)))
    }

    /// Does nothing if nothing has changed. Two saves must not run at once.
    pub async fn save(&self, stores: &dyn Stores, StateSpec { directory, flags }: &StateSpec) -> Result<(), JobError> {
        let view = {
            let mut inner = self.inner.lock().unwrap();
            if inner.is_saved {
                return Ok(());
            }
            inner.spill(&self.scratch)?;
            inner.spill = None;
            inner.view.clone()
        };
        let (mut whole, merged_count) = (NamedTempFile::new_in(&self.scratch)?, view.files.len());
        writeln!(whole, "{MAGIC} {VERSION} {flags}")?;
        let file = Arc::new(whole.reopen()?);
        let lines = view.at_or_below("").map(|pair| pair.map(|(key, pair)| Line { key, pair: Some(pair) }));
        let merged = Arc::new(blocking(move || Ok(PairFile::write(file, lines)?)).await?);
        self.inner.lock().unwrap().view.files.splice(..merged_count, [merged]);
        super::make_state_directory(&stores.locate(directory)?).await?;
        export(stores, whole.path(), &directory.join(FILE_NAME)).await?;
        let mut inner = self.inner.lock().unwrap();
        inner.is_saved = inner.view.files.len() == 1 && inner.view.recent.is_empty();
        Ok(())
    }
}

/// Opens a file of pairs. The error completes the sentence "The state in ...".
fn check(mut file: File, flags: &str) -> Result<PairFile, String> {
    let (mut line, damaged) = (String::new(), |cause: io::Error| format!("is damaged ({cause})"));
    file.rewind().and_then(|()| BufReader::new((&file).take(200)).read_line(&mut line)).map_err(damaged)?;
    match line.trim_end().split(' ').collect::<Vec<_>>()[..] {
        [MAGIC, version, ..] if version.parse().is_ok_and(|version: u32| version > VERSION) => {
            Err(format!("has the format of a later release, version {version}"))
        }
        [MAGIC, "1", theirs] if theirs != flags => Err("is from a job with other paths or flags".into()),
        [MAGIC, "1", _] => PairFile::open(file, line.len() as u64).map_err(damaged),
        _ => Err(damaged(io::Error::other("its first line is not that of a state"))),
    }
}

impl Inner {
    fn spill(&mut self, scratch: &Path) -> io::Result<()> {
        if self.view.recent.is_empty() {
            return Ok(());
        }
        let file = match &self.spill {
            Some(file) => file.clone(),
            None => self.spill.insert(tempfile::tempfile_in(scratch)?.into()).clone(),
        };
        let lines = self.view.recent.iter().map(|(key, pair)| Ok(Line { key: key.0.clone(), pair: pair.clone() }));
        self.view.files.push(PairFile::write(file, lines)?.into());
        self.view.recent = Arc::default();
        Ok(())
    }
}

impl PairView {
    /// How many files it had when it was last loaded or saved.
    pub fn file_count(&self) -> u64 {
        self.files.first().map_or(0, |oldest| oldest.files)
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && self.recent.is_empty()
    }

    /// In tree order.
    pub fn at_or_below(&self, top: &str) -> impl Iterator<Item = io::Result<(String, CachedPair)>> + Send + use<> {
        let of_file = |file: &Arc<PairFile>| -> Lines {
            let (lines, top) = (file.clone().lines_from(top.into()), top.to_owned());
            Box::new(lines.take_while(move |line| !matches!(line, Ok(line) if !keys::is_at_or_below(&line.key, &top))))
        };
        let recent =
            keys::at_or_below(&self.recent, top).map(|(key, pair)| Ok(Line { key: key.into(), pair: pair.clone() }));
        let mut sources: Vec<Lines> = vec![Box::new(Vec::from_iter(recent).into_iter())];
        sources.extend(self.files.iter().rev().map(of_file));
        let mut merge = Merge {
            unread: (0..sources.len()).collect(),
            pairs: vec![None; sources.len()],
            sources,
            heads: BinaryHeap::new(),
        };
        std::iter::from_fn(move || merge.next().transpose())
    }

    pub fn lookup(&self) -> Lookup<'_> {
        Lookup { view: self, blocks: vec![None; self.files.len()] }
    }
}

struct Merge {
    /// The newest first.
    sources: Vec<Lines>,
    /// The next key of each source, and its pair.
    heads: BinaryHeap<Reverse<(TreeKey, usize)>>,
    pairs: Vec<Option<CachedPair>>,
    /// The sources whose heads have been taken.
    unread: Vec<usize>,
}

impl Merge {
    fn next(&mut self) -> io::Result<Option<(String, CachedPair)>> {
        loop {
            for source in self.unread.drain(..) {
                if let Some(Line { key, pair }) = self.sources[source].next().transpose()? {
                    self.heads.push(Reverse((TreeKey(key), source)));
                    self.pairs[source] = pair;
                }
            }
            let Some(Reverse((key, newest))) = self.heads.pop() else { return Ok(None) };
            self.unread.push(newest);
            while self.heads.peek().is_some_and(|Reverse((next, _))| *next == key) {
                self.unread.extend(self.heads.pop().map(|Reverse((_, older))| older));
            }
            if let Some(pair) = self.pairs[newest].take() {
                return Ok(Some((key.0, pair)));
            }
        }
    }
}

/// Finds single keys. It is quick for neighbours.
pub struct Lookup<'a> {
    view: &'a PairView,
    /// The block of each file that was read last.
    blocks: Vec<Option<(usize, Vec<Line>)>>,
}

impl Lookup<'_> {
    pub fn get(&mut self, key: &str) -> io::Result<Option<CachedPair>> {
        if let Some(recent) = self.view.recent.get(&key.into()) {
            return Ok(recent.clone());
        }
        for (file, block) in self.view.files.iter().zip(&mut self.blocks).rev() {
            let index = file.block_of(key);
            let (_, lines) = match block.take().filter(|(read, _)| *read == index) {
                Some(read) => block.insert(read),
                None => block.insert((index, file.block(index)?)),
            };
            if let Ok(place) = lines.binary_search_by(|line| keys::tree_order(&line.key, key)) {
                return Ok(lines[place].pair.clone());
            }
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn the_cache_holds_what_a_map_would() {
        let (scratch, mut rng) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(1));
        let (cache, mut map) = (PairCache::new(scratch.path()), BTreeMap::new());
        for id in 0..4 * MAX_RECENT as u64 {
            let key = format!("/{}{}/{}", rng.u8(..9), ["", "-", ".x"][rng.usize(..3)], rng.u32(..2000));
            let pair = (rng.u8(..4) > 0).then(|| CachedPair::of_directory(id));
            cache.set(key.clone(), pair.clone()).unwrap();
            map.insert(TreeKey(key), pair);
        }
        let view = cache.view();
        assert!(view.files.len() > 1);
        for top in ["", "/3", "/3-", "/8.x/7", "/none"] {
            let wanted = keys::at_or_below(&map, top).filter_map(|(key, pair)| Some((key.to_owned(), pair.clone()?)));
            assert!(view.at_or_below(top).map(Result::unwrap).eq(wanted), "{top}");
        }
        let mut lookup = view.lookup();
        assert!(map.iter().all(|(key, pair)| lookup.get(&key.0).unwrap() == *pair));
    }

    #[test]
    fn no_damage_goes_unnoticed() {
        let mut file = tempfile::tempfile().unwrap();
        writeln!(file, "{MAGIC} {VERSION} flags").unwrap();
        let lines = (0..130).map(|id| Ok(Line { key: format!("/{id:03}"), pair: Some(CachedPair::of_directory(id)) }));
        PairFile::write(file.try_clone().unwrap().into(), lines).unwrap();
        let mut whole = Vec::new();
        file.rewind().and_then(|()| file.read_to_end(&mut whole)).unwrap();
        let opens = |bytes: &[u8]| {
            let mut file = tempfile::tempfile().unwrap();
            file.write_all(bytes).unwrap();
            check(file, "flags").is_ok()
        };
        assert!(opens(&whole));
        for place in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[place] ^= 0x40;
            assert!(!opens(&flipped) && !opens(&whole[..place]), "byte {place}");
        }
    }

    #[test]
    fn version_1_opens() {
        let file = File::open(concat!(env!("CARGO_MANIFEST_DIR"), "/../../integration-tests/fixtures/state-1/pairs"));
        let file = check(file.unwrap(), "ff26563ac4fec46d173ab9b40ce28faa").unwrap();
        let view = PairView { files: vec![file.into()], ..PairView::default() };
        let keys = Vec::from_iter(view.at_or_below("").map(|pair| pair.unwrap().0));
        assert_eq!(keys, ["/d", "/d/g", "/e", "/f", "/h"]);
        let CachedPair { source, target, is_directory, .. } = view.lookup().get("/f").unwrap().unwrap();
        assert_eq!((source.id, source.len, is_directory), (17553, 4, false));
        assert_eq!(target.token, "5bbf5a52328e7439ae6e719dfe712200");
    }
}
