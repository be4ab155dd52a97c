//! A tree on the secure clusters, which Hadoop's shell writes and reads back.

use integration_tests::cluster::profiles::Secure;
use integration_tests::content::pattern;
use integration_tests::{Outcome, Sandbox, Tool};

pub const FILES: u64 = 3;
pub const POLICY: &str = "RS-1-1-64k";

/// A tree in `local/s`, and a directory of its own on each secure cluster.
pub struct Scene<'a> {
    pub cluster: &'a Secure,
    pub sandbox: Sandbox,
    /// The path of that directory, which its first user makes.
    pub root: String,
}

impl<'a> Scene<'a> {
    pub fn new(cluster: &'a Secure) -> Self {
        let sandbox = Sandbox::new();
        sandbox.write("local/s/d/blocks", pattern(300_001, 1));
        sandbox.write("local/s/small", "small");
        sandbox.write("local/s/empty", "");
        let root = format!("/{}", sandbox.local_dir().file_name().unwrap().display());
        Scene { cluster, sandbox, root }
    }

    /// Hadoop's shell also puts the tree into `s` on that cluster.
    pub fn with_source_on(cluster: &'a Secure, file_system: &str) -> Self {
        let scene = Scene::new(cluster);
        // The shell makes the root only for a folder that it is given, so it gets one that holds `s`.
        scene.shell("alice", ["-put", "{local}", &format!("{file_system}{}", scene.root)]);
        scene
    }

    pub fn home(&self, name: &str) -> String {
        format!("{}{}/{name}", Secure::HOME, self.root)
    }

    pub fn far(&self, name: &str) -> String {
        format!("{}{}/{name}", Secure::FAR, self.root)
    }

    pub fn tool(&self, tool: Tool, user: &str) -> Tool {
        self.cluster.as_user(tool, user).within(&self.sandbox)
    }

    pub fn jar(&self, user: &str) -> Tool {
        self.tool(Tool::jar(), user)
    }

    #[track_caller]
    pub fn shell<'b>(&self, user: &str, args: impl IntoIterator<Item = &'b str>) -> Outcome {
        self.tool(Tool::new("hadoop").args(["fs", "-Ddfs.blocksize=131072"]), user).run(args).success()
    }

    /// Gives a directory at home an erasure-coding policy for which its two DataNodes are enough.
    pub fn stripe(&self, directory: &str) {
        let policies = "<configuration><layoutversion>1</layoutversion>\
            <schemas><schema id='s'><codec>rs</codec><k>1</k><m>1</m></schema></schemas>\
            <policies><policy><schema>s</schema><cellsize>65536</cellsize></policy></policies></configuration>";
        self.sandbox.write("local/policies.xml", policies);
        let admin = self.tool(Tool::new("hdfs").arg("ec"), "hadoop");
        admin.run(["-addPolicies", "-policyFile", "{local}/policies.xml"]).success();
        admin.run(["-enablePolicy", "-policy", POLICY]).success();
        admin.run(["-setPolicy", "-path", directory, "-policy", POLICY]).success();
    }

    /// The trees must have different last names.
    #[track_caller]
    pub fn assert_copied(&self, trees: &[&str]) {
        let fetched = tempfile::tempdir_in(self.sandbox.local_dir()).unwrap();
        let name = fetched.path().file_name().unwrap().to_str().unwrap();
        self.shell("alice", [&["-get"], trees, &[name]].concat());
        for tree in trees {
            let copy = format!("local/{name}/{}", tree.rsplit('/').next().unwrap());
            assert_eq!(self.sandbox.tree(&copy), self.sandbox.tree("local/s"), "{tree}");
        }
    }
}

#[track_caller]
pub fn assert_verified(outcome: Outcome) -> Outcome {
    let outcome = outcome.success();
    assert_eq!(outcome.counter("Files Verified"), FILES, "{outcome}");
    outcome
}
