//! Finds a file system's key server, and makes the ciphers of its encrypted files.

use hadoop_conf::Configuration;
use hadoop_rpc::Login;
use store::{Error, Result};
use tokio::sync::OnceCell;

use crate::cipher::Cipher;
use crate::kms::Kms;
use crate::proto::Encryption;

const PROVIDER_KEY: &str = "hadoop.security.key.provider.path";
const IGNORE_KEY: &str = "dfs.client.ignore.namenode.default.kms.uri";

pub struct KeyProvider {
    file_system: String,
    conf: Configuration,
    login: Login,
    kms: OnceCell<Kms>,
}

impl KeyProvider {
    /// Looks for the key server at the first encrypted file.
    pub fn new(file_system: &str, conf: &Configuration, login: &Login) -> Self {
        KeyProvider { file_system: file_system.into(), conf: conf.clone(), login: login.clone(), kms: OnceCell::new() }
    }

    /// `announced` asks the NameNode for its key server, and is awaited only if that is needed.
    pub async fn cipher(&self, file: &Encryption, announced: impl Future<Output = Result<String>>) -> Result<Cipher> {
        let kms = self.kms.get_or_try_init(|| self.find_kms(announced)).await?;
        Cipher::new(file.suite, &kms.decrypt(file).await?, &file.iv)
    }

    /// Each cluster has its own key server, so by default the one that the NameNode names beats the job's setting.
    async fn find_kms(&self, announced: impl Future<Output = Result<String>>) -> Result<Kms> {
        let (announced, why_none) = match self.conf.flag(IGNORE_KEY, false)? {
            true => (String::new(), format!("{IGNORE_KEY} leaves it without a key server")),
            false => (announced.await?, format!("{} names no key server", self.file_system)),
        };
        let uri = Some(announced.as_str()).filter(|uri| !uri.is_empty()).or_else(|| self.conf.get(PROVIDER_KEY));
        let uri = uri.ok_or_else(|| Error::refused(format!("it is encrypted, and {why_none}; set {PROVIDER_KEY}")))?;
        Kms::new(uri, &self.file_system, &self.conf, &self.login)
    }
}
