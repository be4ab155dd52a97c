//! Hadoop's globs, matched one path component at a time.

use std::collections::HashSet;
use std::future::ready;
use std::sync::Arc;

use fancy_regex::Regex;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use store::{ListOptions, Status, Stores, Uri};

use crate::model::filter::literal;
use crate::model::{JobError, keys};

const LOOKUPS_AT_ONCE: usize = 32;
const MAX_ALTERNATIVES: usize = 10_000;
const MAX_NESTING: usize = 20;

type Matches<'a, T = Status> = BoxStream<'a, Result<(Uri, T), JobError>>;
/// A stream, and the error to give if it is empty.
type Pending<'a, T> = (Matches<'a, T>, Option<JobError>);

/// All matches, in the order of their globs. A glob without a match is an error.
pub fn expand_all<'a>(stores: &'a dyn Stores, globs: impl Iterator<Item = Uri> + Send + 'a) -> Matches<'a> {
    let expand = move |glob: Uri| {
        let missing = JobError::invalid(format!("the source {glob} doesn't exist"));
        Ok((expand(stores, &glob)?, Some(missing)))
    };
    flatten_ahead(stream::iter(globs).map(expand).boxed())
}

/// Chains streams. Several fetch their first item at once.
fn flatten_ahead<'a, T: Send + 'a>(streams: BoxStream<'a, Result<Pending<'a, T>, JobError>>) -> Matches<'a, T> {
    let start = |(mut rest, if_empty): Pending<'a, T>| async move {
        match rest.try_next().await? {
            Some(first) => Ok(stream::iter([Ok(first)]).chain(rest).boxed()),
            None => if_empty.map_or(Ok(stream::empty().boxed()), Err),
        }
    };
    streams.map_ok(start).try_buffered(LOOKUPS_AT_ONCE).try_flatten().boxed()
}

fn expand<'a>(stores: &'a dyn Stores, glob: &Uri) -> Result<Matches<'a>, JobError> {
    let malformed = |cause: String| JobError::failed(format!("the source {glob} is not a valid glob: {cause}"));
    let mut alternatives = expand_groups_with_slashes(&glob.path).map_err(malformed)?;
    alternatives.sort();
    let mut found = Vec::new();
    for alternative in alternatives {
        let components = alternative.split('/').filter(|component| !component.is_empty()).map(Component::parse);
        found.push(find(stores, glob.with_path("/"), components.collect::<Result<_, _>>().map_err(malformed)?));
    }
    let (may_repeat, mut seen) = (found.len() > 1, HashSet::new());
    let is_new = move |(uri, _): &(Uri, Status)| ready(!may_repeat || seen.insert(keys::fingerprint(&uri.path)));
    Ok(stream::iter(found).flatten().try_filter(is_new).boxed())
}

fn find(stores: &dyn Stores, mut start: Uri, components: Vec<Component>) -> Matches<'_> {
    let mut components = components.into_iter().peekable();
    while let Some(Component::Name(name)) = components.next_if(|next| matches!(next, Component::Name(_))) {
        start = start.join(&name);
    }
    let mut candidates: Matches<Option<Status>> = stream::iter([Ok((start, None))]).boxed();
    for component in components {
        let directories = candidates.try_filter(|(_, status)| ready(status.as_ref().is_none_or(|it| it.is_directory)));
        candidates = match component {
            Component::Name(name) => directories.map_ok(move |(uri, _)| (uri.join(&name), None)).boxed(),
            Component::Pattern(pattern) => {
                let (pattern, listings) =
                    (Arc::new(pattern), directories.map_ok(move |(uri, _)| (children(stores, uri, true), None)));
                let matches = move |(uri, _): &(Uri, Status)| ready(pattern.is_match(uri.name()).unwrap_or(false));
                flatten_ahead(listings.boxed()).try_filter(matches).map_ok(|(uri, status)| (uri, Some(status))).boxed()
            }
        };
    }
    let confirm = move |(uri, status): (Uri, Option<Status>)| async move {
        let source = stores.locate(&uri)?;
        let status = if status.is_some() { Ok(status) } else { source.store.stat(source.path()).await };
        Ok(source.cannot("look at the source", status)?.map(|status| (uri, status)))
    };
    candidates.map_ok(confirm).try_buffered(LOOKUPS_AT_ONCE).try_filter_map(|found| ready(Ok(found))).boxed()
}

/// A directory's entries, fetched a page at a time.
pub fn children(stores: &dyn Stores, directory: Uri, may_be_missing: bool) -> Matches<'_> {
    let next_page = move |cursor: Option<Option<String>>| {
        let directory = directory.clone();
        async move {
            let Some(cursor) = cursor else { return Ok(None) };
            let options = ListOptions { cursor: cursor.as_deref(), ..ListOptions::default() };
            let page = match stores.locate(&directory)?.list(options).await {
                Err(error) if error.is_missing() && may_be_missing && cursor.is_none() => return Ok(None),
                page => page?,
            };
            let entries = page.entries.into_iter().map(move |(name, status)| Ok((directory.join(&name), status)));
            Ok::<_, JobError>(Some((stream::iter(entries), page.cursor.map(Some))))
        }
    };
    stream::try_unfold(Some(None), next_page).try_flatten().boxed()
}

