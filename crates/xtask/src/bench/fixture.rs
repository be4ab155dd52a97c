//! A workload's files, before and after a run.

use std::thread;

use anyhow::{Context, Result};
use clap::ValueEnum;
use integration_tests::cluster::{Hdfs, Role};
use integration_tests::content::pattern;
use integration_tests::{Cluster, process};

use super::link::Link;
use super::place::Place;
use super::tools::Tools;
use super::tree::Tree;
use super::workload::{STRIPED_DIRECTORY, WARM_DIRECTORY, Workload, ZONE_DIRECTORY, report_beside};

/// This many files, evenly spaced, are compared with their sources. Damage is done to the same files.
const SAMPLE_SIZE: u64 = 100;
/// An archive DataNode, which holds a shard of every block group.
const LOST_DATANODE: &str = "dn-b2";
const STRIPING: &str = "RS-3-2-1024k";

pub struct Fixture {
    pub workload: Workload,
    pub source: Tree,
    pub target: Tree,
}

/// How a damaged target differs from its source at one file.
#[derive(Clone, Copy, PartialEq)]
enum Damage {
    /// Other bytes of the same length, so that only a checksum tells.
    Edited,
    Missing,
    /// One more file beside it.
    Extra,
}

/// Removes other workloads' trees. Large files would fill disk and page cache, and many would slow the NameNodes.
pub fn make_room(workload: Workload, percent: u64) -> Result<()> {
    let is_in_the_way = |other: &&Workload| {
        other.cluster_kind() == workload.cluster_kind()
            && (other.has_many_files() || other.has_large_files() && workload.has_large_files())
    };
    let needed = workload.trees(percent).map(|tree| tree.uri());
    let others = Workload::value_variants().iter().filter(is_in_the_way).flat_map(|other| other.trees(percent));
    others.filter(|tree| !needed.contains(&tree.uri())).try_for_each(|tree| tree.remove())
}

impl Fixture {
    pub fn prepare(cluster: &Cluster, workload: Workload, percent: u64, tools: Tools) -> Result<Self> {
        let [source, target] = workload.trees(percent);
        for (place, directory) in workload.places().into_iter().zip(workload.directories()) {
            if let Place::Hdfs(hdfs) = place
                && hdfs.status(&format!("{directory}/"))?.is_none()
            {
                make_special_directory(cluster, hdfs, directory)?;
            }
        }
        // Both trees are made at once, since each NameNode spends part of its time waiting for its edit log.
        thread::scope(|scope| {
            let source = scope.spawn(|| source.generate_unless_intact(cluster, tools));
            if workload.starts_in_sync() {
                target.generate_unless_intact(cluster, tools)?;
                target.unmark()?;
            } else {
                target.remove()?;
            }
            source.join().ok().context("generating the source panicked")?
        })?;
        // Making empty files turns the logging off, and an interrupted benchmark may have left it so.
        Hdfs::ALL.into_iter().try_for_each(|hdfs| hdfs.log_calls(true))?;
        let fixture = Self { workload, source, target };
        fixture.damage().try_for_each(|(n, damage)| fixture.inflict(n, damage))?;
        Ok(fixture)
    }

    /// Runs `copy` with a far target behind its link, or with a DataNode dead. Returns the bytes that crossed the link.
    pub fn under_conditions<T>(&self, cluster: &Cluster, copy: impl FnOnce() -> Result<T>) -> Result<(T, u64)> {
        let link = self.workload.is_far().then(|| link_to(cluster, Hdfs::B)).transpose()?;
        let lost = (self.workload == Workload::FromEcDegraded).then_some(LOST_DATANODE);
        lost.map(|name| cluster.kill(name)).transpose()?;
        let result = copy();
        lost.map(|name| cluster.start(name)).transpose()?;
        Ok((result?, link.map_or(0, |link| link.carried_bytes())))
    }

    /// Keeps a verified target that a later update can start from, and frees the space of any other.
    pub fn finish(self) -> Result<()> {
        self.target.place.delete(&report_beside(&self.target.root))?;
        if self.workload.starts_in_sync() { self.target.mark_intact() } else { self.target.remove() }
    }

    /// How many files an update has to copy.
    pub fn files_to_mend(&self) -> usize {
        self.damage().filter(|(_, damage)| *damage != Damage::Extra).count()
    }

    pub fn sample(&self) -> impl Iterator<Item = u64> {
        (0..self.source.files).step_by(self.source.files.div_ceil(SAMPLE_SIZE) as usize)
    }

    fn damage(&self) -> impl Iterator<Item = (u64, Damage)> {
        // Unequal shares of missing and extra files, so that an untouched target has the wrong count.
        let shares = [Damage::Edited, Damage::Missing, Damage::Edited, Damage::Missing, Damage::Extra];
        let is_possible = |damage| damage != Damage::Edited || self.source.file_size() > 0;
        let all = self.sample().zip(shares.into_iter().cycle());
        all.filter(move |&(_, damage)| self.workload.has_damaged_target() && is_possible(damage))
    }

    fn inflict(&self, n: u64, damage: Damage) -> Result<()> {
        let (path, other_bytes) = (self.target.file(n), pattern(self.target.file_size().try_into()?, 0));
        match damage {
            Damage::Edited => self.target.place.write(&path, &other_bytes),
            Damage::Missing => self.target.place.delete(&path),
            Damage::Extra => self.target.place.write(&format!("{path}.extra"), &other_bytes),
        }
    }
}

fn link_to(cluster: &Cluster, far: Hdfs) -> Result<Link> {
    let ports = cluster.daemons().iter().filter_map(|daemon| match daemon.role {
        Role::DataNode { hdfs, port, .. } if hdfs == far => Some(port),
        _ => None,
    });
    Link::open(ports.chain([far.rpc_port]))
}

fn make_special_directory(cluster: &Cluster, hdfs: Hdfs, directory: &str) -> Result<()> {
    let put = |op, parameters: &[(&str, &str)]| hdfs.call("PUT", directory, op, parameters).map(drop);
    put("MKDIRS", &[])?;
    match directory {
        WARM_DIRECTORY => put("SETSTORAGEPOLICY", &[("storagepolicy", "WARM")]),
        STRIPED_DIRECTORY => {
            hdfs.call("PUT", "/", "ENABLEECPOLICY", &[("ecpolicy", STRIPING)])?;
            put("SETECPOLICY", &[("ecpolicy", STRIPING)])?;
            put("SETSTORAGEPOLICY", &[("storagepolicy", "COLD")])
        }
        ZONE_DIRECTORY => {
            process::run(cluster.command("hadoop").args(["key", "create", hdfs.name]))?;
            let zone = ["crypto", "-createZone", "-keyName", hdfs.name, "-path", &hdfs.uri(directory)];
            process::run(cluster.command("hdfs").args(zone))
        }
        _ => Ok(()),
    }
}
