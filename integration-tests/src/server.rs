//! A small HTTP/1.1 server on loopback, which can also break off or stall a reply.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use anyhow::{Context, Result, ensure};

use crate::OrPanic;
use crate::cluster::HOST;
use crate::http::{Request, Response, header};

/// How much of a reply's body the client gets.
#[derive(Clone, Copy, PartialEq)]
pub enum Delivery {
    Whole,
    /// Half of it, and then the connection is closed.
    Cut,
    /// Half of it, or not even the head if there is no body, until the client gives up.
    Stalled,
}

/// It takes no more connections once it is dropped.
pub struct Server {
    pub port: u16,
    stopped: Arc<AtomicBool>,
}

impl Server {
    pub fn start(answer: impl Fn(Request) -> Result<(Response, Delivery)> + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind((HOST, 0)).or_panic();
        let server = Self { port: listener.local_addr().or_panic().port(), stopped: Arc::default() };
        let (answer, stopped) = (Arc::new(answer), server.stopped.clone());
        thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| !stopped.load(Ordering::SeqCst)) {
                let answer = answer.clone();
                thread::spawn(move || match serve(&stream, &*answer) {
                    // Clients hang up as they like.
                    Err(error) if !error.is::<io::Error>() => eprintln!("the test's server failed: {error:#}"),
                    _ => {}
                });
            }
        });
        server
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stopped.store(true, Ordering::SeqCst);
        let _ = TcpStream::connect((HOST, self.port));
    }
}

fn serve(mut stream: &TcpStream, answer: &impl Fn(Request) -> Result<(Response, Delivery)>) -> Result<()> {
    stream.set_nodelay(true)?;
    let mut input = BufReader::new(stream);
    loop {
        let mut request = read_head(&mut input)?;
        if header(request.headers(), "expect") == Some("100-continue") {
            stream.write_all(b"HTTP/1.1 100 Continue\r\n\r\n")?;
        }
        *request.body_mut() = match header(request.headers(), "transfer-encoding") {
            Some(_) => read_chunks(&mut input)?.body,
            None => read_bytes(&mut input, header(request.headers(), "content-length").unwrap_or("0").parse()?)?,
        };
        let (reply, delivery) = answer(request)?;
        let (head, body) = (head_of(&reply), reply.body());
        if delivery == Delivery::Whole || !body.is_empty() {
            stream.write_all(&head)?;
            stream.write_all(if delivery == Delivery::Whole { body } else { &body[..body.len() / 2] })?;
        }
        match delivery {
            Delivery::Whole => {}
            Delivery::Cut => return Ok(()),
            Delivery::Stalled => return Ok(io::copy(&mut input, &mut io::sink()).map(drop)?),
        }
    }
}

fn read_head(input: &mut impl BufRead) -> Result<Request> {
    let mut text = String::new();
    while !text.ends_with("\r\n\r\n") {
        text += &(read_line(input)? + "\r\n");
    }
    let mut headers = [httparse::EMPTY_HEADER; 64];
    let mut head = httparse::Request::new(&mut headers);
    ensure!(head.parse(text.as_bytes())?.is_complete(), "an incomplete request: {text}");
    let start = ureq::http::Request::builder().method(head.method.unwrap_or("")).uri(head.path.unwrap_or(""));
    Ok(head.headers.iter().fold(start, |request, field| request.header(field.name, field.value)).body(Vec::new())?)
}

fn head_of(reply: &Response) -> Vec<u8> {
    let mut head = format!("HTTP/1.1 {}\r\n", reply.status()).into_bytes();
    for (name, value) in reply.headers() {
        head.extend([name.as_str().as_bytes(), b": ", value.as_bytes(), b"\r\n"].concat());
    }
    // A reply to HEAD already has the object's length.
    if !reply.headers().contains_key("content-length") {
        head.extend(format!("content-length: {}\r\n", reply.body().len()).bytes());
    }
    [&head[..], b"\r\n"].concat()
}

#[derive(Default)]
pub struct Chunks {
    pub body: Vec<u8>,
    pub trailers: Vec<(String, String)>,
}

/// Undoes HTTP's chunked encoding, or `aws-chunked`, which has the same framing.
pub fn read_chunks(input: &mut impl BufRead) -> Result<Chunks> {
    let mut chunks = Chunks::default();
    loop {
        let line = read_line(input)?;
        match usize::from_str_radix(line.split(';').next().unwrap_or(""), 16).context("a malformed chunk")? {
            0 => break,
            length => chunks.body.extend(read_bytes(input, length)?),
        }
        read_line(input)?;
    }
    while let Some((name, value)) = read_line(input)?.split_once(':') {
        chunks.trailers.push((name.into(), value.trim().into()));
    }
    Ok(chunks)
}

fn read_line(input: &mut impl BufRead) -> io::Result<String> {
    input.lines().next().unwrap_or_else(|| Err(io::ErrorKind::UnexpectedEof.into()))
}

fn read_bytes(input: &mut impl Read, length: usize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; length];
    input.read_exact(&mut bytes).map(|()| bytes)
}
