//! The results, as Markdown.

use std::thread;

use super::copier::Copier;
use super::meters::Figures;
use super::workload::Workload;

const RESIDENT_LIMIT_MIB: u64 = 256;
/// What YARN allows its smallest container: 1 GiB times `yarn.nodemanager.vmem-pmem-ratio`.
const VIRTUAL_LIMIT_MIB: u64 = 2150;

const HEADER: &str = "\
| Workload | Tool | Wall s | Floor s | Copier CPU s | Storage CPU s | NameNode calls | Peak resident MiB | Peak virtual MiB | Wall ratio | Copier CPU ratio |
|---|---|--:|--:|--:|--:|--:|--:|--:|---|---|
";

pub struct Row {
    pub workload: Workload,
    pub copier: Copier,
    pub figures: Figures,
}

/// How many times less wall time and copier CPU than tuned Apache DistCp rdistcp is to take on YARN.
fn targets(workload: Workload) -> (Option<f64>, Option<f64>) {
    match workload {
        Workload::One => (Some(5.0), None),
        Workload::Small => (Some(4.0), Some(8.0)),
        Workload::Large => (Some(2.0), Some(5.0)),
        Workload::Sync => (Some(5.0), Some(8.0)),
        Workload::Huge | Workload::Mirror => (Some(2.0), None),
        Workload::WarmUp => (None, None),
    }
}

pub fn render(rows: &[Row], runs: u16) -> String {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let mut text = String::from(HEADER);
    for row in rows {
        let baseline = rows.iter().find(|other| other.workload == row.workload && other.copier == Copier::ApacheTuned);
        text += &format!("| {} |\n", cells(row, baseline, cores).join(" | "));
    }
    text + &format!(
        "\nMedians of {runs} run(s) on {cores} cores. Ratios are apache-tuned's figure over the tool's. \
         Copier CPU is the whole machine's less the storage daemons', so it includes YARN's. \
         The floor is storage CPU over the cores. Memory is the highest of any one master or worker.\n"
    )
}

fn cells(row: &Row, baseline: Option<&Row>, cores: usize) -> [String; 11] {
    let figures = &row.figures;
    let (wall_target, cpu_target) = if row.copier == Copier::Rdistcp { targets(row.workload) } else { (None, None) };
    let baseline = baseline.filter(|_| row.copier != Copier::ApacheTuned).map(|baseline| baseline.figures);
    [
        row.workload.to_string(),
        row.copier.to_string(),
        format!("{:.2}", figures.wall),
        format!("{:.2}", figures.storage_cpu / cores as f64),
        format!("{:.2}", figures.copier_cpu),
        format!("{:.2}", figures.storage_cpu),
        format!("{:.0}", figures.namenode_calls),
        figures.memory.map(|peak| memory(peak.resident_kib, RESIDENT_LIMIT_MIB)).unwrap_or_default(),
        figures.memory.map(|peak| memory(peak.virtual_kib, VIRTUAL_LIMIT_MIB)).unwrap_or_default(),
        baseline.map(|apache| ratio(apache.wall / figures.wall, wall_target)).unwrap_or_default(),
        baseline.map(|apache| ratio(apache.copier_cpu / figures.copier_cpu, cpu_target)).unwrap_or_default(),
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
        let row = |copier, wall, copier_cpu, memory| Row {
            workload: Workload::Small,
            copier,
            figures: Figures { wall, copier_cpu, storage_cpu: 40.0, namenode_calls: 9.0, memory },
        };
        let peak = Peak { resident_kib: 256 << 10, virtual_kib: 900 << 10 };
        let apache = row(Copier::ApacheTuned, 100.0, 159.9, None);
        let ours = row(Copier::Rdistcp, 25.0, 20.0, Some(peak));
        assert_eq!(
            cells(&ours, Some(&apache), 2)[7..],
            ["256 (limit 256: missed)", "900 (limit 2150: met)", "4.0x (target 4x: met)", "7.9x (target 8x: missed)"]
        );
    }
}
