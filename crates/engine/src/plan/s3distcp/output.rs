//! The manifests that a job writes at its end: that of `--outputManifest`, and that of `--diff`.

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::path::Path;

use store::Uri;

use super::{S3DistCpPlanner, SELECTED, manifest};
use crate::listing::records;
use crate::model::files::local_uri;
use crate::model::{Event, FileResult, JobError, JobSpec, Mode, Reason, Record};

impl S3DistCpPlanner<'_> {
    /// Writes the manifest of a job that has succeeded. Returns where it is, if there is one.
    pub async fn write_manifest(
        &self,
        spec: &JobSpec,
        journal: impl Iterator<Item = io::Result<Event>>,
    ) -> Result<Option<Uri>, JobError> {
        if self.flags.is_diff {
            return self.write_differences(journal).await;
        }
        let Some(uri) = self.output_manifest(spec)?.filter(|_| spec.copy.mode == Mode::Copy) else { return Ok(None) };
        // A file that failed must not pass for copied in the next run.
        let (mut failed, mut moved, mut inherited) = (HashSet::new(), BTreeMap::new(), HashSet::new());
        for event in journal {
            match event? {
                Event::File(record) if record.is_left_out() || record.is_open => {
                    failed.extend(record.source.map(|source| source.to_string()));
                }
                Event::Inherited(output) => drop(inherited.insert(output.id)),
                Event::File(Record { source: Some(source), len, output: Some(id), version, .. })
                    if inherited.contains(&id) =>
                {
                    moved.insert(source, (len, version.and_then(|version| version.modified)));
                }
                Event::Moved(source, len, modified) => drop(moved.insert(source, (len, modified))),
                _ => {}
            }
        }
        // Nor must a file be forgotten that an earlier run has copied, and that is no longer among the sources.
        if !moved.is_empty() {
            for input in records(&self.scratch.join(SELECTED))? {
                moved.remove(&Uri::parse(&input?.1.path)?);
            }
        }
        let directory = self.target_as_typed(&spec.target);
        let copied = records(&self.scratch.join(SELECTED))?;
        let copied = copied.filter(|input| !matches!(input, Ok((_, status)) if failed.contains(&status.path)));
        let lines = copied.map(|input| {
            input.map(|(key, status)| {
                let (earlier_target, key) = key.split_once('\0').unwrap_or_default();
                manifest::Line::new(
                    if earlier_target.is_empty() { &directory } else { earlier_target },
                    key,
                    status.length,
                    Some(status.modification_time).filter(|&time| time != 0),
                )
            })
        });
        let moved = moved.into_iter().map(|(source, (len, modified))| {
            let below_root = spec.roots.iter().find_map(|root| source.path_below(&root.source));
            let key = below_root.filter(|key| !key.is_empty()).map_or(format!("/{}", source.name()), str::to_owned);
            Ok(manifest::Line::new(&directory, &key, len, modified))
        });
        manifest::write(&**self.stores, &uri, moved.chain(lines), self.scratch).await.map(|()| Some(uri))
    }

    /// The manifest of `--diff`. Its lines name sources, so that `--copyFromManifest` copies what differs.
    async fn write_differences(
        &self,
        journal: impl Iterator<Item = io::Result<Event>>,
    ) -> Result<Option<Uri>, JobError> {
        let line = |event: Event| {
            let Event::File(record) = event else { return None };
            let is_file = !record.is_directory && record.reason != Reason::Unlistable;
            let differs = matches!(record.result, FileResult::Differs | FileResult::Failed) && is_file;
            let source = record.source.filter(|_| differs)?.to_string();
            let directory = source.strip_suffix(&record.key)?;
            let directory = if directory.ends_with(':') { format!("{directory}/") } else { directory.into() };
            Some(manifest::Line::new(&directory, &record.key, record.len, None))
        };
        let mut lines = journal.filter_map(|event| event.map(line).transpose()).peekable();
        if lines.peek().is_none() {
            return Ok(None);
        }
        let uri = local_uri(Path::new(&format!("manifest-{}.gz", chrono::Local::now().format("%Y-%m-%d"))))?;
        manifest::write(&**self.stores, &uri, lines, self.scratch).await.map(|()| Some(uri))
    }

    /// The target, normalised, but with no more of a scheme and a host than the user gave.
    fn target_as_typed(&self, target: &Uri) -> String {
        match Uri::parse(self.typed_target) {
            Ok(typed) if typed.authority.is_empty() => typed.to_string(),
            Ok(_) => target.to_string(),
            Err(_) => target.path.clone(),
        }
    }
}
