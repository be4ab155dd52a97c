//! rdistcp under the programs that start it, and on old and odd hosts.

mod airflow;
mod hive;
mod hosts;
mod oozie;
mod signals;
mod support;
