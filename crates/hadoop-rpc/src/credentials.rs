//! Hadoop's file of tokens and secrets.

use std::collections::BTreeMap;
use std::io;

use hadoop_io::writable::{read_blob, read_text, read_vlong, write_blob, write_text, write_vlong};
use prost::Message;

use crate::Token;
use crate::token::CredentialsFile;

/// Tokens and secrets, each by its alias.
#[derive(Clone, Default, PartialEq)]
pub struct Credentials {
    pub tokens: BTreeMap<String, Token>,
    pub secrets: BTreeMap<String, Vec<u8>>,
}

impl Credentials {
    /// Reads both versions of the format. No bytes mean no credentials.
    pub fn decode(bytes: &[u8]) -> io::Result<Self> {
        match bytes {
            [] => Ok(Self::default()),
            [b'H', b'D', b'T', b'S', 0, body @ ..] => Self::decode_writables(body),
            [b'H', b'D', b'T', b'S', 1, body @ ..] => {
                let file = CredentialsFile::decode_length_delimited(body)?;
                Ok(Credentials {
                    tokens: file.tokens.into_iter().filter_map(|entry| Some((entry.alias, entry.token?))).collect(),
                    secrets: file.secrets.into_iter().filter_map(|entry| Some((entry.alias, entry.secret?))).collect(),
                })
            }
            _ => Err(io::Error::new(io::ErrorKind::InvalidData, "not a Hadoop token file")),
        }
    }

    fn decode_writables(mut body: &[u8]) -> io::Result<Self> {
        let input = &mut body;
        let mut credentials = Self::default();
        for _ in 0..read_vlong(input)? {
            let alias = read_text(input)?;
            let (identifier, password) = (read_blob(input)?, read_blob(input)?);
            let (kind, service) = (read_text(input)?, read_text(input)?);
            credentials.tokens.insert(alias, Token { identifier, password, kind, service });
        }
        for _ in 0..read_vlong(input)? {
            credentials.secrets.insert(read_text(input)?, read_blob(input)?);
        }
        Ok(credentials)
    }

    /// Writes version 0, which every Hadoop reads.
    pub fn encode(&self) -> Vec<u8> {
        let mut out = b"HDTS\0".to_vec();
        write_vlong(&mut out, self.tokens.len() as i64);
        for (alias, token) in &self.tokens {
            write_text(&mut out, alias);
            token.write(&mut out);
        }
        write_vlong(&mut out, self.secrets.len() as i64);
        for (alias, secret) in &self.secrets {
            write_text(&mut out, alias);
            write_blob(&mut out, secret);
        }
        out
    }

    pub fn tokens_of_kind<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a Token> {
        self.tokens.values().filter(move |token| token.kind == kind)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const VERSION_0: &str = "48445453000101610201020103014b01730101780109";
    const VERSION_1: &str = "48445453011c0a120a0161120d0a0201021201031a014b22017312060a01781a0109";

    #[test]
    fn reads_both_versions_and_writes_the_first() {
        for sample in [VERSION_0, VERSION_1] {
            let credentials = Credentials::decode(&hex::decode(sample).unwrap()).unwrap();
            assert_eq!(credentials.tokens["a"].kind, "K");
            assert_eq!(hex::encode(credentials.encode()), VERSION_0);
        }
    }

    #[test]
    fn refuses_a_cut_file() {
        let whole = hex::decode(VERSION_0).unwrap();
        for length in 1..whole.len() {
            assert!(Credentials::decode(&whole[..length]).is_err());
        }
    }
}
