//! Gives flags their meaning, and refuses the combinations that cannot work.

use engine::model::{Existing, Options, OutputCodec, Placement, Preserve, Request, Sources, SrcDest, Verify};
use hadoop_io::codec::Codec;

use super::super::UsageError;
use super::super::request::parse_preserve;
use super::super::secrets::without_login;
use super::scan::Line;
use super::{FLAGS, Takes, refusal, refusal_with};

/// Jindo's own default, which `--bandwidth` is multiplied by.
const DEFAULT_PARALLELISM: u32 = 10;
const RELATIVE_DEST_EXIT: i32 = 4;
const RELATIVE_SRC_EXIT: i32 = 5;
const OTHER_CLOUDS: [&str; 6] = ["cosKey", "cosSecret", "cosEndPoint", "obsKey", "obsSecret", "obsEndPoint"];

pub fn build(line: &Line) -> Result<Request, UsageError> {
    if let Some(name) = OTHER_CLOUDS.iter().find(|name| line.value(name).is_some()) {
        return Err(refusal(format!("--{name} is not supported, since {}:// is not", &name[..3])));
    }
    let source = absolute_path(line, "src", RELATIVE_SRC_EXIT)?;
    let target = absolute_path(line, "dest", RELATIVE_DEST_EXIT)?;
    let src_dest = selection_and_naming(line)?;
    check_combinations(line, &src_dest)?;
    // They have no effect, but must be numbers.
    for name in ["filesPerMapper", "perNum", "byte", "jobBatch", "taskBatch"] {
        line.number(name, "a whole number", |_: &i64| true)?;
    }
    Ok(Request {
        sources: Sources::Paths(vec![source]),
        target,
        options: options(line)?,
        snapshots: None,
        filters_file: line.text("filters"),
        atomic_parent: None,
        log_dir: None,
        track_dir: None,
        src_dest: Some(src_dest),
    })
}

fn absolute_path(line: &Line, name: &str, exit_code: i32) -> Result<String, UsageError> {
    let path = line.value(name).ok_or_else(|| refusal(format!("expected argument --{name}")))?;
    let after_scheme = path.split_once(':').filter(|(scheme, _)| !scheme.contains('/')).map_or(path, |(_, rest)| rest);
    if !after_scheme.starts_with('/') {
        return Err(refusal_with(
            exit_code,
            format!("--{name} must be an absolute path, not '{}'", without_login(path)),
        ));
    }
    Ok(path.to_owned())
}

fn options(line: &Line) -> Result<Options, UsageError> {
    let is_bandwidth = |&mib: &f64| mib == -1.0 || mib.is_finite() && mib > 0.0;
    let bandwidth = line.number("bandwidth", "MiB/s above 0, or -1 for no limit", is_bandwidth)?.filter(|&n| n > 0.0);
    let parallelism = line.number("parallelism", "a whole number above 0", |&tasks: &u32| tasks > 0)?;
    Ok(Options {
        existing: if line.is_on("update") { Existing::Update } else { Existing::Overwrite },
        delete: line.is_on("syncSourceDelete"),
        delete_sources: line.is_on("deleteOnSuccess"),
        placement: if line.is_on("enableTransaction") && !line.is_on("diff") {
            Placement::Atomic
        } else {
            Placement::Temporary
        },
        verify: if line.is_on("disableChecksum") { Verify::Length } else { Verify::Checksum },
        preserve: if line.is_on("preserveMeta") { parse_preserve("")? } else { Preserve::default() },
        ignore_failures: line.is_on("ignore"),
        maps: parallelism.or(bandwidth.map(|_| DEFAULT_PARALLELISM)),
        bandwidth_per_map: bandwidth,
        ..Options::default()
    })
}

fn selection_and_naming(line: &Line) -> Result<SrcDest, UsageError> {
    let target_mib = line.number("targetSize", "a whole number of MiB above 0", |&mib: &u64| mib > 0)?;
    let first_number = line.number("startingIndex", "a whole number, 0 or more", |&index: &i64| index >= 0)?;
    Ok(SrcDest {
        pattern: line.text("srcPattern"),
        prefixes_file: line.text("srcPrefixesFile"),
        group_by: line.text("groupBy"),
        target_size: target_mib.filter(|_| line.value("groupBy").is_some()).map(|mib| mib.saturating_mul(1 << 20)),
        append_to_last: line.is_on("appendToLastFile"),
        codec: line.value("outputCodec").map(output_codec).transpose()?.unwrap_or_default(),
        first_number: line.is_on("numberFiles").then(|| first_number.map_or(0, i64::unsigned_abs)),
        output_manifest: line.text("outputManifest"),
        previous_manifest: line.text("previousManifest"),
        forgives_missing_manifest: line.value("requirePreviousManifest") == Some("false"),
        copies_from_manifest: line.is_on("copyFromManifest"),
        copies_directories: ["update", "preserveMeta", "syncSourceDelete"].iter().any(|name| line.is_on(name)),
        cleans_up_pending: line.is_on("cleanUpPending"),
        is_diff: line.is_on("diff"),
    })
}

