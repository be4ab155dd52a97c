//! Knows which target entries `-delete` must leave, although they are not listed.

use std::collections::{HashMap, HashSet};

use store::Uri;

use crate::filter::Filter;
use crate::{JobError, JobSpec, Root, Selection, keys};

pub struct Guard {
    spared: HashSet<String>,
    filter: Filter,
    inclusion: Option<Filter>,
    selection: Selection,
    target: Uri,
    /// The source directories, by their keys.
    roots: HashMap<String, Vec<Uri>>,
}

impl Guard {
    /// `spared` holds the keys of sources that failed.
    pub fn new(spec: &JobSpec, mut spared: HashSet<String>) -> Result<Self, JobError> {
        let on_target = spec.spared.iter().filter(|uri| uri.is_on_same_store(&spec.target));
        let keys = on_target.filter_map(|uri| uri.path_below(&spec.target));
        spared.extend(keys.filter(|key| !key.is_empty()).map(str::to_owned));
        let mut roots: HashMap<_, Vec<_>> = HashMap::new();
        for Root { key, source, .. } in spec.roots.iter().filter(|root| root.status.is_directory) {
            roots.entry(key.clone()).or_default().push(source.clone());
        }
        let inclusion = spec.inclusion.clone().map(|pattern| Filter::new(&[pattern])).transpose()?;
        Ok(Guard {
            spared,
            filter: Filter::new(&spec.exclusions)?,
            inclusion,
            selection: spec.selection,
            target: spec.target.clone(),
            roots,
        })
    }

    /// Whether the job would not have taken such a file, had the source had it.
    pub fn leaves_out(&self, key: &str, len: u64, modified: i64) -> Result<bool, JobError> {
        let source = self.roots.get("").and_then(|roots| roots.first());
        let is_included = match self.inclusion.as_ref().zip(source) {
            Some((inclusion, source)) => inclusion.matches(&source.join(key).to_string())?,
            None => true,
        };
        Ok(!is_included || !self.selection.takes(len, modified))
    }

    /// An entry is excluded if a pattern matches its own URI, or the one that its source would have.
    pub fn spares(&self, key: &str) -> Result<bool, JobError> {
        for ancestor in keys::ancestry(key) {
            if self.spared.contains(ancestor) {
                return Ok(true);
            }
            for source in self.roots.get(ancestor).into_iter().flatten() {
                if self.filter.excludes(&source.join(&key[ancestor.len()..]))? {
                    return Ok(true);
                }
            }
        }
        self.filter.excludes(&self.target.join(key))
    }
}
