use std::time::Duration;

use aws_sdk_s3::types::{ObjectCannedAcl, ServerSideEncryption, StorageClass};
use hadoop_conf::Configuration;
use store::Uri;

use super::*;

fn settings(uri: &str, pairs: &[&str]) -> Result<Settings> {
    let pairs = pairs.iter().filter_map(|pair| pair.split_once('=')).map(|(key, value)| (key.into(), value.into()));
    let (conf, uri) = (Configuration::from_pairs(pairs), Uri::parse(uri)?);
    let location = Location::of(&uri)?;
    Settings::new(&Lookup::new(&conf, &location), &location)
}

/// Each key has its own endpoint, and must beat all that follow it.
fn assert_precedence(uri: &str, keys: &[&str]) {
    let pairs: Vec<String> = keys.iter().enumerate().map(|(rank, key)| format!("{key}=host{rank}")).collect();
    let pairs: Vec<&str> = pairs.iter().map(String::as_str).collect();
    for rank in 0..keys.len() {
        assert_eq!(settings(uri, &pairs[rank..]).unwrap().endpoint.name(), format!("host{rank}"));
    }
}

#[test]
fn a_flag_beats_the_bucket_then_s3a_then_older_keys_then_the_environment() {
    let s3 = [
        "rdistcp.s3.endpoint",
        "fs.s3a.bucket.my.logs.endpoint",
        "fs.s3.bucket.my.logs.endpoint",
        "rdistcp.keystore.fs.s3a.endpoint",
        "fs.s3a.endpoint",
        "fs.s3.endpoint",
        "fs.s3n.endpoint",
        "rdistcp.env.AWS_ENDPOINT_URL",
    ];
    assert_precedence("s3://my.logs", &s3);
    let oss = [
        "rdistcp.oss.endpoint",
        "fs.oss.bucket.b.endpoint",
        "fs.jfs.cache.oss.bucket.b.endpoint",
        "fs.oss.endpoint",
        "fs.jfs.cache.oss-endpoint",
        "fs.jfs.cache.oss.endpoint",
    ];
    assert_precedence("oss://b", &oss);
}

#[test]
fn an_oss_uri_may_name_its_endpoint() {
    let endpoint = settings("oss://b.oss-cn-beijing.aliyuncs.com", &["fs.oss.endpoint=other"]).unwrap().endpoint;
    assert_eq!((endpoint.name(), endpoint.region.as_str()), ("oss-cn-beijing.aliyuncs.com", "cn-beijing"));
    assert!(endpoint.uses_tls && !endpoint.is_path_style);
}

#[test]
fn reads_each_products_spelling() {
    let pairs = [
        "fs.s3.enableServerSideEncryption=true",
        "fs.s3.serverSideEncryption.kms.keyId=key",
        "fs.s3.canned.acl=BucketOwnerFullControl",
        "fs.s3a.create.storage.class=glacier_ir",
        "fs.s3a.connection.timeout=15s",
    ];
    let Settings { objects, endpoint, .. } = settings("s3://b", &pairs).unwrap();
    assert_eq!((objects.encryption, objects.kms_key), (Some(ServerSideEncryption::AwsKms), Some("key".into())));
    assert_eq!(objects.acl, Some(ObjectCannedAcl::BucketOwnerFullControl));
    assert_eq!((objects.class, endpoint.timeout), (Some(StorageClass::GlacierIr), Duration::from_secs(15)));
}

#[test]
fn emrfs_names_its_algorithm_apart_from_its_switch() {
    let with = |other: &str| settings("s3://b", &["fs.s3.enableServerSideEncryption=true", other]);
    let kms = with("fs.s3.serverSideEncryptionAlgorithm=aws:kms").unwrap().objects;
    assert_eq!((kms.encryption, kms.kms_key), (Some(ServerSideEncryption::AwsKms), None));
    let unknown = with("fs.s3.serverSideEncryptionAlgorithm=rot13").err().unwrap();
    assert!(unknown.message.contains("fs.s3.serverSideEncryptionAlgorithm"), "{unknown}");
}

#[test]
fn a_flag_for_server_side_encryption_does_not_hide_client_side_encryption() {
    let pairs = ["rdistcp.s3.encryption=AES256", "fs.s3a.encryption.algorithm=CSE-KMS"];
    assert!(settings("s3a://b", &pairs).err().unwrap().message.contains("client-side encryption"));
}

