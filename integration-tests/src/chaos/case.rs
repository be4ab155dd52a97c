//! A random command line of either dialect, and the files that it runs on.

use fastrand::Rng;

use crate::content::pattern;
use crate::{MIB, Sandbox};

pub const MANIFEST: &str = "manifest.gz";

/// A job from `<from>/s` to `<to>/t`.
pub struct Case {
    pub from: &'static str,
    pub to: &'static str,
    /// Generic options.
    pub settings: Vec<String>,
    pub args: Vec<String>,
    has_target: bool,
}

/// Adds random flags to a case.
struct CaseBuilder<'a> {
    random: &'a mut Rng,
    case: Case,
}

impl Case {
    pub fn draw(random: &mut Rng) -> Self {
        let (from, to) = (["a", "a", "s3"][random.usize(..3)], ["b", "b", "s3-b"][random.usize(..3)]);
        Self::draw_between(from, to, random)
    }

    /// With GCS or Azure on one side or both.
    pub fn draw_with_clouds(random: &mut Rng) -> Self {
        let pairs = [
            ("a", "gs-b"),
            ("a", "az-b"),
            ("a", "gs-b"),
            ("a", "az-b"),
            ("gs", "b"),
            ("az", "b"),
            ("gs", "gs-b"),
            ("az", "az-b"),
            ("gs", "az-b"),
            ("az", "gs-b"),
            ("s3", "gs-b"),
            ("az", "s3-b"),
        ];
        let (from, to) = pairs[random.usize(..pairs.len())];
        Self::draw_between(from, to, random)
    }

    pub fn draw_between(from: &'static str, to: &'static str, random: &mut Rng) -> Self {
        let case = Self { from, to, settings: Vec::new(), args: Vec::new(), has_target: random.u8(..4) > 0 };
        let mut builder = CaseBuilder { random, case };
        builder.settings();
        match builder.random.u8(..9) {
            0 if (from, to) == ("a", "b") => builder.snapshots(),
            0..5 => builder.apache(),
            _ => builder.src_dest(),
        }
        builder.case
    }

    /// Whether readers may see part of a file.
    pub fn writes_in_place(&self) -> bool {
        self.to == "b" && self.has_any(&["-direct", "-append"])
    }

    /// Whether a target file's name may be missing for a moment.
    pub fn frees_names(&self) -> bool {
        self.to == "b" && self.has_any(&["-direct", "-diff", "-rdiff", "--backup-dir", "--trash"])
    }

    /// Whether the large files are cut into ranges. Otherwise the job is one task, and starts no worker.
    pub fn is_divided(&self) -> bool {
        !self.has_any(&["--groupBy", "--outputCodec", "--numberFiles", "--disableMultipartUpload"])
            && !self.writes_in_place()
    }

    fn has_any(&self, flags: &[&str]) -> bool {
        self.args.iter().any(|arg| flags.contains(&arg.as_str()))
    }

