//! S3DistCp's manifests: gzip, with a line of JSON for each source file.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::Path;

use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use serde::{Deserialize, Serialize};
use store::{ErrorKind, Stores, Uri};

use crate::model::files::{download, export};
use crate::model::{Fault, JobError, json_lines};

/// No store holds such a file, and sums of sizes must not overflow.
const MAX_SIZE: u64 = 1 << 50;
/// The previous manifest's name in the scratch directory.
const PREVIOUS: &str = "previous-manifest";

/// The order of the fields is part of the format.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Line {
    pub path: String,
    pub base_name: String,
    /// What `path` starts with. In an output manifest that is the destination.
    pub src_dir: String,
    pub size: u64,
    /// The source's time in epoch milliseconds. S3DistCp neither writes nor reads it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub src_modified: Option<i64>,
}

impl Line {
    pub fn new(directory: &str, key: &str, size: u64, src_modified: Option<i64>) -> Self {
        let (path, base_name) =
            (format!("{}{key}", directory.trim_end_matches('/')), key.trim_start_matches('/').into());
        Line { path, base_name, src_dir: directory.into(), size, src_modified }
    }
}

/// A manifest that is missing and `may_be_missing` has no lines.
pub async fn read(
    stores: &dyn Stores,
    uri: Uri,
    may_be_missing: bool,
    scratch: &Path,
) -> Result<impl Iterator<Item = Result<Line, JobError>> + use<>, JobError> {
    let path = scratch.join(PREVIOUS);
    let file = match download(&stores.locate(&uri)?, 0, &mut File::create(&path)?).await {
        Ok(()) => Some(File::open(&path)?),
        Err(error) if error.kind == ErrorKind::NotFound && may_be_missing => None,
        Err(error) if error.kind == ErrorKind::NotFound => {
            return Err(JobError::invalid(format!(
                "the previous manifest {uri} does not exist; a first run needs --requirePreviousManifest false"
            )));
        }
        Err(error) => return Err(JobError::invalid(format!("--previousManifest: {error}"))),
    };
    let corrupt = move |error| JobError::invalid(format!("the manifest {uri} is not gzip with lines of JSON: {error}"));
    Ok(file.into_iter().flat_map(|file| parse(MultiGzDecoder::new(file))).map(move |line| line.map_err(&corrupt)))
}

/// The lines that [`read`] has downloaded.
pub fn read_again(scratch: &Path) -> io::Result<impl Iterator<Item = io::Result<Line>> + use<>> {
    Ok(parse(MultiGzDecoder::new(File::open(scratch.join(PREVIOUS))?)))
}

fn parse(text: impl Read) -> impl Iterator<Item = io::Result<Line>> {
    json_lines::read(text).map(|line| match line? {
        Line { path, size: MAX_SIZE.., .. } => Err(io::Error::other(format!("the size of {path} is 1 PiB or more"))),
        line => Ok(line),
    })
}

pub async fn write(
    stores: &dyn Stores,
    uri: &Uri,
    lines: impl Iterator<Item = io::Result<Line>>,
    scratch: &Path,
) -> Result<(), JobError> {
    let path = scratch.join("manifest");
    let write = async {
        let mut output = BufWriter::new(GzEncoder::new(File::create(&path)?, Compression::default()));
        for line in lines {
            json_lines::write(&mut output, &line?)?;
        }
        output.flush()?;
        output.get_mut().try_finish()?;
        export(stores, &path, uri).await
    };
    write
        .await
        .map_err(|error| JobError::new(Fault::ManifestNotWritable, format!("the manifest is not written: {error}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzz_manifests() {
        let line = r#"{"path":"s3://b/t/\u00e9","baseName":"é","srcDir":"s3://b/t","size":4891,"more":[{"a":1.5}]}"#;
        fuzzer::fuzz(&[format!("{line}\r\n\n{line}")], |text| {
            let directory = Uri::parse("hdfs://nn/user/u").unwrap();
            parse(text).try_fold(0, |count, line| {
                let line = line.map_err(|error| error.to_string())?;
                let resolve = |text| Uri::resolve(text, &directory).map_err(|error| error.message);
                Ok::<_, String>(
                    count + usize::from(resolve(&line.path)?.path_below(&resolve(&line.src_dir)?).is_some()),
                )
            })
        });
    }
}
