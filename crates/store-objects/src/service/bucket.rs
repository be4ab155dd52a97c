//! A service together with the versions that this process has seen in it, and the deletes that rely on those.

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};
use store::{ErrorKind, Result, Status};

use super::versions::{Seen, VersionCache};
use super::{ObjectInfo, Service};
use crate::tree::{Conventions, KeyPage, Keyspace, ListedKey, Object, Query};

const DELETES_AT_ONCE: usize = 32;

pub struct Bucket<S> {
    pub service: S,
    pub versions: VersionCache,
    /// The prefix of the write id of each object that this process writes.
    pub writer: String,
    pub part_size: u64,
}

#[async_trait]
impl<S: Service> Keyspace for Bucket<S> {
    fn conventions(&self) -> Conventions {
        S::CONVENTIONS
    }

    fn user(&self) -> &str {
        self.service.user()
    }

    async fn list_keys(&self, query: Query<'_>) -> Result<KeyPage> {
        let page = self.service.list_keys(query).await?;
        for ListedKey { key, object } in &page.keys {
            object.iter().for_each(|status| self.note(key, status));
        }
        Ok(page)
    }

    async fn stat_key(&self, key: &str) -> Result<Option<Object>> {
        let status = self.service.stat_key(key).await?;
        match &status {
            Some(status) => self.note(key, status),
            None => self.versions.note(key, Seen::Missing),
        }
        Ok(status.map(|status| Object { status, has_directory_type: false }))
    }
}

impl<S: Service> Bucket<S> {
    pub fn tree(&self) -> &dyn Keyspace {
        self
    }

    fn note(&self, key: &str, status: &Status) {
        match status.version.clone().filter(|_| !status.is_directory) {
            Some(version) => self.versions.note(key, Seen::Version(version)),
            None => drop(self.versions.take(key)),
        }
    }

    /// Removes the version that this process has last seen. If another writer has replaced it since, the object stays
    /// and the error is `Changed`.
    pub async fn delete_file(&self, key: &str) -> Result<()> {
        if let Some(Seen::Version(version)) = self.versions.take(key) {
            let changed = match self.delete_version(key, &version).await {
                Err(error) if error.kind == ErrorKind::Changed => error,
                deleted => return deleted,
            };
            return match self.service.stat_key(key).await? {
                None => Ok(()),
                // The cached version may come from a listing that is older than a write of our own.
                Some(now)
                    if ObjectInfo::of(&now)
                        .write_id
                        .as_ref()
                        .is_some_and(|write_id| write_id.starts_with(&self.writer)) =>
                {
                    self.delete_object(key, &now).await
                }
                Some(_) => Err(changed),
            };
        }
        match self.service.stat_key(key).await?.filter(|now| !now.is_directory) {
            Some(now) => self.delete_object(key, &now).await,
            None => Ok(()),
        }
    }

    /// Markers go last and from the bottom up, since a hierarchical account deletes only an empty directory.
    pub async fn delete_tree(&self, key: &str) -> Result<()> {
        let (prefix, mut token, mut markers) = (format!("{key}/"), None, Vec::new());
        loop {
            let query = Query { prefix: &prefix, token: token.as_deref(), ..Query::default() };
            let page = self.service.list_keys(query).await?;
            let objects = page.keys.into_iter().filter_map(|listed| Some((listed.key, listed.object?)));
            let (directories, files): (Vec<_>, Vec<_>) = objects.partition(|(_, status)| status.is_directory);
            markers.extend(directories);
            self.delete_all(&files).await?;
            token = page.token;
            if token.is_none() {
                break;
            }
        }
        if S::marker(key).0 == key {
            markers
                .extend(self.service.stat_key(key).await?.filter(|own| own.is_directory).map(|own| (key.into(), own)));
        }
        let depth = |(key, _): &(String, Status)| std::cmp::Reverse(key.matches('/').count());
        markers.sort_by_key(depth);
        let levels: Vec<_> = markers.chunk_by(|a, b| depth(a) == depth(b)).collect();
        for level in levels {
            self.delete_all(level).await?;
        }
        Ok(())
    }

    async fn delete_all(&self, objects: &[(String, Status)]) -> Result<()> {
        let deletes: Vec<_> = objects.iter().map(|(key, status)| self.delete_one_of_many(key, status)).collect();
        stream::iter(deletes).buffer_unordered(DELETES_AT_ONCE).try_collect().await
    }

    async fn delete_one_of_many(&self, key: &str, status: &Status) -> Result<()> {
        self.versions.take(key);
        match self.delete_object(key, status).await {
            // Some servers say of a missing object that it fails the condition.
            Err(error) if error.kind == ErrorKind::Changed && self.service.stat_key(key).await?.is_none() => Ok(()),
            deleted => deleted.map_err(|error| error.during(key)),
        }
    }

    async fn delete_object(&self, key: &str, status: &Status) -> Result<()> {
        self.delete_version(key, status.version.as_deref().unwrap_or_default()).await
    }

    async fn delete_version(&self, key: &str, version: &str) -> Result<()> {
        match self.service.delete(key, version).await {
            Err(failure) if !failure.is_missing() => Err(failure.into()),
            _ => Ok(()),
        }
    }
}