    /// Three large files and some small ones. The target has older forms of some, and files of its own.
    pub fn populate(&self, seed: u64) -> Sandbox {
        let (sandbox, mut random) = (Sandbox::new(), Rng::with_seed(!seed));
        let (source, target) = (format!("{}/s", self.from), format!("{}/t", self.to));
        sandbox.write("local/filters", ".*7\n.*/d3(/.*)?\n");
        sandbox.write("local/list", sandbox.uri(&source));
        // Only on an object store may a prefix end within a name.
        let prefixes = ["d0", "d1", if self.from == "a" { "d2" } else { "d2/g2" }];
        sandbox.write("local/prefixes", prefixes.map(|key| sandbox.uri(&format!("{source}/{key}\n"))).concat());
        let (is_diff, is_rdiff) = (self.has_any(&["-diff"]), self.has_any(&["-rdiff"]));
        if is_diff {
            write_history(&sandbox, "a/s");
        }
        let has_old_files = self.has_target && !is_diff && !is_rdiff;
        for n in 0..random.usize(8..20) {
            let is_large = n < 3;
            let length = if is_large { random.usize(8 * MIB..10 * MIB) } else { random.usize(..20_000) };
            let (directory, group) = if is_large { (n, n) } else { (random.usize(..4), random.usize(..5)) };
            let name = format!("d{directory}/g{group}-{n}");
            sandbox.write(&format!("{source}/{name}"), pattern(length, n));
            match random.u8(..6) {
                _ if is_rdiff => sandbox.write(&format!("{target}/{name}"), pattern(length, n)),
                _ if !has_old_files => {}
                0 => sandbox.write(&format!("{target}/{name}"), pattern(length % 1000 + 20_000, n + 1)),
                1 => sandbox.write(&format!("{target}/{name}"), pattern(length / 10, n)),
                2 => sandbox.write(&format!("{target}/{name}.extra"), format!("extra {n}")),
                _ => {}
            }
        }
        if has_old_files {
            // What an earlier merge would have left.
            sandbox.write(&format!("{target}/d0/g0"), "merged earlier");
        }
        if is_diff {
            sandbox.snapshot("a/s", "s2");
        }
        if is_rdiff {
            write_history(&sandbox, "b/t");
            ["b/t/d0/g0-0", "b/t/d1", "b/t/d2"].into_iter().for_each(|path| sandbox.remove(path));
            sandbox.snapshot("b/t", "s2");
        }
        sandbox
    }
}

/// Snapshots two equal trees as `s1`. In `changed`, it then swaps two names, moves a directory and deletes one.
fn write_history(sandbox: &Sandbox, changed: &str) {
    for root in ["a/s", "b/t"] {
        sandbox.fill(root, &["x=x", "y=y", "from/f=f", "gone/g=g"]);
        sandbox.snapshot(root, "s1");
    }
    sandbox.mkdir(&format!("{changed}/d3"));
    for (from, to) in [("x", "swap"), ("y", "x"), ("swap", "y"), ("from", "d3/to")] {
        sandbox.rename(&format!("{changed}/{from}"), &format!("{changed}/{to}"));
    }
    sandbox.remove(&format!("{changed}/gone"));
}

