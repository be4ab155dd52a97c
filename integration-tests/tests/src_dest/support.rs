//! A source and a target on any two sides, and compressors.

use std::io::{Read, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use integration_tests::{NOTHING, Outcome, Sandbox, Tool};
use store::CrcKind;

/// A source directory and a target directory, which flags can name as `{src}` and `{dest}`.
pub struct Route {
    pub sandbox: Sandbox,
    from: &'static str,
    to: &'static str,
}

/// HDFS and S3, each once as the source and once as the target.
pub fn both_ways() -> impl Iterator<Item = Route> {
    [("a", "s3"), ("s3", "b")].into_iter().map(|(from, to)| Route::new(from, to))
}

pub fn every_way() -> impl Iterator<Item = Route> {
    both_ways().chain([("a", "b"), ("s3", "s3-b")].into_iter().map(|(from, to)| Route::new(from, to)))
}

impl Route {
    pub fn new(from: &'static str, to: &'static str) -> Self {
        eprintln!("From {from} to {to}");
        Route { sandbox: Sandbox::new(), from, to }
    }

    pub fn source(&self, name: &str) -> String {
        format!("{}/s/{name}", self.from).trim_end_matches('/').into()
    }

    pub fn target(&self, name: &str) -> String {
        format!("{}/t/{name}", self.to).trim_end_matches('/').into()
    }

    /// An object gets a checksum, as from any recent S3 client.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        if !self.from.starts_with("s3") {
            return self.sandbox.write(&self.source(name), content);
        }
        let (bucket, key) = self.sandbox.locate_object(&self.source(name));
        let checksum = BASE64_STANDARD.encode(CrcKind::Crc32c.of(content.as_ref()).to_be_bytes());
        bucket.put(&key, content.as_ref(), &[("x-amz-checksum-crc32c", &checksum)]).unwrap();
    }

    pub fn write_all(&self, files: &[(&str, &str)]) {
        files.iter().for_each(|(name, content)| self.write(name, content));
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        self.sandbox.read(&self.target(name))
    }

    pub fn expand(&self, text: &str) -> String {
        let (source, target) = (format!("{{{}}}/s", self.from), format!("{{{}}}/t", self.to));
        self.sandbox.expand(&text.replace("{src}", &source).replace("{dest}", &target))
    }

    /// `flags` is split at blanks.
    #[track_caller]
    pub fn run(&self, flags: &str) -> Outcome {
        self.run_with(Tool::local(), flags)
    }

    #[track_caller]
    pub fn run_with(&self, tool: Tool, flags: &str) -> Outcome {
        tool.within(&self.sandbox)
            .run(self.expand(&format!("--src {{src}} --dest {{dest}} {flags}")).split_whitespace())
    }

    /// `name 'content'` for each file in the target.
    pub fn copies(&self) -> Vec<String> {
        files(&self.sandbox, &self.target(""))
    }

    pub fn copy_names(&self) -> Vec<String> {
        names(&self.sandbox, &self.target(""))
    }

    pub fn source_names(&self) -> Vec<String> {
        names(&self.sandbox, &self.source(""))
    }

    #[track_caller]
    pub fn assert_target_is_empty(&self) {
        assert_eq!(self.copies(), NOTHING);
    }
}

pub fn files(sandbox: &Sandbox, directory: &str) -> Vec<String> {
    labelled_files(sandbox, directory).map(|(name, content)| format!("{name} {content}")).collect()
}

pub fn names(sandbox: &Sandbox, directory: &str) -> Vec<String> {
    labelled_files(sandbox, directory).map(|(name, _)| name).collect()
}

fn labelled_files(sandbox: &Sandbox, directory: &str) -> impl Iterator<Item = (String, String)> {
    let tree = sandbox.exists(directory).then(|| sandbox.tree(directory));
    tree.into_iter().flatten().filter(|(_, content)| content != "dir")
}

pub fn gzip(plain: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(plain.as_ref()).unwrap();
    encoder.finish().unwrap()
}

#[track_caller]
pub fn gunzip(stored: &[u8]) -> String {
    let mut text = String::new();
    MultiGzDecoder::new(stored).read_to_string(&mut text).unwrap();
    text
}

/// What one of conda-forge's compressors makes of `input`. Its program has the package's name.
#[track_caller]
pub fn piped(program: &str, flags: &[&str], input: &[u8]) -> Vec<u8> {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(input).unwrap();
    let mut command = std::process::Command::new(integration_tests::conda::bin(program).unwrap().join(program));
    let output = command.arg("-c").args(flags).stdin(file.reopen().unwrap()).output().unwrap();
    assert!(output.status.success(), "{program}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}
