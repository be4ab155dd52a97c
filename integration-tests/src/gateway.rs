//! WebHDFS through a gateway that can spoil data, refuse an operation, or hold a job at a chosen call.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result};

use crate::cluster::{HOST, Hdfs};
use crate::http::{self, Request, Response};
use crate::server::{Delivery, Server};
use crate::wait::PATIENCE;
use crate::{Running, poll};

/// The gateway points each redirect back at itself, and adds this with the DataNode's port.
const DATANODE: &str = "&datanode=";

/// It listens on a free port until it is dropped.
pub struct Gateway {
    server: Server,
    state: Shared,
}

/// A request to the NameNode, just before it is passed on or just after it has taken effect.
#[derive(Clone, Debug)]
pub struct WebCall {
    pub op: String,
    pub path: String,
    /// The new path, if this is a rename. Otherwise empty.
    pub destination: String,
    pub is_done: bool,
}

#[derive(Clone, Default)]
struct Shared(Arc<Mutex<State>>);

type Condition = Box<dyn Fn(&WebCall) -> bool + Send>;

#[derive(Default)]
struct State {
    done: Vec<WebCall>,
    answers: Vec<(&'static str, u16, String)>,
    hold_at: Option<Condition>,
    holds_every_match: bool,
    is_holding: bool,
}

impl Gateway {
    /// A gateway that changes no data.
    pub fn plain(hdfs: Hdfs) -> Self {
        Self::start(hdfs, "OPEN", |_| {})
    }

    /// `spoil` gets the data of each `op`, which is `CREATE` or `OPEN`. HTTP's own lengths are made to fit.
    pub fn start(hdfs: Hdfs, op: &'static str, spoil: impl Fn(&mut Vec<u8>) + Send + Sync + 'static) -> Self {
        let state = Shared::default();
        let shared = state.clone();
        let server = Server::start(move |request| {
            let (call, is_for_namenode) = (WebCall::of(&request), !request.uri().to_string().contains(DATANODE));
            if let Some((_, status, body)) = shared.lock().answers.iter().find(|(op, ..)| *op == call.op) {
                let reply = ureq::http::Response::builder().status(*status).header("content-type", "application/json");
                return Ok((reply.body(body.clone().into())?, Delivery::Whole));
            }
            if is_for_namenode {
                shared.pass(&call);
            }
            let reply = forward(hdfs, request, |data| {
                if call.op == op && !data.is_empty() {
                    spoil(data);
                }
            })?;
            if is_for_namenode {
                shared.pass(&WebCall { is_done: true, ..call });
            }
            Ok((reply, Delivery::Whole))
        });
        Self { server, state }
    }

    pub fn uri(&self, path: &str) -> String {
        format!("webhdfs://{HOST}:{}{path}", self.server.port)
    }

    /// Gives this reply to every `op`, which HDFS then does not see.
    pub fn answer(&self, op: &'static str, status: u16, body: &str) {
        self.state.lock().answers.push((op, status, body.into()));
    }

    /// The calls that the NameNode has answered.
    pub fn calls(&self) -> Vec<WebCall> {
        self.state.lock().done.clone()
    }

    /// The first call that meets the condition waits for [`Self::release`].
    pub fn hold_at(&self, condition: impl Fn(&WebCall) -> bool + Send + 'static) {
        self.state.lock().hold_at = Some(Box::new(condition));
    }

    /// Every read of this file, of its bytes or its checksum, waits for [`Self::release`].
    pub fn hold_reads_of(&self, name: &'static str) {
        self.hold_at(move |call| ["OPEN", "GETFILECHECKSUM"].contains(&call.op.as_str()) && call.path.ends_with(name));
        self.state.lock().holds_every_match = true;
    }

    pub fn is_holding(&self) -> bool {
        self.state.lock().is_holding
    }

    #[track_caller]
    pub fn await_hold(&self, job: &mut Running) {
        job.wait_until("the call that the gateway holds", || self.is_holding());
    }

    pub fn release(&self) {
        let mut state = self.state.lock();
        (state.hold_at, state.is_holding) = (None, false);
    }

    /// Releases the held call, and holds the next one that meets the condition. That call must depend on the held one.
    pub fn release_until(&self, condition: impl Fn(&WebCall) -> bool + Send + 'static) {
        self.hold_at(condition);
        self.state.lock().is_holding = false;
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        self.release();
    }
}

impl WebCall {
    fn of(request: &Request) -> Self {
        let query = http::query(request);
        let parameter = |name: &str| query.get(name).cloned().unwrap_or_default();
        let path = http::unescape(request.uri().path().trim_start_matches("/webhdfs/v1"));
        Self { op: parameter("op"), path, destination: parameter("destination"), is_done: false }
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn pass(&self, call: &WebCall) {
        let mut state = self.lock();
        state.done.extend(call.is_done.then(|| call.clone()));
        if state.hold_at.as_ref().is_some_and(|condition| condition(call)) {
            if !state.holds_every_match {
                state.hold_at = None;
            }
            state.is_holding = true;
            drop(state);
            poll(PATIENCE, || (!self.lock().is_holding).then_some(()));
        }
    }
}

fn forward(hdfs: Hdfs, request: Request, spoil: impl Fn(&mut Vec<u8>)) -> Result<Response> {
    let (head, mut body) = request.into_parts();
    let (uri, namenode) = (head.uri.to_string(), hdfs.web_port.to_string());
    let (path, port) = uri.split_once(DATANODE).unwrap_or((&uri, &namenode));
    spoil(&mut body);
    let onward = ureq::http::Request::builder().method(head.method).uri(format!("http://{HOST}:{port}{path}"));
    let (head, mut body) = http::exchange(onward.body(body)?)?.into_parts();
    let mut reply = ureq::http::Response::builder().status(head.status);
    if head.status.is_redirection() {
        let location: ureq::http::Uri = http::header(&head.headers, "location").context("no location")?.parse()?;
        let (path, port) = location.path_and_query().zip(location.port()).context("an odd location")?;
        reply = reply.header("location", format!("{path}{DATANODE}{port}"));
    } else if head.status.is_success() {
        spoil(&mut body);
    }
    Ok(reply.body(body)?)
}
