//! What a server or a token file may hold.

use std::pin::pin;
use std::task::{Context, Poll, Waker};

use prost::Message;

use crate::error::Failure;
use crate::rpc::ReplyHeader;
use crate::{Credentials, Token, frame, sasl};

#[test]
fn fuzz_credentials() {
    let samples = [
        "48445453000101610201020103014b01730101780109",
        "48445453011c0a120a0161120d0a0201021201031a014b22017312060a01781a0109",
    ];
    fuzzer::fuzz(&samples.map(|sample| hex::decode(sample).unwrap()), |bytes| {
        Credentials::decode(bytes).map(|credentials| {
            assert!(Credentials::decode(&credentials.encode()).unwrap() == credentials);
            credentials.tokens.len() + credentials.secrets.len()
        })
    });
}

#[test]
fn fuzz_frames() {
    let thrown = ReplyHeader {
        status: 1,
        exception_class: Some("org.apache.Outer$InnerException".into()),
        error_message: Some("no\n\tat somewhere".into()),
        ..ReplyHeader::default()
    };
    let token = Token { kind: "K".into(), identifier: vec![1, 2], ..Token::default() };
    let reply = |header: ReplyHeader| {
        let body = [header.encode_length_delimited_to_vec(), token.encode_length_delimited_to_vec()].concat();
        [(body.len() as u32).to_be_bytes().into(), body].concat()
    };
    let samples = [reply(ReplyHeader::default()).repeat(2), reply(thrown)];
    fuzzer::fuzz(&samples, |bytes| match pin!(read_replies(bytes)).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(result) => result.map_err(|failure| format!("{failure:?}")),
        Poll::Pending => unreachable!("a slice never waits"),
    });
}

async fn read_replies(mut bytes: &[u8]) -> Result<usize, Failure> {
    let mut replies = 0;
    while !bytes.is_empty() {
        let (header, body) = frame::read(&mut bytes).await?;
        Failure::from_reply(&header);
        Token::decode_length_delimited(body)?;
        replies += 1;
    }
    Ok(replies)
}

#[test]
fn fuzz_challenges() {
    let challenge = br#"realm="0",nonce="n",qop="auth-conf,auth-int",maxbuf=30,cipher="3des,rc4""#;
    let allowed = sasl::AllowedProtection { key: "key", levels: Vec::new() };
    fuzzer::fuzz(&[challenge.to_vec()], |bytes| {
        sasl::answer(bytes, &(&Token::default()).into(), "hdfs/0", &allowed).map(|answer| answer.response.len())
    });
}