fn output_codec(name: &str) -> Result<OutputCodec, UsageError> {
    Ok(match name.to_ascii_lowercase().as_str() {
        "keep" => OutputCodec::Keep,
        "none" => OutputCodec::Plain,
        "gz" | "gzip" => OutputCodec::Compressed(Codec::Gzip),
        "lzo" | "lzop" => OutputCodec::Compressed(Codec::Lzop),
        "snappy" => OutputCodec::Compressed(Codec::Snappy),
        "zst" | "zstd" => OutputCodec::Compressed(Codec::Zstd),
        _ => return Err(refusal(format!("the codec '{name}' is none of gz, lzo, snappy, zstd, none and keep"))),
    })
}

/// No flag of the first list goes with any of the second, for the reason given.
const CONFLICTS: [(&[&str], &[&str], &str); 7] = [
    (
        &["update", "diff", "syncSourceDelete"],
        &["groupBy", "numberFiles", "outputCodec"],
        "it pairs each source with an exact copy of the same name",
    ),
    (
        &["syncSourceDelete"],
        &["previousManifest", "outputManifest", "srcPrefixesFile"],
        "it would delete what the job does not list",
    ),
    (&["syncSourceDelete"], &["deleteOnSuccess"], "the next run would delete the only copies"),
    (&["diff"], &["deleteOnSuccess", "syncSourceDelete", "cleanUpPending", "outputManifest"], "it changes nothing"),
    (&["update"], &["overwrite"], "it leaves equal files alone"),
    (&["enableTransaction"], &["update", "appendToLastFile"], "it needs a destination that does not exist yet"),
    (&["enableTransaction"], &["deleteOnSuccess"], "a job that fails must leave everything as it was"),
];

fn check_combinations(line: &Line, src_dest: &SrcDest) -> Result<(), UsageError> {
    let is_used = |name: &&&str| match **name {
        "outputCodec" => src_dest.codec != OutputCodec::Keep,
        name if FLAGS.iter().any(|flag| flag.name == name && flag.takes == Takes::Boolean) => line.is_on(name),
        name => line.value(name).is_some(),
    };
    for (flags, others, reason) in CONFLICTS {
        if let Some((flag, other)) = flags.iter().find(is_used).zip(others.iter().find(is_used)) {
            return Err(refusal(format!("--{flag} cannot be combined with --{other}: {reason}")));
        }
    }
    for (flag, needed) in [("appendToLastFile", "groupBy"), ("copyFromManifest", "previousManifest")] {
        if line.is_on(flag) && line.value(needed).is_none() {
            return Err(refusal(format!("--{flag} needs --{needed}")));
        }
    }
    Ok(())
}

/// Warnings about flags that do less than their user may expect.
pub fn without_effect(line: &Line, request: &Request) -> Vec<String> {
    let has = |name| line.value(name).is_some();
    let target = request.target.to_ascii_lowercase();
    // For a target on GCS or Azure, a storage class is refused later.
    let is_refused = ["gs:", "abfs", "wasb"].iter().any(|scheme| target.starts_with(scheme));
    let is_ignored_unless_on = |scheme: &str| !(target.starts_with(scheme) || target.starts_with('/') || is_refused);
    let has_oss_class = has("policy") || line.is_on("ia") || line.is_on("archive");
    let warnings = [
        (has("targetSize") && !has("groupBy"), "--targetSize has no effect without --groupBy"),
        (has("startingIndex") && !line.is_on("numberFiles"), "--startingIndex has no effect without --numberFiles"),
        (has("storageClass") && is_ignored_unless_on("s3"), "--storageClass has an effect only on a destination on S3"),
        (
            has_oss_class && is_ignored_unless_on("oss"),
            "--policy, --ia and --archive have an effect only on a destination on OSS",
        ),
        (line.is_on("enableCMS"), "--enableCMS has no effect: no alarm is sent to CloudMonitor"),
        (line.value("src").is_some_and(|src| src.contains('*')), "--src is no glob; select files with --srcPattern"),
    ];
    warnings.into_iter().filter(|&(applies, _)| applies).map(|(_, warning)| warning.to_owned()).collect()
}
