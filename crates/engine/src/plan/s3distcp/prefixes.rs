//! `--srcPrefixesFile`: the parts of the source that are listed.

use store::{ListOptions, Stores, Uri};

use crate::model::filter::{self, Filter};
use crate::model::{Fault, JobError, Root, keys};
use crate::plan::inputs::{MAX_LIST_BYTES, check_pattern, parse_lines};

enum Line {
    Prefix(Prefix),
    /// Jindo DistCp 4 has regular expressions in this file.
    Pattern(String),
}

struct Prefix {
    key: String,
    /// It may end within a name, as on an object store without a slash at the end.
    is_raw: bool,
}

#[derive(Default)]
pub struct Prefixes {
    prefixes: Vec<Prefix>,
    patterns: Option<Filter>,
}

impl Prefixes {
    pub async fn read(stores: &dyn Stores, file: &str, source: &Uri, working_dir: &Uri) -> Result<Self, JobError> {
        let has_raw_prefixes = stores.locate(source)?.is_object();
        let parse = |line: &str| {
            store::refuse_signed_url(line).map_err(|error| error.message)?;
            if line.contains(['*', '\\', '[', '(']) {
                return check_pattern(line).map(|()| Line::Pattern(filter::with_optional_scheme(line)));
            }
            let uri = Uri::resolve(line, working_dir).map_err(|error| error.message)?;
            let key = uri.path_below(source).filter(|_| uri.is_on_same_store(source));
            let key = key.ok_or_else(|| format!("{uri} does not start with --src, {source}"))?;
            let is_raw = has_raw_prefixes && !line.ends_with('/') && !key.is_empty();
            Ok(Line::Prefix(Prefix { key: key.into(), is_raw }))
        };
        let read = async {
            let file = stores.locate(&Uri::resolve(file, working_dir)?)?;
            parse_lines(&file.read_all(MAX_LIST_BYTES).await?, &file.to_string(), parse)
        };
        let (mut prefixes, mut patterns) = (Vec::new(), Vec::new());
        for line in read.await.map_err(bad_file)? {
            match line {
                Line::Prefix(prefix) => prefixes.push(prefix),
                Line::Pattern(pattern) => patterns.push(pattern),
            }
        }
        Ok(Prefixes { prefixes, patterns: (!patterns.is_empty()).then(|| Filter::new(&patterns)).transpose()? })
    }

    pub fn is_empty(&self) -> bool {
        self.prefixes.is_empty() && self.patterns.is_none()
    }

    /// Whether a file below [`Prefixes::roots`] is taken.
    pub fn admit(&self, key: &str, source: &str) -> Result<bool, JobError> {
        let Some(patterns) = &self.patterns else { return Ok(true) };
        let starts =
            |prefix: &Prefix| keys::is_at_or_below(key, &prefix.key) || prefix.is_raw && key.starts_with(&prefix.key);
        Ok(self.prefixes.iter().any(starts) || patterns.matches(source)?)
    }

    /// No root lies within another.
    pub async fn roots(&self, stores: &dyn Stores, whole: &Root) -> Result<Vec<Root>, JobError> {
        if self.patterns.is_some()
            || self.prefixes.is_empty()
            || self.prefixes.iter().any(|prefix| prefix.key.is_empty())
        {
            return Ok(vec![whole.clone()]);
        }
        let mut roots = Vec::new();
        for prefix in &self.prefixes {
            roots.extend(prefix.roots(stores, &whole.source).await?);
        }
        roots.sort_by(|a, b| keys::tree_order(&a.key, &b.key).then(a.status.is_directory.cmp(&b.status.is_directory)));
        roots.dedup_by(|later, kept| match kept.status.is_directory {
            true => keys::is_at_or_below(&later.key, &kept.key),
            false => later.key == kept.key && !later.status.is_directory,
        });
        Ok(roots)
    }
}

impl Prefix {
    async fn roots(&self, stores: &dyn Stores, source: &Uri) -> Result<Vec<Root>, JobError> {
        let uri = stores.locate(&source.join(&self.key))?;
        let root = |key: String, status| Root { source: source.join(&key), status, key, is_listed: true };
        let Some((parent, start)) = keys::split(&self.key).filter(|_| self.is_raw) else {
            return match uri.stat().await? {
                None if !uri.is_object() => Err(bad_file(format!("{uri} does not exist"))),
                status => Ok(Vec::from_iter(status.map(|status| root(self.key.clone(), status)))),
            };
        };
        let (mut roots, mut cursor) = (Vec::new(), None);
        loop {
            let options = ListOptions { cursor: cursor.as_deref(), prefix: start, ..Default::default() };
            let page = match uri.parent().list(options).await {
                Err(error) if error.is_missing() && cursor.is_none() => return Ok(roots),
                page => page?,
            };
            if let Some((name, cause)) = page.unusable.iter().find(|(name, _)| name.starts_with(start)) {
                return Err(JobError::failed(format!("cannot copy {}/{name}: {cause}", uri.parent())));
            }
            let entries = page.entries.into_iter().filter(|(name, _)| name.starts_with(start));
            roots.extend(entries.map(|(name, status)| root(format!("{parent}/{name}"), status)));
            cursor = page.cursor;
            if cursor.is_none() {
                return Ok(roots);
            }
        }
    }
}

pub fn bad_file(cause: impl std::fmt::Display) -> JobError {
    JobError::new(Fault::BadPrefixesFile, format!("--srcPrefixesFile: {cause}"))
}
