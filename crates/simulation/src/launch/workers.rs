//! A master's workers, and the connections to them.

use std::sync::Arc;

use engine::job::FleetEvent;
use engine::model::WorkerId;
use engine::worker::serve;
use store::Stores;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::spawn_local;
use tokio::time::{Instant, sleep, sleep_until};

use crate::case::{LEASE, Role};
use crate::process::Process;

/// Each container that the cluster has room for is replaced once.
pub fn run_workers(master: &Process, events: &UnboundedSender<FleetEvent>) {
    for slot in 0..master.world.case.tuning.workers as WorkerId {
        let (master, events) = (master.clone(), events.clone());
        spawn_local(async move {
            for id in [slot + 1, slot + 101] {
                master.pause(("container", id)).await;
                if !run_worker(&master, id, &events).await {
                    break;
                }
            }
        });
    }
}

/// Returns whether the worker was lost.
async fn run_worker(master: &Process, id: WorkerId, events: &UnboundedSender<FleetEvent>) -> bool {
    let worker = Process::start(&master.world, Role::Worker, master.life.invocation);
    let ((link, sent_orders), (orders, arrived_orders)) = (unbounded_channel(), unbounded_channel());
    let (tell, said) = unbounded_channel();
    events.send(FleetEvent::Joined { id, link }).ok();
    spawn_local(carry(sent_orders, master.clone(), worker.clone(), move |order| drop(orders.send(order))));
    let hears = events.clone();
    spawn_local(carry(said, worker.clone(), master.clone(), move |message| {
        drop(hears.send(FleetEvent::Said(id, message)))
    }));

    let stores: Arc<dyn Stores> = Arc::new(worker.clone());
    let work = serve(id, |_| stores, arrived_orders, move |message| drop(tell.send(message)), None);
    // The cluster stops the containers of a master that has ended, but not at once.
    let stop = async {
        master.life.ended.cancelled().await;
        sleep(LEASE * 2).await;
    };
    let ran = worker.run(async {
        tokio::select! {
            biased;
            () = stop => {}
            _ = Box::pin(work) => {}
        }
    });
    let was_killed = ran.await.is_none();
    if was_killed {
        events.send(FleetEvent::Lost { id, is_dead: false, cause: "its connection broke".into() }).ok();
    }
    if !worker.life.cut_off.is_cancelled() {
        master.pause(("exit", id)).await;
        events.send(FleetEvent::Lost { id, is_dead: true, cause: "it has exited".into() }).ok();
    }
    was_killed
}

/// Delivers messages late but in order. A connection that is cut stays silent, and does not close.
async fn carry<T>(mut sent: UnboundedReceiver<T>, from: Process, to: Process, deliver: impl Fn(T)) {
    let is_cut = || {
        from.life.cut_off.is_cancelled() && from.life.role == Role::Worker
            || to.life.cut_off.is_cancelled() && to.life.role == Role::Worker
    };
    let mut count = 0;
    while let Some(Some(first)) = from.life.ended.run_until_cancelled(sent.recv()).await {
        count += 1;
        let arrival = Instant::now() + from.world.state().injector.delay((from.life.id, to.life.id, count));
        let batch: Vec<_> = [first].into_iter().chain(std::iter::from_fn(|| sent.try_recv().ok())).collect();
        sleep_until(arrival).await;
        batch.into_iter().filter(|_| !is_cut()).for_each(&deliver);
    }
    if is_cut() {
        to.life.ended.cancelled().await;
    }
}
