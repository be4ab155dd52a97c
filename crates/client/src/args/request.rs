//! Gives flags their meaning, with Apache DistCp's clamping and its illegal combinations.

use std::path::Path;

use engine::model::{Existing, Options, Placement, Preserve, Request, SnapshotRange, Sources, Verify};

use super::UsageError;
use super::scan::Line;

const ALL_ATTRIBUTES: &str = "rbugpcaxte";
const MAX_LISTING_THREADS: u32 = 40;

pub(super) fn build(line: &Line) -> Result<Request, UsageError> {
    let (sources, target) = sources_and_target(line)?;
    let request = Request {
        sources,
        target,
        options: options(line)?,
        snapshots: snapshots(line)?,
        filters_file: filters_file(line)?,
        atomic_parent: line.value("tmp").filter(|dir| !dir.is_empty()).map(str::to_owned),
        log_dir: path(line, "log")?,
        track_dir: path(line, "xtrack")?,
        src_dest: None,
    };
    check_combinations(line, &request)?;
    Ok(request)
}

fn sources_and_target(line: &Line) -> Result<(Sources, String), UsageError> {
    let (target, sources) = line.paths.split_last().ok_or(UsageError::new("no source and target are given"))?;
    if line.paths.contains(&"") {
        return Err(UsageError::new("a path is empty"));
    }
    let sources = match (path(line, "f")?, sources) {
        (Some(list), []) => Sources::ListFile(list),
        (Some(list), [source, ..]) => {
            return Err(UsageError::new(format!("both -f {list} and the source {source} are given; choose one")));
        }
        (None, []) => return Err(UsageError::new(format!("a source and a target are needed, not only {target}"))),
        (None, _) => Sources::Paths(sources.iter().map(|source| source.to_string()).collect()),
    };
    Ok((sources, target.to_string()))
}

fn options(line: &Line) -> Result<Options, UsageError> {
    let blocks_per_chunk = positive(line, "blocksperchunk")?;
    let mut preserve = line.value("p").map(parse_preserve).transpose()?.unwrap_or_default();
    // Ranges can be joined only if they end at block boundaries.
    preserve.block_size |= blocks_per_chunk.is_some();
    let listing_threads = positive(line, "numListstatusThreads")?.filter(|_| !line.has("useiterator"));
    // It has no effect, but must be a number.
    positive(line, "copybuffersize")?;
    Ok(Options {
        existing: match (line.has("update"), line.has("overwrite")) {
            (true, _) if line.has("append") && blocks_per_chunk.is_none() => Existing::Append,
            (true, _) => Existing::Update,
            (_, true) => Existing::Overwrite,
            _ => Existing::Keep,
        },
        delete: line.has("delete"),
        placement: match (line.has("atomic"), line.has("direct")) {
            (true, _) => Placement::Atomic,
            (_, true) => Placement::Direct,
            _ => Placement::Temporary,
        },
        verify: if line.has("skipcrccheck") { Verify::Length } else { Verify::Checksum },
        preserve,
        update_root: line.has("updateRoot"),
        ignore_failures: line.has("i"),
        verbose_log: line.has("v"),
        maps: positive(line, "m")?.or(line.has("m").then_some(1)),
        bandwidth_per_map: line.value("bandwidth").map(parse_bandwidth).transpose()?,
        listing_threads: listing_threads.map(|threads| threads.min(MAX_LISTING_THREADS)),
        blocks_per_chunk,
        delete_sources: false,
    })
}

/// An empty string selects every attribute.
pub(super) fn parse_preserve(letters: &str) -> Result<Preserve, UsageError> {
    let mut preserve = Preserve::default();
    for letter in if letters.is_empty() { ALL_ATTRIBUTES } else { letters }.chars() {
        let attribute = match letter.to_ascii_lowercase() {
            'r' => &mut preserve.replication,
            'b' => &mut preserve.block_size,
            'u' => &mut preserve.owner,
            'g' => &mut preserve.group,
            'p' => &mut preserve.mode,
            'c' => &mut preserve.checksum_type,
            'a' => &mut preserve.acl,
            'x' => &mut preserve.xattrs,
            't' => &mut preserve.times,
            'e' => &mut preserve.erasure_coding,
            _ => {
                let problem = format!("'{letter}' in -p{letters} is not one of the attributes {ALL_ATTRIBUTES}");
                return Err(UsageError::new(problem));
            }
        };
        *attribute = true;
    }
    Ok(preserve)
}

fn parse_bandwidth(text: &str) -> Result<f64, UsageError> {
    let bandwidth = text.parse().ok().filter(|bandwidth: &f64| bandwidth.is_finite() && *bandwidth > 0.0);
    bandwidth.ok_or_else(|| UsageError::new(format!("-bandwidth needs a number of MiB/s above 0, not '{text}'")))
}

/// The flag's whole number, unless the flag is absent or the number is 0 or less.
fn positive(line: &Line, name: &str) -> Result<Option<u32>, UsageError> {
    let Some(text) = line.value(name) else { return Ok(None) };
    let number: i32 =
        text.parse().map_err(|_| UsageError::new(format!("-{name} needs a whole number, not '{text}'")))?;
    Ok(u32::try_from(number).ok().filter(|&number| number > 0))
}

fn path(line: &Line, name: &str) -> Result<Option<String>, UsageError> {
    match line.value(name) {
        Some("") => Err(UsageError::new(format!("the path after -{name} is empty"))),
        path => Ok(path.map(str::to_owned)),
    }
}

fn filters_file(line: &Line) -> Result<Option<String>, UsageError> {
    match path(line, "filters")? {
        Some(file) if file.contains(".*") && !Path::new(&file).exists() => {
            Err(UsageError::new(format!("-filters takes a local file of patterns, not the pattern '{file}' itself")))
        }
        file => Ok(file),
    }
}

fn snapshots(line: &Line) -> Result<Option<SnapshotRange>, UsageError> {
    let name = if line.has("diff") { "diff" } else { "rdiff" };
    let Some(&[from, to]) = line.values(name) else { return Ok(None) };
    if from.trim().is_empty() || to.trim().is_empty() {
        return Err(UsageError::new(format!("a snapshot name after -{name} is blank")));
    }
    Ok(Some(SnapshotRange { from: from.to_owned(), to: to.to_owned(), reverse: name == "rdiff" }))
}

/// In Apache's order, so that the same fault is reported first.
fn check_combinations(line: &Line, request: &Request) -> Result<(), UsageError> {
    let options = &request.options;
    let (update, diff) = (line.has("update"), request.snapshots.is_some());
    let (atomic, append) = (line.has("atomic"), line.has("append") && options.blocks_per_chunk.is_none());
    let rules = [
        (options.delete && diff, "-delete cannot be combined with -diff or -rdiff, which delete by themselves"),
        (request.atomic_parent.is_some() && !atomic, "-tmp needs -atomic"),
        (atomic && update, "-atomic cannot be combined with -update"),
        (options.delete && options.existing == Existing::Keep, "-delete needs -update or -overwrite"),
        (update && line.has("overwrite"), "-update cannot be combined with -overwrite"),
        (append && !update, "-append needs -update"),
        (append && line.has("skipcrccheck"), "-append cannot be combined with -skipcrccheck"),
        (diff && !update, "-diff and -rdiff need -update"),
        (line.has("diff") && line.has("rdiff"), "-diff cannot be combined with -rdiff"),
        (options.verbose_log && request.log_dir.is_none(), "-v needs -log"),
    ];
    rules.into_iter().find(|&(broken, _)| broken).map_or(Ok(()), |(_, problem)| Err(UsageError::new(problem)))
}
