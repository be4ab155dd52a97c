//! The client's part in a job of S3DistCp's or Jindo's kind: it selects and names the files, and writes manifests.

mod gather;
mod manifest;
mod naming;
mod prefixes;

use std::collections::HashSet;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use store::{Stores, Uri};

use crate::error::Context;
use crate::files::local_uri;
use crate::listing::{ListingFile, records};
use crate::{Fate, Fault, JobError, JobSpec, Journal, Mode, SrcDest, commit};
use gather::Gatherer;
use naming::Namer;

/// The scratch file with the sources that the output manifest will name.
const SELECTED: &str = "selected.seq";

#[derive(Clone, Copy)]
pub struct Workplace<'a> {
    pub flags: &'a SrcDest,
    /// `--dest` as the user wrote it.
    pub typed_target: &'a str,
    pub stores: &'a Arc<dyn Stores>,
    pub working_dir: &'a Uri,
    /// A local directory that lasts until the manifests are written.
    pub scratch: &'a Path,
}

impl Workplace<'_> {
    /// Returns the job's listing, and warnings. What needs no copy goes into [`Journal::before`].
    pub async fn prepare(&self, spec: &JobSpec) -> Result<(PathBuf, Vec<String>), JobError> {
        self.output_manifest(spec)?;
        let [inputs, listing, outputs] =
            ["inputs.seq", "prepared.seq", "outputs.seq"].map(|name| self.scratch.join(name));
        let gathered = Gatherer::new(self, spec, File::create(&inputs)?).await?.run().await?;
        Namer::new(self, spec, gathered.inputs_in_target, [&listing, &outputs])?.run(&inputs).await?;
        let store = self.stores.get(&spec.target)?;
        ListingFile::check_keys(&outputs, self.scratch, spec, store.capabilities())?;
        if spec.copy.mode == Mode::Copy && !spec.copy.options.atomic && !store.capabilities().implied_directories {
            let made = store.make_directories(&spec.target, None).await.cannot("make the directory", &spec.target);
            made.map_err(|error| JobError::new(Fault::TargetNotCreatable, error))?;
        }
        Ok((listing, gathered.warnings))
    }

    /// Only the last name of the flag's value counts.
    fn output_manifest(&self, spec: &JobSpec) -> Result<Option<Uri>, JobError> {
        let place = |text: &String| match text.rsplit('/').next() {
            Some("" | "." | "..") | None => Err(JobError::new(
                Fault::ManifestNotWritable,
                "--outputManifest takes a file name, such as manifest.gz",
            )),
            Some(name) => Ok(spec.target.join(name)),
        };
        self.flags.output_manifest.as_ref().map(place).transpose()
    }

    /// Follows a job that has succeeded. Returns where the manifest is, if there is one.
    pub async fn write_manifest(&self, spec: &JobSpec, journal: &Journal) -> Result<Option<Uri>, JobError> {
        if self.flags.is_diff {
            return self.write_differences(journal).await;
        }
        let Some(uri) = self.output_manifest(spec)?.filter(|_| spec.copy.mode == Mode::Copy) else { return Ok(None) };
        // A file that failed must not pass for copied in the next run.
        let mut failed = HashSet::new();
        for record in journal.records()? {
            let record = record?;
            failed.extend(record.source.filter(|_| record.fate == Fate::Failed).map(|source| source.to_string()));
        }
        let directory = self.target_as_typed(&spec.target);
        let copied = records(&self.scratch.join(SELECTED))?;
        let copied = copied.filter(|input| !matches!(input, Ok((_, status)) if failed.contains(&status.path)));
        let lines = copied.map(|input| input.map(|(key, status)| manifest::Line::new(&directory, &key, status.length)));
        manifest::write(&**self.stores, &uri, lines, self.scratch).await.map(|()| Some(uri))
    }

    /// Its lines name sources, so that `--copyFromManifest` copies what differs.
    async fn write_differences(&self, journal: &Journal) -> Result<Option<Uri>, JobError> {
        let line = |record: crate::Record| {
            let differs = matches!(record.fate, Fate::Differs | Fate::Failed) && !record.is_directory;
            let source = record.source.filter(|_| differs)?.to_string();
            let directory = source.strip_suffix(&record.key)?;
            let directory = if directory.ends_with(':') { format!("{directory}/") } else { directory.into() };
            Some(manifest::Line::new(&directory, &record.key, record.len))
        };
        let mut lines = journal.records()?.filter_map(|record| record.map(line).transpose()).peekable();
        if lines.peek().is_none() {
            return Ok(None);
        }
        let uri = local_uri(Path::new(&format!("manifest-{}.gz", chrono::Local::now().format("%Y-%m-%d"))))?;
        manifest::write(&**self.stores, &uri, lines, self.scratch).await.map(|()| Some(uri))
    }

    /// Normalised, but with no more of a scheme and a host than the user gave.
    fn target_as_typed(&self, target: &Uri) -> String {
        match Uri::parse(self.typed_target) {
            Ok(typed) if typed.authority.is_empty() => typed.to_string(),
            Ok(_) => target.to_string(),
            Err(_) => target.path.clone(),
        }
    }

    /// `--cleanUpPending`, which aborts other programs' uploads too.
    pub async fn clean_up_pending(&self, spec: &JobSpec) -> Result<(), JobError> {
        if !self.flags.cleans_up_pending || spec.copy.mode != Mode::Copy {
            return Ok(());
        }
        let pending = commit::pending_uploads(&**self.stores, &spec.target).await?;
        commit::abort_uploads(&**self.stores, pending).await
    }
}
