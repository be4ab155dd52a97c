//! Memory does not grow with the number of files, however they are named.

use std::fs::{self, File};

use integration_tests::{Sandbox, process, wait_for};

use crate::support::local;

const FILES: u64 = 200_000;
/// A job of one file takes 22 MiB, mostly pages of the executable. Full sort buffers add 50, however many files follow.
const LIMIT_MIB: u64 = 80;
/// Fewer hard links than a file system allows for one file.
const LINKS_PER_FILE: u64 = 20_000;

/// The target has every file already, so that the test waits for no disk.
#[test]
#[ignore = "long: four jobs of 200,000 files, and needs an optimised build"]
fn a_long_list_a_wide_glob_a_flat_directory_and_a_large_group_fit_in_the_same_memory() {
    let sandbox = Sandbox::new();
    let mut list = String::new();
    for directory in ["s", "t"].map(|name| sandbox.local_dir().join(name)) {
        fs::create_dir(&directory).unwrap();
        let path = |index: u64| directory.join(format!("part-{index:06}"));
        for index in 0..FILES {
            match index % LINKS_PER_FILE {
                0 => drop(File::create(path(index)).unwrap()),
                offset => fs::hard_link(path(index - offset), path(index)).unwrap(),
            }
            if directory.ends_with("s") {
                list += &format!("file://{}\n", path(index).display());
            }
        }
    }
    sandbox.write("local/list", list);

    let peak_mib = |(args, counter): (&'static str, &str)| {
        let (mut job, mut peak) = (local(&sandbox).spawn(args.split(' ')), 0);
        wait_for("the job's end", || {
            peak = process::peak_resident_kib(job.pid()).unwrap_or(peak);
            job.has_ended().then_some(())
        });
        assert_eq!(job.wait().success().counter(counter), FILES, "{args}");
        (args, peak / 1024)
    };
    let peaks = [
        ("-f file://{local}/list file://{local}/t", "Files Skipped"),
        ("file://{local}/s/part-* file://{local}/t", "Files Skipped"),
        ("-update -delete -skipcrccheck file://{local}/s file://{local}/t", "Files Skipped"),
        ("--src file://{local}/s --dest file://{local}/merged --groupBy .*/(part)-.*", "FILES_COPIED"),
    ]
    .map(peak_mib);
    assert!(peaks.iter().all(|(_, mib)| (1..LIMIT_MIB).contains(mib)), "peak resident MiB: {peaks:#?}");
}
