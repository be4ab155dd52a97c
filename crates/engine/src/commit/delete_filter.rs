//! Knows which target entries `-delete` must leave, although they are not listed.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use hadoop_io::CopyListingFileStatus;
use store::Uri;

use crate::listing::Roots;
use crate::model::filter::Filter;
use crate::model::{GlobFilter, JobError, JobSpec, Placement, clock, keys, names};

/// A job that only adds files takes no lock, so its temporary files count as in use for this long.
const TEMPORARY_FILE_LIFE_MS: i64 = 24 * clock::HOUR_MS;

pub struct DeleteFilter {
    spec: Arc<JobSpec>,
    protected: BTreeSet<String>,
    filter: Filter,
    inclusion: Option<Filter>,
    globs: GlobFilter,
    /// The keys of the sources that `--include` and `--exclude` leave out as a whole.
    unselected_roots: BTreeSet<String>,
    /// The source directories by their keys, if a pattern needs them.
    roots: HashMap<String, Vec<Uri>>,
    /// All that lies in the hidden path of an atomic job is the job's own.
    protects_nothing: bool,
    now: i64,
}

impl DeleteFilter {
    /// `protected` holds the keys of sources that failed.
    pub fn new(spec: &Arc<JobSpec>, all_roots: Roots, mut protected: BTreeSet<String>) -> Result<Self, JobError> {
        let on_target = spec.protected.iter().filter(|uri| uri.is_on_same_store(&spec.target));
        let keys = on_target.filter_map(|uri| uri.path_below(&spec.target));
        protected.extend(keys.filter(|key| !key.is_empty()).map(str::to_owned));
        let mut roots: HashMap<_, Vec<_>> = HashMap::new();
        let (globs, mut unselected_roots) = (spec.globs.compile()?, BTreeSet::new());
        let has_patterns = !spec.exclusions.is_empty() || spec.inclusion.is_some() || !spec.globs.is_empty();
        for root in all_roots.take_while(|_| has_patterns) {
            let root = root?;
            unselected_roots.extend((!globs.lists_root(&root)).then(|| root.key.clone()));
            if root.status.is_directory {
                roots.entry(root.key).or_default().push(root.source);
            }
        }
        Ok(DeleteFilter {
            spec: spec.clone(),
            protected,
            filter: Filter::new(&spec.exclusions)?,
            inclusion: spec.inclusion_filter()?,
            globs,
            unselected_roots,
            roots,
            protects_nothing: spec.copy.options.placement == Placement::Atomic,
            now: clock::now(),
        })
    }

    /// Whether `--srcPattern` or the time and size flags would leave out such a file, if the source had it.
    pub fn leaves_out(&self, key: &str, len: u64, modified: i64) -> Result<bool, JobError> {
        let source = self.roots.get("").and_then(|roots| roots.first());
        let is_included = match self.inclusion.as_ref().zip(source) {
            Some((inclusion, source)) => inclusion.matches(&source.join(key).to_string())?,
            None => true,
        };
        Ok(!(self.protects_nothing || is_included && self.spec.selection.takes(len, modified)))
    }

    /// Whether `--include` and `--exclude` leave the entry out, below any source that could have it.
    pub fn is_unselected(&self, key: &str, is_directory: bool) -> bool {
        let is_left_out_below = |top: &str| {
            let has_source = top.is_empty() || self.roots.contains_key(top);
            self.unselected_roots.contains(top) || has_source && !self.globs.selects(&key[top.len()..], is_directory)
        };
        !self.protects_nothing && !self.spec.globs.is_empty() && keys::ancestry(key).any(is_left_out_below)
    }

    /// Whether `--exclude` spares all that a directory may hold.
    pub fn is_excluded_tree(&self, key: &str) -> bool {
        let is_top = |top: &&str| top.is_empty() || self.roots.contains_key(*top);
        keys::ancestry(key).filter(is_top).any(|top| !self.globs.lists(&key[top.len()..], true))
    }

    /// Whether the entry is protected, or a filter matches its URI or the URI that its source would have.
    pub fn protects(&self, key: &str) -> Result<bool, JobError> {
        if self.protects_nothing {
            return Ok(false);
        }
        for ancestor in keys::ancestry(key) {
            if self.protected.contains(ancestor) {
                return Ok(true);
            }
            for source in self.roots.get(ancestor).into_iter().flatten() {
                if self.filter.excludes(&source.join(&key[ancestor.len()..]))? {
                    return Ok(true);
                }
            }
        }
        let uri = self.spec.target.join(key);
        Ok(self.spec.is_staging(&uri) || self.filter.excludes(&uri)?)
    }

    /// Whether another job may be working on the entry.
    pub fn may_be_in_use(&self, key: &str, status: &CopyListingFileStatus) -> bool {
        let name = keys::name(key);
        names::is_work_path(name)
            || self.spec.copy.is_live && !self.protects_nothing && names::is_uncommitted(name)
            || names::is_temporary(name)
                && self.now - names::last_used(name, status.modification_time) < TEMPORARY_FILE_LIFE_MS
    }

    /// If the entry at `key` has to stay: the key at or above it that then cannot be replaced, and the cause.
    pub fn blocked_by(&self, key: &str, replaced: &BTreeSet<String>) -> Option<(String, String)> {
        let old = keys::ancestry(key).find(|key| replaced.contains(*key))?;
        let (uri, kept) = (self.spec.target.join(old), self.spec.target.join(key));
        Some((old.into(), format!("cannot replace {uri}, since -delete must leave {kept} alone")))
    }
}
