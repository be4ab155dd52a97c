//! Tasks as the scheduler holds them. A split is read from the listing only when it is assigned.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use store::{Host, Uri};
use tokio::sync::mpsc;

use crate::context::JobContext;
use crate::listing::{Split, read_items};
use crate::model::markers::marked_by;
use crate::model::{
    Amount, ChunkedFile, Earlier, Item, JobError, JobSpec, ListedBy, Located, Mode, Report, Role, Task, keys,
};
use crate::schedule::{Group, Unit};
use crate::state::{History, JobState, PairView};

/// A listing that is being copied: the job's, that of a mirror's round, or one of markers.
pub struct Batch {
    pub context: Arc<JobContext>,
    pub listing: PathBuf,
    pub pairs: PairView,
    pub role: Role,
    /// In a dry run, the keys of the markers that the job would have removed by now.
    pub withdrawn: HashSet<String>,
    /// A round or a planner that takes the reports in place of the job. The channel closes with the batch's last task.
    pub reports_to: Option<mpsc::UnboundedSender<Report>>,
}

#[derive(Clone)]
pub struct Work {
    pub batch: Arc<Batch>,
    part: Part,
}

#[derive(Clone)]
enum Part {
    Split(Vec<Range<u64>>),
    File(Arc<Item>),
    Range(Arc<ChunkedFile>, usize),
    Join(Arc<ChunkedFile>),
}

impl Batch {
    pub fn new(context: Arc<JobContext>, listing: PathBuf, pairs: PairView) -> Self {
        Batch { context, listing, pairs, role: Role::Unplanned, withdrawn: HashSet::new(), reports_to: None }
    }

    pub fn split(self: &Arc<Self>, Split { spans, amount, has_large_file, has_small_entry, .. }: Split) -> Unit<Work> {
        let (task, blocks_on) = (Work { batch: self.clone(), part: Part::Split(spans) }, [].into());
        Unit { task, amount, is_stream: has_large_file, has_small_files: has_small_entry, blocks_on }
    }

    pub fn located(self: &Arc<Self>, Located { item, blocks_on }: Located) -> Group<Work> {
        let amount = Amount::file(item.len);
        Group { parts: Vec::new(), last: self.stream(Part::File(item.into()), amount, blocks_on) }
    }

    pub fn chunked(self: &Arc<Self>, (chunked, blocks_on): (ChunkedFile, Vec<Vec<Host>>)) -> Group<Work> {
        let chunked = Arc::new(chunked);
        let part = |(index, blocks_on)| {
            let range = chunked.range(index);
            self.stream(
                Part::Range(chunked.clone(), index),
                Amount { files: 0, bytes: range.end - range.start },
                blocks_on,
            )
        };
        let parts = blocks_on.into_iter().enumerate().map(part).collect();
        Group { parts, last: self.stream(Part::Join(chunked), Amount::file(0), Vec::new()) }
    }

    fn stream(self: &Arc<Self>, part: Part, amount: Amount, blocks_on: Vec<Host>) -> Unit<Work> {
        let task = Work { batch: self.clone(), part };
        Unit { task, amount, is_stream: true, has_small_files: false, blocks_on: blocks_on.into() }
    }
}

impl Work {
    /// Each item comes with what the job has done for it before, and with the markers that stand in its way.
    pub fn load(&self, history: &History, state: &JobState) -> Result<Task, JobError> {
        let (JobContext { spec: job, marked, .. }, mut cached) = (&*self.batch.context, self.batch.pairs.lookup());
        let (spec, mut items) = (&job.copy, self.items()?);
        for run in items.chunk_by_mut(|a, b| a.key == b.key && !a.is_directory) {
            let marked_directories = if spec.replaces() { marked.above(&run[0].key) } else { Vec::new() };
            let item = &mut run[0];
            item.role = self.batch.role;
            item.is_withdrawn = self.batch.withdrawn.contains(&item.key);
            item.known_levels = known_levels(job, item);
            // A listing that the user has made may have any times.
            item.marker
                .take_if(|marker| marker.modified == 0 || job.listed_by == ListedBy::User || spec.mode != Mode::Copy);
            let (claimed_lens, output) = (history.claimed_lens(&item.key), history.outputs.get(&item.key).cloned());
            let may_have_upload = item.len >= spec.tuning.resume_from_bytes;
            let uploads = if may_have_upload {
                state.facts.resumable_uploads(&spec.work_path.join(&item.key))
            } else {
                Vec::new()
            };
            let unmoved_key = state.moves.as_ref().and_then(|moves| moves.unmoved_key(&item.key));
            let cached = cached.get(&item.key)?.filter(|pair| !pair.is_directory);
            let has_pair = unmoved_key.is_some() || cached.is_some();
            if !claimed_lens.is_empty() || !uploads.is_empty() || output.is_some() || has_pair {
                item.earlier = Some(Earlier { claimed_lens, uploads, output, unmoved_key, cached }.into());
            }
            run.iter_mut().for_each(|item| item.marked_directories.clone_from(&marked_directories));
        }
        Ok(match &self.part {
            Part::Split(spans) => Task::Split { items, more: spans[self.spans_at_once(spans)..].into() },
            Part::File(_) => Task::File(items.remove(0).into()),
            Part::Range(chunked, index) => Task::Range(ChunkedFile::clone(chunked).into(), *index),
            Part::Join(chunked) => Task::Join(ChunkedFile::clone(chunked).into()),
        })
    }

    /// How many spans one task carries. A merge may have too many inputs for one message, so it gets the first only.
    fn spans_at_once(&self, spans: &[Range<u64>]) -> usize {
        if self.batch.context.spec.copy.conversion.is_some() { 1 } else { spans.len() }
    }

    /// The items that the task carries to its worker.
    fn items(&self) -> Result<Vec<Item>, JobError> {
        Ok(match &self.part {
            Part::Split(spans) => {
                let read = spans[..self.spans_at_once(spans)].iter().map(|span| read_items(&self.batch.listing, span));
                read.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect()
            }
            Part::File(item) => vec![Item::clone(item)],
            Part::Range(..) | Part::Join(_) => Vec::new(),
        })
    }
}

/// For how many directories above the item the job knows whether the source has a `_SUCCESS`. A mirror's round
/// knows that only for the nearest.
pub fn known_levels(spec: &JobSpec, Item { key, is_directory, role, .. }: &Item) -> usize {
    let may_have_marker = spec.copy.replaces() && spec.lists_all() && (spec.target_existed || spec.copy.is_mirror);
    // A round also copies the parent of each changed key, and has not looked for a marker beside that parent.
    if !may_have_marker || *role != Role::Unplanned || marked_by(key).is_some() || *is_directory && spec.copy.is_mirror
    {
        return 0;
    }
    let is_listed = |directory: &&str| {
        spec.roots.iter().any(|root| root.status.is_directory && keys::is_at_or_below(directory, &root.key))
    };
    let most = if spec.copy.options.delete && !spec.copy.is_mirror { usize::MAX } else { 1 };
    keys::ancestry(key).skip(1).take(most).take_while(is_listed).count()
}

/// Where these tasks put temporary files.
pub fn directories_of(tasks: &[Work], context: &JobContext) -> Result<BTreeSet<Uri>, JobError> {
    let mut directories = BTreeSet::new();
    for work in tasks {
        let files = work.items()?.into_iter().filter(|item| !item.is_directory);
        directories.extend(files.map(|item| context.spec.copy.work_path.join(&item.key).parent()));
        if let Part::Range(chunked, _) | Part::Join(chunked) = &work.part {
            directories.insert(chunked.pair.destination.parent());
        }
    }
    Ok(directories)
}
