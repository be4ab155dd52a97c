//! Calls on a service, with retries and failover between its servers.

use std::fmt::Display;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use hadoop_conf::FIRST_CONTACT_PATIENCE;
use prost::Message;
use tokio::time::{Instant, timeout};
use tracing::{info, warn};

use crate::connection::Connection;
use crate::connector::{CONNECT_TIMEOUT, Connector};
use crate::error::{Error, Failure};
use crate::rpc::{MethodHeader, frame_header};
use crate::window::{Permit, Window};
use crate::{Backoff, Identity, Service, TokenSlot, frame, lapsed_token, random_bytes};

/// How long to try several servers of which none has ever answered. A standby ResourceManager does not even listen.
const FAILOVER_PATIENCE: Duration = Duration::from_secs(60);
/// A frozen server looks like a slow one, so after this long the others are asked. It doubles with each silence.
const FIRST_SILENCE: Duration = Duration::from_secs(15);
/// Bounds the wait for a permit when the server is down.
const PERMIT_WAIT: Duration = Duration::from_secs(15);
/// The exceptions after which the same server is asked again.
const RETRIABLE: [&str; 3] = ["RetriableException", "RetryStartFileException", "NMNotYetReadyException"];

pub struct Client {
    service: Service,
    /// With the call id, lets a server recognise a repeated change and apply it once.
    id: [u8; 16],
    next_call: AtomicU32,
    has_answered: AtomicBool,
    /// Takes the place of the identity's token.
    slot: Option<Arc<TokenSlot>>,
    link: Mutex<Link>,
    window: Window,
}

struct Link {
    identity: Identity,
    server: usize,
    connection: Option<Arc<Connection>>,
}

impl Client {
    /// Connects at the first call.
    pub fn new(service: Service, identity: Identity) -> Self {
        Client {
            service,
            id: random_bytes(),
            next_call: AtomicU32::new(0),
            has_answered: AtomicBool::new(false),
            slot: None,
            link: Mutex::new(Link { identity, server: 0, connection: None }),
            window: Window::new(),
        }
    }

    /// Authenticates with the slot's token if there is one, and replaces a token that has lapsed.
    pub fn with_slot(service: Service, user: &str, slot: Arc<TokenSlot>) -> Self {
        Client { slot: Some(slot), ..Client::new(service, Identity { user: user.into(), token: None }) }
    }

    /// Takes effect at the next connection.
    pub fn set_identity(&self, identity: Identity) {
        self.link.lock().unwrap().identity = identity;
    }

    pub fn quickest_answer(&self) -> Option<Duration> {
        self.window.quickest_answer()
    }

    pub async fn call<Reply: Message + Default>(&self, method: &str, request: &impl Message) -> Result<Reply, Error> {
        let reply = self.call_encoded(method, request.encode_length_delimited_to_vec(), PERMIT_WAIT).await?;
        Reply::decode_length_delimited(reply).map_err(|error| self.error(error.into()))
    }

    /// Does not wait behind other calls, and ignores the reply.
    pub async fn call_at_once(&self, method: &str, request: &impl Message) -> Result<(), Error> {
        self.call_encoded(method, request.encode_length_delimited_to_vec(), Duration::ZERO).await.map(drop)
    }

    async fn call_encoded(&self, method: &str, request: Vec<u8>, permit_wait: Duration) -> Result<bytes::Bytes, Error> {
        let method_header = MethodHeader { method: method.into(), protocol: self.service.protocol.into(), version: 1 };
        let body = [method_header.encode_length_delimited_to_vec(), request].concat();
        let call_id = self.next_call.fetch_add(1, Ordering::Relaxed) & i32::MAX as u32;
        let mut header = frame::header(call_id as i32, &self.id, 0);
        header.caller_context =
            self.service.caller_context.clone().map(|context| frame_header::CallerContext { context });
        if let Some(slot) = self.slot.as_ref().filter(|_| !self.has_answered.load(Ordering::Relaxed)) {
            // Fetching a token may be slow, and that must not count as the server's silence.
            slot.get().await.map_err(|cause| self.error(Failure::Protocol(cause)))?;
        }
        let (mut backoff, mut silences) = (Backoff::for_failover(self.service.addresses.len()), 0);
        loop {
            let permit = self.window.enter(permit_wait).await;
            let (peer, connection) = self.connection();
            let wait = self.answer_timeout(silences);
            let failure = match timeout(wait, connection.call(call_id, frame::encode(&header, &body))).await {
                Ok(Ok(reply)) => {
                    self.log_if_shrunk(permit.answered(Instant::now()), method, peer, "its answers are slow");
                    self.has_answered.store(true, Ordering::Relaxed);
                    return Ok(reply);
                }
                Ok(Err(failure)) => failure,
                Err(_) => {
                    silences += 1;
                    Failure::Network(format!("no answer in {} s", wait.as_secs()))
                }
            };
            self.log_if_shrunk(self.release_permit(permit, &failure), method, peer, &failure);
            match &failure {
                Failure::Remote(thrown) => {
                    self.has_answered.store(true, Ordering::Relaxed);
                    if thrown.is_from_standby() {
                        self.fail_over(&connection, method, &failure);
                    } else if !RETRIABLE.contains(&thrown.class.as_str()) {
                        return Err(self.error(failure));
                    }
                }
                Failure::Network(_) => self.fail_over(&connection, method, &failure),
                Failure::Protocol(_) | Failure::NoCredential => return Err(self.error(failure)),
            }
            if !backoff.allows_retry(self.patience()) {
                return Err(self.error(failure));
            }
            header.retry_count += 1;
            // Meeting a standby on the way to the active server is no trouble.
            if backoff.rounds() > 0 || !matches!(&failure, Failure::Remote(thrown) if thrown.is_from_standby()) {
                let (role, tries) = (self.service.role, backoff.failures());
                warn!(method, peer, tries, cause = %failure, "retrying a call to the {role}");
            }
            backoff.pause().await;
        }
    }

