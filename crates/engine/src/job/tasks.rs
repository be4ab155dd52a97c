//! Tasks as the scheduler holds them. A split is read from the listing only when it is assigned.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use store::Uri;

use crate::context::JobContext;
use crate::listing::{LISTING, Split, read_items};
use crate::model::{Amount, ChunkedFile, Earlier, JobError, Task};
use crate::schedule::{Group, Unit};
use crate::state::{Facts, History};

#[derive(Clone)]
pub enum Work {
    Split(Vec<Range<u64>>),
    Range(Arc<ChunkedFile>, usize),
    Join(Arc<ChunkedFile>),
}

impl Work {
    pub fn of_split(Split { spans, amount, has_large_file, has_small_entry, .. }: Split) -> Unit<Work> {
        Unit { task: Work::Split(spans), amount, is_stream: has_large_file, has_small_files: has_small_entry }
    }

    pub fn of_chunked(chunked: ChunkedFile) -> Group<Work> {
        let chunked = Arc::new(chunked);
        let stream = |task, amount| Unit { task, amount, is_stream: true, has_small_files: false };
        let part = |index| {
            let range = chunked.range(index);
            stream(Work::Range(chunked.clone(), index), Amount { files: 0, bytes: range.end - range.start })
        };
        let parts = (0..chunked.range_count()).map(part).collect();
        Group { parts, last: stream(Work::Join(chunked), Amount::file(0)) }
    }

    /// Each item comes with what the job has done for it before.
    pub fn load(&self, context: &JobContext, history: &History, facts: &Facts) -> Result<Task, JobError> {
        let spans = match self {
            Work::Split(spans) => spans,
            Work::Range(chunked, index) => return Ok(Task::Range(ChunkedFile::clone(chunked).into(), *index)),
            Work::Join(chunked) => return Ok(Task::Join(ChunkedFile::clone(chunked).into())),
        };
        let (spec, mut items) = (&context.spec.copy, read_items(&context.scratch.join(LISTING), &spans[0])?);
        for item in items.chunk_by_mut(|a, b| a.key == b.key && !a.is_directory).map(|run| &mut run[0]) {
            let (claimed_lens, output) = (history.claimed_lens(&item.key), history.outputs.get(&item.key).cloned());
            let may_have_upload = item.len >= spec.tuning.resume_from_bytes;
            let uploads =
                if may_have_upload { facts.resumable_uploads(&spec.work_path.join(&item.key)) } else { Vec::new() };
            if !claimed_lens.is_empty() || !uploads.is_empty() || output.is_some() {
                item.earlier = Some(Earlier { claimed_lens, uploads, output }.into());
            }
        }
        Ok(Task::Split { items, more: spans[1..].into() })
    }
}

/// Where these tasks put temporary files.
pub fn directories_of(tasks: &[Work], context: &JobContext) -> Result<BTreeSet<Uri>, JobError> {
    let mut directories = BTreeSet::new();
    for work in tasks {
        match work {
            Work::Split(spans) => {
                let items = read_items(&context.scratch.join(LISTING), &spans[0])?;
                let files = items.iter().filter(|item| !item.is_directory);
                directories.extend(files.map(|item| context.spec.copy.work_path.join(&item.key).parent()));
            }
            Work::Range(chunked, _) | Work::Join(chunked) => {
                directories.insert(chunked.pair.destination.parent());
            }
        }
    }
    Ok(directories)
}
