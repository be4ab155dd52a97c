//! Who may see the page, by the rules of MapReduce's master: YARN's proxy knows the visitor, and names them.

use std::ffi::CString;
use std::net::IpAddr;

use hadoop_conf::{Configuration, Error, resource_manager_addresses, with_default_port};
use nix::unistd::{Group, User, getgrouplist};
use percent_encoding::percent_decode_str;

const VIEW_KEY: &str = "mapreduce.job.acl-view-job";
const NAMES_KEY: &str = "rdistcp.status.names";

pub struct Proxy {
    /// The host of a standalone proxy, or else the ResourceManagers' hosts.
    hosts: Vec<String>,
    job_url: String,
}

impl Proxy {
    pub fn from_conf(conf: &Configuration, own_host: &str, job_id: &str) -> Self {
        let is_https = conf.get("yarn.http.policy") == Some("HTTPS_ONLY");
        let (scheme, key, port) =
            if is_https { ("https", "webapp.https.address", 8090) } else { ("http", "webapp.address", 8088) };
        let addresses = match conf.get("yarn.web-proxy.address") {
            Some(address) => vec![with_default_port(address, 9099)],
            None => {
                let all = |key, port| resource_manager_addresses(conf, key, port).unwrap_or_default();
                // A web server that listens on every interface is on the host of the ResourceManager's other ports.
                let pairs = all(key, port).into_iter().zip(all("address", 0));
                pairs.map(|(web, rpc)| with_real_host(&web, without_port(&rpc))).collect()
            }
        };
        let addresses: Vec<_> = addresses.iter().map(|address| with_real_host(address, own_host)).collect();
        let (first, application) =
            (addresses.first().map_or(own_host, String::as_str), job_id.replace("job", "application"));
        Proxy {
            job_url: format!("{scheme}://{first}/proxy/{application}/"),
            hosts: addresses.iter().map(|address| without_port(address).trim_matches(['[', ']']).into()).collect(),
        }
    }

    /// Names are resolved each time, since a ResourceManager may move.
    pub async fn has_address(&self, peer: IpAddr) -> bool {
        for host in &self.hosts {
            let mut addresses = tokio::net::lookup_host((host.as_str(), 0)).await.into_iter().flatten();
            if addresses.any(|address| address.ip().to_canonical() == peer.to_canonical()) {
                return true;
            }
        }
        false
    }

    pub fn url(&self, path: &str) -> String {
        format!("{}{path}", self.job_url)
    }
}

fn without_port(address: &str) -> &str {
    address.rsplit_once(':').map_or(address, |(host, _)| host)
}

/// Puts `host` in place of the wildcard address.
fn with_real_host(address: &str, host: &str) -> String {
    address.strip_prefix("0.0.0.0:").map_or_else(|| address.to_owned(), |port| format!("{host}:{port}"))
}

pub fn user_in_cookies(header: &str) -> Option<String> {
    let value = header.split(';').find_map(|cookie| cookie.trim().strip_prefix("proxy-user="))?;
    Some(percent_decode_str(&value.replace('+', " ")).decode_utf8_lossy().into())
}

/// The visitors who see file names and messages. All others see only figures.
#[derive(Clone)]
pub enum Viewers {
    Nobody,
    Everybody,
    /// The job's owner, and these users and groups.
    Listed {
        users: Vec<String>,
        groups: Vec<String>,
    },
}

impl Viewers {
    pub fn from_conf(conf: &Configuration) -> Result<Self, Error> {
        if conf.get(NAMES_KEY).is_some() {
            return Ok(if conf.flag(NAMES_KEY, false)? { Viewers::Everybody } else { Viewers::Nobody });
        }
        // Without Kerberos or ACLs the page is open, since whoever reaches the proxy can claim any name.
        let has_rules =
            conf.get("hadoop.security.authentication").is_some_and(|by| by.eq_ignore_ascii_case("kerberos"))
                || conf.flag("mapreduce.cluster.acls.enabled", false)?
                || conf.get(VIEW_KEY).is_some();
        let (mut users, mut groups) = (Vec::<String>::new(), Vec::<String>::new());
        // A leading blank matters: it starts the list of groups.
        for (_, acl) in conf.iter().filter(|(key, _)| [VIEW_KEY, "mapreduce.cluster.administrators"].contains(key)) {
            let names =
                |list: &str| Vec::from_iter(list.split(',').map(str::trim).filter(|it| !it.is_empty()).map(Into::into));
            let (of_users, of_groups) = acl.split_once(' ').unwrap_or((acl, ""));
            users.extend::<Vec<String>>(names(of_users));
            groups.extend::<Vec<String>>(names(of_groups));
        }
        let is_open = !has_rules || users.iter().chain(&groups).any(|name| name == "*");
        Ok(if is_open { Viewers::Everybody } else { Viewers::Listed { users, groups } })
    }

