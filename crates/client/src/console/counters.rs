//! The counters as MapReduce prints them. As there, a counter that was never incremented is left out.

use std::time::Duration;

use engine::model::Counters;

use crate::host::Counter;

const APACHE_GROUP: &str = "org.apache.hadoop.tools.mapred.CopyMapper$Counter";
/// The names of Apache's counters, by their labels. Ours have only a label.
const APACHE_NAMES: [(&str, &str); 8] = [
    ("Bandwidth in Bytes", "BANDWIDTH_IN_BYTES"),
    ("Bytes Copied", "BYTESCOPIED"),
    ("Bytes Expected", "BYTESEXPECTED"),
    ("Bytes Failed", "BYTESFAILED"),
    ("Bytes Skipped", "BYTESSKIPPED"),
    ("Files Copied", "COPY"),
    ("Files Failed", "FAIL"),
    ("Files Skipped", "SKIP"),
];

/// A heading, and the counters under it.
pub type Group = (&'static str, Vec<(&'static str, u64)>);

pub fn apache_group(counters: &Counters, elapsed: Duration) -> Group {
    let Counters { copied, skipped, failed, .. } = *counters;
    let entries = copied.files + skipped.files + failed.files + counters.directories;
    let apache = [
        ("Bandwidth in Bytes", if_any_files(entries, counters.bytes_sent() / elapsed.as_secs().max(1))),
        ("Bytes Copied", if_any_files(copied.files, counters.bytes_sent())),
        ("Bytes Expected", if_any_files(copied.files, counters.bytes_expected)),
        ("Bytes Failed", if_any_files(failed.files, failed.bytes)),
        ("Bytes Skipped", if_any_files(skipped.files, skipped.bytes)),
        ("Files Copied", count(copied.files)),
        ("DIR_COPY", count(counters.directories)),
        ("Files Failed", count(failed.files)),
        ("Files Skipped", count(skipped.files)),
    ];
    touched("DistCp Counters", &apache)
}

pub fn rdistcp_group(counters: &Counters) -> Group {
    let Counters { copied, deleted, .. } = *counters;
    let ours = [
        ("Bytes Deleted", if_any_files(deleted.files, deleted.bytes)),
        ("Files Deleted", count(deleted.files)),
        ("Files Not Verified", count(counters.unverified)),
        ("Files Open", count(counters.open)),
        ("Files Verified", count(copied.files - counters.unverified)),
        ("Paths Renamed", count(counters.renamed)),
        ("Paths Vanished", count(counters.vanished)),
        ("Skips Without Checksum", count(counters.skipped_by_time)),
    ];
    touched("rdistcp Counters", &ours)
}

/// Both groups, in the form that a Java program reads.
pub fn all(counters: &Counters, elapsed: Duration) -> Vec<Counter> {
    let (apache, ours) = (apache_group(counters, elapsed), rdistcp_group(counters));
    let of_group = |(group, (heading, members)): (&'static str, Group)| {
        members.into_iter().map(move |(label, value)| {
            let name = APACHE_NAMES.into_iter().find(|(known, _)| *known == label).map_or(label, |(_, name)| name);
            Counter { group, heading, name, label, value }
        })
    };
    [(APACHE_GROUP, apache), (ours.0, ours)].into_iter().flat_map(of_group).collect()
}

fn if_any_files(files: u64, value: u64) -> Option<u64> {
    (files > 0).then_some(value)
}

fn count(value: u64) -> Option<u64> {
    if_any_files(value, value)
}

fn touched(heading: &'static str, members: &[(&'static str, Option<u64>)]) -> Group {
    (heading, members.iter().filter_map(|&(name, value)| Some((name, value?))).collect())
}

pub fn render(groups: &[Group]) -> String {
    let (mut text, mut total) = (String::new(), 0);
    for (heading, members) in groups.iter().filter(|(_, members)| !members.is_empty()) {
        total += members.len();
        text += &format!("\n\t{heading}");
        text.extend(members.iter().map(|(name, value)| format!("\n\t\t{name}={value}")));
    }
    format!("Counters: {total}{text}")
}

#[cfg(test)]
mod tests {
    use engine::model::Amount;

    use super::*;

    #[test]
    fn an_empty_file_touches_its_byte_counters() {
        let counters = Counters { skipped: Amount::file(0), directories: 2, ..Counters::default() };
        assert_eq!(
            render(&[apache_group(&counters, Duration::ZERO), rdistcp_group(&counters)]),
            "Counters: 4\n\tDistCp Counters\n\t\tBandwidth in Bytes=0\n\t\tBytes Skipped=0\n\t\tDIR_COPY=2\n\t\tFiles Skipped=1"
        );
    }
}