#[test]
fn refuses_by_name_and_shows_no_secret() {
    for (uri, pair, expected) in [
        ("s3a://b", "fs.s3a.endpoint=http://key:hush@host", "fs.s3a.endpoint must be"),
        ("s3a://b", "fs.s3a.encryption.algorithm=hush", "fs.s3a.encryption.algorithm must be"),
        ("s3a://b", "fs.s3a.encryption.algorithm=SSE-C", "32 bytes"),
        ("s3://b", "fs.s3.cse.enabled=true", "client-side encryption"),
        ("s3://b", "fs.s3.storageClass=COLD", "fs.s3.storageClass"),
        ("s3://b", "fs.s3a.multipart.size=6g", "at most 5 GiB"),
        ("s3a://b", "fs.s3a.delegation.token.binding=a.Class", "fs.s3a.delegation.token.binding"),
        ("s3a://b", "fs.s3a.bucket.b.accesspoint.arn=arn:hush", "fs.s3a.bucket.b.accesspoint.arn"),
        ("s3a://b", "fs.s3a.accesspoint.required=true", "fs.s3a.accesspoint.required"),
        ("s3://b", "fs.s3.authorization.roleMapping=hush", "fs.s3.authorization.roleMapping"),
        ("s3://b", "fs.s3a.authorization.roleMapping=hush", "fs.s3a.authorization.roleMapping"),
        ("s3://b", "fs.s3.credentialsResolverClass=a.Class", "fs.s3.credentialsResolverClass"),
        ("s3://b", "fs.s3.requestHandler.classNames=a.Class", "fs.s3.requestHandler.classNames"),
        ("s3://b", "fs.s3.s3AccessGrants.enabled=true", "fs.s3.s3AccessGrants.enabled"),
        ("s3a://b", "fs.s3a.access.grants.enabled=true", "fs.s3a.access.grants.enabled"),
        ("s3://b", "fs.s3.bucket.b.serverSideEncryption.kms.customEncryptionContext=hush", "customEncryptionContext"),
        ("s3a://b", "fs.s3a.encryption.context=team=hush", "fs.s3a.encryption.context"),
        ("s3://b", "fs.s3.signerType=OurSigner", "fs.s3.signerType"),
        ("s3://hush@b", "", "bucket's name"),
        ("s3://b--usw2-az1--x-s3", "", "S3 Express"),
        ("oss://b", "", "fs.oss.endpoint"),
        ("oss://b.cn-shanghai.oss-dls.aliyuncs.com", "", "OSS-HDFS"),
        ("oss://b.host", "rdistcp.oss.storage.class=coldArchive", "coldArchive"),
    ] {
        let message = settings(uri, &[pair]).err().expect(expected).message;
        assert!(message.contains(expected) && !message.contains("hush"), "{message}");
    }
}

#[test]
fn settings_that_change_nothing_are_let_through() {
    let pairs =
        ["fs.s3.s3AccessGrants.enabled=false", "fs.s3.signerType=AWSS3V4SignerType", "fs.s3.bucket.c.cse.enabled=true"];
    assert_eq!(settings("s3://b", &pairs).err().map(|error| error.message), None);
}

#[test]
fn the_instance_is_asked_only_for_a_region_that_nothing_names() {
    use RegionSource::{Instance, Named, Unknown};
    let variable = "rdistcp.env.AWS_REGION=eu-west-1";
    for (pairs, expected) in [
        (&[][..], Unknown),
        (&["fs.s3a.endpoint.region="], Instance),
        (&["fs.s3a.endpoint.region=sdk"], Instance),
        (&["fs.s3a.endpoint.region=sdk", variable], Named),
        (&["fs.s3a.endpoint.region=ec2", variable], Instance),
        (&["fs.s3a.endpoint.region=ec2", "fs.s3a.endpoint=s3.cn-north-1.amazonaws.com.cn"], Named),
        (&["fs.s3a.endpoint.region=eu-west-1"], Named),
    ] {
        assert_eq!(settings("s3a://b", pairs).unwrap().endpoint.region_source, expected, "{pairs:?}");
    }
}
