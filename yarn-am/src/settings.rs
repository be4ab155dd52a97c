//! The MapReduce settings that say where and how large an application runs.

use std::num::NonZeroUsize;

use hadoop_conf::{Configuration, Error};
use yarn_client::proto::launch_context::{Acl, acl::Access};
use yarn_client::proto::{Ask, Priority, Resource};

use crate::ports::{JOB_PORTS_KEY, Ports};

/// Several times what a container uses. It is also YARN's usual minimum.
const DEFAULT_CONTAINER_MIB: i64 = 1024;
const PRIORITY_NAMES: [&str; 6] = ["DEFAULT", "VERY_LOW", "LOW", "NORMAL", "HIGH", "VERY_HIGH"];

pub struct YarnSettings {
    pub name: String,
    pub queue: String,
    pub tags: Vec<String>,
    pub priority: Option<Priority>,
    pub node_label: Option<String>,
    pub max_attempts: i32,
    pub cancels_tokens: bool,
    pub acls: Vec<Acl>,
    pub(crate) ports: Ports,
    /// The request for the master's container.
    pub master: Ask,
    pub worker: Ask,
    /// A worker has many streams, so more than a few on a node only compete.
    pub(crate) workers_per_node: usize,
}

impl YarnSettings {
    pub fn from_conf(conf: &Configuration) -> Result<Self, Error> {
        let text = |key: &str| conf.get(key).map(str::to_owned);
        let positive = |key: &str, default: i32| Ok::<_, Error>(conf.parse(key)?.filter(|&n| n > 0).unwrap_or(default));
        let ask = |priority: i32, memory_key: &str, cores_key: &str, label_key: &str| {
            let memory_mib = positive(memory_key, DEFAULT_CONTAINER_MIB as i32)?.into();
            Ok::<_, Error>(Ask {
                priority: Priority { value: priority },
                location: "*".into(),
                size: Resource { memory_mib, virtual_cores: positive(cores_key, 1)? },
                count: 1,
                node_label: text(label_key),
                request_id: None,
            })
        };
        let acl = |access: Access, key: &str| {
            // A leading blank matters here: it starts the list of groups.
            let acl = conf.iter().find(|(name, _)| *name == key).map_or(" ", |(_, value)| value);
            Acl { access: access.into(), acl: acl.into() }
        };
        let mut tags: Vec<String> = ["mapreduce.job.tags", "oozie.child.mapreduce.job.tags"]
            .iter()
            .flat_map(|key| conf.list(key))
            .map(str::to_lowercase)
            .collect();
        tags.sort();
        tags.dedup();
        let apache_name = conf.get("mapreduce.job.name").map_or("distcp".into(), |name| format!("distcp: {name}"));
        Ok(YarnSettings {
            name: text("rdistcp.job.name").unwrap_or(apache_name),
            queue: text("mapreduce.job.queuename").unwrap_or("default".into()),
            tags,
            priority: priority(conf)?,
            node_label: text("mapreduce.job.node-label-expression"),
            max_attempts: positive("mapreduce.am.max-attempts", 2)?,
            cancels_tokens: conf.flag("mapreduce.job.complete.cancel.delegation.tokens", true)?,
            acls: vec![
                acl(Access::View, "mapreduce.job.acl-view-job"),
                acl(Access::Modify, "mapreduce.job.acl-modify-job"),
            ],
            ports: Ports::from_conf(conf, JOB_PORTS_KEY)?,
            workers_per_node: conf.parse("rdistcp.node.workers")?.map_or(2, NonZeroUsize::get),
            master: ask(
                0,
                "yarn.app.mapreduce.am.resource.mb",
                "yarn.app.mapreduce.am.resource.cpu-vcores",
                "mapreduce.job.am.node-label-expression",
            )?,
            worker: ask(
                20,
                "mapreduce.map.memory.mb",
                "mapreduce.map.cpu.vcores",
                "mapreduce.map.node-label-expression",
            )?,
        })
    }
}

fn priority(conf: &Configuration) -> Result<Option<Priority>, Error> {
    const KEY: &str = "mapreduce.job.priority";
    let Some(text) = conf.get(KEY) else { return Ok(None) };
    let named = PRIORITY_NAMES.iter().position(|name| name.eq_ignore_ascii_case(text)).map(|rank| rank as i32);
    let value = named.or_else(|| text.parse().ok());
    let value = value.ok_or_else(|| Error::bad_value(KEY, text, "a number, or a name from VERY_LOW to VERY_HIGH"))?;
    Ok(Some(Priority { value }))
}
