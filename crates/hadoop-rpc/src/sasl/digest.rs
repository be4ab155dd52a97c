//! Answers a server's challenge.

use std::collections::HashMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use md5::{Digest, Md5};

use super::{AllowedProtection, Layer, Protection};
use crate::{Token, random_bytes};

const DEFAULT_BUFFER_BYTES: usize = 65536;

/// The user name and password that both sides know.
pub struct Secret {
    user: String,
    password: String,
}

impl Secret {
    pub fn new(user: String, password: &[u8]) -> Self {
        Secret { user, password: STANDARD.encode(password) }
    }
}

impl From<&Token> for Secret {
    fn from(token: &Token) -> Self {
        Secret::new(STANDARD.encode(&token.identifier), &token.password)
    }
}

pub struct Answer {
    pub response: Vec<u8>,
    pub protection: Protection,
    expected_proof: String,
    layer: Option<Layer>,
}

impl Answer {
    /// Checks that the server knows the secret too. Returns the security layer, if one was agreed on.
    pub fn confirm(self, proof: &[u8]) -> Result<Option<Layer>, String> {
        match proof == self.expected_proof.as_bytes() {
            true => Ok(self.layer),
            false => Err("it could not prove that it issued our token".into()),
        }
    }
}

pub fn answer(challenge: &[u8], secret: &Secret, uri: &str, allowed: &AllowedProtection) -> Result<Answer, String> {
    answer_with(&String::from_utf8_lossy(challenge), secret, uri, allowed, &hex::encode(random_bytes::<16>()))
}

fn answer_with(
    challenge: &str,
    secret: &Secret,
    uri: &str,
    allowed: &AllowedProtection,
    cnonce: &str,
) -> Result<Answer, String> {
    let directives = directives(challenge);
    let lists = |name: &str, default: &str, item: &str| {
        directives.get(name).unwrap_or(&default).split(',').any(|listed| listed.trim() == item)
    };
    let nonce = directives.get("nonce").ok_or("its challenge is not DIGEST-MD5")?;
    let realm = directives.get("realm").unwrap_or(&"default");
    let offered: Vec<_> = Protection::ALL.into_iter().filter(|level| lists("qop", "auth", level.quality())).collect();
    let protection = allowed.choose(&offered)?;
    if protection == Protection::Privacy && !lists("cipher", "", "3des") {
        return Err("it does not offer the SASL cipher 3des, the only one that is supported".into());
    }

    let (Secret { user, password }, quality) = (secret, protection.quality());
    let identity = Md5::digest(format!("{user}:{realm}:{password}"));
    let session: [u8; 16] =
        Md5::new().chain_update(identity).chain_update(format!(":{nonce}:{cnonce}")).finalize().into();
    let is_wrapped = protection > Protection::Authentication;
    let proof = |method: &str| {
        let padding = if is_wrapped { ":00000000000000000000000000000000" } else { "" };
        let (session, request) = (hex::encode(session), hex::encode(Md5::digest(format!("{method}:{uri}{padding}"))));
        hex::encode(Md5::digest(format!("{session}:{nonce}:00000001:{cnonce}:{quality}:{request}")))
    };
    let response = format!(
        "charset=utf-8,username=\"{user}\",realm=\"{realm}\",nonce=\"{nonce}\",nc=00000001,cnonce=\"{cnonce}\",\
         digest-uri=\"{uri}\",maxbuf={DEFAULT_BUFFER_BYTES},response={},qop={quality}{}",
        proof("AUTHENTICATE"),
        if protection == Protection::Privacy { ",cipher=\"3des\"" } else { "" },
    );
    let server_buffer = directives.get("maxbuf").and_then(|bytes| bytes.parse().ok()).unwrap_or(DEFAULT_BUFFER_BYTES);
    Ok(Answer {
        response: response.into_bytes(),
        protection,
        expected_proof: format!("rspauth={}", proof("")),
        layer: is_wrapped.then(|| Layer::new(&session, protection, server_buffer)),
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
        let (allowed, cnonce) =
            (AllowedProtection { key: "k", levels: vec![] }, "jjhcSaQvRj/hj6yQgMpGVcjJT201m9v345j4zySD");
        let answer = || answer_with(challenge, &(&token).into(), "/default", &allowed, cnonce).unwrap();
        assert!(String::from_utf8(answer().response).unwrap().contains("response=52b80e0fb21269f20a80ff2837c67ed0"));
        assert!(answer().confirm(b"rspauth=ea809df1d9ac2607cdc424dd863a54b7").is_ok());
        assert!(answer().confirm(b"rspauth=00809df1d9ac2607cdc424dd863a54b7").is_err());
    }
}
