//! The stores of a case, and what people do to them directly.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard};

use bytes::Bytes;
use store::{AclEntry, AclKind, CrcKind, Kind, QuotaKind, Xattr};

use crate::case::{Case, Edit, Entry, Flag, Obstacle};
use crate::content::{Piece, encode, pack};
use crate::memory::{Difference, Disk, Lease, Node, StoreKind, Tree, directory_key, is_within, split};
use crate::paths::{Area, JOB_FILES, MANIFEST, SOURCE, TARGET};
use crate::table;

const COLD: u8 = 2;
const YEAR: i64 = 365 * 86_400_000;

pub struct Servers {
    pub disks: Vec<Arc<Mutex<Disk>>>,
    source: usize,
    /// The scheme and authority of the source's store.
    source_store: &'static str,
    target: usize,
    /// The sources as they are in the snapshot that the job copies, if any.
    pub snapshot: Option<Tree>,
    pub unreadable: BTreeSet<String>,
    /// The files that another client is writing.
    pub held_open: BTreeSet<String>,
}

impl Servers {
    pub fn new(case: &Case) -> Self {
        let disks = case.stores.iter().map(|(_, shape)| Arc::new(Mutex::new(Disk::new(*shape)))).collect();
        let with = |obstacle| {
            let entries = case.entries.iter().filter(move |entry| entry.obstacle == Some(obstacle));
            entries.map(|entry| entry.path.clone()).collect()
        };
        let (unreadable, held_open) = (with(Obstacle::Unreadable), with(Obstacle::OpenForWriting));
        let mut servers = Servers {
            disks,
            snapshot: None,
            source: case.source_store,
            source_store: case.stores[case.source_store].0,
            target: case.target_store,
            unreadable,
            held_open,
        };
        for entry in &case.entries {
            let is_implied =
                |other: &Entry| split(&other.path).0 == entry.path && Area::of(&other.path) == Area::Target;
            let mut disk = servers.disk(Area::of(&entry.path));
            if !(disk.holds_objects() && case.entries.iter().any(is_implied)) {
                plant(&mut disk, entry);
            }
        }
        servers.disk(Area::Staging).make_directory(JOB_FILES, None, "alice").expect("the root exists");
        if let Some((path, lines)) = case.command.list_file(&|path| case.uri(path)) {
            write(&mut servers.disk(Area::Staging), &path, lines.into());
        }
        if case.command.has(Flag::SnapshotDiff) {
            servers.disk(Area::Source).take_snapshot(SOURCE, "s1");
            servers.disk(Area::Target).take_snapshot(TARGET, "s1");
            let is_reverse = case.command.has(Flag::Reverse);
            let (area, root) = if is_reverse { (Area::Target, TARGET) } else { (Area::Source, SOURCE) };
            case.history.iter().for_each(|edit| drop(servers.edit(&moved_to(root, edit))));
            servers.disk(area).take_snapshot(root, "s2");
            servers.snapshot = Some(servers.tree(Area::Source));
        }
        if case.live.is_some() {
            case.history.iter().for_each(|edit| drop(servers.edit(edit)));
        }
        servers.disk(Area::Source).log.is_denied = case.live.is_some_and(|live| !live.has_events);
        servers.disks.iter().for_each(|disk| drop(disk.lock().unwrap().take_differences()));
        servers
    }

    /// A real file has to be on the simulated `file:` too, with its directories.
    pub fn plant_on_host(&self, path: &str, text: &'static str) {
        let mut disk = self.disk(Area::Host);
        for (end, _) in path.match_indices('/').skip(1) {
            disk.make_directory(&path[..end], None, "root").expect("its parent exists");
        }
        write(&mut disk, path, text.into());
        disk.take_differences();
    }

    fn index_of(&self, area: Area) -> usize {
        match area {
            Area::Source => self.source,
            Area::Target => self.target,
            Area::Staging => 0,
            Area::Host => 1,
        }
    }

