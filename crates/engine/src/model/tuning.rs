//! The settings that shape a job's pace, read once so that a wrong value stops it before it starts.

use std::num::{NonZeroU32, NonZeroUsize};
use std::time::Duration;

use hadoop_conf::{Configuration, Error};
use serde::{Deserialize, Serialize};

use super::{Options, Timetable};

const DEFAULT_MAPS: u32 = 20;
const DEFAULT_MIB_PER_MAP: f64 = 100.0;
/// Up to this round trip, the minimum numbers in flight keep a worker busy. Beyond it they grow in proportion.
const NEAR: Duration = Duration::from_millis(5);
/// From this round trip on, a stream is held back by its TCP window, so smaller files are divided too.
const FAR: Duration = Duration::from_millis(10);
const LEAST_STREAMS: usize = 4;
const LEAST_SMALL_FILES: usize = 64;
/// No store splits a smaller object into parts.
const LEAST_MULTIPART_BYTES: u64 = 5 << 20;
/// With two sockets each, these stay under the usual limit of 1,024 open files.
const MOST_SMALL_FILES: usize = 384;

/// What one worker has in transit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct InFlight {
    pub streams: usize,
    pub small_files: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tuning {
    /// Includes the master's own container.
    pub max_containers: u32,
    /// Large files in transit in the whole job, if the user set a limit.
    pub max_streams: Option<u32>,
    /// Over how many hosts the user wants the work spread, by `-m`.
    pub spread: u32,
    /// Bytes per second for the whole job.
    pub bandwidth: Timetable,
    /// Small files in transit in the whole job, which is what loads a NameNode.
    pub max_small_files: usize,
    pub directories_at_once: usize,
    pub small_files_per_worker: usize,
    pub streams_per_worker: usize,
    /// How far a long round trip may raise the two numbers above. It is 0 where the user has set the key.
    #[serde(default)]
    pub most_in_flight: InFlight,
    /// A further container is worth asking for with this much work left for it.
    pub files_per_container: u64,
    pub bytes_per_container: u64,
    pub split_entries: u64,
    /// A file of this size or more takes a stream of its own. Smaller ones go many at a time.
    pub large_from_bytes: u64,
    /// Of a file of this size or more, what an attempt has sent is kept for the next.
    pub resume_from_bytes: u64,
    /// A file of this size or more is copied in ranges.
    pub divide_from_bytes: u64,
    /// Replaces `divide_from_bytes` on a long link. `None` if the user has set that key.
    #[serde(default)]
    pub far_divide_from_bytes: Option<u64>,
    pub tries_per_split: u32,
    pub lease: Duration,
    /// How long a busy worker may go without moving a byte or ending a file.
    pub stall_limit: Option<Duration>,
}

impl Tuning {
    /// Whether an object of this length may go up in parts.
    pub(crate) fn may_have_parts(&self, len: u64) -> bool {
        len >= self.large_from_bytes.min(LEAST_MULTIPART_BYTES)
    }

