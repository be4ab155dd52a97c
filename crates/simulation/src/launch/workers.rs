//! A master's workers, and the connections to them.

use std::sync::Arc;

use engine::job::FleetEvent;
use engine::model::{Progress, WorkerId};
use engine::worker::serve;
use store::Stores;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::watch;
use tokio::task::spawn_local;
use tokio::time::{Instant, sleep, sleep_until};

use crate::case::{LEASE, Role, Tuning};
use crate::process::{Process, host_name};

/// Each container that the cluster has room for is replaced once if it is killed, and as often as a bad host needs.
pub fn run_workers(master: &Process, events: &UnboundedSender<FleetEvent>, progress: &watch::Sender<Progress>) {
    let Tuning { workers, hosts, .. } = master.world.case.tuning;
    for slot in 0..workers {
        let (master, events, mut progress) = (master.clone(), events.clone(), progress.subscribe());
        spawn_local(async move {
            for turn in 0.. {
                let id = (slot + 1 + 100 * turn) as WorkerId;
                master.pause(("container", id)).await;
                let barred = progress.borrow().barred_hosts.clone();
                let host =
                    (0..hosts).map(|step| (slot + step) % hosts).find(|&host| !barred.contains(&host_name(host)));
                let is_replaced = run_worker(&master, id, host, &events).await && turn == 0;
                let is_needed = |progress: &Progress| progress.wanted_workers > 0 && !progress.barred_hosts.is_empty();
                if !is_replaced && progress.wait_for(is_needed).await.is_err() {
                    break;
                }
            }
        });
    }
}

/// Returns whether the worker was killed.
async fn run_worker(master: &Process, id: WorkerId, host: Option<usize>, events: &UnboundedSender<FleetEvent>) -> bool {
    let worker = Process::start(&master.world, Role::Worker, host, master.handle.invocation);
    let ((link, sent_orders), (orders, arrived_orders)) = (unbounded_channel(), unbounded_channel());
    let (outbox, sent_messages) = unbounded_channel();
    events.send(FleetEvent::Joined { id, host: worker.handle.host_name(), link }).ok();
    spawn_local(carry(sent_orders, master.clone(), worker.clone(), move |order| drop(orders.send(order))));
    let inbox = events.clone();
    spawn_local(carry(sent_messages, worker.clone(), master.clone(), move |message| {
        drop(inbox.send(FleetEvent::Said(id, message)))
    }));

    let stores: Arc<dyn Stores> = Arc::new(worker.clone());
    let work = serve(id, |_| stores, arrived_orders, move |message| drop(outbox.send(message)), None);
    // The cluster stops the containers of a master that has ended, but not at once.
    let stop = async {
        master.handle.ended.cancelled().await;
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
    if !worker.handle.cut_off.is_cancelled() {
        master.pause(("exit", id)).await;
        events.send(FleetEvent::Lost { id, is_dead: true, cause: "it has exited".into() }).ok();
    }
    was_killed
}

/// Delivers messages late but in order. A connection that is cut stays silent, and does not close.
async fn carry<T>(mut sent: UnboundedReceiver<T>, from: Process, to: Process, deliver: impl Fn(T)) {
    let is_cut = || {
        from.handle.cut_off.is_cancelled() && from.handle.role == Role::Worker
            || to.handle.cut_off.is_cancelled() && to.handle.role == Role::Worker
    };
    let mut count = 0;
    while let Some(Some(first)) = from.handle.ended.run_until_cancelled(sent.recv()).await {
        count += 1;
        let arrival = Instant::now() + from.world.state().injector.delay((from.handle.id, to.handle.id, count));
        let batch: Vec<_> = [first].into_iter().chain(std::iter::from_fn(|| sent.try_recv().ok())).collect();
        sleep_until(arrival).await;
        batch.into_iter().filter(|_| !is_cut()).for_each(&deliver);
    }
    if is_cut() {
        to.handle.ended.cancelled().await;
    }
}
