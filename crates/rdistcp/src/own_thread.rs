//! Runs the client on a thread of its own, since the caller's stack, a JVM's above all, may be too small for it.
//!
//! The [`Host`] is still called on the caller's thread, where Hive and Oozie keep their context.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use client::{Host, Java, Level, News};
use hadoop_rpc::Issuer;
use tokio_util::sync::CancellationToken;

const STACK_BYTES: usize = 16 << 20;
/// How often a JVM is asked whether its caller wants the job stopped.
const STOP_INTERVAL: Duration = Duration::from_millis(50);

type Call = Box<dyn FnOnce(&dyn Host) + Send>;

/// The client thread's [`Host`]. It sends each call to the caller's thread, and waits for the answer.
struct HostProxy {
    calls: mpsc::Sender<Call>,
    has_java: bool,
    issuer: Option<Arc<dyn Issuer>>,
}

pub fn run<T: Send>(
    host: &dyn Host,
    interrupt: &CancellationToken,
    work: impl FnOnce(&dyn Host) -> T + Send,
) -> io::Result<T> {
    let (calls, asked) = mpsc::channel::<Call>();
    let proxy = HostProxy { calls, has_java: host.java().is_some(), issuer: host.issuer() };
    thread::scope(|scope| {
        let builder = thread::Builder::new().name("rdistcp-client".into()).stack_size(STACK_BYTES);
        let thread = builder.spawn_scoped(scope, move || work(&proxy))?;
        let mut last_question = Instant::now();
        loop {
            match asked.recv_timeout(STOP_INTERVAL) {
                Ok(call) => call(host),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
            if last_question.elapsed() >= STOP_INTERVAL {
                last_question = Instant::now();
                host.java().filter(|java| java.is_stopped()).inspect(|_| interrupt.cancel());
            }
        }
        Ok(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

impl HostProxy {
    fn call<T: Send + 'static>(&self, call: impl FnOnce(&dyn Host) -> T + Send + 'static) -> T {
        let (answer, answered) = mpsc::sync_channel(1);
        self.calls.send(Box::new(move |host| drop(answer.send(call(host))))).ok();
        answered.recv().expect("the host has panicked")
    }

    fn call_java<T: Send + 'static>(&self, call: impl FnOnce(&dyn Java) -> T + Send + 'static) -> T {
        self.call(|host| call(host.java().expect("the host had a JVM")))
    }
}

impl Host for HostProxy {
    fn log(&self, level: Level, logger: &str, message: &str) {
        let (logger, message) = (logger.to_owned(), message.to_owned());
        self.call(move |host| host.log(level, &logger, &message))
    }

    fn print(&self, text: &str) {
        let text = text.to_owned();
        self.call(move |host| host.print(&text))
    }

    fn try_print(&self, text: &str) -> io::Result<()> {
        let text = text.to_owned();
        self.call(move |host| host.try_print(&text))
    }

    fn executable(&self) -> io::Result<Vec<u8>> {
        self.call(|host| host.executable())
    }

    fn other_executable(&self) -> io::Result<Option<Vec<u8>>> {
        self.call(|host| host.other_executable())
    }

    fn java(&self) -> Option<&dyn Java> {
        self.has_java.then_some(self)
    }

    fn issuer(&self) -> Option<Arc<dyn Issuer>> {
        self.issuer.clone()
    }
}

impl Java for HostProxy {
    fn tell_job_id(&self, job_id: &str) {
        let job_id = job_id.to_owned();
        self.call_java(move |java| java.tell_job_id(&job_id))
    }

    fn tell(&self, news: News) {
        self.call_java(move |java| java.tell(news))
    }

    fn may_leave(&self) -> bool {
        self.call_java(|java| java.may_leave())
    }

    fn lacks_attributes(&self, uri: &str, are_acls: bool) -> bool {
        let uri = uri.to_owned();
        self.call_java(move |java| java.lacks_attributes(&uri, are_acls))
    }

    fn knows_scheme(&self, scheme: &str) -> bool {
        let scheme = scheme.to_owned();
        self.call_java(move |java| java.knows_scheme(&scheme))
    }

    fn run_apache_distcp(&self, args: &[String]) -> Result<i32, String> {
        let args = args.to_owned();
        self.call_java(move |java| java.run_apache_distcp(&args))
    }

    fn build_listing(&self, args: &[String], output: &Path) -> Result<(), String> {
        let (args, output) = (args.to_owned(), output.to_owned());
        self.call_java(move |java| java.build_listing(&args, &output))
    }
}
