//! `mirror.json`: where a mirror has got to, and all that it had not settled there.

use serde::{Deserialize, Serialize};
use store::{NewFile, Uri};

use super::{Mirror, RecentDeletes, State};
use crate::model::files::export;
use crate::model::names::digest;
use crate::model::{Extent, JobError};

const FILE_NAME: &str = "mirror.json";
/// The number is the version of the name.
const SOURCE_PREFIX: &str = "source.1.";
const VERSION: u32 = 1;
const MAX_BYTES: u64 = 1 << 30;

#[derive(Serialize, Deserialize)]
struct Position {
    version: u32,
    flags: String,
    source: String,
    /// The inodes of the two top directories, or 0.
    source_id: u64,
    target_id: u64,
    has_seen_files: bool,
    deleted: RecentDeletes,
    /// `None` without events.
    next_event: Option<u64>,
    known_until: i64,
    compared: i64,
    changes: Vec<(String, Extent, i64)>,
    renames: Vec<(String, String)>,
    open: Vec<String>,
}

impl Mirror<'_> {
    /// Without a position that it can use, the mirror compares everything.
    pub(super) async fn load_position(&self) -> Result<(), JobError> {
        let directory = &self.directory;
        let position = match directory.join(FILE_NAME).read_all(MAX_BYTES).await {
            Ok(content) => parse(&content).map_err(|flaw| format!("The position in {directory} {flaw}")),
            Err(error) if error.is_missing() => Err(format!("There is no position in {directory}")),
            // The position tells whether the source is still the same directory.
            Err(error) => return Err(error.into()),
        };
        // The guards against wrong deletes stay valid when the flags change, or the name of the source's cluster.
        let is_of_source =
            |position: &&Position| Uri::parse(&position.source).is_ok_and(|it| it.path == self.source.uri.path);
        let guard = position.as_ref().ok().filter(is_of_source);
        let source_id = self.keep_source_id(guard.map(|position| position.source_id)).await?;
        let loaded = self.context.pairs.load(&*self.context.stores, self.state_spec).await;
        let (mut state, earlier) = (self.state(), self.clock.now() - 1);
        state.source_id = source_id;
        if let Some(position) = guard {
            (state.has_seen_files, state.deleted) = (position.has_seen_files, position.deleted.clone());
        }
        let position = position.and_then(|position| match position.flags == self.spec.flags {
            true => Ok(position),
            false => Err(format!("The position in {directory} is from a mirror with other paths or flags")),
        });
        if let Err(flaw) = loaded.as_ref().and(position.as_ref()) {
            state.notices.push(format!("{flaw}, so everything is compared"));
            state.backlog.lose_track();
        }
        let Ok(position) = position else { return Ok(()) };
        let State { backlog, .. } = &mut *state;
        backlog.known_until = position.known_until.min(earlier);
        position.renames.iter().for_each(|(from, to)| backlog.mark_renamed(from, to));
        position.changes.iter().for_each(|(key, extent, since)| backlog.mark_since(key, *extent, earlier.min(*since)));
        position.open.iter().for_each(|key| backlog.mark_open(key, 0));
        (state.position, state.compared) = (position.next_event, position.compared.min(earlier));
        state.target_id = Some(position.target_id);
        Ok(())
    }

    /// The id is also kept in the name of an empty file, which outlasts any damage to the position.
    async fn keep_source_id(&self, in_position: Option<u64>) -> Result<u64, JobError> {
        let prefix = source_prefix(&self.source.uri.path);
        let names = self.directory.known_children(&prefix).await?;
        if let Some(id) = names.iter().find_map(|(name, _)| name[prefix.len()..].parse().ok()) {
            return Ok(id);
        }
        let id = in_position.unwrap_or(self.context.spec.roots[0].status.id);
        let (file, shape) =
            (self.directory.join(&format!("{prefix}{id}")), NewFile { overwrite: true, ..NewFile::default() });
        file.cannot("write", store::write_all(&*file.store, file.path(), &shape, Default::default()).await)?;
        Ok(id)
    }

    pub(super) async fn save_position(&self) -> Result<(), JobError> {
        let position = {
            let State { backlog, position, compared, source_id, target_id, has_seen_files, deleted, .. } =
                &*self.state();
            Position {
                version: VERSION,
                flags: self.spec.flags.clone(),
                source: self.source.to_string(),
                source_id: *source_id,
                has_seen_files: *has_seen_files,
                deleted: deleted.clone(),
                target_id: target_id.unwrap_or_default(),
                next_event: *position,
                known_until: backlog.known_until,
                compared: *compared,
                changes: backlog.unsettled().map(|(key, change)| (key.into(), change.extent, change.since)).collect(),
                renames: backlog.unsettled_renames().cloned().collect(),
                open: backlog.open_files().map(Into::into).collect(),
            }
        };
        self.write_to_state(FILE_NAME, &position).await
    }

    pub(super) async fn write_to_state(&self, name: &str, document: &impl Serialize) -> Result<(), JobError> {
        let file = tempfile::NamedTempFile::new_in(&self.context.scratch)?;
        std::fs::write(file.path(), serde_json::to_vec(document).map_err(JobError::failed)?)?;
        export(&*self.context.stores, file.path(), &self.directory.uri.join(name)).await
    }
}

/// Starts the name of the file that keeps the source's id. The id is the rest of that name.
fn source_prefix(path: &str) -> String {
    format!("{SOURCE_PREFIX}{}.", digest([path]))
}

/// The error completes the sentence "The position in ...".
fn parse(content: &[u8]) -> Result<Position, String> {
    #[derive(Deserialize)]
    struct Head {
        version: u32,
    }
    let damaged = |error: serde_json::Error| format!("is damaged ({error})");
    let Head { version } = serde_json::from_slice(content).map_err(damaged)?;
    if version > VERSION {
        return Err(format!("has the format of a later release, version {version}"));
    }
    let position: Position = serde_json::from_slice(content).map_err(damaged)?;
    let keys = position.changes.iter().map(|(key, ..)| key).chain(&position.open);
    let is_key = |key: &String| {
        key.is_empty()
            || key.strip_prefix('/').is_some_and(|rest| rest.split('/').all(|name| !["", ".", ".."].contains(&name)))
    };
    let has_only_keys = keys.chain(position.renames.iter().flat_map(|(from, to)| [from, to])).all(is_key);
    match has_only_keys {
        false => Err("is damaged (it names a path outside the source)".into()),
        true => Ok(position),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const VERSION_1: &str = include_str!("../../../../../integration-tests/fixtures/state-1/mirror.json");

    #[test]
    fn version_1_opens() {
        let position = parse(VERSION_1.as_bytes()).unwrap();
        assert_eq!((position.source_id, position.next_event), (17549, Some(106_179)));
        assert_eq!(position.changes[1], ("/m".into(), Extent::Tree, 1_798_707_214_591));
        assert_eq!(position.renames, [("/k".into(), "/m".into())]);
        let fixtures = concat!(env!("CARGO_MANIFEST_DIR"), "/../../integration-tests/fixtures/state-1");
        assert!(std::fs::exists(format!("{fixtures}/{}17549", source_prefix("/tmp/fx/s"))).unwrap());
    }

    #[test]
    fn one_that_cannot_be_used_says_why() {
        let cases = [(":1,", ":2,", "a later release"), ("/k", "/../k", "outside the source"), ("}", "", "damaged")];
        for (old, new, flaw) in cases {
            let error = parse(VERSION_1.replace(old, new).as_bytes()).err().unwrap();
            assert!(error.contains(flaw), "{error}");
        }
    }
}