enum Component {
    Name(String),
    Pattern(Regex),
}

impl Component {
    fn parse(glob: &str) -> Result<Self, String> {
        let (mut name, mut regex) = (String::new(), String::new());
        let (mut open_groups, mut in_set, mut is_pattern) = (0, false, false);
        let mut characters = glob.chars();
        while let Some(character) = characters.next() {
            let operator = match character {
                '!' | '^' if in_set && regex.ends_with('[') => "^",
                '-' if in_set => "-",
                ']' if in_set => "]",
                '[' if !in_set => "[",
                '*' if !in_set => ".*",
                '?' if !in_set => ".",
                '{' if !in_set => "(?:",
                ',' if !in_set && open_groups > 0 => "|",
                '}' if !in_set && open_groups > 0 => ")",
                _ => {
                    let plain = if character == '\\' { characters.next() } else { Some(character) };
                    let plain = plain.ok_or("it ends in a backslash")?;
                    name.push(plain);
                    regex.push_str(&literal(plain));
                    continue;
                }
            };
            in_set = (in_set || operator == "[") && operator != "]";
            open_groups += i32::from(operator == "(?:") - i32::from(operator == ")");
            is_pattern = true;
            regex.push_str(operator);
        }
        match (is_pattern, in_set || open_groups > 0) {
            (false, _) => Ok(Component::Name(name)),
            (true, true) => Err("a bracket is not closed; a backslash before it makes it part of the name".into()),
            (true, false) => Regex::new(&format!(r"(?s)\A{regex}\z"))
                .map(Component::Pattern)
                .map_err(|_| format!("{glob} has an empty set, a reversed range or too many parts")),
        }
    }
}

/// Groups that hold a slash cannot be matched within one component, so each alternative becomes a glob of its own.
fn expand_groups_with_slashes(glob: &str) -> Result<Vec<String>, String> {
    let (mut open, mut done) = (vec![glob.to_owned()], Vec::new());
    while let Some(glob) = open.pop() {
        match first_group_with_slash(&glob)? {
            None => done.push(glob),
            Some(marks) => {
                let (prefix, suffix) = (&glob[..marks[0]], &glob[marks[marks.len() - 1] + 1..]);
                open.extend(marks.windows(2).map(|pair| format!("{prefix}{}{suffix}", &glob[pair[0] + 1..pair[1]])));
            }
        }
        if open.len() + done.len() > MAX_ALTERNATIVES {
            return Err(format!("it has over {MAX_ALTERNATIVES} alternatives"));
        }
    }
    Ok(done)
}

/// The positions of the group's braces and of its own commas.
fn first_group_with_slash(glob: &str) -> Result<Option<Vec<usize>>, String> {
    let (mut depth, mut marks) = (0, Vec::new());
    let mut characters = glob.char_indices();
    while let Some((position, character)) = characters.next() {
        match (character, depth) {
            ('\\', _) => drop(characters.next()),
            ('{', MAX_NESTING) => return Err(format!("its braces nest over {MAX_NESTING} deep")),
            ('{', 0) => (depth, marks) = (1, vec![position]),
            ('{', _) => depth += 1,
            (',', 1) => marks.push(position),
            ('}', 1) if glob[marks[0]..position].contains('/') => return Ok(Some([marks, vec![position]].concat())),
            ('}', 1..) => depth -= 1,
            _ => {}
        }
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_within_a_component() {
        for (glob, matching, other) in [
            ("*.t?t", ".a.txt", "a.tt"),
            ("[a-c][!0-9][^x]", "bzy", "b1y"),
            ("{a,b{c,d}}+", "bd+", "b+"),
            (r"\[x]*", "[x]1", "x1"),
        ] {
            let Ok(Component::Pattern(regex)) = Component::parse(glob) else { panic!("{glob} is no pattern") };
            assert!(regex.is_match(matching).unwrap() && !regex.is_match(other).unwrap(), "{glob}");
        }
        assert!(matches!(Component::parse(r"a\*,b}"), Ok(Component::Name(name)) if name == "a*,b}"));
        assert!(Component::parse("[a").is_err() && Component::parse("{a").is_err());
    }

    #[test]
    fn fuzz_globs() {
        fuzzer::fuzz(&["/d/*.t?t", r"/[a-c][!0-9]/\[é", "/{a,b{c,d}}/{e/f,g}"], |bytes| {
            let globs = expand_groups_with_slashes(&String::from_utf8_lossy(bytes))?;
            let components = globs.iter().take(2).flat_map(|glob| glob.split('/'));
            components.map(Component::parse).collect::<Result<Vec<_>, _>>().map(|components| components.len())
        });
    }

    #[test]
    fn expands_only_groups_that_hold_a_slash() {
        assert_eq!(
            expand_groups_with_slashes("/{a,b}/{c,{d/e,f}}x").unwrap(),
            ["/{a,b}/fx", "/{a,b}/d/ex", "/{a,b}/cx"]
        );
        assert!(expand_groups_with_slashes(&"{a/,b/}".repeat(40)).unwrap_err().contains("10000 alternatives"));
    }
}
