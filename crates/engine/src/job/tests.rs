//! Whole jobs on local files.

use std::fs;
use std::path::Path;

use async_trait::async_trait;
use hadoop_conf::Configuration;
use store::{LocalStore, Location, Page, Store, Umask, Uri};

use super::subtree::Subtree;
use super::*;
use crate::model::{Existing, Finder, Options, Request};
use crate::plan::spec_for;

struct LocalFiles;

impl Stores for LocalFiles {
    fn get(&self, _: &Uri) -> store::Result<Arc<dyn Store>> {
        Ok(Arc::new(LocalStore::new(Umask::from_conf(&Default::default())?)))
    }
}

/// An `-update` from `s` to `t`, after making these files in `s`.
async fn job_in(root: &Path, files: &[&str], conf: &Configuration) -> Job<'static> {
    let [source, target, scratch] = ["s", "t", "scratch"].map(|name| root.join(name));
    fs::create_dir(&scratch).unwrap();
    for file in files.iter().map(|file| source.join(file)) {
        fs::create_dir_all(file.parent().unwrap()).and_then(|()| fs::write(file, "x")).unwrap();
    }
    let options = Options { existing: Existing::Update, ..Options::default() };
    let request = Request::new(source.to_str().unwrap(), target.to_str().unwrap(), options);
    let stores: Arc<dyn Stores> = Arc::new(LocalFiles);
    Job::new(spec_for(&request, conf, &stores, &scratch).await.unwrap(), stores, scratch)
}

#[tokio::test]
async fn catch_up_says_why_the_mirror_has_stopped() {
    let (root, mut conf) = (tempfile::tempdir().unwrap(), Configuration::default());
    let state = Uri::local(root.path().join("state").to_str().unwrap());
    conf.set("rdistcp.mirror", "true");
    conf.set("rdistcp.state", &state.path);
    let mirror = job_in(root.path(), &["f"], &conf).await;
    let mut progress = mirror.progress.subscribe();
    let ask = async {
        progress.wait_for(|it| it.mirror.as_ref().is_some_and(|mirror| mirror.whole_until.is_some())).await.unwrap();
        fs::remove_dir_all(root.path().join("s")).unwrap();
        catch_up(&LocalFiles, &state).await
    };
    let (_, answer) = tokio::join!(biased; Box::pin(mirror.run()), Box::pin(ask));
    let error = answer.unwrap_err().message;
    assert!(error.ends_with("/s is gone"), "{error}");
}

/// Claims each directory that has a file named `table`, and fails to copy it.
struct FailingPlanner;

#[async_trait]
impl Finder for FailingPlanner {
    async fn claims(&self, _: &Location, first_page: &Page) -> store::Result<bool> {
        Ok(first_page.entries.iter().any(|(name, _)| name == "table"))
    }

    fn suspected_above<'k>(&self, _: &'k str) -> Option<&'k str> {
        None
    }

    fn remark(&self, _: &Uri, _: &str) -> Option<String> {
        None
    }
}

#[async_trait]
impl Planner for FailingPlanner {
    async fn copy(&self, _: &Subtree) -> Result<(), JobError> {
        Err(JobError::failed("it is damaged"))
    }

    fn check_found(&self, _: &JobSpec, _: &[Uri]) -> Result<(), JobError> {
        Ok(())
    }
}

#[tokio::test]
async fn a_table_inside_a_failed_one_is_named() {
    let root = tempfile::tempdir().unwrap();
    let mut job = job_in(root.path(), &["outer/table", "outer/d/inner/table"], &Configuration::default()).await;
    job.spec.set_planner(true.into());
    let outcome = Box::pin(Job { planner: Some(&FailingPlanner), ..job }.run()).await.unwrap();
    assert_eq!(outcome.result, JobResult::Failed(JobError::failed("it is damaged")));
    let notices = outcome.progress.notices;
    assert!(notices.iter().any(|notice| notice.contains("/outer/d/inner is left out too")), "{notices:?}");
}
