//! The settings by which a user looks before a job, limits it, and proves its result.

use std::path::Path;

use hadoop_conf::Configuration;
use serde::{Deserialize, Serialize};
use store::Uri;

use super::files::local_uri;
use super::{Globs, JobError, Selection};

const TARGET_EXISTS_KEY: &str = "rdistcp.target.exists";
/// The flags that choose what the client prints.
const CONSOLE_SWITCHES: [&str; 3] = ["json", "verbose", "quiet"];
const SWITCHES: [&str; 9] =
    ["dry-run", "check", "trash", "allow-empty", "preserve-policies", "keep-attributes", "live", "mirror", "tables"];
const VALUED: [&str; 14] = [
    "state",
    "verify",
    "max-delete",
    "backup-dir",
    "report",
    "retry-from",
    "newer-than",
    "older-than",
    "min-size",
    "max-size",
    "include",
    "exclude",
    "table-metadata",
    "table-prefix",
];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    #[default]
    Copy,
    /// Decide as a copy would, and change nothing.
    DryRun,
    /// Compare, and change nothing.
    Check,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum DeleteCap {
    Files(u64),
    Percent(f64),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ReportFile {
    At(Uri),
    StandardOutput,
    /// The job's status page, in place of a line for each file.
    Page(Uri),
}

impl ReportFile {
    pub fn read(conf: &Configuration) -> Result<Option<Self>, JobError> {
        if conf.get(&key_of("report")) == Some("-") {
            return Ok(Some(ReportFile::StandardOutput));
        }
        let is_page = |uri: &Uri| [".html", ".htm"].iter().any(|end| uri.path.to_ascii_lowercase().ends_with(end));
        Ok(file(conf, "report")?.map(|uri| if is_page(&uri) { ReportFile::Page(uri) } else { ReportFile::At(uri) }))
    }
}

pub struct Controls {
    pub mode: Mode,
    pub reads_back: bool,
    pub max_delete: Option<DeleteCap>,
    pub selection: Selection,
    pub globs: Globs,
    pub preserves_policies: bool,
    pub keeps_attributes: bool,
    /// Set by a Java caller. It decides the layout, whether or not the target really exists.
    pub target_exists: Option<bool>,
    pub prints_json: bool,
    pub is_verbose: bool,
    pub is_quiet: bool,
    pub backup_dir: Option<String>,
    pub uses_trash: bool,
    pub allows_empty: bool,
    pub report: Option<ReportFile>,
    pub retry_from: Option<Uri>,
    pub is_live: bool,
    pub is_mirror: bool,
    /// The directory of `--state`, as the user has typed it.
    pub state: Option<String>,
}

impl Controls {
    pub fn read(conf: &Configuration) -> Result<Self, JobError> {
        let switch = |flag: &str| conf.flag(&key_of(flag), false);
        let mode = match (switch("dry-run")?, switch("check")?) {
            (true, true) => return Err(JobError::invalid("--dry-run and --check cannot be combined")),
            (true, false) => Mode::DryRun,
            (false, true) => Mode::Check,
            (false, false) => Mode::Copy,
        };
        let reads_back = value(conf, "verify", "readback or checksum", |text| match text {
            "readback" => Some(true),
            "checksum" => Some(false),
            _ => None,
        });
        if switch("verbose")? && switch("quiet")? {
            return Err(JobError::invalid("--verbose and --quiet cannot be combined"));
        }
        Ok(Controls {
            mode,
            reads_back: reads_back?.unwrap_or_default(),
            max_delete: value(
                conf,
                "max-delete",
                "a number of files such as 1000, or a share such as 5%",
                DeleteCap::parse,
            )?,
            selection: Selection::read(conf)?,
            globs: Globs::read(conf)?,
            preserves_policies: switch("preserve-policies")?,
            keeps_attributes: switch("keep-attributes")?,
            target_exists: conf.get(TARGET_EXISTS_KEY).map(|_| conf.flag(TARGET_EXISTS_KEY, true)).transpose()?,
            prints_json: switch("json")?,
            is_verbose: switch("verbose")?,
            is_quiet: switch("quiet")?,
            backup_dir: conf.get(&key_of("backup-dir")).map(str::to_owned),
            uses_trash: switch("trash")?,
            allows_empty: switch("allow-empty")?,
            report: ReportFile::read(conf)?,
            retry_from: file(conf, "retry-from")?,
            is_live: switch("live")? || switch("mirror")?,
            is_mirror: switch("mirror")?,
            state: conf.get(&key_of("state")).map(str::to_owned),
        })
    }

    pub fn report_uri(&self) -> Option<&Uri> {
        if let Some(ReportFile::At(uri) | ReportFile::Page(uri)) = &self.report { Some(uri) } else { None }
    }

    /// Whether the user is told of every file, also of those that need nothing.
    pub fn wants_every_file(&self) -> bool {
        self.is_verbose || matches!(self.report, Some(ReportFile::At(_) | ReportFile::StandardOutput))
    }

    /// The flags in use that only choose what the client prints.
    pub fn console_flags_in_use(conf: &Configuration) -> impl Iterator<Item = &'static str> {
        CONSOLE_SWITCHES.into_iter().filter(|flag| conf.flag(&key_of(flag), false).unwrap_or(true))
    }

    /// The settings that repeat this job later and from another directory: ages become times, and paths absolute.
    pub fn pinned_settings(&self, conf: &Configuration) -> Vec<(String, String)> {
        let in_use = Self::flags_in_use(conf).map(key_of).filter_map(|key| Some((conf.get(&key)?.to_owned(), key)));
        let files = [("report", self.report_uri()), ("retry-from", self.retry_from.as_ref())];
        let files = files.into_iter().filter_map(|(flag, uri)| Some((key_of(flag), uri?.to_string())));
        let times = self.selection.times().map(|(flag, time)| (key_of(flag), time));
        let layout = self.target_exists.map(|exists| (TARGET_EXISTS_KEY.into(), exists.to_string()));
        in_use.map(|(value, key)| (key, value)).chain(files).chain(times).chain(layout).collect()
    }

    /// The flags whose settings are in use, without their dashes.
    pub fn flags_in_use(conf: &Configuration) -> impl Iterator<Item = &'static str> {
        let switches = SWITCHES.into_iter().filter(|flag| conf.flag(&key_of(flag), false).unwrap_or(true));
        switches.chain(VALUED.into_iter().filter(|flag| conf.get(&key_of(flag)).is_some()))
    }
}

