//! The ways to install rdistcp, each tried from outside the checkout.

use std::env::consts::ARCH;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use integration_tests::{Sandbox, Tool, content, paths, process, python, yarn};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Returns the folder of the unpacked archive.
fn unpack_release(xtask: &mut Command, sandbox: &Sandbox) -> PathBuf {
    process::run(xtask.arg("--output").arg(sandbox.local_dir())).unwrap();
    let name = format!("rdistcp-{VERSION}-linux-{ARCH}");
    Tool::new("sha256sum").within(sandbox).run(["--check", &format!("{name}.tar.gz.sha256")]).success();
    Tool::new("tar").within(sandbox).run(["-xzf", &format!("{name}.tar.gz")]).success();
    sandbox.local_dir().join(name)
}

fn xtask_release(how: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_xtask"));
    command.args(["release", how]);
    command
}

#[track_caller]
fn assert_copies(tool: Tool, sandbox: &Sandbox, args: &[&str]) {
    sandbox.write("a/s/d/f", "one");
    tool.within(sandbox).run(args).success();
    assert_eq!(sandbox.tree("b/t"), sandbox.tree("a/s"));
    sandbox.remove("b/t");
}

#[track_caller]
fn assert_copies_on_yarn(executable: &Path, sandbox: &Sandbox) {
    sandbox.write("a/s/d/f", "one");
    Tool::new(executable).within(sandbox).run(["{a}/s", "{b}/on-yarn"]).success().says("Submitted application");
    assert_eq!(sandbox.tree("b/on-yarn"), sandbox.tree("a/s"));
}

