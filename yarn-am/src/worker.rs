//! A worker container: the engine's worker, at the end of a socket to the master.

use engine::work::WorkerId;
use engine::worker::Worker;
use tokio::sync::mpsc;

use crate::wire::{self, Hello, Welcome};
use crate::{Failure, Handoff, OpenStores};

pub async fn run_worker(open_stores: OpenStores) -> Result<(), Failure> {
    let (handoff, container) = Handoff::receive()?;
    let (login, briefing) = (handoff.login(), handoff.briefing);
    let (id, address) = (container.number as WorkerId, briefing.master.ok_or("the briefing names no master")?);
    let hello = Hello::Worker { id, attempt: container.attempt.number as u32 };
    let connected = wire::connect(&address, &briefing.key, hello).await;
    let (mut inbox, mut outbox) =
        connected.map_err(|error| format!("cannot reach the master at {address}: {error}"))?;
    let Welcome { spec, attempt } = inbox.receive().await?;
    let stores = open_stores(&briefing.conf, login, &attempt.job_id);
    let worker = Worker::new(spec, attempt, id, stores)?;

    let ((link, orders), (tell, mut told)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
    tokio::spawn(async move {
        while let Ok(order) = inbox.receive().await {
            link.send(order).ok();
        }
    });
    tokio::spawn(async move {
        while let Some(message) = told.recv().await
            && outbox.send(&message).await.is_ok()
        {}
    });
    let done = worker.serve(orders, |message| drop(tell.send(message))).await;
    eprintln!("worker {id} handled {} files and {} bytes", done.files, done.bytes);
    Ok(())
}
