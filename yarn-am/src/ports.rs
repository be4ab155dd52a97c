//! The ports on which a master may listen, for clusters with firewalls between their nodes.

use std::io;
use std::ops::RangeInclusive;

use hadoop_conf::{Configuration, Error};
use tokio::net::TcpListener;

/// For the socket of workers and the client.
pub const JOB_PORTS_KEY: &str = "yarn.app.mapreduce.am.job.client.port-range";
pub const PAGE_PORTS_KEY: &str = "yarn.app.mapreduce.am.webapp.port-range";

pub struct Ports {
    key: &'static str,
    /// Without any, the system chooses.
    ranges: Vec<RangeInclusive<u16>>,
}

impl Ports {
    pub fn from_conf(conf: &Configuration, key: &'static str) -> Result<Self, Error> {
        let parse = |text: &str| {
            let (first, last) = text.split_once('-').unwrap_or((text, text));
            Some(first.trim().parse().ok()?..=last.trim().parse().ok()?).filter(|range| !range.is_empty())
        };
        let ranges = conf
            .list(key)
            .into_iter()
            .map(|text| parse(text).ok_or_else(|| Error::bad_value(key, text, "ports such as 50000-50050,50100")));
        Ok(Ports { key, ranges: ranges.collect::<Result<_, _>>()? })
    }

    /// Listens on the first port that is free.
    pub async fn listen(&self, host: &str) -> io::Result<TcpListener> {
        if self.ranges.is_empty() {
            return TcpListener::bind((host, 0)).await;
        }
        for port in self.ranges.iter().cloned().flatten() {
            match TcpListener::bind((host, port)).await {
                Err(error) if matches!(error.kind(), io::ErrorKind::AddrInUse | io::ErrorKind::PermissionDenied) => {}
                bound => return bound,
            }
        }
        Err(io::Error::other(format!("no port of {} is free on {host}", self.key)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ports(text: &str) -> Result<Ports, Error> {
        Ports::from_conf(&Configuration::from_pairs([(JOB_PORTS_KEY.into(), text.into())]), JOB_PORTS_KEY)
    }

    #[test]
    fn reads_hadoops_ranges() {
        assert_eq!(ports("5-7, 9").unwrap().ranges, [5..=7, 9..=9]);
        assert!(["7-5", "5-", "70000", "a"].into_iter().all(|text| ports(text).is_err()));
    }

    #[tokio::test]
    async fn passes_over_a_taken_port_and_never_leaves_its_ranges() {
        let taken = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = taken.local_addr().unwrap().port();
        let error = ports(&port.to_string()).unwrap().listen("127.0.0.1").await.unwrap_err();
        assert!(error.to_string().contains(JOB_PORTS_KEY));
        let listener = ports(&format!("{port},28100-28199")).unwrap().listen("127.0.0.1").await.unwrap();
        assert!((28100..28200).contains(&listener.local_addr().unwrap().port()));
    }
}
