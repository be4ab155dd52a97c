//! Reads what a dead job of the first release has left, whose directory had no version. It can only be cleaned up.

use std::collections::BTreeMap;

use serde::Deserialize;
use store::{Status, Uri};

use super::JobDirectory;
use crate::model::files::download;
use crate::model::{Footprint, JobError, OpenUpload};

pub struct LegacyJob {
    pub target: Uri,
    /// `None` if it has ended by itself, or changed nothing.
    pub footprint: Option<Footprint>,
    pub uploads: Vec<OpenUpload>,
}

#[derive(Deserialize)]
struct Spec {
    copy: CopySpec,
    roots: Vec<Root>,
    target: Uri,
}

#[derive(Deserialize)]
struct CopySpec {
    options: Options,
    work_path: Uri,
    mode: Option<String>,
}

#[derive(Deserialize)]
struct Options {
    atomic: bool,
}

#[derive(Deserialize)]
struct Root {
    status: Status,
    key: String,
}

#[derive(Deserialize)]
enum Line {
    Upload { uri: Uri, id: String, is_open: bool },
}

impl LegacyJob {
    /// `directory` is a YARN job's staging, or a local job's scratch directory.
    pub async fn read(directory: &JobDirectory) -> Result<Option<Self>, JobError> {
        let Some(Spec { copy, roots, target }) = directory.read("job.json").await? else { return Ok(None) };
        let has_ended = directory.0.join("outcome.json").stat().await?.is_some();
        let trees = roots.iter().filter(|root| root.status.is_directory).map(|root| root.key.clone());
        // A job with a listing of its own has no roots, and may have written anywhere.
        let trees = trees.chain(roots.is_empty().then(String::new)).collect();
        let footprint = Footprint {
            work_path: copy.work_path,
            is_atomic: copy.options.atomic,
            trees,
            keep_from: None,
            writes_in_place: false,
        };
        let footprint = (!has_ended && copy.mode.is_none_or(|mode| mode == "copy")).then_some(footprint);

        let journal = directory.0.join("journal");
        let mut pieces = match journal.stat().await? {
            Some(status) if !status.is_directory => vec![journal],
            _ => journal.children("0").await?.iter().map(|(name, _)| journal.join(name)).collect(),
        };
        pieces.sort_by(|a, b| a.uri.cmp(&b.uri));
        let mut open = BTreeMap::new();
        for piece in pieces {
            let mut text = Vec::new();
            download(&piece, 0, &mut text).await?;
            // A line that does not parse is a file's record, or half a line that a killed process has left.
            let lines = text.split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok());
            for Line::Upload { uri, id, is_open } in lines {
                if is_open {
                    open.insert(id, uri)
                } else {
                    open.remove(&id)
                };
            }
        }
        let upload = |(id, destination)| OpenUpload { id, destination, worker: None, resumable: None };
        Ok(Some(LegacyJob { target, footprint, uploads: open.into_iter().map(upload).collect() }))
    }
}
