//! Finds the files that a job takes, by listing or from a manifest.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use fancy_regex::Regex;
use futures::TryStreamExt;
use store::{Status, Uri};

use super::naming::captures;
use super::prefixes::{Prefixes, bad_file};
use super::{EarlierOutputs, S3DistCpPlanner, SELECTED, Settled, manifest};
use crate::listing::{self, Entry, Found, ListingWriter, Walk};
use crate::model::filter::{self, Filter};
use crate::model::{Fault, FileResult, GlobFilter, JobError, JobSpec, Mode, Reason, Record, Selection, keys};
use crate::plan::overlap::Places;

#[derive(Default)]
pub struct Gathered {
    /// The keys that inputs have in the target, which no output may take.
    pub inputs_in_target: HashSet<String>,
    pub warnings: Vec<String>,
    pub excluded: u64,
}

pub struct Gatherer<'a> {
    planner: &'a S3DistCpPlanner<'a>,
    spec: &'a JobSpec,
    pattern: Option<Regex>,
    group_by: Option<Regex>,
    prefixes: Prefixes,
    filter: Filter,
    globs: GlobFilter,
    /// By the fingerprints of their names, sizes and times, where the files of the previous manifest have gone.
    recorded: HashMap<u128, Arc<str>>,
    places: Places<'a>,
    /// What is to be copied, under the keys that it would have with its own name.
    inputs: ListingWriter,
    /// The inputs, and the sources that the previous manifest names. See [`SELECTED`].
    selected: ListingWriter,
    settled: &'a mut Settled,
    earlier: &'a mut EarlierOutputs,
    gathered: Gathered,
    has_match: bool,
    first_mismatch: Option<String>,
}

impl<'a> Gatherer<'a> {
    pub async fn new(
        planner: &'a S3DistCpPlanner<'a>,
        spec: &'a JobSpec,
        inputs: &Path,
        settled: &'a mut Settled,
        earlier: &'a mut EarlierOutputs,
    ) -> Result<Self, JobError> {
        let compile = |flag: &str, pattern: &Option<String>| {
            let compiled = pattern.as_deref().map(filter::compile).transpose();
            compiled.map_err(|cause| JobError::invalid(format!("{flag}: {cause}")))
        };
        let group_by = compile("--groupBy", &planner.flags.group_by)?;
        if group_by.as_ref().is_some_and(|group_by| group_by.captures_len() < 2) {
            return Err(JobError::invalid(
                r"--groupBy needs parentheses around the name of the group, as in '.*/(\w+)-.*'",
            ));
        }
        Ok(Gatherer {
            planner,
            spec,
            pattern: compile("--srcPattern", &planner.flags.pattern)?,
            group_by,
            prefixes: Prefixes::default(),
            filter: Filter::new(&spec.exclusions)?,
            globs: spec.globs.compile()?,
            recorded: HashMap::new(),
            places: Places::new(&**planner.stores, &spec.target).await?,
            inputs: listing::create(inputs)?,
            selected: listing::create(&planner.scratch.join(SELECTED))?,
            settled,
            earlier,
            gathered: Gathered::default(),
            has_match: planner.has_deleted_sources || planner.allows_empty,
            first_mismatch: None,
        })
    }

    pub async fn run(mut self) -> Result<Gathered, JobError> {
        let S3DistCpPlanner { flags, stores, working_dir, scratch, .. } = *self.planner;
        if let Some(previous) = &flags.previous_manifest {
            let uri = Uri::resolve(previous, working_dir).map_err(JobError::invalid)?;
            let mut directory: Arc<str> = Arc::default();
            for line in manifest::read(&**stores, uri, flags.forgives_missing_manifest, scratch).await? {
                match line? {
                    line if flags.copies_from_manifest => self.replay(line).await?,
                    // That a manifest names a file does not show that its copy is still there, so a check compares it.
                    _ if self.spec.copy.mode == Mode::Check => {}
                    line => {
                        if *directory != *line.src_dir {
                            directory = line.src_dir.into();
                        }
                        let fingerprint = fingerprint(&line.base_name, line.size, line.src_modified);
                        self.recorded.insert(fingerprint, directory.clone());
                    }
                }
            }
        }
        if !flags.copies_from_manifest && !self.spec.roots.is_empty() {
            self.walk().await?;
        }
        if !self.has_match {
            return Err(self.nothing_selected());
        }
        self.inputs.flush()?;
        self.selected.flush()?;
        Ok(self.gathered)
    }

