//! What a Hadoop tarball would bring: the jars, and the `hadoop`, `hdfs` and `yarn` scripts.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Purpose, jvm, root};
use crate::{maven, paths};

/// Maven has no Hadoop shell scripts. Ours map each subcommand to the class that the real script runs.
const SUBCOMMANDS: [(&str, &str, &str); 14] = [
    ("hadoop", "jar", "util.RunJar"),
    ("hadoop", "fs", "fs.FsShell"),
    ("hadoop", "distcp", "tools.DistCp"),
    ("hadoop", "key", "crypto.key.KeyShell"),
    ("hadoop", "credential", "security.alias.CredentialShell"),
    ("hadoop", "version", "util.VersionInfo"),
    ("hdfs", "dfs", "fs.FsShell"),
    ("hdfs", "dfsadmin", "hdfs.tools.DFSAdmin"),
    ("hdfs", "fsck", "hdfs.tools.DFSck"),
    ("hdfs", "ec", "hdfs.tools.ECAdmin"),
    ("hdfs", "crypto", "hdfs.tools.CryptoAdmin"),
    ("yarn", "jar", "util.RunJar"),
    ("yarn", "application", "yarn.client.cli.ApplicationCLI"),
    ("yarn", "logs", "yarn.client.cli.LogsCLI"),
];

/// The jars that `hadoop/<release>/pom.xml` lists.
pub fn jars(release: &str) -> Result<PathBuf> {
    let jars = maven::jars(&paths::workspace().join(format!("integration-tests/hadoop/{release}/pom.xml")), "runtime")?;
    // As in a real installation, DistCp is off the class path of `hadoop jar`.
    let distcp = format!("hadoop-distcp-{release}.jar");
    if jars.join(&distcp).exists() {
        fs::create_dir_all(jars.join("tools"))?;
        fs::rename(jars.join(&distcp), jars.join("tools").join(&distcp))?;
    }
    Ok(jars)
}

pub fn write(jars: &Path, purpose: Purpose) -> Result<()> {
    let (bin, tools) = (root().join("bin"), root().join("share/hadoop/tools"));
    fs::create_dir_all(&bin)?;
    fs::create_dir_all(&tools)?;
    symlink(jars.join("tools"), tools.join("lib"))?;
    for program in ["hadoop", "hdfs", "yarn"] {
        fs::write(bin.join(program), script(program, jars, purpose))?;
        fs::set_permissions(bin.join(program), Permissions::from_mode(0o755))?;
    }
    Ok(())
}

fn script(program: &str, jars: &Path, purpose: Purpose) -> String {
    let (home, jars) = (quote(&root().to_string_lossy()), quote(&jars.to_string_lossy()));
    let flags = jvm::client_flags(purpose).iter().map(|flag| quote(flag)).collect::<Vec<_>>().join(" ");
    let cases: String = SUBCOMMANDS
        .iter()
        .filter(|(owner, ..)| *owner == program)
        .map(|(_, word, class)| format!("  {word}) class=org.apache.hadoop.{class} ;;\n"))
        .collect();
    format!(
        r#"#!/bin/sh
export HADOOP_HOME={home} AWS_EC2_METADATA_DISABLED=true LC_ALL=C.UTF-8
jars={jars}
cp="${{HADOOP_CONF_DIR:-$HADOOP_HOME/conf}}:$jars/*${{HADOOP_CLASSPATH:+:$HADOOP_CLASSPATH}}"
case "$1" in
  classpath) echo "$cp"; exit ;;
{cases}  *) class=$1 ;;
esac
[ "$1" = distcp ] && cp="$cp:$jars/tools/*"
[ "$1" = application ] || shift
exec java {flags} $HADOOP_CLIENT_OPTS -cp "$cp" "$class" "$@"
"#
    )
}

/// Makes one shell word of `text`.
pub fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
