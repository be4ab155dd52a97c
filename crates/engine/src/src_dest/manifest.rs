//! S3DistCp's manifests: gzip, with a line of JSON for each source file.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use serde::{Deserialize, Serialize};
use store::{ErrorKind, Stores, Uri};

use crate::files::{download, export};
use crate::{Fault, JobError, json_lines};

/// The order of the fields is part of the format.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Line {
    pub path: String,
    pub base_name: String,
    /// What `path` starts with. In an output manifest that is the destination.
    pub src_dir: String,
    pub size: u64,
}

impl Line {
    pub fn new(directory: &str, key: &str, size: u64) -> Self {
        let (path, base_name) =
            (format!("{}{key}", directory.trim_end_matches('/')), key.trim_start_matches('/').into());
        Line { path, base_name, src_dir: directory.into(), size }
    }
}

/// No lines if it is missing and `may_be_missing`.
pub async fn read(
    stores: &dyn Stores,
    uri: Uri,
    may_be_missing: bool,
    scratch: &Path,
) -> Result<impl Iterator<Item = Result<Line, JobError>> + use<>, JobError> {
    let path = scratch.join("previous-manifest");
    let file = match download(stores, &uri, &mut File::create(&path)?).await {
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
    Ok(file
        .into_iter()
        .flat_map(|file| json_lines::read(MultiGzDecoder::new(file)))
        .map(move |line| line.map_err(&corrupt)))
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
