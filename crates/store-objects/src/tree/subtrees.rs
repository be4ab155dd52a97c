//! Lists many small directories with one request, by asking for their keys at every depth.

use futures::{StreamExt, TryStreamExt, stream};
use store::{Page, Result, join_path};

use super::{KeyKind, Keyspace, ListedKey, Query};
use crate::keys::prefix_of;

/// A request that completes fewer directories than this is no better than one for each.
const DIRECTORIES_WORTH_A_PAGE: usize = 8;
/// Kept low, since a listing cannot be told where to stop, and the keys beyond the last directory are wasted.
const KEYS_PER_DIRECTORY: usize = 4;
const DIRECTORIES_PER_BATCH: usize = 250;
const PAGES_PER_BATCH: usize = 4;

impl dyn Keyspace + '_ {
    pub(super) async fn list_subtrees(&self, directory: &str, names: &[&str]) -> Result<Vec<(String, Page)>> {
        let prefix = prefix_of(directory);
        let mut subtrees: Vec<String> = names.iter().map(|name| format!("{prefix}{name}/")).collect();
        subtrees.sort();
        let batches = subtrees.chunks(DIRECTORIES_PER_BATCH).filter(|all| all.len() >= DIRECTORIES_WORTH_A_PAGE);
        let listings: Vec<_> = batches.map(|subtrees| self.list_batch(&prefix, subtrees)).collect();
        stream::iter(listings).buffer_unordered(4).try_concat().await
    }

    /// `subtrees` are prefixes in key order.
    async fn list_batch(&self, prefix: &str, subtrees: &[String]) -> Result<Vec<(String, Page)>> {
        let (mut keys, mut token, mut complete) = (Vec::<ListedKey>::new(), None::<String>, 0);
        let limit = Some(subtrees.len() * KEYS_PER_DIRECTORY);
        for _ in 0..PAGES_PER_BATCH {
            let after = subtrees[0].strip_suffix('/').filter(|_| token.is_none());
            let page =
                self.list_keys(Query { prefix, is_shallow: false, after, token: token.as_deref(), limit }).await?;
            keys.extend(page.keys);
            token = page.token;
            let reached = keys.last().map_or("", |last| &last.key);
            let is_behind = |subtree: &String| subtree.as_str() < reached && !reached.starts_with(subtree);
            let before = complete;
            complete = if token.is_none() { subtrees.len() } else { subtrees.partition_point(is_behind) };
            if complete == subtrees.len() || complete - before < DIRECTORIES_WORTH_A_PAGE {
                break;
            }
        }
        keys.sort_by(|a, b| a.key.cmp(&b.key));
        self.drop_markers(&mut keys, false).await?;
        let (mut waiting, mut pages) = (subtrees[..complete].to_vec(), Vec::new());
        while let Some(subtree) = waiting.pop() {
            let Some(page) = self.page_within(&keys, &subtree) else { continue };
            let directories = page.entries.iter().filter(|(_, status)| status.is_directory);
            waiting.extend(directories.map(|(name, _)| format!("{subtree}{name}/")));
            pages.push((join_path("", &subtree[..subtree.len() - 1]), page));
        }
        Ok(pages)
    }

    /// `None` leaves a directory with an unnameable key to the ordinary listing, which reports it.
    fn page_within(&self, keys: &[ListedKey], prefix: &str) -> Option<Page> {
        let (mut page, mut directories) = (Page::default(), Vec::new());
        let from = keys.partition_point(|listed| listed.key.as_str() < prefix);
        for listed in keys[from..].iter().take_while(|listed| listed.key.starts_with(prefix)) {
            let slash = listed.key[prefix.len()..].find('/');
            let deeper = slash.map(|slash| ListedKey { key: listed.key[..=prefix.len() + slash].into(), object: None });
            match self.key_kind(deeper.as_ref().unwrap_or(listed), prefix) {
                KeyKind::File(name) => page.entries.push((name.into(), listed.object.clone()?)),
                KeyKind::Directory(name) | KeyKind::FolderMarker(name) => directories.push(name.to_owned()),
                KeyKind::Hidden => {}
                KeyKind::Unnameable => return None,
            }
        }
        directories.sort();
        directories.dedup();
        page.entries.extend(directories.into_iter().map(|name| (name, self.directory_status())));
        // Stable, so that a file stays before the directory of its name.
        page.entries.sort_by(|a, b| a.0.cmp(&b.0));
        Some(page)
    }
}
