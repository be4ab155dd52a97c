//! The results, as Markdown.

use std::thread;

use super::copier::Copier;
use super::link;
use super::meters::Figures;
use super::workload::Workload;

/// What YARN allows its smallest container: 1 GiB times `yarn.nodemanager.vmem-pmem-ratio`.
const VIRTUAL_LIMIT_MIB: u64 = 2150;
const MASTER_LIMIT_MIB: u64 = 256;
const LINK_SHARE_TARGET: f64 = 0.9;
/// The factor by which rebuilding a lost shard may raise the wall time and the copier's CPU.
const REBUILD_TARGET: f64 = 1.5;

pub const HEADER: &str = "\
| Workload | Tool | Wall s | Floor s | Copier CPU s | Storage CPU s | NameNode calls | Peak resident MiB | Peak virtual MiB | Wall ratio | Copier CPU ratio | Call ratio |
|---|---|--:|--:|--:|--:|--:|--:|--:|---|---|---|
";

const GROWTH_HEADER: &str = "\
| Workload | Tool | Files | Wall s | µs for each file | Master's peak resident MiB |
|---|---|--:|--:|--:|--:|
";

const BASELINE_HEADER: &str = "\
Our figure over the baseline build's:

| Workload | Tool | Wall | Copier CPU | Peak resident memory | NameNode calls |
|---|---|--:|--:|--:|--:|
";

pub struct Row {
    pub workload: Workload,
    pub copier: Copier,
    pub files: u64,
    pub bytes: u64,
    pub figures: Figures,
}

/// The factors by which rdistcp on YARN is to beat tuned Apache DistCp in wall time, copier CPU and NameNode calls.
fn targets(workload: Workload) -> [Option<f64>; 3] {
    match workload {
        Workload::One => [Some(8.0), None, None],
        Workload::Small => [Some(9.0), Some(18.0), Some(2.0)],
        Workload::Large => [Some(4.0), Some(7.0), None],
        Workload::SecureLarge => [Some(3.0), Some(6.0), None],
        Workload::SecureSmall | Workload::SecureSync => [Some(6.0), Some(12.0), None],
        Workload::Zones | Workload::ToEc | Workload::FromEc => [Some(3.0), Some(5.0), None],
        Workload::Sync => [Some(10.0), Some(15.0), Some(20.0)],
        Workload::S3Small => [Some(10.0), Some(20.0), None],
        Workload::S3Large => [Some(5.0), Some(10.0), None],
        Workload::FarSmall | Workload::FarSync | Workload::SecureState => [Some(20.0), None, None],
        Workload::Huge | Workload::Mirror => [Some(2.0), None, None],
        _ => [None; 3],
    }
}

/// The table's lines for the rows of one workload.
pub fn lines(rows: &[Row]) -> String {
    let apache = rows.iter().find(|row| row.copier == Copier::ApacheTuned);
    rows.iter().map(|row| format!("| {} |\n", cells(row, apache, cores()).join(" | "))).collect()
}

/// The method, and the comparisons that are not with Apache DistCp.
pub fn notes(rows: &[Row], runs: u16, percent: u64) -> String {
    let mut text = format!(
        "\nMedians of {runs} run(s) at {percent}% of full size, on {} cores. \
         Ratios are apache-tuned's figure over the tool's. \
         Copier CPU is the whole machine's less the storage daemons' and the link's, so it includes YARN's. \
         The floor is storage CPU over the cores, or the disk's busy time if that is greater. \
         Memory is the highest of any one master or worker.\n\n",
        cores()
    );
    for row in rows {
        text.extend(rows.iter().filter_map(|other| comparison(row, other)));
        text += &remarks(row);
    }
    text + &growth(rows) + &beside_baseline(rows)
}

/// The lines about one row by itself.
fn remarks(row: &Row) -> String {
    let Row { workload, copier, files, bytes, figures } = *row;
    let mut remarks = Vec::new();
    if workload.is_far() && workload.has_large_files() {
        let share = bytes as f64 / figures.wall / f64::from(link::BYTES_PER_SECOND);
        let percent = (1000.0 * share).floor() / 10.0;
        remarks.push(format!("fills {percent}% of the link (target 90%: {})", verdict(share >= LINK_SHARE_TARGET)));
    }
    if workload.has_state() && copier.is_ours() {
        let calls = figures.namenode_calls / files as f64;
        remarks.push(format!("makes {calls:.3} calls for each file (target 0.1: {})", verdict(calls < 0.1)));
    }
    if workload.cloud().is_some() && !workload.has_large_files() {
        let each = figures.requests / files as f64;
        let target = if copier.is_ours() { format!(" (target 1.1: {})", verdict(each <= 1.1)) } else { String::new() };
        remarks.push(format!("makes {each:.2} requests for each file{target}"));
    }
    if workload.codec().is_some() {
        remarks.push(format!("compresses {:.2} to 1", figures.compression));
    }
    remarks.iter().map(|remark| format!("- {workload} with {copier} {remark}.\n")).collect()
}

