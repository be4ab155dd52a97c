//! Streams a file's bytes as the body of one request.

use std::convert::Infallible;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use reqwest::{Body, Response, Url};
use store::{Evidence, Flow, Layout, Packet, Result, Status, Writer};
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use crate::client::{Client, FailedDataNodes, peer, refuse_redirect};
use crate::failure::Failure;
use crate::request::Request;

/// Small enough that the deadline on each measures progress.
const PIECE_BYTES: usize = 256 << 10;
const PIECES_QUEUED: usize = 2;

pub struct WebWriter {
    client: Arc<Client>,
    request: Request,
    status: Status,
    layout: Layout,
    /// The upload begins when the first byte is written.
    upload: Option<Upload>,
    failed_nodes: FailedDataNodes,
}

struct Upload {
    url: Url,
    pieces: mpsc::Sender<Bytes>,
    reply: AbortOnDropHandle<reqwest::Result<Response>>,
}

impl WebWriter {
    /// `request` overwrites or appends to the file that `status` describes.
    pub fn new(client: Arc<Client>, request: Request, status: Status, layout: Layout) -> Self {
        WebWriter { client, request, status, layout, upload: None, failed_nodes: FailedDataNodes::default() }
    }

    async fn begin(&mut self) -> Result<Upload> {
        let (url, request) = self.client.upload(&self.request, &mut self.failed_nodes).await?;
        let (pieces, mut queue) = mpsc::channel(PIECES_QUEUED);
        let body = futures::stream::poll_fn(move |cx| queue.poll_recv(cx).map(|piece| piece.map(Ok::<_, Infallible>)));
        let reply = AbortOnDropHandle::new(tokio::spawn(request.body(Body::wrap_stream(body)).send()));
        Ok(Upload { url, pieces, reply })
    }

    /// Ends the body, and waits for the server's verdict.
    async fn finish(&self, Upload { pieces, reply, .. }: Upload) -> Result<(), Failure> {
        drop(pieces);
        let reply = timeout(self.client.timeout, reply).await.map_err(|_| Failure::silent(self.client.timeout))?;
        let response = reply.map_err(|panic| Failure::Unanswered(panic.to_string()))??;
        refuse_redirect(self.client.accept(response).await?).map(drop)
    }

    /// Another DataNode can take over only if this one got nothing.
    fn recover(&mut self, url: &Url, failure: Failure) -> Result<Flow> {
        match failure {
            Failure::Unsent(_) => self.failed_nodes.add(&self.request, url, failure).map(|()| Flow::Rewind(0)),
            _ => Err(failure.at(&peer(url))),
        }
    }
}

#[async_trait]
impl Writer for WebWriter {
    fn status(&self) -> &Status {
        &self.status
    }

    fn layout(&self) -> Layout {
        self.layout
    }

    async fn write(&mut self, mut packet: Packet) -> Result<Flow> {
        while !packet.data.is_empty() {
            let upload = match self.upload.take() {
                Some(upload) => upload,
                None => self.begin().await?,
            };
            let piece = packet.data.split_to(packet.data.len().min(PIECE_BYTES));
            let sent = timeout(self.client.timeout, upload.pieces.send(piece)).await;
            match sent {
                Ok(Ok(())) => self.upload = Some(upload),
                Ok(Err(_)) => {
                    let url = upload.url.clone();
                    let early = Failure::Unanswered("it answered before it had all the data".into());
                    let failure = self.finish(upload).await.err().unwrap_or(early);
                    return self.recover(&url, failure);
                }
                Err(_) => return Err(Failure::silent(self.client.timeout).at(&peer(&upload.url))),
            }
        }
        Ok(Flow::Continue)
    }

    async fn flush(&mut self) -> Result<Flow> {
        let Some(upload) = self.upload.take() else { return Ok(Flow::Continue) };
        let url = upload.url.clone();
        match self.finish(upload).await {
            Ok(()) => Ok(Flow::Continue),
            Err(failure) => self.recover(&url, failure),
        }
    }

    /// The server closed the file before it answered the upload.
    async fn close(self: Box<Self>) -> Result<Evidence> {
        Ok(Evidence::Unchecked)
    }
}
