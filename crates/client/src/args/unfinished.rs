//! `--resume` and `--discard`, which take the rest of their command from the job that they name.

use super::flags::{Kind, recognize};
use super::secrets::{name_only, secret_flag};
use super::{UnfinishedCommand, UsageError};

/// `None` if the line has neither flag.
pub(super) fn parse(args: &[String]) -> Result<Option<UnfinishedCommand>, UsageError> {
    let names_job = |arg: &String| recognize(arg).is_some_and(|named| named.flag.kind == Kind::Unfinished);
    let Some(place) = args.iter().take_while(|arg| *arg != "--").position(names_job) else { return Ok(None) };
    let (mut rest, named) = (args.to_vec(), recognize(&args[place]).expect("it names a job"));
    let flag = named.flag.spelling();
    rest.remove(place);
    let id = named.attached.map(str::to_owned).or_else(|| (place < rest.len()).then(|| rest.remove(place)));
    let job_id = job_id(&flag, id.as_deref())?;
    let mut others = &rest[..];
    while let [token, ..] = others {
        others = match secret_flag(others) {
            Some((_, len)) => &others[len..],
            None if is_allowed_switch(token) => &others[1..],
            None => {
                let other = if token.starts_with('-') { name_only(token) } else { "a path".into() };
                return Err(UsageError::new(format!(
                    "{flag} takes the job's own flags and paths, so {other} cannot be given"
                )));
            }
        };
    }
    Ok(Some(UnfinishedCommand { job_id, discards: named.flag.name == "discard", more_args: rest }))
}

/// The only flags without a secret that may go with `--resume` or `--discard`.
fn is_allowed_switch(token: &str) -> bool {
    ["--local", "--json", "--verbose", "--quiet"].contains(&token)
}

impl UnfinishedCommand {
    pub fn has_secrets(&self) -> bool {
        !self.more_args.iter().all(|arg| is_allowed_switch(arg))
    }

    /// The job's saved arguments, behind the added ones that they lack.
    pub fn args_with(&self, saved: &[String]) -> Vec<String> {
        let added = self.more_args.iter().filter(|arg| !(is_allowed_switch(arg) && saved.contains(arg)));
        added.chain(saved).cloned().collect()
    }
}

/// Also accepts an application's id. The characters are restricted, since the id becomes part of a path.
pub(super) fn job_id(flag: &str, text: Option<&str>) -> Result<String, UsageError> {
    let stem = text.map(str::trim).and_then(|id| id.strip_prefix("job_").or(id.strip_prefix("application_")));
    let stem = stem.filter(|stem| stem.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'));
    let wrong = || UsageError::new(format!("{flag} needs the id of a job, such as job_1700000000000_0001"));
    stem.map(|stem| format!("job_{stem}")).ok_or_else(wrong)
}
