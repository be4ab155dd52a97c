//! The client's part in a job of S3DistCp's or Jindo's kind: it selects and names the files, and writes manifests.

mod earlier;
mod gather;
mod manifest;
mod naming;
mod output;
mod prefixes;

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::Arc;

use hadoop_io::CopyListingFileStatus;
use store::{Stores, Uri};

use crate::listing::{self, ListingFile, PREPARED, SETTLED, records};
use crate::model::{
    Event, Fault, FileResult, JobError, JobSpec, Proof, Reason, Record, SrcDest, json_lines, starts_with,
};
pub use earlier::EarlierOutputs;
use earlier::{Changed, Merged};
use gather::Gatherer;
use naming::Namer;

/// The scratch file with the sources that the output manifest will name. Its keys are `<directory>\0<key>`, where the
/// directory is the one to which an earlier job has copied the file, or empty.
const SELECTED: &str = "selected.seq";

#[derive(Clone, Copy)]
pub struct S3DistCpPlanner<'a> {
    pub flags: &'a SrcDest,
    /// `--dest` as the user wrote it.
    pub typed_target: &'a str,
    pub stores: &'a Arc<dyn Stores>,
    pub working_dir: &'a Uri,
    /// A local directory that lasts until the manifests are written.
    pub scratch: &'a Path,
    pub allows_empty: bool,
    /// An earlier run may have moved all that there was to copy.
    pub has_deleted_sources: bool,
}

/// The records of the sources that need no worker.
struct Settled(BufWriter<File>);

impl Settled {
    fn add(&mut self, record: &Record) -> io::Result<()> {
        json_lines::write(&mut self.0, record)
    }

    fn add_done_earlier(
        &mut self,
        key: &str,
        input: &CopyListingFileStatus,
        merged: Option<&Merged>,
    ) -> io::Result<()> {
        let source = Uri::parse(&input.path).map_err(io::Error::other)?;
        let record = Record::new(key.into(), Some(source), input.length, FileResult::Skipped, Reason::DoneEarlier);
        let (version, crc32c) = (merged.map(|merged| merged.version.clone()), merged.and_then(|merged| merged.crc32c));
        self.add(&Record { proof: Some(Proof::Checksum), version, crc32c, ..record })
    }
}

impl S3DistCpPlanner<'_> {
    /// Writes the job's listing into the scratch directory, and returns warnings.
    pub async fn prepare(
        &self,
        spec: &mut JobSpec,
        mut earlier: EarlierOutputs,
        journal: &mut dyn FnMut(Event) -> io::Result<()>,
    ) -> Result<Vec<String>, JobError> {
        self.output_manifest(spec)?;
        let [inputs, listing, outputs] = ["inputs.seq", PREPARED, "outputs.seq"].map(|name| self.scratch.join(name));
        let mut settled = Settled(BufWriter::new(File::create(self.scratch.join(SETTLED))?));
        if self.flags.group_by.is_some() && !spec.copy.options.delete_sources && !self.has_deleted_sources {
            earlier.allow_remaking();
        }
        let gathered = Gatherer::new(self, spec, &inputs, &mut settled, &mut earlier).await?.run().await?;
        spec.excluded = gathered.excluded;
        if self.flags.group_by.is_some() {
            self.refuse_grown_inputs(&earlier).await?;
            earlier.recognise(async |input| self.is_merged_file(input).await).await?;
        }

        let still_to_do = |input: io::Result<(String, CopyListingFileStatus)>| {
            let done = input.as_ref().ok().and_then(|(_, input)| Some((input, earlier.final_output_of(&input.path)?)));
            match done.map(|(input, (key, merged))| settled.add_done_earlier(key, input, Some(merged))) {
                Some(settled) => settled.err().map(Err),
                None => Some(input),
            }
        };
        let namer = Namer::new(self, spec, gathered.inputs_in_target, [&listing, &outputs], &earlier, journal)?;
        let digests = namer.run(records(&inputs)?.filter_map(still_to_do)).await?;
        ListingFile::check_keys(&outputs, self.scratch, spec, self.stores.locate(&spec.target)?.store.properties())?;

        let mut unchanged = BTreeSet::new();
        for (key, (id, digest)) in earlier.replaceable() {
            if digest == digests.get(&key).copied() {
                unchanged.insert(key);
            } else {
                journal(Event::Stale(id))?;
            }
        }
        if !unchanged.is_empty() {
            fs::rename(&listing, &inputs)?;
            skip_unchanged_outputs([&inputs, &listing], &unchanged, &mut settled)?;
        }
        settled.0.flush()?;
        Ok(gathered.warnings)
    }

    /// Whether an input with the inode and length of a merged one also has its checksum.
    async fn is_merged_file(&self, Changed { source, status, merged }: &Changed) -> Result<bool, JobError> {
        let source = self.stores.locate(&Uri::parse(source)?)?;
        // A local file system gives a deleted file's inode to the next one, which may well have the same bytes.
        let may_be_new = self.has_deleted_sources
            && source.real().scheme == "file"
            && merged.version.modified != Some(status.modified);
        Ok(match merged.crc32c.filter(|_| !may_be_new) {
            Some(crc32c) => starts_with(&source, status, status.len, crc32c).await?,
            None => false,
        })
    }

    /// Merging an input again that has only grown would double its start.
    async fn refuse_grown_inputs(&self, earlier: &EarlierOutputs) -> Result<(), JobError> {
        for (key, Changed { source, status, merged: Merged { version, crc32c } }) in
            earlier.longer_inputs_of_final_outputs()
        {
            // Once sources are deleted, a file with another inode is a new input, whatever it starts with.
            let may_have_grown = !self.has_deleted_sources || version.id != 0 && version.id == status.id;
            let (source, Some(crc32c)) = (self.stores.locate(&Uri::parse(source)?)?, crc32c.filter(|_| may_have_grown))
            else {
                continue;
            };
            if starts_with(&source, status, version.len, crc32c).await? {
                return Err(JobError::failed(format!(
                    "{source} has grown since this job merged it into {}, which cannot be made anew; move its first {} \
                     bytes out of the sources, or use --discard to merge them twice",
                    key.trim_start_matches('/'),
                    version.len
                )));
            }
        }
        Ok(())
    }

    /// Where `--outputManifest` goes: into the target, under the last name of the flag's value.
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
}

/// Copies a listing without the inputs of the `unchanged` outputs, which count as done.
fn skip_unchanged_outputs(
    [from, to]: [&Path; 2],
    unchanged: &BTreeSet<String>,
    settled: &mut Settled,
) -> io::Result<()> {
    let mut rest = listing::create(to)?;
    for input in records(from)? {
        let (key, input) = input?;
        match unchanged.contains(&key) {
            true => settled.add_done_earlier(&key, &input, None)?,
            false => rest.append(&key, &input)?,
        }
    }
    rest.flush()
}
