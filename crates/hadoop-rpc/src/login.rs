//! A user and their delegation tokens. Kerberos itself stays in the JVM, behind [`Issuer`].

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::{Credentials, Delegation, Identity, Token};

/// After a failed fetch, calls fail at once for this long. Then the issuer is asked again, as outages pass.
const FETCH_PAUSE: Duration = Duration::from_secs(30);

/// Trades a Kerberos login for new tokens. Calls block, and may come from any thread. Errors are one line.
pub trait Issuer: Send + Sync {
    /// For this process: a file system's token, and its key server's.
    fn for_file_system(&self, uri: &str) -> Result<Credentials, String>;

    /// For this process: the ResourceManager's token.
    fn for_resource_manager(&self) -> Result<Credentials, String>;

    /// For a job's containers: the user's own tokens, and those of these file systems, which YARN may renew.
    fn for_job(&self, uris: &[String]) -> Result<Credentials, String>;
}

#[derive(Clone)]
pub struct Login {
    pub user: String,
    shared: Arc<Shared>,
}

struct Shared {
    /// The newest last.
    tokens: Mutex<Vec<Token>>,
    /// The tokens that the last call of [`Login::supply`] has added.
    supplied: Mutex<Vec<Token>>,
    issuer: Option<Arc<dyn Issuer>>,
    file_systems: Mutex<BTreeSet<String>>,
}

/// How to recognise one service's token.
pub struct TokenSelector {
    pub kind: &'static str,
    /// What a token may call the service. A `host:port` also stands for every other name of that address.
    pub names: Vec<String>,
    /// The file system from which the token is fetched. `None` stands for the ResourceManager.
    pub file_system: Option<String>,
}

impl Login {
    pub fn new(user: &str, credentials: &Credentials, issuer: Option<Arc<dyn Issuer>>) -> Self {
        let tokens = Mutex::new(credentials.tokens.values().cloned().collect());
        let (supplied, file_systems) = Default::default();
        Login { user: user.into(), shared: Arc::new(Shared { tokens, supplied, issuer, file_systems }) }
    }

    /// Adds tokens that another process has fetched for this one, and drops those that it supplied before.
    pub fn supply(&self, credentials: &Credentials) {
        let (mut tokens, mut supplied) = (self.shared.tokens.lock().unwrap(), self.shared.supplied.lock().unwrap());
        tokens.retain(|token| !supplied.contains(token));
        *supplied = credentials.tokens.values().filter(|token| !tokens.contains(token)).cloned().collect();
        tokens.extend(supplied.iter().cloned());
    }

    /// Takes each service's newest token, and returns the one that ends first.
    pub fn first_to_end(&self) -> Option<(Token, Delegation)> {
        let tokens = self.shared.tokens.lock().unwrap();
        let newest = BTreeMap::from_iter(tokens.iter().map(|token| ((&token.kind, &token.service), token)));
        newest
            .into_values()
            .filter_map(|token| Some((token.clone(), token.delegation()?)))
            .min_by_key(|it| it.1.ends_at)
    }

    pub fn issuer(&self) -> Option<Arc<dyn Issuer>> {
        self.shared.issuer.clone()
    }

    pub fn slot(&self, selector: TokenSelector) -> TokenSlot {
        self.shared.file_systems.lock().unwrap().extend(selector.file_system.clone());
        TokenSlot { shared: self.shared.clone(), selector, state: SlotState::Unused.into() }
    }

    /// The URI of each file system that a slot was made for.
    pub fn file_systems(&self) -> BTreeSet<String> {
        self.shared.file_systems.lock().unwrap().clone()
    }
}

/// A user without tokens.
impl From<&str> for Login {
    fn from(user: &str) -> Self {
        Login::new(user, &Credentials::default(), None)
    }
}

impl From<&String> for Login {
    fn from(user: &String) -> Self {
        user.as_str().into()
    }
}