    /// Two areas may share a disk, so hold one at a time.
    pub fn disk(&self, area: Area) -> MutexGuard<'_, Disk> {
        self.disks[self.index_of(area)].lock().unwrap()
    }

    pub fn tree(&self, area: Area) -> Tree {
        self.disk(area).tree.clone()
    }

    /// An edit does nothing if it does not fit the present tree, or if it lies at, above or below an obstacle.
    pub fn edit(&self, edit: &Edit) -> Vec<Difference> {
        let mut disk = self.disk(edit.path().map_or(Area::Source, Area::of));
        let events = self.apply(&mut disk, edit);
        disk.log.add(events);
        disk.take_differences()
    }

    /// Returns the events that a NameNode would log.
    fn apply(&self, disk: &mut Disk, edit: &Edit) -> Vec<store::Edit> {
        use store::Edit::*;
        let is_free = |path: &str| {
            let mut obstacles = self.unreadable.iter().chain(&self.held_open);
            !obstacles.any(|obstacle| is_within(path, obstacle) || is_within(obstacle, path))
        };
        let has_place =
            |path: &str| is_free(path) && disk.tree.is_directory(split(path).0) && !disk.tree.is_directory(path);
        let is_open = |path: &str| disk.tree.file(path).is_some_and(|file| file.lease.is_some());
        match edit {
            Edit::Write(path, piece) if has_place(path) => {
                write(disk, path, encode(path, &[*piece]));
                vec![Opened(path.clone()), Closed(path.clone())]
            }
            Edit::Append(path, piece) if has_place(path) && piece.len > 0 && disk.tree.file(path).is_some() => {
                let was_open = is_open(path);
                append(disk, path, *piece);
                if was_open { Vec::new() } else { vec![Opened(path.clone()), Closed(path.clone())] }
            }
            Edit::Open(path, piece) if has_place(path) => {
                let was_open = is_open(path);
                if disk.tree.file(path).is_none() {
                    write(disk, path, Bytes::new());
                }
                if disk.is_cluster() && !was_open {
                    disk.update(path, |file| {
                        file.lease = Some(Lease { writer: Lease::OTHER_CLIENT, start: file.content.len() as u64 })
                    });
                }
                append(disk, path, *piece);
                Vec::from_iter((!was_open).then(|| Opened(path.clone())))
            }
            Edit::Close(path) if is_open(path) => {
                let now = disk.now();
                disk.update(path, |file| (file.lease, file.modified) = (None, now.max(file.modified + 1)));
                vec![Closed(path.clone())]
            }
            Edit::Remove(path) if is_free(path) && disk.tree.exists(path) => {
                disk.delete(path, Kind::File);
                disk.delete(path, Kind::Directory);
                vec![Deleted(path.clone())]
            }
            Edit::Move(from, to) | Edit::Replace(from, to)
                if is_free(from) && disk.tree.exists(from) && has_place(to) && !is_within(to, from) =>
            {
                let may_replace = matches!(edit, Edit::Replace(..)) && disk.tree.file(from).is_some();
                if disk.tree.exists(to) && !may_replace {
                    return Vec::new();
                }
                disk.move_keys(from, to);
                vec![Renamed { from: from.clone(), to: to.clone() }]
            }
            Edit::MakeDirectory(path) if is_free(path) && disk.tree.is_directory(SOURCE) => {
                let ends = path.match_indices('/').skip(1).map(|(end, _)| end).chain([path.len()]);
                let make = |path: &&str| {
                    !disk.tree.exists(path)
                        && disk.tree.is_directory(split(path).0)
                        && disk.make_directory(path, None, "alice").is_ok()
                };
                ends.map(|end| &path[..end]).filter(make).map(|path| MadeDirectory(path.into())).collect()
            }
            Edit::ChangeMode(path, mode) if is_free(path) && disk.tree.exists(path) && !disk.holds_objects() => {
                let key = if disk.tree.file(path).is_some() { path.clone() } else { directory_key(path) };
                disk.update(&key, |node| node.mode = *mode);
                vec![Attributes(path.clone())]
            }
            Edit::Table(path, step) if disk.tree.is_directory(SOURCE) => {
                let mut events = Vec::new();
                for (path, content) in table::changes_of(*step, &disk.tree, path, self.source_store) {
                    let Some(content) = content else {
                        events.extend(self.apply(disk, &Edit::Remove(path)));
                        continue;
                    };
                    events.extend(self.apply(disk, &Edit::MakeDirectory(split(&path).0.into())));
                    write(disk, &path, content);
                    events.extend([Opened(path.clone()), Closed(path)]);
                }
                events
            }
            Edit::PurgeEvents => {
                disk.log.purge();
                Vec::new()
            }
            _ => Vec::new(),
        }
    }

    pub fn write_manifest_of_sources(&self, case: &Case) {
        let (sources, root) = (self.tree(Area::Source), case.uri(SOURCE));
        let line = |(key, file): (&String, &Arc<Node>)| {
            let (path, name, size) = (case.uri(key), &key[SOURCE.len() + 1..], file.content.len());
            format!("{{\"path\":\"{path}\",\"baseName\":\"{name}\",\"srcDir\":\"{root}\",\"size\":{size}}}\n")
        };
        let (lines, path): (String, _) =
            (sources.files_at(SOURCE).map(line).collect(), format!("{JOB_FILES}/{MANIFEST}"));
        let mut disk = self.disk(Area::Staging);
        write(&mut disk, &path, pack(&path, lines.into()));
        disk.take_differences();
    }

    /// Says whether there was anything to mend.
    pub fn mend(&mut self) -> bool {
        let had_obstacles = !self.unreadable.is_empty() || !self.held_open.is_empty();
        self.unreadable.clear();
        for path in std::mem::take(&mut self.held_open) {
            let mut disk = self.disk(Area::of(&path));
            if let Some(file) = disk.tree.0.get_mut(&path) {
                Arc::make_mut(file).lease.take_if(|lease| lease.writer == Lease::OTHER_CLIENT);
            }
        }
        had_obstacles
    }
}

