//! From a seed to command lines. Most are valid, and some must be refused.

use fastrand::Rng;

use super::draw::Chance;
use super::{Command, Dialect, Entry, Flag, Sources, is_filtered_out};
use crate::memory::split;
use crate::paths::{SECOND_SOURCE, SOURCE, TARGET, TARGET_PARENT};

const VERBOSE: &str = "--verbose";
/// The flags that do not go with `-async`.
pub const NEED_A_CLIENT: [Flag; 5] =
    [Flag::Report, Flag::PageReport, Flag::DryRun, Flag::Check, Flag::Printing(VERBOSE)];

/// The flags that have been drawn so far.
struct Flags<'a> {
    rng: &'a mut Rng,
    drawn: Vec<Flag>,
}

impl Flags<'_> {
    fn maybe(&mut self, percent: u32, choices: &[Flag]) -> bool {
        let is_drawn = self.rng.percent(percent);
        if is_drawn {
            self.drawn.push(self.rng.pick(choices));
        }
        is_drawn
    }

    /// A flag that does not go with the others is drawn too, but seldom, so that some commands must be refused.
    fn if_fitting(&mut self, fits: bool, percent: u32, choices: &[Flag]) -> bool {
        let percent = if fits { percent } else { u32::from(self.rng.percent(50)) };
        self.maybe(percent, choices)
    }

    fn has(&self, flag: Flag) -> bool {
        self.drawn.contains(&flag)
    }

    fn draw_apache(&mut self) {
        use Flag::*;
        let is_syncing = self.maybe(65, &[Update, Update, Update, Overwrite]);
        let has_update = self.has(Update);
        if has_update {
            self.if_fitting(false, 0, &[Overwrite]);
        }
        self.if_fitting(is_syncing, 55, &[Delete]);
        let appends = self.if_fitting(has_update, 20, &[Append]);
        self.if_fitting(!appends, 10, &[SkipCrc]);
        let is_atomic = self.if_fitting(!has_update, 35, &[Atomic]);
        self.if_fitting(is_atomic, 30, &[WorkPath]);
        self.maybe(if is_syncing { 15 } else { 35 }, &[Direct]);
        self.maybe(40, &["", "", "t", "ugp", "b", "rbugpcaxt", "ax"].map(Preserve));
        self.maybe(if is_syncing { 10 } else { 0 }, &[UpdateRoot]);
        self.maybe(10, &[BlocksPerChunk(1), BlocksPerChunk(2)]);
        if self.maybe(10, &[Log]) {
            self.maybe(50, &[Verbose]);
        }
        self.maybe(4, &[Track]);
    }

    fn draw_src_dest(&mut self) {
        use Flag::*;
        let merges = self.maybe(45, &[GroupBy]);
        if merges {
            self.maybe(20, &[AppendToLastFile]);
        }
        // Parts are counted in MiB, which is slow, and slower with a codec.
        let has_codec = !(merges && self.maybe(6, &[TargetSize]))
            && self.maybe(18, &["gz", "gz", "none", "snappy", "zstd", "lzo"].map(Codec));
        let renames = self.maybe(5, &[NumberFiles]) || merges || has_codec;
        self.if_fitting(!renames, 55, &[Update]);
        self.if_fitting(!renames, 40, &[Delete]);
        let moves = self.if_fitting(!self.has(Delete), 40, &[DeleteOnSuccess]);
        self.maybe(10, &[SkipCrc]);
        self.if_fitting(!self.has(Update) && !moves, 12, &[Atomic]);
        self.maybe(if renames { 0 } else { 15 }, &[Preserve("")]);
        self.maybe(15, &[SrcPattern, SrcPattern, Prefixes]);
        if self.maybe(if self.has(Delete) { 0 } else { 15 }, &[OutputManifest]) {
            self.maybe(70, &[PreviousManifest]);
        }
        self.maybe(3, &[CleanUpPending]);
        self.maybe(15, &[AllowEmpty]);
        let lists_otherwise = self.has(Delete) || self.has(Prefixes) || self.has(PreviousManifest);
        self.maybe(if lists_otherwise { 0 } else { 8 }, &[CopyFromManifest]);
    }

    fn draw_controls(&mut self) {
        use Flag::*;
        if self.has(SnapshotDiff) {
            self.maybe(30, &[Filters]);
        } else {
            self.maybe(18, &[Filters, Filters, Exclude]);
            self.maybe(5, &[Include]);
            self.maybe(8, &[Newer, Older, MinSize(200), MaxSize(1024)]);
        }
        self.maybe(5, &[DryRun, Check]);
        self.maybe(6, &[Policies]);
        if self.has(Delete) || self.has(DeleteOnSuccess) || self.has(SnapshotDiff) {
            self.maybe(15, &[MaxDelete(0), MaxDelete(2), MaxDeletePercent(30), MaxDeletePercent(50)]);
        }
        self.maybe(12, &[BackupDir, BackupDir, Trash]);
        self.maybe(12, &[Report, Report, Report, Report, PageReport]);
        self.maybe(6, &["--json", VERBOSE, "--quiet"].map(Printing));
    }
}