/// A table of the rows that another build of rdistcp has run too, if any.
fn beside_baseline(rows: &[Row]) -> String {
    let line = |row: &Row| {
        let is_baseline = |other: &&Row| other.workload == row.workload && Some(other.copier) == row.copier.baseline();
        let (ours, theirs) = (row.figures, rows.iter().find(is_baseline)?.figures);
        let resident = |figures: Figures| figures.memory.map(|peak| peak.resident_kib as f64);
        let pairs = [
            Some((ours.wall, theirs.wall)),
            Some((ours.copier_cpu, theirs.copier_cpu)),
            resident(ours).zip(resident(theirs)),
            Some((ours.namenode_calls, theirs.namenode_calls)),
        ];
        let cell = |pair: Option<(f64, f64)>| match pair {
            Some((ours, theirs)) if theirs > 0.0 => format!("{:.2}x", ours / theirs),
            _ => String::new(),
        };
        Some(format!("| {} | {} | {} |\n", row.workload, row.copier, pairs.map(cell).join(" | ")))
    };
    let lines: String = rows.iter().filter_map(line).collect();
    if lines.is_empty() { lines } else { format!("\n{BASELINE_HEADER}{lines}") }
}

/// A line that sets `row` against a peer on the same workload, or against its plain variant. `None` for other pairs.
fn comparison(row: &Row, other: &Row) -> Option<String> {
    let is_race = row.workload == other.workload && row.copier == Copier::RdistcpLocal && other.copier.is_local_peer();
    let pair = (row.workload, other.workload);
    let is_rebuild = pair == (Workload::FromEcDegraded, Workload::FromEc);
    let is_variant =
        is_rebuild || matches!(pair, (Workload::Report, Workload::Small) | (Workload::Check, Workload::Sync));
    let name = |row: &Row| format!("{} with {}", row.workload, row.copier);
    let wall = 100.0 * row.figures.wall / other.figures.wall;
    let cpu = 100.0 * row.figures.copier_cpu / other.figures.copier_cpu;
    let target = match other.copier {
        Copier::Compressor => format!(" (target no more CPU: {})", verdict(cpu <= 100.0)),
        _ if is_race && row.workload.cloud().is_some() => {
            format!(" (target faster, on under half the CPU: {})", verdict(wall < 100.0 && cpu < 50.0))
        }
        _ if is_race => format!(" (target faster: {})", verdict(wall < 100.0)),
        Copier::Rdistcp if is_rebuild => {
            format!(" (target under 150%: {})", verdict(wall.max(cpu) < 100.0 * REBUILD_TARGET))
        }
        _ => String::new(),
    };
    (is_race || is_variant && row.copier == other.copier).then(|| {
        let (row, other) = (name(row), name(other));
        format!("- {row} takes {wall:.0}% of the wall time and {cpu:.0}% of the copier CPU of {other}{target}.\n")
    })
}

/// A table of the workloads with many files, if any ran. Time is linear if a file costs no more in the larger tree.
fn growth(rows: &[Row]) -> String {
    let micros_per_file = |row: &Row| 1e6 * row.figures.wall / row.files as f64;
    let line = |row: &Row| {
        let is_tenth = |other: &&Row| {
            let pair = (other.workload, row.workload);
            other.copier == row.copier
                && matches!(
                    pair,
                    (Workload::Flat100k, Workload::Flat1m)
                        | (Workload::Nested100k, Workload::Nested1m)
                        | (Workload::State100k, Workload::State1m)
                )
        };
        let (Row { workload, copier, files, figures, .. }, each) = (row, micros_per_file(row));
        let linear = rows.iter().find(is_tenth).map(|tenth| verdict(each <= micros_per_file(tenth)));
        let linear = linear.map(|verdict| format!(" (linear: {verdict})")).unwrap_or_default();
        let master = figures.memory.map(|peak| memory(peak.master_resident_kib, MASTER_LIMIT_MIB)).unwrap_or_default();
        format!("| {workload} | {copier} | {files} | {:.2} | {each:.1}{linear} | {master} |\n", figures.wall)
    };
    let lines: String = rows.iter().filter(|row| row.workload.has_many_files()).map(line).collect();
    if lines.is_empty() { lines } else { format!("\n{GROWTH_HEADER}{lines}") }
}

