use std::collections::{BTreeMap, HashSet};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use crate::old_names::current_name;
use crate::variables::Expander;
use crate::{Configuration, Error, Location, site_file};

/// In rising precedence.
const SITE_FILES: [&str; 7] = [
    "core-site.xml",
    EMRFS_SITE,
    "hdfs-site.xml",
    "yarn-site.xml",
    "mapred-site.xml",
    "distcp-site.xml",
    "rdistcp-site.xml",
];
const EMRFS_SITE: &str = "emrfs-site.xml";
/// EMR keeps `emrfs-site.xml` here, after the other site files' directory on Hadoop's class path.
const EMRFS_DIR: &str = "/usr/share/aws/emr/emrfs/conf";

/// Collects files and settings, and resolves them as Hadoop would. Nothing is read before [`Loader::resolve`].
///
/// A later file overrides an earlier one, except for its final properties. [`Loader::set`] overrides every file.
///
/// | Limit | Value |
/// |---|---|
/// | A file with all that it includes | 16 MiB of UTF-8 |
/// | Includes of one file | 1,000, nested 16 deep |
/// | Nested elements | 32 |
/// | Substitutions in one value | 100 |
/// | Text produced by all substitutions | 64 MiB |
#[derive(Default)]
pub struct Loader {
    files: Vec<SourceFile>,
    overrides: Configuration,
}

struct SourceFile {
    path: PathBuf,
    required: bool,
}

struct RawValue {
    text: String,
    location: Option<Location>,
}

impl Loader {
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds those site files that the directory has, and EMR's own `emrfs-site.xml` if it has none.
    pub fn add_dir(&mut self, dir: impl AsRef<Path>) {
        let path = |name| match dir.as_ref().join(name) {
            path if name == EMRFS_SITE && !path.exists() => Path::new(EMRFS_DIR).join(name),
            path => path,
        };
        self.files.extend(SITE_FILES.map(|name| SourceFile { path: path(name), required: false }));
    }

    /// Adds a file that must exist.
    pub fn add_file(&mut self, path: impl AsRef<Path>) {
        self.files.push(SourceFile { path: path.as_ref().to_owned(), required: true });
    }

    /// Sets a key as `-D` does. The value may hold variables.
    pub fn set(&mut self, key: &str, value: &str) {
        self.overrides.set(key, value);
    }

    pub fn resolve(&self) -> Result<Configuration, Error> {
        let mut raw = self.read_files()?;
        for (key, value) in self.overrides.iter() {
            raw.insert(key.to_owned(), RawValue { text: value.to_owned(), location: None });
        }
        let mut expander = Expander::new(|key| raw.get(current_name(key)).map(|value| value.text.as_str()));
        let mut conf = Configuration::default();
        for (key, value) in &raw {
            let expanded = expander.expand(&value.text).map_err(|problem| {
                let error = Error::BadVariables { key: key.clone(), problem };
                match value.location.clone() {
                    Some(location) => location.error(error),
                    None => error,
                }
            })?;
            conf.set(key, &expanded);
        }
        Ok(conf)
    }

    fn read_files(&self) -> Result<BTreeMap<String, RawValue>, Error> {
        let mut values = BTreeMap::new();
        let mut final_keys = HashSet::new();
        for file in &self.files {
            let properties = match site_file::read(&file.path) {
                Err(Error::Unreadable { cause, .. }) if !file.required && cause.kind() == ErrorKind::NotFound => {
                    continue;
                }
                properties => properties?,
            };
            for property in properties {
                let key = current_name(&property.name);
                if let Some(text) = property.value.filter(|_| !final_keys.contains(key)) {
                    values.insert(key.to_owned(), RawValue { text, location: Some(property.location) });
                }
                if property.is_final {
                    final_keys.insert(key.to_owned());
                }
            }
        }
        Ok(values)
    }
}
