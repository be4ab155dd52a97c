//! Runs the real client, master and workers in one thread, on stores in memory and a virtual clock, with faults.
//!
//! A seed fixes everything. `docs/simulation.md` says what is modelled.

mod case;
mod checker;
mod content;
mod faults;
mod launch;
mod leftovers;
mod live;
pub mod memory;
mod model;
mod panics;
mod paths;
mod play;
mod process;
mod search;
mod servers;
mod shrink;
mod story;
mod table;
mod world;

pub use case::Case;
pub use play::{Played, play};
pub use search::{Findings, explain, search};
pub use world::Detail;
