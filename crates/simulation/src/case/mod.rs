//! Everything that one seed decides, as plain data that can be shrunk and printed.

mod command;
mod draw;
mod draw_command;
mod draw_fault;
mod draw_live;
mod file_generator;
mod show;

use std::time::Duration;

pub use command::{
    CUTOFF_TIME, Command, Dialect, FILTERS, Flag, POLICIES, Sources, group_of, is_filtered_out, is_included,
};
pub use draw_command::NEED_A_CLIENT;
pub use draw_fault::FaultGenerator;

use crate::content::Piece;
use crate::memory::{Operation, Shape};
use crate::paths::Area;
use crate::table::Step;

/// 2026-01-01T00:00:00Z, the wall time at which every case starts.
pub const START_TIME: i64 = 1_767_225_600_000;
pub const LEASE: Duration = Duration::from_secs(4);

#[derive(Clone, Debug)]
pub struct Case {
    pub seed: u64,
    /// Each store with its scheme and authority. The first is the default file system, and the second is `file:`.
    pub stores: Vec<(&'static str, Shape)>,
    /// An index into `stores`, like `target_store`.
    pub source_store: usize,
    pub target_store: usize,
    pub entries: Vec<Entry>,
    /// What happens to the source between the snapshots `s1` and `s2`. In a live case, it makes the first tables.
    pub history: Vec<Edit>,
    pub command: Command,
    /// What [`Action::StartSecondJob`] runs.
    pub second_command: Option<Command>,
    pub tuning: Tuning,
    /// A last run without faults follows these.
    pub runs: Vec<Run>,
    /// In a live case the command is kept running, and each run's edits are made meanwhile.
    pub live: Option<LiveTuning>,
}

#[derive(Clone, Copy, Debug)]
pub struct LiveTuning {
    /// The source is on HDFS, and the user may read its events.
    pub has_events: bool,
    /// The value of `rdistcp.mirror.backlog.paths`.
    pub backlog: usize,
}

impl Case {
    pub fn store_of(&self, path: &str) -> usize {
        match Area::of(path) {
            Area::Source => self.source_store,
            Area::Target => self.target_store,
            Area::Staging => 0,
            Area::Host => 1,
        }
    }

    pub fn uri(&self, path: &str) -> String {
        [self.stores[self.store_of(path)].0, path].concat()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tuning {
    /// The containers that the cluster has room for.
    pub workers: usize,
    pub hosts: usize,
    pub master_attempts: u32,
    pub split_entries: usize,
    /// From this length, a file has a stream to itself.
    pub large_from: u64,
    /// From this length, a file is copied in ranges.
    pub divide_from: u64,
    /// From this length, a file is resumed in the middle.
    pub resume_from: u64,
    /// The longest that an ordinary call takes, in milliseconds.
    pub latency: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub path: String,
    /// `None` for a directory.
    pub content: Option<Vec<Piece>>,
    /// The year of its modification time.
    pub year: i64,
    /// It has another mode, owner, group, replication, block size and checksum type than the defaults, and an ACL and
    /// an xattr. An unusual object has no checksum.
    pub is_unusual: bool,
    pub obstacle: Option<Obstacle>,
}

/// Keeps a job from copying an entry, until a person mends it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Obstacle {
    Unreadable,
    OpenForWriting,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Edit {
    Write(String, Piece),
    Append(String, Piece),
    Remove(String),
    Move(String, String),
    /// Moves a file over another. This and the following edits occur only in live cases.
    Replace(String, String),
    /// Creates or appends, and leaves the file open.
    Open(String, Piece),
    Close(String),
    /// Also makes its parents.
    MakeDirectory(String),
    ChangeMode(String, u16),
    /// The NameNode drops its older events, read or not.
    PurgeEvents,
    Wait(Duration),
    Table(String, Step),
}

impl Edit {
    pub fn path(&self) -> Option<&str> {
        use Edit::*;
        match self {
            Write(path, _) | Append(path, _) | Open(path, _) | Move(path, _) | Replace(path, _) => Some(path),
            Remove(path) | Close(path) | MakeDirectory(path) | ChangeMode(path, _) | Table(path, _) => Some(path),
            PurgeEvents | Wait(_) => None,
        }
    }
}

/// One run of the command, with what happens before and during it.
#[derive(Clone, Debug, Default)]
pub struct Run {
    /// The time since the previous run ended.
    pub pause: Duration,
    pub edits: Vec<Edit>,
    pub mends_obstacles: bool,
    pub start: Start,
    pub faults: Vec<Fault>,
    /// Draws the faults as the calls come, since nobody knows the calls beforehand.
    pub fault_generator: Option<FaultGenerator>,
}

/// How a run is started. Where the choice does not apply, the same command is typed again.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Start {
    #[default]
    SameCommand,
    Resume,
    DiscardAndSameCommand,
    /// After a run that has succeeded and written a report.
    RetryFromReport,
    /// SIGTERM, and the same command after the pause. This and the following starts occur only in live cases.
    Stop,
    Kill,
    /// A stop, and the directory of `--state` is removed.
    LoseState,
    CatchUp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CallClass {
    pub operation: Operation,
    pub area: Area,
    pub is_of_second_job: bool,
}

/// Fires at the call number `index` of its class, so that it stays in place when shrinking removes other calls.
#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    pub class: CallClass,
    pub index: u32,
    pub moment: Moment,
    pub action: Action,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Moment {
    BeforeEffect,
    AfterEffect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Client,
    Master,
    Worker,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outage {
    /// A new worker's calls fail at once.
    Refused,
    /// Calls wait until the outage ends, or until the back end gives up.
    Dropped,
    /// Only reads and writes fail.
    DataNodes,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// This many calls of the operation fail on the path. After the effect, that is a lost reply or a short read.
    Error(u32),
    Unreachable,
    /// An error, and the effect this much later.
    LateEffect(Duration),
    /// A directory lists as missing.
    FalseNotFound,
    /// `Duration::MAX` is endless.
    Stall(Duration),
    /// No answer, until the back end gives up after many leases.
    Timeout,
    FlipByte,
    Kill(Role),
    /// The process loses its peers, and still reaches the stores.
    CutOff(Role),
    /// The caller's host loses the store of the call, for this long.
    BadHost(Outage, Duration),
    Interrupt,
    Edit(Edit),
    StartSecondJob,
}
