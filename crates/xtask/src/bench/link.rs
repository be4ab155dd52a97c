//! A long-distance link to one HDFS cluster, below TCP, so that windows and slow starts cost what they really do.
//!
//! The whole cluster runs on the loopback of a network namespace. Routing rules send the packets of its ports through
//! two TUN devices, one each way. A thread holds each packet back, and hands it in again.

use std::collections::VecDeque;
use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};
use std::{fs, panic, thread};

use anyhow::{Context, Result};
use integration_tests::process;
use nix::sched::{CloneFlags, unshare};
use tun_rs::{DeviceBuilder, SyncDevice, VIRTIO_NET_HDR_LEN};

pub const BYTES_PER_SECOND: u32 = 125_000_000;
const ONE_WAY: Duration = Duration::from_millis(20);
/// A packet that would wait longer for the wire is dropped, as by a router with a buffer of one round trip.
const LONGEST_QUEUE: Duration = Duration::from_millis(40);
/// Waking for each packet would take a core.
const TICK: Duration = Duration::from_millis(1);
/// The headers of IP and TCP in each packet of 1,500 bytes.
const HEADER_BYTES: usize = 52;
const SEGMENT_BYTES: usize = 1500 - HEADER_BYTES;
/// The kernel hands over up to 64 KiB of segments at once, behind a header that says how to cut them.
const MAX_PACKET_BYTES: usize = 66 << 10;
/// For each direction: its device, its routing table, and whether the far cluster's port is destination or source.
const DIRECTIONS: [(&str, u32, &str); 2] = [("there", 101, "dport"), ("back", 102, "sport")];

static CARRIED: AtomicU64 = AtomicU64::new(0);

/// Runs `work` in a new network namespace, which has no way out. It needs root and iproute2.
pub fn in_namespace(work: impl FnOnce() -> Result<()> + Send) -> Result<()> {
    let enter = || {
        unshare(CloneFlags::CLONE_NEWNET).context("the far workloads need root, for a network namespace")?;
        // Local delivery has to come after the link's rules.
        ["ip link set lo up", "ip rule add pref 20 table local", "ip rule del pref 0"].into_iter().try_for_each(run)?;
        let mut directions = DIRECTIONS
            .map(|(device, table, _)| Direction::create(device, table))
            .into_iter()
            .collect::<Result<Vec<_>>>()?;
        thread::spawn(move || {
            let mut packet = vec![0; MAX_PACKET_BYTES];
            loop {
                directions.iter_mut().for_each(|direction| direction.step(&mut packet));
                thread::sleep(TICK);
            }
        });
        work()
    };
    thread::scope(|scope| scope.spawn(enter).join().unwrap_or_else(|cause| panic::resume_unwind(cause)))
}

struct Direction {
    device: SyncDevice,
    /// When the wire will have taken all that is queued.
    free_at: Instant,
    /// Each packet with the time of its arrival.
    under_way: VecDeque<(Instant, Vec<u8>)>,
}

impl Direction {
    fn create(name: &str, table: u32) -> Result<Self> {
        let device = DeviceBuilder::new().name(name).offload(true).build_sync()?;
        device.set_nonblocking(true)?;
        for (key, value) in [("route_localnet", "1"), ("accept_local", "1"), ("rp_filter", "0")] {
            fs::write(format!("/proc/sys/net/ipv4/conf/{name}/{key}"), value)?;
        }
        run(&format!("ip link set {name} up mtu 1500 txqueuelen 10000"))?;
        // CUBIC is Linux's default, whatever this machine has chosen.
        run(&format!("ip route add 127.0.0.1 dev {name} src 127.0.0.1 table {table} congctl cubic"))?;
        Ok(Direction { device, free_at: Instant::now(), under_way: VecDeque::new() })
    }

    fn step(&mut self, packet: &mut [u8]) {
        let now = Instant::now();
        while let Ok(len) = self.device.recv(packet) {
            if self.free_at <= now + LONGEST_QUEUE {
                let payload = len.saturating_sub(VIRTIO_NET_HDR_LEN + HEADER_BYTES);
                let wire_bytes = payload + HEADER_BYTES * payload.div_ceil(SEGMENT_BYTES).max(1);
                self.free_at = self.free_at.max(now) + Duration::from_secs(wire_bytes as u64) / BYTES_PER_SECOND;
                self.under_way.push_back((self.free_at + ONE_WAY - TICK, packet[..len].to_vec()));
            }
        }
        while let Some((_, packet)) = self.under_way.pop_front_if(|(arrival, _)| *arrival <= now) {
            CARRIED.fetch_add(self.device.send(&packet).unwrap_or(0) as u64, Ordering::Relaxed);
        }
    }
}

/// While it exists, these ports are far away.
pub struct Link {
    rules: Vec<String>,
    carried_before: u64,
}

impl Link {
    pub fn open(ports: impl Iterator<Item = u16>) -> Result<Self> {
        let rules =
            |port| DIRECTIONS.map(|(_, table, end)| format!("pref 10 iif lo ipproto tcp {end} {port} table {table}"));
        let link = Link { rules: ports.flat_map(rules).collect(), carried_before: CARRIED.load(Ordering::Relaxed) };
        link.rules.iter().try_for_each(|rule| run(&format!("ip rule add {rule}")))?;
        Ok(link)
    }

    /// The bytes that have crossed since it was opened, in both directions.
    pub fn carried_bytes(&self) -> u64 {
        CARRIED.load(Ordering::Relaxed) - self.carried_before
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        if let Err(error) = self.rules.iter().try_for_each(|rule| run(&format!("ip rule del {rule}"))) {
            eprintln!("warning: {error:#}");
        }
    }
}

fn run(line: &str) -> Result<()> {
    let words = Vec::from_iter(line.split(' '));
    process::run(Command::new(words[0]).args(&words[1..]))
}
