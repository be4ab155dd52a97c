//! The counters as MapReduce prints them. One that nothing has touched is left out.

use std::time::Duration;

use engine::Counters;

/// A heading, and the counters under it.
pub type Group = (&'static str, Vec<(&'static str, u64)>);

pub fn apaches(counters: &Counters, elapsed: Duration) -> Group {
    let Counters { copied, skipped, failed, .. } = *counters;
    let entries = copied.files + skipped.files + failed.files + counters.directories;
    let apache = [
        ("Bandwidth in Bytes", beside(entries, copied.bytes / elapsed.as_secs().max(1))),
        ("Bytes Copied", beside(copied.files, copied.bytes)),
        ("Bytes Expected", beside(copied.files, counters.bytes_expected)),
        ("Bytes Failed", beside(failed.files, failed.bytes)),
        ("Bytes Skipped", beside(skipped.files, skipped.bytes)),
        ("Files Copied", count(copied.files)),
        ("DIR_COPY", count(counters.directories)),
        ("Files Failed", count(failed.files)),
        ("Files Skipped", count(skipped.files)),
    ];
    touched("DistCp Counters", &apache)
}

pub fn ours(counters: &Counters) -> Group {
    let Counters { copied, deleted, .. } = *counters;
    let ours = [
        ("Bytes Deleted", beside(deleted.files, deleted.bytes)),
        ("Files Deleted", count(deleted.files)),
        ("Files Not Verified", count(counters.unverified)),
        ("Files Verified", count(copied.files - counters.unverified)),
        ("Skips Without Checksum", count(counters.skipped_by_time)),
    ];
    touched("rdistcp Counters", &ours)
}

fn beside(files: u64, value: u64) -> Option<u64> {
    (files > 0).then_some(value)
}

fn count(value: u64) -> Option<u64> {
    beside(value, value)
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
    use engine::Amount;

    use super::*;

    #[test]
    fn an_empty_file_touches_its_byte_counters() {
        let counters = Counters { skipped: Amount::file(0), directories: 2, ..Counters::default() };
        assert_eq!(
            render(&[apaches(&counters, Duration::ZERO), ours(&counters)]),
            "Counters: 4\n\tDistCp Counters\n\t\tBandwidth in Bytes=0\n\t\tBytes Skipped=0\n\t\tDIR_COPY=2\n\t\tFiles Skipped=1"
        );
    }
}
