//! The contract of `store::Store`, checked on every back end against the real cluster.

mod attributes;
mod certificates;
mod clouds;
mod data;
mod fixture;
mod locations;
mod memory;
mod names;
mod object_access;
mod objects;
mod replicated;
mod router;
mod seaweed;
mod snapshots;
mod striped;
mod tls_cluster;
mod view;
mod web;
mod zone;

/// Makes one test of each check for each back end.
macro_rules! check {
    ($checks:tt on $($backend:ident),+) => {
        $(mod $backend {
            $crate::check!(@each $backend $checks);
        })+
    };
    (@each $backend:ident [$($check:ident),+ $(,)?]) => {
        $(#[tokio::test]
        async fn $check() {
            let fixture = $crate::fixture::Fixture::$backend();
            super::$check(&fixture).await;
            fixture.remove_from_named_bucket().await;
        })+
    };
}
use check;
