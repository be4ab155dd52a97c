//! The part of a snapshot that only a mirror has.

use engine::clock;
use engine::model::{Failure, Follows, MirrorProgress};
use serde::{Deserialize, Serialize};

use crate::snapshot::shortened;
use crate::words::{duration, paths};

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Mirror {
    pub follows: Follows,
    /// Every change to the source before this time is on the target. `None` until the first copy has ended.
    pub whole_until: Option<String>,
    /// The time since `whole_until`.
    pub lag_seconds: Option<f64>,
    pub pending_paths: u64,
    pub open_files: u64,
    pub set_aside: u64,
    /// The first of the paths that `set_aside` counts.
    pub set_aside_paths: Vec<Failure>,
    /// Why a store cannot be used just now.
    pub waits_for: Option<String>,
}

impl Mirror {
    pub fn new(progress: &MirrorProgress) -> Self {
        let MirrorProgress { follows, whole_until, pending_paths, open_files, set_aside, .. } = *progress;
        let short = |Failure { path, cause }: &Failure| Failure { path: shortened(path), cause: shortened(cause) };
        Mirror {
            follows,
            whole_until: whole_until.map(clock::text),
            lag_seconds: whole_until.map(|time| (clock::now() - time).max(0) as f64 / 1000.0),
            pending_paths,
            open_files,
            set_aside,
            set_aside_paths: progress.first_set_aside.iter().map(short).collect(),
            waits_for: progress.waits_for.as_deref().map(shortened),
        }
    }

    pub fn follows_in_words(&self) -> &'static str {
        match self.follows {
            Follows::Events => "The NameNode's events",
            Follows::Comparisons => "Comparisons at intervals",
        }
    }

    /// Holds no file name, so every visitor may see it.
    pub fn summary(&self) -> String {
        let lag = self.lag_seconds.map(|seconds| format!("The mirror is {} behind.", duration(seconds)));
        let aside = (self.set_aside > 0).then(|| format!(" It has set {} aside.", paths(self.set_aside)));
        let waits = if self.waits_for.is_some() { " It waits for a store." } else { "" };
        lag.unwrap_or_else(|| "The first copy is not yet whole.".into()) + &aside.unwrap_or_default() + waits
    }
}
