//! Where a path in a table's metadata is read, and what it becomes. No path leads anywhere that the user has not named.

use anyhow::Result;
use engine::job::subtree::Subtree;
use md5::{Digest, Md5};
use store::Uri;

use crate::needed::NeededFile;
use crate::settings::below;
use crate::{Settings, refuse};

/// A prefix in metadata, where its files are read, and the key that they go to.
#[derive(Clone)]
struct Mapping {
    prefix: Uri,
    source: Uri,
    key: String,
}

pub struct Paths {
    /// The longest prefix first.
    mappings: Vec<Mapping>,
    table: Mapping,
    /// The job's target, without a slash at its end.
    target: String,
}

pub struct Place {
    pub source: Uri,
    pub key: String,
}

impl Paths {
    pub fn new(subtree: &Subtree, settings: &Settings, location: &str) -> Result<Self> {
        let spec = subtree.spec();
        // A mirror's rounds would delete a table's files out of turn, unless they lie in its own directory.
        let roots = spec.roots.iter().filter(|root| root.status.is_directory && !spec.copy.is_mirror);
        let roots = Vec::from_iter(roots.map(|root| (root.source.clone(), root.key.clone())));
        Paths::of((&subtree.source, &subtree.key), location, &roots, settings, &spec.target)
    }

    /// `location` is what the table's metadata calls its directory.
    pub(super) fn of(
        (found, key): (&Uri, &str),
        location: &str,
        roots: &[(Uri, String)],
        settings: &Settings,
        target: &Uri,
    ) -> Result<Self> {
        let as_it_is = |(source, key): &(Uri, String)| Mapping {
            prefix: source.clone(),
            source: source.clone(),
            key: key.clone(),
        };
        let (table, location) = (as_it_is(&(found.clone(), key.into())), Uri::resolve(location, found)?);
        let places = Vec::from_iter([table.clone()].into_iter().chain(roots.iter().map(as_it_is)));
        let mut mappings = Vec::from_iter(settings.outside.iter().map(as_it_is));
        for (prefix, meant) in &settings.aliases {
            for Mapping { source, key, .. } in &places {
                let within = below(meant, source).map(|rest| (prefix.clone(), meant.clone(), format!("{key}{rest}")));
                let around = below(source, meant).map(|rest| (prefix.join(rest), source.clone(), key.clone()));
                mappings.extend(within.or(around).map(|(prefix, source, key)| Mapping { prefix, source, key }));
            }
        }
        // The table's own directory comes first, so that a wider mapping never takes its files elsewhere.
        mappings.insert(0, Mapping { prefix: location.clone(), ..table.clone() });
        mappings.insert(0, table.clone());
        for place in places {
            // The table may spell its store in another way, such as `s3` for `s3a`.
            let is_respelt = location.path == found.path && place.source.is_on_same_store(found);
            mappings.extend(
                is_respelt.then(|| Mapping { prefix: location.with_path(&place.source.path), ..place.clone() }),
            );
            mappings.push(place);
        }
        mappings.sort_by_key(|mapping| std::cmp::Reverse(mapping.prefix.path.len()));
        let target = format!("{}://{}{}", target.scheme, target.authority, target.path.trim_end_matches('/'));
        Ok(Paths { mappings, table, target })
    }

    /// Takes over how a table on the target spells its own place, such as `file:/t` or `s3://b/t`, so that its files
    /// stay as they are.
    pub fn spelt_as(self, location: Option<&str>) -> Self {
        let place = |text: &str| {
            let uri = Uri::resolve(text, &Uri::local("/")).ok().filter(|_| text.contains(":/"))?;
            let scheme = if ["s3a", "s3n"].contains(&&*uri.scheme) { "s3".into() } else { uri.scheme.clone() };
            Some(Uri { scheme, ..uri })
        };
        let own = location.filter(|location| place(location).is_some_and(|it| Some(it) == place(&self.location())));
        match own.and_then(|location| location.trim_end_matches('/').strip_suffix(&self.table.key)) {
            Some(target) => Paths { target: target.into(), ..self },
            None => self,
        }
    }

    /// How the target's metadata names a key.
    pub fn text(&self, key: &str) -> String {
        [&self.target, key].concat()
    }

    pub fn location(&self) -> String {
        self.text(&self.table.key)
    }

    pub fn find(&self, path: &str) -> Option<Place> {
        let uri = Uri::resolve(path, &self.table.source).ok()?;
        let (mapping, rest) =
            self.mappings.iter().find_map(|mapping| Some((mapping, below(&uri, &mapping.prefix)?)))?;
        Some(Place { source: mapping.source.join(rest), key: [&mapping.key, rest].concat() })
    }

