use super::*;
use crate::model::{Conversion, Item, Options, OutputCodec};
use crate::target::test_bucket::TestBucket;

#[tokio::test]
async fn a_converted_file_that_replaces_another_removes_its_sidecar() {
    let bucket = TestBucket::default();
    bucket.put("/s/f", "new", None);
    bucket.put_with_sidecar("/t/f", "old").await;
    let spec = CopySpec {
        keeps_attributes: true,
        conversion: Some(Conversion { codec: OutputCodec::Plain, is_grouped: false, appends: false }),
        ..CopySpec::for_test(Options::default(), bucket.at("/t").uri)
    };
    let welcome = Welcome { spec, attempt: Attempt { job_id: "job_1".into(), number: 1 }, has_other_hosts: false };
    let worker = Worker::new(welcome, bucket.stores(), MasterLink::new(0, drop)).unwrap();
    let items = vec![Item::new("/f".into(), bucket.at("/s/f").uri, 3, false)];

    let report = worker.run(Task::Split { items, more: Vec::new() }, false, None).await;
    assert_eq!((report.failure, report.entries), (None, 1));
    assert_eq!((bucket.text("/t/f"), bucket.sidecars_in("/t")), ("new".into(), 0));
}