    async fn walk(&mut self) -> Result<(), JobError> {
        let (S3DistCpPlanner { flags, stores, working_dir, .. }, whole) = (*self.planner, &self.spec.roots[0]);
        if let Some(file) = &flags.prefixes_file {
            self.prefixes = Prefixes::read(&**stores, file, &whole.source, working_dir).await?;
            if self.prefixes.is_empty() {
                if self.spec.copy.options.delete_sources {
                    return Err(bad_file("it is empty, so --deleteOnSuccess would move all of --src"));
                }
                self.gathered.warnings.push("The --srcPrefixesFile is empty, so all of --src is taken".into());
            }
        }
        let base = if whole.status.is_directory { whole.source.clone() } else { whole.source.parent() };
        let roots = self.prefixes.roots(&**stores, whole).await?;
        let walk = Walk::of_sources(stores.clone(), &Arc::new(self.spec.clone()), Box::new(roots.into_iter().map(Ok)))?;
        let (excluded, mut entries, mut unlisted) = (walk.excluded(), walk.entries(), HashSet::new());
        while let Some(found) = entries.try_next().await.map_err(|error| JobError::new(Fault::ListingFailed, error))? {
            match found {
                Found::Entry(entry) if !entry.status.is_directory => self.consider(&base, entry).await?,
                Found::Entry(entry)
                    if (flags.copies_directories || self.spec.copy.preserves_policies) && flags.group_by.is_none() =>
                {
                    // A tree of empty directories can be copied, but must not empty a target.
                    self.has_match |=
                        self.pattern.is_none() && self.spec.globs.is_empty() && !self.spec.copy.options.delete;
                    let (key, record) = entry.into_record();
                    self.inputs.append(&key, &record)?;
                }
                Found::Entry(_) | Found::Unreadable { is_excluded: true, .. } => {}
                Found::Vanished { key, source } => {
                    unlisted.insert(key.clone());
                    self.settled.add(&Record::postponed(key, source, 0, Reason::Vanished))?;
                }
                Found::Unreadable { key, source, cause, .. } if self.spec.copy.options.ignore_failures => {
                    unlisted.insert(key.clone());
                    self.settled.add(&Record::failure(key, source, 0, Reason::Unlistable, &cause))?;
                }
                Found::Unreadable { cause, .. } => return Err(JobError::new(Fault::ListingFailed, cause)),
            }
        }
        self.gathered.excluded = excluded.load(Relaxed);
        self.keep_manifest_lines(&base, &unlisted)
    }

    /// The new manifest keeps the lines of the files in `unlisted` directories, or the next run would merge them again.
    fn keep_manifest_lines(&mut self, base: &Uri, unlisted: &HashSet<String>) -> Result<(), JobError> {
        if self.planner.flags.output_manifest.is_none() || unlisted.is_empty() || self.recorded.is_empty() {
            return Ok(());
        }
        for line in manifest::read_again(self.planner.scratch)? {
            let manifest::Line { base_name, src_dir, size, src_modified, .. } = line?;
            let key = format!("/{base_name}");
            if keys::ancestry(&key).any(|above| above != key && unlisted.contains(above)) {
                let status = Status { len: size, modified: src_modified.unwrap_or(0), ..Status::default() };
                let (key, record) = Entry { source: base.join(&key), key, status }.into_record();
                self.selected.append(&format!("{src_dir}\0{key}"), &record)?;
            }
        }
        Ok(())
    }

