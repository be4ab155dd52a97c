//! The format of `cases.json`, which `conformance/README.md` describes.

use std::collections::BTreeMap;

use serde::Deserialize;

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    pub name: String,
    pub given: Vec<Vec<String>>,
    pub args: Vec<String>,
    pub user: Option<String>,
    #[serde(default)]
    pub show: Vec<String>,
    pub watch: Option<String>,
    pub log: Option<String>,
    #[serde(default)]
    pub says: Vec<String>,
    pub expect: Effects,
    pub apache: Option<Effects>,
    #[serde(rename = "why")]
    _why: Option<String>,
}

/// What a run did. Counters and log records are read only after a success.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Effects {
    pub exit: i32,
    /// `None` for an entry that was removed.
    pub changes: BTreeMap<String, Option<String>>,
    pub counters: Option<BTreeMap<String, u64>>,
    pub log: Option<Vec<String>>,
}

pub fn all() -> Vec<Case> {
    serde_json::from_str(include_str!("../../conformance/cases.json")).expect("cases.json is well-formed")
}
