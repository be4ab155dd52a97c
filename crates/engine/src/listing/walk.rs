//! Lists trees, many directories at once.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use futures::future::BoxFuture;
use futures::stream::{self, BoxStream, FuturesUnordered};
use futures::{FutureExt, StreamExt, TryStreamExt};
use store::{ErrorKind, Page, Stores, Uri};

use super::claims::ClaimCheck;
use super::pages::{Directory, Read, read_unclaimed};
use super::{Entry, Found, Listing, Roots};
use crate::model::filter::Filter;
use crate::model::{ClaimedDirectories, ClaimedDirectory, GlobFilter, JobError, JobSpec, Root, keys};

const ROOTS_PER_PAGE: usize = 1000;

/// A walk of trees. A directory comes before its contents, and the entries of one page stay together.
///
/// A source's `_SUCCESS` comes with the first page of its directory.
pub struct Walk {
    stores: Arc<dyn Stores>,
    filter: Filter,
    globs: Option<GlobFilter>,
    directories_at_once: usize,
    roots: Roots,
    /// Present if the trees are a job's sources.
    job: Option<Arc<JobSpec>>,
    /// The roots are paths below the job's one source, and are treated as its walk would treat them.
    are_parts: bool,
    /// Present if a planner may take directories out of the walk.
    claims: Option<ClaimedDirectories>,
    /// The key of the claimed directory, if this walk lists its contents for the planner.
    subtree: Option<String>,
    excluded: Arc<AtomicU64>,
    pruned_keys: HashSet<String>,
    /// A stack, since going depth first keeps it short.
    waiting: Vec<Directory>,
    running: FuturesUnordered<BoxFuture<'static, (Directory, store::Result<Read>)>>,
    /// The listings that came with an ancestor's page, by URI.
    read_ahead: HashMap<String, Page>,
}

impl Walk {
    /// Lists all that is below a directory. What vanishes meanwhile is skipped.
    pub fn below(stores: Arc<dyn Stores>, directory: Uri, directories_at_once: usize) -> Self {
        Walk::of_trees(stores, Box::new(std::iter::once(Ok(Root::contents_of(directory)))), directories_at_once)
    }

    pub fn of_trees(stores: Arc<dyn Stores>, roots: Roots, directories_at_once: usize) -> Self {
        Walk {
            stores,
            filter: Filter::default(),
            globs: None,
            directories_at_once,
            roots,
            job: None,
            are_parts: false,
            claims: None,
            subtree: None,
            excluded: Arc::default(),
            pruned_keys: HashSet::new(),
            waiting: Vec::new(),
            running: FuturesUnordered::new(),
            read_ahead: HashMap::new(),
        }
    }

    /// Lists a job's sources, without what its filters exclude and without rdistcp's own files.
    pub fn of_sources(stores: Arc<dyn Stores>, spec: &Arc<JobSpec>, roots: Roots) -> Result<Self, JobError> {
        let walk = Walk::of_trees(stores, roots, spec.copy.tuning.directories_at_once);
        let globs = (!spec.globs.is_empty()).then(|| spec.globs.compile()).transpose()?;
        Ok(Walk { filter: Filter::new(&spec.exclusions)?, globs, job: Some(spec.clone()), ..walk })
    }

    /// Lists some trees below a job's one source.
    pub fn of_parts(stores: Arc<dyn Stores>, spec: &Arc<JobSpec>, parts: Roots) -> Result<Self, JobError> {
        Ok(Walk { are_parts: true, ..Walk::of_sources(stores, spec, parts)? })
    }

    /// Lists a claimed directory. Directories that vanish below it are no failure.
    pub fn of_subtree(
        stores: Arc<dyn Stores>,
        spec: &Arc<JobSpec>,
        top: ClaimedDirectory,
        filter: Filter,
        globs: GlobFilter,
    ) -> Self {
        let ClaimedDirectory { key, source, glob_start } = top;
        let waiting = vec![Directory { key: key.clone(), source, cursor: None, is_root: true, glob_start }];
        let walk = Walk::of_trees(stores, Box::new(std::iter::empty()), spec.copy.tuning.directories_at_once);
        Walk {
            subtree: Some(key),
            waiting,
            filter,
            globs: (!spec.globs.is_empty()).then_some(globs),
            job: Some(spec.clone()),
            ..walk
        }
    }

