//! Swift and s3fs mark the directory `d` with an empty object `d`, which only its content type tells from a file.

use futures::{StreamExt, TryStreamExt, stream};
use store::{ErrorKind, Result};

use super::{KeyPage, Keyspace, ListedKey, Query};

impl dyn Keyspace + '_ {
    pub(super) async fn list_without_markers(&self, query: Query<'_>) -> Result<KeyPage> {
        let mut page = self.list_keys(query).await?;
        self.drop_markers(&mut page.keys, page.token.is_some()).await?;
        Ok(page)
    }

    /// Removes such markers from the sorted `keys`. A listing shows no content types, so each candidate costs a HEAD:
    /// an empty object with keys below its name, here or, if `more_follow`, perhaps on a later page.
    pub(super) async fn drop_markers(&self, keys: &mut Vec<ListedKey>, more_follow: bool) -> Result<()> {
        if !self.conventions().has_s3_markers {
            return Ok(());
        }
        let is_empty = |listed: &&ListedKey| listed.object.as_ref().is_some_and(|status| status.len == 0);
        let mut looks = Vec::new();
        for ListedKey { key, .. } in keys.iter().filter(is_empty).filter(|listed| !listed.key.ends_with('/')) {
            let below = format!("{key}/");
            match keys.get(keys.partition_point(|listed| listed.key < below)) {
                Some(next) if next.key.starts_with(&below) => looks.push(self.key_if_marker(key.clone(), true)),
                None if more_follow => looks.push(self.key_if_marker(key.clone(), false)),
                _ => {}
            }
        }
        let markers: Vec<Option<String>> = stream::iter(looks).buffered(16).try_collect().await?;
        let markers: Vec<String> = markers.into_iter().flatten().collect();
        keys.retain(|listed| markers.binary_search(&listed.key).is_err());
        Ok(())
    }

    async fn key_if_marker(&self, key: String, has_keys_below: bool) -> Result<Option<String>> {
        let has_type = match self.stat_key(&key).await {
            Err(error) if error.kind == ErrorKind::PermissionDenied => false,
            object => object?.is_some_and(|object| object.has_directory_type),
        };
        Ok((has_type && (has_keys_below || self.has_keys_below(&format!("{key}/")).await?)).then_some(key))
    }
}
