//! Source directories that a planner copies in place of the job, since their files need an order or other bytes.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use store::{Location, Page, Uri};

/// The part of a planner that tells which directories it wants.
#[async_trait]
pub trait Finder: Send + Sync {
    /// Whether the planner wants this directory. If so, the job lists nothing below it.
    async fn claims(&self, directory: &Location, first_page: &Page) -> store::Result<bool>;

    /// An ancestor that the planner may want, judging only by the names in the key.
    fn suspected_above<'k>(&self, key: &'k str) -> Option<&'k str>;

    /// A line for the summary of a job that copies this file to `target` without the planner, if that is risky.
    fn remark(&self, target: &Uri, key: &str) -> Option<String>;
}

/// A source directory that a planner has taken out of the walk.
#[derive(Clone, Debug)]
pub(crate) struct ClaimedDirectory {
    pub key: String,
    pub source: Uri,
    /// See [`super::JobSpec::glob_start`].
    pub glob_start: usize,
}

/// Collects the directories that are claimed during a walk.
#[derive(Clone)]
pub(crate) struct ClaimedDirectories {
    pub finder: &'static dyn Finder,
    found: Arc<Mutex<BTreeMap<(String, Uri), ClaimedDirectory>>>,
}

impl ClaimedDirectories {
    pub fn new(finder: &'static dyn Finder) -> Self {
        ClaimedDirectories { finder, found: Arc::default() }
    }

    pub fn add(&self, claimed: ClaimedDirectory) {
        self.found.lock().unwrap().insert((claimed.key.clone(), claimed.source.clone()), claimed);
    }

    pub fn found(&self) -> Vec<ClaimedDirectory> {
        self.found.lock().unwrap().values().cloned().collect()
    }
}

/// What a file is to the planner that has listed it. If a planner's file fails, the planner is told and decides.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    #[default]
    Unplanned,
    /// It may vanish, or still be open.
    Optional,
    /// The target must have it, at its listed length. A copy that exists is compared, also without `-update`.
    Needed,
}

impl Role {
    pub(crate) fn is_unplanned(&self) -> bool {
        *self == Role::Unplanned
    }
}
