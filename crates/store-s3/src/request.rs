//! The settings that requests carry. The SDK's builders have these setters in common, but no trait.

/// Addresses a request to a bucket.
macro_rules! to_bucket {
    ($bucket:expr, $request:expr) => {
        $request.bucket(&$bucket.name).set_request_payer($bucket.settings.objects.payer.clone())
    };
}

/// For a request that reads or writes an object's bytes.
macro_rules! to_object {
    ($bucket:expr, $key:expr, $request:expr) => {{
        let request = $crate::request::to_bucket!($bucket, $request).key($key);
        match &$bucket.settings.objects.customer_key {
            Some(customer) => request
                .sse_customer_algorithm("AES256")
                .sse_customer_key(&customer.key)
                .sse_customer_key_md5(&customer.md5),
            None => request,
        }
    }};
}

/// For a request that decides an object's class, encryption and ACL.
macro_rules! to_new_object {
    ($bucket:expr, $key:expr, $request:expr) => {{
        let options = &$bucket.settings.objects;
        $crate::request::to_object!($bucket, $key, $request)
            .set_storage_class(options.class.clone())
            .set_acl(options.acl.clone())
            .set_server_side_encryption(options.encryption.clone())
            .set_ssekms_key_id(options.kms_key.clone())
    }};
}

/// Gives a new object the metadata of the one that `head` describes.
macro_rules! described_like {
    ($head:expr, $request:expr) => {
        $request
            .set_metadata($head.metadata.clone())
            .set_content_type($head.content_type.clone())
            .set_content_encoding($head.content_encoding.clone())
            .set_content_language($head.content_language.clone())
            .set_content_disposition($head.content_disposition.clone())
            .set_cache_control($head.cache_control.clone())
    };
}

/// Gives a new object the storage class and the encryption of the one that `head` describes.
macro_rules! stored_like {
    ($head:expr, $request:expr) => {
        $request
            .set_storage_class($head.storage_class.clone())
            .set_server_side_encryption($head.server_side_encryption.clone())
            .set_ssekms_key_id($head.ssekms_key_id.clone())
    };
}

pub(crate) use {described_like, stored_like, to_bucket, to_new_object, to_object};
