//! The client with its real back ends and YARN, for a JVM or the standalone executable.

mod backends;
mod connectors;
mod logging;
mod machine;
mod own_thread;
mod platform;
mod yarn;

use client::console::Console;
use client::{Context, args::UsageError};
use engine::JobError;

pub use backends::open_stores;
pub use client::{Counter, Host, Invocation, Java, Level, News, args};
pub use hadoop_rpc::{Credentials, Issuer};
pub use logging::log_to_stderr;
use platform::HadoopPlatform;
pub use tokio_util::sync::CancellationToken;

/// Runs one command to its end, or until `interrupt`, and returns its dialect's exit code for what happened.
pub fn run(invocation: Invocation, host: &dyn Host, interrupt: &CancellationToken) -> i32 {
    let interrupt = &interrupt.child_token();
    let ran = own_thread::run(host, interrupt, |host| run_here(invocation, host, interrupt));
    ran.unwrap_or_else(|error| client::fail(&Console::new(host), &JobError::failed(error)))
}

fn run_here(invocation: Invocation, host: &dyn Host, interrupt: &CancellationToken) -> i32 {
    let Invocation { mut args, mut conf, user, credentials } = invocation;
    let console = &Console::new(host);
    let typed = args.clone();
    store_s3::take_logins(&mut args, &mut conf);
    let start = || {
        // A wrong level is refused when the stores are opened, with the exit code of the command's dialect.
        let level = logging::level(&conf).unwrap_or_default();
        let platform = &HadoopPlatform::new(&user, &credentials, host)?;
        let context = Context { conf: conf.clone(), user, had_secrets: args != typed, platform, console, interrupt };
        let show = |level, logger: &str, text: &str| console.log_verbatim(level, logger, text);
        let runtime = runtime_builder(cores().max(2));
        logging::block_on(runtime, level, show, client::run(args, context)).map_err(JobError::failed)
    };
    start().unwrap_or_else(|error| client::fail(console, &error))
}

/// Reports a wrong command line, and returns its exit code.
pub fn refuse(host: &dyn Host, error: &UsageError) -> i32 {
    client::refuse(&Console::new(host), error)
}

/// Uses half of the cores. A container shares its node, where more threads cost more in wake-ups than they gain.
pub fn container_runtime() -> std::io::Result<tokio::runtime::Runtime> {
    runtime_builder(cores().div_ceil(2)).build()
}

fn cores() -> usize {
    std::thread::available_parallelism().map_or(2, usize::from)
}

/// Few threads, whatever the machine: each costs address space, which YARN limits.
fn runtime_builder(threads: usize) -> tokio::runtime::Builder {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    builder.worker_threads(threads.min(8)).max_blocking_threads(16).enable_all();
    builder
}
