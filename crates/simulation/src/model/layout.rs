//! Which sources a command selects, and where each lands.

use std::collections::BTreeMap;
use std::sync::Arc;

use hadoop_io::codec::Codec;

use crate::case::{CUTOFF_TIME, Command, Dialect, Flag, Sources, group_of, is_filtered_out, is_included};
use crate::memory::{Node, Tree, directory_key, is_within, relative, split};

/// Where a job's sources land. It is fixed when the job first starts.
pub struct Layout {
    /// Each source that the command names, and its destination.
    pub roots: Vec<(String, String)>,
    pub is_file_to_file: bool,
    pub is_source_missing: bool,
    pub had_target: bool,
}

impl Layout {
    pub fn new(command: &Command, sources: &Tree, target: &Tree) -> Layout {
        let paths = match &command.sources {
            Sources::Paths(paths) | Sources::Listed(paths) => paths.clone(),
            Sources::AllIn(directory) => {
                sources.children(directory).iter().map(|key| key.trim_end_matches('/').to_owned()).collect()
            }
        };
        let is_apache = command.dialect == Dialect::Apache;
        let is_syncing = command.has_any(&[Flag::Update, Flag::Overwrite]);
        let is_alone_and_new = is_apache && paths.len() == 1 && !target.is_directory(&command.target);
        let destination = |path: &str| {
            let sends_contents = sources.is_directory(path) && (is_syncing || !is_apache);
            match is_alone_and_new || sends_contents {
                true => command.target.clone(),
                false => format!("{}/{}", command.target, split(path).1),
            }
        };
        Layout {
            roots: paths.iter().map(|path| (path.clone(), destination(path))).collect(),
            is_file_to_file: is_alone_and_new && sources.file(&paths[0]).is_some(),
            is_source_missing: paths.is_empty() || !paths.iter().all(|path| sources.exists(path)),
            had_target: target.exists(&command.target),
        }
    }

    /// The key of a source's copy. An input of a merge does not really land there.
    pub fn destination(&self, command: &Command, key: &str) -> Option<String> {
        let landed = self.roots.iter().find_map(|(from, to)| Some([to, relative(key, from)?].concat()))?;
        Some(match command.codec().filter(|_| !key.ends_with('/')) {
            Some(_) => [without_codec(&landed), extension(command)].concat(),
            None => landed,
        })
    }

    /// The sources that would land at a key.
    pub fn origins<'a>(&'a self, key: &'a str) -> impl Iterator<Item = String> + 'a {
        self.roots.iter().filter_map(move |(from, to)| Some([from, relative(key, to)?].concat()))
    }
}

pub fn without_codec(name: &str) -> &str {
    Codec::of_name(name).map_or(name, |(_, stem)| stem)
}

pub fn extension(command: &Command) -> &'static str {
    match command.codec() {
        Some("gz") => ".gz",
        Some("snappy") => ".snappy",
        Some("zstd") => ".zst",
        Some("lzo") => ".lzo",
        _ => "",
    }
}

pub struct Source {
    pub key: String,
    /// `None` for a directory that is only implied.
    pub node: Option<Arc<Node>>,
    pub is_selected: bool,
}

/// The sources at one time.
pub struct Version {
    pub tree: Tree,
    /// By the key of the destination.
    pub sources: BTreeMap<String, Source>,
    pub has_collision: bool,
}

impl Version {
    pub fn new(command: &Command, layout: &Layout, tree: Tree) -> Version {
        let (mut sources, mut has_collision) = (BTreeMap::<String, Source>::new(), false);
        for (root, _) in &layout.roots {
            let mut keys: Vec<&str> = Vec::new();
            for (key, _) in tree.at(root) {
                keys.extend(key.match_indices('/').filter(|(end, _)| *end >= root.len()).map(|(end, _)| &key[..=end]));
                keys.push(key);
            }
            keys.sort();
            keys.dedup();
            for key in keys {
                let node = tree.0.get(key).cloned();
                let is_selected = is_selected(command, root, key, node.as_deref());
                let destination = layout.destination(command, key).expect("it lies below a root");
                // Two sources collide even if their times or sizes leave one out.
                let is_listed = |key: &str| self::is_selected(command, root, key, None);
                let is_taken = |key: &str| sources.get(key).is_some_and(|other| is_listed(&other.key));
                let is_rival = is_taken(destination.trim_end_matches('/')) || is_taken(&directory_key(&destination));
                let is_shared_root = destination == directory_key(&command.target) && !command.has(Flag::UpdateRoot);
                has_collision |= is_listed(key) && is_rival && !is_shared_root;
                if is_selected || !sources.contains_key(&destination) {
                    sources.insert(destination, Source { key: key.into(), node, is_selected });
                }
            }
        }
        Version { tree, sources, has_collision }
    }

    /// The destination, key and node of each selected file.
    pub fn files(&self) -> impl Iterator<Item = (&String, &String, &Arc<Node>)> {
        let selected = self.sources.iter().filter(|(key, source)| source.is_selected && !key.ends_with('/'));
        selected.filter_map(|(key, source)| Some((key, &source.key, source.node.as_ref()?)))
    }
}

fn is_selected(command: &Command, root: &str, key: &str, node: Option<&Node>) -> bool {
    !is_spared(command, key, node)
        && matches_patterns(command, root, key)
        && (key.ends_with('/') || !command.has(Flag::GroupBy) || group_of(key).is_some())
}

/// Whether filters, times or sizes leave a source out, and so keep an extra from being deleted.
pub fn is_spared(command: &Command, key: &str, node: Option<&Node>) -> bool {
    let file = node.filter(|_| !key.ends_with('/'));
    command.flags.iter().any(|flag| match (flag, file) {
        (Flag::Filters | Flag::Exclude, _) => is_filtered_out(key),
        (Flag::Include, _) => !key.ends_with('/') && !is_included(key),
        (Flag::Newer, Some(file)) => file.modified < CUTOFF_TIME,
        (Flag::Older, Some(file)) => file.modified >= CUTOFF_TIME,
        (Flag::MinSize(size), Some(file)) => file.content.len() < *size,
        (Flag::MaxSize(size), Some(file)) => file.content.len() > *size,
        _ => false,
    })
}

pub fn matches_patterns(command: &Command, root: &str, key: &str) -> bool {
    (!command.has(Flag::SrcPattern) || key.ends_with(".log"))
        && (!command.has(Flag::Prefixes) || is_within(key, &format!("{root}/a")))
}
