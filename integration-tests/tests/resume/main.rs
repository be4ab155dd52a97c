//! Jobs that end early: taking them up again, discarding them, their logs, and what earlier releases have left.

mod changes_between_runs;
mod inside_files;
mod job_directories;
mod logs;
mod released_formats;
mod support;
mod whole_files;
