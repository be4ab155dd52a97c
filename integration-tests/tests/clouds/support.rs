//! A sandbox with one cloud behind its proxy, and the tree that most tests copy.

use integration_tests::clouds::{Cloud, Proxy};
use integration_tests::content::pattern;
use integration_tests::{MIB, NOTHING, Outcome, Sandbox, Tool};

pub const SMALL_PARTS: [&str; 2] = ["-Drdistcp.gs.part.size=5m", "-Drdistcp.azure.part.size=5m"];

/// One cloud behind its proxy. In paths and commands, `cloud` stands for its side of the sandbox.
pub struct Setup {
    pub cloud: Cloud,
    pub sandbox: Sandbox,
    pub proxy: Proxy,
}

impl Setup {
    pub fn new(cloud: Cloud) -> Self {
        eprintln!("On {cloud:?}");
        Setup { cloud, sandbox: Sandbox::new(), proxy: Proxy::new(cloud) }
    }

    pub fn both() -> impl Iterator<Item = Self> {
        Cloud::BOTH.into_iter().map(Self::new)
    }

    pub fn path(&self, path: &str) -> String {
        path.replace("cloud", self.cloud.side())
    }

    pub fn words(&self, command: &str) -> Vec<String> {
        command.split_whitespace().map(|word| word.replace("{cloud", &format!("{{{}", self.cloud.side()))).collect()
    }

    pub fn through_proxy(&self, tool: Tool) -> Tool {
        tool.within(&self.sandbox).arg("-Ddfs.replication=1").args(SMALL_PARTS).arg(self.proxy.option())
    }

    #[track_caller]
    pub fn run(&self, command: &str) -> Outcome {
        self.through_proxy(Tool::local()).run(self.words(command))
    }

    pub fn fill(&self, directory: &str, files: &[&str]) {
        self.sandbox.fill(&self.path(directory), files);
    }

    #[track_caller]
    pub fn files(&self, directory: &str) -> Vec<String> {
        self.sandbox.files(&self.path(directory))
    }

    #[track_caller]
    pub fn assert_same(&self, source: &str, target: &str) {
        let expected = self.sandbox.tree(&self.path(source));
        assert!(!expected.is_empty());
        assert_eq!(self.sandbox.tree(&self.path(target)), expected);
        assert_eq!(self.sandbox.leftovers(&self.path(target)), NOTHING);
    }
}

/// A file that takes one request, one that takes three parts, an empty file and an empty directory.
pub fn write_tree(sandbox: &Sandbox, directory: &str) {
    sandbox.write(&format!("{directory}/größe +%41/small"), pattern(1000, 1));
    sandbox.write(&format!("{directory}/large"), pattern(11 * MIB + 7, 2));
    sandbox.write(&format!("{directory}/zero"), "");
    sandbox.mkdir(&format!("{directory}/empty"));
}
