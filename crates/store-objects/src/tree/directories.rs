//! Keys as files and directories.
//!
//! A directory `d` exists if a key starts with `d/`, or if there is an empty object `d_$folder$`. See also
//! [`crate::markers`].

use aws_sdk_s3::operation::head_object::HeadObjectOutput;
use store::{Error, ErrorKind, Hint, Page, Result, Status};

use crate::bucket::Bucket;
use crate::envelope::{ClientEncrypted, wrapped_key};
use crate::listing::{Listed, Query};
use crate::location::{FOLDER_ENDING, is_name, key_of, prefix_of};
use crate::markers::is_marker;

const UNNAMEABLE: &str = "no path can stand for this key; leave it out with a filter, or rename it";

/// What a look at one name makes of an empty file with keys below its name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Clash {
    FileWins,
    /// It may be some program's marker, and to take it for all that is there would leave a tree out.
    Refuse,
}

/// What a key is to the directory that it was listed in.
#[derive(Debug, PartialEq, Eq)]
pub enum Meaning<'a> {
    File(&'a str),
    Directory(&'a str),
    FolderMarker(&'a str),
    OwnMarker,
    Unnameable,
}

pub fn meaning<'a>(listed: &'a Listed, prefix: &str) -> Meaning<'a> {
    let rest = &listed.key[prefix.len()..];
    let (name, meaning): (_, fn(&'a str) -> Meaning<'a>) = match &listed.object {
        None => (rest.strip_suffix('/').unwrap_or(rest), Meaning::Directory),
        Some(status) if status.len > 0 => (rest, Meaning::File),
        Some(_) if rest.is_empty() || rest == FOLDER_ENDING => return Meaning::OwnMarker,
        Some(_) => match (rest.strip_suffix(FOLDER_ENDING), rest.strip_suffix('/')) {
            (Some(name), _) => (name, Meaning::FolderMarker),
            (_, Some(name)) => (name, Meaning::Directory),
            _ => (rest, Meaning::File),
        },
    };
    if is_name(name) { meaning(name) } else { Meaning::Unnameable }
}

impl Bucket {
    /// Where a name is both, a file with content wins.
    pub async fn stat(&self, path: &str, clash: Clash) -> Result<Option<Status>> {
        let key = key_of(path);
        if key.is_empty() {
            return self.has_keys_below("").await.map(|_| Some(self.directory_status()));
        }
        match self.head(key, false).await {
            Ok(Some(head)) => self.stat_object(key, &head, clash).await.map(Some),
            Ok(None) => Ok(self.is_directory(key).await?.then(|| self.directory_status())),
            // A reply to HEAD gives no reason. And a policy for `d/*` denies a look at `d` itself.
            Err(error) if error.kind == ErrorKind::PermissionDenied => {
                let is_directory = self.has_keys_below(&prefix_of(path)).await?;
                if is_directory { Ok(Some(self.directory_status())) } else { Err(error) }
            }
            Err(error) => Err(error),
        }
    }

    async fn stat_object(&self, key: &str, head: &HeadObjectOutput, clash: Clash) -> Result<Status> {
        let is_in_doubt = is_marker(head) || head.content_length == Some(0) && clash == Clash::Refuse;
        let has_keys_below = is_in_doubt
            && match self.has_keys_below(&format!("{key}/")).await {
                // Whoever may read one object and list nothing means that object.
                Err(error) if error.kind == ErrorKind::PermissionDenied && !is_marker(head) => false,
                answer => answer?,
            };
        match has_keys_below {
            false => Ok(self.status_of(head)),
            true if is_marker(head) => Ok(self.directory_status()),
            true => Err(Error::refused("it is both an empty file and a directory; remove or rename one of them")),
        }
    }

    pub fn status_of(&self, head: &HeadObjectOutput) -> Status {
        let status = self.file_status(head.content_length, head.last_modified.map(|time| time.secs()), head.e_tag());
        let hint = wrapped_key(head.metadata()).map(|_| Hint::new(ClientEncrypted));
        Status { hint: hint.unwrap_or_default(), ..status }
    }

    async fn is_directory(&self, key: &str) -> Result<bool> {
        let (prefix, marker) = (format!("{key}/"), format!("{key}{FOLDER_ENDING}"));
        let (has_keys, marker) = tokio::join!(self.has_keys_below(&prefix), self.head(&marker, false));
        Ok(has_keys? || marker.ok().flatten().is_some_and(|head| head.content_length == Some(0)))
    }

    /// The cursor holds the server's token, and the last key so far. With a `start`, a missing directory is empty.
    pub async fn list(&self, directory: &str, start: &str, cursor: Option<&str>) -> Result<Page> {
        let prefix = prefix_of(directory);
        let (token, last_before) = cursor.and_then(|cursor| cursor.split_once('\n')).unzip();
        let narrowed = format!("{prefix}{start}");
        let listed =
            self.list_without_markers(Query { prefix: &narrowed, is_shallow: true, token, ..Query::default() }).await?;
        let is_empty = listed.keys.is_empty() && listed.token.is_none() && cursor.is_none();
        if is_empty && !prefix.is_empty() && start.is_empty() {
            return match self.stat(directory, Clash::FileWins).await? {
                None => Err(Error::not_found()),
                Some(status) if status.is_directory => Ok(Page::default()),
                Some(_) => Err(Error::new(ErrorKind::NotADirectory, "it is not a directory")),
            };
        }
        let last = listed.keys.last().map(|last| last.key.as_str()).or(last_before).unwrap_or_default();
        let mut page = Page { cursor: listed.token.map(|token| format!("{token}\n{last}")), ..Page::default() };
        for entry in &listed.keys {
            match meaning(entry, &prefix) {
                Meaning::File(name) => page.entries.extend(entry.object.clone().map(|status| (name.into(), status))),
                Meaning::Directory(name) => page.entries.push((name.into(), self.directory_status())),
                Meaning::FolderMarker(name) => {
                    // The keys below the directory sort before this marker, perhaps on an earlier page.
                    let below = format!("{prefix}{name}/");
                    let is_listed = match last_before {
                        Some(last) if below.as_str() <= last => self.has_keys_below(&below).await?,
                        _ => listed.keys.binary_search_by(|other| other.key.cmp(&below)).is_ok(),
                    };
                    page.entries.extend((!is_listed).then(|| (name.into(), self.directory_status())));
                }
                Meaning::OwnMarker => {}
                Meaning::Unnameable => {
                    let keys = self.keys_behind(entry, &prefix).await?;
                    page.unusable.extend(keys.into_iter().map(|key| (key, UNNAMEABLE.into())));
                }
            }
        }
        Ok(page)
    }

    /// The first page of the keys that an entry stands for, each without `prefix`.
    async fn keys_behind(&self, entry: &Listed, prefix: &str) -> Result<Vec<String>> {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_files_from_markers_and_from_keys_that_no_path_can_name() {
        for (key, len, expected) in [
            ("d/f", Some(0), Meaning::File("f")),
            ("d/e/", None, Meaning::Directory("e")),
            ("d/e_$folder$", Some(0), Meaning::FolderMarker("e")),
            ("d/e_$folder$", Some(1), Meaning::File("e_$folder$")),
            ("d/", Some(0), Meaning::OwnMarker),
            ("d/", Some(1), Meaning::Unnameable),
            ("d//", None, Meaning::Unnameable),
            ("d/../", None, Meaning::Unnameable),
            ("d/.", Some(1), Meaning::Unnameable),
        ] {
            let listed = Listed { key: key.into(), object: len.map(|len| Status { len, ..Status::default() }) };
            assert_eq!(meaning(&listed, "d/"), expected, "{key}");
        }
    }
}
