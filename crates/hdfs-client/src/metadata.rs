//! NameNode calls that move no data.

use store::{AclEntry, AclKind, Error, ErrorKind, Result, Status, Xattr};

use crate::Hdfs;
use crate::proto::{self, BoolReply, Mode, PathRequest, acl_entry};

/// In the order of their numbers on the wire.
const XATTR_NAMESPACES: [&str; 5] = ["user", "trusted", "security", "system", "raw"];
const XATTR_CREATE_OR_REPLACE: u32 = 3;

impl Hdfs {
    pub async fn stat(&self, path: &str) -> Result<Option<Status>> {
        match self.call::<proto::StatusReply>("getFileInfo", PathRequest { path: path.into() }).await {
            Err(error) if matches!(error.kind, ErrorKind::NotADirectory | ErrorKind::NotFound) => Ok(None),
            reply => Ok(reply?.status.map(Status::from)),
        }
    }

    /// One page of the names that sort after `after` as signed bytes. A file lists as itself, with an empty name.
    pub async fn list(&self, path: &str, after: &[u8]) -> Result<proto::Listing> {
        self.list_page(path, after, false).await
    }

    pub async fn list_page(&self, path: &str, after: &[u8], with_locations: bool) -> Result<proto::Listing> {
        let request = proto::ListRequest { path: path.into(), after: after.into(), with_locations };
        self.call::<proto::ListReply>("getListing", request).await?.listing.ok_or_else(Error::not_found)
    }

    /// The blocks of a closed file that overlap a range.
    pub async fn locate(&self, path: &str, offset: u64, len: u64) -> Result<proto::LocatedBlocks> {
        match self.locate_open_or_closed(path, offset, len).await? {
            found if found.under_construction => Err(Error::new(ErrorKind::Open, "it is open for writing")),
            found => Ok(found),
        }
    }

    pub(crate) async fn locate_open_or_closed(
        &self,
        path: &str,
        offset: u64,
        len: u64,
    ) -> Result<proto::LocatedBlocks> {
        let request = proto::LocationsRequest { path: path.into(), offset, len };
        let reply: proto::LocationsReply = self.call("getBlockLocations", request).await?;
        let found = reply.locations.ok_or_else(Error::not_found)?;
        if let Some(block) = found.blocks.first() {
            self.has_block_tokens.get_or_init(|| !block.token.identifier.is_empty());
        }
        Ok(found)
    }

    pub async fn make_directory(&self, path: &str, mode: Option<u16>) -> Result<()> {
        let masked = Mode { bits: mode.unwrap_or(self.settings.umask.apply(0o777)).into() };
        // Under a default ACL, the NameNode takes the mode from before the umask.
        let unmasked = Mode { bits: mode.unwrap_or(0o777).into() };
        self.call("mkdirs", proto::MkdirsRequest { path: path.into(), masked, create_parents: false, unmasked }).await
    }

    pub async fn rename(&self, from: &str, to: &str, overwrite: bool) -> Result<()> {
        self.call("rename2", proto::RenameRequest { from: from.into(), to: to.into(), overwrite }).await
    }

    pub async fn delete(&self, path: &str) -> Result<()> {
        self.call("delete", proto::DeleteRequest { path: path.into(), recursive: true }).await
    }

    pub async fn concat(&self, path: &str, parts: &[String]) -> Result<()> {
        self.call("concat", proto::ConcatRequest { path: path.into(), parts: parts.into() }).await
    }

    pub async fn is_closed(&self, path: &str) -> Result<bool> {
        Ok(self.call::<BoolReply>("isFileClosed", PathRequest { path: path.into() }).await?.result)
    }

    /// Has the NameNode close a file, whoever holds it. Returns whether it is closed already.
    pub async fn recover_lease(&self, path: &str) -> Result<bool> {
        let request = proto::HeldPathRequest { path: path.into(), holder: self.holder() };
        Ok(self.call::<BoolReply>("recoverLease", request).await?.result)
    }

    pub async fn set_mode(&self, path: &str, mode: u16) -> Result<()> {
        self.call("setPermission", proto::SetModeRequest { path: path.into(), mode: Mode { bits: mode.into() } }).await
    }

