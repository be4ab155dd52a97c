//! Lists trees, many directories at once.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use futures::future::BoxFuture;
use futures::stream::{self, BoxStream, FuturesUnordered};
use futures::{FutureExt, StreamExt, TryStreamExt};
use store::{ErrorKind, ListOptions, Location, Page, Stores, Uri};

use super::claims::Asker;
use super::{Entry, Found, Listing, Roots};
use crate::model::filter::Filter;
use crate::model::markers::SUCCESS_MARKER;
use crate::model::names::{is_lock, is_temporary, is_uncommitted, is_work_path};
use crate::model::{Claimed, Claims, GlobFilter, JobError, JobSpec, Root, keys, with_retries};

const ROOTS_PER_PAGE: usize = 1000;

/// A directory comes before its contents, and the entries of one page of a directory stay together.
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
    claims: Option<Claims>,
    /// The key of the claimed directory whose contents these are.
    subtree: Option<String>,
    excluded: Arc<AtomicU64>,
    pruned_keys: HashSet<String>,
    /// A stack: going deep first keeps it short.
    waiting: Vec<Directory>,
    running: FuturesUnordered<BoxFuture<'static, (Directory, store::Result<Read>)>>,
    /// Directories that came with an ancestor's page.
    read_ahead: HashMap<String, Page>,
}

enum Read {
    Page(Page),
    Claimed(Claimed),
}

struct Directory {
    key: String,
    source: Uri,
    cursor: Option<String>,
    is_root: bool,
    /// See [`JobSpec::glob_start`].
    glob_start: usize,
}

impl Walk {
    /// All that is below a directory. What vanishes meanwhile is passed over.
    pub fn below(stores: Arc<dyn Stores>, directory: Uri, directories_at_once: usize) -> Self {
        Walk::of_trees(stores, Box::new(std::iter::once(Ok(Root::contents_of(directory)))), directories_at_once)
    }

    pub fn of_trees(stores: Arc<dyn Stores>, roots: Roots, directories_at_once: usize) -> Self {
        let (filter, globs, job, excluded, pruned_keys, waiting, running, read_ahead) = Default::default();
        Walk {
            stores,
            filter,
            globs,
            directories_at_once,
            roots,
            job,
            are_parts: false,
            claims: None,
            subtree: None,
            excluded,
            pruned_keys,
            waiting,
            running,
            read_ahead,
        }
    }

    /// A job's sources, without what its filters exclude and without the files by which jobs are run.
    pub fn of_sources(stores: Arc<dyn Stores>, spec: &Arc<JobSpec>, roots: Roots) -> Result<Self, JobError> {
        let walk = Walk::of_trees(stores, roots, spec.copy.tuning.directories_at_once);
        let globs = (!spec.globs.is_empty()).then(|| spec.globs.compile()).transpose()?;
        Ok(Walk { filter: Filter::new(&spec.exclusions)?, globs, job: Some(spec.clone()), ..walk })
    }

    /// Some trees below a job's one source.
    pub fn of_parts(stores: Arc<dyn Stores>, spec: &Arc<JobSpec>, parts: Roots) -> Result<Self, JobError> {
        Ok(Walk { are_parts: true, ..Walk::of_sources(stores, spec, parts)? })
    }

    /// What vanishes below a claimed directory is no failure.
    pub fn of_subtree(
        stores: Arc<dyn Stores>,
        spec: &Arc<JobSpec>,
        top: Claimed,
        filter: Filter,
        globs: GlobFilter,
    ) -> Self {
        let Claimed { key, source, glob_start } = top;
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

    pub fn claiming(self, claims: Option<&Claims>) -> Self {
        Walk { claims: claims.cloned(), ..self }
    }

    pub fn filtered(self, filter: Filter) -> Self {
        Walk { filter, ..self }
    }

    /// Leaves out these keys and all below them, unless they are roots.
    pub fn without(self, pruned_keys: HashSet<String>) -> Self {
        Walk { pruned_keys, ..self }
    }

    /// Counts the paths that the filter leaves out.
    pub fn excluded(&self) -> Arc<AtomicU64> {
        self.excluded.clone()
    }

    /// One at a time, for callers that gain nothing from pages.
    pub fn entries(self) -> BoxStream<'static, Result<Found, JobError>> {
        Box::new(self).pages().map_ok(|page| stream::iter(page).map(Ok)).try_flatten().boxed()
    }

