//! Looks at many names in one directory with few requests.

use futures::{StreamExt, TryStreamExt, stream};
use store::{ErrorKind, Result, Status};

use super::{FOLDER_SUFFIX, KeyKind, Keyspace, NameClash, Query};
use crate::keys::{key_of, prefix_of};

/// How many keys a listing asks for beyond the number of names, since other keys lie between them.
const SPARE_KEYS: usize = 32;
/// A page that settles fewer names than this is worse than asking for each.
const NAMES_WORTH_A_PAGE: usize = 8;

impl dyn Keyspace + '_ {
    /// [`store::Store::stat_many`]. It lists only the range that holds the names, while that is cheaper than single
    /// looks.
    pub async fn stat_children(&self, directory: &str, names: &[&str]) -> Result<Vec<Option<Status>>> {
        if let [name] = names
            && let Ok(Some(object)) = self.stat_key(key_of(&store::join_path(directory, name))).await
            && !object.has_directory_type
        {
            return Ok(vec![Some(if object.status.is_directory { self.directory_status() } else { object.status })]);
        }
        let (prefix, mut found) = (prefix_of(directory), vec![None; names.len()]);
        let unsettled = match self.conventions().is_sorted {
            true => self.find_by_listing(&prefix, names, &mut found).await,
            false => self.find_by_prefixes(&prefix, names, &mut found).await,
        };
        let unsettled = match unsettled {
            Err(error) if error.kind == ErrorKind::PermissionDenied => (0..names.len()).collect(),
            unsettled => unsettled?,
        };
        let paths: Vec<_> =
            unsettled.into_iter().map(|index| (index, store::join_path(directory, names[index]))).collect();
        let probes = stream::iter(paths)
            .map(|(index, path)| async move { self.stat(&path, NameClash::FileWins).await.map(|s| (index, s)) });
        for (index, status) in probes.buffer_unordered(16).try_collect::<Vec<_>>().await? {
            found[index] = status;
        }
        Ok(found)
    }

    /// Fills `found`, and returns the indices of the names that it could not settle.
    async fn find_by_listing(&self, prefix: &str, names: &[&str], found: &mut [Option<Status>]) -> Result<Vec<usize>> {
        let mut open: Vec<usize> = (0..names.len()).collect();
        open.sort_by_key(|&index| names[index]);
        let (Some(&first), Some(&last)) = (open.first(), open.last()) else { return Ok(open) };
        let narrowed = format!("{prefix}{}", shared_start(names[first], names[last]));
        let page_keys = self.conventions().page_keys;
        let (mut token, mut reached, mut limit) = (None::<String>, String::new(), names.len() + SPARE_KEYS);
        while let Some(&next) = open.first() {
            let name = names[next];
            let just_before = format!("{prefix}{}", &name[..name.floor_char_boundary(name.len().saturating_sub(1))]);
            let seeks = just_before > reached && just_before > narrowed;
            let query = Query {
                prefix: &narrowed,
                is_shallow: true,
                after: seeks.then_some(just_before.as_str()),
                token: token.as_deref().filter(|_| !seeks),
                limit: Some(limit),
            };
            let page = self.list_without_markers(query).await?;
            for entry in &page.keys {
                let (name, status) = match self.key_kind(entry, prefix) {
                    KeyKind::File(name) => (name, entry.object.as_ref()),
                    KeyKind::Directory(name) | KeyKind::FolderMarker(name) => (name, None),
                    KeyKind::Hidden | KeyKind::Unnameable => continue,
                };
                // A file sorts before the directory of its name, and so wins.
                for index in indices_of(name, names, &open) {
                    found[index].get_or_insert_with(|| status.cloned().unwrap_or_else(|| self.directory_status()));
                }
            }
            if page.token.is_none() {
                return Ok(Vec::new());
            }
            reached = page.keys.last().map_or(reached, |last| last.key.clone());
            let open_before = open.len();
            open.retain(|&index| {
                found[index].is_none() && format!("{prefix}{}{FOLDER_SUFFIX}", names[index]) > reached
            });
            if open.len() < NAMES_WORTH_A_PAGE || limit >= page_keys && open_before - open.len() < NAMES_WORTH_A_PAGE {
                break;
            }
            (token, limit) = (page.token, page_keys);
        }
        Ok(open)
    }

    /// Like `find_by_listing`, for a store whose listings cannot start in the middle. Names with too many neighbours
    /// for one page are divided by their next character.
    async fn find_by_prefixes(&self, prefix: &str, names: &[&str], found: &mut [Option<Status>]) -> Result<Vec<usize>> {
        let mut sorted: Vec<usize> = (0..names.len()).collect();
        sorted.sort_by_key(|&index| names[index]);
        let (mut groups, mut unsettled) = (vec![sorted], Vec::new());
        while let Some(mut group) = groups.pop() {
            let (Some(&first), Some(&last)) = (group.first(), group.last()) else { continue };
            let shared = shared_start(names[first], names[last]);
            let (narrowed, limit) = (format!("{prefix}{shared}"), Some(2 * group.len() + SPARE_KEYS));
            let page = self.list_keys(Query { prefix: &narrowed, is_shallow: true, limit, ..Query::default() }).await?;
            for entry in &page.keys {
                let (name, status) = match self.key_kind(entry, prefix) {
                    KeyKind::File(name) => (name, entry.object.as_ref()),
                    KeyKind::FolderMarker(name) => (name, None),
                    // A file of that name would win, and may be on another page.
                    KeyKind::Directory(name) if page.token.is_none() => (name, None),
                    _ => continue,
                };
                for index in indices_of(name, names, &group) {
                    found[index].get_or_insert_with(|| status.cloned().unwrap_or_else(|| self.directory_status()));
                }
            }
            group.retain(|&index| page.token.is_some() && found[index].is_none());
            let next = |index: usize| names[index][shared.len()..].chars().next();
            for part in group.chunk_by(|&a, &b| next(a) == next(b)) {
                match part.len() > 1 && next(part[0]).is_some() {
                    true => groups.push(part.to_vec()),
                    false => unsettled.extend(part),
                }
            }
        }
        Ok(unsettled)
    }
}

/// The entries of `sorted` that lead to `name`. `sorted` holds indices into `names`, in the order of the names.
fn indices_of(name: &str, names: &[&str], sorted: &[usize]) -> impl Iterator<Item = usize> {
    let from = sorted.partition_point(|&index| names[index] < name);
    sorted[from..].iter().copied().take_while(move |&index| names[index] == name)
}

fn shared_start<'a>(first: &'a str, last: &str) -> &'a str {
    &first[..first.chars().zip(last.chars()).take_while(|(a, b)| a == b).map(|(a, _)| a.len_utf8()).sum()]
}