    async fn replay(&mut self, line: manifest::Line) -> Result<(), JobError> {
        let resolve = |text: &str| Uri::resolve(text, self.planner.working_dir).map_err(JobError::invalid);
        let (mut source, mut base) = (resolve(&line.path)?, resolve(&line.src_dir)?);
        let key = source.path_below(&base).filter(|key| !key.is_empty()).map(str::to_owned);
        let key =
            key.ok_or_else(|| JobError::invalid(format!("the manifest names {source}, which is not below {base}")))?;
        if source.is_on_same_store(&base) {
            // An output manifest that is replayed onto its own destination stands for the sources.
            if self.places.key_of(&base, &key).await?.is_some_and(|in_target| in_target == key) {
                base = self.spec.roots[0].source.clone();
                source = base.join(&key);
            }
        } else {
            base = source.with_path(&base.path);
        }
        // A store that cannot be opened fails the job here, and the client learns which keys the containers need.
        let location = self.planner.stores.locate(&source)?;
        let mut status = Status { len: line.size, modified: line.src_modified.unwrap_or(0), ..Status::default() };
        if self.spec.selection != Selection::default() || !self.earlier.is_empty() || self.planner.has_deleted_sources {
            status = location.stat().await?.unwrap_or(status);
        }
        if self.filter.excludes(&source)? || !self.globs.lists(&key, false) {
            self.gathered.excluded += 1;
            return Ok(());
        }
        self.consider(&base, Entry { key, source, status }).await
    }

    async fn consider(&mut self, base: &Uri, entry: Entry) -> Result<(), JobError> {
        let text = entry.source.to_string();
        if !self.prefixes.admit(&entry.key, &text)? {
            return Ok(());
        }
        if !self.matches(&text).map_err(|error| JobError::failed(format!("cannot match {text}: {error}")))? {
            self.first_mismatch.get_or_insert(text);
            return Ok(());
        }
        self.has_match = true;
        // A job that deletes has to know what was left out, so there the master selects.
        if !self.spec.selection.takes(entry.status.len, entry.status.modified) && !self.spec.copy.options.delete {
            return Ok(());
        }
        self.gathered.inputs_in_target.extend(self.places.key_of(base, &entry.key).await?);
        let (source, len, modified) = (entry.source.clone(), entry.status.len, entry.status.modified);
        let find = |time| self.recorded.get(&fingerprint(&entry.key[1..], len, time)).cloned();
        let earlier_target = if self.recorded.is_empty() { None } else { find(Some(modified)).or_else(|| find(None)) };
        let is_recorded = earlier_target.is_some();
        if !is_recorded {
            self.earlier.meet(&text, &entry.status);
        }
        let (key, record) = entry.into_record();
        if self.planner.flags.output_manifest.is_some() {
            self.selected.append(&format!("{}\0{key}", earlier_target.unwrap_or_default()), &record)?;
        }
        match is_recorded {
            true => {
                Ok(self.settled.add(&Record::new(key, Some(source), len, FileResult::Skipped, Reason::InManifest))?)
            }
            false => Ok(self.inputs.append(&key, &record)?),
        }
    }

    /// A file from which `--groupBy` captures nothing has no group, and is left out.
    fn matches(&self, uri: &str) -> Result<bool, fancy_regex::Error> {
        Ok(self.pattern.as_ref().map_or(Ok(true), |pattern| pattern.is_match(uri))?
            && self
                .group_by
                .as_ref()
                .map_or(Ok(true), |pattern| captures(pattern, uri).map(|name| !name.is_empty()))?)
    }

    fn nothing_selected(&self) -> JobError {
        JobError::failed(match &self.first_mismatch {
            Some(example) => format!(
                "no file matches; --srcPattern and --groupBy must match the whole URI, such as {example}, \
                 so they usually start with .*"
            ),
            None if self.planner.flags.copies_from_manifest => "the manifest names no file to copy".into(),
            None if !self.spec.globs.is_empty() => {
                format!("--include and --exclude leave no file to copy in {}", self.spec.roots[0].source)
            }
            None => format!("there is no file to copy in {}", self.spec.roots[0].source),
        })
    }
}

fn fingerprint(base_name: &str, size: u64, modified: Option<i64>) -> u128 {
    keys::fingerprint(&format!("{size} {modified:?}/{base_name}"))
}
