//! Reads one page of a directory for a walk.

use std::sync::Arc;

use store::{ListOptions, Location, Page, Stores, Uri};

use super::claims::ClaimCheck;
use crate::model::markers::SUCCESS_MARKER;
use crate::model::{ClaimedDirectory, JobSpec, with_retries};

/// A directory whose next page is still to be read.
pub struct Directory {
    pub key: String,
    pub source: Uri,
    /// `None` before the first page.
    pub cursor: Option<String>,
    pub is_root: bool,
    /// See [`JobSpec::glob_start`].
    pub glob_start: usize,
}

pub enum Read {
    Page(Page),
    /// The planner has claimed the directory, or one above it.
    Claimed(ClaimedDirectory),
}

/// Reads the page unless it is `known` already, and offers the directory to the planner.
pub async fn read_unclaimed(
    stores: Arc<dyn Stores>,
    job: Option<Arc<JobSpec>>,
    directory: Directory,
    known: Option<Page>,
    check: Option<ClaimCheck>,
) -> (Directory, store::Result<Read>) {
    let page = async {
        let page = match known {
            Some(page) => page,
            None => with_retries(|| read_page(&*stores, job.as_deref(), &directory)).await?,
        };
        let Some(check) = check else { return Ok(Read::Page(page)) };
        let Directory { key, source, cursor, glob_start, .. } = &directory;
        let own = ClaimedDirectory { key: key.clone(), source: source.clone(), glob_start: *glob_start };
        Ok(check.claim(&*stores, own, &page, cursor.is_none()).await?.map_or(Read::Page(page), Read::Claimed))
    };
    let page = page.await;
    (directory, page)
}

/// Lists one page. Its subtrees are renamed to the walk's URIs, which differ behind a mount.
async fn read_page(stores: &dyn Stores, job: Option<&JobSpec>, directory: &Directory) -> store::Result<Page> {
    // A file that is reopened for an append keeps its length and time, so `--state` would take it for unchanged.
    let open_files = job.is_some_and(|job| job.copy.is_live && job.state.is_some());
    let location = stores.locate(&directory.source)?;
    let options = ListOptions { cursor: directory.cursor.as_deref(), subtrees: true, open_files, ..Default::default() };
    let mut page = match job {
        Some(job) => match page_of_source(&location, options).await {
            // A vanished directory would not fail the job, so make sure that it is really gone.
            Err(error)
                if error.is_missing()
                    && (job.copy.is_live || job.planner.is_some())
                    && is_directory(&location).await? =>
            {
                page_of_source(&location, options).await?
            }
            page => page?,
        },
        None => location.list(options).await?,
    };
    for (path, _) in &mut page.subtrees {
        let below = path.strip_prefix(location.path().trim_end_matches('/')).unwrap_or(path);
        *path = directory.source.join(below).to_string();
    }
    Ok(page)
}

/// Moves a `_SUCCESS` to the first page. It must be known before the files that it covers are copied, and must have
/// existed before they were listed.
async fn page_of_source(directory: &Location, options: ListOptions<'_>) -> store::Result<Page> {
    let mut page = directory.list(options).await?;
    let is_marker = |(name, status): &(String, store::Status)| name == SUCCESS_MARKER && !status.is_directory;
    if options.cursor.is_some() {
        page.entries.retain(|entry| !is_marker(entry));
    } else if page.cursor.is_some()
        && !page.entries.iter().any(is_marker)
        && let Some(marker) = directory.join(SUCCESS_MARKER).stat().await?.filter(|status| !status.is_directory)
    {
        page = directory.list(options).await?;
        page.entries.retain(|entry| !is_marker(entry));
        page.entries.push((SUCCESS_MARKER.into(), marker));
    }
    Ok(page)
}

async fn is_directory(location: &Location) -> store::Result<bool> {
    Ok(location.stat().await?.is_some_and(|status| status.is_directory))
}
