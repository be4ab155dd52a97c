//! The files that users write: source lists and exclusion patterns.

use std::collections::{BTreeSet, HashSet};
use std::io::Read;

use hadoop_conf::Configuration;
use store::{Stores, Uri};

use crate::listing::Roots;
use crate::model::{JobError, JobSpec, Request, Sources, filter};

pub const MAX_LIST_BYTES: u64 = 64 << 20;
const MAX_FILTER_BYTES: u64 = 1 << 20;
const MAX_WARNINGS: usize = 20;
const MAX_PATTERNS: usize = 10_000;
const REGEX_KEY_FILTER: &str = "org.apache.hadoop.tools.RegexpInConfigurationFilter";

/// The source paths or globs of a request. Those of a file stay text until they are needed, since they may be many.
#[derive(Default)]
pub struct SourceList {
    arguments: Vec<Uri>,
    /// A file's content, and where its relative paths start.
    file: Option<(String, Uri)>,
}

impl SourceList {
    /// Arguments that repeat count once.
    pub async fn read(
        sources: &Sources,
        stores: &dyn Stores,
        working_dir: &Uri,
        may_be_empty: bool,
    ) -> Result<Self, JobError> {
        let resolve = |text: &str| Uri::resolve(text, working_dir).map_err(JobError::invalid);
        match sources {
            Sources::Paths(paths) => {
                let mut arguments = paths.iter().map(|path| resolve(path)).collect::<Result<Vec<_>, _>>()?;
                let mut seen = HashSet::new();
                arguments.retain(|uri| seen.insert(uri.clone()));
                Ok(SourceList { arguments, file: None })
            }
            Sources::ListFile(path) => {
                let list = stores.locate(&resolve(path)?)?;
                let content = store::read_all(&*list.store, list.path(), MAX_LIST_BYTES).await;
                let content = list.cannot("read the source list", content)?;
                let check = |line: &str| {
                    store::refuse_signed_url(line).map_err(|error| error.message)?;
                    resolve(line).map(drop).map_err(|error| error.message)
                };
                if parse_lines(&content, &list.to_string(), check)?.is_empty() && !may_be_empty {
                    return Err(JobError::invalid(format!("the source list {list} names no path")));
                }
                let text = String::from_utf8(content).map_err(JobError::failed)?;
                // The text is saved in the job's directory, which holds no secret.
                let text = text.split_inclusive(['\r', '\n']).map(store::without_login).collect();
                Ok(SourceList { arguments: Vec::new(), file: Some((text, working_dir.clone())) })
            }
        }
    }

    /// That of the file, if the sources come from one.
    pub fn text(&self) -> Option<&str> {
        self.file.as_ref().map(|(text, _)| text.as_str())
    }

    pub fn uris(&self) -> impl Iterator<Item = Uri> + Send {
        let listed =
            self.file.iter().flat_map(|(text, base)| lines(text).filter_map(|(_, line)| Uri::resolve(line, base).ok()));
        self.arguments.iter().cloned().chain(listed)
    }
}

/// A filter class replaces the file, as in Apache DistCp. One of the user's own has shaped the listing instead.
pub async fn read_exclusions(
    request: &Request,
    conf: &Configuration,
    stores: &dyn Stores,
    working_dir: &Uri,
) -> Result<Vec<String>, JobError> {
    let (flag, is_jindo) = (request.filters_file.as_deref(), request.src_dest.is_some());
    let adapt = if is_jindo { filter::with_optional_scheme } else { str::to_owned };
    let check = |pattern: &str| match pattern.chars().find(|character| character.is_control()) {
        Some(control) => Err(format!("it holds the control character {}", control.escape_unicode())),
        None => check_pattern(pattern).map(|()| adapt(pattern)),
    };
    let path = match (conf.get("distcp.filters.class"), flag.or(conf.get("distcp.filters.file"))) {
        (Some(REGEX_KEY_FILTER), _) => {
            const KEY: &str = "distcp.exclude-file-regex";
            let pattern = conf.get(KEY).map(check).transpose();
            return Ok(pattern.map_err(|error| JobError::failed(format!("{KEY}: {error}")))?.into_iter().collect());
        }
        (None | Some("org.apache.hadoop.tools.RegexCopyFilter"), Some(path)) => path,
        _ => return Ok(Vec::new()),
    };
    let mut content = Vec::new();
    match std::fs::File::open(path).and_then(|file| file.take(MAX_FILTER_BYTES + 1).read_to_end(&mut content)) {
        Ok(_) => {}
        Err(error) if is_jindo && error.kind() == std::io::ErrorKind::NotFound => {
            let file = stores.locate(&Uri::resolve(path, working_dir).map_err(JobError::invalid)?)?;
            let read = store::read_all(&*file.store, file.path(), MAX_FILTER_BYTES).await;
            content = file
                .cannot(&format!("read the --filters file {path} locally or as"), read)
                .map_err(JobError::invalid)?;
        }
        Err(error) => {
            return Err(JobError::invalid(format!(
                "cannot read the -filters file {path}, a local file of patterns: {error}"
            )));
        }
    }
    if content.len() as u64 > MAX_FILTER_BYTES || content.iter().filter(|&&byte| byte == b'\n').count() > MAX_PATTERNS {
        return Err(JobError::failed(format!("{path} is over the limit of 1 MiB or {MAX_PATTERNS} lines")));
    }
    parse_lines(&content, path, check)
}

