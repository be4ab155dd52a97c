//! Who the job is, by the connector's keys.

use std::path::PathBuf;

use hadoop_conf::Configuration;
use reqsign_google::{
    AuthorizedUserCredentialProvider, Credential, OAuth2Credentials, RequestSigner, ServiceAccount,
    ServiceAccountTokenCredentialProvider, VmMetadataCredentialProvider,
};
use serde::Deserialize;
use store::{Error, Result};
use store_objects::rest::Signing;
use store_objects::settings::refuse_unread_keystore;

use crate::settings::find;

/// The configuration key that carries the text of the client's key file to containers.
const INLINED_KEY: &str = "rdistcp.env.GOOGLE_KEY_FILE";
const KEY_FILE: &str = "auth.service.account.json.keyfile";
const METADATA_KEY: &str = "rdistcp.gs.metadata.endpoint";
const TOKEN_SERVER: &str = "https://oauth2.googleapis.com/token";

enum Source {
    Anonymous,
    Instance,
    KeyFile(PathBuf),
    /// The file that Google's tools would use, or else the instance.
    Default,
    Key(Key),
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Key {
    ServiceAccount {
        client_email: String,
        private_key: String,
        token_uri: Option<String>,
    },
    AuthorizedUser {
        client_id: String,
        client_secret: String,
        refresh_token: String,
    },
    #[serde(other)]
    Other,
}

/// `None` if requests are not signed.
pub fn signing(conf: &Configuration) -> Result<Option<Signing<Credential>>> {
    let inlined = conf.get(INLINED_KEY).map(str::to_owned);
    let (origin, text) = match source(conf)? {
        Source::Anonymous => return Ok(None),
        Source::Instance => return of_instance(conf).map(Some),
        Source::Key(key) => return of_key(conf, "the key in the configuration", key).map(Some),
        Source::KeyFile(path) => {
            (path.display().to_string(), inlined.map_or_else(|| std::fs::read_to_string(path), Ok))
        }
        Source::Default => match inlined.map(Ok).or_else(|| default_file().map(std::fs::read_to_string)) {
            Some(text) => ("the application default credentials".into(), text),
            None => return of_instance(conf).map(Some),
        },
    };
    let text = text.map_err(|error| Error::refused(format!("cannot read {origin}: {error}")))?;
    // The parser's own message may quote the key.
    let key = serde_json::from_str(text.trim_start_matches('\u{feff}'));
    of_key(conf, &origin, key.map_err(|_| Error::refused(format!("{origin} is not a JSON key file")))?).map(Some)
}

/// Copies the client's key file into the configuration, so that containers need no copy of it. A file that cannot be
/// read is reported when a store is opened.
pub fn inline_key_file(conf: &mut Configuration) {
    let path = match source(conf) {
        Ok(Source::KeyFile(path)) => Some(path),
        Ok(Source::Default) => default_file(),
        _ => None,
    };
    if let Some(text) = path.and_then(|path| std::fs::read_to_string(path).ok()) {
        conf.set(INLINED_KEY, &text);
    }
}

fn source(conf: &Configuration) -> Result<Source> {
    match find(conf, "auth.type").map(str::to_ascii_uppercase).as_deref() {
        Some("UNAUTHENTICATED") => Ok(Source::Anonymous),
        Some("COMPUTE_ENGINE") => Ok(Source::Instance),
        Some("APPLICATION_DEFAULT") => Ok(Source::Default),
        Some("SERVICE_ACCOUNT_JSON_KEYFILE") => Ok(Source::KeyFile(needed(conf, KEY_FILE)?.into())),
        Some("USER_CREDENTIALS") => user_key(conf).map(Source::Key),
        Some(other) => Err(Error::refused(format!("fs.gs.auth.type={other} is not supported"))),
        None => source_without_type(conf),
    }
}

/// Version 2 of the connector has no `auth.type`, and goes by which keys are set.
fn source_without_type(conf: &Configuration) -> Result<Source> {
    let is = |name: &str, value: &str| find(conf, name).is_some_and(|found| found.eq_ignore_ascii_case(value));
    let is_set = |name: &str| find(conf, name).is_some();
    if is("auth.service.account.enable", "false") || is("enable.service.account.auth", "false") {
        let is_anonymous = is("auth.null.enable", "true") && !is_set("auth.client.id");
        return if is_anonymous { Ok(Source::Anonymous) } else { user_key(conf).map(Source::Key) };
    }
    if let Some(path) = find(conf, KEY_FILE) {
        return Ok(Source::KeyFile(path.into()));
    }
    if is_set("auth.service.account.private.key.id") || is_set("auth.service.account.email") {
        let private_key = needed(conf, "auth.service.account.private.key")?.replace("\\n", "\n");
        let client_email = needed(conf, "auth.service.account.email")?;
        return Ok(Source::Key(Key::ServiceAccount { client_email, private_key, token_uri: None }));
    }
    Ok(if conf.get(INLINED_KEY).is_some() || file_in_environment().is_some() {
        Source::Default
    } else {
        Source::Instance
    })
}

fn user_key(conf: &Configuration) -> Result<Key> {
    Ok(Key::AuthorizedUser {
        client_id: needed(conf, "auth.client.id")?,
        client_secret: needed(conf, "auth.client.secret")?,
        refresh_token: needed(conf, "auth.refresh.token")?,
    })
}

fn needed(conf: &Configuration, name: &str) -> Result<String> {
    match find(conf, name) {
        Some(value) => Ok(value.to_owned()),
        None => refuse_unread_keystore(conf).and(Err(Error::refused(format!("fs.gs.{name} is not set")))),
    }
}

fn file_in_environment() -> Option<PathBuf> {
    std::env::var_os("GOOGLE_APPLICATION_CREDENTIALS").filter(|path| !path.is_empty()).map(PathBuf::from)
}

fn default_file() -> Option<PathBuf> {
    let of_gcloud = std::env::home_dir().map(|home| home.join(".config/gcloud/application_default_credentials.json"));
    file_in_environment().or(of_gcloud.filter(|path| path.exists()))
}

fn of_instance(conf: &Configuration) -> Result<Signing<Credential>> {
    let provider = match conf.get(METADATA_KEY) {
        Some("off") => return Err(Error::refused(format!("GCS has no credentials, and {METADATA_KEY} is off"))),
        Some(address) => VmMetadataCredentialProvider::new().with_endpoint(address.trim_start_matches("http://")),
        None => VmMetadataCredentialProvider::new(),
    };
    Ok(Signing::new(conf, "the service account of this machine", &[], provider, RequestSigner::new("storage")))
}

fn of_key(conf: &Configuration, origin: &str, key: Key) -> Result<Signing<Credential>> {
    let (server, signer) = (find(conf, "token.server.url"), RequestSigner::new("storage"));
    Ok(match key {
        Key::ServiceAccount { client_email, private_key, token_uri } => {
            let provider = ServiceAccountTokenCredentialProvider::new(ServiceAccount { private_key, client_email });
            let provider = provider.with_token_uri(server.or(token_uri.as_deref()).unwrap_or(TOKEN_SERVER));
            Signing::new(conf, origin, &[], provider.map_err(Error::refused)?, signer)
        }
        Key::AuthorizedUser { client_id, client_secret, refresh_token } => {
            let provider =
                AuthorizedUserCredentialProvider::new(OAuth2Credentials { client_id, client_secret, refresh_token });
            let provider = provider.with_token_uri(server.unwrap_or(TOKEN_SERVER));
            Signing::new(conf, origin, &[], provider.map_err(Error::refused)?, signer)
        }
        Key::Other => {
            return Err(Error::refused(format!("{origin} is the key of neither a service account nor a user")));
        }
    })
}
