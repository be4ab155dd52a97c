//! `--tables`: the planner that copies Iceberg and Delta tables so that the target is a table at every instant.
//!
//! It fixes one version of a table, reads all its metadata, and only then has the engine write: first the data, and
//! last the commit. If the source moves on under it, it starts again from the newer version.

mod delta;
mod files;
mod format;
mod iceberg;
mod needed;
mod outcome;
mod settings;

use std::time::Duration;

use anyhow::{Result, bail};
use async_trait::async_trait;
use engine::JobError;
use engine::job::subtree::{Planner, Subtree};
use engine::model::{Finder, JobSpec};
use store::{Location, Page, Uri};

pub use format::Format;
pub use outcome::TableOutcome;
pub use settings::Settings;

/// A table whose writers remove its files faster than they are copied is given up after so many versions.
const MAX_VERSIONS: usize = 8;
/// Lets a writer end the commit that has been caught half done.
const PAUSE: Duration = Duration::from_millis(300);

pub struct Tables;

/// An error that a newer version of the source would not cure, so the table is not tried again.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Refusal(String);

fn refuse<T>(cause: impl Into<String>) -> Result<T> {
    Err(Refusal(cause.into()).into())
}

#[async_trait]
impl Finder for Tables {
    async fn claims(&self, directory: &Location, first_page: &Page) -> store::Result<bool> {
        Ok(Format::of(directory, first_page).await?.is_some())
    }

    fn suspected_above<'k>(&self, key: &'k str) -> Option<&'k str> {
        format::table_above(key)
    }

    fn remark(&self, target: &Uri, key: &str) -> Option<String> {
        let table = target.join(format::iceberg_table_of(key)?);
        Some(format!(
            "{table} is an Iceberg table whose copy still points at the source. --tables makes one that stands alone."
        ))
    }
}

#[async_trait]
impl Planner for Tables {
    async fn copy(&self, subtree: &Subtree) -> Result<(), JobError> {
        let mut outcome = TableOutcome::new(subtree);
        let copied = copy_table(subtree, &mut outcome).await;
        let kind = outcome.format.map_or(String::new(), |format| format!("{format} "));
        outcome.error = copied.err().map(|error| format!("the {kind}table {}: {error:#}", subtree.source));
        subtree.describe(serde_json::to_value(&outcome).expect("it is plain data")).await;
        outcome.error.map_or(Ok(()), |error| Err(JobError::failed(error)))
    }

    fn check_found(&self, spec: &JobSpec, sources: &[Uri]) -> Result<(), JobError> {
        match Settings::of(spec)?.metadata_files.iter().find(|file| !sources.contains(&file.parent().parent())) {
            Some(file) => {
                Err(JobError::failed(format!("--table-metadata {file} belongs to no table that the job has found")))
            }
            None => Ok(()),
        }
    }
}

async fn copy_table(subtree: &Subtree, outcome: &mut TableOutcome) -> Result<()> {
    let (settings, source) = (Settings::of(subtree.spec())?, subtree.locate_source(&subtree.source)?);
    outcome.format = Format::at(&source).await?;
    let Some(format) = outcome.format else { bail!("it is gone since it was listed") };
    let (commits, pointer_name) = match format {
        Format::Iceberg => (source.join(iceberg::METADATA), iceberg::HINT),
        Format::Delta => (source.join(delta::LOG), delta::POINTER),
        Format::Hudi | Format::HiveAcid => {
            return refuse(
                "--tables does not copy this format; leave it out with --exclude, or copy its bytes without --tables",
            );
        }
    };
    let target = subtree.locate_target(&subtree.key)?;
    if let Some(other) = Format::at(&target).await?.filter(|other| *other != format) {
        return refuse(format!("{target} is another table, of the format {other}"));
    }
    let mut failure = None;
    for _ in 0..MAX_VERSIONS {
        // Read before the listing, so that it points at nothing newer than that.
        let pointer = files::read_pointer(&commits.join(pointer_name)).await?;
        let listing = files::list(&commits).await?;
        let digest = files::listing_digest(&listing);
        // Another try is of use only if the table has changed since the last one failed.
        if let Some((_, error)) = failure.take_if(|(earlier, _)| *earlier == digest) {
            return Err(error);
        }
        failure.iter().for_each(|(_, error)| tracing::info!("{source} has changed, and is copied anew: {error:#}"));
        outcome.notes.clear();
        let copied = match format {
            Format::Delta => Box::pin(delta::copy(subtree, listing, pointer, outcome)).await,
            _ => Box::pin(iceberg::copy(subtree, &settings, listing, pointer, outcome)).await,
        };
        match copied {
            Err(error) if !error.is::<Refusal>() && subtree.check().is_ok() => failure = Some((digest, error)),
            ended => return ended,
        }
        tokio::time::sleep(PAUSE).await;
    }
    failure
        .map_or(Ok(()), |(_, error)| Err(error.context(format!("{MAX_VERSIONS} versions in turn could not be copied"))))
}
