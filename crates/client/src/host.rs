//! What the client needs from the process that it runs in: a JVM, or the standalone executable.

use std::io;
use std::path::Path;
use std::sync::Arc;

use hadoop_conf::Configuration;
use hadoop_rpc::Issuer;

/// One run's input, with the generic options already applied to `conf`.
pub struct Invocation {
    /// The arguments after the generic options.
    pub args: Vec<String>,
    /// Resolved site and user settings. Hadoop's own defaults are left out.
    pub conf: Configuration,
    /// The short name that the job runs under.
    pub user: String,
    /// The user's tokens in Hadoop's credentials format, or nothing.
    pub credentials: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Info,
    Warn,
    Error,
}

/// All methods are called on the thread that called `rdistcp::run`.
pub trait Host {
    /// Logs one record. `logger` is a full log4j name, since Oozie picks records by it.
    fn log(&self, level: Level, logger: &str, message: &str);

    /// Prints help or the version to standard output.
    fn print(&self, text: &str);

    /// Prints a result to standard output, and fails if it did not get there.
    fn try_print(&self, text: &str) -> io::Result<()> {
        self.print(text);
        Ok(())
    }

    /// The program that containers run.
    fn executable(&self) -> io::Result<Vec<u8>>;

    /// The program for the other architecture (ARM or x86-64), if the build has one.
    fn other_executable(&self) -> io::Result<Option<Vec<u8>>> {
        Ok(None)
    }

    /// The JVM around us, if there is one.
    fn java(&self) -> Option<&dyn Java>;

    /// The user's Kerberos login, if there is one.
    fn issuer(&self) -> Option<Arc<dyn Issuer>> {
        None
    }
}

/// A change in a job's state, for the `Job` that a Java program holds.
pub enum News {
    TrackingUrl(String),
    /// The job can go on without this process. This is sent before the job's id.
    Detached,
    /// The share that is done, from 0 to 1.
    Progress(f64, Vec<Counter>),
    Killed,
    Failed(String),
}

/// A MapReduce counter. Programs know it by `group` and `name`, and people by `heading` and `label`.
pub struct Counter {
    pub group: &'static str,
    pub heading: &'static str,
    pub name: &'static str,
    pub label: &'static str,
    pub value: u64,
}

/// What only a JVM with the cluster's classes can do. Errors are one line that names the cause.
pub trait Java {
    /// Passes the id on to a program that runs us, such as Oozie or Hive.
    fn tell_job_id(&self, job_id: &str);

    /// Keeps up to date the `Job` that a Java program holds.
    fn tell(&self, _news: News) {}

    /// Whether the caller has been interrupted, or has killed the job.
    fn is_stopped(&self) -> bool {
        false
    }

    /// Whether the caller may exit while its job runs on.
    fn may_leave(&self) -> bool {
        false
    }

    /// Whether a file system that only Java knows lacks ACLs (if `are_acls`) or xattrs (otherwise).
    fn lacks_attributes(&self, _uri: &str, _are_acls: bool) -> bool {
        false
    }

    /// Whether Hadoop has a file system for this scheme.
    fn knows_scheme(&self, scheme: &str) -> bool;

    /// Runs the cluster's own DistCp on these arguments, and returns its exit code.
    fn run_apache_distcp(&self, args: &[String]) -> Result<i32, String>;

    /// Builds the listing with the user's `CopyListing` or `CopyFilter` class, into a local SequenceFile.
    fn build_listing(&self, args: &[String], output: &Path) -> Result<(), String>;
}
