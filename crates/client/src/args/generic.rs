//! Hadoop's generic options, which come before a tool's own flags.

use std::fs;
use std::io;
use std::path::{self, PathBuf};

use hadoop_conf::Loader;

use super::flags::{Kind, Named, Takes, is_terminator, recognize, unquote};
use super::secrets::{blank_before_secret, without_login};
use super::{UsageError, keys, src_dest};

/// One generic option, however it was spelt. It has no `Debug`, since a value may be a secret.
pub struct GenericOption {
    /// Without a dash: `D`, `conf`, `libjars` and so on.
    pub name: &'static str,
    /// For `D`, it holds a `=`.
    pub value: String,
}

/// Moves our own flags behind the generic options, since Hadoop's parser stops at the first flag that it does not know.
pub fn generic_options_first(args: Vec<String>) -> Vec<String> {
    let (mut generic, mut ours) = (Vec::new(), Vec::new());
    let mut args = args.into_iter().peekable();
    while let Some(named) = args.peek().and_then(|token| recognize(token))
        && named.flag.kind != Kind::DistCp
    {
        let has_separate_value = named.flag.takes == Takes::Value && named.attached.is_none();
        let group = if named.flag.is_ours() { &mut ours } else { &mut generic };
        group.extend(args.next());
        group.extend(args.next_if(|value| has_separate_value && recognize(value).is_none()));
    }
    generic.extend(args.next_if(|token| is_terminator(token)));
    generic.into_iter().chain(ours).chain(args).collect()
}

/// Returns the leading generic options, and the arguments for [`super::parse`].
pub fn split_generic_options(all: Vec<String>) -> Result<(Vec<GenericOption>, Vec<String>), UsageError> {
    let (mut options, mut rest) = (Vec::new(), Vec::new());
    let mut args = all.iter().cloned().peekable();
    while let Some(Named { flag, attached, .. }) = args.peek().and_then(|token| recognize(token))
        && flag.kind == Kind::Hadoop
    {
        let attached = attached.map(str::to_owned);
        args.next();
        let value = attached.or_else(|| args.next_if(|value| recognize(value).is_none()));
        let value = value.ok_or_else(|| UsageError::new(format!("{} needs a value", flag.spelling())))?;
        let value = unquote(&value).to_owned();
        if flag.name == "D"
            && let Some(message) = blank_before_secret(&value, &all[all.len() - args.len()..])
        {
            return Err(UsageError::before_parsing(message));
        }
        if flag.name != "D" || value.contains('=') {
            options.push(GenericOption { name: flag.name, value });
        } else if !value.is_empty() {
            // Hadoop drops it in silence. `parse` says what is wrong with it.
            rest.push(format!("-D{value}"));
        }
    }
    args.next_if(|token| is_terminator(token));
    rest.extend(args);
    // Hadoop needs the keys of `--hadoopConf` too, to open credential stores and to fetch tokens.
    options
        .extend(src_dest::definitions(&rest).into_iter().map(|pair| GenericOption { name: "D", value: pair.into() }));
    refuse_unknown_keys(&options, &rest)?;
    Ok((options, rest))
}

fn refuse_unknown_keys(options: &[GenericOption], rest: &[String]) -> Result<(), UsageError> {
    let defined = options.iter().filter(|option| option.name == "D").filter_map(|option| option.value.split_once('='));
    // An empty value unsets a key, which can do no harm.
    let mut set_keys = defined.filter(|(_, value)| !value.trim().is_empty()).map(|(key, _)| key.trim());
    let Some(message) = set_keys.find_map(keys::unknown_key) else { return Ok(()) };
    let is_snapshot_job = rest.iter().filter_map(|arg| recognize(arg)).any(|it| it.flag.takes == Takes::TwoValues);
    Err(if src_dest::is_this_dialect(rest) {
        src_dest::refusal(message)
    } else if is_snapshot_job {
        // Hive takes the usual -1 for the success of a snapshot job.
        UsageError::before_parsing(message)
    } else {
        UsageError::new(message)
    })
}

/// Does for the standalone executable what Hadoop does in a JVM, and returns the arguments for [`super::parse`].
///
/// `-D` beats `-fs` and `-jt`, which beat `-conf`, whatever their order. `-tokenCacheFile` leaves its absolute path in
/// `mapreduce.job.credentials.binary`.
pub fn apply_generic_options(args: Vec<String>, loader: &mut Loader) -> Result<Vec<String>, UsageError> {
    let (options, rest) = split_generic_options(args)?;
    let all = |name| options.iter().filter(move |option| option.name == name).map(|option| option.value.as_str());
    if let Some(name) = all("fs").next() {
        loader.set("fs.defaultFS", &file_system_uri(name));
    }
    if let Some(address) = all("jt").next() {
        loader.set("yarn.resourcemanager.address", address);
        if address.eq_ignore_ascii_case("local") {
            loader.set("mapreduce.framework.name", "local");
        }
    }
    for file in all("conf") {
        loader.add_file(existing_path(file).map_err(|cause| UsageError::new(unreadable("conf", file, cause)))?);
    }
    for (key, value) in all("D").filter_map(|setting| setting.split_once('=')) {
        loader.set(key, value);
    }
    for (name, key) in [("libjars", "tmpjars"), ("files", "tmpfiles"), ("archives", "tmparchives")] {
        if let Some(list) = all(name).next() {
            list.split(',').try_for_each(|entry| check_shipped_file(name, entry))?;
            loader.set(key, list);
        }
    }
    if let Some(file) = all("tokenCacheFile").next() {
        let failure = |cause| UsageError::before_parsing(unreadable("tokenCacheFile", file, cause));
        loader.set("mapreduce.job.credentials.binary", &existing_path(file).map_err(failure)?.to_string_lossy());
    }
    Ok(rest)
}

/// Hadoop still accepts `local` and a bare `host:port`.
fn file_system_uri(name: &str) -> String {
    match name {
        "local" => "file:///".to_owned(),
        _ if name.contains('/') => name.to_owned(),
        _ => format!("hdfs://{name}"),
    }
}

/// Nothing is shipped without a JVM, but a missing local file fails the run as it does in Hadoop.
fn check_shipped_file(option: &str, entry: &str) -> Result<(), UsageError> {
    let file = entry.split_once('#').map_or(entry, |(file, _link_name)| file);
    if file.contains("://") && !file.starts_with("file:") {
        return Ok(());
    }
    let wildcard_dir = file.strip_suffix('*').filter(|_| option == "libjars").map(|dir| format!("{dir}."));
    match existing_path(wildcard_dir.as_deref().unwrap_or(file)) {
        Ok(_) => Ok(()),
        Err(cause) => Err(UsageError::before_parsing(unreadable(option, entry, cause))),
    }
}

fn existing_path(file: &str) -> io::Result<PathBuf> {
    let path = file.strip_prefix("file://").or(file.strip_prefix("file:")).unwrap_or(file);
    fs::metadata(path)?;
    path::absolute(path)
}

fn unreadable(option: &str, file: &str, cause: io::Error) -> String {
    format!("cannot read '{}' of -{option}: {cause}", without_login(file))
}
