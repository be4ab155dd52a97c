//! A command line as a value, and its words in either dialect.

use crate::memory::split;
use crate::paths::{BACKUP, JOB_FILES, MANIFEST, WORK};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Apache,
    SrcDest,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Sources {
    Paths(Vec<String>),
    /// Named in a file, with `-f`.
    Listed(Vec<String>),
    /// The glob `<directory>/*`.
    AllIn(String),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flag {
    Update,
    Overwrite,
    Append,
    Delete,
    /// The letters after `-p`.
    Preserve(&'static str),
    UpdateRoot,
    SkipCrc,
    Atomic,
    WorkPath,
    Direct,
    Ignore,
    Local,
    Maps(u32),
    Bandwidth,
    BlocksPerChunk(u32),
    Log,
    Verbose,
    Track,
    /// Names a file that holds [`FILTERS`].
    Filters,
    /// Leaves out the same names as [`FILTERS`].
    Exclude,
    /// Takes the names that end in `.log`, and all below them.
    Include,
    Policies,
    KeepAttributes,
    /// A flag that only chooses what is printed.
    Printing(&'static str),
    PageReport,
    /// From the snapshot `s1` to `s2`.
    SnapshotDiff,
    /// Turns `SnapshotDiff` into `-rdiff`, from the target's `s2` back to `s1`.
    Reverse,
    Async,
    DryRun,
    Check,
    ReadBack,
    MaxDelete(usize),
    MaxDeletePercent(usize),
    BackupDir,
    Trash,
    Report,
    /// This and `Older` compare with [`CUTOFF_TIME`].
    Newer,
    Older,
    MinSize(usize),
    MaxSize(usize),
    /// Takes the names that end in `.log`.
    SrcPattern,
    /// Takes the directory `a` of the source.
    Prefixes,
    /// Groups by [`GROUP_BY`].
    GroupBy,
    /// Outputs of 1 MiB.
    TargetSize,
    AppendToLastFile,
    Codec(&'static str),
    NumberFiles,
    DeleteOnSuccess,
    OutputManifest,
    /// Names the previous run's output manifest, which may be missing.
    PreviousManifest,
    /// The manifest is written before each run, and names all files that the source has then.
    CopyFromManifest,
    CleanUpPending,
    AllowEmpty,
    Live,
    /// `--state`, with the path of its directory.
    State(&'static str),
    Mirror,
    Tables,
    /// A word that must be refused.
    Malformed(&'static str),
}

/// Stands for `--preserve-policies` among the letters of `-p`.
pub const POLICIES: char = 's';
pub const FILTERS: &str = ".*/b(/.*)?\n.*\\.tmp\n";
pub const GROUP_BY: &str = r".*/([fg])[0-9](\.log)(?:\.gz)?";
/// 2022-01-01T00:00:00Z.
pub const CUTOFF_TIME: i64 = 1_640_995_200_000;

#[derive(Clone, Debug, PartialEq)]
pub struct Command {
    pub user: &'static str,
    pub dialect: Dialect,
    pub flags: Vec<Flag>,
    pub sources: Sources,
    pub target: String,
}

impl Command {
    pub fn has(&self, flag: Flag) -> bool {
        self.flags.contains(&flag)
    }

    pub fn has_any(&self, flags: &[Flag]) -> bool {
        flags.iter().any(|flag| self.has(*flag))
    }

    pub fn codec(&self) -> Option<&'static str> {
        self.flags.iter().find_map(|flag| if let Flag::Codec(name) = flag { Some(*name) } else { None })
    }

    pub fn state_directory(&self) -> Option<&'static str> {
        self.flags.iter().find_map(|flag| if let Flag::State(path) = flag { Some(*path) } else { None })
    }

    pub fn preserves(&self, letter: char) -> bool {
        self.flags.iter().any(|flag| match flag {
            _ if letter == POLICIES => *flag == Flag::Policies,
            Flag::Preserve(_) if self.dialect == Dialect::SrcDest => true,
            Flag::Preserve("") => "rbugpct".contains(letter),
            Flag::Preserve(letters) => letters.contains(letter),
            Flag::BlocksPerChunk(_) => letter == 'b',
            _ => false,
        })
    }

    /// The path and lines of the list that the command names, if any.
    pub fn list_file(&self, uri: &dyn Fn(&str) -> String) -> Option<(String, String)> {
        let lines = match &self.sources {
            Sources::Listed(paths) => paths.iter().map(|path| uri(path) + "\n").collect(),
            Sources::Paths(paths) if self.has(Flag::Prefixes) => format!("{}/a\n", uri(&paths[0])),
            _ => return None,
        };
        Some((format!("{JOB_FILES}/list"), lines))
    }

    /// The arguments. `filters` is the path of a real file that holds [`FILTERS`].
    pub fn words(&self, uri: &dyn Fn(&str) -> String, filters: &str) -> Vec<String> {
        let flags = self.flags.iter().map(|flag| self.spell(*flag, uri, filters));
        let sources = match &self.sources {
            Sources::Paths(paths) => paths.iter().map(|path| uri(path)).collect::<Vec<_>>().join(" "),
            Sources::Listed(_) => format!("-f {JOB_FILES}/list"),
            Sources::AllIn(directory) => format!("{}/*", uri(directory)),
        };
        let paths = match self.dialect {
            Dialect::Apache => format!("{sources} {}", uri(&self.target)),
            Dialect::SrcDest => format!("--src {sources} --dest {}", uri(&self.target)),
        };
        flags.chain([paths]).flat_map(|words| words.split_whitespace().map(str::to_owned).collect::<Vec<_>>()).collect()
    }

    fn spell(&self, flag: Flag, uri: &dyn Fn(&str) -> String, filters: &str) -> String {
        let either =
            |apache: &str, other: &str| if self.dialect == Dialect::Apache { apache } else { other }.to_owned();
        match flag {
            Flag::Update => either("-update", "--update"),
            Flag::Overwrite => either("-overwrite", "--overwrite"),
            Flag::Append => "-append".into(),
            Flag::Delete => either("-delete", "--syncSourceDelete"),
            Flag::Preserve(letters) => either(&format!("-p{letters}"), "--preserveMeta"),
            Flag::UpdateRoot => "-updateRoot".into(),
            Flag::SkipCrc => either("-skipcrccheck", "--disableChecksum"),
            Flag::Atomic => either("-atomic", "--enableTransaction"),
            Flag::WorkPath => format!("-tmp {}", uri(WORK)),
            Flag::Direct => "-direct".into(),
            Flag::Ignore => either("-i", "--ignore"),
            Flag::Local => "--local".into(),
            Flag::Maps(count) => format!("{} {count}", either("-m", "--parallelism")),
            Flag::Bandwidth => either("-bandwidth 1", "--bandwidth 1"),
            Flag::BlocksPerChunk(count) => format!("-blocksperchunk {count}"),
            Flag::Log => format!("-log {JOB_FILES}/log"),
            Flag::Verbose => "-v".into(),
            Flag::Track => format!("-xtrack {JOB_FILES}/track"),
            Flag::Filters => format!("{} {filters}", either("-filters", "--filters")),
            Flag::SnapshotDiff => if self.has(Flag::Reverse) { "-rdiff s2 s1" } else { "-diff s1 s2" }.into(),
            Flag::Exclude => "--exclude b --exclude *.tmp".into(),
            Flag::Include => "--include *.log".into(),
            Flag::Policies => "--preserve-policies".into(),
            Flag::KeepAttributes => "--keep-attributes".into(),
            Flag::PageReport => format!("--report {}/report.html", uri(JOB_FILES)),
            Flag::Reverse => String::new(),
            Flag::Async => "-async".into(),
            Flag::DryRun => "--dry-run".into(),
            Flag::Check => "--check".into(),
            Flag::ReadBack => "--verify=readback".into(),
            Flag::MaxDelete(count) => format!("--max-delete {count}"),
            Flag::MaxDeletePercent(share) => format!("--max-delete {share}%"),
            Flag::BackupDir => format!("--backup-dir {}", uri(BACKUP)),
            Flag::Trash => "--trash".into(),
            Flag::Report => format!("--report {}/report", uri(JOB_FILES)),
            Flag::Newer => "--newer-than 2022-01-01T00:00:00Z".into(),
            Flag::Older => "--older-than 2022-01-01T00:00:00Z".into(),
            Flag::MinSize(size) => format!("--min-size {size}"),
            Flag::MaxSize(size) => format!("--max-size {size}"),
            Flag::SrcPattern => r"--srcPattern .*\.log".into(),
            Flag::Prefixes => format!("--srcPrefixesFile {}/list", uri(JOB_FILES)),
            Flag::GroupBy => format!("--groupBy {GROUP_BY}"),
            Flag::TargetSize => "--targetSize 1".into(),
            Flag::AppendToLastFile => "--appendToLastFile".into(),
            Flag::Codec(name) => format!("--outputCodec {name}"),
            Flag::NumberFiles => "--numberFiles".into(),
            Flag::DeleteOnSuccess => "--deleteOnSuccess".into(),
            Flag::OutputManifest => format!("--outputManifest {MANIFEST}"),
            Flag::PreviousManifest => {
                format!("--previousManifest {}/{MANIFEST} --requirePreviousManifest false", uri(&self.target))
            }
            Flag::CopyFromManifest => format!("--previousManifest {}/{MANIFEST} --copyFromManifest", uri(JOB_FILES)),
            Flag::CleanUpPending => "--cleanUpPending".into(),
            Flag::AllowEmpty => "--allow-empty".into(),
            Flag::Live => "--live".into(),
            Flag::State(path) => format!("--state {}", uri(path)),
            Flag::Mirror => "--mirror".into(),
            Flag::Tables => "--tables".into(),
            Flag::Printing(word) | Flag::Malformed(word) => word.into(),
        }
    }
}

/// What [`FILTERS`] matches.
pub fn is_filtered_out(key: &str) -> bool {
    key.split('/').any(|name| name == "b") || split(key).1.ends_with(".tmp")
}

/// What [`Flag::Include`] matches.
pub fn is_included(key: &str) -> bool {
    key.split('/').any(|name| name.ends_with(".log"))
}

/// The captures of [`GROUP_BY`], joined.
pub fn group_of(path: &str) -> Option<&'static str> {
    match split(path).1.trim_end_matches(".gz").as_bytes() {
        [b'f', digit, b'.', b'l', b'o', b'g'] if digit.is_ascii_digit() => Some("f.log"),
        [b'g', digit, b'.', b'l', b'o', b'g'] if digit.is_ascii_digit() => Some("g.log"),
        _ => None,
    }
}
