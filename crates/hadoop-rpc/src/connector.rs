//! Opens an authenticated connection to one server.

use std::sync::Arc;
use std::time::Duration;

use socket2::SockRef;
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::channel::Channel;
use crate::error::Failure;
use crate::{Identity, Service, TokenSlot, handshake};

pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);

pub struct Connector {
    pub service: Service,
    pub address: String,
    pub client_id: [u8; 16],
    pub identity: Identity,
    pub slot: Option<Arc<TokenSlot>>,
}

impl Connector {
    /// If the server refuses the slot's token, it is tried once more with a new one.
    pub async fn connect(mut self) -> Result<Channel, Failure> {
        let Some(slot) = self.slot.take() else { return self.open().await };
        self.identity.token = slot.get().await.map_err(Failure::Protocol)?;
        let opened = self.open().await;
        if let (Err(Failure::Remote(thrown)), Some(refused)) = (&opened, &self.identity.token)
            && thrown.is_invalid_token()
            && let fresh @ Some(_) = slot.replace(refused).await.map_err(Failure::Protocol)?
        {
            self.identity.token = fresh;
            return self.open().await;
        }
        opened
    }

    async fn open(&self) -> Result<Channel, Failure> {
        let Service { protocol, security, delivery_limit, .. } = &self.service;
        let opening = async {
            let stream = TcpStream::connect(&self.address).await?;
            stream.set_nodelay(true)?;
            SockRef::from(&stream).set_tcp_user_timeout(Some(*delivery_limit))?;
            handshake::open(stream, protocol, security, &self.identity, &self.client_id).await
        };
        let opened = timeout(CONNECT_TIMEOUT, opening).await;
        opened.unwrap_or_else(|_| Err(Failure::Network("connecting timed out".into())))
    }
}
