use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Error;
use crate::old_names::current_name;

/// Settings whose variables are expanded and whose keys have their present names.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Configuration {
    values: BTreeMap<String, String>,
}

impl Configuration {
    /// If a key appears twice, even under an old and a new name, the later value wins.
    pub fn from_pairs(pairs: impl IntoIterator<Item = (String, String)>) -> Self {
        let mut conf = Self::default();
        for (key, value) in pairs {
            conf.set(&key, &value);
        }
        conf
    }

    pub fn set(&mut self, key: &str, value: &str) {
        self.values.insert(current_name(key).to_owned(), value.to_owned());
    }

    /// The trimmed value. An empty one counts as unset.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.values.get(current_name(key)).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    /// Every setting in key order, with its value untrimmed.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.values.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }

    /// A number, or anything else that parses from text.
    pub fn parse<T: FromStr>(&self, key: &str) -> Result<Option<T>, Error> {
        self.convert(key, describe::<T>(), |value| value.parse().ok())
    }

    /// `true` or `false`, in any case.
    pub fn flag(&self, key: &str, default: bool) -> Result<bool, Error> {
        let flag = self.convert(key, "true or false", |value| value.to_ascii_lowercase().parse().ok())?;
        Ok(flag.unwrap_or(default))
    }

    /// A byte count, as [`parse_size`] reads it.
    pub fn size(&self, key: &str) -> Result<Option<u64>, Error> {
        self.convert(key, "a size such as 4096, 64k or 128m", parse_size)
    }

    /// The trimmed, non-empty items between commas or line ends.
    pub fn list(&self, key: &str) -> Vec<&str> {
        let items = self.get(key).unwrap_or_default().split([',', '\n']);
        items.map(str::trim).filter(|item| !item.is_empty()).collect()
    }

    fn convert<T>(&self, key: &str, expected: &str, parse: impl Fn(&str) -> Option<T>) -> Result<Option<T>, Error> {
        self.get(key).map(|value| parse(value).ok_or_else(|| Error::bad_value(key, value, expected))).transpose()
    }
}

/// Shows keys only, since values may be secrets.
impl fmt::Debug for Configuration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.values.keys()).finish()
    }
}

/// What a value of this type must look like, for an error.
fn describe<T>() -> &'static str {
    match std::any::type_name::<T>() {
        "u8" => "a whole number from 0 to 255",
        "u16" => "a whole number from 0 to 65535",
        "u32" => "a whole number from 0 to 4294967295",
        "u64" | "usize" => "a whole number, 0 or more",
        "i16" | "i32" | "i64" => "a whole number",
        "f32" | "f64" => "a number",
        name if name.contains("NonZero<u16>") => "a whole number from 1 to 65535",
        name if name.contains("NonZero") => "a whole number, 1 or more",
        _ => "a valid value for this key",
    }
}

/// A byte count, with an optional binary suffix from `k` to `e` in any case.
pub fn parse_size(text: &str) -> Option<u64> {
    match "kmgtpe".find(text.chars().next_back()?.to_ascii_lowercase()) {
        Some(index) => text[..text.len() - 1].parse::<u64>().ok()?.checked_mul(1024 << (10 * index)),
        None => text.parse().ok(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn conf(pairs: &[(&str, &str)]) -> Configuration {
        Configuration::from_pairs(pairs.iter().map(|&(key, value)| (key.to_owned(), value.to_owned())))
    }

    #[test]
    fn the_later_of_an_old_and_a_new_name_wins() {
        let conf = conf(&[("mapreduce.job.queuename", "site"), ("mapred.job.queue.name", "mine")]);
        assert_eq!(conf.iter().collect::<Vec<_>>(), [("mapreduce.job.queuename", "mine")]);
    }

    #[test]
    fn values_are_trimmed_and_blank_ones_unset() {
        let conf = conf(&[("a", " x\n"), ("b", " "), ("c", "x, y,,\n z\nw")]);
        assert_eq!((conf.get("a"), conf.get("b"), conf.get("z")), (Some("x"), None, None));
        assert_eq!(conf.list("c"), ["x", "y", "z", "w"]);
        assert!(conf.list("b").is_empty());
    }

    #[test]
    fn sizes_take_binary_suffixes() {
        for (text, bytes) in [("512", 512), ("64k", 65_536), ("128M", 134_217_728), ("1e", 1 << 60)] {
            assert_eq!(conf(&[("s", text)]).size("s").unwrap(), Some(bytes));
        }
        for text in ["m", "-1", "1.5g", "12mb", "16e", "1é"] {
            assert!(conf(&[("s", text)]).size("s").is_err(), "{text}");
        }
    }

    #[test]
    fn a_bad_value_is_named_with_its_key() {
        let conf = conf(&[("n", "three"), ("yes", "TRUE")]);
        assert_eq!(conf.parse::<i32>("n").unwrap_err().to_string(), r#"n is "three", but must be a whole number"#);
        assert_eq!(conf.flag("n", true).unwrap_err().to_string(), r#"n is "three", but must be true or false"#);
        assert!(conf.flag("yes", false).unwrap() && conf.flag("unset", true).unwrap());
    }

    #[test]
    fn debug_output_hides_values() {
        assert_eq!(format!("{:?}", conf(&[("fs.s3a.secret.key", "hunter2")])), r#"{"fs.s3a.secret.key"}"#);
    }
}
