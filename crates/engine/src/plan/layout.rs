//! Where each source goes in the target. These are the rules of Apache DistCp and S3DistCp, which scripts rely on.

use std::path::Path;

use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use store::{Status, Uri};

use super::capabilities::is_raw;
use crate::listing::{self, Entry, MORE_ROOTS};
use crate::model::{Existing, Fault, JobError, Placement, Request, Root};

const ROOTS_IN_SPEC: usize = 1000;

#[derive(Default)]
pub struct Placed {
    /// The first roots. The others are in the scratch file [`MORE_ROOTS`].
    pub roots: Vec<Root>,
    pub count: u64,
    /// One source for each store, and another if the store has both raw and plain paths.
    pub sources_by_store: Vec<Uri>,
}

pub async fn place(
    mut sources: BoxStream<'_, Result<(Uri, Status), JobError>>,
    request: &Request,
    (target, target_status): (&Uri, Option<&Status>),
    told_to_exist: Option<bool>,
    scratch: &Path,
) -> Result<Placed, JobError> {
    let first: Vec<(Uri, Status)> = sources.by_ref().take(2).try_collect().await?;
    check_target(&first, request, target, target_status)?;
    let (options, is_single) = (&request.options, first.len() == 1);
    let target_is_directory = match (target_status, &first[..]) {
        (None, _) => told_to_exist == Some(true),
        // A Java caller may claim that the target is missing. That counts only for a source directory, so that no file
        // replaces a directory.
        (Some(status), [(_, source)]) if source.is_directory => status.is_directory && told_to_exist != Some(false),
        (Some(status), _) => status.is_directory,
    };
    let root = |(source, status): (Uri, Status)| {
        let is_the_target = match request.src_dest {
            // A directory's contents, or a file under its name, land in the target directory.
            Some(_) => status.is_directory,
            None if status.is_directory && options.existing != Existing::Keep => true,
            None => is_single && !target_is_directory || source.path == "/",
        };
        let key = if is_the_target { String::new() } else { format!("/{}", source.name()) };
        Root::new(source, status, key, options)
    };
    let mut roots = stream::iter(first).map(Ok).chain(sources).map_ok(root);
    let (mut placed, mut more) = (Placed::default(), None);
    while let Some(root) = roots.try_next().await? {
        let is_alike = |known: &Uri| known.is_on_same_store(&root.source) && is_raw(known) == is_raw(&root.source);
        if !placed.sources_by_store.iter().any(is_alike) {
            placed.sources_by_store.push(root.source.clone());
        }
        placed.count += 1;
        if placed.roots.len() < ROOTS_IN_SPEC {
            placed.roots.push(root);
            continue;
        }
        let (key, record) = Entry { key: root.key, source: root.source, status: root.status }.into_record();
        match &mut more {
            Some(more) => more,
            none => none.insert(listing::create(&scratch.join(MORE_ROOTS))?),
        }
        .append(&key, &record)?;
    }
    more.iter_mut().try_for_each(listing::ListingWriter::flush)?;
    Ok(placed)
}

fn check_target(
    first: &[(Uri, Status)],
    request: &Request,
    target: &Uri,
    status: Option<&Status>,
) -> Result<(), JobError> {
    let Some(status) = status else { return Ok(()) };
    let (is_atomic, is_file) = (request.options.placement == Placement::Atomic, !status.is_directory);
    Err(match (request.src_dest.is_some(), first) {
        (true, _) if is_file => {
            JobError::new(Fault::TargetNotCreatable, format!("--dest must be a directory, but {target} is a file"))
        }
        (true, _) if is_atomic => {
            JobError::invalid(format!("--enableTransaction needs a --dest that does not exist, unlike {target}"))
        }
        (false, _) if is_atomic => JobError::invalid(format!("the target {target} of an -atomic copy already exists")),
        (false, [_, _]) if is_file => {
            JobError::invalid(format!("cannot copy several sources to {target}, which is a file"))
        }
        (false, [(source, status)]) if is_file && status.is_directory => {
            JobError::invalid(format!("cannot copy the directory {source} to {target}, which is a file"))
        }
        _ => return Ok(()),
    })
}
