//! Our classes have every member of Apache's.

use std::collections::BTreeSet;

use integration_tests::{NOTHING, Tool};

use crate::{apache_2_jar, apache_3_jar, drop_in_jar};

/// Each public or protected member by its name and descriptor, which is all that a JVM links by.
fn members(jar: &str, classes: &[&str]) -> BTreeSet<String> {
    let classes = classes.iter().map(|class| format!("org.apache.hadoop.tools.{class}"));
    let listing = Tool::new("javap").args(["-protected", "-s", "-cp", jar]).run(classes).success().stdout;
    let (lines, mut class, mut members) = (Vec::from_iter(listing.lines()), "", BTreeSet::new());
    for pair in lines.windows(2) {
        class = pair[0].split_once("class ").and_then(|(_, rest)| rest.split(' ').next()).unwrap_or(class);
        if let Some(descriptor) = pair[1].trim().strip_prefix("descriptor: ") {
            let name = pair[0].split(['(', ';']).next().unwrap().rsplit(' ').next().unwrap();
            members.insert(format!("{class} {name} {descriptor} static={}", pair[0].contains(" static ")));
        }
    }
    members
}

#[test]
fn the_classes_that_ours_hide_have_no_member_that_ours_lack() {
    let shared = ["DistCp", "DistCpOptions", "DistCpOptions$FileAttribute", "DistCpOptionSwitch", "OptionsParser"];
    let all = [&shared[..], &["DistCpOptions$Builder", "DistCpContext"]].concat();
    let ours = members(&drop_in_jar(), &all);
    for theirs in [members(&apache_3_jar(), &all), members(&apache_2_jar(), &shared)] {
        assert!(theirs.len() > 100, "{theirs:?}");
        assert_eq!(Vec::from_iter(theirs.difference(&ours)), NOTHING);
    }
}
