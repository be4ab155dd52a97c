//! Which side failed. `-i` forgives only the source.

use store::{Error, Uri};

use crate::error::Context;

#[derive(Clone, Debug)]
pub enum Failure {
    Source(Error),
    Target(Error),
    /// The worker was told to stop, or its lease lapsed.
    Stopped,
}

pub trait Blame<T> {
    fn reading(self, source: &Uri) -> Result<T, Failure>;
    fn on_target(self, verb: &str, destination: &Uri) -> Result<T, Failure>;
}

impl<T> Blame<T> for store::Result<T> {
    fn reading(self, source: &Uri) -> Result<T, Failure> {
        self.cannot("read", source).map_err(Failure::Source)
    }

    fn on_target(self, verb: &str, destination: &Uri) -> Result<T, Failure> {
        self.cannot(verb, destination).map_err(Failure::Target)
    }
}
