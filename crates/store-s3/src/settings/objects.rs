//! What every new object is given, however it is written.

use aws_sdk_s3::types::{ObjectCannedAcl, RequestPayer, ServerSideEncryption, StorageClass};
use base64::prelude::{BASE64_STANDARD, Engine};
use md5::{Digest, Md5};
use store::{Error, Result};

use super::lookup::{Found, Lookup, NONE, Names};
use crate::location::Cloud;

const CLASS: Names = Names { own: &["storage.class"], s3a: &["create.storage.class"], emr: &["storageClass"], ..NONE };
const ACL: Names = Names { s3a: &["acl.default"], emr: &["canned.acl"], oss: &["acl.default"], ..NONE };
const PAYER: Names = Names { s3a: &["requester.pays.enabled"], emr: &["useRequesterPaysHeader"], ..NONE };
const ENCRYPTION: Names = Names {
    own: &["encryption"],
    s3a: &["encryption.algorithm", "server-side-encryption-algorithm"],
    emr: &["enableServerSideEncryption", "server-side-encryption-algorithm"],
    oss: &["server-side-encryption-algorithm", "server-side-encryption"],
};
const ENCRYPTION_KEY: Names =
    Names { s3a: &["encryption.key", "server-side-encryption.key"], emr: EMR_KMS_KEY.emr, ..NONE };
const EMR_KMS_KEY: Names = Names { emr: &["serverSideEncryption.kms.keyId"], ..NONE };
const EMR_ALGORITHM: Names = Names { emr: &["serverSideEncryptionAlgorithm"], ..NONE };
const CLIENT_SIDE_ENCRYPTION: Names = Names { emr: &["cse.enabled"], ..NONE };

const OSS_ACLS: [&str; 3] = ["private", "public-read", "public-read-write"];

#[derive(Default)]
pub struct ObjectOptions {
    pub class: Option<StorageClass>,
    pub acl: Option<ObjectCannedAcl>,
    pub payer: Option<RequestPayer>,
    pub encryption: Option<ServerSideEncryption>,
    pub kms_key: Option<String>,
    /// For SSE-C, which needs it on reads and parts too.
    pub customer_key: Option<CustomerKey>,
}

/// The key for SSE-C and its MD5, both in Base64.
pub struct CustomerKey {
    pub key: String,
    pub md5: String,
}

impl ObjectOptions {
    pub fn new(lookup: &Lookup, cloud: Cloud) -> Result<Self> {
        if let Some(found) = lookup.find(&CLIENT_SIDE_ENCRYPTION)
            && found.flag()?
        {
            return Err(found.must_be("false: client-side encryption is not supported"));
        }
        // Only S3A's keys are searched, so that a flag for server-side encryption cannot hide client-side encryption.
        if let Some(found) = lookup.find(&Names { s3a: ENCRYPTION.s3a, ..NONE })
            && found.value.to_ascii_uppercase().starts_with("CSE-")
        {
            return Err(found.must_be("a kind of server-side encryption: client-side encryption is not supported"));
        }
        let mut options = ObjectOptions {
            class: lookup.find(&CLASS).map(|found| class(&found, cloud)).transpose()?,
            acl: lookup.find(&ACL).map(|found| acl(&found, cloud)).transpose()?.flatten(),
            payer: lookup.flag(&PAYER, false)?.then_some(RequestPayer::Requester),
            ..Self::default()
        };
        if let Some(found) = lookup.find(&ENCRYPTION) {
            options.encrypt(&found, lookup, cloud)?;
        }
        Ok(options)
    }

