//! What `--keep-attributes` stores with an object: a query string such as `v=1&group=sales&mode=750&owner=alice`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use store::{AclEntry, AclKind, Error, Result, Xattr};

const VERSION_FIELD: &str = "v";
const VERSION: &str = "1";
const ACL_KINDS: [(AclKind, &str); 4] =
    [(AclKind::User, "user"), (AclKind::Group, "group"), (AclKind::Mask, "mask"), (AclKind::Other, "other")];

/// A field that is missing was not asked for. An empty one says that the source had no such attribute.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    Owner,
    Group,
    Mode,
    Modified,
    Accessed,
    Replication,
    BlockSize,
    ErasurePolicy,
    /// The entries beyond those that the mode implies.
    Acl,
    Xattrs,
    /// In place of all others, the digest of the hidden object that holds them.
    Sidecar,
}

/// Each field with its stored name, and its name in messages. The order is that of the enum.
const FIELDS: [(Field, &str, &str); 11] = [
    (Field::Owner, "owner", "owner"),
    (Field::Group, "group", "group"),
    (Field::Mode, "mode", "mode"),
    (Field::Modified, "mtime", "modification time"),
    (Field::Accessed, "atime", "access time"),
    (Field::Replication, "replication", "replication"),
    (Field::BlockSize, "blocksize", "block size"),
    (Field::ErasurePolicy, "ec", "erasure-coding policy"),
    (Field::Acl, "acl", "ACL"),
    (Field::Xattrs, "xattrs", "set of xattrs"),
    (Field::Sidecar, "sidecar", "sidecar"),
];

impl Field {
    fn name(self) -> &'static str {
        FIELDS[self as usize].1
    }

    pub fn in_words(self) -> &'static str {
        FIELDS[self as usize].2
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoredAttributes(BTreeMap<String, String>);

impl StoredAttributes {
    pub fn parse(text: &str) -> Result<Self> {
        let mut fields: BTreeMap<_, _> = form_urlencoded::parse(text.trim().as_bytes()).into_owned().collect();
        match fields.remove(VERSION_FIELD).as_deref() {
            Some(VERSION) => Ok(StoredAttributes(fields)),
            Some(later) if later.parse::<u16>().is_ok() => Err(Error::refused(format!(
                "its stored attributes have the version {later}, which needs a later rdistcp"
            ))),
            _ => Err(damaged("version")),
        }
    }

    pub fn text(&self) -> String {
        form_urlencoded::Serializer::new(String::new())
            .append_pair(VERSION_FIELD, VERSION)
            .extend_pairs(&self.0)
            .finish()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn set(&mut self, field: Field, value: impl ToString) {
        self.0.insert(field.name().into(), value.to_string());
    }

    pub fn has(&self, field: Field) -> bool {
        self.0.contains_key(field.name())
    }

    /// Parses a field. `None` if it is missing or empty.
    pub fn get<T>(&self, field: Field, parse: impl Fn(&str) -> Option<T>) -> Result<Option<T>> {
        let value = self.0.get(field.name()).filter(|value| !value.is_empty());
        value.map(|value| parse(value).ok_or_else(|| damaged(field.in_words()))).transpose()
    }

    /// The first of our fields that is missing or different in `other`. Access times do not count: reads change them.
    pub fn first_difference(&self, other: &StoredAttributes) -> Option<Field> {
        let differs = |field: &Field| self.0.get(field.name()).is_some_and(|it| other.0.get(field.name()) != Some(it));
        FIELDS.into_iter().map(|(field, ..)| field).filter(|&field| field != Field::Accessed).find(differs)
    }

    /// Lays these fields over older ones. As on a file system, an attribute that a job does not preserve stays.
    pub fn over(&self, mut older: StoredAttributes) -> Self {
        older.0.extend(self.0.clone());
        older
    }
}

fn damaged(what: &str) -> Error {
    Error::refused(format!("its stored attributes are damaged in their {what}"))
}

fn escape(name: &str) -> String {
    form_urlencoded::byte_serialize(name.as_bytes()).collect()
}

fn unescape(name: &str) -> String {
    form_urlencoded::parse(name.as_bytes()).map(|(name, _)| name).collect()
}

/// Formats entries as `setfacl` takes them, but with octal permissions: `user:bob:6,default:group::5`.
pub fn acl_text(entries: &[AclEntry]) -> String {
    let text = |AclEntry { is_default, kind, name, permissions }: &AclEntry| {
        let (scope, name) = (if *is_default { "default:" } else { "" }, escape(name.as_deref().unwrap_or_default()));
        format!("{scope}{}:{name}:{permissions}", ACL_KINDS[*kind as usize].1)
    };
    Vec::from_iter(entries.iter().map(text)).join(",")
}

pub fn parse_acl(text: &str) -> Option<Vec<AclEntry>> {
    let entry = |text: &str| {
        let rest = text.strip_prefix("default:");
        let [kind, name, permissions] = Vec::from_iter(rest.unwrap_or(text).split(':'))[..] else { return None };
        Some(AclEntry {
            is_default: rest.is_some(),
            kind: ACL_KINDS.into_iter().find(|(_, word)| *word == kind)?.0,
            name: Some(unescape(name)).filter(|name| !name.is_empty()),
            permissions: permissions.parse().ok().filter(|&bits| bits < 8)?,
        })
    };
    text.split(',').map(entry).collect()
}

/// Each name with its value in hexadecimal: `user.origin:6361`.
pub fn xattrs_text(xattrs: &[Xattr]) -> String {
    let mut all = Vec::from_iter(xattrs.iter().map(|it| format!("{}:{}", escape(&it.name), hex::encode(&it.value))));
    all.sort();
    all.join(",")
}

pub fn parse_xattrs(text: &str) -> Option<Vec<Xattr>> {
    let xattr = |(name, value): (&str, &str)| Some(Xattr { name: unescape(name), value: hex::decode(value).ok()? });
    text.split(',').map(|text| xattr(text.split_once(':')?)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_comes_back_from_plain_ascii() {
        let name = "é:, &=%+\n";
        let acl = vec![AclEntry { is_default: true, kind: AclKind::Group, name: Some(name.into()), permissions: 5 }];
        let xattrs = vec![Xattr { name: name.into(), value: vec![0, 255] }, Xattr { name: "z".into(), value: vec![] }];
        let mut stored = StoredAttributes::default();
        stored.set(Field::Owner, name);
        stored.set(Field::Acl, acl_text(&acl));
        stored.set(Field::Xattrs, xattrs_text(&xattrs));
        assert!(stored.text().bytes().all(|byte| byte.is_ascii_graphic()));
        let read = StoredAttributes::parse(&stored.text()).unwrap();
        assert_eq!((&read, read.get(Field::Acl, parse_acl).unwrap()), (&stored, Some(acl)));
        assert_eq!(read.get(Field::Xattrs, parse_xattrs).unwrap(), Some(xattrs));
        assert!(FIELDS.iter().enumerate().all(|(index, (field, ..))| *field as usize == index));
    }

    #[test]
    fn a_later_version_and_damage_are_errors() {
        assert!(StoredAttributes::parse("v=2&owner=a").unwrap_err().message.contains("needs a later rdistcp"));
        assert!(StoredAttributes::parse("owner=a").unwrap_err().message.contains("damaged"));
        assert!(StoredAttributes::parse("v=1&acl=user:bob:9").unwrap().get(Field::Acl, parse_acl).is_err());
    }
}
