//! Which credential providers the configuration names, and in what order.

use std::time::Duration;

use aws_credential_types::Credentials;
use reqwest::Url;
use store::{Error, Result};
use store_objects::settings::{KEYSTORE_PREFIX, SHARED_KEYSTORE, has_read_keystores, unread_keystore};

use super::CredentialCache;
use super::chain::Chain;
use super::source::{Role, Source};
use crate::location::Cloud;
use crate::settings::{Endpoint, Found, Lookup, NONE, Names, parse_url};

const ACCESS_KEY: Names = Names {
    own: &["access.key"],
    s3a: &["access.key"],
    emr: &["awsAccessKeyId", "accessKeyId"],
    oss: &["accessKeyId"],
};
const SECRET_KEY: Names = Names {
    own: &["secret.key"],
    s3a: &["secret.key"],
    emr: &["awsSecretAccessKey", "accessKeySecret"],
    oss: &["accessKeySecret"],
};
const TOKEN: Names = Names { s3a: &["session.token"], emr: &["securityToken"], oss: &["securityToken"], ..NONE };
const PROVIDERS: Names = Names {
    s3a: &["aws.credentials.provider"],
    emr: &["customAWSCredentialsProvider"],
    oss: &["credentials.provider", "provider.endpoint"],
    ..NONE
};
const METADATA: Names = Names { own: &["metadata.endpoint"], ..NONE };
const KEYSTORE: Names =
    Names { s3a: &["security.credential.provider.path"], oss: &["security.credential.provider.path"], ..NONE };
const JINDO_COMMON: &str = "jindo.common.";

const ROLE: Names = Names { s3a: &["assumed.role.arn"], ..NONE };
const ROLE_PROVIDERS: Names = Names { s3a: &["assumed.role.credentials.provider"], ..NONE };
const ROLE_SESSION: Names = Names { s3a: &["assumed.role.session.name"], ..NONE };
const ROLE_DURATION: Names = Names { s3a: &["assumed.role.session.duration"], ..NONE };
const ROLE_POLICY: Names = Names { s3a: &["assumed.role.policy"], ..NONE };
const ROLE_EXTERNAL_ID: Names = Names { s3a: &["assumed.role.external.id"], ..NONE };
const STS_ENDPOINT: Names = Names { s3a: &["assumed.role.sts.endpoint"], ..NONE };
const STS_REGION: Names = Names { s3a: &["assumed.role.sts.endpoint.region"], ..NONE };

pub fn configured_chain(lookup: &Lookup, cloud: Cloud, endpoint: &Endpoint) -> Result<Chain> {
    // Keys from a flag or a URI beat whatever providers the site has named.
    let has_own_keys = lookup.find(&ACCESS_KEY).is_some_and(|found| found.is_own);
    let builder = Builder { lookup, cloud, endpoint };
    builder.refuse_unread_keystore(has_own_keys)?;
    builder.chain(lookup.find(&PROVIDERS).filter(|_| !has_own_keys), true)
}

struct Builder<'a> {
    lookup: &'a Lookup<'a>,
    cloud: Cloud,
    endpoint: &'a Endpoint,
}

