//! Gives each input the key of its output, by S3DistCp's rules: `[sequence]<name>[part][.<codec>]`.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io;
use std::path::Path;

use fancy_regex::Regex;
use futures::TryStreamExt;
use hadoop_io::CopyListingFileStatus;
use hadoop_io::codec::Codec;
use hadoop_io::listing::{Record, sort};

use super::{EarlierOutputs, S3DistCpPlanner};
use crate::listing::{self, ListingWriter};
use crate::model::{Event, JobError, JobSpec, OutputCodec, Placement, filter, keys};
use crate::plan::glob::children;

const MAX_CACHED_DIRECTORIES: usize = 1000;
const MAX_CACHED_NAMES: usize = 200_000;
/// The length of Hadoop's empty Snappy file. Its reader would not see data that is appended to one.
const EMPTY_SNAPPY_BYTES: u64 = 4;

pub struct Namer<'a> {
    planner: &'a S3DistCpPlanner<'a>,
    spec: &'a JobSpec,
    inputs_in_target: HashSet<String>,
    manifest_key: Option<String>,
    /// The inputs of one output are neighbours. A file that is extended is its own first input.
    listing: ListingWriter,
    /// One record for each output, to find those that share a name.
    outputs: ListingWriter,
    next_number: Option<u64>,
    earlier: &'a EarlierOutputs,
    /// The keys of earlier outputs that count as free, each with the digest of the inputs that it gets now.
    replaceable: BTreeMap<String, u128>,
    journal: &'a mut dyn FnMut(Event) -> io::Result<()>,
    /// The lengths of what the target has, by the key of its directory and its name.
    existing: HashMap<String, HashMap<String, u64>>,
}

struct Group {
    captures: String,
    directory: String,
    stem: String,
    first_input: String,
    codec: Option<Codec>,
    next_part: u64,
    open: Option<Part>,
}

struct Part {
    key: String,
    bytes: u64,
}

impl<'a> Namer<'a> {
    pub fn new(
        planner: &'a S3DistCpPlanner<'a>,
        spec: &'a JobSpec,
        inputs_in_target: HashSet<String>,
        [listing, outputs]: [&Path; 2],
        earlier: &'a EarlierOutputs,
        journal: &'a mut dyn FnMut(Event) -> io::Result<()>,
    ) -> Result<Self, JobError> {
        let (listing, outputs) = (listing::create(listing)?, listing::create(outputs)?);
        let next_number = planner.flags.first_number.map(|first| match planner.flags.group_by {
            Some(_) => first + earlier.final_count(),
            None => first.max(earlier.next_free_number()),
        });
        let manifest_key = planner.output_manifest(spec)?.map(|uri| format!("/{}", uri.name()));
        Ok(Namer {
            planner,
            spec,
            inputs_in_target,
            manifest_key,
            listing,
            outputs,
            next_number,
            earlier,
            replaceable: earlier.replaceable().into_keys().map(|key| (key, 0)).collect(),
            journal,
            existing: HashMap::new(),
        })
    }

    /// Returns, for each earlier output that may be replaced, the digest of the inputs that it gets now.
    pub async fn run(
        mut self,
        mut inputs: impl Iterator<Item = io::Result<Record>>,
    ) -> Result<BTreeMap<String, u128>, JobError> {
        match &self.planner.flags.group_by {
            Some(pattern) => self.name_groups(inputs, &filter::compile(pattern).map_err(JobError::invalid)?).await?,
            None if self.next_number.is_none() => inputs.try_for_each(|input| self.name_single(input?))?,
            None => sort(inputs, str::cmp, self.planner.scratch)?.try_for_each(|input| self.name_single(input?))?,
        }
        self.listing.flush()?;
        self.outputs.flush()?;
        Ok(self.replaceable)
    }

    fn name_single(&mut self, (mut key, input): Record) -> Result<(), JobError> {
        // An input keeps the number that an earlier run has given it, or it would be copied under a second name.
        let next_number = self.next_number;
        let own_number = next_number.and_then(|_| self.earlier.number_of(&input, self.planner.has_deleted_sources));
        match (own_number, next_number.filter(|_| !input.is_directory)) {
            (Some(_), _) => self.next_number = own_number,
            (None, Some(number)) => {
                (self.journal)(Event::Numbered { source: keys::short_fingerprint(&input.path), number })?
            }
            (None, None) => {}
        }
        if let Some((directory, name)) = keys::split(&key).filter(|_| !input.is_directory) {
            let name = match self.planner.flags.codec {
                OutputCodec::Keep => self.numbered(name, 0, None),
                codec => self.numbered(without_codec(name), 0, codec.for_input(name)),
            };
            key = format!("{directory}/{name}");
        }
        self.begin_output(&key, &input)?;
        self.next_number = own_number.and(next_number).or(self.next_number);
        Ok(self.listing.append(&key, &input)?)
    }

