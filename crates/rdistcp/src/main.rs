//! The standalone executable. It is also what YARN's containers run.

use std::io::Write;
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::OnceLock;

use hadoop_conf::Loader;
use rdistcp::args::{apply_generic_options, generic_options_first};
use rdistcp::{CancellationToken, Credentials, Host, Invocation, Java, Level};
use tokio::signal::unix::{SignalKind, signal};

const LOGGER: &str = "org.apache.hadoop.tools.DistCp";
const FAILED: i32 = -999;

type Error = Box<dyn std::error::Error + Send + Sync>;

/// The first signal that has arrived.
static SIGNAL: OnceLock<SignalKind> = OnceLock::new();

fn main() -> ExitCode {
    let code = run().unwrap_or_else(|error| {
        Terminal.log(Level::Error, LOGGER, &error.to_string());
        FAILED
    });
    ExitCode::from(SIGNAL.get().filter(|_| code != 0).map_or(code, |signal| 128 + signal.as_raw_value()) as u8)
}

fn run() -> Result<i32, Error> {
    let args: Result<Vec<String>, _> = std::env::args_os().skip(1).map(|arg| arg.into_string()).collect();
    let args = args.map_err(|arg| format!("the argument {arg:?} is not UTF-8"))?;
    let host = yarn_am::Host { start_logging: rdistcp::log_to_stderr, open_stores: rdistcp::open_stores };
    match &args[..] {
        [role] if role == "master" => rdistcp::container_runtime()?.block_on(yarn_am::run_master(host)).map(|()| 0),
        [role] if role == "worker" => rdistcp::container_runtime()?.block_on(yarn_am::run_worker(host)).map(|()| 0),
        _ => client(args),
    }
}

fn client(args: Vec<String>) -> Result<i32, Error> {
    let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
    let mut loader = Loader::new();
    if let Some(directory) = variable("HADOOP_CONF_DIR").map(PathBuf::from) {
        if !directory.is_dir() {
            return Err(format!("HADOOP_CONF_DIR is {}, which is no directory", directory.display()).into());
        }
        loader.add_dir(directory);
    } else if let Some(home) = variable("HADOOP_HOME") {
        loader.add_dir(PathBuf::from(home).join("etc/hadoop"));
    }
    let args = match apply_generic_options(generic_options_first(args), &mut loader) {
        Ok(args) => args,
        Err(error) => return Ok(rdistcp::refuse(&Terminal, &error)),
    };
    let conf = loader.resolve()?;
    let account = || Some(nix::unistd::User::from_uid(nix::unistd::getuid()).ok()??.name);
    let token_file = conf.get("mapreduce.job.credentials.binary").map(str::to_owned);
    let credentials = match token_file.or_else(|| variable("HADOOP_TOKEN_FILE_LOCATION")) {
        Some(path) => {
            std::fs::read(path.trim_start_matches("file:")).map_err(|error| format!("cannot read {path}: {error}"))?
        }
        None => Vec::new(),
    };
    let user = variable("HADOOP_USER_NAME").or_else(|| token_owner(&credentials)).or_else(account);
    let user = user.ok_or("this user id has no name; set HADOOP_USER_NAME")?;
    Ok(rdistcp::run(Invocation { args, conf, user, credentials }, &Terminal, &interrupt_on_signal()?))
}

/// Servers identify us by the token's owner, not by the account. The name is shortened by Hadoop's default rule.
fn token_owner(credentials: &[u8]) -> Option<String> {
    let delegation = Credentials::decode(credentials).ok()?.tokens.values().find_map(|token| token.delegation())?;
    delegation.owner.split(['/', '@']).next().map(str::to_owned)
}

/// The first signal ends the job cleanly. The second ends the process.
fn interrupt_on_signal() -> std::io::Result<CancellationToken> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let (mut interrupts, mut terminations) = {
        let _inside = runtime.enter();
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?)
    };
    let interrupt = CancellationToken::new();
    let trigger = interrupt.clone();
    let listen = async move {
        loop {
            let kind = tokio::select! {
                _ = interrupts.recv() => SignalKind::interrupt(),
                _ = terminations.recv() => SignalKind::terminate(),
            };
            if SIGNAL.set(kind).is_err() {
                std::process::exit(128 + kind.as_raw_value());
            }
            trigger.cancel();
        }
    };
    std::thread::spawn(move || runtime.block_on(listen));
    Ok(interrupt)
}

/// Logs as Hadoop's stock log4j layout does. A closed pipe must not end a copy, so failed writes are ignored.
struct Terminal;

impl Host for Terminal {
    fn log(&self, level: Level, logger: &str, message: &str) {
        let level = match level {
            Level::Info => "INFO",
            Level::Warn => "WARN",
            Level::Error => "ERROR",
        };
        let short_name = logger.rmatch_indices('.').nth(1).map_or(logger, |(dot, _)| &logger[dot + 1..]);
        let time = chrono::Local::now().format("%Y-%m-%d %H:%M:%S,%3f");
        std::io::stderr().write_all(format!("{time} {level} {short_name}: {message}\n").as_bytes()).ok();
    }

    fn print(&self, text: &str) {
        self.try_print(text).ok();
    }

    /// Bypasses `Stdout`, which buffers, and reports success if the descriptor is not open for writing.
    fn try_print(&self, text: &str) -> std::io::Result<()> {
        std::fs::File::from(std::io::stdout().as_fd().try_clone_to_owned()?).write_all(text.as_bytes())
    }

    fn executable(&self) -> std::io::Result<Vec<u8>> {
        std::fs::read(std::env::current_exe()?)
    }

    fn other_executable(&self) -> std::io::Result<Option<Vec<u8>>> {
        let beside = std::env::current_exe()?.with_file_name(yarn_am::OTHER_EXECUTABLE);
        beside.exists().then(|| std::fs::read(beside)).transpose()
    }

    fn java(&self) -> Option<&dyn Java> {
        None
    }
}
