//! Settings that we cannot honour, and without which a job would run as someone else or encrypt otherwise.

use store::{Error, Result};

use super::lookup::{Lookup, NONE, Names};

/// Refused whatever their value.
const VALUES: [Names; 6] = [
    Names { s3a: &["delegation.token.binding"], ..NONE },
    Names { s3a: &["accesspoint.arn"], ..NONE },
    Names { s3a: &["authorization.roleMapping"], emr: &["authorization.roleMapping"], ..NONE },
    Names { s3a: &["credentials.resolver"], emr: &["credentialsResolverClass"], ..NONE },
    Names { emr: &["requestHandler.classNames"], ..NONE },
    Names { s3a: &["encryption.context"], emr: &["serverSideEncryption.kms.customEncryptionContext"], ..NONE },
];
/// Refused if they are on.
const SWITCHES: [Names; 2] = [
    Names { s3a: &["accesspoint.required"], ..NONE },
    Names { s3a: &["access.grants.enabled"], emr: &["s3AccessGrants.enabled"], ..NONE },
];
const SIGNER: Names = Names { s3a: &["signing-algorithm", "s3.signing-algorithm"], emr: &["signerType"], ..NONE };
/// These signers use the same credentials as we do. Any other is a site's own code.
const PLAIN_SIGNERS: [&str; 5] = ["AWS4SignerType", "AWSS3V4SignerType", "S3SignerType", "Aws4Signer", "AwsS3V4Signer"];

pub fn check(lookup: &Lookup) -> Result<()> {
    let mut refused = VALUES.iter().find_map(|names| lookup.find(names));
    for found in SWITCHES.iter().filter_map(|names| lookup.find(names)) {
        if found.flag()? {
            refused.get_or_insert(found);
        }
    }
    let signer = lookup.find(&SIGNER).filter(|found| !PLAIN_SIGNERS.contains(&found.value));
    refused.or(signer).map_or(Ok(()), |found| Err(Error::refused(format!("{} is not supported", found.key))))
}