    fn live(&self, path: &str) -> Result<Place> {
        match self.find(path) {
            Some(place) => Ok(place),
            None => refuse(format!("it names {path}, which matches no prefix; map its directory with --table-prefix")),
        }
    }

    fn is_in_table(&self, Place { source, key }: &Place) -> bool {
        below(source, &self.table.source).is_some_and(|rest| key.strip_prefix(&self.table.key) == Some(rest))
    }

    /// Maps a live file that is copied as it is.
    pub fn copied(&self, path: &str, len: u64) -> Result<NeededFile> {
        let place = self.live(path)?;
        let outside = (!self.is_in_table(&place)).then_some(place.source);
        Ok(NeededFile { key: place.key, len: Some(len), outside })
    }

    /// Maps a live file that is rewritten. One from outside moves into the table, where no plain copy replaces it.
    pub fn rewritten(&self, path: &str) -> Result<Place> {
        let place = self.live(path)?;
        Ok(if self.is_in_table(&place) { place } else { Place { key: self.key_in_table(path), ..place } })
    }

    /// Maps a path whose file is not opened. It must not point at the source either, or expiring the copy's snapshots
    /// would delete the source's file.
    pub fn renamed(&self, path: &str, is_rewritten: bool) -> String {
        let place = self.find(path).filter(|place| !is_rewritten || self.is_in_table(place));
        self.text(&place.map_or_else(|| self.key_in_table(path), |place| place.key))
    }

    fn key_in_table(&self, path: &str) -> String {
        let (directory, name) = path.rsplit_once('/').unwrap_or(("", path));
        format!("{}/relocated/{}-{name}", self.table.key, hex::encode(&Md5::digest(directory)[..8]))
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    /// `s3a://b/wh` is copied to `hdfs://dr/t`, and has a table that calls itself `s3://b/wh/db/x`.
    pub fn paths() -> Paths {
        let uri = |text| Uri::parse(text).unwrap();
        let settings = Settings {
            aliases: vec![(uri("hdfs://old/w"), uri("s3a://b/wh"))],
            outside: vec![(uri("s3a://cold/x"), "/cold".into())],
            ..Settings::default()
        };
        let roots = [(uri("s3a://b/wh"), String::new())];
        Paths::of((&uri("s3a://b/wh/db/x"), "/db/x"), "s3://b/wh/db/x/", &roots, &settings, &uri("hdfs://dr/t"))
            .unwrap()
    }

    #[test]
    fn each_spelling_leads_to_one_place() {
        for (path, source, key) in [
            ("s3://b/wh/db/x/data/a=%2F/f", "s3a://b/wh/db/x/data/a=%2F/f", "/db/x/data/a=%2F/f"),
            ("s3a://b/wh/db/x/f", "s3a://b/wh/db/x/f", "/db/x/f"),
            ("s3://b/wh/db/xy/f", "s3a://b/wh/db/xy/f", "/db/xy/f"),
            ("hdfs://old/w/db/x/f", "s3a://b/wh/db/x/f", "/db/x/f"),
            ("s3a://cold/x/f", "s3a://cold/x/f", "/cold/f"),
        ] {
            let place = paths().find(path).unwrap();
            assert_eq!((place.source.to_string(), place.key), (source.into(), key.into()));
        }
    }

    #[test]
    fn a_target_keeps_its_own_spelling_but_not_the_location_of_a_byte_copy() {
        assert_eq!(paths().spelt_as(Some("HDFS://dr/t/db/x/")).text("/f"), "HDFS://dr/t/f");
        assert_eq!(paths().spelt_as(Some("hdfs://other/t/db/x")).text("/f"), "hdfs://dr/t/f");
    }

    #[test]
    fn no_path_leads_out() {
        for path in [
            "s3://b/wh/db/x/../../../secret",
            "s3://b/whole/f",
            "file:/etc/passwd",
            "s3a://cold/xx",
            "",
            "a:b",
            "s3://x/..",
        ] {
            assert!(paths().copied(path, 1).is_err() && paths().rewritten(path).is_err(), "{path}");
            let renamed = Uri::parse(&paths().renamed(path, false)).unwrap();
            assert!(renamed.path.starts_with("/t/db/x/relocated/"), "{renamed}");
        }
    }

    #[test]
    fn a_rewritten_file_from_outside_moves_into_the_table() {
        let place = paths().rewritten("s3://b/wh/data/d.parquet").unwrap();
        assert!(place.key.starts_with("/db/x/relocated/") && place.key.ends_with("-d.parquet"));
        assert_eq!(paths().renamed("s3://b/wh/data/d.parquet", true), paths().text(&place.key));
    }
}
