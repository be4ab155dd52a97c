//! The text forms of YARN's ids.

use std::fmt;
use std::str::FromStr;

use crate::proto::{ApplicationId, AttemptId, ContainerId, NodeId};

/// A container's number holds the ResourceManager's restart count above this bit.
const EPOCH_SHIFT: u32 = 40;

impl ApplicationId {
    /// The part that the names of the application, its job and its containers share.
    pub fn stem(&self) -> String {
        format!("{}_{:04}", self.cluster_timestamp, self.sequence)
    }

    pub fn from_stem(stem: &str) -> Option<Self> {
        let (timestamp, sequence) = stem.split_once('_')?;
        Some(ApplicationId { cluster_timestamp: timestamp.parse().ok()?, sequence: sequence.parse().ok()? })
    }
}

impl fmt::Display for ApplicationId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "application_{}", self.stem())
    }
}

impl fmt::Display for NodeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

impl fmt::Display for ContainerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("container_")?;
        if self.number >> EPOCH_SHIFT > 0 {
            write!(f, "e{:02}_", self.number >> EPOCH_SHIFT)?;
        }
        let number = self.number & ((1 << EPOCH_SHIFT) - 1);
        write!(f, "{}_{:02}_{number:06}", self.attempt.application.stem(), self.attempt.number)
    }
}

impl FromStr for ContainerId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = || {
            let rest = text.strip_prefix("container_")?;
            let (epoch, rest) = rest.strip_prefix('e').map_or(Some(("0", rest)), |rest| rest.split_once('_'))?;
            let (rest, number) = rest.rsplit_once('_')?;
            let (stem, attempt) = rest.rsplit_once('_')?;
            Some(ContainerId {
                attempt: AttemptId { application: ApplicationId::from_stem(stem)?, number: attempt.parse().ok()? },
                number: epoch.parse::<i64>().ok()? << EPOCH_SHIFT | number.parse::<i64>().ok()?,
            })
        };
        parse().ok_or_else(|| format!("{text:?} is not a container id"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn container_ids_keep_their_epoch() {
        for (text, number) in [
            ("container_1700000000000_0007_01_000002", 2),
            ("container_e17_1700000000000_12345_01_000002", 17 << 40 | 2),
        ] {
            let id: ContainerId = text.parse().unwrap();
            assert_eq!((id.number, id.to_string().as_str()), (number, text));
        }
        assert!("container_1_2".parse::<ContainerId>().is_err());
    }
}
