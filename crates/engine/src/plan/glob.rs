//! Hadoop's globs, matched one path component at a time.

use fancy_regex::Regex;
use futures::{StreamExt, TryStreamExt, stream};
use store::{ErrorKind, Status, Store, Stores, Uri};

use crate::JobError;
use crate::error::Context;
use crate::filter::literal;

const LOOKUPS_AT_ONCE: usize = 32;
const MAX_ALTERNATIVES: usize = 10_000;
const MAX_NESTING: usize = 20;

/// All matches, in the order of their globs. A glob without a match is an error.
pub async fn expand_all(stores: &dyn Stores, globs: &[Uri]) -> Result<Vec<(Uri, Status)>, JobError> {
    stream::iter(globs).map(|glob| expand(stores, glob)).buffered(LOOKUPS_AT_ONCE).try_concat().await
}

async fn expand(stores: &dyn Stores, glob: &Uri) -> Result<Vec<(Uri, Status)>, JobError> {
    let store = stores.get(glob)?;
    let malformed = |cause: String| JobError::failed(format!("the source {glob} is not a valid glob: {cause}"));
    let mut matches = Vec::new();
    for alternative in expand_groups_with_slashes(&glob.path).map_err(malformed)? {
        let components = alternative.split('/').filter(|component| !component.is_empty()).map(Component::parse);
        let components = components.collect::<Result<Vec<_>, _>>().map_err(malformed)?;
        matches.extend(find(&*store, glob.with_path("/"), &components).await.cannot("look at the source", glob)?);
    }
    matches.sort_by(|a, b| a.0.cmp(&b.0));
    matches.dedup_by(|a, b| a.0 == b.0);
    if matches.is_empty() {
        return Err(JobError::invalid(format!("the source {glob} doesn't exist")));
    }
    Ok(matches)
}

async fn find(store: &dyn Store, root: Uri, components: &[Component]) -> store::Result<Vec<(Uri, Status)>> {
    let mut candidates: Vec<(Uri, Option<Status>)> = vec![(root, None)];
    for component in components {
        candidates.retain(|(_, status)| status.as_ref().is_none_or(|status| status.is_directory));
        candidates = match component {
            Component::Name(name) => candidates.into_iter().map(|(uri, _)| (uri.join(name), None)).collect(),
            Component::Pattern(pattern) => {
                let listings = stream::iter(candidates).map(|(uri, _)| matching_children(store, uri, pattern));
                listings.buffered(LOOKUPS_AT_ONCE).try_concat().await?
            }
        };
    }
    let confirm = |(uri, status): (Uri, Option<Status>)| async move {
        let status = if status.is_some() { status } else { store.stat(&uri.path).await? };
        Ok(Vec::from_iter(status.map(|status| (uri, status))))
    };
    stream::iter(candidates).map(confirm).buffered(LOOKUPS_AT_ONCE).try_concat().await
}

async fn matching_children(
    store: &dyn Store,
    directory: Uri,
    pattern: &Regex,
) -> store::Result<Vec<(Uri, Option<Status>)>> {
    let children = match store.list_all(&directory.path).await {
        Err(error) if matches!(error.kind, ErrorKind::NotFound | ErrorKind::NotADirectory) => Vec::new(),
        children => children?,
    };
    let matching = children.into_iter().filter(|(name, _)| pattern.is_match(name.as_str()).unwrap_or(false));
    Ok(matching.map(|(name, status)| (directory.join(&name), Some(status))).collect())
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
