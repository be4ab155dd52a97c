//! Jobs with several containers, and ways to look at their files and containers.

use integration_tests::content::pattern;
use integration_tests::webhdfs::{Kind, Status};
use integration_tests::yarn::{self, Container};
use integration_tests::{MIB, NOTHING, Outcome, Sandbox, Tool, cluster::Hdfs, staging, wait_for};

/// On YARN, with a container for every few MiB, and one replica to spare the disk.
pub fn spreading(tool: Tool, sandbox: &Sandbox) -> Tool {
    tool.within(sandbox)
        .arg("-Drdistcp.container.work.bytes=4m")
        .arg("-Drdistcp.worker.streams=1")
        .arg("-Ddfs.replication=1")
}

/// Writes files of 9 MiB into `a/s`, which count as large and so are spread over containers.
pub fn write_large_files(sandbox: &Sandbox, count: usize) {
    for index in 0..count {
        sandbox.write_with(
            &format!("a/s/d{}/f{index}", index % 2),
            pattern(9 * MIB + index, index),
            &["blocksize=1048576"],
        );
    }
}

#[track_caller]
pub fn assert_copied(sandbox: &Sandbox) {
    assert_eq!(sandbox.tree("b/t"), sandbox.tree("a/s"));
}

/// The paths of temporary files at or below a directory.
pub fn temporary_files(sandbox: &Sandbox, directory: &str) -> Vec<String> {
    let below = |status: Status| match format!("{directory}/{}", status.name) {
        path if status.name.starts_with(".distcp.tmp.") => vec![path],
        path if status.kind == Kind::Directory => temporary_files(sandbox, &path),
        _ => vec![],
    };
    // A running job may have moved the directory since its parent was listed.
    let (hdfs, path) = sandbox.locate(directory);
    let entries = hdfs.list(&path).or_else(|error| if sandbox.exists(directory) { Err(error) } else { Ok(Vec::new()) });
    entries.unwrap().into_iter().flat_map(below).collect()
}

/// The job must have ended.
pub fn workers_that_copied(application: &str) -> Vec<Container> {
    let has_copied = |container: &Container| {
        let log = wait_for("a worker's last words", || {
            Some(container.log("stderr")).filter(|log| log.contains("handled") || container.pid().is_none())
        });
        log.contains("handled") && !log.contains(" and 0 bytes")
    };
    yarn::containers(application).into_iter().filter(|container| !container.is_master()).filter(has_copied).collect()
}

/// A container that is in the middle of a file.
pub fn writing_container(sandbox: &Sandbox, application: &str, is_master: bool) -> Container {
    let writes = |container: &Container, temporary: &[String]| {
        let number: u64 = container.id.rsplit('_').next().unwrap().parse().unwrap();
        let maker = format!("_1_{}.", if is_master { 0 } else { number });
        container.is_master() == is_master && temporary.iter().any(|path| path.contains(&maker))
    };
    wait_for("a container that writes", || {
        let temporary = temporary_files(sandbox, "b");
        yarn::containers(application).into_iter().find(|container| writes(container, &temporary))
    })
}

pub fn has_staging(application: &str) -> bool {
    staging::job_directory(application).is_some()
}

/// Whether a saved piece of the journal, which lies in the directory of the job's owner, has this text.
pub fn journal_has(application: &str, text: &str) -> bool {
    let below = |path: String| {
        let entries = Hdfs::A.list(&path).unwrap_or_default();
        entries.into_iter().map(move |entry| format!("{path}/{}", entry.name))
    };
    let owners =
        staging::job_directory(application).into_iter().flat_map(below).filter(|path| path.contains("/owner."));
    let mut pieces = owners.flat_map(below).filter_map(|path| Hdfs::A.read(&path).ok());
    pieces.any(|piece| String::from_utf8_lossy(&piece).contains(text))
}

/// A job that has ended early leaves only what it says it has kept, and nothing once it is discarded.
#[track_caller]
pub fn assert_only_kept_parts_are_left(sandbox: &Sandbox, outcome: &Outcome) {
    let (left, id) = (temporary_files(sandbox, "b"), outcome.job_id());
    assert!(left.iter().all(|path| path.contains("_kept.")), "{left:?} after {outcome}");
    assert_eq!(outcome.output().contains(&format!("--discard {id}")), !left.is_empty(), "{left:?} after {outcome}");
    Tool::standalone().run(["--discard", &id]).success();
    assert_eq!(temporary_files(sandbox, "b"), NOTHING);
    assert!(!has_staging(&id));
}
