//! The programs that are compared.

use std::fmt;
use std::time::Duration;

use clap::ValueEnum;
use integration_tests::Tool;

/// By default Hadoop's client sleeps 400 ms when a file cannot be closed at the first try, which decides `small`.
const NO_NAP: &str = "-Ddfs.client.block.write.locateFollowingBlock.initial.delay.ms=2 \
                      -Ddfs.client.block.write.locateFollowingBlock.retries=14";
const FAST: &str = "-bandwidth 100000 -numListstatusThreads 8 -copybuffersize 1048576";
const TIME_LIMIT: Duration = Duration::from_secs(3600);

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Copier {
    /// Apache DistCp on YARN, with default flags
    Apache,
    /// Apache DistCp on YARN, tuned
    ApacheTuned,
    /// Apache DistCp's local runner, tuned
    ApacheLocal,
    /// hadoop jar dist/rdistcp.jar on YARN, with default flags
    Rdistcp,
    /// dist/rdistcp --local
    RdistcpLocal,
}

impl Copier {
    pub fn tool(self) -> Tool {
        let (tool, flags) = match self {
            Self::Apache => (Tool::apache(), String::new()),
            Self::ApacheTuned => (Tool::apache(), format!("{NO_NAP} -m 4 {FAST}")),
            // The local runner always has one map.
            Self::ApacheLocal => (Tool::apache_local(), format!("{NO_NAP} {FAST}")),
            Self::Rdistcp => (Tool::jar(), String::new()),
            Self::RdistcpLocal => (Tool::local(), String::new()),
        };
        flags.split_whitespace().fold(tool, Tool::arg).time_limit(TIME_LIMIT)
    }

    pub fn is_ours(self) -> bool {
        matches!(self, Self::Rdistcp | Self::RdistcpLocal)
    }

    pub fn runs_our_containers(self) -> bool {
        self == Self::Rdistcp
    }
}

impl fmt::Display for Copier {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}