    fn encrypt(&mut self, algorithm: &Found, lookup: &Lookup, cloud: Cloud) -> Result<()> {
        let key = lookup.text(&ENCRYPTION_KEY);
        let name = algorithm.value.to_ascii_uppercase();
        // EMRFS has one switch for encryption, and uses KMS if another setting names KMS or a KMS key.
        let is_switch = name == "TRUE" || algorithm.is_own;
        let emr_key = lookup.text(&EMR_KMS_KEY).filter(|_| is_switch);
        let (encryption, kms_key) = match (name.as_str(), cloud) {
            ("FALSE", _) => return Ok(()),
            ("TRUE" | "AES256", _) if is_switch && emr_asks_for_kms(lookup)? => (ServerSideEncryption::AwsKms, emr_key),
            ("TRUE" | "AES256" | "SSE-S3", _) => (ServerSideEncryption::Aes256, None),
            _ if algorithm.key.ends_with("enableServerSideEncryption") => {
                return Err(algorithm.must_be("true or false"));
            }
            (_, Cloud::Oss) => return Err(algorithm.must_be("AES256: the others need OSS's native interface")),
            ("SSE-KMS", _) => (ServerSideEncryption::AwsKms, key),
            ("DSSE-KMS", _) => (ServerSideEncryption::AwsKmsDsse, key),
            ("SSE-C", _) => {
                self.customer_key = Some(customer_key(key)?);
                return Ok(());
            }
            _ => {
                // The value is not shown: the key is sometimes put here by mistake.
                return Err(Error::refused(format!("{} must be AES256, SSE-KMS, DSSE-KMS or SSE-C", algorithm.key)));
            }
        };
        (self.encryption, self.kms_key) = (Some(encryption), kms_key.map(str::to_owned));
        Ok(())
    }
}

/// Whether an object of this class cannot be read until it is restored.
pub fn needs_restore(class: &StorageClass) -> bool {
    matches!(class, StorageClass::Glacier | StorageClass::DeepArchive)
}

fn emr_asks_for_kms(lookup: &Lookup) -> Result<bool> {
    let has_key = lookup.text(&EMR_KMS_KEY).is_some();
    let Some(found) = lookup.find(&EMR_ALGORITHM) else { return Ok(has_key) };
    match found.value.to_ascii_lowercase().as_str() {
        "aes256" => Ok(has_key),
        "aws:kms" => Ok(true),
        _ => Err(found.must_be("AES256 or aws:kms")),
    }
}

fn customer_key(text: Option<&str>) -> Result<CustomerKey> {
    let bytes = text.and_then(|text| BASE64_STANDARD.decode(text).ok()).filter(|bytes| bytes.len() == 32);
    let bytes = bytes.ok_or_else(|| Error::refused("SSE-C needs 32 bytes in Base64 in fs.s3a.encryption.key"))?;
    Ok(CustomerKey { key: BASE64_STANDARD.encode(&bytes), md5: BASE64_STANDARD.encode(Md5::digest(&bytes)) })
}

fn class(found: &Found, cloud: Cloud) -> Result<StorageClass> {
    let name = found.value.to_ascii_uppercase();
    match (cloud, name.as_str()) {
        (Cloud::S3, name) if StorageClass::values().contains(&name) => Ok(name.into()),
        (Cloud::S3, _) => Err(found.must_be("a storage class of S3, such as STANDARD, STANDARD_IA or GLACIER")),
        (Cloud::Oss, "STANDARD") => Ok(StorageClass::Standard),
        (Cloud::Oss, "IA") => Ok(StorageClass::StandardIa),
        (Cloud::Oss, "ARCHIVE") => Ok(StorageClass::Glacier),
        (Cloud::Oss, _) => Err(found.must_be("standard, ia or archive: colder classes need OSS's native interface")),
    }
}

/// Takes Java's `BucketOwnerFullControl` as well as the header's `bucket-owner-full-control`.
fn acl(found: &Found, cloud: Cloud) -> Result<Option<ObjectCannedAcl>> {
    let letters = |name: &str| name.replace(['-', '_'], "").to_ascii_lowercase();
    let known = if cloud == Cloud::Oss { &OSS_ACLS[..] } else { ObjectCannedAcl::values() };
    match known.iter().find(|name| letters(name) == letters(found.value)) {
        Some(&name) => Ok(Some(name.into())),
        None if cloud == Cloud::Oss && letters(found.value) == "default" => Ok(None),
        None => Err(found.must_be(&format!("one of {}", known.join(", ")))),
    }
}
