//! From a request to a job, and from a job to its entries. Nothing here changes a store.

mod backup;
mod builder;
mod capabilities;
mod collisions;
mod excluded;
mod glob;
mod inputs;
mod layout;
mod live;
mod overlap;
mod s3distcp;
mod snapshot;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use hadoop_conf::Configuration;
use store::Stores;

use crate::listing::{self, Listing, ListingFile, PREPARED, Walk};
use crate::model::files::local_uri;
use crate::model::{ClaimedDirectories, Controls, JobError, JobSpec, ListedBy, Moves, Request};
pub use builder::{EarlierRun, SpecBuilder};
pub(crate) use capabilities::RAW_PREFIX;
pub use excluded::protect_excluded;
pub use inputs::SourceList;
pub use s3distcp::{EarlierOutputs, S3DistCpPlanner};

/// [`SpecBuilder`] for a program's own first run of a job. Paths without a scheme are local.
pub async fn spec_for(
    request: &Request,
    conf: &Configuration,
    stores: &Arc<dyn Stores>,
    scratch: &Path,
) -> Result<JobSpec, JobError> {
    let (controls, working_dir) = (&Controls::read(conf)?, &local_uri(Path::new("."))?);
    let user = conf.get("mapreduce.job.user.name").unwrap_or_default();
    let builder = SpecBuilder { request, conf, controls, stores, working_dir, user, scratch, earlier: None };
    Ok(builder.build(&SourceList::read(&request.sources, &**stores, working_dir, false).await?).await?.0)
}

/// What a job does: first the moves, then the entries.
pub(crate) struct Plan {
    /// The renames and deletes within the target that a snapshot report calls for.
    pub moves: Option<Moves>,
    /// An earlier attempt has made the moves.
    pub are_moves_made: bool,
    pub entries: Box<dyn Listing>,
    /// Counts what a filter leaves out of `entries`.
    pub excluded: Arc<AtomicU64>,
}

/// `rearranged` names the moves that an earlier attempt has made.
pub(crate) async fn plan_entries(
    spec: &Arc<JobSpec>,
    stores: &Arc<dyn Stores>,
    scratch: &Path,
    custom: Option<Box<dyn Listing>>,
    rearranged: Option<&str>,
    claims: Option<&ClaimedDirectories>,
) -> Result<Plan, JobError> {
    let of = |entries| Ok(Plan { moves: None, are_moves_made: false, entries, excluded: Arc::default() });
    match (custom, &spec.snapshots) {
        (Some(custom), _) => of(custom),
        _ if spec.listed_by != ListedBy::Master => of(Box::new(ListingFile(scratch.join(PREPARED)))),
        (_, Some(sync)) => snapshot::plan(spec, stores, sync, rearranged).await,
        (_, None) => {
            let walk = Walk::of_sources(stores.clone(), spec, listing::roots(spec, scratch)?)?.claiming(claims);
            Ok(Plan { moves: None, are_moves_made: false, excluded: walk.excluded(), entries: Box::new(walk) })
        }
    }
}
