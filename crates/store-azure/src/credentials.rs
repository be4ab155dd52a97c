//! Who the job is, by the keys of ABFS and WASB.

use hadoop_conf::Configuration;
use md5::{Digest, Md5};
use reqsign_azure_storage::{
    ClientSecretCredentialProvider, Credential, ImdsCredentialProvider, RequestSigner, StaticCredentialProvider,
    WorkloadIdentityCredentialProvider,
};
use store::{Error, Result};
use store_objects::rest::Signing;
use store_objects::settings::{KEYSTORE_PREFIX, refuse_unread_keystore};

use crate::location::Location;

const METADATA_KEY: &str = "rdistcp.azure.metadata.endpoint";
/// Prefixes of keys, after `fs.azure.`, that ask for an encryption which we do not have.
const ENCRYPTION: [&str; 2] = ["encryption.", "client-provided-encryption-key"];
/// With any of these on, a connector gets its rights from another service.
const SWITCHES: [&str; 3] = ["enable.delegation.token", "secure.mode", "authorization"];

#[derive(Clone, Copy, PartialEq)]
pub enum AuthMethod {
    SharedKey,
    Sas,
    Token,
}

pub struct Login {
    pub method: AuthMethod,
    pub signing: Signing<Credential>,
    /// Equal for containers that the job reaches as the same party.
    pub identity: String,
}

struct AccountSettings<'a> {
    conf: &'a Configuration,
    location: Location<'a>,
}

/// `None` if requests are not signed.
pub fn login(conf: &Configuration, location: Location<'_>) -> Result<Option<Login>> {
    let account = AccountSettings { conf, location };
    account.refuse_unsupported()?;
    if location.is_wasb {
        return match (account.text("sas"), account.text("account.key")) {
            (Some(token), _) => Ok(Some(account.with_sas(token))),
            (None, Some(key)) => Ok(Some(account.with_key(key))),
            (None, None) => refuse_unread_keystore(conf).map(|()| None),
        };
    }
    match account.text("account.auth.type").unwrap_or("SharedKey") {
        "SharedKey" => Ok(Some(account.with_key(account.needed("account.key")?))),
        "SAS" => match location.find(conf, "sas.token.provider.type") {
            Some((key, class)) => Err(unsupported(&key, class)),
            None => Ok(Some(account.with_sas(account.needed("sas.fixed.token")?))),
        },
        "OAuth" => account.with_oauth().map(Some),
        other => Err(unsupported("fs.azure.account.auth.type", other)),
    }
}

fn unsupported(key: &str, value: &str) -> Error {
    Error::refused(format!("{key}={value} is not supported"))
}

/// The signer can also make a read-only SAS, by which the server reads the source of a copy.
fn signer() -> RequestSigner {
    RequestSigner::new().with_service_sas_permissions("r")
}

fn login_as(method: AuthMethod, signing: Signing<Credential>, who: &str) -> Login {
    Login { method, signing, identity: format!("{:032x}", u128::from_be_bytes(Md5::digest(who).into())) }
}

impl<'a> AccountSettings<'a> {
    fn text(&self, name: &str) -> Option<&'a str> {
        self.location.find(self.conf, name).map(|(_, value)| value)
    }

    fn needed(&self, name: &str) -> Result<&'a str> {
        let missing = || Error::refused(format!("fs.azure.{name}.{} is not set", self.location.host));
        self.text(name).map_or_else(|| refuse_unread_keystore(self.conf).and(Err(missing())), Ok)
    }

    fn refuse_unsupported(&self) -> Result<()> {
        let is_for_another_account = |key: &str| key.contains(".core.") && !key.ends_with(self.location.host);
        for (key, _) in self.conf.iter().filter(|(_, value)| !value.trim().is_empty()) {
            let key = key.strip_prefix(KEYSTORE_PREFIX).unwrap_or(key);
            let name = key.strip_prefix("fs.azure.").filter(|_| !is_for_another_account(key)).unwrap_or_default();
            if ENCRYPTION.iter().any(|start| name.starts_with(start)) {
                return Err(Error::refused(format!("{key} is not supported")));
            }
        }
        let find = |name: &str| self.location.find(self.conf, name);
        let switch = SWITCHES.into_iter().filter_map(find).find(|(_, value)| value.eq_ignore_ascii_case("true"));
        let provider = find("account.keyprovider").filter(|(_, class)| !class.ends_with(".SimpleKeyProvider"));
        switch.or(provider).map_or(Ok(()), |(key, value)| Err(unsupported(&key, value)))
    }

    fn with_key(&self, key: &str) -> Login {
        let provider = StaticCredentialProvider::new_shared_key(self.location.account(), key);
        login_as(AuthMethod::SharedKey, Signing::new(self.conf, "the account's key", &[], provider, signer()), key)
    }

    fn with_sas(&self, token: &str) -> Login {
        let provider = StaticCredentialProvider::new_sas_token(token.trim_start_matches('?'));
        login_as(AuthMethod::Sas, Signing::new(self.conf, "the SAS token", &[], provider, signer()), token)
    }

    fn with_oauth(&self) -> Result<Login> {
        let (conf, class) = (self.conf, self.needed("account.oauth.provider.type")?);
        let optional = |name: &str| self.text(&format!("account.oauth2.{name}"));
        let needed = |name: &str| self.needed(&format!("account.oauth2.{name}"));
        let signing = match class.strip_prefix("org.apache.hadoop.fs.azurebfs.oauth2.") {
            Some("ClientCredsTokenProvider") => {
                let endpoint = needed("client.endpoint")?;
                let start = ["/oauth2/token", "/oauth2/v2.0/token"].iter().find_map(|end| endpoint.strip_suffix(end));
                let (authority, tenant) = start.and_then(|start| start.rsplit_once('/')).ok_or_else(|| {
                    Error::refused("fs.azure.account.oauth2.client.endpoint does not end in /<tenant>/oauth2/token")
                })?;
                let provider = ClientSecretCredentialProvider::new()
                    .with_authority_host(authority)
                    .with_tenant_id(tenant)
                    .with_client_id(needed("client.id")?)
                    .with_client_secret(needed("client.secret")?);
                Signing::new(conf, "the client's secret", &[], provider, signer())
            }
            Some("MsiTokenProvider") => {
                let provider = match conf.get(METADATA_KEY).or(optional("msi.endpoint")) {
                    Some("off") => return Err(Error::refused(format!("{class} needs {METADATA_KEY}, which is off"))),
                    Some(endpoint) => ImdsCredentialProvider::new().with_endpoint(endpoint),
                    None => ImdsCredentialProvider::new(),
                };
                let client = Vec::from_iter(optional("client.id").map(|id| ("AZURE_CLIENT_ID", id)));
                Signing::new(conf, "the managed identity", &client, provider, signer())
            }
            Some("WorkloadIdentityTokenProvider") => {
                let file = optional("token.file").unwrap_or("/var/run/secrets/azure/tokens/azure-identity-token");
                let provider = WorkloadIdentityCredentialProvider::new()
                    .with_authority_host(optional("msi.authority").unwrap_or("https://login.microsoftonline.com"))
                    .with_tenant_id(needed("msi.tenant")?)
                    .with_client_id(needed("client.id")?)
                    .with_federated_token_file(file);
                Signing::new(conf, "the workload identity", &[], provider, signer())
            }
            _ => return Err(unsupported("fs.azure.account.oauth.provider.type", class)),
        };
        Ok(login_as(AuthMethod::Token, signing, &format!("{class} {:?}", optional("client.id"))))
    }
}
