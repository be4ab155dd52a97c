//! Pages of keys, as the server has them.

use aws_sdk_s3::operation::list_objects_v2::{ListObjectsV2Error, ListObjectsV2Output};
use aws_sdk_s3::types::EncodingType;
use percent_encoding::percent_decode_str;
use store::{Error, Result};
use store_objects::Tries;
use store_objects::tree::{KeyPage, ListedKey, Query};

use crate::bucket::Bucket;
use crate::failure::Failure;
use crate::request::to_bucket;

pub const MAX_KEYS: usize = 1000;

impl Bucket {
    /// Servers other than AWS disagree on what `+` means in an encoded key, so they are asked to encode only those
    /// pages that XML cannot carry.
    async fn request_keys(&self, query: Query<'_>) -> Result<ListObjectsV2Output> {
        let (mut encodes, mut tries) = (self.settings.endpoint.is_aws(), Tries::default());
        loop {
            let request = |client: &aws_sdk_s3::Client| {
                to_bucket!(self, client.list_objects_v2())
                    .prefix(query.prefix)
                    .set_delimiter(query.is_shallow.then(|| "/".into()))
                    .set_start_after(query.after.map(str::to_owned))
                    .set_continuation_token(query.token.map(str::to_owned))
                    .max_keys(query.limit.unwrap_or(MAX_KEYS).min(MAX_KEYS) as i32)
                    .set_encoding_type(encodes.then_some(EncodingType::Url))
                    .send()
            };
            let reply = self.call_once(request).await;
            if !encodes && reply.as_ref().map_or_else(Failure::is_unparsable, has_replaced_characters) {
                encodes = true;
                continue;
            }
            let failure = match reply {
                Ok(reply) if reply.is_truncated.is_some() => return Ok(reply),
                Ok(_) => self.transient("its reply is incomplete"),
                // S3 lists a missing prefix as empty. A 404 must not pass for a directory that has gone.
                Err(failure) if failure.is_missing() => self.transient("it answered 404 to a listing"),
                Err(failure) => failure,
            };
            self.recover(query.prefix, &mut tries, failure.of_request::<ListObjectsV2Error>()).await?;
        }
    }

    pub async fn list_page(&self, query: Query<'_>) -> Result<KeyPage> {
        let reply = self.request_keys(query).await?;
        let token = reply.next_continuation_token().filter(|token| !token.is_empty() && Some(*token) != query.token);
        if reply.is_truncated == Some(true) && token.is_none() {
            return Err(Error::refused(format!("{} does not support version 2 of S3's listing", self.server())));
        }
        let decode = |key: Option<&str>| decode_key(key, reply.encoding_type());
        let objects = reply.contents().iter().map(|object| {
            let status = self.file_status(object.size, object.last_modified.map(|time| time.secs()), object.e_tag());
            Ok(ListedKey { key: decode(object.key())?, object: Some(status) })
        });
        let prefixes =
            reply.common_prefixes().iter().map(|common| Ok(ListedKey { key: decode(common.prefix())?, object: None }));
        let keys = objects.chain(prefixes).collect::<Result<Vec<_>>>()?;
        let token = token.filter(|_| reply.is_truncated == Some(true)).map(str::to_owned);
        KeyPage::checked(keys, token, query, self.server())
    }
}

/// Some servers put U+FFFD where XML has no way to write a character.
fn has_replaced_characters(reply: &ListObjectsV2Output) -> bool {
    let keys = reply.contents().iter().map(|object| object.key());
    let prefixes = reply.common_prefixes().iter().map(|common| common.prefix());
    keys.chain(prefixes).flatten().any(|key| key.contains(char::REPLACEMENT_CHARACTER))
}

pub fn decode_key(key: Option<&str>, encoding: Option<&EncodingType>) -> Result<String> {
    let key = key.unwrap_or_default();
    if encoding != Some(&EncodingType::Url) {
        return Ok(key.to_owned());
    }
    // A server that writes a blank as %20 means a literal plus by `+`.
    let plus = if key.contains("%20") { "+" } else { " " };
    let decoded = percent_decode_str(&key.replace('+', plus)).decode_utf8().map(|key| key.into_owned());
    decoded.map_err(|_| Error::refused(format!("the key {key} is not UTF-8")))
}
