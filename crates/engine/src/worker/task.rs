//! Runs a task. Neighbours in one directory are looked up together, on both sides.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use futures::{StreamExt, stream};
use store::{Status, Uri};
use tokio::sync::OnceCell;

use super::report::TaskReport;
use super::{Worker, file, merge, ranges};
use crate::model::markers::marker_in;
use crate::model::{
    Claim, CopyError, Event, Existing, FileResult, Item, Limit, Mode, Reading, Reason, Record, Saved, Task, TaskId,
    Verify, keys,
};
use crate::target::Target;

const DIRECTORIES_AT_ONCE: usize = 64;

pub struct TaskContext<'a> {
    pub worker: &'a Worker,
    /// An earlier attempt or a lost worker may have done a part of the task.
    pub is_redo: bool,
    /// The task's large files may go back to the master.
    pub may_pass_on: bool,
    /// Held while a large file is in transit, so that a task is one stream.
    pub stream: tokio::sync::Mutex<()>,
    pub report: TaskReport<'a>,
    /// Each directory is searched for other jobs' locks only once.
    lock_searches: OncePerDirectory,
    /// Each directory's `_SUCCESS` is withdrawn only once.
    withdrawals: OncePerDirectory,
}

type OncePerDirectory = Mutex<HashMap<String, Arc<OnceCell<()>>>>;

/// What the stores have said of an entry.
pub struct Lookup {
    pub source: Option<Status>,
    pub destination: Uri,
    pub existing: Option<Status>,
    /// Present if the missing destination is claimed already. The inner value is the save to wait for, if any.
    pub claim: Option<Option<Saved>>,
}

fn unmoved_key(item: &Item) -> Option<&str> {
    item.earlier.as_ref()?.unmoved_key.as_deref()
}

impl<'a> TaskContext<'a> {
    pub fn new(worker: &'a Worker, task: &Task, is_redo: bool, id: Option<TaskId>) -> Self {
        let may_pass_on = worker.has_other_hosts && matches!(task, Task::Split { .. });
        TaskContext {
            worker,
            is_redo,
            may_pass_on,
            stream: Default::default(),
            report: TaskReport::new(worker, id),
            lock_searches: Mutex::default(),
            withdrawals: Mutex::default(),
        }
    }

    pub async fn run(&self, task: Task) {
        match task {
            Task::Split { items, more } => self.split(items, &more).await,
            Task::File(item) => self.neighbours(&[*item]).await,
            Task::Range(chunked, index) => ranges::copy_range(self, *chunked, index).await,
            Task::Join(chunked) => ranges::join(self, *chunked).await,
        }
    }

    async fn split(&self, mut items: Vec<Item>, more: &[Range<u64>]) {
        if let Some(conversion) = self.worker.spec.conversion {
            let inputs: Vec<Item> = items.extract_if(.., |item| !item.is_directory).collect();
            let mut groups: Vec<_> = inputs.chunk_by(|a, b| a.key == b.key).map(|items| (items, &[][..])).collect();
            groups.last_mut().into_iter().for_each(|last| last.1 = more);
            let merges = groups.into_iter().map(|(items, more)| merge::merge(self, conversion, items, more));
            stream::FuturesUnordered::from_iter(merges).count().await;
        }
        let are_neighbours = |a: &Item, b: &Item| a.is_beside(b) && keys::parent(&a.key) == keys::parent(&b.key);
        let runs: Vec<_> = items.chunk_by(are_neighbours).map(|run| self.neighbours(run)).collect();
        stream::iter(runs).buffer_unordered(DIRECTORIES_AT_ONCE).count().await;
    }

    async fn neighbours(&self, items: &[Item]) {
        // After a failure here, each entry looks for itself and reports its own error.
        let lookups = match keys::parent(&items[0].key) {
            Some(parent_key)
                if self.worker.link.check().is_ok() && items.iter().all(|it| unmoved_key(it).is_none()) =>
            {
                self.worker.meter.time(Limit::Metadata, self.look_together(items, parent_key)).await
            }
            _ => None,
        };
        let mut lookups = lookups.into_iter().flatten();
        let entries: Vec<_> = items.iter().map(|item| file::entry(self, item, lookups.next(), None)).collect();
        stream::FuturesUnordered::from_iter(entries).count().await;
    }