    /// Tells the window how a try has failed. A server with a full queue may only close the connection.
    fn release_permit(&self, permit: Permit, failure: &Failure) -> Option<usize> {
        match failure {
            Failure::Remote(thrown) if thrown.class == "RetriableException" || thrown.message.contains("too busy") => {
                permit.pushed_back(Instant::now())
            }
            Failure::Remote(_) => permit.answered(Instant::now()),
            Failure::Network(_) if self.has_answered.load(Ordering::Relaxed) => permit.pushed_back(Instant::now()),
            _ => None,
        }
    }

    fn log_if_shrunk(&self, shrunk_to: Option<usize>, method: &str, peer: &str, cause: impl Display) {
        if let Some(calls_at_once) = shrunk_to {
            info!(method, peer, calls_at_once, %cause, "backing off from the {}", self.service.role);
        }
    }

    /// How long to wait for one answer, after `silences` tries that got none.
    fn answer_timeout(&self, silences: u32) -> Duration {
        let mut wait = self.service.call_timeout;
        if self.service.addresses.len() > 1 {
            wait = wait.min(FIRST_SILENCE * (1 << silences.min(16)));
        }
        if self.has_answered.load(Ordering::Relaxed) { wait } else { wait.min(CONNECT_TIMEOUT) }
    }

    /// How long all tries of a call may take together.
    fn patience(&self) -> Duration {
        match self.service.addresses.len() {
            _ if self.has_answered.load(Ordering::Relaxed) || self.service.awaits_first_answer => self.service.patience,
            1 => FIRST_CONTACT_PATIENCE,
            _ => self.service.patience.min(FAILOVER_PATIENCE),
        }
    }

    /// The present server's address, and the connection to it.
    fn connection(&self) -> (&str, Arc<Connection>) {
        let mut link = self.link.lock().unwrap();
        let peer = self.service.addresses[link.server].as_str();
        if let Some(open) = link.connection.as_ref().filter(|connection| !connection.is_closed()) {
            return (peer, open.clone());
        }
        let connector = Connector {
            service: self.service.clone(),
            address: peer.to_owned(),
            client_id: self.id,
            identity: link.identity.clone(),
            slot: self.slot.clone(),
        };
        (peer, link.connection.insert(Arc::new(Connection::start(connector.connect()))).clone())
    }

    /// Of the many calls that fail together, only the first moves on to the next server.
    fn fail_over(&self, failed: &Arc<Connection>, method: &str, cause: &Failure) {
        let (mut link, addresses) = (self.link.lock().unwrap(), &self.service.addresses);
        if link.connection.take_if(|current| Arc::ptr_eq(current, failed)).is_some() && addresses.len() > 1 {
            let peer = &addresses[link.server];
            link.server = (link.server + 1) % addresses.len();
            let next = &addresses[link.server];
            drop(link);
            info!(method, peer, next, %cause, "failing over to the next {}", self.service.role);
        }
    }

    fn error(&self, failure: Failure) -> Error {
        let peer = format!("{} at {}", self.service.role, self.service.addresses.join(" or "));
        match failure {
            Failure::Remote(thrown) if thrown.is_from_standby() => Error::Unreachable { peer, cause: thrown.message },
            Failure::Remote(thrown) if thrown.is_invalid_token() && self.slot.is_some() => {
                Error::Protocol { peer, cause: lapsed_token(&thrown.message) }
            }
            Failure::Remote(thrown) => Error::Remote(thrown),
            Failure::NoCredential => {
                let cause = self.slot.as_ref().map(|slot| slot.how_to_get_one());
                Error::Protocol { peer, cause: cause.unwrap_or_else(|| "it accepts only Kerberos".into()) }
            }
            Failure::Network(cause) => Error::Unreachable { peer, cause },
            Failure::Protocol(cause) => Error::Protocol { peer, cause },
        }
    }
}
