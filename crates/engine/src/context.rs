//! The parts of a job that all its phases read.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use store::Stores;

use crate::model::filter::Filter;
use crate::model::markers::MarkedDirectories;
use crate::model::{Attempt, ClaimedDirectories, ClaimedDirectory, Finder, GlobFilter, JobError, JobSpec};
use crate::state::PairCache;
use crate::target::{Target, stores_of_target};

pub struct JobContext {
    pub spec: Arc<JobSpec>,
    pub stores: Arc<dyn Stores>,
    /// The stores through which the target is read.
    pub target_stores: Arc<dyn Stores>,
    /// `None` in a dry run or a check.
    pub target: Option<Target>,
    pub attempt: Attempt,
    pub scratch: PathBuf,
    pub marked: MarkedDirectories,
    /// It stays empty without `--state`.
    pub pairs: Arc<PairCache>,
    /// Set once both sides are listed, which only a job with `--state` does before it copies.
    pub surveyed: OnceLock<SurveyedTarget>,
    pub finder: Option<&'static dyn Finder>,
    /// The directories that are left to the planner. `None` if the job has no planner, as without `--tables`.
    pub claims: Option<ClaimedDirectories>,
    filters: Arc<OnceLock<Result<Filters, JobError>>>,
}

/// The job's patterns, compiled.
#[derive(Clone)]
pub struct Filters {
    /// `-filters`.
    pub exclusions: Filter,
    /// `--include` and `--exclude`.
    pub globs: GlobFilter,
}

/// What a listing of the target has shown, so that the commit need not list all of it again.
pub struct SurveyedTarget {
    pub files: u64,
    /// The keys at and below which it may have extra entries, each with whether it is a directory. `None` if anywhere.
    pub extra_trees: Option<Vec<(String, bool)>>,
}

impl JobContext {
    pub fn new(
        spec: JobSpec,
        stores: Arc<dyn Stores>,
        attempt: Attempt,
        scratch: PathBuf,
        finder: Option<&'static dyn Finder>,
    ) -> Result<Self, JobError> {
        let claims = spec.planner.as_ref().and(finder).map(ClaimedDirectories::new);
        let target_stores = stores_of_target(&stores, &spec.copy.work_path)?;
        let target = Target::for_job(&target_stores, &spec.copy, &attempt);
        Ok(JobContext {
            spec: Arc::new(spec),
            stores,
            target_stores,
            target,
            attempt,
            pairs: Arc::new(PairCache::new(&scratch)),
            scratch,
            marked: MarkedDirectories::default(),
            surveyed: OnceLock::new(),
            finder,
            claims,
            filters: Arc::default(),
        })
    }

    /// For one of a mirror's rounds, which has a listing of its own.
    pub fn for_round(&self, scratch: PathBuf) -> Self {
        JobContext {
            spec: self.spec.clone(),
            stores: self.stores.clone(),
            target_stores: self.target_stores.clone(),
            target: Target::for_job(&self.target_stores, &self.spec.copy, &self.attempt),
            attempt: self.attempt.clone(),
            scratch,
            marked: MarkedDirectories::default(),
            pairs: self.pairs.clone(),
            surveyed: OnceLock::new(),
            finder: self.finder,
            claims: self.new_claims(),
            filters: self.filters.clone(),
        }
    }

    /// They are compiled on first use, and then serve all tables and all rounds.
    pub fn filters(&self) -> Result<&Filters, JobError> {
        let compile =
            || Ok(Filters { exclusions: Filter::new(&self.spec.exclusions)?, globs: self.spec.globs.compile()? });
        self.filters.get_or_init(compile).as_ref().map_err(Clone::clone)
    }

    /// An empty set of claims, for a further walk.
    pub fn new_claims(&self) -> Option<ClaimedDirectories> {
        self.claims.as_ref().map(|claims| ClaimedDirectories::new(claims.finder))
    }

    /// The directories that the listing has left to the planner.
    pub fn claimed(&self) -> Vec<ClaimedDirectory> {
        self.claims.iter().flat_map(ClaimedDirectories::found).collect()
    }

    /// The round trip to the first source or to the target, whichever is longer.
    pub fn round_trip(&self) -> Duration {
        let uris = self.spec.roots.first().map(|root| &root.source).into_iter().chain([&self.spec.target]);
        uris.filter_map(|uri| self.stores.locate(uri).ok()?.store.round_trip()).max().unwrap_or_default()
    }
}
