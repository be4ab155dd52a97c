//! Whether a daemon is ready for work.

use std::net::TcpStream;

use serde_json::Value;

use super::topology::KEY_SERVER_PORT;
use super::{HOST, RESOURCE_MANAGER_WEB_PORT, Role};
use crate::clouds::{Cloud, azure, gcs};
use crate::http;
use crate::s3::Bucket;

pub fn is_ready(role: Role) -> bool {
    probe(role) == Some(true)
}

fn probe(role: Role) -> Option<bool> {
    Some(match role {
        Role::NameNode(hdfs) => {
            hdfs.bean("NameNodeStatus").ok()?["State"] == "active"
                && hdfs.bean("FSNamesystemState").ok()?["FSState"] == "Operational"
        }
        Role::DataNode { hdfs, port, .. } => {
            let nodes: Value = serde_json::from_str(hdfs.bean("NameNodeInfo").ok()?["LiveNodes"].as_str()?).ok()?;
            let node = nodes.as_object()?.values().find(|node| has_port(&node["xferaddr"], port))?;
            // A DataNode is given blocks only once a heartbeat has told its capacity.
            node["capacity"].as_u64()? > 0 && is_current(&node["infoAddr"])
        }
        Role::ResourceManager => {
            http::get_json(RESOURCE_MANAGER_WEB_PORT, "/ws/v1/cluster/info").ok()?["clusterInfo"]["state"] == "STARTED"
        }
        Role::NodeManager { port } => {
            let reply = http::get_json(RESOURCE_MANAGER_WEB_PORT, "/ws/v1/cluster/nodes?states=RUNNING").ok()?;
            let node = reply["nodes"]["node"].as_array()?.iter().find(|node| has_port(&node["id"], port))?;
            is_current(&node["nodeHTTPAddress"])
        }
        Role::KeyServer => TcpStream::connect((HOST, KEY_SERVER_PORT)).is_ok(),
        Role::Minio => Bucket::ALL.iter().all(|bucket| bucket.list("ready").is_ok()),
        // The emulators start with no buckets.
        Role::Emulator(Cloud::Gcs) => Bucket::ALL.iter().all(|bucket| gcs::make_bucket(bucket.name).is_ok()),
        Role::Emulator(Cloud::Azure) => Bucket::ALL.iter().all(|bucket| azure::make_container(bucket.name).is_ok()),
    })
}

/// A killed node stays listed for minutes. Each start takes a new web port, which tells the two apart.
fn is_current(web_address: &Value) -> bool {
    port_of(web_address).is_some_and(|port| TcpStream::connect((HOST, port)).is_ok())
}

fn has_port(address: &Value, port: u16) -> bool {
    port_of(address) == Some(port)
}

fn port_of(address: &Value) -> Option<u16> {
    address.as_str()?.rsplit_once(':')?.1.parse().ok()
}