    pub async fn set_owner(&self, path: &str, owner: Option<&str>, group: Option<&str>) -> Result<()> {
        let (owner, group) = (owner.map(Into::into), group.map(Into::into));
        self.call("setOwner", proto::SetOwnerRequest { path: path.into(), owner, group }).await
    }

    pub async fn set_times(&self, path: &str, modified: i64, accessed: i64) -> Result<()> {
        self.call("setTimes", proto::SetTimesRequest { path: path.into(), modified, accessed }).await
    }

    pub async fn set_replication(&self, path: &str, replication: u16) -> Result<()> {
        let request = proto::SetReplicationRequest { path: path.into(), replication: replication.into() };
        self.call("setReplication", request).await
    }

    pub async fn set_erasure_policy(&self, path: &str, policy: &str) -> Result<()> {
        let request = proto::SetPolicyRequest { path: path.into(), policy: policy.into() };
        self.call("setErasureCodingPolicy", request).await
    }

    /// `permissions` are `rwx` as 0 to 7.
    pub async fn check_access(&self, path: &str, permissions: u32) -> Result<()> {
        self.call("checkAccess", proto::CheckAccessRequest { path: path.into(), permissions }).await
    }

    pub async fn acl(&self, path: &str) -> Result<Vec<AclEntry>> {
        let reply: proto::AclReply = self.call("getAclStatus", PathRequest { path: path.into() }).await?;
        let convert = |entry: proto::AclEntry| AclEntry {
            kind: match entry.kind() {
                acl_entry::Kind::User => AclKind::User,
                acl_entry::Kind::Group => AclKind::Group,
                acl_entry::Kind::Mask => AclKind::Mask,
                acl_entry::Kind::Other => AclKind::Other,
            },
            is_default: entry.is_default,
            name: entry.name,
            permissions: entry.permissions as u8,
        };
        Ok(reply.acl.entries.into_iter().map(convert).collect())
    }

    pub async fn set_acl(&self, path: &str, entries: &[AclEntry]) -> Result<()> {
        // `setAcl` keeps the default entries if it is given none.
        if !entries.iter().any(|entry| entry.is_default) {
            self.call::<()>("removeAcl", PathRequest { path: path.into() }).await?;
        }
        let convert = |entry: &AclEntry| proto::AclEntry {
            kind: entry.kind as i32,
            is_default: entry.is_default,
            permissions: entry.permissions.into(),
            name: entry.name.clone(),
        };
        self.call("setAcl", proto::SetAclRequest { path: path.into(), entries: entries.iter().map(convert).collect() })
            .await
    }

    pub async fn xattrs(&self, path: &str) -> Result<Vec<Xattr>> {
        let reply: proto::XattrsReply = self.call("getXAttrs", PathRequest { path: path.into() }).await?;
        let convert = |xattr: proto::Xattr| {
            let namespace = XATTR_NAMESPACES.get(xattr.namespace as usize).ok_or_else(|| unknown(&xattr.name))?;
            Ok(Xattr { name: format!("{namespace}.{}", xattr.name), value: xattr.value.unwrap_or_default() })
        };
        reply.xattrs.into_iter().map(convert).collect()
    }

    pub async fn set_xattr(&self, path: &str, xattr: &Xattr) -> Result<()> {
        let (namespace, name) = xattr.name.split_once('.').ok_or_else(|| unknown(&xattr.name))?;
        let namespace = XATTR_NAMESPACES.iter().position(|known| known.eq_ignore_ascii_case(namespace));
        let namespace = namespace.ok_or_else(|| unknown(&xattr.name))? as u32;
        let xattr = proto::Xattr { namespace, name: name.into(), value: Some(xattr.value.clone()) };
        self.call("setXAttr", proto::SetXattrRequest { path: path.into(), xattr, flags: XATTR_CREATE_OR_REPLACE }).await
    }
}

fn unknown(xattr: &str) -> Error {
    Error::refused(format!("the extended attribute {xattr} is in no namespace that HDFS has"))
}
