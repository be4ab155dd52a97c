//! Messages for what Apache DistCp would take for a path or pass over in silence.

use super::UsageError;
use super::flags::{FLAGS, Flag, Named};
use super::request::parse_preserve;
use super::scan::Line;

/// The flags of S3DistCp and Jindo DistCp that Apache DistCp lacks.
const OTHER_DIALECTS: &str = "src dest srcPattern srcPrefixesFile groupBy targetSize appendToLastFile outputCodec \
    deleteOnSuccess outputManifest previousManifest requirePreviousManifest copyFromManifest numberFiles \
    startingIndex filesPerMapper tmpDir storageClass multipartUploadChunkSize disableMultipartUpload \
    s3ServerSideEncryption s3Endpoint s3EndPoint s3Key s3Secret ossEndPoint ossKey ossSecret cosEndPoint cosKey \
    cosSecret obsEndPoint obsKey obsSecret parallelism queue bandWidth hadoopConf policy archive ia ignore \
    preserveMeta disableChecksum cleanUpPending syncSourceDelete enableBatch enableBalancePlan enableDynamicPlan \
    enableTransaction enableCMS jobBatch taskBatch perNum maxBytesPerTask maxFilesPerTask";

const PLANNED: &str =
    "dry-run check verify report retry-from backup-dir trash max-delete min-size max-size newer-than older-than";

/// Looks ahead for `--src` and `--dest`, since flags before them may mean something else to Apache.
pub(super) fn refuse_other_dialects(args: &[String]) -> Result<(), UsageError> {
    let mut flags = args.iter().take_while(|arg| *arg != "--").map(|arg| without_value(arg));
    flags.find(|flag| matches!(*flag, "--src" | "--dest")).map_or(Ok(()), |flag| Err(unknown_flag(flag)))
}

/// Whether a token such as `-filter` or `-maps` is a wrong flag, rather than `-f` or `-m` with a value.
pub(super) fn is_misspelt(token: &str, named: &Named) -> bool {
    let value = named.attached.unwrap_or_default();
    named.run_together
        && match named.flag.name {
            "m" => value.starts_with(char::is_alphabetic),
            "f" => without_value(value).chars().all(char::is_alphabetic) && nearest_flag(token).is_some(),
            _ => false,
        }
}

pub(super) fn unknown_flag(token: &str) -> UsageError {
    let flag = without_value(token);
    let is_among = |names: &str| names.split(' ').any(|name| name == flag.trim_start_matches('-'));
    UsageError::new(if flag.starts_with("--") && is_among(OTHER_DIALECTS) {
        format!("{flag} is a flag of S3DistCp or Jindo DistCp, which is not supported in this release")
    } else if is_among(PLANNED) {
        format!("{flag} is not supported in this release")
    } else if let Some(nearest) = nearest_flag(token) {
        format!("unknown flag {flag}; did you mean {}?", nearest.spelling())
    } else {
        format!("unknown flag {flag}")
    })
}

pub(super) fn flag_after_path(token: &str, first_path: &str) -> UsageError {
    let (flag, path) = (without_value(token), without_value(first_path));
    let ellipsis = if path == first_path { "" } else { "=..." };
    UsageError::new(format!("{flag} stands after the path '{path}{ellipsis}'; flags must come before the paths"))
}

/// A generic option among DistCp's flags is an error. A `-D` with no value sets nothing, and gives a warning.
pub(super) fn stray_generic_option(token: &str, named: &Named, following: &[String]) -> Result<String, UsageError> {
    let flag = without_value(token);
    if !named.run_together || flag != token {
        return Err(UsageError::new(format!("{flag} is a generic option, and must come before DistCp's own flags")));
    }
    if following.first().is_some_and(|next| next.starts_with('=')) {
        return Err(UsageError::new(format!("there is a blank between {flag} and its '='; write {flag}=value")));
    }
    Ok(format!("{flag} has no '=' and is ignored"))
}

/// Warnings about a line that is legal, but may not do what its author expects.
pub(super) fn harmless(line: &Line) -> Vec<String> {
    let retired = ["filelimit", "sizelimit"].into_iter().filter(|name| line.has(name));
    let mut warnings: Vec<_> = retired.map(|name| format!("-{name} is deprecated and ignored")).collect();
    if let Some(strategy) = line.value("strategy")
        && !["uniformsize", "static", "dynamic"].iter().any(|known| known.eq_ignore_ascii_case(strategy))
    {
        warnings.push(format!("unknown -strategy '{strategy}' is ignored; work is always handed out on demand"));
    }
    if line.has("append") && line.value("blocksperchunk").is_some_and(|n| n.parse().is_ok_and(|n: i32| n > 0)) {
        warnings.push("-append is ignored together with -blocksperchunk".to_owned());
    }
    if let [first, _, _, ..] = line.paths[..]
        && line.apache_args.windows(2).any(|pair| pair == ["-p", first])
        && parse_preserve(first).is_ok()
    {
        warnings.push(format!("'{first}' after -p is a source path; to choose attributes, write -p{first}"));
    }
    warnings
}

/// Values are kept out of messages, since they may be secrets.
fn without_value(token: &str) -> &str {
    token.split_once('=').map_or(token, |(name, _)| name)
}

fn nearest_flag(token: &str) -> Option<&'static Flag> {
    const MAX_EDITS: usize = 2;
    const MIN_LETTERS: usize = 3;
    let word = without_value(token).trim_start_matches('-').to_lowercase();
    let candidates = FLAGS.iter().filter(|flag| flag.name.len().min(word.len()) >= MIN_LETTERS).filter_map(|flag| {
        let name = flag.name.to_lowercase();
        let edits = strsim::osa_distance(&word, &name);
        let is_near = edits <= MAX_EDITS.min(name.len() / 3) || name.starts_with(&word) || word.starts_with(&name);
        is_near.then_some((edits, flag))
    });
    candidates.min_by_key(|&(edits, _)| edits).map(|(_, flag)| flag)
}
