//! A worker container: the engine's worker, at the end of a socket to the master.

use engine::model::WorkerId;
use hadoop_rpc::Credentials;
use tokio::sync::mpsc;

use crate::container_config::variable;
use crate::ports::JOB_PORTS_KEY;
use crate::wire::{self, FromMaster, Hello};
use crate::{BoxError, Handoff, Host};

pub const CANNOT_REACH_MASTER: &str = "cannot reach the master";

pub async fn run_worker(process: Host) -> Result<(), BoxError> {
    let (handoff, container) = Handoff::receive()?;
    let (login, config) = (handoff.login(), handoff.config);
    (process.start_logging)(&config.conf);
    let (id, address) = (container.number as WorkerId, config.master.ok_or("the configuration names no master")?);
    let hello = Hello::Worker { id, attempt: container.attempt.number as u32, host: variable("NM_HOST")? };
    let connected = wire::connect(&address, &config.key, hello).await;
    let (mut inbox, mut outbox) = connected.map_err(|error| {
        format!(
            "{CANNOT_REACH_MASTER} at {address}: {error}; set {JOB_PORTS_KEY} to ports that the firewall lets through"
        )
    })?;
    tracing::info!("worker {id} has reached the master at {address}");

    let ((link, orders), (tell, mut told)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
    let supplied = login.clone();
    tokio::spawn(async move {
        loop {
            match inbox.receive().await {
                Ok(FromMaster::Order(order)) => drop(link.send(order)),
                Ok(FromMaster::Tokens(bytes)) => Credentials::decode(&bytes).iter().for_each(|it| supplied.supply(it)),
                Err(error) => return tracing::info!("the connection to the master at {address} has ended: {error}"),
            }
        }
    });
    tokio::spawn(async move {
        while let Some(message) = told.recv().await
            && outbox.send(&message).await.is_ok()
        {}
    });
    let open_stores = |job_id: &str| (process.open_stores)(&config.conf, login, job_id);
    let done = engine::worker::serve(id, open_stores, orders, move |message| drop(tell.send(message)), None).await?;
    tracing::info!("worker {id} handled {} files and {} bytes", done.files, done.bytes);
    Ok(())
}
