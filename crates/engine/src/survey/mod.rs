//! The planner of `--state`: lists both sides, follows renames, and leaves to the workers only the pairs that the
//! state does not prove equal.

mod merge;
mod renames;
mod scope;
mod side;

use std::sync::Arc;

use futures::StreamExt;
use futures::stream::{self, BoxStream};
use tokio::sync::Mutex;

use crate::context::JobContext;
use crate::listing::{Found, Listing, ListingFile};
use crate::model::keys::{TreeKey, TreeMap};
use crate::model::{Amount, Extent, JobError, blocking};
use crate::state::PairView;
pub use merge::{CHANGED, Findings, UNCHANGED};
use merge::{Merge, Pass};
pub use renames::RENAMED;
use renames::Renames;
use scope::Parts;
pub use scope::stat_all;

/// The keys to look at. The empty one as a tree is the whole job.
pub type Scope = TreeMap<Extent>;

pub fn whole() -> Scope {
    [("".into(), Extent::Tree)].into()
}

pub fn is_whole(scope: &Scope) -> bool {
    scope.get(&"".into()) == Some(&Extent::Tree)
}

/// What differs between both sides. The entries lie in the job's scratch directory, in [`CHANGED`], [`UNCHANGED`] and
/// [`RENAMED`].
pub struct Survey {
    /// The state as the survey has seen it.
    pub pairs: PairView,
    /// The sources that could not be listed.
    pub troubles: Vec<Found>,
    pub findings: Findings,
    /// The paths that a filter has left out.
    pub excluded: u64,
    pub has_renames: bool,
    /// A planner has to look at some directories.
    pub has_claims: bool,
}

impl Survey {
    /// Locks `is_moving` while it renames in the target, and must not be dropped then. With `None` it renames nothing.
    pub async fn make(
        context: &Arc<JobContext>,
        scope: &Scope,
        is_moving: Option<&Mutex<()>>,
    ) -> Result<Self, JobError> {
        let (parts, mut pairs) = (Parts::look_up(context, scope).await?, context.pairs.view());
        let (source, mut target) = tokio::try_join!(biased; parts.list_source(context), parts.list_target(context))?;
        let mut renames = is_moving.filter(|_| context.spec.copy.options.delete).map(|it| Renames::new(context, it));
        let tops = Arc::new(parts.tops());
        let claimed = TreeMap::from_iter(context.claimed().into_iter().map(|claimed| (TreeKey(claimed.key), ())));
        loop {
            let pass = Pass {
                context: context.clone(),
                pairs: pairs.clone(),
                tops: tops.clone(),
                claimed: claimed.clone(),
                source: source.read()?,
                target: target.read()?,
                unknown_sources: source.unknown_keys(),
                unknown_targets: target.unknown_keys(),
                finds_renames: renames.as_ref().is_some_and(Renames::may_go_on) && !pairs.is_empty(),
                pretended: renames.as_mut().map(Renames::take_pretended).unwrap_or_default(),
                is_only_looking: is_moving.is_none(),
            };
            let (findings, candidates) = blocking(move || Merge::run(pass)).await?;
            let has_moved = match (&mut renames, candidates) {
                (Some(renames), Some(candidates)) => renames.follow(candidates).await?,
                _ => false,
            };
            if !has_moved {
                let has_renames = renames.is_some_and(|renames| renames.has_renamed());
                return Ok(Survey {
                    pairs,
                    troubles: source.troubles,
                    findings,
                    excluded: source.excluded,
                    has_renames,
                    has_claims: !claimed.is_empty(),
                });
            }
            if context.target.is_some() {
                (pairs, target) = (context.pairs.view(), parts.look_at_target_again(context).await?);
            }
        }
    }

    /// Whether nothing at all differs.
    pub fn is_quiet(&self) -> bool {
        let Findings { changed, directories_with_other_attributes, target, .. } = &self.findings;
        let has_extras = target.extra_trees.as_ref().is_none_or(|trees| !trees.is_empty());
        *changed == Amount::default()
            && directories_with_other_attributes.is_empty()
            && self.troubles.is_empty()
            && !has_extras
            && !self.has_renames
            && !self.has_claims
    }

    /// What the workers have to look at.
    pub fn listing(context: &JobContext, troubles: Vec<Found>) -> Box<dyn Listing> {
        Box::new(Changes { troubles, entries: ListingFile(context.scratch.join(CHANGED)) })
    }
}

struct Changes {
    troubles: Vec<Found>,
    entries: ListingFile,
}

impl Listing for Changes {
    fn pages(self: Box<Self>) -> BoxStream<'static, Result<Vec<Found>, JobError>> {
        stream::iter([Ok(self.troubles)]).chain(Box::new(self.entries).pages()).boxed()
    }
}
