use std::io::{self, Read};

use serde::{Deserialize, Serialize};

use crate::invalid_data;
use crate::writable::{read_array, read_bytes, read_i32, read_i64, read_text, utf8, write_text};

/// Stands in for the length or count of something that is absent.
const ABSENT: i32 = -1;

/// The value of a listing record, which Hadoop 2.10 and 3.x lay out alike.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CopyListingFileStatus {
    /// The source's full URI, unescaped.
    pub path: String,
    /// The whole file's length, even in the record of a chunk.
    pub length: u64,
    pub is_directory: bool,
    pub replication: u16,
    pub block_size: u64,
    /// Milliseconds since the epoch.
    pub modification_time: i64,
    pub access_time: i64,
    /// Nine mode bits and the sticky bit.
    pub permission: u16,
    pub owner: String,
    pub group: String,
    /// The entries that the mode does not imply, at most 127. `None` if not recorded.
    pub acl: Option<Vec<AclEntry>>,
    /// Names carry their namespace, as in `user.k`. `None` if not recorded.
    pub xattrs: Option<Vec<(String, Option<Vec<u8>>)>>,
    pub chunk_offset: u64,
    /// For a file that is not split, its length or `i64::MAX`.
    pub chunk_length: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AclEntry {
    pub scope: AclScope,
    pub kind: AclKind,
    pub name: Option<String>,
    /// `rwx` as 0 to 7.
    pub permission: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum AclScope {
    Access = 0,
    Default = 1,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum AclKind {
    User = 0,
    Group = 1,
    Mask = 2,
    Other = 3,
}

impl CopyListingFileStatus {
    pub(crate) fn read(input: &mut impl Read) -> io::Result<Self> {
        Ok(Self {
            path: read_text(input)?,
            length: read_size(input)?,
            is_directory: read_array(input)? != [0],
            replication: u16::from_be_bytes(read_array(input)?),
            block_size: read_size(input)?,
            modification_time: read_i64(input)?,
            access_time: read_i64(input)?,
            permission: u16::from_be_bytes(read_array(input)?),
            owner: read_text(input)?,
            group: read_text(input)?,
            acl: read_list(i8::from_be_bytes(read_array(input)?).into(), || AclEntry::read(input))?,
            xattrs: read_list(read_i32(input)?, || read_xattr(input))?,
            chunk_offset: read_size(input)?,
            chunk_length: read_size(input)?,
        })
    }

    pub(crate) fn write(&self, output: &mut Vec<u8>) -> io::Result<()> {
        write_text(output, &self.path);
        write_size(output, self.length);
        output.push(self.is_directory.into());
        output.extend(self.replication.to_be_bytes());
        write_size(output, self.block_size);
        output.extend(self.modification_time.to_be_bytes());
        output.extend(self.access_time.to_be_bytes());
        output.extend(self.permission.to_be_bytes());
        write_text(output, &self.owner);
        write_text(output, &self.group);

        let acl_count = i8::try_from(count(self.acl.as_deref()))
            .map_err(|_| invalid_data(format!("{} has more than {} ACL entries", self.path, i8::MAX)))?;
        output.extend(acl_count.to_be_bytes());
        for entry in self.acl.iter().flatten() {
            entry.write(output);
        }
        output.extend(count(self.xattrs.as_deref()).to_be_bytes());
        for (name, value) in self.xattrs.iter().flatten() {
            write_nullable(output, Some(name.as_bytes()));
            write_nullable(output, value.as_deref());
        }

        write_size(output, self.chunk_offset);
        write_size(output, self.chunk_length);
        Ok(())
    }
}

impl AclEntry {
    fn read(input: &mut impl Read) -> io::Result<Self> {
        let [scope, kind] = read_array(input)?;
        let name = read_nullable(input)?.map(utf8).transpose()?;
        let [permission] = read_array(input)?;
        let scope = [AclScope::Access, AclScope::Default].get(usize::from(scope));
        let kind = [AclKind::User, AclKind::Group, AclKind::Mask, AclKind::Other].get(usize::from(kind));
        match (scope, kind, permission) {
            (Some(&scope), Some(&kind), 0..=7) => Ok(Self { scope, kind, name, permission }),
            _ => Err(invalid_data("an ACL entry has an unknown scope, type or permission")),
        }
    }

    fn write(&self, output: &mut Vec<u8>) {
        output.extend([self.scope as u8, self.kind as u8]);
        write_nullable(output, self.name.as_deref().map(str::as_bytes));
        output.push(self.permission);
    }
}

fn read_xattr(input: &mut impl Read) -> io::Result<(String, Option<Vec<u8>>)> {
    let name = read_nullable(input)?.ok_or_else(|| invalid_data("an xattr has no name"))?;
    Ok((utf8(name)?, read_nullable(input)?))
}

fn read_size(input: &mut impl Read) -> io::Result<u64> {
    let size = read_i64(input)?;
    u64::try_from(size).map_err(|_| invalid_data(format!("a size is negative: {size}")))
}

/// Java's sizes are signed, and its largest stands for "no limit".
fn write_size(output: &mut Vec<u8>, size: u64) {
    output.extend(i64::try_from(size).unwrap_or(i64::MAX).to_be_bytes());
}

fn read_list<T>(count: i32, mut read_item: impl FnMut() -> io::Result<T>) -> io::Result<Option<Vec<T>>> {
    match count {
        ABSENT => Ok(None),
        0.. => (0..count).map(|_| read_item()).collect::<io::Result<_>>().map(Some),
        _ => Err(invalid_data(format!("a count is negative: {count}"))),
    }
}

fn read_nullable(input: &mut impl Read) -> io::Result<Option<Vec<u8>>> {
    match read_i32(input)? {
        ABSENT => Ok(None),
        length => read_bytes(input, length.into()).map(Some),
    }
}

fn write_nullable(output: &mut Vec<u8>, bytes: Option<&[u8]>) {
    output.extend(count(bytes).to_be_bytes());
    output.extend_from_slice(bytes.unwrap_or_default());
}

fn count<T>(items: Option<&[T]>) -> i32 {
    items.map_or(ABSENT, |items| items.len() as i32)
}
