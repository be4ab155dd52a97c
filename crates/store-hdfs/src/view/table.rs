//! A viewfs mount table.

use std::collections::{BTreeMap, BTreeSet};

use hadoop_conf::Configuration;
use store::{Error, Result, Uri};

use super::overload::{self, DIRECT_SCHEME};

pub struct MountTable {
    /// Targets by mount point. `linkMergeSlash` is a link at the root.
    links: BTreeMap<String, Uri>,
    fallback: Option<Uri>,
}

/// Where a path of the view leads.
pub struct Place<'a> {
    /// `None` for the fallback.
    pub mount_point: Option<&'a str>,
    pub uri: Uri,
}

impl MountTable {
    pub fn new(authority: &str, conf: &Configuration) -> Result<Self> {
        Self::named(name_of(authority, conf, false)?, conf, false)
    }

    /// The table behind an `hdfs://` URI. Its mounts lead to NameNodes, and never into a table again.
    pub fn overloading(name: &str, conf: &Configuration) -> Result<Self> {
        Self::named(name, conf, true)
    }

    fn named(name: &str, conf: &Configuration, overloads: bool) -> Result<Self> {
        let prefix = format!("fs.viewfs.mounttable.{name}.");
        let mut table = MountTable { links: BTreeMap::new(), fallback: None };
        for (key, value) in conf.iter() {
            let Some(entry) = key.strip_prefix(&prefix).filter(|entry| entry.starts_with("link")) else { continue };
            table.add(entry, value.trim(), conf, overloads).map_err(|error| error.during(key))?;
        }
        match table.links.len() + usize::from(table.fallback.is_some()) {
            0 => Err(Error::refused(format!("the mount table {name} is empty: no {prefix}link.* is set"))),
            2.. if table.links.contains_key("/") => {
                Err(Error::refused(format!("{prefix}linkMergeSlash cannot be combined with other links")))
            }
            _ => Ok(table),
        }
    }

    fn add(&mut self, entry: &str, target: &str, conf: &Configuration, overloads: bool) -> Result<()> {
        let target = || {
            let uri = Uri::resolve(target, &Uri::parse(conf.get("fs.defaultFS").unwrap_or("file:///"))?)?;
            match overload::table_behind(&uri, conf)? {
                _ if uri.scheme == "viewfs" => Err(Error::refused("a mount cannot lead to viewfs")),
                Some(_) if overloads => Ok(Uri { scheme: DIRECT_SCHEME.into(), ..uri }),
                Some(name) => Err(Error::refused(format!("a mount cannot lead to the mount table {name}"))),
                None => Ok(uri),
            }
        };
        match entry.split_once('.').unwrap_or((entry, "")) {
            ("link", path) if path.starts_with('/') => drop(self.links.insert(Uri::local(path).path, target()?)),
            ("link", _) => return Err(Error::refused("a mount point must be an absolute path")),
            ("linkMergeSlash", "") => drop(self.links.insert("/".into(), target()?)),
            ("linkFallback", "") => self.fallback = Some(target()?),
            (kind, _) => return Err(Error::refused(format!("mounts of the kind {kind} are not supported"))),
        }
        Ok(())
    }

    pub fn targets(&self) -> impl Iterator<Item = &Uri> {
        self.links.values().chain(&self.fallback)
    }

    pub fn targets_below(&self, directory: &str) -> Vec<&Uri> {
        self.links.iter().filter_map(|(mount_point, target)| below(mount_point, directory).map(|_| target)).collect()
    }

    /// The deepest mount point that holds `path` wins.
    pub fn resolve(&self, path: &str) -> Option<Place<'_>> {
        // Of the mount points above a path, the deepest sorts last.
        let linked = self.links.iter().rev().find_map(|(mount_point, target)| {
            Some(Place { mount_point: Some(mount_point), uri: target.join(below(path, mount_point)?) })
        });
        linked.or_else(|| Some(Place { mount_point: None, uri: self.fallback.as_ref()?.join(path) }))
    }

    /// The names in `directory` that are mount points, or lead to some.
    pub fn names_in(&self, directory: &str) -> BTreeSet<&str> {
        self.links.keys().filter_map(|mount_point| below(mount_point, directory)?.split('/').nth(1)).collect()
    }

    pub fn is_mount_point(&self, path: &str) -> bool {
        self.links.contains_key(path)
    }
}

/// The name of the table that a URI's authority stands for.
pub fn name_of<'a>(authority: &'a str, conf: &'a Configuration, ignores_port_by_default: bool) -> Result<&'a str> {
    Ok(match authority.split_once(':') {
        Some((host, _)) if conf.flag("fs.viewfs.ignore.port.in.mount.table.name", ignores_port_by_default)? => host,
        _ if authority.is_empty() => conf.get("fs.viewfs.mounttable.default.name.key").unwrap_or("default"),
        _ => authority,
    })
}

/// What `path` adds to `ancestor`: nothing, or text that starts with a slash.
fn below<'a>(path: &'a str, ancestor: &str) -> Option<&'a str> {
    let rest = path.trim_end_matches('/').strip_prefix(ancestor.trim_end_matches('/'))?;
    (rest.is_empty() || rest.starts_with('/')).then_some(rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table(authority: &str, entries: &[(&str, &str)]) -> Result<MountTable> {
        let pairs = entries.iter().map(|(key, value)| (format!("fs.viewfs.mounttable.{key}"), value.to_string()));
        MountTable::new(authority, &Configuration::from_pairs(pairs))
    }

    fn resolve(table: &MountTable, path: &str) -> Option<String> {
        table.resolve(path).map(|place| place.uri.to_string())
    }

    #[test]
    fn the_deepest_mount_wins() {
        let links = [("t.link./a", "hdfs://x/1"), ("t.link./a/b.c/d/", "hdfs://y"), ("t.homedir", "/home")];
        let table = table("t", &links).unwrap();
        assert_eq!(resolve(&table, "/a/b.c").unwrap(), "hdfs://x/1/b.c");
        assert_eq!(resolve(&table, "/a/b.c/d/e").unwrap(), "hdfs://y/e");
        assert_eq!(resolve(&table, "/ab"), None);
        assert_eq!((table.names_in("/"), table.names_in("/a")), (["a"].into(), ["b.c"].into()));
    }

    #[test]
    fn no_authority_means_the_default_table() {
        let entries = [("default.linkMergeSlash", "hdfs://x/1"), ("t.linkFallback", "hdfs://y/2")];
        assert_eq!(resolve(&table("", &entries).unwrap(), "/f").unwrap(), "hdfs://x/1/f");
        let renamed = table("", &[entries[0], entries[1], ("default.name.key", "t")]).unwrap();
        assert_eq!(resolve(&renamed, "/f").unwrap(), "hdfs://y/2/f");
    }

    #[test]
    fn what_cannot_be_followed_is_refused_by_name() {
        for (entries, expected) in [
            (&[("t.linkNfly../a", "hdfs://x,hdfs://y")][..], "kind linkNfly"),
            (&[("t.link./a", "viewfs://t/a")], "t.link./a: a mount cannot lead to viewfs"),
            (&[("t.link./a", "hdfs://x"), ("t.linkMergeSlash", "hdfs://y")], "linkMergeSlash cannot be combined"),
            (&[("other.link./a", "hdfs://x")], "mount table t is empty"),
        ] {
            let error = table("t", entries).err().unwrap();
            assert!(error.message.contains(expected), "{error}");
        }
    }
}
