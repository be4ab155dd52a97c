//! The counters as MapReduce prints them. One that nothing has touched is left out.

use std::time::Duration;

use engine::Counters;

pub fn render(counters: &Counters, elapsed: Duration) -> String {
    let Counters { copied, skipped, failed, deleted, .. } = *counters;
    let beside = |files: u64, value: u64| (files > 0).then_some(value);
    let count = |value: u64| beside(value, value);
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
    let ours = [
        ("Bytes Deleted", beside(deleted.files, deleted.bytes)),
        ("Files Deleted", count(deleted.files)),
        ("Files Not Verified", count(counters.unverified)),
        ("Files Verified", count(copied.files - counters.unverified)),
        ("Skips Without Checksum", count(counters.skipped_by_time)),
    ];
    let (mut text, mut total) = (String::new(), 0);
    for (group, members) in [("DistCp Counters", &apache[..]), ("rdistcp Counters", &ours[..])] {
        let lines: Vec<_> =
            members.iter().filter_map(|&(name, value)| Some(format!("\n\t\t{name}={}", value?))).collect();
        total += lines.len();
        if !lines.is_empty() {
            text += &format!("\n\t{group}{}", lines.concat());
        }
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
            render(&counters, Duration::ZERO),
            "Counters: 4\n\tDistCp Counters\n\t\tBandwidth in Bytes=0\n\t\tBytes Skipped=0\n\t\tDIR_COPY=2\n\t\tFiles Skipped=1"
        );
    }
}