    pub fn new(options: &Options, conf: &Configuration) -> Result<Self, Error> {
        let count = |key: &str, default: usize| Ok(conf.parse(key)?.map_or(default, NonZeroUsize::get));
        let running_limit = conf.parse::<i64>("mapreduce.job.running.map.limit")?.filter(|&limit| limit > 0);
        let running_limit = running_limit.map(|limit| u32::try_from(limit).unwrap_or(u32::MAX));
        let max_containers = options.maps.unwrap_or(DEFAULT_MAPS).min(running_limit.unwrap_or(u32::MAX));
        let listing_threads = options.listing_threads.or(conf.parse("distcp.liststatus.threads")?).unwrap_or(0);
        let stall_limit = conf.parse::<i64>("mapreduce.task.timeout")?.unwrap_or(600_000);
        let memory = |key| Ok::<_, Error>(conf.parse::<i64>(key)?.filter(|&mib| mib > 0).unwrap_or(1024) as usize);
        let mib = memory("mapreduce.map.memory.mb")?.min(memory("yarn.app.mapreduce.am.resource.mb")?);
        let unless_set = |key, most: usize| if conf.get(key).is_some() { 0 } else { most };
        Ok(Tuning {
            max_containers,
            max_streams: options.maps.or(running_limit).map(|_| max_containers),
            spread: options.maps.map_or(1, |_| max_containers),
            bandwidth: bandwidth(options, conf, max_containers)?,
            max_small_files: count("rdistcp.job.small.files", 1024)?,
            directories_at_once: listing_threads.clamp(16, 40) as usize,
            small_files_per_worker: count("rdistcp.worker.small.files", LEAST_SMALL_FILES)?.min(1024),
            streams_per_worker: count("rdistcp.worker.streams", LEAST_STREAMS)?.min(1024),
            most_in_flight: InFlight {
                streams: unless_set("rdistcp.worker.streams", (mib / 32).min(64)),
                small_files: unless_set("rdistcp.worker.small.files", (mib * 3 / 8).min(MOST_SMALL_FILES)),
            },
            files_per_container: count("rdistcp.container.work.files", 4000)? as u64,
            bytes_per_container: conf.size("rdistcp.container.work.bytes")?.unwrap_or(1 << 30).max(1),
            split_entries: count("rdistcp.split.entries", 500)?.min(10_000) as u64,
            large_from_bytes: conf.size("rdistcp.large.from.bytes")?.unwrap_or(8 << 20),
            resume_from_bytes: conf.size("rdistcp.resume.from.bytes")?.unwrap_or(256 << 20).max(1),
            divide_from_bytes: conf.size("rdistcp.divide.from.bytes")?.unwrap_or(1 << 30),
            far_divide_from_bytes: conf.get("rdistcp.divide.from.bytes").is_none().then_some(256 << 20),
            tries_per_split: conf.parse("mapreduce.map.maxattempts")?.map_or(4, NonZeroU32::get),
            lease: Duration::from_millis(count("rdistcp.worker.lease.ms", 30_000)?.max(2000) as u64),
            stall_limit: (stall_limit > 0).then(|| Duration::from_millis(stall_limit as u64)),
        })
    }

    pub fn in_flight(&self, round_trip: Duration) -> InFlight {
        let grown = |least: usize, most: usize| ((least as f64 * round_trip.div_duration_f64(NEAR)) as usize).min(most);
        let InFlight { streams, small_files } = self.most_in_flight;
        InFlight {
            // A stream carries megabytes in a round trip, so one for each 5 ms is enough.
            streams: grown(1, streams).max(self.streams_per_worker),
            small_files: grown(LEAST_SMALL_FILES, small_files).max(self.small_files_per_worker),
        }
    }

    /// The size from which to divide. A file that any link would divide always gets the same ranges, so it can resume.
    pub fn divide_from(&self, len: u64, round_trip: Duration) -> u64 {
        let is_far = round_trip >= FAR && len < self.divide_from_bytes;
        self.far_divide_from_bytes.filter(|_| is_far).unwrap_or(self.divide_from_bytes)
    }
}

fn bandwidth(options: &Options, conf: &Configuration, maps: u32) -> Result<Timetable, Error> {
    const CEILING: &str = "rdistcp.max.bandwidth";
    const PER_MAP: &str = "distcp.map.bandwidth.mb";
    if let Some(text) = conf.get(CEILING) {
        return Timetable::parse(text).ok_or_else(|| Error::bad_value(CEILING, text, Timetable::EXPECTED));
    }
    match options.bandwidth_per_map.or(conf.parse(PER_MAP)?).unwrap_or(DEFAULT_MIB_PER_MAP) {
        mib if mib > 0.0 => {
            Ok(Timetable::constant(Some((mib * f64::from(maps) * f64::from(1 << 20)).clamp(1.0, 1e18))))
        }
        mib => Err(Error::bad_value(PER_MAP, &mib.to_string(), "MiB per second, above 0")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn in_flight(settings: &[(&str, &str)], millis: u64) -> (usize, usize) {
        let conf = Configuration::from_pairs(settings.iter().map(|(key, value)| (key.to_string(), value.to_string())));
        let sizes = Tuning::new(&Options::default(), &conf).unwrap().in_flight(Duration::from_millis(millis));
        (sizes.streams, sizes.small_files)
    }

    #[test]
    fn more_is_in_flight_on_a_long_link_within_the_memory_and_the_users_keys() {
        assert_eq!([0, 10, 40, 900].map(|millis| in_flight(&[], millis)), [(4, 64), (4, 128), (8, 384), (32, 384)]);
        assert_eq!(in_flight(&[("mapreduce.map.memory.mb", "256")], 900), (8, 96));
        assert_eq!(in_flight(&[("rdistcp.worker.streams", "2"), ("rdistcp.worker.small.files", "5")], 900), (2, 5));
    }
}
