//! The flags that exist, and the rules by which a token names one.

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Takes {
    Nothing,
    Value,
    TwoValues,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// Hadoop's generic options.
    Hadoop,
    DistCp,
    /// Ours: it sets this configuration key.
    Setting(&'static str),
    /// Ours: it names an unfinished job.
    Unfinished,
    /// Ours: it asks about other jobs.
    Query,
    /// Help and version.
    Information,
}

pub(super) struct Flag {
    pub name: &'static str,
    pub takes: Takes,
    pub kind: Kind,
}

const fn distcp(name: &'static str, takes: Takes) -> Flag {
    Flag { name, takes, kind: Kind::DistCp }
}

const fn generic(name: &'static str) -> Flag {
    Flag { name, takes: Takes::Value, kind: Kind::Hadoop }
}

const fn setting(name: &'static str, takes: Takes, key: &'static str) -> Flag {
    Flag { name, takes, kind: Kind::Setting(key) }
}

const fn information(name: &'static str) -> Flag {
    Flag { name, takes: Takes::Nothing, kind: Kind::Information }
}

pub(super) const FLAGS: &[Flag] = &[
    distcp("update", Takes::Nothing),
    distcp("overwrite", Takes::Nothing),
    distcp("append", Takes::Nothing),
    distcp("delete", Takes::Nothing),
    distcp("skipcrccheck", Takes::Nothing),
    distcp("p", Takes::Value),
    distcp("updateRoot", Takes::Nothing),
    distcp("i", Takes::Nothing),
    distcp("f", Takes::Value),
    distcp("filters", Takes::Value),
    distcp("m", Takes::Value),
    distcp("strategy", Takes::Value),
    distcp("bandwidth", Takes::Value),
    distcp("atomic", Takes::Nothing),
    distcp("tmp", Takes::Value),
    distcp("log", Takes::Value),
    distcp("v", Takes::Nothing),
    distcp("async", Takes::Nothing),
    distcp("diff", Takes::TwoValues),
    distcp("rdiff", Takes::TwoValues),
    distcp("numListstatusThreads", Takes::Value),
    distcp("useiterator", Takes::Nothing),
    distcp("blocksperchunk", Takes::Value),
    distcp("copybuffersize", Takes::Value),
    distcp("direct", Takes::Nothing),
    distcp("xtrack", Takes::Value),
    distcp("filelimit", Takes::Value),
    distcp("sizelimit", Takes::Value),
    setting("local", Takes::Nothing, "rdistcp.local"),
    setting("max-bandwidth", Takes::Value, "rdistcp.max.bandwidth"),
    setting("dry-run", Takes::Nothing, "rdistcp.dry.run"),
    setting("check", Takes::Nothing, "rdistcp.check"),
    setting("verify", Takes::Value, "rdistcp.verify"),
    setting("max-delete", Takes::Value, "rdistcp.max.delete"),
    setting("backup-dir", Takes::Value, "rdistcp.backup.dir"),
    setting("trash", Takes::Nothing, "rdistcp.trash"),
    setting("allow-empty", Takes::Nothing, "rdistcp.allow.empty"),
    setting("report", Takes::Value, "rdistcp.report"),
    setting("retry-from", Takes::Value, "rdistcp.retry.from"),
    setting("newer-than", Takes::Value, "rdistcp.newer.than"),
    setting("older-than", Takes::Value, "rdistcp.older.than"),
    setting("min-size", Takes::Value, "rdistcp.min.size"),
    setting("max-size", Takes::Value, "rdistcp.max.size"),
    setting("include", Takes::Value, "rdistcp.include"),
    setting("exclude", Takes::Value, "rdistcp.exclude"),
    setting("preserve-policies", Takes::Nothing, "rdistcp.preserve.policies"),
    setting("keep-attributes", Takes::Nothing, "rdistcp.keep.attributes"),
    setting("live", Takes::Nothing, "rdistcp.live"),
    setting("state", Takes::Value, "rdistcp.state"),
    setting("mirror", Takes::Nothing, "rdistcp.mirror"),
    setting("tables", Takes::Nothing, "rdistcp.tables"),
    setting("table-metadata", Takes::Value, "rdistcp.table.metadata"),
    setting("table-prefix", Takes::Value, "rdistcp.table.prefix"),
    setting("json", Takes::Nothing, "rdistcp.json"),
    setting("verbose", Takes::Nothing, "rdistcp.verbose"),
    setting("quiet", Takes::Nothing, "rdistcp.quiet"),
    Flag { name: "jobs", takes: Takes::Nothing, kind: Kind::Query },
    Flag { name: "status", takes: Takes::Value, kind: Kind::Query },
    Flag { name: "catch-up", takes: Takes::Nothing, kind: Kind::Query },
    Flag { name: "resume", takes: Takes::Value, kind: Kind::Unfinished },
    Flag { name: "discard", takes: Takes::Value, kind: Kind::Unfinished },
    information("help"),
    information("h"),
    information("version"),
    generic("D"),
    generic("conf"),
    generic("fs"),
    generic("jt"),
    generic("files"),
    generic("libjars"),
    generic("archives"),
    generic("tokenCacheFile"),
];

impl Flag {
    pub fn is_ours(&self) -> bool {
        matches!(self.kind, Kind::Setting(_) | Kind::Unfinished | Kind::Query | Kind::Information)
    }

    /// The key of a repeatable flag holds all its values, one on each line.
    pub fn is_repeatable(&self) -> bool {
        matches!(self.name, "include" | "exclude" | "table-metadata" | "table-prefix")
    }

    /// The value to store in the configuration. That trims values, so a blank at either end of a glob becomes `[ ]`.
    pub fn setting_value(&self, value: &str) -> String {
        if !matches!(self.name, "include" | "exclude") {
            return value.trim().into();
        }
        let value = value.strip_prefix(' ').map_or(value.into(), |rest| format!("[ ]{rest}"));
        let rest = value.trim_end();
        match rest.strip_suffix('\\').filter(|_| value[rest.len()..].starts_with(' ')) {
            Some(rest) => format!("{rest}[ ]"),
            None => rest.into(),
        }
    }

    /// The name with its dashes, as in the help.
    pub fn spelling(&self) -> String {
        format!("{}{}", if self.is_ours() && self.name.len() > 1 { "--" } else { "-" }, self.name)
    }
}

/// A token that names a flag.
pub(super) struct Named<'a> {
    pub flag: &'static Flag,
    /// The first value, if it is part of the token.
    pub attached: Option<&'a str>,
    /// The value follows a one-letter flag directly, as in `-m10`. The token may be a misspelt longer flag.
    pub run_together: bool,
}

