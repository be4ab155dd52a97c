//! The compression formats of Hadoop's codecs.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Codec {
    Gzip,
    Lzop,
    Snappy,
    Zstd,
}
