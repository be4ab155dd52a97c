//! A rename that replaces nothing, even if another process makes the name at the same moment.

use std::path::Path;
use std::{fs, io};

use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::io::Errno;

pub fn rename_to_new_name(from: &Path, to: &Path) -> io::Result<()> {
    match renameat_with(CWD, from, CWD, to, RenameFlags::NOREPLACE) {
        // NFS and old kernels lack the flag.
        Err(Errno::INVAL | Errno::NOSYS | Errno::OPNOTSUPP) => rename_by_link(from, to),
        renamed => Ok(renamed?),
    }
}

fn rename_by_link(from: &Path, to: &Path) -> io::Result<()> {
    match fs::hard_link(from, to) {
        Ok(()) => fs::remove_file(from).inspect_err(|error| {
            if error.kind() != io::ErrorKind::NotFound {
                fs::remove_file(to).ok();
            }
        }),
        // A directory cannot be linked, and on some file systems nothing can. Then all we can do is look first.
        Err(_) if to.symlink_metadata().is_ok() => Err(Errno::EXIST.into()),
        Err(_) => fs::rename(from, to),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neither_way_replaces_a_file_a_link_or_an_empty_directory() {
        for rename in [rename_to_new_name, rename_by_link] {
            let home = tempfile::TempDir::new().unwrap();
            let at = |name: &str| home.path().join(name);
            ["file", "other file"].iter().for_each(|name| fs::write(at(name), name).unwrap());
            ["directory", "other directory"].iter().for_each(|name| fs::create_dir(at(name)).unwrap());
            std::os::unix::fs::symlink("nowhere", at("link")).unwrap();
            for from in ["file", "directory"] {
                for to in ["other file", "other directory", "link"] {
                    assert_eq!(rename(&at(from), &at(to)).unwrap_err().kind(), io::ErrorKind::AlreadyExists);
                }
                rename(&at(from), &at(&format!("new {from}"))).unwrap();
                assert_eq!(rename(&at(from), &at("again")).unwrap_err().kind(), io::ErrorKind::NotFound);
            }
            assert_eq!(fs::read(at("new file")).unwrap(), b"file");
            assert_eq!(fs::read(at("other file")).unwrap(), b"other file");
        }
    }
}
