//! Nine hosts on two sites, each a network namespace. None has a default route, DNS, or a link to this machine.
//!
//! It needs root, iproute2 and nftables.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{panic, thread};

use anyhow::{Context, Result, ensure};
use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, setns, unshare};
use nix::unistd::{gethostname, sethostname};
use serde_json::Value;

use crate::process::{self, Signal};

/// Where clients run. It lies on site a.
pub const GATEWAY: &str = "test-gateway";
pub const HOSTS: [&str; 9] = [GATEWAY, "a0", "a1", "a2", "a3", "b0", "b1", "b2", "b3"];
/// The switch's port at site b's end of the link between the sites.
pub const LINK: &str = "link-b";
/// Holds a bridge for each site, and the link between them.
const SWITCH: &str = "switch";
const SITE_B: &str = "198.18.2.0/24";
pub const DATANODE_PORT: u16 = 9866;

/// What a host loses.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cut {
    /// Its packets to and from site b vanish.
    Dropped,
    /// Its connections to site b are reset.
    Refused,
    /// Only its connections to site b's DataNodes are reset.
    DataNodes,
    /// All its packets vanish.
    Everything,
}

/// From the range that RFC 2544 reserves for tests.
pub fn address(host: &str) -> String {
    match host.split_at(1) {
        ("a", number) => format!("198.18.1.1{number}"),
        ("b", number) => format!("198.18.2.1{number}"),
        _ => "198.18.1.9".into(),
    }
}

/// Whether this thread runs on the gateway.
pub fn is_on_gateway() -> bool {
    gethostname().is_ok_and(|name| name == GATEWAY)
}

pub struct Network {
    /// Holds the `hosts` and `nsswitch.conf` that all hosts see in `/etc`.
    pub folder: PathBuf,
}

impl Network {
    pub fn hosts_file(&self) -> PathBuf {
        self.folder.join("hosts")
    }

    pub fn make(&self) -> Result<()> {
        fs::create_dir_all(&self.folder)?;
        let names = HOSTS.map(|host| format!("{} {host}\n", address(host))).concat();
        fs::write(self.hosts_file(), format!("127.0.0.1 localhost\n{names}"))?;
        fs::write(self.folder.join("nsswitch.conf"), "passwd: files\ngroup: files\nhosts: files\n")?;
        let namespaces = HOSTS.iter().chain([&SWITCH]).map(|host| format!("netns add {}\n", namespace(host)));
        run_with_input(Command::new("ip").args(["-batch", "-"]), &namespaces.collect::<String>())?;
        let mut links = format!(
            "link add site-a up type bridge\nlink add site-b up type bridge\nlink add link-a type veth peer name {LINK}\n\
             link set link-a master site-a up\nlink set {LINK} master site-b up\n"
        );
        for host in HOSTS {
            let site = if host.starts_with('b') { "site-b" } else { "site-a" };
            links += &format!("link add name {host} type veth peer name eth0 netns {}\n", namespace(host));
            links += &format!("link set dev {host} master {site} up\n");
        }
        run_on(SWITCH, &["ip", "-batch", "-"], &links)?;
        HOSTS.iter().try_for_each(|host| {
            let steps = format!("address add {}/22 dev eth0\nlink set eth0 up\nlink set lo up\n", address(host));
            run_on(host, &["ip", "-batch", "-"], &steps).map(drop)
        })
    }

    /// Also ends every process on the hosts.
    pub fn remove(&self) -> Result<()> {
        for host in HOSTS.iter().chain([&SWITCH]).filter(|host| handle(host).exists()) {
            let pids = run_with_input(Command::new("ip").args(["netns", "pids", &namespace(host)]), "")?;
            pids.split_whitespace().try_for_each(|pid| process::signal(pid.parse()?, Signal::SIGKILL))?;
            run_with_input(Command::new("ip").args(["netns", "delete", &namespace(host)]), "")?;
        }
        Ok(())
    }

