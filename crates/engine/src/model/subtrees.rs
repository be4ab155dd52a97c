//! Source directories that a planner copies in place of the job, since their files need an order or other bytes.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use store::{Location, Page, Uri};

/// The part of a planner that tells which directories it wants.
#[async_trait]
pub trait Finder: Send + Sync {
    /// If so, the job lists nothing below the directory.
    async fn claims(&self, directory: &Location, first_page: &Page) -> store::Result<bool>;

    /// The directory above a key that the key's names alone show to be worth a look.
    fn suspected_above<'k>(&self, key: &'k str) -> Option<&'k str>;

    /// For the summary of a job that copies this file to `target` as plain bytes.
    fn remark(&self, target: &Uri, key: &str) -> Option<String>;
}

#[derive(Clone, Debug)]
pub(crate) struct Claimed {
    pub key: String,
    pub source: Uri,
    /// See [`super::JobSpec::glob_start`].
    pub glob_start: usize,
}

/// Collects what a walk finds.
#[derive(Clone)]
pub(crate) struct Claims {
    pub finder: &'static dyn Finder,
    found: Arc<Mutex<BTreeMap<(String, Uri), Claimed>>>,
}

impl Claims {
    pub fn new(finder: &'static dyn Finder) -> Self {
        Claims { finder, found: Arc::default() }
    }

    pub fn add(&self, claimed: Claimed) {
        self.found.lock().unwrap().insert((claimed.key.clone(), claimed.source.clone()), claimed);
    }

    pub fn found(&self) -> Vec<Claimed> {
        self.found.lock().unwrap().values().cloned().collect()
    }
}

/// What a file is to the planner that has listed it. The failure of such a file ends no job: the planner hears of it.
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
