//! A mirror's settings and its progress.

use std::time::Duration;

use hadoop_conf::{Configuration, Error};
use serde::{Deserialize, Serialize};

use super::Failure;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MirrorSpec {
    /// The time between two comparisons if there are no events, and between two looks at an open file.
    pub interval: Duration,
    /// The time between two full comparisons if there are events.
    pub full_interval: Duration,
    pub uses_events: bool,
    /// The most changed paths to hold in memory. Beyond that, paths are folded into their directories.
    pub max_backlog: usize,
    /// A digest of the flags. The saved position holds only while it is the same.
    pub flags: String,
}

impl MirrorSpec {
    pub fn new(conf: &Configuration, flags: String) -> Result<Self, Error> {
        let number = |key, default| Ok::<_, Error>(conf.parse(key)?.map_or(default, std::num::NonZeroU32::get));
        Ok(MirrorSpec {
            interval: Duration::from_secs(number("rdistcp.mirror.interval.seconds", 30)?.into()),
            full_interval: Duration::from_secs(number("rdistcp.mirror.full.comparison.seconds", 86_400)?.into()),
            uses_events: conf.flag("rdistcp.mirror.events", true)?,
            max_backlog: number("rdistcp.mirror.backlog.paths", 50_000)? as usize,
            flags,
        })
    }
}

/// The serialised names are part of the format of `status.json`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Follows {
    Events,
    #[default]
    Comparisons,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct MirrorProgress {
    pub follows: Follows,
    /// Every change to the source before this time is on the target. `None` until the first copy has ended.
    pub whole_until: Option<i64>,
    pub pending_paths: u64,
    pub open_files: u64,
    /// How many paths have failed, and are tried again later.
    pub set_aside: u64,
    /// The first of those paths.
    pub first_set_aside: Vec<Failure>,
    /// Why the mirror is waiting for a store, if it is.
    pub waits_for: Option<String>,
}
