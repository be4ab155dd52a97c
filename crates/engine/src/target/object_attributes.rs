//! Turns attributes into what a bucket stores, and back.

use store::{AclKind, Location, Result, Status};

use super::attributes::{Attributes, with_mode};
use super::sidecars;
use crate::model::{CopySpec, Field, Preserve, StoredAttributes, acl_text, parse_acl, parse_xattrs, xattrs_text};

/// The fields that a job preserves of an entry.
fn fields(preserve: Preserve, is_directory: bool) -> impl Iterator<Item = Field> {
    let all = [
        (preserve.owner, Field::Owner),
        (preserve.group, Field::Group),
        (preserve.mode || preserve.acl, Field::Mode),
        (preserve.times, Field::Modified),
        (preserve.times, Field::Accessed),
        (preserve.replication && !is_directory, Field::Replication),
        ((preserve.block_size || preserve.checksum_type) && !is_directory, Field::BlockSize),
        (preserve.erasure_coding, Field::ErasurePolicy),
        (preserve.acl, Field::Acl),
        (preserve.xattrs, Field::Xattrs),
    ];
    all.into_iter().filter_map(|(is_preserved, field)| is_preserved.then_some(field))
}

fn parsed<T: std::str::FromStr>(stored: &StoredAttributes, field: Field) -> Result<Option<T>> {
    stored.get(field, |text| text.parse().ok())
}

fn mode(stored: &StoredAttributes) -> Result<Option<u16>> {
    stored.get(Field::Mode, |text| u16::from_str_radix(text, 8).ok().filter(|&mode| mode <= 0o1777))
}

/// Loads the stored attributes of a source in a bucket. Its `status` gets those that shape the copy.
pub async fn restore_status(
    spec: &CopySpec,
    source: &Location,
    status: &mut Status,
) -> Result<Option<StoredAttributes>> {
    if !spec.keeps_attributes || !source.is_object() {
        return Ok(None);
    }
    let stored = sidecars::load(source, status).await?;
    let mut take = || {
        status.mode = mode(&stored)?.unwrap_or(status.mode);
        status.block_size = parsed(&stored, Field::BlockSize)?.unwrap_or(0);
        status.erasure_policy = parsed(&stored, Field::ErasurePolicy)?;
        Ok(())
    };
    source.cannot("read the attributes of", take()).map(|()| Some(stored))
}

/// The first preserved attribute that a source has not stored.
pub fn first_missing(spec: &CopySpec, stored: &StoredAttributes, is_directory: bool) -> Option<Field> {
    fields(spec.options.preserve, is_directory).find(|&field| !stored.has(field))
}

impl Attributes {
    /// The attributes of a source in a bucket. If no time is stored, the object's own time stands in.
    pub fn from_stored(spec: &CopySpec, source: &Location, status: &Status, stored: &StoredAttributes) -> Result<Self> {
        let (mut own, preserve) = (StoredAttributes::default(), spec.options.preserve);
        let mut read = || {
            for field in fields(preserve, status.is_directory).filter(|&field| stored.has(field)) {
                own.set(field, stored.get(field, |text| Some(text.to_owned()))?.unwrap_or_default());
            }
            let (mode, times) = (mode(&own)?, parsed(&own, Field::Modified)?.zip(parsed(&own, Field::Accessed)?));
            let acl = own.get(Field::Acl, parse_acl)?.unwrap_or_default();
            Ok(Attributes {
                xattrs: own.get(Field::Xattrs, parse_xattrs)?.unwrap_or_default(),
                are_all_xattrs: own.has(Field::Xattrs) && spec.options.delete,
                replication: parsed(&own, Field::Replication)?,
                times: times.or(Attributes::listed(spec, source, status).times),
                acl: mode.filter(|_| own.has(Field::Acl)).map(|mode| with_mode(acl, mode)),
                mode,
                owner: parsed(&own, Field::Owner)?,
                group: parsed(&own, Field::Group)?,
                unknown: first_missing(spec, stored, status.is_directory).map(Field::in_words),
                for_objects: Some(own.clone()),
                ..Attributes::default()
            })
        };
        source.cannot("read the attributes of", read())
    }

    /// Converts the attributes of a source on a file system.
    pub(super) fn to_stored(&self, spec: &CopySpec, source: &Location, status: &Status) -> StoredAttributes {
        let mut stored = StoredAttributes::default();
        for field in fields(spec.options.preserve, status.is_directory) {
            let value = match field {
                Field::Owner => self.owner.clone(),
                Field::Group => self.group.clone(),
                Field::Mode => self.mode.map(|mode| format!("{mode:o}")),
                Field::Modified => self.times.map(|(modified, _)| modified.to_string()),
                Field::Accessed => self.times.map(|(_, accessed)| accessed.to_string()),
                Field::Replication => self.replication.map(|count| count.to_string()),
                Field::BlockSize => source.store.properties().blocks.then(|| status.block_size.to_string()),
                Field::ErasurePolicy => status.erasure_policy.clone(),
                Field::Acl => self.acl.as_deref().map(|acl| acl_text(&without_mode(acl))),
                Field::Xattrs => Some(xattrs_text(&self.xattrs)),
                Field::Sidecar => None,
            };
            stored.set(field, value.unwrap_or_default());
        }
        stored
    }

    /// The text to pass through [`sidecars::prepare`] into [`store::NewFile::attributes`].
    pub fn text_for_object(&self) -> Option<String> {
        self.for_objects.as_ref().filter(|stored| !stored.is_empty()).map(StoredAttributes::text)
    }

    /// The attributes that an entry in a bucket has to store, or `None` if it is up to date.
    pub async fn update_for(&self, copy: &Location, current: &Status) -> Result<Option<StoredAttributes>> {
        let Some(wanted) = self.for_objects.as_ref().filter(|stored| !stored.is_empty()) else { return Ok(None) };
        let present = match sidecars::load(copy, current).await {
            // They are damaged, or of a later version. Either way the source's take their place.
            Err(error) if error.kind == store::ErrorKind::Refused => StoredAttributes::default(),
            present => present?,
        };
        Ok(wanted.first_difference(&present).map(|_| wanted.over(present)))
    }

    pub(super) async fn stored_difference(&self, copy: &Location, current: &Status) -> Result<Option<&'static str>> {
        let Some(wanted) = &self.for_objects else { return Ok(None) };
        match sidecars::load(copy, current).await {
            Err(error) if error.kind == store::ErrorKind::Refused => Ok(Some("record of attributes")),
            present => Ok(wanted.first_difference(&present?).map(Field::in_words)),
        }
    }
}

fn without_mode(acl: &[store::AclEntry]) -> Vec<store::AclEntry> {
    let has_mask = acl.iter().any(|entry| !entry.is_default && entry.kind == AclKind::Mask);
    let is_beyond = |it: &&store::AclEntry| it.is_default || it.name.is_some() || it.kind == AclKind::Group && has_mask;
    acl.iter().filter(is_beyond).cloned().collect()
}
