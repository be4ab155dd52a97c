//! A slow copy for a failover to interrupt.

use integration_tests::cluster::Hdfs;
use integration_tests::cluster::profiles::HighAvailability;
use integration_tests::content::pattern;
use integration_tests::{Outcome, Running, Sandbox, Tool, wait_for};

const SMALL_FILES: usize = 40;
const LARGE_FILES: usize = 2;

/// A job from `s` to `t` on the name service, which also holds its staging. It copies 20 MiB in several containers.
pub struct RunningCopy {
    sandbox: Sandbox,
    running: Running,
    first_namenode: Hdfs,
    pub id: String,
}

impl RunningCopy {
    /// Returns when the job is writing.
    pub fn start(cluster: &HighAvailability, bandwidth: &str) -> RunningCopy {
        Self::start_with(cluster, bandwidth, &[])
    }

    pub fn start_with(cluster: &HighAvailability, bandwidth: &str, settings: &[&str]) -> RunningCopy {
        let [first_namenode, _] = cluster.namenodes().unwrap();
        let sandbox = Sandbox::new().also_on(Hdfs { name: "before", ..first_namenode });
        for index in 0..SMALL_FILES {
            sandbox.write(&format!("before/s/d{}/f{index}", index % 4), pattern(50_000, index));
        }
        for index in 0..LARGE_FILES {
            sandbox.write_with(&format!("before/s/d{index}/large"), pattern(9 << 20, index), &["blocksize=1048576"]);
        }
        let spreading =
            ["-Drdistcp.container.work.bytes=4m", "-Drdistcp.worker.streams=1", "-Drdistcp.divide.from.bytes=8m"];
        let tool = cluster.client(Tool::jar()).within(&sandbox).args(spreading).args(settings);
        let mut running = tool.spawn(["--max-bandwidth", bandwidth, "-pb", "-m", "3", "{root}/s", "{root}/t"]);
        let id = running.application_id();
        wait_for("the job to write", || {
            assert!(!running.has_ended(), "{}", running.output());
            (sandbox.exists("before/t/d0") && !sandbox.list("before/t/d0").is_empty()).then_some(())
        });
        RunningCopy { sandbox, running, first_namenode, id }
    }

    /// Returns when a worker container is in the middle of a file.
    pub fn await_worker(&mut self) {
        wait_for("a worker that writes", || {
            self.assert_running();
            let directories = (0..LARGE_FILES).map(|index| format!("before/t/d{index}"));
            let mut files =
                directories.filter(|path| self.sandbox.exists(path)).flat_map(|path| self.sandbox.list(&path));
            // The master is worker 0. The others' numbers depend on how often the ResourceManager has restarted.
            files.find(|file| file.name.starts_with(".distcp.tmp.") && !file.name.contains("_1_0."))
        });
    }

    #[track_caller]
    pub fn assert_running(&mut self) {
        assert!(!self.running.has_ended(), "the job ended before the fault:\n{}", self.running.output());
    }

    /// Each file must have been copied once, and nothing else may be left. A failed NameNode comes back as the standby.
    #[track_caller]
    pub fn assert_finishes(self, cluster: &HighAvailability, active: Hdfs) -> Outcome {
        let outcome = self.running.wait();
        if active.rpc_port != self.first_namenode.rpc_port {
            // It may be frozen, or dead already.
            cluster.daemons.kill(self.first_namenode.name).ok();
            cluster.start(self.first_namenode.name).unwrap();
        }
        let outcome = outcome.success();
        assert_eq!(outcome.counter("Files Copied"), (SMALL_FILES + LARGE_FILES) as u64, "{outcome}");
        let sandbox = self.sandbox.also_on(Hdfs { name: "after", ..active });
        assert_eq!(sandbox.tree("after/t"), sandbox.tree("after/s"));
        outcome
    }
}
