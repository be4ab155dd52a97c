//! `--tables`, `--table-metadata` and `--table-prefix`, and the flags that they cannot be combined with.

use engine::model::{Controls, Existing, JobSpec, Placement, Request, Root};
use engine::{Fault, JobError};
use hadoop_conf::Configuration;
use serde::{Deserialize, Serialize};
use store::{Stores, Uri};

use crate::format::{Format, table_above};
use crate::iceberg::{METADATA, MetadataName};

const METADATA_KEY: &str = "rdistcp.table.metadata";
const PREFIX_KEY: &str = "rdistcp.table.prefix";

#[derive(Default, Serialize, Deserialize)]
pub struct Settings {
    /// The current metadata files that the user has named.
    pub(crate) metadata_files: Vec<Uri>,
    /// Pairs of a prefix in metadata and the place in a source that it stands for.
    pub(crate) aliases: Vec<(Uri, Uri)>,
    /// Pairs of a prefix outside the sources and the key that its files are copied to.
    pub(crate) outside: Vec<(Uri, String)>,
}

impl Settings {
    pub fn is_wanted(conf: &Configuration) -> Result<bool, JobError> {
        let is_wanted = conf.flag("rdistcp.tables", false)?;
        match [(METADATA_KEY, "--table-metadata"), (PREFIX_KEY, "--table-prefix")]
            .iter()
            .find(|it| conf.get(it.0).is_some())
        {
            Some((_, flag)) if !is_wanted => Err(JobError::invalid(format!("{flag} needs --tables"))),
            _ => Ok(is_wanted),
        }
    }

    /// Refuses the flags that `--tables` cannot be combined with. It asks no store.
    pub fn check_flags(request: &Request, conf: &Configuration, has_java_listing: bool) -> Result<(), JobError> {
        let uses = |flag| Controls::flags_in_use(conf).any(|used| used == flag);
        let options = &request.options;
        let others = [
            (request.src_dest.is_some(), "--src and --dest; use -update with two paths"),
            (request.snapshots.is_some(), "-diff or -rdiff; a snapshot's path works as the source"),
            (has_java_listing, "a listing or filter in Java"),
            (options.existing == Existing::Overwrite, "-overwrite, since a table's files never change; use -update"),
            (options.placement == Placement::Atomic, "-atomic; each table appears in one step without it"),
            (options.placement == Placement::Direct, "-direct, which would show partial files"),
            (uses("retry-from"), "--retry-from; run the same command again"),
            (uses("preserve-policies"), "--preserve-policies"),
            (
                uses("newer-than") || uses("older-than"),
                "--newer-than or --older-than, since a table needs all its files",
            ),
            (uses("min-size") || uses("max-size"), "--min-size or --max-size, since a table needs all its files"),
            (uses("mirror") && uses("table-metadata"), "both --mirror and --table-metadata, which fixes one version"),
        ];
        match others.into_iter().find(|(is_used, _)| *is_used) {
            Some((_, other)) => Err(JobError::invalid(format!("--tables cannot be combined with {other}"))),
            None => Ok(()),
        }
    }

    /// Reads and checks the settings, and stores them in the spec, which turns the planner on.
    pub async fn add_to(
        spec: &mut JobSpec,
        conf: &Configuration,
        stores: &dyn Stores,
        working_dir: &Uri,
    ) -> Result<(), JobError> {
        if spec.lists_first {
            return Err(JobError::invalid(format!(
                "with --tables, the target {} must lie outside the sources",
                spec.target
            )));
        }
        if spec.copy.is_raw {
            return Err(JobError::invalid(
                "--tables cannot be combined with /.reserved/raw, where metadata cannot be read",
            ));
        }
        let values =
            |key| conf.get(key).into_iter().flat_map(str::lines).map(str::trim).filter(|line| !line.is_empty());
        let resolve = |text| Uri::resolve(text, working_dir).map_err(JobError::invalid);
        let mut settings = Settings::default();
        for text in values(METADATA_KEY) {
            let file = resolve(text)?;
            if MetadataName::parse(file.name()).is_none() || file.parent().name() != METADATA {
                let form = "<table>/metadata/v3.metadata.json or <table>/metadata/00003-<uuid>.metadata.json";
                return Err(JobError::invalid(format!("--table-metadata takes a file such as {form}, not '{text}'")));
            }
            if settings.metadata_files.iter().any(|other| other.parent() == file.parent() && *other != file) {
                return Err(JobError::invalid(format!("--table-metadata names two files in {}", file.parent())));
            }
            settings.metadata_files.push(file);
        }
        for text in values(PREFIX_KEY) {
            let (from, to) = split_mapping(text).ok_or_else(|| {
                JobError::invalid(format!("--table-prefix takes two absolute paths as OLD=NEW, not '{text}'"))
            })?;
            let (from, to) = (resolve(from)?, resolve(to)?);
            match below(&to, &spec.target).filter(|key| !key.is_empty()) {
                Some(key) => {
                    settings.outside.push((from, key.into()));
                    spec.protected.push(to);
                }
                None if spec.roots.iter().any(|root| below(&to, &root.source).is_some()) => {
                    settings.aliases.push((from, to))
                }
                None => {
                    let place = format!("{to} lies neither in a source nor below the target {}", spec.target);
                    return Err(JobError::invalid(format!("--table-prefix {from}={to}: {place}")));
                }
            }
        }
        // These mistakes would otherwise show only after a table is published.
        check_sources_are_whole(spec, stores).await?;
        settings.check_metadata_files(spec, stores).await?;
        settings.check_collisions(spec, stores).await?;
        spec.set_planner(serde_json::to_value(settings).expect("it is plain data"));
        Ok(())
    }