    pub async fn admit(&self, user: Option<String>, owner: &str) -> bool {
        match (self.clone(), user) {
            (Viewers::Everybody, _) => true,
            (Viewers::Listed { users, .. }, Some(user)) if user == owner || users.contains(&user) => true,
            (Viewers::Listed { groups, .. }, Some(user)) if !groups.is_empty() => {
                let is_member = move || groups_of(&user).is_some_and(|own| own.iter().any(|it| groups.contains(it)));
                tokio::task::spawn_blocking(is_member).await.unwrap_or(false)
            }
            _ => false,
        }
    }
}

/// A user's groups on this node, which is Hadoop's default mapping too.
fn groups_of(user: &str) -> Option<Vec<String>> {
    let ids = getgrouplist(&CString::new(user).ok()?, User::from_name(user).ok()??.gid).ok()?;
    Some(ids.into_iter().filter_map(|id| Some(Group::from_gid(id).ok()??.name)).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn conf(pairs: &[(&str, &str)]) -> Configuration {
        Configuration::from_pairs(pairs.iter().map(|&(key, value)| (key.into(), value.into())))
    }

    async fn admitted(pairs: &[(&str, &str)]) -> String {
        let (viewers, mut admitted) = (Viewers::from_conf(&conf(pairs)).unwrap(), Vec::new());
        for user in ["alice", "bob", "root", ""] {
            if viewers.admit(Some(user.to_owned()).filter(|user| !user.is_empty()), "alice").await {
                admitted.push(user);
            }
        }
        admitted.join(",")
    }

    #[tokio::test]
    async fn the_owner_and_the_acl_see_names_wherever_there_are_rules() {
        assert_eq!(admitted(&[]).await, "alice,bob,root,");
        assert_eq!(admitted(&[("hadoop.security.authentication", "KERBEROS")]).await, "alice");
        assert_eq!(admitted(&[("mapreduce.cluster.acls.enabled", "true"), (VIEW_KEY, " ")]).await, "alice");
        assert_eq!(admitted(&[(VIEW_KEY, "carol,bob")]).await, "alice,bob");
        assert_eq!(admitted(&[(VIEW_KEY, " bob,root")]).await, "alice,root");
        assert_eq!(admitted(&[(VIEW_KEY, "*")]).await, "alice,bob,root,");
        assert_eq!(admitted(&[(NAMES_KEY, "false")]).await, "");
    }

    #[test]
    fn the_proxy_is_its_own_server_or_each_resource_manager() {
        let pair = [
            ("yarn.resourcemanager.ha.enabled", "true"),
            ("yarn.resourcemanager.ha.rm-ids", "a,b"),
            ("yarn.resourcemanager.hostname.a", "one"),
            ("yarn.resourcemanager.address.b", "two:8032"),
            ("yarn.resourcemanager.webapp.address.b", "0.0.0.0:80"),
        ];
        let proxy = Proxy::from_conf(&conf(&pair), "node", "job_1_0002");
        assert_eq!(proxy.url("metrics"), "http://one:8088/proxy/application_1_0002/metrics");
        assert_eq!(proxy.hosts, ["one", "two"]);
        assert_eq!(Proxy::from_conf(&conf(&[("yarn.web-proxy.address", "p:1")]), "node", "job_1_0002").hosts, ["p"]);
        for (host, url) in [("10.0.0.0", "http://10.0.0.0:8088/"), ("[::1]", "http://[::1]:8088/")] {
            let proxy = Proxy::from_conf(&conf(&[("yarn.resourcemanager.hostname", host)]), "node", "job_1_0002");
            assert!(proxy.url("").starts_with(url), "{}", proxy.url(""));
        }
        assert_eq!(user_in_cookies("a=b; proxy-user=j%40x").as_deref(), Some("j@x"));
    }
}
