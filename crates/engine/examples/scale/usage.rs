//! What this process has used, as Linux tells it.

use std::fs;
use std::path::Path;
use std::time::Duration;

pub fn peak_resident_bytes() -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    line.trim().trim_end_matches(" kB").parse::<u64>().unwrap() << 10
}

pub fn cpu_time() -> Duration {
    const TICK: Duration = Duration::from_millis(10);
    let stat = fs::read_to_string("/proc/self/stat").unwrap();
    let user_and_system = stat.rsplit(") ").next().unwrap().split(' ').skip(11).take(2);
    user_and_system.map(|ticks| TICK * ticks.parse().unwrap()).sum()
}

/// The bytes in a directory, including its open files that have no name.
pub fn scratch_bytes(directory: &Path) -> u64 {
    let paths = |directory: &Path| fs::read_dir(directory).unwrap().flatten().map(|entry| entry.path());
    let is_unnamed = |link: &Path| link.starts_with(directory) && !link.exists();
    let unnamed = paths("/proc/self/fd".as_ref()).filter(|path| path.read_link().is_ok_and(|link| is_unnamed(&link)));
    paths(directory).chain(unnamed).flat_map(fs::metadata).map(|status| status.len()).sum()
}
