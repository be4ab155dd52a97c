//! Finds the files that a job takes, by listing or from a manifest.

use std::collections::HashSet;
use std::fs::File;
use std::io::BufWriter;

use fancy_regex::Regex;
use futures::TryStreamExt;
use hadoop_io::listing::Writer;
use store::{Status, Uri};

use super::naming::captures;
use super::prefixes::Prefixes;
use super::{SELECTED, Workplace, manifest};
use crate::filter::{self, Filter};
use crate::journal::JournalWriter;
use crate::listing::{Entry, Found, Listing, Walk};
use crate::plan::overlap::Places;
use crate::{Fate, Fault, JobError, JobSpec, Journal, Reason, Record, Selection, keys};

pub struct Gathered {
    /// The keys that inputs have in the target, which no output may take.
    pub inputs_in_target: HashSet<String>,
    pub warnings: Vec<String>,
}

pub struct Gatherer<'a> {
    place: &'a Workplace<'a>,
    spec: &'a JobSpec,
    pattern: Option<Regex>,
    group_by: Option<Regex>,
    prefixes: Prefixes,
    filter: Filter,
    /// Fingerprints of the names and sizes in the previous manifest.
    recorded: HashSet<u128>,
    places: Places<'a>,
    /// What is to be copied, under the keys that it would have with its own name.
    inputs: Writer<BufWriter<File>>,
    /// That, and what the previous manifest has.
    selected: Writer<BufWriter<File>>,
    settled: Option<JournalWriter>,
    gathered: Gathered,
    has_match: bool,
    has_warned_of_format: bool,
    first_mismatch: Option<String>,
}

impl<'a> Gatherer<'a> {
    pub async fn new(place: &'a Workplace<'a>, spec: &'a JobSpec, inputs: File) -> Result<Self, JobError> {
        let compile = |flag: &str, pattern: &Option<String>| {
            let compiled = pattern.as_deref().map(filter::compile).transpose();
            compiled.map_err(|cause| JobError::invalid(format!("{flag}: {cause}")))
        };
        let group_by = compile("--groupBy", &place.flags.group_by)?;
        if group_by.as_ref().is_some_and(|group_by| group_by.captures_len() < 2) {
            return Err(JobError::invalid(
                r"--groupBy needs parentheses around the name of the group, as in '.*/(\w+)-.*'",
            ));
        }
        Ok(Gatherer {
            place,
            spec,
            pattern: compile("--srcPattern", &place.flags.pattern)?,
            group_by,
            prefixes: Prefixes::default(),
            filter: Filter::new(&spec.exclusions)?,
            recorded: HashSet::new(),
            places: Places::new(&**place.stores, &spec.target).await?,
            inputs: Writer::new(BufWriter::new(inputs))?,
            selected: Writer::new(BufWriter::new(File::create(place.scratch.join(SELECTED))?))?,
            settled: None,
            gathered: Gathered { inputs_in_target: HashSet::new(), warnings: Vec::new() },
            has_match: false,
            has_warned_of_format: false,
            first_mismatch: None,
        })
    }

    pub async fn run(mut self) -> Result<Gathered, JobError> {
        let Workplace { flags, stores, working_dir, scratch, .. } = *self.place;
        if let Some(previous) = &flags.previous_manifest {
            let uri = Uri::resolve(previous, working_dir).map_err(JobError::invalid)?;
            for line in manifest::read(&**stores, uri, flags.forgives_missing_manifest, scratch).await? {
                match line? {
                    line if flags.copies_from_manifest => self.replay(line).await?,
                    line => drop(self.recorded.insert(fingerprint(&line.base_name, line.size))),
                }
            }
        }
        if !flags.copies_from_manifest {
            self.walk().await?;
        }
        if !self.has_match {
            return Err(self.nothing_selected());
        }
        self.inputs.flush()?;
        self.selected.flush()?;
        self.settled.as_mut().map(JournalWriter::flush).transpose()?;
        Ok(self.gathered)
    }