pub(super) fn draw_command(rng: &mut Rng) -> Command {
    use Flag::*;
    let dialect = if rng.percent(60) { Dialect::Apache } else { Dialect::SrcDest };
    let mut flags = Flags { rng, drawn: Vec::new() };
    if dialect == Dialect::Apache && flags.maybe(7, &[SnapshotDiff]) {
        flags.drawn.push(Update);
        flags.maybe(40, &[Preserve("")]);
        flags.maybe(15, &[Append, Direct]);
        flags.maybe(35, &[Reverse]);
    } else if dialect == Dialect::Apache {
        flags.draw_apache()
    } else {
        flags.draw_src_dest()
    }
    flags.draw_controls();
    if dialect == Dialect::Apache {
        flags.if_fitting(!NEED_A_CLIENT.iter().any(|flag| flags.has(*flag)), 6, &[Async]);
    }
    let preserves = flags.drawn.iter().any(|flag| matches!(flag, Preserve(_)));
    flags.if_fitting(preserves, 55, &[KeepAttributes]);
    flags.maybe(25, &[Ignore]);
    flags.maybe(if flags.has(SkipCrc) { 0 } else { 8 }, &[ReadBack]);
    flags.maybe(30, &[Local]);
    flags.maybe(15, &[Maps(1), Maps(2), Bandwidth]);
    flags.maybe(1, &["--dry-run=yes", "--max-delete=some", "--verify=hope"].map(Malformed));
    let sources = Sources::Paths(vec![SOURCE.into()]);
    Command { user: "alice", dialect, flags: flags.drawn, sources, target: TARGET.into() }
}

pub(super) fn draw_sources(rng: &mut Rng, command: &Command, entries: &[Entry]) -> Sources {
    let top = entries.iter().filter(|entry| split(&entry.path).0 == SOURCE).map(|entry| entry.path.clone());
    let mut top: Vec<_> = top.collect();
    rng.shuffle(&mut top);
    if top.is_empty()
        || command.has_any(&[Flag::SnapshotDiff, Flag::Prefixes, Flag::CopyFromManifest])
        || rng.percent(75)
    {
        return command.sources.clone();
    }
    top.truncate(if command.dialect == Dialect::Apache { rng.usize(1..4) } else { 1 });
    match (command.dialect, rng.u32(..20)) {
        // A directory that is the only source is not tested by its own name.
        _ if command.has(Flag::Exclude) && top.len() == 1 && is_filtered_out(&top[0]) => command.sources.clone(),
        (_, 0) => Sources::Paths(vec![format!("{SOURCE}/missing")]),
        (Dialect::Apache, 1..6) => Sources::AllIn(SOURCE.into()),
        (Dialect::Apache, 6..10) => Sources::Listed(top),
        _ => Sources::Paths(top),
    }
}

pub(super) fn draw_second_command(rng: &mut Rng) -> Command {
    use Flag::*;
    let (dialect, mut flags) = match rng.u32(..4) {
        0 => (Dialect::Apache, vec![Update]),
        1 => (Dialect::SrcDest, vec![GroupBy, DeleteOnSuccess]),
        _ => (Dialect::Apache, vec![Update, Delete]),
    };
    flags.extend(rng.percent(40).then_some(Local));
    let target = rng.pick(&[TARGET, TARGET, "/w/t/a", TARGET_PARENT]).into();
    let sources = Sources::Paths(vec![SECOND_SOURCE.into()]);
    Command { user: rng.pick(&["alice", "bob"]), dialect, flags, sources, target }
}
