//! NameNode calls for storage policies and quotas.

use store::{Error, QuotaKind, Quotas, Result, StoragePolicy};

use crate::Hdfs;
use crate::proto::{self, PathRequest};

const UNCHANGED: i64 = i64::MAX;
const UNLIMITED: i64 = -1;

impl Hdfs {
    pub async fn set_storage_policy(&self, path: &str, policy: StoragePolicy) -> Result<()> {
        let name = policy.name().ok_or_else(|| Error::refused(format!("{policy:?} is not one that rdistcp knows")))?;
        self.call("setStoragePolicy", proto::SetPolicyRequest { path: path.into(), policy: name.into() }).await
    }

    pub async fn quotas(&self, path: &str) -> Result<Quotas> {
        let usage = self.call::<proto::QuotaReply>("getQuotaUsage", PathRequest { path: path.into() }).await?.usage;
        let by_type = usage.by_type.into_iter().flat_map(|all| all.types);
        let all = [(QuotaKind::Names, usage.names), (QuotaKind::Space, usage.space)]
            .into_iter()
            .chain(by_type.map(|one| (QuotaKind::SpaceOn(one.storage_type), one.space)));
        // A negative quota is unset, and the root directory has `i64::MAX` for no limit.
        Ok(all.filter(|(_, limit)| (0..i64::MAX).contains(limit)).map(|(kind, limit)| (kind, limit as u64)).collect())
    }

    pub async fn set_quota(&self, path: &str, kind: QuotaKind, limit: Option<u64>) -> Result<()> {
        let limit = limit.map_or(UNLIMITED, |limit| limit as i64);
        let (names, space, storage_type) = match kind {
            QuotaKind::Names => (limit, UNCHANGED, None),
            QuotaKind::Space => (UNCHANGED, limit, None),
            QuotaKind::SpaceOn(storage_type) => (UNCHANGED, limit, Some(storage_type)),
        };
        self.call("setQuota", proto::SetQuotaRequest { path: path.into(), names, space, storage_type }).await
    }
}
