//! Jobs on the `secure` profile. Hadoop's own shell reads the results back.

mod clusters;
mod federation;
#[path = "../harness/mod.rs"]
mod harness;
mod lifetimes;
mod logins;
mod relay;
mod secrets;
mod support;
mod zones;

use std::process::ExitCode;

use integration_tests::cluster::profiles::{Profile, Secure};
use libtest_mimic::Arguments;

use crate::harness::{Test, sharing, tests};

const QUICK: &[Test<Secure>] = tests![
    logins::a_ticket_cache_serves_a_job_whose_containers_have_only_tokens,
    logins::a_keytab_serves_without_a_ticket,
    logins::a_missing_credential_names_the_cluster_and_the_remedy,
    clusters::less_protection_than_the_setting_is_refused,
    secrets::none_shows_during_or_after_a_job_to_s3,
];

/// Each starts several JVMs that log in, or waits for a token to lapse. They run with `--include-ignored`.
const LONG: &[Test<Secure>] = tests![
    lifetimes::a_job_outlasts_its_block_tokens_and_two_renewal_periods,
    lifetimes::a_client_replaces_its_own_token,
    lifetimes::a_token_that_nobody_renews_fails_the_job_by_name,
    lifetimes::a_mirror_outlives_its_tokens_while_a_client_with_a_keytab_is_attached,
    logins::a_proxy_user_owns_the_job_and_its_files,
    logins::a_token_file_serves_local_copies,
    logins::a_token_that_has_the_hosts_name_serves_under_any_other,
    logins::a_schedulers_tokens_submit_jobs_and_outlast_them,
    clusters::datanodes_are_reached_at_each_level_of_protection,
    clusters::an_insecure_cluster_needs_the_fallback_setting,
    clusters::a_name_service_that_yarn_does_not_know_is_excluded_or_described,
    clusters::webhdfs_takes_tokens_over_tls,
    clusters::erasure_coded_files_need_only_a_ticket,
    federation::a_realm_that_trusts_ours_is_source_and_target,
    federation::a_job_survives_a_failover,
    federation::a_router_issues_the_jobs_token,
    federation::each_mount_of_a_view_gets_its_token,
    zones::files_move_between_keys_verified_and_are_then_skipped,
    zones::a_key_that_the_user_may_not_use_is_named,
    zones::erasure_coded_files_go_into_and_out_of_a_zone,
    zones::webhdfs_is_read_with_the_users_own_key,
    zones::raw_paths_copy_ciphertext_without_the_key,
];

fn main() -> ExitCode {
    libtest_mimic::run(&Arguments::from_args(), sharing("", || Secure::borrow().unwrap(), QUICK, LONG)).exit_code()
}
