//! A case in words.

use std::fmt::{self, Display, Formatter};
use std::time::Duration;

use super::{Action, Case, Edit, Entry, Fault, Moment, Obstacle, START_TIME};
use crate::content::label;
use crate::memory::Operation;

impl Display for Case {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "Stores")?;
        let is_used = |index: &usize| [0, self.source_store, self.target_store].contains(index);
        for (root, shape) in (0..self.stores.len()).filter(is_used).map(|index| &self.stores[index]) {
            write!(f, "  {root}  blocks of {}, pages of {}", shape.block_size, shape.page_size)?;
            if shape.lacks_composite_crc {
                write!(f, ", no composite CRC")?;
            }
            if shape.clock != START_TIME {
                write!(f, ", clock {:+} s", (shape.clock - START_TIME) / 1000)?;
            }
            writeln!(f)?;
        }
        self.live.iter().try_for_each(|live| writeln!(f, "  {live:?}"))?;
        writeln!(f, "  {:?}\nTrees", self.tuning)?;
        for entry in &self.entries {
            writeln!(f, "  {}{entry}", self.stores[self.store_of(&entry.path)].0)?;
        }
        self.history.iter().try_for_each(|edit| {
            writeln!(f, "  {}: {edit}", if self.live.is_some() { "before" } else { "between the snapshots" })
        })
    }
}

impl Display for Entry {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match &self.content {
            Some(pieces) => write!(f, "{}  {} of {}", self.path, label(pieces), self.year)?,
            None => write!(f, "{}/", self.path)?,
        }
        if self.is_unusual {
            write!(f, "  unusual attributes")?;
        }
        match self.obstacle {
            Some(Obstacle::Unreadable) => write!(f, "  unreadable"),
            Some(Obstacle::OpenForWriting) => write!(f, "  open for writing"),
            None => Ok(()),
        }
    }
}

impl Display for Edit {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Edit::Write(path, piece) => write!(f, "write {piece} to {path}"),
            Edit::Append(path, piece) => write!(f, "append {piece} to {path}"),
            Edit::Remove(path) => write!(f, "remove {path}"),
            Edit::Move(from, to) => write!(f, "move {from} to {to}"),
            Edit::Replace(from, to) => write!(f, "move {from} over {to}"),
            Edit::Open(path, piece) => write!(f, "add {piece} to {path}, and keep it open"),
            Edit::Close(path) => write!(f, "close {path}"),
            Edit::MakeDirectory(path) => write!(f, "make {path}/"),
            Edit::ChangeMode(path, mode) => write!(f, "give {path} the mode {mode:o}"),
            Edit::PurgeEvents => write!(f, "purge the events"),
            Edit::Table(path, step) => write!(f, "{step:?} in {path}"),
            Edit::Wait(time) => write!(f, "wait for {time:?}"),
        }
    }
}

impl Display for Fault {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let is_after = self.moment == Moment::AfterEffect;
        match &self.action {
            Action::Error(1) if self.class.operation == Operation::Read => write!(f, "a short read"),
            Action::Error(1) if is_after => write!(f, "a lost reply"),
            Action::Error(1) => write!(f, "an error"),
            Action::Error(count) if is_after => write!(f, "{count} lost replies in a row"),
            Action::Error(count) => write!(f, "{count} errors in a row"),
            Action::Unreachable => write!(f, "the store is unreachable"),
            Action::LateEffect(delay) => write!(f, "an error, and the effect {delay:?} later"),
            Action::FalseNotFound => write!(f, "the directory lists as missing"),
            Action::Stall(Duration::MAX) => write!(f, "an endless stall"),
            Action::Stall(time) => write!(f, "a stall of {time:?}"),
            Action::Timeout => write!(f, "a stall until the back end gives up"),
            Action::FlipByte => write!(f, "a flipped byte"),
            Action::Kill(role) => write!(f, "kill a {role:?}"),
            Action::CutOff(role) => write!(f, "cut off a {role:?}"),
            Action::BadHost(outage, time) => write!(f, "a bad host ({outage:?}) for {time:?}"),
            Action::Interrupt => write!(f, "Ctrl-C"),
            Action::Edit(edit) => write!(f, "{edit}"),
            Action::StartSecondJob => write!(f, "start the second job"),
        }?;
        f.write_str(if is_after { ", after" } else { ", before" })
    }
}
