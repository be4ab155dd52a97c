//! Compares the attributes of the top directory for `--check`, where the listing has only its contents.
//!
//! A copy stores them in a bucket under `--keep-attributes`, so there a difference counts. Any other copy leaves them
//! alone, and a difference is only worth a warning.

use store::Stores;

use super::Commit;
use crate::context::JobContext;
use crate::model::{FileResult, JobError, JobSpec, Mode, Reason, Record};
use crate::target::Attributes;

/// Records a difference that counts.
pub async fn check(commit: &mut Commit<'_>) -> Result<(), JobError> {
    let JobContext { spec, stores, .. } = commit.context;
    if spec.copy.mode == Mode::Check
        && is_counted(spec, &**stores)?
        && let Some(name) = first_difference(spec, &**stores).await?
    {
        let source = spec.unlisted_top().map(|root| root.source.clone());
        let differs = Record::new(String::new(), source, 0, FileResult::Differs, Reason::Attributes);
        let detail = Some(format!("the {name} differs"));
        commit.state.count_and_record(Record { is_directory: true, detail, ..differs }, true)?;
    }
    Ok(())
}

/// The first preserved attribute that differs, unless the check has counted that among its differences.
pub async fn top_difference(spec: &JobSpec, stores: &dyn Stores) -> Result<Option<&'static str>, JobError> {
    if is_counted(spec, stores)? { Ok(None) } else { first_difference(spec, stores).await }
}

fn is_counted(spec: &JobSpec, stores: &dyn Stores) -> Result<bool, JobError> {
    Ok(spec.copy.keeps_attributes && stores.locate(&spec.target)?.is_object())
}

async fn first_difference(spec: &JobSpec, stores: &dyn Stores) -> Result<Option<&'static str>, JobError> {
    let Some(root) = spec.unlisted_top().filter(|_| Attributes::concern_directories(&spec.copy)) else {
        return Ok(None);
    };
    let (source, target) = (stores.locate(&root.source)?, stores.locate(&spec.target)?);
    let (Some(wanted), Some(present)) = (source.stat().await?, target.stat().await?) else { return Ok(None) };
    Ok(Attributes::read(&spec.copy, &source, &wanted).await?.difference(&target, &present).await?)
}