/// Tries a whole name after one or two dashes, then a name before `=`, then a one-letter name before its value.
pub(super) fn recognize(token: &str) -> Option<Named<'_>> {
    let after_dash = token.strip_prefix('-')?;
    let after_dashes = after_dash.strip_prefix('-');
    let word = after_dashes.unwrap_or(after_dash);
    let (name, attached) = word.split_once('=').map_or((word, None), |(name, value)| (name, Some(value)));
    let find = |name| FLAGS.iter().find(|flag| flag.name == name);
    let needs_two_dashes = |flag: &Flag| matches!(flag.kind, Kind::Setting(_) | Kind::Unfinished | Kind::Query);
    if let Some(flag) = find(name).filter(|flag| after_dashes.is_some() || !needs_two_dashes(flag)) {
        return Some(Named { flag, attached, run_together: false });
    }
    let (letter, value) = after_dash.split_at_checked(1)?;
    let flag = find(letter).filter(|flag| flag.takes != Takes::Nothing)?;
    Some(Named { flag, attached: Some(value), run_together: true })
}

/// Removes one enclosing pair of double quotes, which schedulers tend to leave on.
pub(super) fn unquote(value: &str) -> &str {
    let inner = value.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    inner.filter(|inner| !inner.contains('"')).unwrap_or(value)
}

/// Whether the token says that no more flags of the current group follow.
pub(super) fn is_terminator(token: &str) -> bool {
    token == "--" || token == "-"
}