impl From<Identity> for Login {
    fn from(Identity { user, token }: Identity) -> Self {
        let tokens = token.into_iter().map(|token| (token.service.clone(), token)).collect();
        Login::new(&user, &Credentials { tokens, ..Credentials::default() }, None)
    }
}

/// The token for one service, found or fetched at first use.
pub struct TokenSlot {
    shared: Arc<Shared>,
    selector: TokenSelector,
    state: tokio::sync::Mutex<SlotState>,
}

enum SlotState {
    Unused,
    Settled(Option<Token>),
    Failed { cause: String, at: Instant },
}

impl TokenSlot {
    /// `None` if the service has no use for tokens, or if none is to be had.
    pub async fn get(&self) -> Result<Option<Token>, String> {
        let mut state = self.state.lock().await;
        match &*state {
            SlotState::Settled(token) => return Ok(token.clone()),
            SlotState::Failed { cause, at } if at.elapsed() < FETCH_PAUSE => return Err(cause.clone()),
            _ => {}
        }
        let token = match self.find(None).await {
            None => self.fetch().await,
            found => Ok(found),
        };
        *state = token.clone().map_or_else(|cause| SlotState::Failed { cause, at: Instant::now() }, SlotState::Settled);
        token
    }

    /// A new token in place of one that has lapsed, if another has been supplied or a Kerberos login can get one.
    pub async fn replace(&self, refused: &Token) -> Result<Option<Token>, String> {
        let mut state = self.state.lock().await;
        if let SlotState::Settled(Some(newer)) = &*state
            && newer != refused
        {
            return Ok(Some(newer.clone()));
        }
        let fresh = match self.shared.issuer {
            Some(_) => self.fetch().await?,
            None => self.find(Some(refused)).await,
        };
        if fresh.is_some() {
            *state = SlotState::Settled(fresh.clone());
        }
        Ok(fresh)
    }

    /// What to tell a user whose server demands a token that we lack.
    pub fn how_to_get_one(&self) -> String {
        let start = "it demands Kerberos, and there is no";
        match (&self.shared.issuer, &self.selector.file_system) {
            (Some(_), _) => format!("{start} token for it, although a Kerberos login asked for one"),
            (None, Some(uri)) => format!(
                "{start} ticket or token for {uri}. Under `hadoop jar`, set hadoop.security.authentication=kerberos \
                 and run kinit, or set rdistcp.kerberos.keytab. Under a scheduler, or for a path that only a listing \
                 names, add {uri} to mapreduce.job.hdfs-servers. Otherwise point HADOOP_TOKEN_FILE_LOCATION at the \
                 output of `hdfs fetchdt`"
            ),
            (None, None) => format!(
                "{start} ticket or token for it. Run kinit and use `hadoop jar`, or put an {} into the file that \
                 HADOOP_TOKEN_FILE_LOCATION names, or copy with --local",
                self.selector.kind
            ),
        }
    }

    async fn find(&self, except: Option<&Token>) -> Option<Token> {
        let mut tokens = self.shared.tokens.lock().unwrap().clone();
        tokens.retain(|token| token.kind == self.selector.kind && Some(token) != except);
        // A token for several ResourceManagers lists them all.
        let named = |name: &str| {
            tokens.iter().rfind(|token| token.service.split(',').any(|own| own.eq_ignore_ascii_case(name))).cloned()
        };
        let found = self.selector.names.iter().find_map(|name| named(name));
        if found.is_some() || tokens.is_empty() {
            return found;
        }
        // Hadoop names a token after the server's address, or after its full host name, whatever the user has typed.
        let mut addresses = Vec::new();
        for name in &self.selector.names {
            addresses.extend(addresses_of(name).await);
        }
        if let found @ Some(_) = addresses.iter().find_map(|address| named(&address.to_string())) {
            return found;
        }
        for token in tokens.iter().rev() {
            for name in token.service.split(',') {
                if addresses_of(name).await.iter().any(|address| addresses.contains(address)) {
                    return Some(token.clone());
                }
            }
        }
        None
    }

