//! Listings that were made elsewhere.

use std::path::{Path, PathBuf};

use futures::StreamExt;
use futures::stream::{self, BoxStream};
use hadoop_io::listing::{Record, sort};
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
        let sorted = sort(records(path)?, keys::tree_order, scratch)?.map(|record| {
            let record = record?;
            check_key(&record, spec).map(|()| record)
        });
        refuse_collisions(sorted, &spec.target, can)
    }
}

fn check_key((key, status): &Record, spec: &JobSpec) -> Result<(), JobError> {
    let target = &spec.target;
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
    Ok(())
}

/// `sorted` is in tree order.
fn refuse_collisions(
    sorted: impl Iterator<Item = Result<Record, JobError>>,
    target: &Uri,
    can: Properties,
) -> Result<(), JobError> {
    // The records with the last key. A bucket may hold a file and a directory under one.
    let mut previous: Vec<Record> = Vec::new();
    for record in sorted {
        let (key, status) = record?;
        for (earlier_key, earlier) in &previous {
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
        previous.retain(|(earlier_key, _)| *earlier_key == key);
        previous.push((key, status));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use hadoop_io::CopyListingFileStatus;

    use super::*;

    /// A directory's key ends in a slash here.
    fn collides(keys: &[&str], implied_directories: bool) -> bool {
        let record = |key: &&str| {
            let status = CopyListingFileStatus { is_directory: key.ends_with('/'), ..Default::default() };
            Ok((key.trim_end_matches('/').to_owned(), status))
        };
        let can = Properties { implied_directories, ..Properties::default() };
        refuse_collisions(keys.iter().map(record), &Uri::local("/t"), can).is_err()
    }

    #[test]
    fn only_a_bucket_holds_a_file_and_a_directory_of_one_name_and_none_holds_two_files() {
        assert!(!collides(&["/a/", "/a/b", "/ab"], false));
        assert!(collides(&["/a", "/a/"], false) && collides(&["/a", "/a/b"], false));
        assert!(!collides(&["/a", "/a/", "/a/b"], true));
        assert!(collides(&["/a", "/a"], true) && collides(&["/a", "/a/", "/a"], true));
    }
}
