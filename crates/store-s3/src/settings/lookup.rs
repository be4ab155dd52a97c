//! Finds a setting under the many names that S3A, EMRFS, hadoop-aliyun and Jindo have for it.

use std::time::Duration;

use hadoop_conf::Configuration;
use store::{Error, Result};
use store_objects::settings::{ENVIRONMENT_PREFIX, value_of};

use crate::location::{Cloud, Location};

/// One setting's names, each without its product's prefix.
pub struct Names {
    pub own: &'static [&'static str],
    pub s3a: &'static [&'static str],
    /// EMRFS's, S3N's and Jindo's, after `fs.s3.` or `fs.s3n.`.
    pub emr: &'static [&'static str],
    pub oss: &'static [&'static str],
}

pub const NONE: Names = Names { own: &[], s3a: &[], emr: &[], oss: &[] };

#[derive(Clone, Copy)]
enum Product {
    Own,
    S3a,
    Emr,
    Oss,
}

/// The configuration as one bucket sees it.
pub struct Lookup<'a> {
    pub conf: &'a Configuration,
    /// Prefixes of keys, the strongest first.
    layers: Vec<(String, Product)>,
}

pub struct Found<'a> {
    conf: &'a Configuration,
    pub key: String,
    pub value: &'a str,
    /// The index of the layer that has the key. A lower rank wins.
    pub rank: usize,
    pub is_own: bool,
}

impl<'a> Lookup<'a> {
    pub fn new(conf: &'a Configuration, location: &Location) -> Self {
        let (own, bucket) = (location.cloud.own_prefix(), location.bucket);
        let mut layers = vec![(format!("{own}bucket.{bucket}."), Product::Own), (own.into(), Product::Own)];
        match location.cloud {
            Cloud::S3 => {
                let older = if location.scheme == "s3n" { ["fs.s3n.", "fs.s3."] } else { ["fs.s3.", "fs.s3n."] };
                layers.push((format!("fs.s3a.bucket.{bucket}."), Product::S3a));
                layers.push((format!("fs.s3.bucket.{bucket}."), Product::Emr));
                layers.push(("fs.s3a.".into(), Product::S3a));
                layers.extend(older.map(|prefix| (prefix.into(), Product::Emr)));
            }
            Cloud::Oss => {
                let of_bucket = ["fs.oss.", "fs.jfs.cache.oss."].map(|prefix| format!("{prefix}bucket.{bucket}."));
                let general = ["fs.oss.", "fs.jfs.cache.oss-", "fs.jfs.cache.oss."].map(String::from);
                layers.extend(of_bucket.into_iter().chain(general).map(|prefix| (prefix, Product::Oss)));
            }
        }
        Lookup { conf, layers }
    }

    pub fn value_of(&self, key: &str) -> Option<&'a str> {
        value_of(self.conf, key)
    }

    pub fn find(&self, names: &Names) -> Option<Found<'a>> {
        self.layers.iter().enumerate().find_map(|(rank, (prefix, product))| {
            let names = match product {
                Product::Own => names.own,
                Product::S3a => names.s3a,
                Product::Emr => names.emr,
                Product::Oss => names.oss,
            };
            names.iter().find_map(|name| {
                let key = format!("{prefix}{name}");
                let value = self.value_of(&key)?;
                Some(Found { conf: self.conf, key, value, rank, is_own: matches!(product, Product::Own) })
            })
        })
    }

    pub fn text(&self, names: &Names) -> Option<&'a str> {
        self.find(names).map(|found| found.value)
    }

    pub fn flag(&self, names: &Names, default: bool) -> Result<bool> {
        self.find(names).map_or(Ok(default), |found| found.flag())
    }

    /// The first of these variables that the client's environment had.
    pub fn variable(&self, names: &[&str]) -> Option<&'a str> {
        names.iter().find_map(|name| self.conf.get(&format!("{ENVIRONMENT_PREFIX}{name}")))
    }
}

impl Found<'_> {
    /// Shows the value, so it is not for secrets.
    pub fn must_be(&self, expected: &str) -> Error {
        hadoop_conf::Error::bad_value(&self.key, self.value, expected).into()
    }

    pub fn flag(&self) -> Result<bool> {
        self.value.to_ascii_lowercase().parse().map_err(|_| self.must_be("true or false"))
    }

    pub fn size(&self) -> Result<u64> {
        self.conf.size(&self.key)?.ok_or_else(|| self.must_be("a size such as 64m"))
    }

    /// `bare_unit` is the unit of a number without a suffix.
    pub fn duration(&self, bare_unit: Duration) -> Result<Duration> {
        let (number, suffix) = self.value.split_at(self.value.find(char::is_alphabetic).unwrap_or(self.value.len()));
        let unit = match suffix.to_ascii_lowercase().as_str() {
            "" => Some(bare_unit),
            "ms" => Some(Duration::from_millis(1)),
            "s" => Some(Duration::from_secs(1)),
            "m" => Some(Duration::from_mins(1)),
            "h" => Some(Duration::from_hours(1)),
            _ => None,
        };
        let duration = unit.zip(number.trim().parse::<u32>().ok()).map(|(unit, count)| unit * count);
        duration.ok_or_else(|| self.must_be("a duration such as 500ms, 30s or 1h"))
    }
}