    async fn name_groups(
        &mut self,
        inputs: impl Iterator<Item = io::Result<Record>>,
        group_by: &Regex,
    ) -> Result<(), JobError> {
        let by_group = inputs.map(|input| {
            let (key, input) = input?;
            Ok((format!("{}\0{key}", captures(group_by, &input.path).map_err(std::io::Error::other)?), input))
        });
        let mut current: Option<Group> = None;
        for input in sort(by_group, str::cmp, self.planner.scratch)? {
            let (sort_key, input) = input?;
            let (captures, key) = sort_key.split_once('\0').unwrap_or_default();
            let Some(name) = captures.rsplit(['/', ':']).map(str::trim).find(|name| !name.is_empty()) else {
                return Err(JobError::invalid(format!("--groupBy captures no name from {}", input.path)));
            };
            let codec = self.planner.flags.codec.for_input(key);
            let mut group = current.take().filter(|group| group.captures == captures).unwrap_or_else(|| Group {
                captures: captures.into(),
                directory: keys::parent(key).unwrap_or_default().into(),
                stem: without_codec(name).into(),
                first_input: input.path.clone(),
                codec,
                next_part: 0,
                open: None,
            });
            if group.codec != codec {
                return Err(JobError::invalid(format!(
                    "{} and {} would be merged, but differ in their codecs; choose one with --outputCodec",
                    group.first_input, input.path
                )));
            }
            self.add_to(&mut group, &input).await?;
            current = Some(group);
        }
        Ok(())
    }

    /// The input that takes a part past the target size is its last.
    async fn add_to(&mut self, group: &mut Group, input: &CopyListingFileStatus) -> Result<(), JobError> {
        let mut part = match group.open.take() {
            Some(part) => part,
            None => self.begin_part(group, input).await?,
        };
        self.listing.append(&part.key, input)?;
        part.bytes += input.length;
        if let Some(digest) = self.replaceable.get_mut(&part.key) {
            *digest = digest.wrapping_add(keys::fingerprint(&input.path));
        }
        group.open = self.planner.flags.target_size.is_none_or(|size| part.bytes < size).then_some(part);
        Ok(())
    }

    /// Takes the next name that is free, or at first the last one that is taken, if that may be extended.
    async fn begin_part(&mut self, group: &mut Group, first: &CopyListingFileStatus) -> Result<Part, JobError> {
        self.list(&group.directory).await?;
        let (flags, is_first, mut last_taken) = (self.planner.flags, group.next_part == 0, None);
        let mut name = self.numbered(&group.stem, group.next_part, group.codec);
        while let Some(&len) = self.existing[&group.directory].get(&name) {
            group.next_part += 1;
            last_taken = Some((name, len));
            name = self.numbered(&group.stem, group.next_part, group.codec);
        }
        let can_grow = |len: u64| match group.codec {
            Some(Codec::Lzop) => false,
            Some(Codec::Snappy) if len == EMPTY_SNAPPY_BYTES => false,
            _ => flags.target_size.is_none_or(|size| len + first.length < size),
        };
        let extended = last_taken.filter(|(_, len)| flags.append_to_last && is_first && can_grow(*len));
        let key = format!("{}/{}", group.directory, extended.as_ref().map_or(&name, |(name, _)| name));
        self.begin_output(&key, first)?;
        match &extended {
            Some((_, length)) => {
                let path = self.spec.target.join(&key).to_string();
                self.listing.append(&key, &CopyListingFileStatus { path, length: *length, ..Default::default() })?;
            }
            None => group.next_part += 1,
        }
        Ok(Part { key, bytes: extended.map_or(0, |(_, len)| len) })
    }

    fn numbered(&self, stem: &str, part: u64, codec: Option<Codec>) -> String {
        let text = |number: Option<u64>| number.map(|number| number.to_string()).unwrap_or_default();
        let extension = codec.map(|codec| format!(".{}", codec.extension())).unwrap_or_default();
        format!("{}{stem}{}{extension}", text(self.next_number), text(Some(part).filter(|&part| part > 0)))
    }

    fn begin_output(&mut self, key: &str, first: &CopyListingFileStatus) -> Result<(), JobError> {
        if self.inputs_in_target.contains(key) {
            let output = self.spec.target.join(key);
            return Err(JobError::invalid(format!(
                "the output for {} would replace {output}, which is an input",
                first.path
            )));
        }
        if self.manifest_key.as_deref() == Some(key) {
            return Err(JobError::duplicate(&first.path, "the --outputManifest", self.spec.target.join(key)));
        }
        self.next_number = self.next_number.map(|number| number + u64::from(!first.is_directory));
        Ok(self.outputs.append(key, first)?)
    }

    async fn list(&mut self, key: &str) -> Result<(), JobError> {
        if self.existing.contains_key(key) {
            return Ok(());
        }
        let mut entries = HashMap::new();
        if self.spec.copy.options.placement != Placement::Atomic {
            let mut found = children(&**self.planner.stores, self.spec.target.join(key), true);
            while let Some((uri, status)) = found.try_next().await? {
                if !self.replaceable.contains_key(&format!("{key}/{}", uri.name())) {
                    entries.insert(uri.name().to_owned(), status.len);
                }
            }
        }
        if self.existing.len() > MAX_CACHED_DIRECTORIES
            || self.existing.values().map(HashMap::len).sum::<usize>() > MAX_CACHED_NAMES
        {
            self.existing.clear();
        }
        self.existing.insert(key.into(), entries);
        Ok(())
    }
}

fn without_codec(name: &str) -> &str {
    Codec::of_name(name).map_or(name, |(_, stem)| stem)
}

/// The text of all capture groups, joined. A group that took no part reads `null`, as in Java.
pub fn captures(group_by: &Regex, uri: &str) -> Result<String, fancy_regex::Error> {
    let found = group_by.captures(uri)?;
    let groups = found.iter().flat_map(|found| found.iter().skip(1));
    Ok(groups.map(|group| group.map_or("null", |group| group.as_str())).collect())
}