    async fn next_page(&mut self) -> Result<Option<Vec<Found>>, JobError> {
        while self.running.len() < self.directories_at_once
            && let Some(directory) = self.waiting.pop()
        {
            let may_be_known = directory.cursor.is_none() && !self.read_ahead.is_empty();
            let known = may_be_known.then(|| self.read_ahead.remove(&directory.source.to_string())).flatten();
            self.running.push(match (known, self.asker_for(&directory)?) {
                (Some(page), None) => std::future::ready((directory, Ok(Read::Page(page)))).boxed(),
                (known, asker) => {
                    read_unclaimed(self.stores.clone(), self.job.clone(), directory, known, asker).boxed()
                }
            });
        }
        let mut found = Vec::new();
        match self.running.next().await {
            Some((directory, Ok(Read::Page(page)))) => self.visit_page(directory, page, &mut found)?,
            Some((_, Ok(Read::Claimed(claimed)))) => {
                let below = format!("{}/", claimed.source);
                self.read_ahead.retain(|path, _| !path.starts_with(&below));
                self.claims.iter().for_each(|claims| claims.add(claimed.clone()));
            }
            Some((_, Err(error))) if error.is_missing() && self.job.is_none() => {}
            Some((Directory { key, source, is_root, .. }, Err(error)))
                if error.is_missing() && self.may_vanish(is_root) =>
            {
                found.push(Found::Vanished { key, source });
            }
            Some((Directory { key, source, is_root, .. }, Err(error))) => {
                if is_root || error.kind == ErrorKind::Unreachable {
                    return Err(error.into());
                }
                // It may have moved to a place that was listed already, so its copy must stay.
                let cause = match error.is_missing() {
                    true => format!("cannot list {source}: it is gone since its parent was listed"),
                    false => error.message,
                };
                let is_excluded =
                    self.filter.excludes(&source)? || self.filter.excludes(&source.join(&keys::any_child("")))?;
                found.push(Found::Unreadable { key, source, cause, is_excluded });
            }
            None => {
                let roots: Vec<Root> = self.roots.by_ref().take(ROOTS_PER_PAGE).collect::<Result<_, _>>()?;
                if roots.is_empty() {
                    return Ok(None);
                }
                for root in roots {
                    let is_root = !self.are_parts;
                    let glob_start = self.job.as_ref().filter(|_| is_root).map_or(0, |job| job.glob_start(&root));
                    // One of `--srcPrefixesFile` lies below the source, and has a path of its own.
                    let is_taken = |globs: &GlobFilter| match &root.key[glob_start..] {
                        "" => globs.lists_root(&root),
                        path => globs.lists(path, root.status.is_directory),
                    };
                    if self.passes(is_taken) {
                        let Root { source, status, key, is_listed } = root;
                        self.visit(Entry { key, source, status }, (is_root, glob_start), is_listed, &mut found)?;
                    }
                }
            }
        }
        Ok(Some(found))
    }

    fn may_vanish(&self, is_root: bool) -> bool {
        match &self.subtree {
            Some(_) => !is_root,
            None => self.job.as_ref().is_some_and(|job| job.copy.is_live && (!is_root || job.root_count > 1)),
        }
    }

    /// Nothing claims a directory whose whole contents `-filters` excludes.
    fn asker_for(&self, Directory { source, glob_start, .. }: &Directory) -> Result<Option<Asker>, JobError> {
        let Some(Claims { finder, .. }) = self.claims else { return Ok(None) };
        let shortest_key = self.subtree.as_ref().map_or(*glob_start, |top| top.len() + 1);
        Ok((!self.filter.excludes(&source.join(&keys::any_child("")))?).then_some(Asker { finder, shortest_key }))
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
        // Below the subdirectories, so that only one page of them waits at a time.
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

    /// Counts what `--include` and `--exclude` leave out.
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

impl JobSpec {
    /// Whether no source of this name is copied: it belongs to a job that is at work.
    pub(crate) fn passes_over(&self, name: &str) -> bool {
        is_lock(name) || is_temporary(name) || is_work_path(name) || self.copy.is_live && is_uncommitted(name)
    }
}

/// A marker has to be known before the files that it vouches for are copied, and be older than their listing.
async fn page_of_source(directory: &Location, options: ListOptions<'_>) -> store::Result<Page> {
    let mut page = directory.list(options).await?;
    let is_marker = |(name, status): &(String, store::Status)| name == SUCCESS_MARKER && !status.is_directory;
    if options.cursor.is_some() {
        page.entries.retain(|entry| !is_marker(entry));
    } else if page.cursor.is_some()
        && !page.entries.iter().any(is_marker)
        && let Some(marker) = directory.join(SUCCESS_MARKER).stat().await?.filter(|status| !status.is_directory)
    {
        page = directory.list(options).await?;
        page.entries.retain(|entry| !is_marker(entry));
        page.entries.push((SUCCESS_MARKER.into(), marker));
    }
    Ok(page)
}

async fn is_directory(location: &Location) -> store::Result<bool> {
    Ok(location.stat().await?.is_some_and(|status| status.is_directory))
}

async fn read_unclaimed(
    stores: Arc<dyn Stores>,
    job: Option<Arc<JobSpec>>,
    directory: Directory,
    known: Option<Page>,
    asker: Option<Asker>,
) -> (Directory, store::Result<Read>) {
    let page = async {
        let page = match known {
            Some(page) => page,
            None => read_page(&*stores, job, &directory).await?,
        };
        let Some(asker) = asker else { return Ok(Read::Page(page)) };
        let Directory { key, source, cursor, glob_start, .. } = &directory;
        let own = Claimed { key: key.clone(), source: source.clone(), glob_start: *glob_start };
        Ok(asker.claim(&*stores, own, &page, cursor.is_none()).await?.map_or(Read::Page(page), Read::Claimed))
    };
    let page = page.await;
    (directory, page)
}

/// The page's subtrees come back under their URIs as the walk names them, which behind a mount are not the store's.
async fn read_page(stores: &dyn Stores, job: Option<Arc<JobSpec>>, directory: &Directory) -> store::Result<Page> {
    // A file that is opened for an append keeps its length and time, and would pass for the one in the state.
    let open_files = job.as_ref().is_some_and(|job| job.copy.is_live && job.state.is_some());
    with_retries(|| async {
        let location = stores.locate(&directory.source)?;
        let options =
            ListOptions { cursor: directory.cursor.as_deref(), subtrees: true, open_files, ..Default::default() };
        let mut page = match &job {
            Some(job) => match page_of_source(&location, options).await {
                // That it has vanished is no failure, and so needs a second look.
                Err(error)
                    if error.is_missing()
                        && (job.copy.is_live || job.planner.is_some())
                        && is_directory(&location).await? =>
                {
                    page_of_source(&location, options).await?
                }
                page => page?,
            },
            None => location.list(options).await?,
        };
        for (path, _) in &mut page.subtrees {
            let below = path.strip_prefix(location.path().trim_end_matches('/')).unwrap_or(path);
            *path = directory.source.join(below).to_string();
        }
        Ok(page)
    })
    .await
}