    pub fn claiming(self, claims: Option<&ClaimedDirectories>) -> Self {
        Walk { claims: claims.cloned(), ..self }
    }

    pub fn filtered(self, filter: Filter) -> Self {
        Walk { filter, ..self }
    }

    /// Leaves out these keys and all below them, unless they are roots.
    pub fn without(self, pruned_keys: HashSet<String>) -> Self {
        Walk { pruned_keys, ..self }
    }

    /// A live count of the paths that the filters leave out.
    pub fn excluded(&self) -> Arc<AtomicU64> {
        self.excluded.clone()
    }

    /// The entries one at a time, for callers that gain nothing from pages.
    pub fn entries(self) -> BoxStream<'static, Result<Found, JobError>> {
        Box::new(self).pages().map_ok(|page| stream::iter(page).map(Ok)).try_flatten().boxed()
    }

    async fn next_page(&mut self) -> Result<Option<Vec<Found>>, JobError> {
        self.start_reads()?;
        let mut found = Vec::new();
        match self.running.next().await {
            Some((directory, Ok(Read::Page(page)))) => self.visit_page(directory, page, &mut found)?,
            Some((_, Ok(Read::Claimed(claimed)))) => {
                let below = format!("{}/", claimed.source);
                self.read_ahead.retain(|path, _| !path.starts_with(&below));
                self.claims.iter().for_each(|claims| claims.add(claimed.clone()));
            }
            Some((directory, Err(error))) => found.extend(self.unlisted(directory, error)?),
            None => {
                let roots: Vec<Root> = self.roots.by_ref().take(ROOTS_PER_PAGE).collect::<Result<_, _>>()?;
                if roots.is_empty() {
                    return Ok(None);
                }
                roots.into_iter().try_for_each(|root| self.visit_root(root, &mut found))?;
            }
        }
        Ok(Some(found))
    }

    fn start_reads(&mut self) -> Result<(), JobError> {
        while self.running.len() < self.directories_at_once
            && let Some(directory) = self.waiting.pop()
        {
            let may_be_known = directory.cursor.is_none() && !self.read_ahead.is_empty();
            let known = may_be_known.then(|| self.read_ahead.remove(&directory.source.to_string())).flatten();
            self.running.push(match (known, self.claim_check_for(&directory)?) {
                (Some(page), None) => std::future::ready((directory, Ok(Read::Page(page)))).boxed(),
                (known, check) => {
                    read_unclaimed(self.stores.clone(), self.job.clone(), directory, known, check).boxed()
                }
            });
        }
        Ok(())
    }

    /// What to report of a directory that could not be listed.
    fn unlisted(&self, directory: Directory, error: store::Error) -> Result<Option<Found>, JobError> {
        let Directory { key, source, is_root, .. } = directory;
        if error.is_missing() && self.job.is_none() {
            return Ok(None);
        }
        if error.is_missing() && self.may_vanish(is_root) {
            return Ok(Some(Found::Vanished { key, source }));
        }
        if is_root || error.kind == ErrorKind::Unreachable {
            return Err(error.into());
        }
        // It may have moved to a place that was listed already, so its copy must stay.
        let cause = match error.is_missing() {
            true => format!("cannot list {source}: it is gone since its parent was listed"),
            false => error.message,
        };
        let is_excluded = self.filter.excludes(&source)? || self.filter.excludes(&source.join(&keys::any_child("")))?;
        Ok(Some(Found::Unreadable { key, source, cause, is_excluded }))
    }

    fn visit_root(&mut self, root: Root, found: &mut Vec<Found>) -> Result<(), JobError> {
        let is_root = !self.are_parts;
        let glob_start = self.job.as_ref().filter(|_| is_root).map_or(0, |job| job.glob_start(&root));
        // A root from `--srcPrefixesFile` lies below the source, so its path is tested, and not just its
        // name.
        let is_taken = |globs: &GlobFilter| match &root.key[glob_start..] {
            "" => globs.lists_root(&root),
            path => globs.lists(path, root.status.is_directory),
        };
        if !self.passes(is_taken) {
            return Ok(());
        }
        let Root { source, status, key, is_listed } = root;
        self.visit(Entry { key, source, status }, (is_root, glob_start), is_listed, found)
    }

    fn may_vanish(&self, is_root: bool) -> bool {
        match &self.subtree {
            Some(_) => !is_root,
            None => self.job.as_ref().is_some_and(|job| job.copy.is_live && (!is_root || job.root_count > 1)),
        }
    }

    /// `None` without a planner, or if `-filters` excludes all that the directory holds.
    fn claim_check_for(
        &self,
        Directory { source, glob_start, .. }: &Directory,
    ) -> Result<Option<ClaimCheck>, JobError> {
        let Some(ClaimedDirectories { finder, .. }) = self.claims else { return Ok(None) };
        let shortest_key = self.subtree.as_ref().map_or(*glob_start, |top| top.len() + 1);
        Ok((!self.filter.excludes(&source.join(&keys::any_child("")))?).then_some(ClaimCheck { finder, shortest_key }))
    }

    fn visit_page(&mut self, directory: Directory, page: Page, found: &mut Vec<Found>) -> Result<(), JobError> {
        let key_of = |name: &str| [&directory.key, "/", name].concat();
        self.read_ahead.extend(page.subtrees);
        for (name, cause) in &page.unusable {
            let text = format!("{}/{name}", directory.source.to_string().trim_end_matches('/'));
            found.push(Found::Unreadable {
                key: key_of(name),
                source: Uri { path: store::join_path(&directory.source.path, name), ..directory.source.clone() },
                cause: format!("cannot copy {text}: {cause}"),
                is_excluded: self.filter.matches(&text)?
                    || !self.passes(|globs| globs.lists(&key_of(name)[directory.glob_start..], true)),
            });
        }
        // The next page waits below this page's subdirectories, so that only one page of them is on the stack.
        let below = self.waiting.len();
        found.reserve(page.entries.len());
        for (name, status) in page.entries {
            let entry = Entry { key: key_of(&name), source: directory.source.join(&name), status };
            let is_passed_over = |job: &Arc<JobSpec>| {
                job.passes_over(&name) || entry.status.is_directory && job.is_staging(&entry.source)
            };
            if !self.job.as_ref().is_some_and(is_passed_over)
                && !self.pruned_keys.contains(&entry.key)
                && self.passes(|globs| globs.lists(&entry.key[directory.glob_start..], entry.status.is_directory))
            {
                self.visit(entry, (false, directory.glob_start), true, found)?;
            }
        }
        if page.cursor.is_some() {
            self.waiting.insert(below, Directory { cursor: page.cursor, ..directory });
        }
        Ok(())
    }

    /// Applies a test of `--include` and `--exclude`, and counts the path if it fails.
    fn passes(&self, test: impl FnOnce(&GlobFilter) -> bool) -> bool {
        let passes = self.globs.as_ref().is_none_or(test);
        self.excluded.fetch_add(u64::from(!passes), Relaxed);
        passes
    }

    /// A directory that `-filters` excludes is still walked: each path is tested by itself.
    fn visit(
        &mut self,
        entry: Entry,
        (is_root, glob_start): (bool, usize),
        is_listed: bool,
        found: &mut Vec<Found>,
    ) -> Result<(), JobError> {
        if entry.status.is_directory {
            self.waiting.push(Directory {
                key: entry.key.clone(),
                source: entry.source.clone(),
                cursor: None,
                is_root,
                glob_start,
            });
        }
        if is_listed && self.filter.excludes(&entry.source)? {
            self.excluded.fetch_add(1, Relaxed);
        } else if is_listed {
            found.push(Found::Entry(entry));
        }
        Ok(())
    }
}

impl Listing for Walk {
    fn pages(self: Box<Self>) -> BoxStream<'static, Result<Vec<Found>, JobError>> {
        stream::try_unfold(self, |mut walk| async { Ok(walk.next_page().await?.map(|page| (page, walk))) }).boxed()
    }
}
