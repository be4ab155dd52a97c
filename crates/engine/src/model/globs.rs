//! `--include` and `--exclude`: patterns as in a `.gitignore` that lies in each source directory.

use hadoop_conf::Configuration;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use serde::{Deserialize, Serialize};

use super::{JobError, Root, keys};

const MAX_BYTES: usize = 64 << 10;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Globs {
    include: Vec<String>,
    exclude: Vec<String>,
    /// There are several sources, or a glob, so each source directory is also tested by its own name.
    pub(crate) tests_roots: bool,
}

#[derive(Clone)]
pub struct GlobFilter {
    include: Option<Gitignore>,
    exclude: Option<Gitignore>,
    tests_roots: bool,
}

impl Globs {
    pub(super) fn read(conf: &Configuration) -> Result<Self, JobError> {
        let lines = |key| {
            conf.get(key)
                .unwrap_or_default()
                .trim_start_matches('\u{feff}')
                .lines()
                .map(str::trim)
                .filter(|line| !line.is_empty())
        };
        let [include, exclude] = ["rdistcp.include", "rdistcp.exclude"].map(|key| lines(key).map(Into::into).collect());
        let globs = Globs { include, exclude, tests_roots: false };
        globs.compile().map(|_| globs)
    }

    pub fn is_empty(&self) -> bool {
        self.include.is_empty() && self.exclude.is_empty()
    }

    pub(crate) fn patterns(&self) -> [&[String]; 2] {
        [&self.include, &self.exclude]
    }

    pub(crate) fn compile(&self) -> Result<GlobFilter, JobError> {
        let (include, exclude) = (compile("include", &self.include)?, compile("exclude", &self.exclude)?);
        Ok(GlobFilter { include, exclude, tests_roots: self.tests_roots })
    }
}

fn compile(flag: &str, patterns: &[String]) -> Result<Option<Gitignore>, JobError> {
    let wrong = |cause: String| JobError::invalid(format!("--{flag} (rdistcp.{flag}): {cause}"));
    if patterns.iter().map(String::len).sum::<usize>() > MAX_BYTES {
        return Err(wrong(format!("the patterns are over the limit of {} KiB", MAX_BYTES >> 10)));
    }
    let mut builder = GitignoreBuilder::new(".");
    builder.allow_unclosed_class(false);
    for pattern in patterns {
        // A URI or a relative path would match nothing, and so copy what the user meant to leave out.
        if pattern.contains("://") || pattern.split('/').any(|name| name == "." || name == "..") {
            return Err(wrong(format!("'{pattern}' must be a name or a path below the source, such as /logs/*.tmp")));
        }
        let escape = if pattern.starts_with('#') { "\\" } else { "" };
        builder.add_line(None, &format!("{escape}{pattern}")).map_err(|error| wrong(error.to_string()))?;
    }
    (!patterns.is_empty()).then(|| builder.build()).transpose().map_err(|error| wrong(error.to_string()))
}

/// A pattern that matches a directory matches all below it.
fn matches(patterns: &Gitignore, path: &str, is_directory: bool) -> bool {
    let mut ancestry = keys::ancestry(path).filter(|ancestor| !ancestor.is_empty());
    ancestry.any(|ancestor| patterns.matched(&ancestor[1..], is_directory || ancestor != path).is_ignore())
}

/// A `path` is the part of a key below its source directory.
impl GlobFilter {
    /// Directories that no `--include` matches are still listed, since what lies in them may match.
    pub fn lists(&self, path: &str, is_directory: bool) -> bool {
        !self.excludes(path, is_directory) && (is_directory || self.includes(path, false))
    }

    pub fn lists_root(&self, root: &Root) -> bool {
        let is_directory = root.status.is_directory;
        is_directory && !self.tests_roots || self.lists(&format!("/{}", root.source.name()), is_directory)
    }

    /// Whether the patterns select the entry. `-delete` removes only what they select.
    pub fn selects(&self, path: &str, is_directory: bool) -> bool {
        !self.excludes(path, is_directory) && self.includes(path, is_directory)
    }

    fn excludes(&self, path: &str, is_directory: bool) -> bool {
        self.exclude.as_ref().is_some_and(|patterns| matches(patterns, path, is_directory))
    }

    /// The deepest match decides, so that `!` can take a part out again.
    fn includes(&self, path: &str, is_directory: bool) -> bool {
        let path = path.trim_start_matches('/');
        self.include.as_ref().is_none_or(|it| it.matched_path_or_any_parents(path, is_directory).is_ignore())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filter(include: &str, exclude: &str) -> Result<GlobFilter, JobError> {
        let pairs = [("rdistcp.include", include), ("rdistcp.exclude", exclude)];
        Globs::read(&Configuration::from_pairs(pairs.map(|(key, value)| (key.into(), value.into()))))?.compile()
    }

    #[test]
    fn matches_as_a_gitignore_does() {
        let filter = filter("", "\u{feff}*.tmp\r\n\r\n!keep.tmp\n/top\ncache/\na/**/z\n#x").unwrap();
        for path in ["/f.tmp", "/d/f.tmp/g", "/top", "/top/keep.tmp", "/d/cache/f", "/a/z", "/a/b/c/z", "/#x"] {
            assert!(!filter.lists(path, false), "{path}");
        }
        for path in ["/keep.tmp", "/d/top", "/cache", "/d/a/z", "/ftmp", "/.f"] {
            assert!(filter.lists(path, false), "{path}");
        }
    }

    #[test]
    fn excluding_wins_and_other_directories_are_listed_but_not_deleted() {
        let filter = filter("*.{orc,csv}\n/docs", "old").unwrap();
        assert!(["/d/f.orc", "/f.csv", "/docs/d/f"].iter().all(|path| filter.lists(path, false)));
        assert!(!["/f", "/old/f.orc", "/docs/old"].iter().any(|path| filter.lists(path, false)));
        assert!(filter.lists("/d", true) && !filter.selects("/d", true) && filter.selects("/docs/d", true));
    }

    #[test]
    fn refuses_what_could_match_nothing() {
        assert!(["[a", "{a", "./tmp", "hdfs://nn/tmp"].iter().all(|pattern| filter("", pattern).is_err()));
    }
}
