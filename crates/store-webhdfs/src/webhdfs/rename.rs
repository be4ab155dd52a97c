//! Renames, which a NameNode, HttpFS and a Router each do in their own way.

use std::sync::atomic::Ordering::Relaxed;

use async_trait::async_trait;
use hdfs_client::router;
use reqwest::Method;
use serde::de::IgnoredAny;
use store::{Error, ErrorKind, Kind, Result, Status, Store, Uri};

use super::{WebHdfsStore, as_parameter};
use crate::json::Reply;
use crate::request::Request;

impl WebHdfsStore {
    pub(super) async fn rename_path(&self, from: &str, to: &str, overwrite: bool) -> Result<()> {
        match self.is_router().await? {
            true => router::rename(&WebRouter(self), from, to, overwrite).await,
            false => self.plain_rename(from, to, overwrite).await,
        }
    }

    /// HttpFS has no rename that overwrites, so there the old file is deleted first.
    async fn plain_rename(&self, from: &str, to: &str, overwrite: bool) -> Result<()> {
        let exists = || Error::new(ErrorKind::AlreadyExists, format!("{to} exists already"));
        // Without options, a rename onto a directory moves into it.
        if !self.has_rename_options.load(Relaxed) && self.stat(to).await?.is_some_and(|status| status.is_directory) {
            return Err(exists());
        }
        if self.try_rename(from, to, overwrite).await? {
            return Ok(());
        }
        let source = self.existing(from).await?;
        if self.stat(to).await?.is_none() {
            self.existing(&Uri::local(to).parent().path).await?;
        } else if !overwrite || source.is_directory {
            return Err(exists());
        } else {
            self.change(Request::new(Method::DELETE, "DELETE", to).with("recursive", false)).await?;
            if self.try_rename(from, to, overwrite).await? {
                return Ok(());
            }
        }
        Err(Error::other("the server declined the rename"))
    }

    /// Asks once, with an operation that only a Router answers with "not supported".
    async fn is_router(&self) -> Result<bool> {
        let ask = || async {
            match self.client.call::<IgnoredAny>(Request::get("GETSERVERDEFAULTS", "/")).await {
                Err(error) if error.kind == ErrorKind::Unreachable => Err(error),
                answer => Ok(answer.is_err_and(|error| error.message.contains("GETSERVERDEFAULTS is not supported"))),
            }
        };
        self.is_router.get_or_try_init(ask).await.copied()
    }

    /// Returns false if a server without rename options declined, for whatever reason.
    async fn try_rename(&self, from: &str, to: &str, overwrite: bool) -> Result<bool> {
        let options = if overwrite { "OVERWRITE" } else { "NONE" };
        let request = Request::put("RENAME", from).with("destination", as_parameter(to)).with("renameoptions", options);
        // Only the rename that ignores options has a reply.
        let reply: Option<Reply<bool>> = self.client.call(request).await?;
        self.has_rename_options.store(reply.is_none(), Relaxed);
        Ok(reply.is_none_or(|Reply::Of(is_done)| is_done))
    }
}

struct WebRouter<'a>(&'a WebHdfsStore);

#[async_trait]
impl router::Router for WebRouter<'_> {
    async fn stat(&self, path: &str) -> Result<Option<Status>> {
        self.0.stat(path).await
    }

    async fn block_pool(&self, path: &str) -> Result<Option<String>> {
        match self.0.first_block(path).await {
            Err(error) if error.kind == ErrorKind::PermissionDenied => Ok(None),
            located => {
                Ok(located?.and_then(|mut located| located.located_blocks.pop()).map(|first| first.block.block_pool_id))
            }
        }
    }

    async fn rename(&self, from: &str, to: &str, overwrite: bool) -> Result<()> {
        self.0.plain_rename(from, to, overwrite).await
    }

    async fn delete(&self, path: &str) -> Result<()> {
        self.0.delete(path, Kind::File).await
    }
}