fn key_of(flag: &str) -> String {
    format!("rdistcp.{}", flag.replace('-', "."))
}

/// Parses the setting behind a flag. `expected` describes a valid value, for the error.
pub(crate) fn value<T>(
    conf: &Configuration,
    flag: &str,
    expected: &str,
    parse: impl Fn(&str) -> Option<T>,
) -> Result<Option<T>, JobError> {
    let key = key_of(flag);
    let wrong = |text: &str| JobError::invalid(format!("--{flag} ({key}) takes {expected}, not '{text}'"));
    conf.get(&key).map(|text| parse(text).ok_or_else(|| wrong(text))).transpose()
}

fn file(conf: &Configuration, flag: &str) -> Result<Option<Uri>, JobError> {
    let parse = |text: &str| Uri::parse(text).ok().or_else(|| local_uri(Path::new(text)).ok());
    value(conf, flag, "a local file such as report.jsonl, or a URI", parse)
}

impl DeleteCap {
    fn parse(text: &str) -> Option<Self> {
        match text.strip_suffix('%') {
            Some(share) => share.parse().ok().filter(|share| (0.0..=100.0).contains(share)).map(DeleteCap::Percent),
            None => text.parse().ok().map(DeleteCap::Files),
        }
    }

    /// Fails if deleting `doomed` of the `total` files in `place` would exceed the cap.
    pub(crate) fn check(self, doomed: u64, total: u64, place: &str) -> Result<(), JobError> {
        let (is_over, cap) = match self {
            DeleteCap::Files(cap) => (doomed > cap, cap.to_string()),
            DeleteCap::Percent(cap) => (doomed as f64 * 100.0 > cap * total as f64, format!("{cap}%")),
        };
        if is_over {
            return Err(JobError::failed(format!(
                "{doomed} of the {total} files of {place} would be deleted, which is over --max-delete {cap}; none was"
            )));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cap_may_be_reached_but_not_passed() {
        for (cap, most) in [("3", 3), ("0", 0), ("5%", 10), ("0.5%", 1)] {
            let cap = DeleteCap::parse(cap).unwrap();
            assert!(cap.check(most, 200, "x").is_ok() && cap.check(most + 1, 200, "x").is_err(), "{cap:?}");
        }
        assert!(["-1", "101%", "NaN%", "1.5", "%"].into_iter().all(|text| DeleteCap::parse(text).is_none()));
    }
}
