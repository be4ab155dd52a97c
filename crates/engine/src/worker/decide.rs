//! What an entry needs. No store is asked here, so a copy, a dry run and a check cannot disagree.

use store::Status;

use crate::model::{CopySpec, Existing, Mode, Pair, Proof, Reason, Role, Verify};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Skip(Option<Proof>),
    MakeDirectory,
    Copy,
    Append,
    /// Compare the destination with the start of the source, and decide again. With `must_know`, the files are read if
    /// no checksums can tell.
    Compare {
        must_know: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Comparison {
    Equal(Proof),
    Different,
    Unknown,
}

/// What the two stores allow for this pair.
#[derive(Clone, Copy, Default)]
pub struct StoreFacts {
    /// The block size that a new copy would be given, if it is preserved.
    pub block_size: Option<u64>,
    pub can_append: bool,
    /// One of the stores keeps no checksums.
    pub lacks_checksums: bool,
    /// The source's time may be up to so many milliseconds before its last change.
    pub time_rounding: i64,
}

pub fn decide(spec: &CopySpec, pair: &Pair, facts: StoreFacts, contents: Option<Comparison>) -> (Action, Reason) {
    let make = if pair.source.is_directory { Action::MakeDirectory } else { Action::Copy };
    let Some(existing) = &pair.existing else { return (make, Reason::Missing) };
    if existing.is_directory != pair.source.is_directory {
        return (make, Reason::Kind);
    }
    if existing.is_directory {
        return (Action::Skip(None), Reason::Exists);
    }
    match spec.options.existing {
        _ if spec.mode == Mode::Check || pair.is_own_copy => update(spec, pair, existing, facts, contents),
        Existing::Keep if pair.item.role == Role::Needed => update(spec, pair, existing, facts, contents),
        _ if spec.replaces_target => (Action::Copy, Reason::Overwrite),
        Existing::Overwrite => (Action::Copy, Reason::Overwrite),
        Existing::Keep if spec.is_live && existing.len < pair.source.len => extend(existing, facts, contents),
        Existing::Keep => (Action::Skip(None), Reason::Exists),
        Existing::Update | Existing::Append => update(spec, pair, existing, facts, contents),
    }
}

/// Under `--live`, even a job that replaces nothing completes the copy of a file that was open.
fn extend(existing: &Status, facts: StoreFacts, contents: Option<Comparison>) -> (Action, Reason) {
    match contents {
        _ if existing.len == 0 => (Action::Copy, Reason::Length),
        None => (Action::Compare { must_know: true }, Reason::Grown),
        Some(Comparison::Equal(_)) if can_grow(existing, facts) => (Action::Append, Reason::Grown),
        Some(Comparison::Equal(_)) => (Action::Copy, Reason::Length),
        _ => (Action::Skip(None), Reason::Exists),
    }
}

fn can_grow(existing: &Status, facts: StoreFacts) -> bool {
    facts.can_append && existing.erasure_policy.is_none() && !existing.is_encrypted
}

fn update(
    spec: &CopySpec,
    pair: &Pair,
    existing: &Status,
    facts: StoreFacts,
    contents: Option<Comparison>,
) -> (Action, Reason) {
    let (source, options, is_check) = (&pair.source, &spec.options, spec.mode == Mode::Check);
    let skip = |proof| (Action::Skip(Some(proof)), if pair.is_own_copy { Reason::DoneEarlier } else { Reason::Equal });
    if source.len != existing.len {
        let appends = (options.existing == Existing::Append || spec.is_live) && !is_check;
        let may_append = appends && (1..source.len).contains(&existing.len) && can_grow(existing, facts);
        return match contents {
            None if may_append => (Action::Compare { must_know: facts.lacks_checksums }, Reason::Grown),
            Some(Comparison::Equal(_)) => (Action::Append, Reason::Grown),
            _ => (Action::Copy, Reason::Length),
        };
    }
    // A reader may be using a planner's file, so only other bytes are a reason to replace it.
    let is_planned = pair.item.role != Role::Unplanned;
    let lacks_block_size =
        options.preserve.block_size && facts.block_size.is_some_and(|size| size != existing.block_size);
    // Apache DistCp lets any empty file stand.
    if !is_check && !is_planned && lacks_block_size && (source.len > 0 || pair.is_own_copy) {
        return (Action::Copy, Reason::BlockSize);
    }
    if source.len == 0 {
        return skip(Proof::Checksum);
    }
    match pair.item.cached() {
        Some(cached) if cached.proves(source, existing) => return skip(options.verify.proof()),
        // The source or the copy has been replaced since, and `-skipcrccheck` forbids comparing them.
        Some(cached) if !is_planned && options.verify == Verify::Length && !(cached.is_partial && source.is_open) => {
            return (Action::Copy, Reason::Newer);
        }
        _ => {}
    }
    // Times prove nothing, so they may only spare a copy that the user would have let stand anyway.
    let needs_proof = (is_check || spec.has_state) && options.verify != Verify::Length;
    let must_know = pair.is_own_copy || options.delete_sources || needs_proof;
    let may_be_newer = (0..facts.time_rounding).contains(&(existing.modified - source.modified));
    let must_know = must_know || may_be_newer && spec.compares_times && options.verify != Verify::Length;
    let must_know = must_know || is_planned && (source.modified > existing.modified || pair.item.cached().is_some());
    match contents {
        None if must_know || options.verify != Verify::Length => (Action::Compare { must_know }, Reason::Equal),
        Some(Comparison::Equal(proof)) => skip(proof),
        Some(Comparison::Different) => (Action::Copy, Reason::Content),
        _ if is_check || !spec.compares_times || source.modified <= existing.modified => skip(Proof::Length),
        _ => (Action::Copy, Reason::Newer),
    }
}

#[cfg(test)]
mod tests {
    use store::Uri;

    use super::*;
    use crate::model::Options;

    /// The decision on a source of 10 bytes, whose destination has `len` bytes and is newer.
    fn on(options: Options, len: u64, is_own_copy: bool, contents: Option<Comparison>) -> Action {
        let spec = CopySpec::for_test(options, Uri::local("/t"));
        let pair = Pair {
            item: crate::model::Item::new("/f".into(), Uri::local("/s/f"), 10, false),
            source: Status { len: 10, modified: 1, ..Status::default() },
            destination: Uri::local("/t/f"),
            existing: Some(Status { len, modified: 2, ..Status::default() }),
            is_own_copy,
            stored: None,
        };
        decide(&spec, &pair, StoreFacts { can_append: true, ..StoreFacts::default() }, contents).0
    }

    fn with(existing: Existing) -> Options {
        Options { existing, ..Options::default() }
    }

    #[test]
    fn a_file_that_exists_is_kept_unless_it_is_the_jobs_own_and_differs() {
        assert_eq!(on(with(Existing::Keep), 4, false, None), Action::Skip(None));
        assert_eq!(on(with(Existing::Keep), 4, true, None), Action::Copy);
        assert_eq!(on(with(Existing::Keep), 10, true, None), Action::Compare { must_know: true });
    }

    #[test]
    fn a_time_never_vouches_for_a_source_that_is_to_be_deleted() {
        let unchecked = Options { verify: Verify::Length, ..with(Existing::Update) };
        assert_eq!(on(unchecked.clone(), 10, false, None), Action::Skip(Some(Proof::Length)));
        let moving = Options { delete_sources: true, ..unchecked };
        assert_eq!(on(moving, 10, false, None), Action::Compare { must_know: true });
    }

    #[test]
    fn only_a_proven_prefix_is_appended_to() {
        let after = |contents| on(with(Existing::Append), 4, false, Some(contents));
        assert_eq!(after(Comparison::Equal(Proof::Checksum)), Action::Append);
        assert_eq!([after(Comparison::Unknown), after(Comparison::Different)], [Action::Copy; 2]);
    }
}
