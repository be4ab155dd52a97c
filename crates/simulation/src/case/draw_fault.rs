//! Draws faults while a job runs.

use std::time::Duration;

use super::draw::Chance;
use super::file_generator::FileGenerator;
use super::{Action, CallClass, Fault, LEASE, Moment, Outage, Role};
use crate::memory::{Call, Operation, Tree, split};
use crate::paths::{Area, SOURCE};
use crate::table::is_in_table;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Family {
    Error,
    Stall,
    Flip,
    Kill,
    CutOff,
    BadHost,
    Edit,
    SecondJob,
}

/// A case has only some families of faults, so that one family does not always end the job before another can show.
#[derive(Clone, Debug)]
pub struct FaultGenerator {
    generator: FileGenerator,
    families: Vec<Family>,
    /// The chance of a fault at the first call of each class.
    rate: f64,
    faults_left: u32,
}

impl FaultGenerator {
    pub(super) fn draw(mut generator: FileGenerator, has_second_job: bool) -> FaultGenerator {
        use Family::*;
        let rng = &mut generator.rng;
        let chances = [(Error, 45), (Stall, 20), (Flip, 20), (Kill, 55), (CutOff, 20), (BadHost, 25), (Edit, 40)];
        let mut families: Vec<_> =
            chances.iter().filter(|(_, chance)| rng.percent(*chance)).map(|pair| pair.0).collect();
        families.extend(has_second_job.then_some([SecondJob; 2]).into_iter().flatten());
        FaultGenerator {
            families,
            rate: rng.pick(&[0.03, 0.06, 0.12, 0.25]),
            faults_left: rng.pick(&[1, 2, 4, 12]),
            generator,
        }
    }

    pub(super) fn with_generator(&self, generator: FileGenerator) -> FaultGenerator {
        FaultGenerator { generator, ..self.clone() }
    }

    pub(super) fn is_idle(&self) -> bool {
        self.families.is_empty()
    }

    /// The chance falls with each call of a class, so a rare call such as a final rename gets its share of faults.
    pub fn draw_at_call(
        &mut self,
        class: CallClass,
        index: u32,
        call: &Call,
        sources: impl FnOnce() -> Tree,
    ) -> Option<Fault> {
        let rng = &mut self.generator.rng;
        let weight = match (class.area, class.operation) {
            (Area::Staging | Area::Host, _) => 0.25,
            (Area::Target, Operation::Rename | Operation::CompleteUpload | Operation::Delete | Operation::Write) => 3.0,
            _ => 1.0,
        };
        if self.faults_left == 0
            || self.families.is_empty()
            || rng.f64() * f64::from(index + 2) > 2.0 * self.rate * weight
        {
            return None;
        }
        let mut moment = rng.pick(&[Moment::BeforeEffect, Moment::AfterEffect]);
        let is_write = class.operation.changes_data();
        let carries_bytes = class.operation.carries_bytes();
        let action = match (rng.pick(&self.families), rng.u32(..10)) {
            (Family::Error, 0) => Action::Unreachable,
            (Family::Error, 1..3) if is_write => Action::LateEffect(Duration::from_millis(rng.u64(1..=100))),
            (Family::Error, 1..4) if class.operation == Operation::List && class.area == Area::Source => {
                Action::FalseNotFound
            }
            (Family::Error, _) => Action::Error(rng.pick(&[1, 1, 1, 3, 10])),
            // Only a stream can stall for ever: it may wait for another, whereas a call to a server has a deadline.
            (Family::Stall, 0..5) if carries_bytes && class.area == Area::Source => Action::Stall(Duration::MAX),
            (Family::Stall, 0..3) => Action::Timeout,
            (Family::Stall, _) => Action::Stall(rng.pick(&[LEASE / 8, LEASE / 2, LEASE * 2])),
            (Family::Flip, _) if carries_bytes => Action::FlipByte,
            (Family::Flip, _) => return None,
            (Family::Kill, 0) => Action::Interrupt,
            (Family::Kill, _) => Action::Kill(rng.pick(&[Role::Client, Role::Master, Role::Master, Role::Worker])),
            (Family::CutOff, _) => Action::CutOff(rng.pick(&[Role::Master, Role::Worker])),
            (Family::BadHost, _) if matches!(class.area, Area::Source | Area::Target) => Action::BadHost(
                rng.pick(&[Outage::Refused, Outage::Dropped, Outage::DataNodes]),
                rng.pick(&[LEASE / 3, LEASE * 2, LEASE * 1000]),
            ),
            (Family::BadHost, _) => return None,
            (Family::SecondJob, _) => {
                self.families.retain(|family| *family != Family::SecondJob);
                self.faults_left += 1;
                Action::StartSecondJob
            }
            (Family::Edit, _) => {
                let name = split(call.other.as_ref().unwrap_or(&call.path)).1;
                Action::Edit(self.generator.edit(&entries_of(&sources()), Some(name))?)
            }
        };
        if matches!(action, Action::LateEffect(_) | Action::FalseNotFound | Action::FlipByte | Action::BadHost(..)) {
            moment = Moment::BeforeEffect;
        }
        self.faults_left -= 1;
        Some(Fault { class, index, moment, action })
    }
}

/// The sources that may be edited, as [`FileGenerator::edit`] takes them.
fn entries_of(tree: &Tree) -> Vec<(String, Option<usize>)> {
    let entry = |key: &str, len| (key.trim_end_matches('/').to_owned(), (!key.ends_with('/')).then_some(len));
    tree.below(SOURCE).filter(|(key, _)| !is_in_table(key)).map(|(key, node)| entry(key, node.content.len())).collect()
}