    async fn check_metadata_files(&self, spec: &JobSpec, stores: &dyn Stores) -> Result<(), JobError> {
        let knows_all_roots = spec.root_count == spec.roots.len() as u64;
        for file in &self.metadata_files {
            if knows_all_roots && !spec.roots.iter().any(|root| below(file, &root.source).is_some()) {
                return Err(JobError::invalid(format!("--table-metadata {file} lies in none of the sources")));
            }
            if stores.locate(file)?.stat().await?.is_none() {
                return Err(JobError::invalid(format!("--table-metadata {file} does not exist")));
            }
        }
        Ok(())
    }

    /// Refuses a `--table-prefix` whose place in the target a source or another prefix would fill too.
    async fn check_collisions(&self, spec: &JobSpec, stores: &dyn Stores) -> Result<(), JobError> {
        for (index, (from, key)) in self.outside.iter().enumerate() {
            let to = spec.target.join(key);
            let of_roots =
                spec.roots.iter().filter_map(|root| Some(root.source.join(below(&to, &spec.target.join(&root.key))?)));
            let mut others = Vec::new();
            for source in of_roots.filter(|source| source != from) {
                others.extend(stores.locate(&source)?.stat().await?.map(|_| source));
            }
            let overlaps = |other: &Uri| below(other, &to).or(below(&to, other)).is_some();
            others.extend(
                self.outside[..index]
                    .iter()
                    .filter(|(_, key)| overlaps(&spec.target.join(key)))
                    .map(|(from, _)| from.clone()),
            );
            if let Some(other) = others.first() {
                return Err(JobError::new(
                    Fault::DuplicateDestination,
                    format!("{other} and {from} would both be copied to {to}"),
                ));
            }
        }
        Ok(())
    }

    pub(crate) fn of(spec: &JobSpec) -> Result<Self, JobError> {
        spec.planner.as_ref().map_or(Ok(Settings::default()), Settings::deserialize).map_err(JobError::failed)
    }
}

/// Refuses a source that lies within a table's metadata.
async fn check_sources_are_whole(spec: &JobSpec, stores: &dyn Stores) -> Result<(), JobError> {
    for Root { source, .. } in &spec.roots {
        let around = table_above(&source.path).or(source.path.strip_suffix(METADATA).filter(|it| it.ends_with('/')));
        let Some(table) = around.map(|path| source.with_path(path)) else { continue };
        if let Some(Format::Iceberg | Format::Delta) = Format::at(&stores.locate(&table)?).await? {
            let message = format!("the source {source} is a part of a table; name its directory, {table}");
            return Err(JobError::invalid(message));
        }
    }
    Ok(())
}

/// What `uri` adds to `prefix`.
pub(crate) fn below<'u>(uri: &'u Uri, prefix: &Uri) -> Option<&'u str> {
    uri.path_below(prefix).filter(|_| uri.is_on_same_store(prefix))
}

/// Splits `OLD=NEW` at the first `=` that an absolute path follows, since a partition's name has one too.
fn split_mapping(text: &str) -> Option<(&str, &str)> {
    let is_absolute = |path: &str| {
        path.starts_with('/') || path.split_once(":/").is_some_and(|(scheme, _)| !scheme.contains(['/', '=']))
    };
    let mut halves = text.match_indices('=').map(|(place, _)| (&text[..place], &text[place + 1..]));
    halves.find(|(from, to)| is_absolute(from) && is_absolute(to))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mapping_may_name_partitions() {
        assert_eq!(split_mapping("s3://b/day=1=hdfs://nn/day=1"), Some(("s3://b/day=1", "hdfs://nn/day=1")));
        assert_eq!(split_mapping("/a=/b"), Some(("/a", "/b")));
        assert_eq!([split_mapping("/a"), split_mapping("a=/b"), split_mapping("/a=b")], [None; 3]);
    }
}
