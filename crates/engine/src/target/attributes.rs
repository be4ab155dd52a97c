//! Gives a file or directory the attributes of its source, with calls only for those that differ.

use store::{AclEntry, AclKind, Attribute, Location, Result, Status, StoragePolicy, Xattr};

use super::sidecars;
use crate::model::{CopySpec, StoredAttributes};

const STICKY: u16 = 0o1000;

/// The attributes that a job preserves, as one source has them.
#[derive(Debug, Default)]
pub struct Attributes {
    pub(super) xattrs: Vec<Xattr>,
    /// A check counts xattrs that only the copy has. It does so under `-delete`, though no copy removes any.
    pub(super) are_all_xattrs: bool,
    pub replication: Option<u16>,
    /// Only for files. Directories get their policy before the copying begins.
    pub storage_policy: Option<StoragePolicy>,
    pub(super) times: Option<(i64, i64)>,
    /// Includes the entries that the mode implies.
    pub(super) acl: Option<Vec<AclEntry>>,
    pub(super) mode: Option<u16>,
    pub(super) owner: Option<String>,
    pub(super) group: Option<String>,
    /// Under `--keep-attributes`, the same attributes in the form that a bucket stores.
    pub(super) for_objects: Option<StoredAttributes>,
    /// The name of the first preserved attribute that a source in a bucket has not stored.
    pub(super) unknown: Option<&'static str>,
}

impl Attributes {
    /// Whether a job sets anything on directories.
    pub fn concern_directories(spec: &CopySpec) -> bool {
        let preserve = spec.options.preserve;
        spec.is_raw
            || preserve.xattrs
            || preserve.times
            || preserve.acl
            || preserve.mode
            || preserve.owner
            || preserve.group
            || preserve.erasure_coding && spec.keeps_attributes
    }

    pub async fn read(spec: &CopySpec, file: &Location, status: &Status) -> Result<Self> {
        let preserve = spec.options.preserve;
        let listed = Attributes::listed(spec, file, status);
        match (file.is_object(), spec.keeps_attributes) {
            (true, true) => return Attributes::from_stored(spec, file, status, &sidecars::load(file, status).await?),
            (true, false) => return Ok(Attributes { unknown: spec.unkept.in_words().first().copied(), ..listed }),
            (false, _) => {}
        }
        let mut xattrs = if preserve.xattrs || spec.is_raw { xattrs_of(file).await? } else { Vec::new() };
        xattrs.retain(|xattr| if xattr.name.starts_with("raw.") { spec.is_raw } else { preserve.xattrs });
        let all = Attributes {
            xattrs,
            are_all_xattrs: preserve.xattrs && spec.options.delete,
            acl: if preserve.acl { Some(full_acl(file, status).await?) } else { None },
            ..listed
        };
        Ok(Attributes { for_objects: spec.keeps_attributes.then(|| all.to_stored(spec, file, status)), ..all })
    }

    /// The preserved attributes that a status shows, with no further call.
    pub(super) fn listed(spec: &CopySpec, store: &Location, status: &Status) -> Self {
        let preserve = spec.options.preserve;
        // An object has a time of its own, and nothing else.
        if store.is_object() {
            let times = (preserve.times && !status.is_directory).then_some((status.modified, status.modified));
            return Attributes { times, ..Attributes::default() };
        }
        // A striped or local file reports one replica, which is not the redundancy that it has.
        let has_replicas = store.store.properties().blocks && !status.is_directory && status.erasure_policy.is_none();
        Attributes {
            replication: (preserve.replication && has_replicas).then_some(status.replication),
            storage_policy: (spec.preserves_policies && !status.is_directory).then_some(status.storage_policy),
            times: preserve.times.then_some((status.modified, status.accessed)),
            mode: (preserve.mode || preserve.acl).then_some(status.mode),
            owner: preserve.owner.then(|| status.owner.clone()),
            group: preserve.group.then(|| status.group.clone()),
            ..Attributes::default()
        }
    }

    /// Whether the statuses alone show that a copy has all preserved attributes. The locations only name the stores.
    pub fn are_plainly_equal(spec: &CopySpec, source: (&Location, &Status), copy: (&Location, &Status)) -> bool {
        let preserve = spec.options.preserve;
        let has_unlisted = spec.is_raw || preserve.xattrs || preserve.acl && (source.1.has_acl || copy.1.has_acl);
        if spec.keeps_attributes && (source.0.is_object() || copy.0.is_object()) {
            return false;
        }
        copy.0.is_object()
            || !has_unlisted && Attributes::listed(spec, source.0, source.1).listed_difference(copy.0, copy.1).is_none()
    }

    pub fn with_times(self, modified: i64, accessed: i64) -> Self {
        Attributes { times: self.times.or(Some((modified, accessed))), ..self }
    }

    /// Whether nothing has to be set on a new file after it is created.
    pub fn is_empty(&self) -> bool {
        let Attributes { xattrs, storage_policy, times, acl, mode, owner, group, .. } = self;
        xattrs.is_empty()
            && storage_policy.is_none()
            && times.is_none()
            && acl.is_none()
            && mode.is_none()
            && owner.is_none()
            && group.is_none()
    }

    /// The mode of a file while it is written: no more open to others than its source, and writable for us.
    pub fn mode_while_writing(&self) -> Option<u16> {
        let has_named_entries = self.acl.as_ref().is_some_and(|acl| acl.len() > 3);
        self.mode.map(|mode| if has_named_entries { 0o600 } else { mode & 0o777 | 0o600 })
    }

