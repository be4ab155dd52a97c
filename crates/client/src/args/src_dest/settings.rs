//! The flags that stand for configuration keys.

use engine::model::{Request, Sources};
use hadoop_conf::Configuration;

use super::super::UsageError;
use super::super::secrets::without_login;
use super::scan::Line;
use super::{refusal, refusal_with};

const PART_SIZE_EXIT: i32 = 2;
const DEFAULT_PART_SIZE_KEY: &str = "rdistcp.s3.multipart.default.size";

const KEYS: [(&str, &str); 9] = [
    ("queue", "mapreduce.job.queuename"),
    ("s3Key", "rdistcp.s3.access.key"),
    ("s3Secret", "rdistcp.s3.secret.key"),
    ("s3Endpoint", "rdistcp.s3.endpoint"),
    ("storageClass", "rdistcp.s3.storage.class"),
    ("ossKey", "rdistcp.oss.access.key"),
    ("ossSecret", "rdistcp.oss.secret.key"),
    ("ossEndPoint", "rdistcp.oss.endpoint"),
    ("policy", "rdistcp.oss.storage.class"),
];

/// A switch that is off sets nothing, so that it never cancels what the site has configured.
const SWITCHES: [(&str, &str, &str); 4] = [
    ("s3ServerSideEncryption", "rdistcp.s3.encryption", "AES256"),
    ("disableMultipartUpload", "rdistcp.s3.multipart.enabled", "false"),
    ("ia", "rdistcp.oss.storage.class", "ia"),
    ("archive", "rdistcp.oss.storage.class", "archive"),
];

/// A later setting beats an earlier one, so every other flag beats `--hadoopConf`.
pub fn of(line: &Line) -> Result<Vec<(String, String)>, UsageError> {
    if [line.is_on("ia"), line.is_on("archive"), line.value("policy").is_some()].iter().filter(|&&on| on).count() > 1 {
        return Err(refusal("only one of --ia, --archive and --policy can be given"));
    }
    let part_bytes = part_bytes(line)?;
    let mut settings = Vec::new();
    for pair in line.values("hadoopConf") {
        let setting = pair.split_once('=').filter(|(key, _)| !key.trim().is_empty());
        settings.push(setting.ok_or_else(|| refusal("--hadoopConf needs key=value"))?);
    }
    settings.extend(KEYS.into_iter().filter_map(|(name, key)| Some((key, line.value(name)?))));
    settings.extend(SWITCHES.into_iter().filter(|(name, ..)| line.is_on(name)).map(|(_, key, value)| (key, value)));
    settings.extend(part_bytes.as_deref().map(|bytes| ("rdistcp.s3.multipart.size", bytes)));
    settings.extend(line.settings.iter().map(|(key, value)| (*key, value.as_str())));
    Ok(settings.into_iter().map(|(key, value)| (key.to_owned(), value.to_owned())).collect())
}

fn part_bytes(line: &Line) -> Result<Option<String>, UsageError> {
    match line.number("multipartUploadChunkSize", "a whole number of MiB", |_: &i64| true)? {
        None => Ok(None),
        Some(mib @ 5..=5120) => Ok(Some((mib << 20).to_string())),
        Some(mib) => Err(refusal_with(
            PART_SIZE_EXIT,
            format!("--multipartUploadChunkSize must be from 5 to 5120 MiB, not {mib}"),
        )),
    }
}

/// Sets the defaults that differ from Apache DistCp's: the job's name, no bandwidth ceiling, and the part size.
pub fn apply_defaults(request: &Request, conf: &mut Configuration) {
    let (Sources::Paths(sources), Some(_)) = (&request.sources, &request.src_dest) else { return };
    let default_name =
        || format!("S3DistCp: {} -> {}", without_login(&sources.concat()), without_login(&request.target));
    let name = conf.get("rdistcp.job.name").or(conf.get("mapreduce.job.name")).map_or_else(default_name, str::to_owned);
    conf.set("rdistcp.job.name", &name);
    if request.options.bandwidth_per_map.is_none() && conf.get("rdistcp.max.bandwidth").is_none() {
        conf.set("rdistcp.max.bandwidth", "off");
    }
    if conf.get(DEFAULT_PART_SIZE_KEY).is_none() {
        conf.set(DEFAULT_PART_SIZE_KEY, "16m");
    }
}
