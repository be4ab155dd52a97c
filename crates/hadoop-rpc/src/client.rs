//! Calls on a service, with retries and failover between its servers.

use std::fmt::Display;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use hadoop_conf::{Configuration, FIRST_CONTACT_PATIENCE, patience};
use prost::Message;
use socket2::SockRef;
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep, timeout};
use tracing::{info, warn};

use crate::connection::Connection;
use crate::error::{Error, Failure};
use crate::rpc::{MethodHeader, frame_header};
use crate::window::{Permit, Window};
use crate::{Identity, Security, TokenSlot, frame, handshake, lapsed_token, random_bytes};

/// For the first contact with several servers. A standby ResourceManager does not even listen.
const FAILOVER_PATIENCE: Duration = Duration::from_secs(60);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
/// A frozen server looks like a slow one, so after this long the others are asked. It doubles with each round.
const FIRST_SILENCE: Duration = Duration::from_secs(15);
/// Bounds the wait for a permit when the server is down.
const PERMIT_WAIT: Duration = Duration::from_secs(15);
const INVALID_TOKEN: &str = "InvalidToken";

/// Where a service is, and how long to wait for it.
#[derive(Clone, Debug)]
pub struct Service {
    /// What errors call it, such as `NameNode`.
    pub role: &'static str,
    pub protocol: &'static str,
    /// `host:port` of each server, of which one is active.
    pub addresses: Vec<String>,
    /// The wait for one answer.
    pub call_timeout: Duration,
    /// The kernel drops a call that it could not deliver in this time, even after our process has ended. That is a
    /// quarter of a job's lease, which is what others allow for calls on their way.
    pub delivery_limit: Duration,
    /// How long a call goes on trying through an outage.
    pub patience: Duration,
    /// It does so even if the service has never answered.
    pub awaits_first_answer: bool,
    /// Shown in the server's audit log.
    pub caller_context: Option<String>,
    pub security: Security,
}