/// The same edit in the tree at `root`.
fn moved_to(root: &str, edit: &Edit) -> Edit {
    let moved = |path: &str| path.replacen(SOURCE, root, 1);
    match edit {
        Edit::Write(path, piece) => Edit::Write(moved(path), *piece),
        Edit::Append(path, piece) => Edit::Append(moved(path), *piece),
        Edit::Remove(path) => Edit::Remove(moved(path)),
        Edit::Move(from, to) => Edit::Move(moved(from), moved(to)),
        other => other.clone(),
    }
}

/// An open file keeps its time.
fn append(disk: &mut Disk, path: &str, piece: Piece) {
    let now = disk.now();
    disk.update(path, |file| {
        file.content = [&file.content[..], &encode(path, &[piece])].concat().into();
        // An object grows by being written anew.
        file.attributes = None;
        file.modified = if file.lease.is_some() { file.modified } else { now.max(file.modified + 1) };
    });
}

/// A local file is rewritten in place and keeps its id. Any other is replaced.
fn write(disk: &mut Disk, path: &str, content: Bytes) {
    let (new, old) = (disk.new_node("alice", 0o644), disk.tree.file(path).cloned());
    let modified = old.as_ref().map_or(new.modified, |old| new.modified.max(old.modified + 1));
    let id = old.filter(|_| disk.shape.kind == StoreKind::Local).map_or(new.id, |old| old.id);
    disk.set(path, Some(Node { id, content, modified, ..new }.into()));
}

/// Puts an entry of the case on its disk, without touching the time of its directory.
fn plant(disk: &mut Disk, entry: &Entry) {
    let mut node = disk.new_node("alice", if entry.content.is_some() { 0o644 } else { 0o755 });
    node.content = entry.content.as_ref().map(|pieces| encode(&entry.path, pieces)).unwrap_or_default();
    (node.modified, node.accessed, node.is_durable) = ((entry.year - 1970) * YEAR, (entry.year - 1970) * YEAR, true);
    if entry.is_unusual {
        (node.mode, node.owner, node.group) = (node.mode & 0o750 | 0o020, "carol".into(), "staff".into());
        node.has_checksum &= !disk.holds_objects();
    }
    // As if an earlier job had stored its attributes.
    if disk.holds_objects() && entry.content.is_some() && entry.year >= 2023 {
        let Node { owner, group, mode, modified, .. } = &node;
        node.attributes = Some(format!("v=1&atime=0&group={group}&mode={mode:o}&mtime={modified}&owner={owner}"));
    }
    if entry.is_unusual && disk.is_cluster() {
        let acl =
            |kind, name: Option<&str>| AclEntry { is_default: false, kind, name: name.map(Into::into), permissions: 4 };
        node.acl = vec![acl(AclKind::User, Some("dave")), acl(AclKind::Group, None)];
        node.xattrs = vec![Xattr {
            name: "user.origin".into(),
            value: b"camera".repeat(if entry.year == 2019 { 200 } else { 1 }),
        }];
        node.storage_policy = store::StoragePolicy::from_id(COLD);
        let quotas = [(QuotaKind::Names, 1000), (QuotaKind::SpaceOn(1), 1 << 40)];
        node.quotas.extend(quotas.into_iter().filter(|_| entry.content.is_none()));
        (node.replication, node.layout.block_size) = (2, disk.shape.block_size * 2);
        // Gzip stores noise as it is, followed by its CRC32. All such files of one length have the same CRC32.
        if !entry.path.ends_with(".gz") {
            node.layout.chunking.kind = CrcKind::Crc32;
        }
    }
    if entry.obstacle == Some(Obstacle::OpenForWriting) && disk.is_cluster() {
        node.lease = Some(Lease { writer: Lease::OTHER_CLIENT, start: 0 });
    }
    let key = if entry.content.is_some() { entry.path.clone() } else { directory_key(&entry.path) };
    disk.tree.set(&key, Some(node.into()));
}