#[test]
fn the_archive_holds_working_programs_a_man_page_and_completions() {
    let sandbox = Sandbox::new();
    let root = unpack_release(&mut xtask_release("--no-build"), &sandbox);
    assert_copies_on_yarn(&root.join("bin/rdistcp"), &sandbox);
    assert_copies(Tool::new(root.join("bin/s3-dist-cp")), &sandbox, &["--local", "--src", "{a}/s", "--dest", "{b}/t"]);
    let hadoop = Tool::new("hadoop").env("HADOOP_CLASSPATH", root.join("lib/rdistcp-dropin.jar"));
    assert_copies(hadoop, &sandbox, &["org.apache.hadoop.tools.DistCp", "--local", "{a}/s", "{b}/t"]);

    Tool::new("sh")
        .run(["-c", r#"cd "$0" && sha256sum --check SHA256SUMS"#, &root.to_string_lossy()])
        .success()
        .says("lib/rdistcp.jar: OK");
    let notices = fs::read_to_string(root.join("THIRD-PARTY-NOTICES")).unwrap();
    assert!(
        ["\ntokio ", "\nring ", "Meta Platforms"].iter().all(|text| notices.contains(text))
            && !notices.contains("\nproptest ")
    );

    for page in [&root, &root.join("docs")].into_iter().flat_map(|folder| fs::read_dir(folder).unwrap()) {
        let page = page.unwrap().path();
        let text =
            if page.extension().is_some_and(|it| it == "md") { fs::read_to_string(&page).unwrap() } else { continue };
        for link in text.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next()) {
            assert!(link.contains("://") || page.with_file_name(link).exists(), "{page:?} links to {link}");
        }
    }

    let man_page = fs::read_to_string(root.join("share/man/man1/rdistcp.1")).unwrap();
    assert!(man_page.contains(".TP\n\\fB\\&\\-update\\fR\n\\&Copy only files"), "{man_page}");
    let complete = r#"source "$0"; COMP_WORDS=(rdistcp -upd) COMP_CWORD=1; _rdistcp; echo "${COMPREPLY[*]}""#;
    let script = root.join("share/bash-completion/completions/rdistcp");
    assert_eq!(Tool::new("bash").run(["-c", complete, &script.to_string_lossy()]).stdout, "-update -updateRoot\n");
}

#[test]
#[ignore = "long: a whole release build, which replaces dist/"]
fn a_portable_archive_needs_only_glibc_2_17() {
    let sandbox = Sandbox::new();
    let tools = python::bin("zigbuild", "cargo-zigbuild\nziglang\n").unwrap();
    let path = env::var_os("PATH").unwrap();
    let path = env::join_paths([tools].into_iter().chain(env::split_paths(&path))).unwrap();
    let root = unpack_release(xtask_release("--portable").env("PATH", path), &sandbox);
    Tool::new("jar").within(&sandbox).arg("xf").arg(root.join("lib/rdistcp.jar")).run(["native"]).success();
    for name in ["rdistcp", "librdistcp_jni.so"] {
        let symbols =
            Tool::new("objdump").within(&sandbox).run(["-T", &format!("native/linux-{ARCH}/{name}")]).success();
        let minor = |rest: &str| rest.split(|next: char| !next.is_ascii_digit()).next()?.parse::<u32>().ok();
        let newest = symbols.stdout.split("GLIBC_2.").skip(1).filter_map(minor).max().unwrap();
        assert!(newest <= 17, "{name} needs glibc 2.{newest}");
    }
    assert_copies_on_yarn(&root.join("bin/rdistcp"), &sandbox);
    assert_copies(Tool::new("hadoop").arg("jar").arg(root.join("lib/rdistcp.jar")), &sandbox, &["{a}/s", "{b}/t"]);
}

/// The nodes have this machine's processor, so an emulated client has to send them the other build.
#[test]
#[cfg(target_arch = "x86_64")]
#[ignore = "long: a cross build, which replaces dist/. Needs Debian's gcc-aarch64-linux-gnu and qemu-user"]
fn one_jar_serves_both_processors() {
    let sandbox = Sandbox::new();
    let root = unpack_release(xtask_release("--both-architectures").arg("--debug"), &sandbox);
    let jar = root.join("lib/rdistcp.jar");
    Tool::new("jar").within(&sandbox).arg("xf").arg(&jar).run(["native"]).success();
    let arm = sandbox.local_dir().join("native/linux-aarch64/rdistcp");
    fs::copy(root.join("bin/rdistcp-aarch64"), &arm).unwrap();
    fs::copy(root.join("bin/rdistcp"), arm.with_file_name("rdistcp-x86_64")).unwrap();
    let emulated = Tool::new("qemu-aarch64").args(["-L", "/usr/aarch64-linux-gnu"]).arg(arm).within(&sandbox);
    sandbox.write("a/s/large", content::pattern(9 << 20, 1));
    assert_copies(emulated.clone(), &sandbox, &["--local", "{a}/s", "{b}/t"]);
    emulated.run(["--local", "{a}/s", "{s3}/t"]).success();
    assert_eq!(sandbox.files("s3/t"), sandbox.files("a/s"));

    for (tool, other) in [(emulated, "rdistcp-x86_64"), (Tool::jar_at(&jar).within(&sandbox), "rdistcp-aarch64")] {
        let id = tool.run(["{a}/s", "{b}/t"]).success().application_id().unwrap();
        assert_eq!(sandbox.tree("b/t"), sandbox.tree("a/s"));
        sandbox.remove("b/t");
        let master = &yarn::containers(&id)[0];
        assert!(master.log("directory.info").contains(other));
    }
}

#[test]
#[ignore = "long: a whole release build of the last commit"]
fn cargo_install_gives_an_executable_that_submits_to_yarn() {
    let sandbox = Sandbox::new();
    let url = format!("file://{}", paths::workspace().display());
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["install", "--locked", "--git", &url, "rdistcp", "--root", "."]).current_dir(sandbox.local_dir());
    process::run(&mut cargo).unwrap();
    assert_copies_on_yarn(&sandbox.local_dir().join("bin/rdistcp"), &sandbox);
}