    /// Runs `work` in a thread on that host. The threads and processes that it starts are there too.
    pub fn on<T: Send>(&self, host: &str, work: impl FnOnce() -> T + Send) -> Result<T> {
        let enter = || {
            setns(File::open(handle(host))?, CloneFlags::CLONE_NEWNET)?;
            unshare(CloneFlags::CLONE_NEWNS | CloneFlags::CLONE_NEWUTS)?;
            sethostname(host)?;
            let none = None::<&str>;
            mount(none, "/", none, MsFlags::MS_REC | MsFlags::MS_SLAVE, none)?;
            for name in ["hosts", "nsswitch.conf"] {
                mount(Some(&self.folder.join(name)), &Path::new("/etc").join(name), none, MsFlags::MS_BIND, none)?;
            }
            anyhow::Ok(())
        };
        let there = || enter().with_context(|| format!("cannot enter the host {host}")).map(|()| work());
        thread::scope(|scope| scope.spawn(there).join().unwrap_or_else(|cause| panic::resume_unwind(cause)))
    }
}

/// The switch drops packets, and lets ARP pass, so that no sender gets an error.
pub fn cut(host: &str, cut: Cut) -> Result<()> {
    let drop_all = |peers: &str| {
        let rules = format!("iifname {host} ip daddr {peers} drop; oifname {host} ip saddr {peers} drop");
        let table = format!("table bridge {host} {{ chain cut {{ type filter hook forward priority 0; {rules}; }}; }}");
        run_on(SWITCH, &["nft", "-f", "-"], &table).map(drop)
    };
    let refuse = |what: &str| firewall(host, "output", &format!("ip daddr {SITE_B} {what} reject with tcp reset"));
    match cut {
        Cut::Dropped => drop_all(SITE_B),
        Cut::Everything => drop_all("0.0.0.0/0"),
        Cut::Refused => refuse("meta l4proto tcp"),
        Cut::DataNodes => refuse(&format!("tcp dport {DATANODE_PORT}")),
    }
}

/// Adds an nftables rule to a host's `input` or `output`.
pub fn firewall(host: &str, hook: &str, rule: &str) -> Result<()> {
    let table = format!("table ip firewall {{ chain {hook} {{ type filter hook {hook} priority 0; {rule}; }}; }}");
    run_on(host, &["nft", "-f", "-"], &table).map(drop)
}

/// Undoes every cut and firewall.
pub fn heal() -> Result<()> {
    HOSTS.iter().chain([&SWITCH]).try_for_each(|host| run_on(host, &["nft", "flush ruleset"], "").map(drop))
}

/// Limits the link between the sites, each way.
pub fn limit_link(bytes_per_second: Option<u64>) -> Result<()> {
    let queue = bytes_per_second.map_or("pfifo".into(), |rate| format!("tbf rate {rate}bps burst 64kb latency 50ms"));
    let steps = ["link-a", LINK].map(|end| format!("qdisc replace dev {end} root {queue}\n"));
    run_on(SWITCH, &["tc", "-batch", "-"], &steps.concat()).map(drop)
}

#[derive(Clone, Copy, Debug)]
pub struct Traffic {
    pub sent: u64,
    pub received: u64,
}

/// The bytes that a host has sent and received so far. [`LINK`] stands for all of site a.
pub fn traffic(host: &str) -> Result<Traffic> {
    let links: Value = serde_json::from_str(&run_on(SWITCH, &["ip", "-s", "-j", "link", "show", "dev", host], "")?)?;
    // The switch receives what the host sends.
    let bytes = |way: &str| links[0]["stats64"][way]["bytes"].as_u64().context("ip shows no counters");
    Ok(Traffic { sent: bytes("rx")?, received: bytes("tx")? })
}

fn namespace(host: &str) -> String {
    format!("rdistcp-tests-{host}")
}

fn handle(host: &str) -> PathBuf {
    Path::new("/run/netns").join(namespace(host))
}

fn run_on(host: &str, command: &[&str], input: &str) -> Result<String> {
    run_with_input(Command::new("ip").args(["netns", "exec", &namespace(host)]).args(command), input)
}

fn run_with_input(command: &mut Command, input: &str) -> Result<String> {
    let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
    let mut child = child.with_context(|| format!("cannot run {command:?}"))?;
    child.stdin.take().context("no pipe")?.write_all(input.as_bytes())?;
    let output = child.wait_with_output()?;
    ensure!(output.status.success(), "{command:?} failed; the hosts need root, iproute2 and nftables");
    Ok(String::from_utf8(output.stdout)?)
}
