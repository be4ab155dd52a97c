//! A ceiling on bandwidth that changes with the time of day.

use chrono::{Local, NaiveTime, Timelike};
use hadoop_conf::parse_size;
use serde::{Deserialize, Serialize};

const DAY: i64 = 86_400;
const LEAST_BYTES_PER_SECOND: u64 = 1024;

/// Each step starts at a second of the day in UTC, and lasts until the next. `None` is no ceiling.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Timetable(Vec<(i64, Option<f64>)>);

impl Timetable {
    pub const EXPECTED: &str =
        "bytes per second from 1K up such as 200M, off, or a timetable such as 08:00=200M,19:00=off";

    pub fn constant(bytes_per_second: Option<f64>) -> Self {
        Timetable(vec![(0, bytes_per_second)])
    }

    /// Times are in the client's zone.
    pub fn parse(text: &str) -> Option<Self> {
        Self::parse_in_zone(text, Local::now().offset().local_minus_utc().into())
    }

    fn parse_in_zone(text: &str, seconds_east: i64) -> Option<Self> {
        let rate = |text: &str| match text.eq_ignore_ascii_case("off") {
            true => Some(None),
            false => parse_size(text).filter(|&bytes| bytes >= LEAST_BYTES_PER_SECOND).map(|bytes| Some(bytes as f64)),
        };
        if !text.contains('=') {
            return rate(text).map(Self::constant);
        }
        let step = |step: &str| {
            let (time, ceiling) = step.split_once('=')?;
            let time = NaiveTime::parse_from_str(time.trim(), "%H:%M").ok()?;
            Some(((i64::from(time.num_seconds_from_midnight()) - seconds_east).rem_euclid(DAY), rate(ceiling.trim())?))
        };
        let mut steps = text.split(',').map(step).collect::<Option<Vec<_>>>()?;
        steps.sort_by_key(|step| step.0);
        steps.windows(2).all(|pair| pair[0].0 != pair[1].0).then_some(Timetable(steps))
    }

    pub fn now(&self) -> Option<f64> {
        self.at(super::clock::now() / 1000)
    }

    fn at(&self, epoch_seconds: i64) -> Option<f64> {
        self.0.iter().rfind(|step| step.0 <= epoch_seconds.rem_euclid(DAY)).or(self.0.last())?.1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_step_lasts_through_midnight_in_any_zone() {
        for hours_east in [0, 9, -8] {
            let table = Timetable::parse_in_zone("19:00=off, 08:00=2K", hours_east * 3600).unwrap();
            let at = |hour: i64| table.at((24 + hour - hours_east) * 3600);
            assert_eq!([0, 7, 8, 18, 19, 23].map(at), [None, None, Some(2048.0), Some(2048.0), None, None]);
        }
    }

    #[test]
    fn refuses_what_is_no_timetable() {
        for text in ["25:00=1M", "08:00=1M,", "08:00=1M,08:00=off", "08:00", "8=1M", "08:00=0", "fast"] {
            assert_eq!(Timetable::parse(text), None, "{text}");
        }
    }
}
