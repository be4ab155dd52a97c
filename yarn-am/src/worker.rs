//! A worker container: the engine's worker, at the end of a socket to the master.

use std::io;

use engine::model::{ToWorker, WorkerId};
use hadoop_rpc::{Credentials, Login};
use tokio::sync::{mpsc, oneshot};

use crate::container_config::variable;
use crate::ports::JOB_PORTS_KEY;
use crate::wire::{self, FromMaster, Hello, Inbox};
use crate::{BoxError, Handoff, Host};

pub const CANNOT_REACH_MASTER: &str = "cannot reach the master";

pub async fn run_worker(process: Host) -> Result<(), BoxError> {
    let (handoff, container) = Handoff::receive()?;
    let (login, config) = (handoff.login(), handoff.config);
    (process.start_logging)(&config.conf);
    let (id, address) = (container.number as WorkerId, config.master.ok_or("the configuration names no master")?);
    let hello = Hello::Worker { id, attempt: container.attempt.number as u32, host: variable("NM_HOST")? };
    let connected = wire::connect(&address, &config.key, hello).await;
    let (inbox, mut outbox) = connected.map_err(|error| {
        format!(
            "{CANNOT_REACH_MASTER} at {address}: {error}; set {JOB_PORTS_KEY} to ports that the firewall lets through"
        )
    })?;
    tracing::info!("worker {id} has reached the master at {address}");

    let ((link, orders), (tell, mut told)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
    let ((report_end, mut end), supplied) = (oneshot::channel(), login.clone());
    // `link` closes only after the report, so the worker finds the report when its orders end.
    tokio::spawn(async move { report_end.send(receive_orders(inbox, &link, &supplied).await) });
    tokio::spawn(async move {
        while let Some(message) = told.recv().await
            && outbox.send(&message).await.is_ok()
        {}
    });
    let open_stores = |job_id: &str| (process.open_stores)(&config.conf, login, job_id);
    let done = engine::worker::serve(id, open_stores, orders, move |message| drop(tell.send(message)), None).await?;
    tracing::info!("worker {id} handled {} files and {} bytes", done.files, done.bytes);
    match end.try_recv() {
        Ok(Err(error)) => Err(format!("cannot read a message from the master at {address}: {error}").into()),
        _ => Ok(()),
    }
}

/// Runs until the connection ends, which is how a master dismisses a worker. Only an unreadable message is an error.
async fn receive_orders(mut inbox: Inbox, orders: &mpsc::UnboundedSender<ToWorker>, login: &Login) -> io::Result<()> {
    loop {
        match inbox.receive().await {
            Ok(FromMaster::Order(order)) => drop(orders.send(order)),
            Ok(FromMaster::Tokens(bytes)) => login.supply(&Credentials::decode(&bytes)?),
            Err(error) if error.kind() == io::ErrorKind::InvalidData => return Err(error),
            Err(error) => {
                tracing::info!("the connection to the master has ended: {error}");
                return Ok(());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How a worker's orders end if its master sends these messages and hangs up.
    async fn end_after(messages: &[&str]) -> io::Result<()> {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let master = async {
            let (_, _inbox, mut outbox) = wire::accept(listener.accept().await.unwrap().0, &[1; 32]).await.unwrap();
            for message in messages {
                outbox.send(message).await.unwrap();
            }
        };
        let worker = async {
            let (inbox, _outbox) = wire::connect(&address, &[1; 32], Hello::Watcher).await.unwrap();
            receive_orders(inbox, &mpsc::unbounded_channel().0, &"me".into()).await
        };
        tokio::join!(master, worker).1
    }

    #[tokio::test]
    async fn an_unreadable_order_is_an_error_and_a_closed_connection_is_not() {
        assert!(end_after(&[]).await.is_ok());
        assert!(end_after(&["no order"]).await.unwrap_err().to_string().contains("no order"));
    }
}
