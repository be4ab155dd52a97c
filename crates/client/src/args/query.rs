//! `--jobs`, `--status` and `--catch-up`, which ask about other jobs.

use super::flags::{Kind, recognize};
use super::{Command, UsageError, scan, unfinished};

#[derive(Debug, PartialEq)]
pub struct HistoryCommand {
    /// `None` for `--jobs`.
    pub job_id: Option<String>,
    /// The configuration keys that flags stand for, with their values.
    pub settings: Vec<(String, String)>,
}

/// `None` if the line has none of these flags.
pub(super) fn parse(args: &[String]) -> Result<Option<Command>, UsageError> {
    let mut named = args.iter().take_while(|arg| *arg != "--").filter_map(|arg| recognize(arg));
    let Some(own) = named.find(|named| named.flag.kind == Kind::Query).map(|named| named.flag) else {
        return Ok(None);
    };
    let (line, flag) = (scan::scan(args)?, own.spelling());
    let companions: &[&str] = match own.name {
        "status" => &["json", "report"],
        "catch-up" => &["state", "quiet"],
        _ => &["json"],
    };
    let fits = |name: &str| [own.name, "local"].contains(&name) || companions.contains(&name);
    let other = line.flags.iter().find(|(flag, _)| !fits(flag.name)).map(|(flag, _)| flag.spelling());
    if let Some(other) = other.or(line.paths.first().map(|_| "a path".into())) {
        return Err(UsageError::new(format!("{other} cannot be given with {flag}")));
    }
    if own.name == "catch-up" {
        return Ok(Some(Command::CatchUp { settings: line.settings() }));
    }
    let job_id = (own.name == "status").then(|| unfinished::job_id(&flag, line.value("status"))).transpose()?;
    Ok(Some(Command::History(HistoryCommand { job_id, settings: line.settings() })))
}
