//! `--retry-from`: the files that an earlier run has reported as done.

use std::fs::File;
use std::path::Path;

use serde::Deserialize;
use store::{Stores, Uri};

use super::Journal;
use super::report::VERSION;
use crate::model::files::download;
use crate::model::{Claim, Event, JobError, Mode, Reason, json_lines};

/// As much of either kind of line as a retry needs.
#[derive(Deserialize)]
struct AnyLine {
    version: u32,
    target: Option<String>,
    outcome: Option<String>,
    reason: Option<Reason>,
    #[serde(default)]
    bytes: u64,
    summary: Option<EarlierSummary>,
}

#[derive(Deserialize)]
struct EarlierSummary {
    mode: Option<Mode>,
    target: Option<String>,
    target_existed: Option<bool>,
}

/// Claims the files that a report has as copied, so that they are compared with their sources as those are now.
/// Returns whether the target existed before that run.
pub async fn load_report(
    stores: &dyn Stores,
    report: &Uri,
    target: &Uri,
    scratch: &Path,
) -> Result<Option<bool>, JobError> {
    let refuse = |cause: String| JobError::invalid(format!("cannot retry from {report}: {cause}"));
    let path = scratch.join("earlier-report");
    download(&stores.locate(report)?, 0, &mut File::create(&path)?).await.map_err(|error| refuse(error.message))?;
    let (mut done, mut summary) = (Journal::within(scratch).writer()?, None);
    for line in json_lines::read::<AnyLine>(File::open(&path)?) {
        let line = line.map_err(|error| refuse(format!("{error}; it must be a file that --report wrote")))?;
        if line.version > VERSION {
            return Err(refuse(format!("its format, version {}, is that of a later release", line.version)));
        }
        summary = line.summary.or(summary);
        if let (Some(outcome @ ("copied" | "skipped")), Some(copy)) = (line.outcome.as_deref(), line.target) {
            let copy = Uri::parse(&copy)?;
            let key = copy.path_below(target).ok_or_else(|| refuse(format!("it names {copy}, outside {target}")))?;
            if outcome == "copied" || matches!(line.reason, Some(Reason::DoneEarlier | Reason::Equal)) {
                done.add(&Event::Claimed(vec![Claim::new(key, line.bytes)]))?;
            }
        }
    }
    done.flush()?;
    match summary.ok_or_else(|| refuse("it has no summary line, so it is not a whole report".into()))? {
        EarlierSummary { mode: Some(Mode::DryRun), .. } => Err(refuse("it is that of a dry run".into())),
        EarlierSummary { target: Some(other), .. } if other != target.to_string() => {
            Err(refuse(format!("its target was {other}, not {target}")))
        }
        EarlierSummary { target_existed, .. } => Ok(target_existed),
    }
}