    async fn fetch(&self) -> Result<Option<Token>, String> {
        let Some(issuer) = self.shared.issuer.clone() else { return Ok(None) };
        let file_system = self.selector.file_system.clone();
        let issued = tokio::task::spawn_blocking(move || match file_system {
            Some(uri) => issuer.for_file_system(&uri),
            None => issuer.for_resource_manager(),
        });
        let issued = issued.await.map_err(|panic| panic.to_string())??;
        let mut tokens = self.shared.tokens.lock().unwrap();
        tokens.retain(|old| !issued.tokens.values().any(|new| (&new.kind, &new.service) == (&old.kind, &old.service)));
        tokens.extend(issued.tokens.values().cloned());
        Ok(issued.tokens_of_kind(self.selector.kind).next().cloned())
    }
}

/// Empty for a name that is not a `host:port`.
async fn addresses_of(name: &str) -> Vec<SocketAddr> {
    match name.contains('/') {
        true => Vec::new(),
        false => tokio::net::lookup_host(name).await.into_iter().flatten().collect(),
    }
}

/// What to tell a user whose token a server has refused.
pub fn lapsed_token(cause: &str) -> String {
    format!(
        "it refused our delegation token: {cause}. A token ends at its maximum lifetime, or after one renewal period \
         if mapreduce.job.hdfs-servers.token-renewal.exclude names its cluster; run the job again with -update"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Gives these answers, the last one first.
    struct Scripted(Mutex<Vec<Result<Credentials, String>>>);

    impl Issuer for Scripted {
        fn for_file_system(&self, _: &str) -> Result<Credentials, String> {
            unreachable!()
        }

        fn for_resource_manager(&self) -> Result<Credentials, String> {
            self.0.lock().unwrap().pop().unwrap()
        }

        fn for_job(&self, _: &[String]) -> Result<Credentials, String> {
            unreachable!()
        }
    }

    #[tokio::test]
    async fn a_failed_fetch_is_repeated_after_a_pause() {
        let issuer = Scripted(vec![Ok(Credentials::default()), Err("down".into())].into());
        let login = Login::new("me", &Credentials::default(), Some(Arc::new(issuer)));
        let slot = login.slot(TokenSelector { kind: "A", names: Vec::new(), file_system: None });
        assert_eq!([slot.get().await, slot.get().await], [Err("down".into()), Err("down".into())]);
        if let SlotState::Failed { at, .. } = &mut *slot.state.lock().await {
            *at -= FETCH_PAUSE;
        }
        assert_eq!(slot.get().await, Ok(None));
    }

    #[tokio::test]
    async fn a_token_is_chosen_by_kind_and_by_name_or_address() {
        let token =
            |kind: &str, service: &str| Token { kind: kind.into(), service: service.into(), ..Token::default() };
        let all = [token("A", "127.0.0.1:1"), token("B", "127.0.0.2:2,localhost:2"), token("A", "ha-hdfs:ns")];
        let tokens = all.iter().map(|token| (token.service.clone(), token.clone())).collect();
        let login = Login::new("me", &Credentials { tokens, ..Credentials::default() }, None);
        for (kind, name, expected) in [
            ("A", "localhost:1", Some(0)),
            ("B", "LOCALHOST:2", Some(1)),
            ("B", "127.0.0.1:2", Some(1)),
            ("B", "127.0.0.3:2", None),
            ("A", "ha-hdfs:ns", Some(2)),
            ("A", "127.0.0.1:2", None),
            ("B", "127.0.0.1:1", None),
        ] {
            let found = login.slot(TokenSelector { kind, names: vec![name.into()], file_system: None }).get().await;
            assert_eq!(found, Ok(expected.map(|index: usize| all[index].clone())), "{name}");
        }
    }
}
