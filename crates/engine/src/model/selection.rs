//! Which files a job takes, by their time and size.

use chrono::{DateTime, Local, NaiveDate, NaiveDateTime, NaiveTime};
use hadoop_conf::{Configuration, parse_size};
use serde::{Deserialize, Serialize};

use super::controls::value;
use super::{JobError, clock};

const TIME: &str = "a date such as 2026-01-31, a time such as 2026-01-31T08:00:00Z, or an age such as 12h or 7d";
const SIZE: &str = "a size such as 4096, 64K or 2G";

/// Times are epoch milliseconds, so that a restarted master draws the same line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Selection {
    newer_than: Option<i64>,
    older_than: Option<i64>,
    min_size: Option<u64>,
    max_size: Option<u64>,
}

impl Selection {
    pub(super) fn read(conf: &Configuration) -> Result<Self, JobError> {
        let selection = Selection {
            newer_than: value(conf, "newer-than", TIME, parse_time)?,
            older_than: value(conf, "older-than", TIME, parse_time)?,
            min_size: value(conf, "min-size", SIZE, parse_size)?,
            max_size: value(conf, "max-size", SIZE, parse_size)?,
        };
        if selection.newer_than.zip(selection.older_than).is_some_and(|(from, to)| from >= to) {
            return Err(JobError::invalid(
                "no file is both that new and that old; try --newer-than 7d --older-than 1d",
            ));
        }
        if selection.min_size.zip(selection.max_size).is_some_and(|(least, most)| least > most) {
            return Err(JobError::invalid("--min-size is above --max-size; try --min-size 1M --max-size 1G"));
        }
        Ok(selection)
    }

    /// Each flag that sets a time, with that time as text.
    pub(super) fn times(&self) -> impl Iterator<Item = (&'static str, String)> {
        let times = [("newer-than", self.newer_than), ("older-than", self.older_than)].into_iter();
        times.filter_map(|(flag, time)| Some((flag, DateTime::from_timestamp_millis(time?)?.to_rfc3339())))
    }

    pub(crate) fn sizes(&self) -> [Option<u64>; 2] {
        [self.min_size, self.max_size]
    }

    /// A file of exactly one time is newer than it, so that two jobs on either side of it miss nothing.
    pub(crate) fn takes(&self, len: u64, modified: i64) -> bool {
        self.newer_than.is_none_or(|time| modified >= time)
            && self.older_than.is_none_or(|time| modified < time)
            && self.min_size.is_none_or(|size| len >= size)
            && self.max_size.is_none_or(|size| len <= size)
    }
}

/// A time without a zone is in the client's.
fn parse_time(text: &str) -> Option<i64> {
    let units = [('s', 1), ('m', 60), ('h', 3600), ('d', 86_400), ('w', 7 * 86_400)];
    if let Some((count, seconds)) =
        units.into_iter().find_map(|(unit, seconds)| Some((text.strip_suffix(unit)?, seconds)))
    {
        return Some(clock::now() - i64::from(count.parse::<u32>().ok()?) * seconds * 1000);
    }
    let text = text.replace(' ', "T");
    if let Ok(time) = DateTime::parse_from_rfc3339(&text) {
        return Some(time.timestamp_millis());
    }
    let local = (text.parse::<NaiveDateTime>().or_else(|_| NaiveDateTime::parse_from_str(&text, "%Y-%m-%dT%H:%M")))
        .or_else(|_| text.parse::<NaiveDate>().map(|date| date.and_time(NaiveTime::MIN)));
    Some(local.ok()?.and_local_timezone(Local).earliest()?.timestamp_millis())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_dates_times_and_ages() {
        assert_eq!(parse_time("1970-01-02T01:00:00+01:00"), Some(86_400_000));
        assert_eq!(parse_time("2026-01-31 08:30").unwrap() - parse_time("2026-01-31").unwrap(), 510 * 60_000);
        assert!((parse_time("1w").unwrap() - parse_time("168h").unwrap()).abs() < 60_000);
        assert!(
            ["2026-02-30", "31.1.2026", "-1d", "7", "yesterday"].into_iter().all(|text| parse_time(text).is_none())
        );
    }
}
