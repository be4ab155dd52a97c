//! Jobs on separate hosts, whose network is cut, filtered or slow.

mod bad_hosts;
mod datanodes;
#[path = "../harness/mod.rs"]
mod harness;
mod links;
mod masters;
mod placement;
mod support;

use std::process::ExitCode;

use integration_tests::chaos::Round;
use integration_tests::cluster::profiles::{Hosts, Profile};
use libtest_mimic::Arguments;

use crate::harness::{Test, sharing, tests};

/// These start the `hosts` profile, which needs root. They run with `--include-ignored`.
const LONG: &[Test<Hosts>] = tests![
    bad_hosts::one_that_is_bad_from_the_start,
    bad_hosts::a_workers_goes_bad_for_good,
    bad_hosts::the_masters_goes_bad_for_good,
    bad_hosts::leaving_one_costs_no_attempt,
    bad_hosts::one_that_is_bad_for_ten_seconds,
    bad_hosts::a_source_is_not_ignored_for_the_fault_of_one,
    bad_hosts::a_fault_that_all_meet_fails_the_job,
    bad_hosts::a_dead_datanode_of_the_source_costs_only_its_first_files_their_tries,
    datanodes::the_one_that_hangs_is_left_out,
    datanodes::a_pipeline_outlasts_a_stalled_source,
    links::a_slow_one_is_not_taken_for_a_stalled_host,
    links::the_ceiling_holds_on_the_wire,
    masters::a_firewall_is_named_and_can_be_passed,
    masters::one_that_is_cut_off_for_40_seconds_harms_nothing,
    masters::one_that_comes_back_after_it_was_replaced_harms_nothing,
    placement::m_uses_that_many_hosts,
    placement::reads_are_local,
    chaos,
];

fn chaos(hosts: &Hosts) {
    // In rounds 55 and 62, a master that is cut off from the DataNodes has to look at merged files.
    [0, 1, 2, 55, 62].into_iter().for_each(|seed| hosts.on_gateway(|| Round::with_cut_host(seed).play()));
}

fn main() -> ExitCode {
    let trials = sharing("", || Hosts::borrow().unwrap(), &[], LONG);
    libtest_mimic::run(&Arguments { test_threads: Some(1), ..Arguments::from_args() }, trials).exit_code()
}
