//! Looks at many names in one directory with few requests.

use futures::{StreamExt, TryStreamExt, stream};
use store::{ErrorKind, Result, Status};

use crate::bucket::Bucket;
use crate::listing::{MAX_KEYS, Query};
use crate::location::{FOLDER_ENDING, key_of, prefix_of};
use crate::markers::is_marker;
use crate::tree::{Clash, Meaning, meaning};

/// What a listing asks for beyond the names that it looks for, since other keys lie between them.
const SPARE_KEYS: usize = 32;
/// A page that settles fewer names than this is worse than asking for each.
const NAMES_WORTH_A_PAGE: usize = 8;

impl Bucket {
    /// Lists only the stretch of a directory that holds the names, for as long as that pays.
    pub async fn stat_children(&self, directory: &str, names: &[&str]) -> Result<Vec<Option<Status>>> {
        if let [name] = names
            && let Ok(Some(head)) = self.head(key_of(&store::join_path(directory, name)), false).await
            && !is_marker(&head)
        {
            return Ok(vec![Some(self.status_of(&head))]);
        }
        let mut found = vec![None; names.len()];
        let unsettled = match self.find_by_listing(&prefix_of(directory), names, &mut found).await {
            Err(error) if error.kind == ErrorKind::PermissionDenied => (0..names.len()).collect(),
            unsettled => unsettled?,
        };
        let paths: Vec<_> =
            unsettled.into_iter().map(|index| (index, store::join_path(directory, names[index]))).collect();
        let probes = stream::iter(paths)
            .map(|(index, path)| async move { self.stat(&path, Clash::FileWins).await.map(|s| (index, s)) });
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
        let shared = names[first].chars().zip(names[last].chars()).take_while(|(a, b)| a == b).map(|(a, _)| a);
        let narrowed: String = prefix.chars().chain(shared).collect();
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
                let (name, status) = match meaning(entry, prefix) {
                    Meaning::File(name) => (name, entry.object.as_ref()),
                    Meaning::Directory(name) | Meaning::FolderMarker(name) => (name, None),
                    Meaning::OwnMarker | Meaning::Unnameable => continue,
                };
                let same = open[open.partition_point(|&index| names[index] < name)..].iter();
                // A file sorts before the directory of its name, and so wins.
                for &index in same.take_while(|&&index| names[index] == name) {
                    found[index].get_or_insert_with(|| status.cloned().unwrap_or_else(|| self.directory_status()));
                }
            }
            if page.token.is_none() {
                return Ok(Vec::new());
            }
            reached = page.keys.last().map_or(reached, |last| last.key.clone());
            let open_before = open.len();
            open.retain(|&index| {
                found[index].is_none() && format!("{prefix}{}{FOLDER_ENDING}", names[index]) > reached
            });
            if open.len() < NAMES_WORTH_A_PAGE || limit >= MAX_KEYS && open_before - open.len() < NAMES_WORTH_A_PAGE {
                break;
            }
            (token, limit) = (page.token, MAX_KEYS);
        }
        Ok(open)
    }
}