    /// `current` describes `file`. What needs write access comes before the mode and owner, which may take it away.
    pub async fn apply(&self, file: &Location, current: &Status) -> Result<()> {
        if file.is_object() {
            let Some(update) = self.update_for(file, current).await? else { return Ok(()) };
            return sidecars::replace(file, current, &update).await;
        }
        if !self.xattrs.is_empty() {
            let present = xattrs_of(file).await?;
            for xattr in self.xattrs.iter().filter(|xattr| !present.contains(xattr)) {
                file.set(Attribute::Xattr(xattr)).await?;
            }
        }
        if let Some(replication) = self.replication.filter(|&wanted| wanted != current.replication)
            && file.store.properties().blocks
            && current.erasure_policy.is_none()
        {
            file.set(Attribute::Replication(replication)).await?;
        }
        if let Some(policy) = self.storage_policy.filter(|&policy| policy != current.storage_policy) {
            file.set(Attribute::StoragePolicy(policy)).await?;
        }
        if let Some((modified, accessed)) = self.times.filter(|&times| times != (current.modified, current.accessed)) {
            file.set(Attribute::Times { modified, accessed }).await?;
        }
        self.apply_permissions(file, current).await?;
        let owner = self.owner.as_deref().filter(|&owner| owner != current.owner);
        let group = self.group.as_deref().filter(|&group| group != current.group);
        if owner.or(group).is_some() {
            file.set(Attribute::Owner { owner, group }).await?;
        }
        Ok(())
    }

    /// How a copy's attributes differ, in words, for a check. One that a bucket does not hold counts as different.
    pub async fn finding(&self, spec: &CopySpec, copy: &Location, current: &Status) -> Result<Option<String>> {
        if let Some(name) = self.difference(copy, current).await? {
            return Ok(Some(format!("the {name} differs")));
        }
        let unkept = spec.unkept.in_words().first().copied().filter(|_| copy.is_object());
        // Jindo's `--diff` asks only for the data, and a directory has no replication.
        let is_asked_for = |name: &&str| !(spec.is_diff || current.is_directory && *name == "replication");
        let remedy = if spec.keeps_attributes { "" } else { " without --keep-attributes" };
        Ok(self.unknown.or(unkept).filter(is_asked_for).map(|name| format!("the bucket has no {name}{remedy}")))
    }

    /// The name of the first attribute that differs. Access times do not count, since reads change them.
    pub async fn difference(&self, file: &Location, current: &Status) -> Result<Option<&'static str>> {
        if file.is_object() {
            return self.stored_difference(file, current).await;
        }
        if let Some(name) = self.listed_difference(file, current) {
            return Ok(Some(name));
        }
        if self.acl.is_some() && self.acl != Some(full_acl(file, current).await?) {
            return Ok(Some("ACL"));
        }
        let present = if self.xattrs.is_empty() && !self.are_all_xattrs { Vec::new() } else { xattrs_of(file).await? };
        let is_extra =
            |xattr: &Xattr| self.are_all_xattrs && !xattr.name.starts_with("raw.") && !self.xattrs.contains(xattr);
        let differs = self.xattrs.iter().any(|xattr| !present.contains(xattr)) || present.iter().any(is_extra);
        Ok(differs.then_some("set of xattrs"))
    }

    fn listed_difference(&self, store: &Location, current: &Status) -> Option<&'static str> {
        let has_replicas = store.store.properties().blocks && current.erasure_policy.is_none();
        let differences = [
            ("owner", self.owner.as_ref().is_some_and(|owner| *owner != current.owner)),
            ("group", self.group.as_ref().is_some_and(|group| *group != current.group)),
            ("mode", self.mode.is_some_and(|mode| mode != current.mode)),
            ("replication", has_replicas && self.replication.is_some_and(|count| count != current.replication)),
            ("modification time", self.times.is_some_and(|(modified, _)| modified != current.modified)),
            ("storage policy", self.storage_policy.is_some_and(|policy| policy != current.storage_policy)),
        ];
        differences.into_iter().find(|(_, differs)| *differs).map(|(name, _)| name)
    }

    async fn apply_permissions(&self, file: &Location, current: &Status) -> Result<()> {
        let Some(mode) = self.mode else { return Ok(()) };
        let mut current_mode = current.mode;
        if let Some(acl) = self.acl.as_ref().filter(|acl| acl.len() > 3 || current.has_acl)
            && *acl != full_acl(file, current).await?
        {
            file.set(Attribute::Acl(acl)).await?;
            current_mode = mode & !STICKY | current.mode & STICKY;
        }
        if mode != current_mode {
            file.set(Attribute::Mode(mode)).await?;
        }
        Ok(())
    }
}

async fn xattrs_of(file: &Location) -> Result<Vec<Xattr>> {
    file.cannot("read the attributes of", file.file_system()?.xattrs(file.path()).await)
}

async fn full_acl(file: &Location, status: &Status) -> Result<Vec<AclEntry>> {
    let acl = if status.has_acl {
        file.cannot("read the attributes of", file.file_system()?.acl(file.path()).await)?
    } else {
        Vec::new()
    };
    Ok(with_mode(acl, status.mode))
}

/// Adds the entries that a mode implies.
pub(super) fn with_mode(mut acl: Vec<AclEntry>, mode: u16) -> Vec<AclEntry> {
    // Once there are access entries, the mode's group bits hold the mask.
    let middle = if acl.iter().any(|entry| !entry.is_default) { AclKind::Mask } else { AclKind::Group };
    for (kind, shift) in [(AclKind::User, 6), (middle, 3), (AclKind::Other, 0)] {
        acl.push(AclEntry { is_default: false, kind, name: None, permissions: (mode >> shift & 7) as u8 });
    }
    acl.sort();
    acl
}
