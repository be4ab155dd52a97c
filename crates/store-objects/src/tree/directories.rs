//! Looks at one name, and lists one directory.

use futures::{StreamExt, TryStreamExt, stream};
use store::{Error, ErrorKind, ListOptions, Page, Result, Status};

use super::{FOLDER_SUFFIX, KeyKind, KeyPage, Keyspace, ListedKey, Object, Query};
use crate::keys::{key_of, prefix_of};

const UNNAMEABLE: &str = "no path can stand for this key; leave it out with a filter, or rename it";

/// What `stat` does with an empty file that also has keys below its name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NameClash {
    FileWins,
    /// The file may be some program's directory marker, and to copy only the file would leave a whole tree out.
    Refuse,
}

impl dyn Keyspace + '_ {
    /// Where a name is both a file and a directory, a file with content wins.
    pub async fn stat(&self, path: &str, clash: NameClash) -> Result<Option<Status>> {
        let key = key_of(path);
        if key.is_empty() {
            return self.has_keys_below("").await.map(|_| Some(self.directory_status()));
        }
        match self.stat_key(key).await {
            Ok(Some(object)) => self.stat_object(key, object, clash).await.map(Some),
            Ok(None) => Ok(self.is_directory(key).await?.then(|| self.directory_status())),
            // A reply to HEAD gives no reason. And a policy for `d/*` denies a look at `d` itself.
            Err(error) if error.kind == ErrorKind::PermissionDenied => {
                let is_directory = self.has_keys_below(&prefix_of(path)).await?;
                if is_directory { Ok(Some(self.directory_status())) } else { Err(error) }
            }
            Err(error) => Err(error),
        }
    }

    async fn stat_object(&self, key: &str, object: Object, clash: NameClash) -> Result<Status> {
        let Object { status, has_directory_type } = object;
        if status.is_directory {
            return Ok(self.directory_status());
        }
        let is_in_doubt = has_directory_type || status.len == 0 && clash == NameClash::Refuse;
        let has_keys_below = is_in_doubt
            && match self.has_keys_below(&format!("{key}/")).await {
                // A user who may read this object but may not list must mean the object.
                Err(error) if error.kind == ErrorKind::PermissionDenied && !has_directory_type => false,
                answer => answer?,
            };
        match has_keys_below {
            false => Ok(status),
            true if has_directory_type => Ok(self.directory_status()),
            true => Err(Error::refused("it is both an empty file and a directory; remove or rename one of them")),
        }
    }

    async fn is_directory(&self, key: &str) -> Result<bool> {
        let (prefix, marker) = (format!("{key}/"), format!("{key}{FOLDER_SUFFIX}"));
        let has_marker = async {
            self.conventions().has_s3_markers
                && self.stat_key(&marker).await.ok().flatten().is_some_and(|marker| marker.status.len == 0)
        };
        let (has_keys, has_marker) = tokio::join!(self.has_keys_below(&prefix), has_marker);
        Ok(has_keys? || has_marker)
    }

    pub async fn has_keys_below(&self, prefix: &str) -> Result<bool> {
        let mut token = None;
        // Where many keys have just been deleted, a page may be empty and yet not be the last.
        loop {
            let query = Query { prefix, is_shallow: true, token: token.as_deref(), limit: Some(1), ..Query::default() };
            let page = self.list_keys(query).await?;
            if !page.keys.is_empty() || page.token.is_none() {
                return Ok(!page.keys.is_empty());
            }
            token = page.token;
        }
    }

    pub async fn list(&self, directory: &str, options: ListOptions<'_>) -> Result<Page> {
        let mut page = self.list_page(directory, options).await?;
        if options.subtrees && self.conventions().is_sorted {
            let subdirectories = page.entries.iter().filter(|(_, status)| status.is_directory);
            let names: Vec<&str> = subdirectories.map(|(name, _)| name.as_str()).collect();
            // After a failure the caller lists each directory, and so learns which one it concerns.
            page.subtrees = self.list_subtrees(directory, &names).await.unwrap_or_default();
        }
        Ok(page)
    }

    /// The cursor holds the server's token, and the last key so far. With a prefix, a missing directory is empty.
    async fn list_page(&self, directory: &str, options: ListOptions<'_>) -> Result<Page> {
        let ListOptions { prefix: start, cursor, hidden, .. } = options;
        let prefix = prefix_of(directory);
        let (token, last_before) = cursor.and_then(|cursor| cursor.split_once('\n')).unzip();
        let narrowed = format!("{prefix}{start}");
        let mut listed =
            self.list_without_markers(Query { prefix: &narrowed, is_shallow: true, token, ..Query::default() }).await?;
        let is_empty = listed.keys.is_empty() && listed.token.is_none() && cursor.is_none();
        if is_empty && !prefix.is_empty() && start.is_empty() {
            return match self.stat(directory, NameClash::FileWins).await? {
                None => Err(Error::not_found()),
                Some(status) if status.is_directory => Ok(Page::default()),
                Some(_) => Err(Error::new(ErrorKind::NotADirectory, "it is not a directory")),
            };
        }
        let last = listed.keys.last().map(|last| last.key.as_str()).or(last_before).unwrap_or_default();
        let mut page =
            Page { cursor: listed.token.as_ref().map(|token| format!("{token}\n{last}")), ..Page::default() };
        self.drop_needless_folder_markers(&mut listed, &prefix, last_before).await?;
        for entry in &listed.keys {
            match self.key_kind(entry, &prefix) {
                KeyKind::File(name) => page.entries.extend(entry.object.clone().map(|status| (name.into(), status))),
                KeyKind::Directory(name) | KeyKind::FolderMarker(name) => {
                    page.entries.push((name.into(), self.directory_status()));
                }
                KeyKind::Hidden => {
                    let name = Some(&entry.key[prefix.len()..]).filter(|name| hidden && store::is_hidden_object(name));
                    page.entries.extend(name.map(str::to_owned).zip(entry.object.clone()));
                }
                KeyKind::Unnameable => {
                    let keys = self.keys_behind(entry, &prefix).await?;
                    page.unusable.extend(keys.into_iter().map(|key| (key, UNNAMEABLE.into())));
                }
            }
        }
        Ok(page)
    }

    /// Drops the marker of a directory that has keys below it. Those already list it, perhaps on another page.
    async fn drop_needless_folder_markers(
        &self,
        page: &mut KeyPage,
        prefix: &str,
        last_before: Option<&str>,
    ) -> Result<()> {
        let may_be_elsewhere = |below: &str| match self.conventions().is_sorted {
            // The keys below sort before such a marker.
            true => last_before.is_some_and(|last| below <= last),
            false => last_before.is_some() || page.token.is_some(),
        };
        let mut looks = Vec::new();
        for entry in &page.keys {
            let KeyKind::FolderMarker(name) = self.key_kind(entry, prefix) else { continue };
            let below = format!("{prefix}{name}/");
            let (is_here, asks) =
                (page.keys.binary_search_by(|it| it.key.cmp(&below)).is_ok(), may_be_elsewhere(&below));
            looks.push(async move {
                Ok::<_, Error>((is_here || asks && self.has_keys_below(&below).await?).then(|| entry.key.clone()))
            });
        }
        let needless: Vec<Option<String>> = stream::iter(looks).buffered(16).try_collect().await?;
        let needless: Vec<String> = needless.into_iter().flatten().collect();
        page.keys.retain(|entry| needless.binary_search(&entry.key).is_err());
        Ok(())
    }

    /// The first page of the keys that an entry stands for, each without `prefix`.
    async fn keys_behind(&self, entry: &ListedKey, prefix: &str) -> Result<Vec<String>> {
        let mut keys = Vec::new();
        if entry.object.is_none() {
            let page = self.list_keys(Query { prefix: &entry.key, ..Query::default() }).await?;
            keys.extend(page.keys.into_iter().map(|listed| listed.key[prefix.len()..].to_owned()));
        }
        if keys.is_empty() {
            keys.push(entry.key[prefix.len()..].to_owned());
        }
        Ok(keys)
    }
}