    async fn look_together(&self, items: &[Item], parent_key: &str) -> Option<Vec<Lookup>> {
        let Worker { spec, stores, target_stores, .. } = self.worker;
        let source_names: Vec<&str> = items.iter().map(|item| item.source.name()).collect();
        let names: Vec<&str> = items.iter().map(|item| &item.key[parent_key.len() + 1..]).collect();
        let source = stores.locate(&items[0].source.parent()).ok()?;
        let parent = target_stores.locate(&spec.work_path.join(parent_key)).ok()?;
        let may_compare =
            spec.mode == Mode::Check || matches!(spec.options.existing, Existing::Update | Existing::Append);
        let hints = may_compare && spec.options.verify == Verify::Checksum && items.iter().any(|item| item.len > 0);
        let (sources, existing) = tokio::join!(
            source.store.stat_many(source.path(), &source_names, hints),
            parent.store.stat_many(parent.path(), &names, hints)
        );
        let (sources, existing) = (sources.ok()?, existing.ok()?);
        if existing.iter().all(Option::is_none) && self.directory(parent_key).await.ok()? != parent.uri {
            return None;
        }
        let claim_if_missing = |((item, source), existing): ((&Item, &Option<Status>), &Option<Status>)| {
            let source = source.as_ref().filter(|_| existing.is_none() && !item.is_directory)?;
            Some(Claim::new(&item.key, source.len))
        };
        let saved = self.claim(items.iter().zip(&sources).zip(&existing).filter_map(claim_if_missing).collect());
        let lookup = |((name, source), existing): ((&str, _), Option<Status>)| {
            let claim = existing.is_none().then(|| saved.clone());
            Lookup { source, destination: parent.uri.join(name), existing, claim }
        };
        Some(names.into_iter().zip(sources).zip(existing).map(lookup).collect())
    }

    /// Tells the journal which files are the job's own. A job that skips whatever exists has no other way to know, so
    /// it must wait for the result before it publishes them.
    pub fn claim(&self, claims: Vec<Claim>) -> Option<Saved> {
        let Worker { spec, link, target, .. } = self.worker;
        match spec.options.existing {
            _ if claims.is_empty() || target.is_none() || spec.is_mirror => None,
            Existing::Keep => Some(link.save(Event::Claimed(claims))),
            _ => {
                link.record(Event::Claimed(claims));
                None
            }
        }
    }

    /// Heeds locks and withdraws `_SUCCESS` markers, before an entry is written. `replaces` says that an old copy
    /// exists.
    pub async fn clear_way(&self, target: &Target, item: &Item, replaces: bool) -> store::Result<()> {
        self.heed_locks_above(target, &item.key).await?;
        // A marker that the source lacks is removed for good under `-delete`, or when a file that it covers is
        // replaced.
        let known = keys::ancestry(&item.key).skip(1).take(item.known_levels);
        let is_outdated = |directory: &&str| {
            (replaces || self.worker.spec.options.delete) && !item.marked_directories.iter().any(|it| it == directory)
        };
        let marked = item.marked_directories.iter().rev().map(|directory| (directory.as_str(), false));
        for (directory, is_outdated) in Vec::from_iter(marked.chain(known.filter(is_outdated).map(|it| (it, true)))) {
            let withdraw = || async {
                if let Some(len) = target.withdraw_marker(directory).await?.filter(|_| is_outdated) {
                    self.report.note(Record::new(marker_in(directory), None, len, FileResult::Deleted, Reason::Extra));
                }
                Ok::<_, store::Error>(())
            };
            let withdrawal = self.withdrawals.lock().unwrap().entry(directory.into()).or_default().clone();
            withdrawal.get_or_try_init(withdraw).await?;
        }
        Ok(())
    }

    /// A job that takes a lock must not write into a subtree of its target that another job has locked.
    async fn heed_locks_above(&self, target: &Target, key: &str) -> store::Result<()> {
        let is_between = |directory: &&str| self.worker.spec.needs_lock() && !["", key].contains(directory);
        for directory in keys::ancestry(key).filter(is_between) {
            let search = self.lock_searches.lock().unwrap().entry(directory.into()).or_default().clone();
            search.get_or_try_init(|| target.heed_locks_in(directory)).await?;
        }
        Ok(())
    }

    pub async fn look(&self, item: &Item) -> Result<Lookup, CopyError> {
        let source = self.worker.stores.locate(&item.source).reading(&item.source)?;
        let source = source.store.stat(source.path()).await.reading(&source)?;
        let (destination, existing) = self.look_at_target(unmoved_key(item).unwrap_or(&item.key)).await?;
        Ok(Lookup { source, destination, existing, claim: None })
    }

    /// Returns a key's destination and its status. Also makes the destination's directory.
    pub async fn look_at_target(&self, key: &str) -> Result<(Uri, Option<Status>), CopyError> {
        let destination = match keys::split(key) {
            Some((parent_key, name)) => self.directory(parent_key).await?.join(name),
            None => self.worker.spec.work_path.clone(),
        };
        let existing = self.worker.target_stores.locate(&destination)?.stat().await?;
        Ok((destination, existing))
    }

    async fn directory(&self, key: &str) -> store::Result<Uri> {
        match &self.worker.target {
            Some(target) => Ok(target.directory(&self.worker.link, key).await?.uri),
            None => Ok(self.worker.spec.work_path.join(key)),
        }
    }
}
