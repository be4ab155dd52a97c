//! The names of a directory of any size, in order, page by page.
//!
//! A directory is read once. Many names are sorted in runs, which wait in temporary files until their page comes.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Seek, Write};
use std::os::unix::ffi::OsStringExt;
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::ListOptions;

type Name = Vec<u8>;
type Run = Box<dyn Iterator<Item = io::Result<Name>> + Send>;

pub struct Listings {
    page_names: usize,
    run_names: usize,
    /// A shorter run stays in memory.
    spill_names: usize,
    /// The listings under way, by the cursor that continues them, the oldest first. One that is evicted is read again.
    unfinished: Mutex<VecDeque<(String, Merge)>>,
    count: AtomicU64,
}

const MAX_UNFINISHED: usize = 64;

impl Default for Listings {
    fn default() -> Self {
        let (unfinished, count) = Default::default();
        Listings { page_names: 1000, run_names: 100_000, spill_names: 8000, unfinished, count }
    }
}

impl Listings {
    /// The names, and the cursor of the next page: a number that tells listings apart, a slash, and the last name.
    pub fn page(&self, directory: &Path, options: ListOptions<'_>) -> io::Result<(Vec<Name>, Option<String>)> {
        let mut merge = match options.cursor.and_then(|cursor| self.take(cursor)) {
            Some(merge) => merge,
            None => self.read(directory, options)?,
        };
        let names: Vec<Name> = merge.by_ref().take(self.page_names).collect::<io::Result<_>>()?;
        let Some(last) = names.last().filter(|_| !merge.heads.is_empty()) else { return Ok((names, None)) };
        let cursor = format!("{}/{}", self.count.fetch_add(1, Relaxed), crate::name_to_cursor(last));
        let mut unfinished = self.unfinished.lock().unwrap();
        if unfinished.len() == MAX_UNFINISHED {
            unfinished.pop_front();
        }
        unfinished.push_back((cursor.clone(), merge));
        Ok((names, Some(cursor)))
    }

    fn take(&self, cursor: &str) -> Option<Merge> {
        let mut unfinished = self.unfinished.lock().unwrap();
        let index = unfinished.iter().position(|(own, _)| own == cursor)?;
        unfinished.remove(index).map(|(_, merge)| merge)
    }

    fn read(&self, directory: &Path, options: ListOptions<'_>) -> io::Result<Merge> {
        let after = options.cursor.and_then(|cursor| cursor.split_once('/')).map_or("", |(_, last)| last);
        let (after, mut merge, mut names) = (crate::name_of_cursor(after), Merge::default(), Vec::new());
        for entry in fs::read_dir(directory)? {
            let name = entry?.file_name().into_vec();
            if name > after && name.starts_with(options.prefix.as_bytes()) {
                names.push(name);
            }
            if names.len() == self.run_names {
                merge.add(self.sorted(std::mem::take(&mut names)))?;
            }
        }
        merge.add(self.sorted(names))?;
        Ok(merge)
    }

    /// Without room for a temporary file, the names stay in memory.
    fn sorted(&self, mut names: Vec<Name>) -> Run {
        names.sort_unstable();
        match (names.len() >= self.spill_names).then(|| spill(&names)) {
            Some(Ok(file)) => Box::new(BufReader::new(file).split(0)),
            _ => Box::new(names.into_iter().map(Ok)),
        }
    }
}

fn spill(names: &[Name]) -> io::Result<File> {
    let mut output = BufWriter::new(tempfile::tempfile()?);
    for name in names {
        output.write_all(name)?;
        output.write_all(&[0])?;
    }
    let mut file = output.into_inner()?;
    file.rewind()?;
    Ok(file)
}

#[derive(Default)]
struct Merge {
    runs: Vec<Run>,
    /// The next name of each run that has one, with the run's index.
    heads: BinaryHeap<Reverse<(Name, usize)>>,
}

impl Merge {
    fn add(&mut self, run: Run) -> io::Result<()> {
        self.runs.push(run);
        self.advance(self.runs.len() - 1)
    }

    fn advance(&mut self, run: usize) -> io::Result<()> {
        self.heads.extend(self.runs[run].next().transpose()?.map(|name| Reverse((name, run))));
        Ok(())
    }
}

impl Iterator for Merge {
    type Item = io::Result<Name>;

    fn next(&mut self) -> Option<Self::Item> {
        let Reverse((name, run)) = self.heads.pop()?;
        Some(self.advance(run).map(|()| name))
    }
}

#[cfg(test)]
mod tests {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;

    use tempfile::TempDir;

    use super::*;

    fn small() -> Listings {
        Listings { page_names: 7, run_names: 20, spill_names: 15, ..Listings::default() }
    }

    fn directory() -> (TempDir, Vec<Name>) {
        let directory = TempDir::new().unwrap();
        let starts: [&[u8]; 3] = [b"a\n", "é".as_bytes(), b"\xff"];
        let mut names = Vec::from_iter((0..70).map(|n| [starts[n % 3], n.to_string().as_bytes()].concat()));
        names.iter().for_each(|name| fs::write(directory.path().join(OsStr::from_bytes(name)), "").unwrap());
        names.sort();
        (directory, names)
    }

    fn all(mut page: impl FnMut(ListOptions<'_>) -> io::Result<(Vec<Name>, Option<String>)>) -> Vec<Name> {
        let (mut found, mut cursor) = (Vec::new(), None::<String>);
        loop {
            let (names, next) = page(ListOptions { cursor: cursor.as_deref(), ..ListOptions::default() }).unwrap();
            assert_eq!(names.len(), 7);
            found.extend(names);
            cursor = next;
            if cursor.is_none() {
                return found;
            }
        }
    }

    #[test]
    fn a_directory_is_read_once_and_comes_in_order() {
        let ((directory, names), listings) = (directory(), small());
        let found = all(|options| {
            listings.page(if options.cursor.is_none() { directory.path() } else { Path::new("/missing") }, options)
        });
        assert_eq!(found, names);
        assert!(listings.unfinished.lock().unwrap().is_empty());
    }

    #[test]
    fn a_cursor_serves_again_and_in_another_store() {
        let ((directory, names), listings) = (directory(), small());
        assert_eq!(all(|options| small().page(directory.path(), options)), names);
        let twice = |options: ListOptions<'_>| {
            listings.page(directory.path(), options).and(listings.page(directory.path(), options))
        };
        assert_eq!(all(twice), names);
    }

    #[test]
    fn abandoned_listings_do_not_pile_up() {
        let ((directory, _), listings) = (directory(), small());
        for _ in 0..2 * MAX_UNFINISHED {
            listings.page(directory.path(), ListOptions::default()).unwrap();
        }
        assert_eq!(listings.unfinished.lock().unwrap().len(), MAX_UNFINISHED);
    }
}