impl Service {
    pub fn new(
        role: &'static str,
        protocol: &'static str,
        addresses: Vec<String>,
        conf: &Configuration,
    ) -> Result<Self, hadoop_conf::Error> {
        let call_timeout = conf.parse("ipc.client.rpc-timeout.ms")?.filter(|&ms| ms > 0).unwrap_or(120_000);
        let lease = conf.parse("rdistcp.worker.lease.ms")?.unwrap_or(30_000).max(2000);
        Ok(Service {
            role,
            protocol,
            addresses,
            call_timeout: Duration::from_millis(call_timeout),
            delivery_limit: Duration::from_millis(lease / 4),
            patience: patience(conf)?,
            awaits_first_answer: false,
            caller_context: None,
            security: Security::from_conf(conf)?,
        })
    }
}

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
        let called = MethodHeader { method: method.into(), protocol: self.service.protocol.into(), version: 1 };
        let body = [called.encode_length_delimited_to_vec(), request].concat();
        let call_id = self.next_call.fetch_add(1, Ordering::Relaxed) & i32::MAX as u32;
        let mut header = frame::header(call_id as i32, &self.id, 0);
        header.caller_context =
            self.service.caller_context.clone().map(|context| frame_header::CallerContext { context });
        if let Some(slot) = self.slot.as_ref().filter(|_| !self.has_answered.load(Ordering::Relaxed)) {
            // Kerberos may take its time, which is not the server's.
            slot.get().await.map_err(|cause| self.error(Failure::Protocol(cause)))?;
        }
        let (started, mut silences) = (Instant::now(), 0);
        loop {
            let permit = self.window.enter(permit_wait).await;
            let (peer, connection) = self.connection();
            let wait = self.wait(silences);
            let failure = match timeout(wait, connection.call(call_id, frame::encode(&header, &body))).await {
                Ok(Ok(reply)) => {
                    self.note_window(permit.answered(Instant::now()), method, peer, "its answers are slow");
                    self.has_answered.store(true, Ordering::Relaxed);
                    return Ok(reply);
                }
                Ok(Err(failure)) => failure,
                Err(_) => {
                    silences += 1;
                    Failure::Network(format!("no answer in {} s", wait.as_secs()))
                }
            };
            self.note_window(self.leave(permit, &failure), method, peer, &failure);
            match &failure {
                Failure::Remote { class, .. } => {
                    self.has_answered.store(true, Ordering::Relaxed);
                    match class.as_str() {
                        _ if failure.is_from_standby() => self.fail_over(&connection, method, &failure),
                        "RetriableException" | "RetryStartFileException" | "NMNotYetReadyException" => {}
                        _ => return Err(self.error(failure)),
                    }
                }
                Failure::Network(_) => self.fail_over(&connection, method, &failure),
                Failure::Protocol(_) | Failure::NoCredential => return Err(self.error(failure)),
            }
            header.retry_count += 1;
            let rounds = header.retry_count as u32 / self.service.addresses.len() as u32;
            if rounds > 0 && started.elapsed() > self.patience() {
                return Err(self.error(failure));
            }
            // Meeting a standby on the way to the active server is no trouble.
            if rounds > 0 || !failure.is_from_standby() {
                let (role, tries) = (self.service.role, header.retry_count);
                warn!(method, peer, tries, cause = %failure, "retrying a call to the {role}");
            }
            if rounds > 0 {
                // Calls that failed together must not come back together.
                let jitter = 0.5 + f64::from(random_bytes::<1>()[0]) / 256.0;
                sleep(Duration::from_millis(25 << rounds.min(6)).mul_f64(jitter)).await;
            }
        }
    }

    /// A server with a full queue also closes the connection, and that may be all that we learn.
    fn leave(&self, permit: Permit, failure: &Failure) -> Option<usize> {
        match failure {
            Failure::Remote { class, message } if class == "RetriableException" || message.contains("too busy") => {
                permit.pushed_back(Instant::now())
            }
            Failure::Remote { .. } => permit.answered(Instant::now()),
            Failure::Network(_) if self.has_answered.load(Ordering::Relaxed) => permit.pushed_back(Instant::now()),
            _ => None,
        }
    }

    fn note_window(&self, shrunk_to: Option<usize>, method: &str, peer: &str, cause: impl Display) {
        if let Some(calls_at_once) = shrunk_to {
            info!(method, peer, calls_at_once, %cause, "backing off from the {}", self.service.role);
        }
    }

    /// The wait for one answer, after so many tries that got none.
    fn wait(&self, silences: u32) -> Duration {
        let mut wait = self.service.call_timeout;
        if self.service.addresses.len() > 1 {
            wait = wait.min(FIRST_SILENCE * (1 << silences.min(16)));
        }
        if self.has_answered.load(Ordering::Relaxed) { wait } else { wait.min(CONNECT_TIMEOUT) }
    }

    /// The wait for all tries.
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
        let (address, delivery_limit) = (peer.to_owned(), self.service.delivery_limit);
        let (protocol, security, id) = (self.service.protocol, self.service.security.clone(), self.id);
        let (Identity { user, token }, slot) = (link.identity.clone(), self.slot.clone());
        let open = move |token| {
            let (address, security, identity) =
                (address.clone(), security.clone(), Identity { user: user.clone(), token });
            async move {
                let opening = async {
                    let stream = TcpStream::connect(&address).await?;
                    stream.set_nodelay(true)?;
                    SockRef::from(&stream).set_tcp_user_timeout(Some(delivery_limit))?;
                    handshake::open(stream, protocol, &security, &identity, &id).await
                };
                let opened = timeout(CONNECT_TIMEOUT, opening).await;
                opened.unwrap_or_else(|_| Err(Failure::Network("connecting timed out".into())))
            }
        };
        let connection = Connection::start(async move {
            let Some(slot) = slot else { return open(token).await };
            let token = slot.get().await.map_err(Failure::Protocol)?;
            let opened = open(token.clone()).await;
            if let (Err(Failure::Remote { class, .. }), Some(refused)) = (&opened, &token)
                && class == INVALID_TOKEN
                && let fresh @ Some(_) = slot.replace(refused).await.map_err(Failure::Protocol)?
            {
                return open(fresh).await;
            }
            opened
        });
        (peer, link.connection.insert(Arc::new(connection)).clone())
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
            Failure::Remote { class, message } if class == "StandbyException" => {
                Error::Unreachable { peer, cause: message }
            }
            Failure::Remote { class, message } if class == INVALID_TOKEN && self.slot.is_some() => {
                Error::Protocol { peer, cause: lapsed_token(&message) }
            }
            Failure::Remote { class, message } => Error::Remote { class, message },
            Failure::NoCredential => {
                let cause = self.slot.as_ref().map(|slot| slot.how_to_get_one());
                Error::Protocol { peer, cause: cause.unwrap_or_else(|| "it accepts only Kerberos".into()) }
            }
            Failure::Network(cause) => Error::Unreachable { peer, cause },
            Failure::Protocol(cause) => Error::Protocol { peer, cause },
        }
    }
}
