//! Whole jobs on local files.

use std::fs;
use std::path::Path;

use async_trait::async_trait;
use hadoop_conf::Configuration;
use store::{LocalFiles, Location, Page, Uri};

use super::subtree::{Subtree, Verdict};
use super::*;
use crate::model::{Existing, FileResult, Finder, Options, Request};
use crate::plan::spec_for;
use crate::state::Journal;

fn fill(directory: &Path, files: &[&str], content: &str) {
    for file in files.iter().map(|file| directory.join(file)) {
        fs::create_dir_all(file.parent().unwrap()).and_then(|()| fs::write(file, content)).unwrap();
    }
}

/// An `-update` from `s` to `t`, after making these files in `s`.
async fn job_in(root: &Path, files: &[&str], conf: &Configuration) -> Job<'static> {
    fill(&root.join("s"), files, "x");
    job_with(root, Options { existing: Existing::Update, ..Options::default() }, conf).await
}

async fn job_with(root: &Path, options: Options, conf: &Configuration) -> Job<'static> {
    let [source, target] = ["s", "t"].map(|name| root.join(name));
    let scratch = tempfile::tempdir_in(root).unwrap().keep();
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

/// Runs an `-update`, and returns what it has changed or would change among the files.
async fn changes(root: &Path, delete: bool, conf: &Configuration) -> Vec<String> {
    let mut job = job_with(root, Options { existing: Existing::Update, delete, ..Options::default() }, conf).await;
    job.spec.copy.keeps_records = true;
    let journal = Journal::within(&job.scratch);
    assert_eq!(Box::pin(job.run()).await.unwrap().result, JobResult::Succeeded);
    let records = journal.records().unwrap().map(Result::unwrap);
    let changes = records.filter(|it| !it.is_directory && it.result != FileResult::Skipped);
    let mut changes = Vec::from_iter(changes.map(|it| format!("{} {:?}", it.key, it.reason)));
    changes.sort();
    changes
}

async fn assert_foretold(root: &Path, delete: bool, conf: &Configuration, expected: &[&str]) {
    let mut dry_run = conf.clone();
    dry_run.set("rdistcp.dry.run", "true");
    assert_eq!(changes(root, delete, &dry_run).await, expected, "the dry run");
    assert_eq!(changes(root, delete, conf).await, expected, "the job");
}

#[tokio::test]
async fn a_dry_run_shows_the_markers_that_the_job_removes() {
    let (root, conf) = (tempfile::tempdir().unwrap(), Configuration::default());
    let (root, source, target) = (root.path(), root.path().join("s"), root.path().join("t"));
    fill(&source, &["_SUCCESS", "d/_SUCCESS", "d/a", "same/_SUCCESS", "same/a", "unmarked/a"], "x");
    changes(root, false, &conf).await;
    assert_foretold(root, false, &conf, &[]).await;

    let renewed = ["/_SUCCESS Missing", "/d/_SUCCESS Missing"];
    fill(&source, &["d/b"], "x");
    assert_foretold(root, false, &conf, &[renewed[0], renewed[1], "/d/b Missing"]).await;
    fs::remove_file(source.join("d/b")).unwrap();
    assert_foretold(root, true, &conf, &[renewed[0], renewed[1], "/d/b Extra"]).await;
    fs::remove_file(target.join("d/_SUCCESS")).unwrap();
    assert_foretold(root, false, &conf, &renewed).await;
    fill(&target, &["unmarked/_SUCCESS", "unmarked/a"], "old");
    assert_foretold(root, false, &conf, &[renewed[0], "/unmarked/_SUCCESS Extra", "/unmarked/a Length"]).await;
}

#[tokio::test]
async fn a_dry_run_shows_the_markers_at_both_ends_of_a_rename() {
    let (root, mut conf) = (tempfile::tempdir().unwrap(), Configuration::default());
    let (root, source) = (root.path(), root.path().join("s"));
    conf.set("rdistcp.state", root.join("state").to_str().unwrap());
    fill(&source, &["from/_SUCCESS", "from/a", "same/_SUCCESS", "to/_SUCCESS"], "x");
    changes(root, true, &conf).await;
    fs::rename(source.join("from/a"), source.join("to/a")).unwrap();
    assert_foretold(root, true, &conf, &["/from/_SUCCESS Missing", "/to/_SUCCESS Missing", "/to/a Renamed"]).await;
}

/// Claims each directory that has a file named `table`. It copies only that file, or fails.
struct TablePlanner {
    fails: bool,
}

#[async_trait]
impl Finder for TablePlanner {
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
impl Planner for TablePlanner {
    async fn copy(&self, subtree: &Subtree) -> Result<(), JobError> {
        if self.fails {
            return Err(JobError::failed("it is damaged"));
        }
        let is_named = |key: &str| key.ends_with("/table");
        let mut contents =
            subtree.list(|entry| if is_named(&entry.key) { Verdict::Needed } else { Verdict::Unreferenced }).await?;
        subtree.copy_needed(&mut contents).await?;
        subtree.copy_rest(contents).await.map(drop)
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
    let outcome = Box::pin(Job { planner: Some(&TablePlanner { fails: true }), ..job }.run()).await.unwrap();
    assert_eq!(outcome.result, JobResult::Failed(JobError::failed("it is damaged")));
    let notices = outcome.progress.notices;
    assert!(notices.iter().any(|notice| notice.contains("/outer/d/inner is left out too")), "{notices:?}");
}

#[tokio::test]
async fn a_check_does_not_count_an_unreferenced_file_as_equal() {
    let root = tempfile::tempdir().unwrap();
    for (is_check, copied_and_skipped) in [("false", (1, 2)), ("true", (0, 1))] {
        let mut conf = Configuration::default();
        conf.set("rdistcp.check", is_check);
        let mut job = job_in(root.path(), &["d/table", "d/old", "d/older"], &conf).await;
        job.spec.set_planner(true.into());
        let outcome = Box::pin(Job { planner: Some(&TablePlanner { fails: false }), ..job }.run()).await.unwrap();
        let counters = outcome.progress.counters;
        assert_eq!((outcome.result, counters.differences.total()), (JobResult::Succeeded, 0));
        assert_eq!((counters.copied.files, counters.skipped.files), copied_and_skipped);
    }
}
