//! The results, as Markdown.

use std::thread;

use super::copier::Copier;
use super::meters::Figures;
use super::workload::Workload;

/// What YARN allows its smallest container: 1 GiB times `yarn.nodemanager.vmem-pmem-ratio`.
const VIRTUAL_LIMIT_MIB: u64 = 2150;

pub const HEADER: &str = "\
| Workload | Tool | Wall s | Floor s | Copier CPU s | Storage CPU s | NameNode calls | Peak resident MiB | Peak virtual MiB | Wall ratio | Copier CPU ratio | Call ratio |
|---|---|--:|--:|--:|--:|--:|--:|--:|---|---|---|
";

pub struct Row {
    pub workload: Workload,
    pub copier: Copier,
    pub figures: Figures,
}

/// How many times less wall time, copier CPU and NameNode calls than tuned Apache DistCp rdistcp is to take on YARN.
fn targets(workload: Workload) -> [Option<f64>; 3] {
    match workload {
        Workload::One => [Some(8.0), None, None],
        Workload::Small => [Some(6.0), Some(15.0), Some(2.0)],
        Workload::Large => [Some(3.0), Some(8.0), None],
        Workload::Sync => [Some(10.0), Some(15.0), Some(20.0)],
        Workload::S3Small => [Some(10.0), Some(20.0), None],
        Workload::S3Large => [Some(4.0), Some(8.0), None],
        Workload::Huge | Workload::Mirror => [Some(2.0), None, None],
        _ => [None; 3],
    }
}

/// The table's lines for the rows of one workload.
pub fn lines(rows: &[Row]) -> String {
    let baseline = rows.iter().find(|row| row.copier == Copier::ApacheTuned);
    rows.iter().map(|row| format!("| {} |\n", cells(row, baseline, cores()).join(" | "))).collect()
}

/// The method, and the comparisons that are not with Apache DistCp.
pub fn notes(rows: &[Row], runs: u16, percent: u64) -> String {
    let mut text = format!(
        "\nMedians of {runs} run(s) at {percent}% of full size, on {} cores. \
         Ratios are apache-tuned's figure over the tool's. \
         Copier CPU is the whole machine's less the storage daemons', so it includes YARN's. \
         The floor is storage CPU over the cores, or the disk's busy time if that is greater. \
         Memory is the highest of any one master or worker.\n\n",
        cores()
    );
    for row in rows {
        let counterpart = match (row.workload, row.copier) {
            (Workload::Report, copier) => (Workload::Small, copier),
            (Workload::Check, copier) => (Workload::Sync, copier),
            (workload, Copier::RdistcpLocal) => (workload, Copier::Rclone),
            _ => continue,
        };
        if let Some(other) = rows.iter().find(|other| (other.workload, other.copier) == counterpart) {
            text += &comparison(row, other);
        }
    }
    text
}

fn comparison(row: &Row, other: &Row) -> String {
    let name = |row: &Row| format!("{} with {}", row.workload, row.copier);
    let wall = 100.0 * row.figures.wall / other.figures.wall;
    let cpu = 100.0 * row.figures.copier_cpu / other.figures.copier_cpu;
    format!("- {} takes {wall:.0}% of the wall time and {cpu:.0}% of the copier CPU of {}.\n", name(row), name(other))
}

fn cores() -> usize {
    thread::available_parallelism().map_or(1, usize::from)
}

fn cells(row: &Row, baseline: Option<&Row>, cores: usize) -> [String; 12] {
    let figures = &row.figures;
    let [wall, cpu, calls] = if row.copier == Copier::Rdistcp { targets(row.workload) } else { [None; 3] };
    let baseline = baseline.filter(|_| row.copier != Copier::ApacheTuned).map(|baseline| baseline.figures);
    let resident_limit_mib = if row.workload.uses_s3() { 512 } else { 256 };
    [
        row.workload.to_string(),
        row.copier.to_string(),
        format!("{:.2}", figures.wall),
        format!("{:.2}", figures.disk_busy.max(figures.storage_cpu / cores as f64)),
        format!("{:.2}", figures.copier_cpu),
        format!("{:.2}", figures.storage_cpu),
        format!("{:.0}", figures.namenode_calls),
        figures.memory.map(|peak| memory(peak.resident_kib, resident_limit_mib)).unwrap_or_default(),
        figures.memory.map(|peak| memory(peak.virtual_kib, VIRTUAL_LIMIT_MIB)).unwrap_or_default(),
        baseline.map(|apache| ratio(apache.wall / figures.wall, wall)).unwrap_or_default(),
        baseline.map(|apache| ratio(apache.copier_cpu / figures.copier_cpu, cpu)).unwrap_or_default(),
        baseline.map(|apache| ratio(apache.namenode_calls / figures.namenode_calls, calls)).unwrap_or_default(),
    ]
}

fn memory(kib: u64, limit_mib: u64) -> String {
    let mib = kib / 1024;
    format!("{mib} (limit {limit_mib}: {})", verdict(mib < limit_mib))
}

fn ratio(value: f64, target: Option<f64>) -> String {
    // Rounded down, so that a near miss never reads as the target itself.
    let shown = format!("{:.1}x", (value * 10.0).floor() / 10.0);
    match target {
        Some(target) => format!("{shown} (target {target}x: {})", verdict(value >= target)),
        None => shown,
    }
}

fn verdict(is_met: bool) -> &'static str {
    if is_met { "met" } else { "missed" }
}

#[cfg(test)]
mod tests {
    use super::super::memory::Peak;
    use super::*;

    #[test]
    fn each_target_is_judged_against_tuned_apache() {
        let row = |copier, wall, copier_cpu, namenode_calls, memory| Row {
            workload: Workload::Small,
            copier,
            figures: Figures { wall, copier_cpu, storage_cpu: 40.0, disk_busy: 21.0, namenode_calls, memory },
        };
        let peak = Peak { resident_kib: 256 << 10, virtual_kib: 900 << 10 };
        let apache = row(Copier::ApacheTuned, 150.0, 299.9, 90.0, None);
        let cells = cells(&row(Copier::Rdistcp, 25.0, 20.0, 30.0, Some(peak)), Some(&apache), 2);
        assert_eq!(cells[3], "21.00");
        assert_eq!(cells[7..9], ["256 (limit 256: missed)", "900 (limit 2150: met)"]);
        assert_eq!(cells[9..], ["6.0x (target 6x: met)", "14.9x (target 15x: missed)", "3.0x (target 2x: met)"]);
    }
}
