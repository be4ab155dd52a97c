//! Removes objects, a page at a time where the store allows.

use aws_sdk_s3::Client;
use aws_sdk_s3::config::http::HttpRequest;
use aws_sdk_s3::operation::head_object::HeadObjectOutput;
use aws_sdk_s3::types::{Delete, ObjectIdentifier};
use base64::prelude::{BASE64_STANDARD, Engine};
use futures::{StreamExt, TryStreamExt, stream};
use md5::{Digest, Md5};
use store::{Error, Result};
use store_objects::Tries;
use store_objects::http::one_line;
use store_objects::tree::{FOLDER_SUFFIX, Keyspace, Query};

use crate::bucket::Bucket;
use crate::failure::{Failure, classify};
use crate::objects::has_directory_type;
use crate::request::to_bucket;

/// As in S3A. Each key of a batch counts as a write, and larger batches are throttled.
const BATCH_KEYS: usize = 250;

impl Bucket {
    pub async fn delete_key(&self, key: &str) -> Result<()> {
        match self.call(key, |client| to_bucket!(self, client.delete_object()).key(key).send()).await {
            Err(failure) if !failure.is_missing() => Err(failure.into()),
            _ => Ok(()),
        }
    }

    pub async fn delete_tree(&self, key: &str) -> Result<()> {
        let (prefix, mut token) = (format!("{key}/"), None);
        loop {
            let page = self.list_keys(Query { prefix: &prefix, token: token.as_deref(), ..Query::default() }).await?;
            // XML cannot carry every character that a key can have.
            let fits_batch = |key: &String| self.settings.deletes_in_bulk && !key.contains(char::is_control);
            let (batched, single): (Vec<_>, Vec<_>) =
                page.keys.into_iter().map(|listed| listed.key).partition(fits_batch);
            for batch in batched.chunks(BATCH_KEYS) {
                self.delete_batch(batch.to_vec()).await?;
            }
            let deletions = stream::iter(single).map(|key| async move { self.delete_key(&key).await });
            deletions.buffer_unordered(16).try_collect::<()>().await?;
            token = page.token;
            if token.is_none() {
                break;
            }
        }
        let folder_marker = format!("{key}{FOLDER_SUFFIX}");
        let is_empty = |head: &HeadObjectOutput| head.content_length == Some(0);
        tokio::try_join!(
            self.delete_if(&folder_marker, is_empty),
            self.delete_if(key, has_directory_type),
            self.delete_folders(prefix)
        )
        .map(drop)
    }

    /// A server with real directories keeps them when their keys have gone, and deletes only an empty one.
    async fn delete_folders(&self, top: String) -> Result<()> {
        if self.settings.endpoint.is_aws() || !matches!(self.head(&top, false).await, Ok(Some(_))) {
            return Ok(());
        }
        // Each folder, with whether the folders below it have been deleted.
        let mut stack = vec![(top, false)];
        while let Some((folder, is_emptied)) = stack.pop() {
            if is_emptied {
                self.delete_key(&folder).await?;
                continue;
            }
            stack.push((folder.clone(), true));
            let mut token = None;
            loop {
                let query = Query { prefix: &folder, is_shallow: true, token: token.as_deref(), ..Query::default() };
                let page = self.list_keys(query).await?;
                let below = page.keys.into_iter().filter(|listed| listed.object.is_none() && listed.key != folder);
                stack.extend(below.map(|listed| (listed.key, false)));
                token = page.token;
                if token.is_none() {
                    break;
                }
            }
        }
        Ok(())
    }

    async fn delete_if(&self, key: &str, is_marker: fn(&HeadObjectOutput) -> bool) -> Result<()> {
        match self.head(key, false).await {
            Ok(Some(head)) if is_marker(&head) => self.delete_key(key).await,
            Err(error) if error.kind != store::ErrorKind::PermissionDenied => Err(error),
            _ => Ok(()),
        }
    }

    /// A batch succeeds as a whole even if every key in it fails.
    async fn delete_batch(&self, mut keys: Vec<String>) -> Result<()> {
        let mut tries = Tries::default();
        loop {
            let objects = keys.iter().map(|key| ObjectIdentifier::builder().key(key).build());
            let objects = objects.collect::<Result<_, _>>().map_err(Error::other)?;
            let batch = Delete::builder().set_objects(Some(objects)).quiet(true).build().map_err(Error::other)?;
            let request = |client: &Client| {
                let request = to_bucket!(self, client.delete_objects()).delete(batch.clone());
                request.customize().mutate_request(add_content_md5).send()
            };
            let mut errors =
                self.call(keys.first().map_or("", String::as_str), request).await?.errors.unwrap_or_default();
            errors.retain(|error| error.code() != Some("NoSuchKey"));
            let Some(first) = errors.first() else { return Ok(()) };
            let [key, code, message] = [first.key(), first.code(), first.message()].map(Option::unwrap_or_default);
            let (kind, remedy) = classify(200, code);
            let error =
                Error::new(kind, one_line(&format!("{} did not delete {key}: {code}: {message}", self.server())));
            self.recover(key, &mut tries, Failure { remedy, method: Some("DeleteObjects"), ..error.into() }).await?;
            keys.retain(|key| errors.iter().any(|error| error.key().is_none_or(|failed| failed == key)));
        }
    }
}

/// DeleteObjects needs a checksum. Every store takes MD5, and many reject the one that the SDK chooses.
fn add_content_md5(request: &mut HttpRequest) {
    let md5 = BASE64_STANDARD.encode(Md5::digest(request.body().bytes().unwrap_or_default()));
    let headers = request.headers_mut();
    let is_checksum = |name: &&str| name.contains("checksum");
    for name in headers.iter().map(|(name, _)| name).filter(is_checksum).map(str::to_owned).collect::<Vec<_>>() {
        headers.remove(name);
    }
    headers.insert("content-md5", md5);
}
