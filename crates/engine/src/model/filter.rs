//! Exclusion patterns, in Java's regular expression syntax.

use std::collections::BTreeSet;

use fancy_regex::Regex;
use store::Uri;

use super::JobError;

const OPTIONAL_SCHEME: &str = "(?:[a-z0-9]+:(?://[^/]*)?)?(?:";
const MAX_PATTERN_BYTES: usize = 64 << 10;

#[derive(Clone, Default)]
pub struct Filter(Vec<Regex>);

impl Filter {
    pub fn new(patterns: &[String]) -> Result<Self, JobError> {
        patterns.iter().map(|pattern| compile(pattern).map_err(JobError::failed)).collect::<Result<_, _>>().map(Filter)
    }

    pub fn excludes(&self, uri: &Uri) -> Result<bool, JobError> {
        Ok(!self.0.is_empty() && self.matches(&uri.to_string())?)
    }

    pub fn matches(&self, text: &str) -> Result<bool, JobError> {
        for pattern in &self.0 {
            if pattern.is_match(text).map_err(|error| JobError::failed(format!("cannot filter {text}: {error}")))? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Compiles a Java pattern so that it matches only whole texts.
pub fn compile(java: &str) -> Result<Regex, String> {
    if java.len() > MAX_PATTERN_BYTES {
        return Err(format!("the pattern is over the limit of {} KiB", MAX_PATTERN_BYTES >> 10));
    }
    let pattern = translate(java);
    // Parsed bare first, since the wrapping could balance a stray parenthesis.
    let compiled = fancy_regex::Expr::parse_tree(&pattern).and_then(|_| Regex::new(&format!(r"\A(?:{pattern})\z")));
    compiled.map_err(|error| format!("`{java}` is not a regular expression: {}", error.to_string().replace('\n', " ")))
}

/// Jindo's patterns are written for paths, with or without a scheme and a host.
pub fn with_optional_scheme(java: &str) -> String {
    format!("{OPTIONAL_SCHEME}{java})")
}

pub fn without_optional_scheme(pattern: &str) -> &str {
    pattern.strip_prefix(OPTIONAL_SCHEME).and_then(|rest| rest.strip_suffix(')')).unwrap_or(pattern)
}

/// Explains why a pattern can match no path that begins with one of `starts`. It finds only obvious mistakes.
pub fn flaw(java: &str, starts: &BTreeSet<String>) -> Option<String> {
    if java.starts_with(['"', '\'', '“', '‘', '`']) {
        return Some("quotes are part of a pattern".into());
    }
    if java.starts_with('#') || java.contains(" #") && !java.contains("(?x") {
        return Some("a filter file has no comments".into());
    }
    let plain = java.trim_start_matches('^');
    let end = plain.find(|c| r"\.[](){}*+?|$".contains(c)).unwrap_or(plain.len());
    // A quantifier may take away the character before it.
    let end =
        if plain[end..].starts_with(['*', '?', '{']) { plain.floor_char_boundary(end.saturating_sub(1)) } else { end };
    let fits =
        |start: &String| start.starts_with(&plain[..end]) && end < plain.len() || plain[..end].starts_with(start);
    match java.contains('|') {
        true => None,
        false if !starts.iter().any(fits) => {
            Some(format!("this job's start with {}", Vec::from_iter(starts.iter().cloned()).join(" or ")))
        }
        false => java.ends_with('/').then(|| "no path ends in a slash".into()),
    }
}

/// Rewrites the escapes that mean something else in Java than in `fancy_regex`.
fn translate(java: &str) -> String {
    let (mut out, mut rest) = (String::new(), java);
    while let Some((before, escaped)) = rest.split_once('\\') {
        out.push_str(before);
        let Some(first) = escaped.chars().next() else { return out + "\\" };
        rest = &escaped[first.len_utf8()..];
        if let Some((class, after)) = ascii_class(first, rest) {
            out.push_str(&format!("[{}{class}]", if first.is_ascii_uppercase() { "^" } else { "" }));
            rest = after;
        } else if first == 'Q' {
            let (quoted, after) = rest.split_once(r"\E").unwrap_or((rest, ""));
            out.extend(quoted.chars().map(literal));
            rest = after;
        } else if first == '0' {
            let digits = rest.bytes().take(3).take_while(|digit| (b'0'..=b'7').contains(digit)).count();
            out.push_str(
                &u32::from_str_radix(&rest[..digits], 8).map_or(r"\0".into(), |code| format!(r"\x{{{code:x}}}")),
            );
            rest = &rest[digits..];
        } else if first.is_ascii_alphanumeric() {
            out.extend(['\\', first]);
        } else {
            out.push_str(&literal(first));
        }
    }
    out + rest
}

pub(crate) fn literal(character: char) -> String {
    format!(r"\x{{{:x}}}", u32::from(character))
}

/// For an escape such as `\d` that Java limits to ASCII: the equal POSIX class, and the text after the escape.
fn ascii_class(letter: char, rest: &str) -> Option<(String, &str)> {
    const POSIX: [&str; 13] = [
        "Lower", "Upper", "ASCII", "Alpha", "Digit", "Alnum", "Punct", "Graph", "Print", "Blank", "Cntrl", "XDigit",
        "Space",
    ];
    let (name, rest) = match letter.to_ascii_lowercase() {
        'd' => ("digit", rest),
        'w' => ("word", rest),
        's' => ("space", rest),
        'h' => ("blank", rest),
        'p' => rest.strip_prefix('{')?.split_once('}').filter(|(name, _)| POSIX.contains(name))?,
        _ => return None,
    };
    Some((format!("[:{}:]", name.to_ascii_lowercase()), rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_javas_syntax_and_matches_whole_texts() {
        for (pattern, matching, other) in [
            (r".*\.tmp", "hdfs://nn/a.tmp", "hdfs://nn/a.tmp/b"),
            (r"a|b", "b", "ab"),
            (r".*\Q[1].x\E", "f[1].x", "f1.x"),
            (r"(?!.*keep).*\_log\<", "a_log<", "keep_log<"),
            (r"\d++\p{Alpha}\P{Digit}", "12ab", "١٢ab"),
            (r"[\w&&[^b]]+\W", "ac-", "ab-"),
            (r"(?i)(?<x>a)\k<x>\0101", "aaA", "abA"),
        ] {
            let regex = compile(pattern).unwrap();
            assert!(regex.is_match(matching).unwrap() && !regex.is_match(other).unwrap(), "{pattern}");
        }
    }

    #[test]
    fn knows_lines_that_can_match_nothing() {
        let has_flaw = |line: &str| flaw(line, &["hdfs://nn:8020/".to_owned()].into()).is_some();
        assert!(
            ["/data/keep", "keep", "\".*/keep\"", ".*/keep # mine", ".*/keep/", "file:/a.*"].into_iter().all(has_flaw)
        );
        assert!(
            ![".*/keep", "hdfs://nn:8020/a", "hdfs://.*", "^hdfs.*", "w?hdfs:.*", "x|.*", "(?i)HDFS.*"]
                .into_iter()
                .any(has_flaw)
        );
    }

    #[test]
    fn refuses_what_java_refuses() {
        for pattern in ["*.tmp", "a)(b", "[a", "a\\"] {
            assert!(compile(pattern).unwrap_err().contains("not a regular expression"), "{pattern}");
        }
    }
}
