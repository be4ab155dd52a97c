//! No real worker silently loses an entry, so a fake one has to show that the job would notice.

use std::fs;
use std::sync::Arc;

use engine::job::{Fleet, FleetEvent, Job};
use engine::model::{Existing, JobResult, Options, Request};
use engine::model::{FromWorker, Report, Task, ToWorker};
use engine::plan::spec_for;
use store::{LocalFiles, Stores};
use tokio::sync::mpsc;

#[tokio::test]
async fn an_entry_that_no_worker_accounts_for_fails_the_job_before_it_deletes() {
    let root = tempfile::tempdir().unwrap();
    let [source, target, scratch] = ["s", "t", "scratch"].map(|name| root.path().join(name));
    [&source, &target, &scratch].into_iter().for_each(|folder| fs::create_dir(folder).unwrap());
    // More splits than the job's own worker takes at once.
    (0..1500).for_each(|index| fs::write(source.join(index.to_string()), "").unwrap());
    fs::write(target.join("extra"), "").unwrap();
    let options = Options { existing: Existing::Update, delete: true, ..Options::default() };
    let request = Request::new(source.to_str().unwrap(), target.to_str().unwrap(), options);
    let stores: Arc<dyn Stores> = Arc::new(LocalFiles);
    let spec = spec_for(&request, &Default::default(), &stores, &scratch).await.unwrap();

    let ((events, fleet), (link, mut orders)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
    events.send(FleetEvent::Joined { id: 1, host: String::new(), link }).ok();
    tokio::spawn(async move {
        while let Some(order) = orders.recv().await {
            if let ToWorker::Assign { id, task: Task::Split { items, .. }, .. } = order {
                let report = Report { entries: items.len() as u64 - 1, ..Report::default() };
                events.send(FleetEvent::Said(1, FromWorker::Finished { id, report: report.into() })).ok();
            }
        }
    });
    let result =
        Job { fleet: Some(Fleet::on_one_host(fleet)), ..Job::new(spec, stores, scratch) }.run().await.unwrap().result;
    assert!(
        matches!(&result, JobResult::Failed(error) if error.message.contains("entries are accounted for")),
        "{result:?}"
    );
    assert!(target.join("extra").exists());
}

#[tokio::test]
async fn a_job_fails_if_its_own_worker_panics() {
    let root = tempfile::tempdir().unwrap();
    let [source, target, scratch] = ["s", "t", "scratch"].map(|name| root.path().join(name));
    [&source, &scratch].into_iter().for_each(|folder| fs::create_dir(folder).unwrap());
    fs::write(source.join("f"), "").unwrap();
    let request = Request::new(source.to_str().unwrap(), target.to_str().unwrap(), Options::default());
    let stores: Arc<dyn Stores> = Arc::new(LocalFiles);
    let mut spec = spec_for(&request, &Default::default(), &stores, &scratch).await.unwrap();
    // No semaphore has so many permits.
    spec.copy.tuning.streams_per_worker = usize::MAX;
    let result = Job::new(spec, stores, scratch).run().await.unwrap().result;
    assert!(matches!(&result, JobResult::Failed(error) if error.message.contains("has ended")), "{result:?}");
}
