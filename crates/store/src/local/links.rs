//! Symbolic links: those that are not to be followed, and those that lead in a circle.

use std::io;
use std::path::{Path, PathBuf};

use nix::errno::Errno;

use crate::{Error, ErrorKind, Result};

/// Which links are followed.
#[derive(Clone, Default)]
pub struct Links {
    /// No link below this directory is followed.
    pub opaque_below: Option<PathBuf>,
}

impl Links {
    fn root_above(&self, path: &Path) -> Option<&Path> {
        self.opaque_below.as_deref().filter(|root| path.starts_with(root) && path != *root)
    }

    pub fn follows(&self, path: &Path) -> bool {
        self.root_above(path).is_none()
    }

    pub fn is_opaque(&self, path: &Path) -> bool {
        !self.follows(path) && path.is_symlink()
    }

    /// Fails if the way to `path` leads through a link that is not followed.
    pub fn check_ancestors(&self, path: &Path) -> Result<()> {
        path.parent().map_or(Ok(()), |parent| self.check_directory(parent))
    }

    /// Fails if the way into `directory` leads through a link that is not followed.
    pub fn check_directory(&self, directory: &Path) -> Result<()> {
        let Some(root) = self.root_above(directory) else { return Ok(()) };
        let mut at = root.to_owned();
        for name in directory.components().skip(root.components().count()) {
            at.push(name);
            match at.symlink_metadata() {
                Ok(found) if found.is_symlink() => {
                    let message = format!("{} is a symbolic link, which is not followed here", at.display());
                    return Err(Error::new(ErrorKind::NotADirectory, message));
                }
                Ok(_) => {}
                Err(error) if leads_nowhere(&error) => break,
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }

    /// For calls that would act on what a link at `path` leads to.
    pub fn refuse_opaque(&self, path: &Path) -> Result<()> {
        match self.is_opaque(path) {
            true => Err(Error::refused("it is a symbolic link, which is not followed here")),
            false => Ok(()),
        }
    }

    /// `path` with the links that are followed resolved, as far as it exists.
    pub fn resolve(&self, path: &Path) -> PathBuf {
        let mut followed = self.root_above(path).unwrap_or(path).ancestors();
        let real = followed.find_map(|at| Some(at.canonicalize().ok()?.join(path.strip_prefix(at).ok()?)));
        real.unwrap_or_else(|| path.to_owned())
    }
}

pub fn leads_nowhere(error: &io::Error) -> bool {
    use io::ErrorKind::{InvalidFilename, NotADirectory, NotFound};
    matches!(error.kind(), NotFound | NotADirectory | InvalidFilename) || is_loop(error)
}

fn is_loop(error: &io::Error) -> bool {
    error.raw_os_error() == Some(Errno::ELOOP as i32)
}

/// Finds the links in one directory that a walk would follow for ever.
pub struct Loops<'a> {
    directory: &'a Path,
    /// Where each directory on the way here really is. Filled at the first link to a directory.
    passed: Vec<PathBuf>,
}

impl<'a> Loops<'a> {
    pub fn within(directory: &'a Path) -> Self {
        Loops { directory, passed: Vec::new() }
    }

    /// Refuses a link that points at or above a directory on the way here, since a walk would come back to it.
    pub fn check(&mut self, link: &Path) -> Result<()> {
        let target = match link.canonicalize() {
            Err(error) if is_loop(&error) => return Err(Error::refused("it is a loop of symbolic links")),
            Ok(target) if target.is_dir() => target,
            _ => return Ok(()),
        };
        if self.passed.is_empty() {
            self.passed.extend(self.directory.ancestors().filter_map(|passed| passed.canonicalize().ok()));
        }
        match self.passed.iter().any(|passed| passed.starts_with(&target)) {
            true => Err(Error::refused(format!("it is a loop: a symbolic link back to {}", target.display()))),
            false => Ok(()),
        }
    }
}
