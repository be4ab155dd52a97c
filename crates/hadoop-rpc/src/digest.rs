//! The client's side of DIGEST-MD5 (RFC 2831), with a Hadoop token as user name and password.

use std::collections::HashMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use md5::{Digest, Md5};

use crate::Token;

pub struct Answer {
    pub response: String,
    /// What a server that knows the token's password sends back.
    pub expected_proof: String,
}

pub fn answer(challenge: &str, token: &Token, uri: &str, cnonce: &str) -> Result<Answer, String> {
    let directives = directives(challenge);
    let nonce = directives.get("nonce").ok_or("its DIGEST-MD5 challenge has no nonce")?;
    let realm = directives.get("realm").unwrap_or(&"default");
    let offered = directives.get("qop").unwrap_or(&"auth");
    if !offered.split(',').any(|qop| qop.trim() == "auth") {
        return Err(format!("hadoop.rpc.protection demands {offered}, which this release does not support"));
    }
    let user = STANDARD.encode(&token.identifier);
    let secret = Md5::digest(format!("{user}:{realm}:{}", STANDARD.encode(&token.password)));
    let session = hex::encode(Md5::new().chain_update(secret).chain_update(format!(":{nonce}:{cnonce}")).finalize());
    let proof = |method: &str| {
        let request = hex::encode(Md5::digest(format!("{method}:{uri}")));
        hex::encode(Md5::digest(format!("{session}:{nonce}:00000001:{cnonce}:auth:{request}")))
    };
    Ok(Answer {
        response: format!(
            "charset=utf-8,username=\"{user}\",realm=\"{realm}\",nonce=\"{nonce}\",nc=00000001,cnonce=\"{cnonce}\",\
             digest-uri=\"{uri}\",maxbuf=65536,response={},qop=auth",
            proof("AUTHENTICATE")
        ),
        expected_proof: format!("rspauth={}", proof("")),
    })
}

fn directives(challenge: &str) -> HashMap<&str, &str> {
    let mut quoted = false;
    let is_separator = |c: char| {
        quoted ^= c == '"';
        c == ',' && !quoted
    };
    let pairs = challenge.split(is_separator).filter_map(|directive| directive.split_once('='));
    pairs.map(|(name, value)| (name.trim(), value.trim_matches('"'))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_an_exchange_with_a_real_server() {
        let token = Token {
            identifier: hex::decode("0a0d0a0908071080d095ffbc3110011005").unwrap(),
            password: vec![1, 2, 3, 4],
            ..Token::default()
        };
        let challenge = r#"realm="default",nonce="C/nBO0t8LFDyGTnils50F2FTa6XWOYk1/i5f1Duu",qop="auth-int,auth""#;
        let answer = answer(challenge, &token, "/default", "jjhcSaQvRj/hj6yQgMpGVcjJT201m9v345j4zySD").unwrap();
        assert!(answer.response.contains("response=52b80e0fb21269f20a80ff2837c67ed0"));
        assert_eq!(answer.expected_proof, "rspauth=ea809df1d9ac2607cdc424dd863a54b7");
    }

    #[test]
    fn names_the_protection_that_it_lacks() {
        let refusal = answer(r#"nonce="n",qop="auth-conf""#, &Token::default(), "/default", "c").err().unwrap();
        assert!(refusal.contains("hadoop.rpc.protection demands auth-conf"));
    }
}
