//! The command line: Hadoop's generic options, then Apache DistCp's flags and ours, then the paths. With `--src`
//! and `--dest`, the flags are those of S3DistCp and Jindo DistCp instead.
//!
//! It is parsed by hand, because Apache's token rules (`-m10`, `-pugp`, `--update`, `-diff=a b`) fit no library.

mod flags;
mod generic;
mod keys;
mod mistakes;
mod query;
mod request;
mod scan;
mod secrets;
mod src_dest;
#[cfg(test)]
mod tests;
mod unfinished;

use std::fmt;

use engine::model::Request;
pub use generic::{GenericOption, apply_generic_options, generic_options_first, split_generic_options};
use hadoop_conf::Configuration;
pub(crate) use keys::unknown_keys;
pub use query::HistoryCommand;
pub use secrets::without_secrets;

pub const HELP: &str = include_str!("help.txt");

pub const USAGE: &str =
    "usage: distcp OPTIONS [source_path...] <target_path>\nFor flags and examples, run with --help\n";

#[derive(Debug, PartialEq)]
pub enum Command {
    Help,
    Version,
    Copy(Box<CopyCommand>),
    Unfinished(UnfinishedCommand),
    History(HistoryCommand),
    CatchUp { settings: Vec<(String, String)> },
}

/// `--resume` or `--discard`.
#[derive(PartialEq)]
pub struct UnfinishedCommand {
    pub job_id: String,
    pub discards: bool,
    /// The flags to add to the saved ones: `--local`, those that choose the output, and those with secrets.
    pub more_args: Vec<String>,
}

impl fmt::Debug for UnfinishedCommand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("UnfinishedCommand").field("job_id", &self.job_id).finish_non_exhaustive()
    }
}

#[derive(PartialEq)]
pub struct CopyCommand {
    pub request: Request,
    /// Return once the job is submitted (`-async`).
    pub detach: bool,
    /// The configuration keys that flags stand for, with their values.
    pub settings: Vec<(String, String)>,
    pub warnings: Vec<String>,
    /// The arguments without our own flags, for Apache's classes.
    pub apache_args: Vec<String>,
}

impl CopyCommand {
    /// Adds the settings, and the defaults of the command's dialect.
    pub fn configure(&self, conf: &mut Configuration) {
        for (key, value) in &self.settings {
            // A flag must not expose to `-delete` what the configuration has excluded.
            let earlier = conf.get(key).filter(|_| key == "rdistcp.exclude");
            conf.set(key, &earlier.map_or(value.clone(), |earlier| format!("{earlier}\n{value}")));
        }
        src_dest::apply_defaults(&self.request, conf);
    }

    /// The first given flag that applies only to a target on S3 or OSS.
    pub(crate) fn flag_for_s3_or_oss(&self) -> Option<&'static str> {
        const FLAGS: [(&str, &str); 5] = [
            ("rdistcp.s3.storage.class", "--storageClass"),
            ("rdistcp.s3.encryption", "--s3ServerSideEncryption"),
            ("rdistcp.s3.multipart.enabled", "--disableMultipartUpload"),
            ("rdistcp.s3.multipart.size", "--multipartUploadChunkSize"),
            ("rdistcp.oss.storage.class", "--policy, --ia or --archive"),
        ];
        FLAGS.into_iter().find(|(key, _)| self.settings.iter().any(|(set, _)| set == key)).map(|(_, flag)| flag)
    }
}

/// Shows no value of a setting and no path, since either may hold a secret.
impl fmt::Debug for CopyCommand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let keys: Vec<_> = self.settings.iter().map(|(key, _)| key).collect();
        f.debug_struct("CopyCommand")
            .field("options", &self.request.options)
            .field("settings", &keys)
            .finish_non_exhaustive()
    }
}

/// What is wrong with a command line, in one line that never holds the value of a `-D`.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", .message.replace(char::is_control, " "))]
pub struct UsageError {
    message: String,
    exit_code: i32,
    usage: &'static str,
}

impl UsageError {
    /// The code that the dialect's own tool returns: a shell shows -1 as 255 and -999 as 25.
    pub fn exit_code(&self) -> i32 {
        self.exit_code
    }

    /// The short help for the dialect.
    pub fn usage(&self) -> &'static str {
        self.usage
    }

    fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), exit_code: -1, usage: USAGE }
    }

    /// A fault that Hadoop meets before DistCp looks at its arguments.
    fn before_parsing(message: impl Into<String>) -> Self {
        Self { message: message.into(), exit_code: -999, usage: USAGE }
    }
}

/// Splits a valid command line of Apache's dialect for Java's `OptionsParser`. A flag is its spelling and its values.
pub fn flags_and_paths(args: &[String]) -> Result<(Vec<Vec<String>>, Vec<String>), UsageError> {
    if !matches!(parse(args)?, Command::Copy(command) if command.request.src_dest.is_none()) {
        return Err(UsageError::new("DistCpOptions can hold only a copy with DistCp's own command line"));
    }
    let line = scan::scan(args)?;
    let words = |(flag, values): &(&flags::Flag, Vec<&str>)| {
        [flag.spelling()].into_iter().chain(values.iter().map(|value| flag.setting_value(value))).collect()
    };
    Ok((line.flags.iter().map(words).collect(), line.paths.iter().map(|&path| path.into()).collect()))
}

/// Parses what is left after the generic options. No path is resolved.
pub fn parse(args: &[String]) -> Result<Command, UsageError> {
    // These come first, since other refusals quote their argument.
    let signed_url = args.iter().find_map(|arg| store::refuse_signed_url(arg).err()).map(|error| error.message);
    if let Some(message) = signed_url.or_else(|| secrets::misplaced_secret(args)) {
        let refusal = if src_dest::is_this_dialect(args) { src_dest::refusal } else { UsageError::before_parsing };
        return Err(refusal(message));
    }
    if let Some(command) = unfinished::parse(args)? {
        return Ok(Command::Unfinished(command));
    }
    if let Some(command) = query::parse(args)? {
        return Ok(command);
    }
    if src_dest::is_this_dialect(args) {
        return src_dest::parse(args);
    }
    let mut line = scan::scan(args)?;
    if line.has("help") || line.has("h") {
        return Ok(Command::Help);
    }
    if line.has("version") {
        return Ok(Command::Version);
    }
    let request = request::build(&line)?;
    line.warnings.extend(mistakes::warnings(&line));
    Ok(Command::Copy(Box::new(CopyCommand {
        request,
        detach: line.has("async"),
        settings: line.settings(),
        warnings: line.warnings,
        apache_args: line.apache_args,
    })))
}
