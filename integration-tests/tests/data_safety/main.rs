//! Inputs on which a copier can lose, double or miss data, or hang, and the right outcome of each.

mod bounded_memory;
mod container_formats;
mod doubts;
mod filters;
mod local_files;
mod locks;
#[path = "../harness/open_file.rs"]
mod open_file;
mod outputs;
mod reach;
mod restarts;
mod stalls;
mod support;
mod unsafe_defaults;