impl Builder<'_> {
    fn chain(&self, providers: Option<Found>, may_assume: bool) -> Result<Chain> {
        let mut sources = Vec::new();
        if let Some(found) = &providers {
            for class in found.value.split([',', '\n']).map(str::trim).filter(|class| !class.is_empty()) {
                sources.extend(self.of_class(class, &found.key, may_assume)?);
            }
        }
        // After its own providers, EMRFS goes on to the usual ones.
        if providers.is_none_or(|found| !found.key.starts_with("fs.s3a.") && self.cloud == Cloud::S3) {
            sources.extend([self.configured()?, self.environment(), self.container(), self.instance()?]);
        }
        let sources: Vec<Source> = sources.into_iter().flatten().collect();
        if let Some(Source::Unsupported(refusal)) = sources.first() {
            return Err(refusal.clone());
        }
        let mut chain =
            Chain::new(sources, self.cloud, self.lookup.conf, self.instance_address(self.default_instance())?);
        // Hadoop takes a keystore that does not exist for an empty one.
        let shared = self.lookup.conf.get(SHARED_KEYSTORE).map(|_| SHARED_KEYSTORE.to_owned());
        let keystore = self.lookup.find(&KEYSTORE).map(|found| found.key).or(shared);
        chain.keystore = keystore.filter(|_| self.lookup.find(&ACCESS_KEY).is_none());
        Ok(chain)
    }

    /// The same providers have had several names and packages.
    fn of_class(&self, class: &str, key: &str, may_assume: bool) -> Result<Vec<Option<Source>>> {
        let name = class.rsplit('.').next().unwrap_or(class);
        let stem = name.split_once("Credential").map_or(name, |(stem, _)| stem);
        Ok(match stem {
            "SimpleAWS" | "TemporaryAWS" | "BasicAWS" | "Simple" | "Temporary" | "Aliyun" | "SimpleAliyun"
            | "TemporaryAliyun" => vec![self.configured()?],
            "Common" | "JindoCommon" => vec![self.jindo_common()?, self.configured()?],
            "EnvironmentVariable" => vec![self.environment()],
            "Anonymous" | "AnonymousAWS" => vec![Some(Source::Anonymous)],
            "InstanceProfile" => vec![self.instance()?],
            "ECS_ROLE" | "EcsSts" => vec![self.instance_at(Some("100.100.100.200"))?],
            "Container" => vec![self.container()],
            "IAMInstance" | "EC2Container" => vec![self.container(), self.instance()?],
            "Profile" | "ProfileAWS" => vec![Some(Source::Profile)],
            "WebIdentityToken" | "WebIdentityTokenFile" => vec![Some(self.web_identity())],
            "Default" | "DefaultAWS" => {
                let (web_identity, profile) = (Some(self.web_identity()), Some(Source::Profile));
                vec![self.environment(), web_identity, profile, self.container(), self.instance()?]
            }
            "AssumedRole" if may_assume => vec![Some(self.role()?)],
            _ => {
                let refusal = Error::refused(format!("{key} names {class}, which is not supported there"));
                vec![Some(Source::Unsupported(refusal))]
            }
        })
    }

    fn configured(&self) -> Result<Option<Source>> {
        match (self.lookup.find(&ACCESS_KEY), self.lookup.find(&SECRET_KEY)) {
            (None, None) => Ok(None),
            (Some(access), Some(secret)) => {
                // A token that was set for other keys would spoil these.
                let token = self.lookup.find(&TOKEN).filter(|token| token.rank <= access.rank);
                Ok(Some(fixed(access.value, secret.value, token.map(|token| token.value))))
            }
            (Some(found), None) => Err(Error::refused(format!("{} is set, but no secret key is", found.key))),
            (None, Some(found)) => Err(Error::refused(format!("{} is set, but no access key is", found.key))),
        }
    }

    fn jindo_common(&self) -> Result<Option<Source>> {
        let get = |name: &str| self.lookup.value_of(&format!("{JINDO_COMMON}{name}"));
        match (get("accessKeyId"), get("accessKeySecret")) {
            (None, None) => Ok(None),
            (Some(access), Some(secret)) => Ok(Some(fixed(access, secret, get("securityToken")))),
            _ => Err(Error::refused(format!("{JINDO_COMMON}accessKeyId and accessKeySecret must be set together"))),
        }
    }

    fn environment(&self) -> Option<Source> {
        let [access, secret, token]: [&[&str]; 3] = match self.cloud {
            Cloud::S3 => [
                &["AWS_ACCESS_KEY_ID", "AWS_ACCESS_KEY"],
                &["AWS_SECRET_ACCESS_KEY", "AWS_SECRET_KEY"],
                &["AWS_SESSION_TOKEN"],
            ],
            Cloud::Oss => [&["OSS_ACCESS_KEY_ID"], &["OSS_ACCESS_KEY_SECRET"], &["OSS_SESSION_TOKEN"]],
        };
        Some(fixed(self.lookup.variable(access)?, self.lookup.variable(secret)?, self.lookup.variable(token)))
    }

    fn container(&self) -> Option<Source> {
        (self.cloud == Cloud::S3).then_some(Source::Container)
    }

    fn instance(&self) -> Result<Option<Source>> {
        self.instance_at(self.default_instance())
    }

    /// On OSS, the instance is asked only if a setting says so.
    fn default_instance(&self) -> Option<&str> {
        let is_off =
            self.lookup.variable(&["AWS_EC2_METADATA_DISABLED"]).is_some_and(|v| v.eq_ignore_ascii_case("true"));
        let default_address = self.lookup.variable(&["AWS_EC2_METADATA_SERVICE_ENDPOINT"]).unwrap_or("169.254.169.254");
        Some(default_address).filter(|_| !is_off && self.cloud == Cloud::S3)
    }

    fn instance_at(&self, default_address: Option<&str>) -> Result<Option<Source>> {
        Ok(self.instance_address(default_address)?.map(|address| Source::Instance(self.cloud, address)))
    }

    fn instance_address(&self, default_address: Option<&str>) -> Result<Option<Url>> {
        Ok(match self.lookup.find(&METADATA) {
            Some(found) if found.value.eq_ignore_ascii_case("off") => None,
            Some(found) => Some(parse_url(&found.key, found.value, false)?),
            None => default_address.map(|text| parse_url("the instance metadata address", text, false)).transpose()?,
        })
    }

    fn web_identity(&self) -> Source {
        Source::WebIdentity { region: self.endpoint.region.clone() }
    }

    fn role(&self) -> Result<Source> {
        let text = |names| self.lookup.text(names).map(str::to_owned);
        let endpoint = self.lookup.find(&STS_ENDPOINT).map(|found| parse_url(&found.key, found.value, true));
        let duration = self.lookup.find(&ROLE_DURATION).map(|found| found.duration(Duration::from_secs(1)));
        let base = self.chain(self.lookup.find(&ROLE_PROVIDERS), false)?;
        Ok(Source::Role(Box::new(Role {
            arn: text(&ROLE).ok_or_else(|| Error::refused("an assumed role needs fs.s3a.assumed.role.arn"))?,
            session: text(&ROLE_SESSION).unwrap_or_else(|| "rdistcp".into()),
            duration: duration.transpose()?.unwrap_or(Duration::from_hours(1)),
            policy: text(&ROLE_POLICY),
            external_id: text(&ROLE_EXTERNAL_ID),
            endpoint: endpoint.transpose()?,
            region: text(&STS_REGION).unwrap_or_else(|| self.endpoint.region.clone()),
            proxy: self.endpoint.proxy.clone(),
            base: CredentialCache::new(base),
        })))
    }

    /// Only the launcher reads keystores. Going on without one might mean running as someone else.
    fn refuse_unread_keystore(&self, has_own_keys: bool) -> Result<()> {
        let conf = self.lookup.conf;
        if let Some(found) = self.lookup.find(&KEYSTORE)
            && let Some(failure) = conf.get(&format!("{KEYSTORE_PREFIX}failed.{}", found.key))
        {
            return Err(Error::refused(failure));
        }
        if has_own_keys || has_read_keystores(conf) {
            return Ok(());
        }
        // The shared keystore is often there only for other programs' passwords.
        let has_keys = self.lookup.find(&ACCESS_KEY).is_some() || self.environment().is_some();
        let shared = conf.get(SHARED_KEYSTORE).filter(|_| !has_keys).map(|_| SHARED_KEYSTORE.to_owned());
        self.lookup.find(&KEYSTORE).map(|found| found.key).or(shared).map_or(Ok(()), |key| Err(unread_keystore(&key)))
    }
}

fn fixed(access: &str, secret: &str, token: Option<&str>) -> Source {
    Source::Fixed(Credentials::new(access, secret, token.map(str::to_owned), None, "configuration"))
}
