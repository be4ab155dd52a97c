//! What the job's configuration says about HDFS.

use std::num::{NonZeroU16, NonZeroU32};
use std::time::Duration;

use hadoop_conf::{Configuration, Error};
use hadoop_rpc::sasl::AllowedProtection;
use store::{Chunking, CrcKind, Umask};

#[derive(Clone, Debug)]
pub struct Settings {
    pub block_size: u64,
    pub replication: u16,
    pub chunking: Chunking,
    pub umask: Umask,
    pub use_datanode_hostname: bool,
    /// The longest wait for a DataNode to take or give bytes.
    pub socket_timeout: Duration,
    pub transfer_protection: AllowedProtection,
    pub lists_locations: bool,
    pub striped_streams: usize,
}

impl Settings {
    pub fn from_conf(conf: &Configuration) -> Result<Self, Error> {
        let kind = match conf.get("dfs.checksum.type").unwrap_or("CRC32C") {
            name if name.eq_ignore_ascii_case("CRC32C") => CrcKind::Crc32c,
            name if name.eq_ignore_ascii_case("CRC32") => CrcKind::Crc32,
            name => return Err(Error::bad_value("dfs.checksum.type", name, "CRC32C or CRC32")),
        };
        let bytes_per_crc = conf.parse::<NonZeroU32>("dfs.bytes-per-checksum")?.map_or(512, u32::from);
        let block_size = conf.size("dfs.blocksize")?.unwrap_or(128 << 20);
        if block_size == 0 || block_size % u64::from(bytes_per_crc) != 0 {
            let expected = format!("a multiple of dfs.bytes-per-checksum ({bytes_per_crc})");
            return Err(Error::bad_value("dfs.blocksize", &block_size.to_string(), &expected));
        }
        let socket_timeout = conf.parse("dfs.client.socket-timeout")?.filter(|&ms| ms > 0).unwrap_or(60_000);
        Ok(Settings {
            block_size,
            replication: conf.parse("dfs.replication")?.unwrap_or(3),
            chunking: Chunking { kind, bytes_per_crc },
            umask: Umask::from_conf(conf)?,
            use_datanode_hostname: conf.flag("dfs.client.use.datanode.hostname", false)?,
            socket_timeout: Duration::from_millis(socket_timeout),
            transfer_protection: AllowedProtection::from_conf(conf, crate::protection::PROTECTION_KEY)?,
            lists_locations: conf.flag("rdistcp.hdfs.list.locations", true)?,
            striped_streams: conf.parse::<NonZeroU16>("rdistcp.ec.streams")?.map_or(16, u16::from).into(),
        })
    }
}
