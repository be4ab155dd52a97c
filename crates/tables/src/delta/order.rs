//! The order in which a log's files get their names, so that the last version that a reader sees is always whole.

use super::log::{Log, Span};

/// `present` is the target's last version. Every version from `first_whole` on has all its data there, while older ones
/// lack files that VACUUM has removed.
///
/// Returns the names in order, and whether a vacuumed version is for a moment the target's last. That happens only if
/// no checkpoint follows the VACUUM: readers reject a log with a gap, so the commits in between cannot be held back.
pub fn of(log: &Log, span: Span, present: Option<u64>, first_whole: u64) -> (Vec<&str>, bool) {
    let followed = present.filter(|last| span.follows(*last));
    let commit = |version: u64| log.commits.get(&version).map(String::as_str);
    let start = followed.map_or(span.base, |last| last + 1);
    let can_ascend = first_whole <= start && (followed.is_some() || span.first == 0);
    let leap =
        log.checkpoints.range(first_whole.max(start).min(span.last)..=span.last).next().map(|(version, _)| *version);
    let mut first = Vec::new();
    match leap {
        _ if can_ascend => {}
        // Readers start at the latest checkpoint, and see nothing of what is filled in before it.
        Some(version) => {
            first.extend(log.checkpoint_files(version));
            first.extend((version..=span.last).filter_map(commit));
        }
        // Readers see no table until the log's start is there, so that comes after the vacuumed versions.
        None if present.is_none() => first.extend((span.base + 1..=first_whole).filter_map(commit)),
        None if followed.is_none() => first.extend(log.checkpoint_files(span.base)),
        None => {}
    }
    let placed = std::collections::HashSet::<&str>::from_iter(first.iter().copied());
    first.extend(log.names(span.last).filter(|name| !placed.contains(name)));
    (first, !can_ascend && leap.is_none() && present.is_some())
}

#[cfg(test)]
mod tests {
    use super::super::log::tests::log;

    fn order(files: &str, present: Option<u64>, first_whole: u64) -> (String, bool) {
        let log = log(files);
        let (names, exposes_vacuumed) = super::of(&log, log.span().unwrap(), present, first_whole);
        let short = |name: &&str| {
            format!("{}{}", name[..20].parse::<u64>().unwrap(), if name.ends_with("parquet") { "c" } else { "" })
        };
        (Vec::from_iter(names.iter().map(short)).join(" "), exposes_vacuumed)
    }

    #[test]
    fn commits_ascend_while_every_version_is_whole() {
        assert_eq!(order("0 1 1c 2", None, 0), ("0 1 1c 2".into(), false));
        assert_eq!(order("0 1 1c 2", Some(0), 1), ("0 1 1c 2".into(), false));
    }

    #[test]
    fn a_checkpoint_leaps_over_what_is_cleaned_or_vacuumed() {
        assert_eq!(order("3 3c 4", None, 0), ("3c 3 4".into(), false));
        assert_eq!(order("0 1 2 3 3c 4", Some(0), 2), ("3c 3 4 0 1 2".into(), false));
    }

    #[test]
    fn a_first_copy_holds_its_start_back_until_it_is_whole() {
        assert_eq!(order("0 1 2 3", None, 2), ("1 2 0 3".into(), false));
        assert_eq!(order("0 1 2 3", Some(0), 2), ("0 1 2 3".into(), true));
        assert_eq!(order("3 3c 4 5", Some(0), 5), ("3c 3 4 5".into(), true));
    }
}