fn cores() -> usize {
    thread::available_parallelism().map_or(1, usize::from)
}

fn cells(row: &Row, apache: Option<&Row>, cores: usize) -> [String; 12] {
    let figures = &row.figures;
    let [wall, cpu, calls] = if row.copier == Copier::Rdistcp { targets(row.workload) } else { [None; 3] };
    let apache = apache.filter(|_| row.copier != Copier::ApacheTuned).map(|apache| apache.figures);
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
        apache.map(|apache| ratio(apache.wall / figures.wall, wall)).unwrap_or_default(),
        apache.map(|apache| ratio(apache.copier_cpu / figures.copier_cpu, cpu)).unwrap_or_default(),
        apache.map(|apache| ratio(apache.namenode_calls / figures.namenode_calls, calls)).unwrap_or_default(),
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

pub fn verdict(is_met: bool) -> &'static str {
    if is_met { "met" } else { "missed" }
}

#[cfg(test)]
mod tests {
    use super::super::memory::Peak;
    use super::*;

    const PEAK: Peak = Peak { resident_kib: 256 << 10, virtual_kib: 900 << 10, master_resident_kib: 40 << 10 };

    fn row(workload: Workload, copier: Copier, wall: f64) -> Row {
        let (storage_cpu, disk_busy, memory) = (40.0, 21.0, Some(PEAK));
        let figures = Figures {
            wall,
            copier_cpu: 20.0,
            storage_cpu,
            disk_busy,
            namenode_calls: 30.0,
            requests: 0.0,
            memory,
            compression: 1.0,
        };
        Row { workload, copier, files: workload.trees(100)[0].files, bytes: 1_000_000_000, figures }
    }

    #[test]
    fn each_target_is_judged_against_tuned_apache() {
        let mut apache = row(Workload::Small, Copier::ApacheTuned, 150.0);
        apache.figures = Figures { copier_cpu: 299.9, namenode_calls: 90.0, ..apache.figures };
        let cells = cells(&row(Workload::Small, Copier::Rdistcp, 25.0), Some(&apache), 2);
        assert_eq!(cells[3], "21.00");
        assert_eq!(cells[7..9], ["256 (limit 256: missed)", "900 (limit 2150: met)"]);
        assert_eq!(cells[9..], ["6.0x (target 9x: missed)", "14.9x (target 18x: missed)", "3.0x (target 2x: met)"]);
    }

    #[test]
    fn far_rows_are_judged_against_the_link() {
        let note = |wall| notes(&[row(Workload::FarHuge, Copier::Rdistcp, wall)], 1, 100);
        assert!(note(8.8).contains("fills 90.9% of the link (target 90%: met)"));
        assert!(note(8.89).contains("fills 89.9% of the link (target 90%: missed)"));
    }

    #[test]
    fn each_of_our_rows_is_set_beside_the_baselines_of_its_own_workload() {
        let mut baseline = row(Workload::Small, Copier::Baseline, 10.0);
        let memory = Some(Peak { resident_kib: 128 << 10, ..PEAK });
        baseline.figures = Figures { copier_cpu: 25.0, namenode_calls: 20.0, memory, ..baseline.figures };
        let rows = [
            baseline,
            row(Workload::Small, Copier::Rdistcp, 11.0),
            row(Workload::Small, Copier::RdistcpLocal, 5.0),
            row(Workload::Large, Copier::Rdistcp, 5.0),
        ];
        assert_eq!(
            beside_baseline(&rows),
            format!("\n{BASELINE_HEADER}| small | rdistcp | 1.10x | 0.80x | 2.00x | 1.50x |\n")
        );
    }

    #[test]
    fn the_notes_judge_local_mode_and_growth() {
        let rows = [
            row(Workload::Small, Copier::RdistcpLocal, 10.0),
            row(Workload::Small, Copier::Rclone, 20.0),
            row(Workload::Small, Copier::HdfsNative, 8.0),
            row(Workload::Flat100k, Copier::Rdistcp, 3.0),
            row(Workload::Flat1m, Copier::Rdistcp, 31.0),
        ];
        let notes = notes(&rows, 1, 100);
        assert!(notes.contains("small with rclone (target faster: met)"), "{notes}");
        assert!(notes.contains("small with hdfs-native (target faster: missed)"), "{notes}");
        assert!(notes.contains("| 1000000 | 31.00 | 31.0 (linear: missed) | 40 (limit 256: met) |"), "{notes}");
    }
}
