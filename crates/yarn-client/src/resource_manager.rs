use std::time::Duration;

use hadoop_conf::{Configuration, PATIENCE_KEY, resource_manager_addresses};
use hadoop_rpc::Service;

const MAX_WAIT_KEY: &str = "yarn.resourcemanager.connect.max-wait.ms";
const DEFAULT_MAX_WAIT_MS: i64 = 900_000;

/// One service of the ResourceManagers, with the patience of Hadoop's own clients.
pub fn resource_manager(
    conf: &Configuration,
    protocol: &'static str,
    key: &str,
    default_port: u16,
) -> Result<Service, hadoop_conf::Error> {
    let service =
        Service::new("ResourceManager", protocol, resource_manager_addresses(conf, key, default_port)?, conf)?;
    let max_wait: Option<i64> = conf.parse(MAX_WAIT_KEY)?;
    if max_wait.is_none() && conf.get(PATIENCE_KEY).is_some() {
        return Ok(service);
    }
    // A negative wait stands for no limit.
    let patience = u64::try_from(max_wait.unwrap_or(DEFAULT_MAX_WAIT_MS)).map_or(Duration::MAX, Duration::from_millis);
    Ok(Service { patience, awaits_first_answer: max_wait.is_some(), ..service })
}
