//! The listings in a job's local scratch directory.

use std::fs::File;
use std::io::{self, BufWriter};
use std::path::Path;

use hadoop_io::listing::{Reader, Writer};

use super::Entry;
use crate::model::{JobError, JobSpec, ListedBy, Root};

/// The roots beyond those in the job's spec.
pub const MORE_ROOTS: &str = "roots.seq";
/// A listing that the client or the user's code has made.
pub const PREPARED: &str = "prepared.seq";
/// The records of sources that the client has listed, and that need no worker.
pub const SETTLED: &str = "settled.jsonl";
/// All that the job copies.
pub(crate) const LISTING: &str = "fileList.seq";
/// The files that the time and size flags have left out. It is filled only if the job deletes.
pub(crate) const LEFT_OUT: &str = "leftOut.seq";
/// The `_SUCCESS` files of the listing that wait for the commit.
pub(crate) const MARKERS: &str = "markers.seq";

pub(crate) type ListingWriter = Writer<BufWriter<File>>;
pub(crate) type Roots = Box<dyn Iterator<Item = Result<Root, JobError>> + Send>;

/// The files that a master needs from its client's scratch directory.
pub fn client_files(spec: &JobSpec) -> impl Iterator<Item = &'static str> + use<> {
    let files = [
        (MORE_ROOTS, spec.root_count > spec.roots.len() as u64),
        (PREPARED, spec.listed_by != ListedBy::Master),
        (SETTLED, spec.listed_by == ListedBy::Client),
    ];
    files.into_iter().filter_map(|(name, is_needed)| is_needed.then_some(name))
}

pub(crate) fn create(path: &Path) -> io::Result<ListingWriter> {
    Writer::new(BufWriter::with_capacity(64 << 10, File::create(path)?))
}

pub(crate) fn records(path: &Path) -> io::Result<Reader<File>> {
    Reader::new(File::open(path)?)
}

pub(crate) fn roots(spec: &JobSpec, scratch: &Path) -> io::Result<Roots> {
    let more = (spec.root_count > spec.roots.len() as u64).then(|| records(&scratch.join(MORE_ROOTS))).transpose()?;
    let options = spec.copy.options.clone();
    let more = more.into_iter().flatten().map(move |record| {
        let Entry { key, source, status } = Entry::from_record(record?)?;
        Ok(Root::new(source, status, key, &options))
    });
    Ok(Box::new(spec.roots.clone().into_iter().map(Ok).chain(more)))
}
