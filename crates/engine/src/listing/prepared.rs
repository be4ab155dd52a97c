//! Listings that were made elsewhere.

use std::path::{Path, PathBuf};

use futures::StreamExt;
use futures::stream::{self, BoxStream};
use hadoop_io::listing::sort;
use store::{Properties, Uri};

use super::{Entry, Found, Listing, records};
use crate::model::{Fault, JobError, JobSpec, keys};

const RECORDS_PER_PAGE: usize = 1000;

/// A local SequenceFile in DistCp's format, ours or Apache's.
pub struct ListingFile(pub PathBuf);

impl Listing for ListingFile {
    fn pages(self: Box<Self>) -> BoxStream<'static, Result<Vec<Found>, JobError>> {
        let unreadable = |error: std::io::Error| JobError::failed(format!("cannot read the listing: {error}"));
        let records = match records(&self.0) {
            Ok(records) => records,
            Err(error) => return stream::iter([Err(unreadable(error))]).boxed(),
        };
        // Apache lists a file once for each of its chunks, and gives the source `/` the key `/`.
        let whole_files = records.filter(|record| !matches!(record, Ok((_, status)) if status.chunk_offset > 0));
        let entries = whole_files.map(move |record| {
            let (key, status) = record.map_err(unreadable)?;
            let key = match key.trim_matches('/') {
                "" => String::new(),
                inner => format!("/{inner}"),
            };
            Entry::from_record((key, status)).map(Found::Entry)
        });
        stream::iter(entries).chunks(RECORDS_PER_PAGE).map(|page| page.into_iter().collect()).boxed()
    }
}

impl ListingFile {
    /// Refuses keys that leave the target, repeat, or lie below a file, and sources that the job would destroy.
    pub(crate) fn check_keys(path: &Path, scratch: &Path, spec: &JobSpec, can: Properties) -> Result<(), JobError> {
        let target = &spec.target;
        let mut previous: Option<(String, hadoop_io::CopyListingFileStatus)> = None;
        for record in sort(records(path)?, keys::tree_order, scratch)? {
            let (key, status) = record?;
            let mut components = key.split('/');
            if components.next() != Some("") || components.any(|component| matches!(component, "" | "." | "..")) {
                return Err(JobError::invalid(format!(
                    "the listing gives {} the key {key:?}, which is no path below the target",
                    status.path
                )));
            }
            let source = Uri::parse(&status.path)?;
            if let Some(place) = source.path_below(target).filter(|_| source.is_on_same_store(target))
                && (place == key || spec.copy.options.delete && !place.contains("/.snapshot/"))
            {
                return Err(JobError::invalid(format!("the listed source {source} would be replaced or deleted")));
            }
            if let Some((earlier_key, earlier)) = &previous {
                let is_twin = *earlier_key == key && earlier.is_directory == status.is_directory;
                let is_below_file = !earlier.is_directory && keys::is_at_or_below(&key, earlier_key);
                if is_twin {
                    return Err(JobError::duplicate(&earlier.path, &status.path, target.join(earlier_key)));
                }
                if (*earlier_key == key || is_below_file) && !can.implied_directories {
                    let (first, second, place) = (&earlier.path, &status.path, target.join(earlier_key));
                    let clash = format!("{first} and {second} need {place} to be both a file and a directory");
                    return Err(JobError::new(Fault::DuplicateDestination, clash));
                }
            }
            previous = Some((key, status));
        }
        Ok(())
    }
}
