//! Where each source goes in the target. These are the rules of Apache DistCp and S3DistCp, which scripts rely on.

use store::{Status, Uri};

use crate::{Existing, Fault, JobError, Options, Root};

pub fn place(
    sources: Vec<(Uri, Status)>,
    target: &Uri,
    target_status: Option<&Status>,
    options: &Options,
) -> Result<Vec<Root>, JobError> {
    let is_single = sources.len() == 1;
    let target_is_directory = target_status.is_some_and(|status| status.is_directory);
    if target_status.is_some() && options.atomic {
        return Err(JobError::invalid(format!("the target {target} of an -atomic copy already exists")));
    }
    let needs_directory = sources.len() > 1 || sources.iter().any(|(_, status)| status.is_directory);
    if needs_directory && target_status.is_some() && !target_is_directory {
        let what = if is_single { format!("the directory {}", sources[0].0) } else { "several sources".into() };
        return Err(JobError::invalid(format!("cannot copy {what} to {target}, which is a file")));
    }
    let place = |(source, status): (Uri, Status)| {
        let copies_contents = status.is_directory && options.existing != Existing::Keep;
        let is_the_target = copies_contents || is_single && !target_is_directory || source.path == "/";
        let key = if is_the_target { String::new() } else { format!("/{}", source.name()) };
        Root { is_listed: !copies_contents || options.update_root, source, status, key }
    };
    Ok(sources.into_iter().map(place).collect())
}

/// For `--src` and `--dest`: a directory's contents, or a file under its name, land in the target directory.
pub fn place_inside(
    sources: Vec<(Uri, Status)>,
    target: &Uri,
    target_status: Option<&Status>,
    options: &Options,
) -> Result<Vec<Root>, JobError> {
    if target_status.is_some_and(|status| !status.is_directory) {
        return Err(JobError::new(
            Fault::TargetNotCreatable,
            format!("--dest must be a directory, but {target} is a file"),
        ));
    }
    if target_status.is_some() && options.atomic {
        return Err(JobError::invalid(format!(
            "--enableTransaction needs a --dest that does not exist, unlike {target}"
        )));
    }
    let place = |(source, status): (Uri, Status)| match status.is_directory {
        true => Root::contents_of(source),
        false => Root { key: format!("/{}", source.name()), source, status, is_listed: true },
    };
    Ok(sources.into_iter().map(place).collect())
}
