//! Pages of objects.

use http::Method;
use serde::Deserialize;
use store::{Error, ErrorKind, Result};
use store_objects::rest::{Failure, Reply};
use store_objects::service::Service;
use store_objects::tree::{KeyPage, ListedKey, Query};

use crate::Gcs;
use crate::object::{FIELDS, Object};

pub const MAX_KEYS: usize = 1000;
/// The prefix of a page token of our own, which holds the last key so far. The server's tokens have no blank.
const AFTER: &str = "after ";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Listing {
    kind: String,
    items: Option<Vec<Object>>,
    prefixes: Option<Vec<String>>,
    next_page_token: Option<String>,
}

impl Gcs {
    async fn listing(&self, query: Query<'_>, glob: Option<&str>) -> Result<Listing, Failure> {
        let request = self
            .request("objects.list", query.prefix, Method::GET, self.objects_url(&self.bucket))
            .query("fields", &format!("kind,nextPageToken,prefixes,items({FIELDS})"))
            .query("prettyPrint", "false")
            .query("maxResults", &limit(query).to_string())
            .query_if("prefix", Some(query.prefix))
            .query_if("delimiter", query.is_shallow.then_some("/"))
            .query_if("startOffset", query.after)
            .query_if("pageToken", query.token)
            .query_if("matchGlob", glob);
        let read = |reply: &Reply| {
            serde_json::from_slice(reply.body()).ok().filter(|it: &Listing| it.kind == "storage#objects")
        };
        // A missing prefix is an empty page, so a 404 is about the bucket.
        self.client.fetch(&request, read).await.map_err(|failure| match failure.is_missing() {
            true => Failure {
                error: Error::new(ErrorKind::Refused, format!("there is no bucket {}", self.bucket)),
                ..failure
            },
            false => failure,
        })
    }

    pub(crate) async fn page(&self, query: Query<'_>) -> Result<KeyPage, Failure> {
        let last = query.token.and_then(|token| token.strip_prefix(AFTER));
        let query = if last.is_some() { Query { after: last, token: None, ..query } } else { query };
        let Listing { items, prefixes, next_page_token, .. } = self.listing(query, None).await?;
        let mut keys = Vec::from_iter(prefixes.into_iter().flatten().map(|key| ListedKey { key, object: None }));
        for object in items.into_iter().flatten() {
            let unreadable = || Error::other(format!("the listing describes {:?} wrongly", object.name));
            keys.push(ListedKey { object: Some(object.status(self.user()).ok_or_else(unreadable)?), key: object.name });
        }
        let token = next_page_token.filter(|token| !token.is_empty());
        let mut page = KeyPage::checked(keys, token, query, &self.client.endpoint)?;
        // fake-gcs-server counts only objects, and puts every later prefix on every page.
        if page.token.is_some() && page.keys.len() > limit(query) {
            page.keys.truncate(limit(query));
            page.token = page.keys.last().map(|last| format!("{AFTER}{}", last.key));
        }
        page.keys.retain(|listed| last.is_none_or(|last| listed.key.as_str() > last));
        Ok(page)
    }

    /// Every object below a prefix that `is_wanted`. The `glob` spares us most others.
    pub(crate) async fn objects(
        &self,
        prefix: &str,
        glob: Option<&str>,
        is_wanted: impl Fn(&Object) -> bool,
    ) -> Result<Vec<Object>> {
        let (mut found, mut token) = (Vec::new(), None);
        loop {
            let page = self.listing(Query { prefix, token: token.as_deref(), ..Query::default() }, glob).await?;
            found.extend(page.items.into_iter().flatten().filter(|it| it.name.starts_with(prefix) && is_wanted(it)));
            token = page.next_page_token.filter(|token| !token.is_empty());
            if token.is_none() {
                return Ok(found);
            }
        }
    }
}

fn limit(query: Query<'_>) -> usize {
    query.limit.unwrap_or(MAX_KEYS).min(MAX_KEYS)
}