    async fn walk(&mut self) -> Result<(), JobError> {
        let (Workplace { flags, stores, working_dir, .. }, whole) = (*self.place, &self.spec.roots[0]);
        if let Some(file) = &flags.prefixes_file {
            self.prefixes = Prefixes::read(&**stores, file, &whole.source, working_dir).await?;
            if self.prefixes.is_empty() {
                self.gathered.warnings.push("The --srcPrefixesFile is empty, so all of --src is taken".into());
            }
        }
        let base = if whole.status.is_directory { whole.source.clone() } else { whole.source.parent() };
        let roots = self.prefixes.roots(&**stores, whole).await?;
        let walk = Walk::new(stores.clone(), roots, self.filter.clone(), self.spec.copy.tuning.directories_at_once);
        let mut pages = Box::new(walk).pages();
        while let Some(page) = pages.try_next().await.map_err(|error| JobError::new(Fault::ListingFailed, error))? {
            for found in page {
                match found {
                    Found::Entry(entry) if !entry.status.is_directory => self.consider(&base, entry).await?,
                    Found::Entry(entry) if flags.copies_directories && flags.group_by.is_none() => {
                        self.has_match |= self.pattern.is_none();
                        let (key, record) = entry.into_record();
                        self.inputs.append(&key, &record)?;
                    }
                    Found::Entry(_) | Found::Unreadable { is_excluded: true, .. } => {}
                    Found::Unreadable { key, source, cause, .. } if self.spec.copy.options.ignore_failures => {
                        let record = Record::new(key, Some(source), 0, Fate::Failed, Reason::Unlistable);
                        self.settle(&Record { detail: Some(cause), ..record })?;
                    }
                    Found::Unreadable { cause, .. } => return Err(JobError::new(Fault::ListingFailed, cause)),
                }
            }
        }
        Ok(())
    }

    async fn replay(&mut self, line: manifest::Line) -> Result<(), JobError> {
        let resolve = |text: &str| Uri::resolve(text, self.place.working_dir).map_err(JobError::invalid);
        let (mut source, mut base) = (resolve(&line.path)?, resolve(&line.src_dir)?);
        let key = source.path_below(&base).filter(|key| !key.is_empty()).map(str::to_owned);
        let key =
            key.ok_or_else(|| JobError::invalid(format!("the manifest names {source}, which is not below {base}")))?;
        if source.is_on_same_store(&base) {
            // An output manifest that is replayed onto its own destination stands for the sources.
            if self.places.key_of(&base, &key).await?.is_some_and(|place| place == key) {
                base = self.spec.roots[0].source.clone();
                source = base.join(&key);
            }
        } else {
            base = source.with_path(&base.path);
        }
        let mut status = Status { len: line.size, ..Status::default() };
        if self.spec.selection != Selection::default() {
            status = self.place.stores.get(&source)?.stat(&source.path).await?.unwrap_or(status);
        }
        if !self.filter.excludes(&source)? {
            self.consider(&base, Entry { key, source, status }).await?;
        }
        Ok(())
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
        let (source, len) = (entry.source.clone(), entry.status.len);
        let (key, record) = entry.into_record();
        if self.place.flags.output_manifest.is_some() {
            self.selected.append(&key, &record)?;
        }
        if self.recorded.contains(&fingerprint(&key[1..], len)) {
            return self.settle(&Record::new(key, Some(source), len, Fate::Skipped, Reason::InManifest));
        }
        let has_structure = |format: &&str| source.name().to_ascii_lowercase().ends_with(format);
        if self.place.flags.group_by.is_some()
            && [".parquet", ".orc", ".avro"].iter().any(has_structure)
            && !std::mem::replace(&mut self.has_warned_of_format, true)
        {
            let warning = "Parquet, ORC and Avro files cannot be read once they are merged, and --groupBy takes";
            self.gathered.warnings.push(format!("{warning} {source}"));
        }
        Ok(self.inputs.append(&key, &record)?)
    }

    /// A file from which `--groupBy` captures nothing has no group, and is left out.
    fn matches(&self, uri: &str) -> Result<bool, fancy_regex::Error> {
        Ok(self.pattern.as_ref().map_or(Ok(true), |pattern| pattern.is_match(uri))?
            && self
                .group_by
                .as_ref()
                .map_or(Ok(true), |pattern| captures(pattern, uri).map(|name| !name.is_empty()))?)
    }

    fn settle(&mut self, record: &Record) -> Result<(), JobError> {
        let settled = match &mut self.settled {
            Some(settled) => settled,
            none => none.insert(Journal::before(self.place.scratch).writer()?),
        };
        Ok(settled.add(record)?)
    }

    fn nothing_selected(&self) -> JobError {
        JobError::failed(match &self.first_mismatch {
            Some(example) => format!(
                "no file matches; --srcPattern and --groupBy must match the whole URI, such as {example}, \
                 so they usually start with .*"
            ),
            None if self.place.flags.copies_from_manifest => "the manifest names no file to copy".into(),
            None => format!("there is no file to copy in {}", self.spec.roots[0].source),
        })
    }
}

fn fingerprint(base_name: &str, size: u64) -> u128 {
    keys::fingerprint(&format!("{size}/{base_name}"))
}