/// Says why a line is no regular expression, without showing a secret that it holds.
pub fn check_pattern(pattern: &str) -> Result<(), String> {
    filter::compile(pattern).map(drop).map_err(|cause| cause.replace(pattern, &without_secrets(pattern)))
}

/// A pattern for a message. It may be a pasted URI, with a login or a signature.
fn without_secrets(pattern: &str) -> String {
    let Some((scheme, rest)) = pattern.split_once("://") else { return pattern.to_owned() };
    let (login, rest) = store::split_login(rest);
    let login = if login.is_some() { "...@" } else { "" };
    // The pattern's own scheme may be a wildcard.
    match rest.split_once('?').filter(|_| store::refuse_signed_url(&format!("any://{rest}")).is_err()) {
        Some((path, _)) => format!("{scheme}://{login}{path}?..."),
        None => format!("{scheme}://{login}{rest}"),
    }
}

/// Parses each line that is not blank, without the blanks around it.
pub fn parse_lines<T>(
    content: &[u8],
    file: &str,
    parse: impl Fn(&str) -> Result<T, String>,
) -> Result<Vec<T>, JobError> {
    let bad_line = |number: usize, cause: &str| JobError::failed(format!("{file}, line {number}: {cause}"));
    let text = std::str::from_utf8(content).map_err(|error| {
        bad_line(content[..error.valid_up_to()].split(|&byte| byte == b'\n').count(), "the text is not UTF-8")
    })?;
    let parse = |(number, line): (usize, &str)| match line.contains('\0') {
        true => Err(bad_line(number, "it holds the control character NUL; is the file UTF-16?")),
        false => parse(line).map_err(|cause| bad_line(number, &cause)),
    };
    lines(text).map(parse).collect()
}

/// Those that are not blank, with their numbers. Editors and web pages add blanks that nobody sees.
fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let is_blank = |c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}'..='\u{200f}' | '\u{2060}');
    let lines = text.lines().enumerate().flat_map(|(index, line)| line.split('\r').map(move |line| (index + 1, line)));
    lines.map(move |(number, line)| (number, line.trim_matches(is_blank))).filter(|(_, line)| !line.is_empty())
}

/// A warning for each pattern that can match no URI of the job, and so neither excludes nor protects anything.
pub fn useless_patterns(spec: &JobSpec, roots: Roots, is_jindo: bool) -> Result<Vec<String>, JobError> {
    let mut starts = BTreeSet::from([spec.target.with_path("/").to_string()]);
    for root in roots.take_while(|_| !spec.exclusions.is_empty()) {
        starts.insert(root?.source.with_path("/").to_string());
    }
    // These are matched against paths too.
    starts.extend((is_jindo || spec.snapshots.is_some()).then(|| "/".into()));
    let warning = |pattern: &String| {
        let line = if is_jindo { filter::without_optional_scheme(pattern) } else { pattern };
        let (flaw, line) = (filter::flaw(line, &starts)?, without_secrets(line));
        Some(format!(
            "The filter `{line}` cannot match any path, since {flaw}. A pattern must match a whole URI, as `.*/_temporary(/.*)?` does"
        ))
    };
    Ok(spec.exclusions.iter().filter_map(warning).take(MAX_WARNINGS).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_as_people_save_it_reads_like_the_clean_one() {
        for saved in
            ["a\nb c", "\u{feff}a\r\nb c\r\n", "\n\na \n \n\tb c\n\n", "a\rb c\r", "a\u{a0}\n\u{3000}b c\u{200b}"]
        {
            assert_eq!(parse_lines(saved.as_bytes(), "list", |line| Ok(line.to_owned())).unwrap(), ["a", "b c"]);
        }
    }

    #[tokio::test]
    async fn a_source_list_passes_on_no_secret() {
        let read = async |content: &str| {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, content).unwrap();
            let sources = Sources::ListFile(file.path().display().to_string());
            SourceList::read(&sources, &store::LocalFiles, &Uri::local("/"), false).await
        };
        assert_eq!(read("/a\ns3a://key:hush@b/c\n").await.unwrap().text(), Some("/a\ns3a://b/c\n"));
        let message = read("/a\nabfs://c@a/d?sig=hush").await.err().unwrap().message;
        assert!(message.contains("line 2") && message.contains("SAS") && !message.contains("hush"), "{message}");
    }

    #[test]
    fn a_pattern_is_shown_without_its_secrets() {
        for (pattern, shown) in [
            ("s3a://AK:hush@first/x", "s3a://...@first/x"),
            ("abfs://c@a/d?sv=1&sig=hush", "abfs://c@a/d?..."),
            (r".*://c@a/d\?sig=hush", r".*://c@a/d\?..."),
            ("hdfs://nn:8020/a@b(/.*)?", "hdfs://nn:8020/a@b(/.*)?"),
        ] {
            assert_eq!(without_secrets(pattern), shown);
        }
        assert!(check_pattern("s3a://AK:hush@b/(").unwrap_err().starts_with("`s3a://...@b/(` is not"));
    }

    #[test]
    fn a_bad_line_is_reported_by_its_number() {
        let error = |content: &[u8]| parse_lines(content, "f", |line| filter::compile(line).map(drop)).unwrap_err();
        assert!(error(b"a\r\n\r\n*.tmp\r\n").message.starts_with("f, line 3: `*.tmp` is not"));
        assert_eq!(error(b"a\nb\xe9\n").message, "f, line 2: the text is not UTF-8");
    }
}