impl CaseBuilder<'_> {
    fn settings(&mut self) {
        if self.random.bool() {
            self.case.settings.push("-Drdistcp.resume.from.bytes=8m".into());
        }
        // The bandwidth ceiling does not slow a server-side copy, so most kills would come too late.
        if (self.case.from, self.case.to) == ("s3", "s3-b") && self.random.u8(..4) > 0 {
            self.case.settings.push("-Drdistcp.s3.copy.on.server=false".into());
        }
    }

    fn snapshots(&mut self) {
        self.one_of(&["-update -diff s1 s2", "-update -rdiff s2 s1"]);
        self.one_of(&["", "-pugp", "-direct", "--verify=readback"]);
        self.add("{from}/s {to}/t");
    }

    fn apache(&mut self) {
        let (is_to_hdfs, is_from_hdfs) = (self.case.to == "b", self.case.from == "a");
        let existing = self.one_of(&["", "-update", "-update", "-overwrite"]);
        let is_atomic = is_to_hdfs && existing != "-update" && self.sometimes(3, "-atomic");
        let deletes = !existing.is_empty() && !is_atomic && self.sometimes(2, "-delete");
        let appends = is_to_hdfs && existing == "-update" && self.sometimes(3, "-append");
        if is_atomic {
            self.case.has_target = false;
            self.sometimes(3, "-tmp {to}/work");
        } else {
            self.sometimes(4, "-direct");
        }
        if !appends {
            self.one_of(&["", "", "", "-skipcrccheck", "--verify=readback"]);
        }
        if is_from_hdfs && is_to_hdfs {
            self.one_of(&["", "-p", "-pugpt", "-pbax"]);
            if !appends {
                self.sometimes(5, "-blocksperchunk 1");
            }
        } else {
            self.one_of(&["", "-pugptax --keep-attributes"]);
        }
        if !existing.is_empty() {
            self.sometimes(5, "-updateRoot");
        }
        self.one_of(&["", "", "", "-log {a}/log", "-log {a}/log -v", "-xtrack {a}/track"]);
        for flag in
            ["-i", "-m 3", "-filters {local}/filters", "-bandwidth 50", "-strategy dynamic", "-numListstatusThreads 20"]
        {
            self.sometimes(5, flag);
        }
        self.controls(deletes, is_atomic);
        self.one_of(&["{from}/s {to}/t", "{from}/s {to}/t", "-f file://{local}/list {to}/t"]);
    }

    fn src_dest(&mut self) {
        let is_to_hdfs = self.case.to == "b";
        self.add("--src {from}/s --dest {to}/t");
        let (mut deletes, mut appends) = (false, false);
        match self.random.u8(..6) {
            0..3 => {
                self.add(r"--groupBy .*/(g\d)-\d+");
                appends = is_to_hdfs && self.sometimes(3, "--appendToLastFile");
                self.sometimes(3, "--targetSize 4");
                self.one_of(&["", "", "", "", "--outputCodec gz", "--outputCodec zstd", "--outputCodec snappy"]);
            }
            3 => _ = self.one_of(&["--outputCodec gz", "--outputCodec lzo", "--numberFiles", "--numberFiles"]),
            _ => {
                self.one_of(&["--update", "--update", "--overwrite"]);
                deletes = self.sometimes(2, "--syncSourceDelete");
            }
        }
        let moves = !deletes && self.sometimes(2, "--deleteOnSuccess");
        let is_atomic = is_to_hdfs && !deletes && !moves && !appends && !self.case.has_any(&["--update"]);
        let is_atomic = is_atomic && self.sometimes(5, "--enableTransaction");
        self.case.has_target &= !is_atomic;
        if !moves {
            self.one_of(&["", "", "", "--disableChecksum", "--verify=readback"]);
        }
        if self.case.from == "a" && is_to_hdfs {
            self.sometimes(4, "--preserveMeta");
        }
        self.one_of(&["", "", "", "--filters {local}/filters", "--srcPattern .*[^5]"]);
        for flag in ["--ignore", "--parallelism 3"] {
            self.sometimes(5, flag);
        }
        if !deletes {
            self.sometimes(5, &format!("--outputManifest {MANIFEST}"));
            self.sometimes(6, "--srcPrefixesFile file://{local}/prefixes");
        }
        if self.case.to == "s3-b" {
            self.one_of(&["", "", "--multipartUploadChunkSize 6", "--disableMultipartUpload"]);
            self.one_of(&["", "", "--storageClass STANDARD_IA", "--s3ServerSideEncryption"]);
        }
        if !is_to_hdfs {
            self.sometimes(5, "--cleanUpPending");
        }
        self.controls(deletes, is_atomic);
    }

    /// Our own flags, which both dialects take.
    fn controls(&mut self, deletes: bool, is_atomic: bool) {
        if deletes {
            self.one_of(&["", "", "--max-delete 100", "--max-delete 100%"]);
        }
        if !is_atomic && self.one_of(&["", "", "", "", "--backup-dir {to}/kept", "--trash"]) == "--trash" {
            self.case.settings.push("-Ddfs.user.home.dir.prefix={root}/homes".into());
        }
        self.one_of(&["", "", "", "", "--min-size 5000", "--newer-than 1d"]);
        self.sometimes(4, "--report {local}/report");
    }

    fn add(&mut self, words: &str) {
        let Case { from, to, .. } = self.case;
        let words = words.replace("{from}", &format!("{{{from}}}")).replace("{to}", &format!("{{{to}}}"));
        self.case.args.extend(words.split_whitespace().map(String::from));
    }

    fn one_of(&mut self, choices: &[&'static str]) -> &'static str {
        let choice = choices[self.random.usize(..choices.len())];
        self.add(choice);
        choice
    }

    /// Adds the words with a chance of 1 in `one_in`, and returns whether it has.
    fn sometimes(&mut self, one_in: u8, words: &str) -> bool {
        let is_chosen = self.random.u8(..one_in) == 0;
        self.add(if is_chosen { words } else { "" });
        is_chosen
    }
}
