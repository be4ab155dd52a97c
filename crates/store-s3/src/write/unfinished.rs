//! What the server lists of unfinished uploads: the parts of one, and all below a prefix.

use std::ops::Range;

use aws_sdk_s3::Client;
use aws_sdk_s3::operation::list_parts::ListPartsOutput;
use aws_sdk_s3::types::{self, EncodingType};
use store::{ErrorKind, Result, Upload};
use store_objects::digests::parse_crc;
use store_objects::write::{Part, part_range, upload_is_gone};

use super::multipart::{MultipartUpload, stored_part};
use crate::bucket::Bucket;
use crate::headers::HeaderCapture;
use crate::listing::decode_key;
use crate::request::{to_bucket, to_object};

impl MultipartUpload {
    /// A process can finish what others have sent only if it may list the parts. S3A's policies do not allow that.
    pub async fn can_list_parts(&self, upload: &Upload) -> bool {
        let try_once =
            async || !self.whole_parts(upload).await.is_err_and(|error| error.kind == ErrorKind::PermissionDenied);
        *self.bucket.lists_parts.get_or_init(try_once).await
    }

    pub async fn stored_ranges(&self, upload: &Upload) -> Result<Vec<Range<u64>>> {
        Ok(self.whole_parts(upload).await?.iter().map(|part| part_range(part.number, upload)).collect())
    }

    /// The parts that have their full length, in order, whichever processes wrote them.
    pub(super) async fn whole_parts(&self, upload: &Upload) -> Result<Vec<Part>> {
        let mut parts = self.list_parts().await?;
        parts.sort_by_key(|part| part.number);
        parts.retain(|part| part.is_whole(upload));
        // SeaweedFS lists every try at a part. Of two that differ, nothing tells which is the later.
        parts.dedup_by(|a, b| (a.number, &a.id) == (b.number, &b.id));
        let doubtful =
            Vec::from_iter(parts.array_windows().filter(|[a, b]| a.number == b.number).map(|[a, _]| a.number));
        parts.retain(|part| doubtful.binary_search(&part.number).is_err());
        Ok(parts)
    }

    async fn list_parts(&self) -> Result<Vec<Part>> {
        let (bucket, mut parts, mut marker) = (&*self.bucket, Vec::new(), None::<String>);
        let capture = HeaderCapture::default();
        loop {
            let request = |client: &Client| {
                let request = to_object!(bucket, &self.key, client.list_parts()).upload_id(&self.id);
                request.set_part_number_marker(marker.clone()).customize().interceptor(capture.clone()).send()
            };
            let page =
                bucket.call_until(&self.key, request, |page: &ListPartsOutput| page.is_truncated.is_some()).await;
            let page = page.map_err(|failure| match failure.is_unknown_upload() || failure.is_missing() {
                true => upload_is_gone(),
                false => failure.into(),
            })?;
            parts.extend(page.parts().iter().map(listed_part));
            if page.is_truncated != Some(true) || page.next_part_number_marker == marker {
                break;
            }
            marker = page.next_part_number_marker;
        }
        // SeaweedFS lists an upload that is gone as one without parts.
        if parts.is_empty()
            && capture.headers().is_seaweed
            && bucket.pending_uploads(&self.key).await.is_ok_and(|all| all.iter().all(|(_, id)| *id != self.id))
        {
            return Err(upload_is_gone());
        }
        Ok(parts)
    }
}

fn listed_part(part: &types::Part) -> Part {
    let (number, len) = (part.part_number.unwrap_or(0) as u64, part.size.unwrap_or(0).cast_unsigned());
    stored_part(number, len, part.e_tag(), parse_crc(part.checksum_crc32_c()))
}

impl Bucket {
    /// The path and id of each unfinished upload whose key starts with `prefix`.
    pub async fn pending_uploads(&self, prefix: &str) -> Result<Vec<(String, String)>> {
        let (mut found, mut markers) = (Vec::new(), (None::<String>, None::<String>));
        loop {
            let request = |client: &Client| {
                to_bucket!(self, client.list_multipart_uploads())
                    .prefix(prefix)
                    .encoding_type(EncodingType::Url)
                    .set_key_marker(markers.0.clone())
                    .set_upload_id_marker(markers.1.clone())
                    .send()
            };
            let page = self.call(prefix, request).await?;
            for upload in page.uploads() {
                let key = decode_key(upload.key(), page.encoding_type())?;
                if key.starts_with(prefix) {
                    found.push((format!("/{key}"), upload.upload_id().unwrap_or_default().to_owned()));
                }
            }
            let next = (Some(decode_key(page.next_key_marker(), page.encoding_type())?), page.next_upload_id_marker);
            if page.is_truncated != Some(true) || next == markers {
                return Ok(found);
            }
            markers = next;
        }
    }
}
