//! The client, from a command line to an exit code. It knows no back end and no YARN: a [`Platform`] brings those.

pub mod args;
pub mod console;
mod context;
mod host;
mod platform;
mod run;

use args::{Command, UsageError};
use console::Console;
pub use context::Context;
use engine::{Fault, JobError};
pub use host::{Counter, Host, Invocation, Java, Level, News};
pub use platform::{Application, Ended, Platform, Submission};

/// Runs one command to its end, or until it is interrupted, and returns its dialect's exit code for what happened.
///
/// `args` are the arguments after the generic options.
pub async fn run(args: Vec<String>, context: Context<'_>) -> i32 {
    let console = context.console;
    let wants_json =
        args.iter().any(|arg| arg == "--json") || context.conf.flag("rdistcp.json", false).unwrap_or(false);
    let command = args::parse(&args);
    let is_job = matches!(&command, Ok(Command::Copy(_) | Command::Unfinished(_)));
    let result = match command {
        Err(error) if wants_json => {
            let invalid = JobError::invalid(&error);
            console.error(&invalid);
            console.print_refusal(&invalid);
            return error.exit_code();
        }
        Err(error) => return refuse(console, &error),
        Ok(Command::Help) => console.print(args::HELP).map(|()| 0),
        Ok(Command::Version) => console.print(concat!("rdistcp ", env!("CARGO_PKG_VERSION"), "\n")).map(|()| 0),
        Ok(Command::Copy(command)) => Box::pin(run::copy(*command, &args, context)).await,
        Ok(Command::Unfinished(command)) => Box::pin(run::resume_or_discard(command, context)).await,
        Ok(Command::CatchUp { settings }) => Box::pin(run::catch_up(settings, context)).await,
        Ok(Command::History(command)) => Box::pin(run::show_history(command, context)).await,
    };
    if let Err(error) = &result
        && wants_json
        && is_job
    {
        console.print_refusal(error);
    }
    let code = result.unwrap_or_else(|error| fail(console, &error));
    if code != 0 {
        console.flush_held_lines();
    }
    code
}

/// Reports an error, and returns its exit code.
pub fn fail(console: &Console, error: &JobError) -> i32 {
    console.error(error);
    match (console.is_src_dest(), error.fault) {
        (false, Fault::InvalidArguments | Fault::MissingSnapshot) => -1,
        (false, Fault::DuplicateDestination) => -2,
        (false, Fault::AclsUnsupported) => -3,
        (false, Fault::XattrsUnsupported) => -4,
        (false, _) => -999,
        (true, Fault::BadPrefixesFile) => 3,
        (true, Fault::ManifestNotWritable) => 5,
        (true, Fault::TargetNotCreatable) => 7,
        (true, Fault::ListingFailed) => -4,
        (true, _) => 1,
    }
}

/// Reports a wrong command line, and returns its exit code.
pub fn refuse(console: &Console, error: &UsageError) -> i32 {
    console.error(&JobError::invalid(error));
    console.host.print(error.usage());
    error.exit_code()
}
