//! The rows of `--tables`: rewriting an Iceberg table on the local disk, beside Iceberg's own `rewrite_table_path`.

use std::fs;
use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use integration_tests::{Outcome, Tool, paths, process, tables};

use super::meters;
use super::report::verdict;

const FILES_PER_MANIFEST: u64 = 100;
const TIME_LIMIT: Duration = Duration::from_hours(1);

struct Timed {
    seconds: f64,
    peak_mib: u64,
    copied: u64,
}

fn succeeded(outcome: Outcome) -> Result<Outcome> {
    ensure!(outcome.exit == 0, "{outcome}");
    Ok(outcome)
}

fn copy(flags: &[&str], source: &str, target: &str) -> Result<Timed> {
    meters::settle()?;
    let (tool, started) = (Tool::local().time_limit(TIME_LIMIT).args(["--tables", "-update"]), Instant::now());
    let (mut running, mut peak_kib) = (tool.args(flags).spawn([source, target]), 0);
    while !running.has_ended() {
        peak_kib = process::peak_resident_kib(running.pid()).unwrap_or(peak_kib);
        sleep(Duration::from_millis(10));
    }
    let seconds = started.elapsed().as_secs_f64();
    let copied = succeeded(running.wait())?.counters().get("Files Copied").copied().unwrap_or(0);
    Ok(Timed { seconds, peak_mib: peak_kib / 1024, copied })
}

/// Only a table of at most 100,000 files is given to Spark too.
pub fn rewrite(files: u64) -> Result<String> {
    let (directory, manifests) = (tempfile::tempdir_in(paths::target())?, files / FILES_PER_MANIFEST);
    let [source, target, staged] = ["source", "target", "staged"].map(|name| directory.path().join(name));
    let uri = |path: &Path| format!("file:{}", path.display());
    succeeded(
        tables::writer()?.arg("wide").arg(&source).run([manifests, FILES_PER_MANIFEST].map(|it| it.to_string())),
    )?;

    let whole = copy(&[], &uri(&source), &uri(&target))?;
    fs::remove_dir_all(target.join("db/wide/metadata"))?;
    let rewrite = copy(&["-skipcrccheck"], &uri(&source), &uri(&target))?;
    ensure!(rewrite.copied == manifests + 3, "{} files were rewritten", rewrite.copied);
    let again = copy(&["-skipcrccheck"], &uri(&source), &uri(&target))?;
    copy(&["--check"], &uri(&source), &uri(&target))?;
    let peak_mib = whole.peak_mib.max(rewrite.peak_mib).max(again.peak_mib);
    let mut text = format!(
        "- table: {files} files in {manifests} manifests are copied in {:.1} s. With the data in place the rewrite takes {:.2} s, \
         and a run with nothing to do {:.2} s. The peak is {peak_mib} MiB resident (limit 256: {}).\n",
        whole.seconds,
        rewrite.seconds,
        again.seconds,
        verdict(peak_mib < 256)
    );
    if files <= 100_000 {
        let output = succeeded(tables::spark()?.run(["rewrite", &uri(&source), "db.wide", &uri(&staged)]))?.stdout;
        let seconds: f64 = output.trim().strip_prefix("seconds ").context("Spark has printed no time")?.parse()?;
        let factor = seconds / rewrite.seconds;
        let verdict = verdict(factor >= 5.0);
        text += &format!(
            "- table: rewrite_table_path takes {seconds:.1} s without Spark's start, {factor:.1} times as long (target 5: {verdict}).\n"
        );
    }
    Ok(text)
}
