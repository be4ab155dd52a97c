//! The files that users write: source lists and exclusion patterns.

use std::collections::HashSet;
use std::io::Read;

use hadoop_conf::Configuration;
use store::{Stores, Uri};

use crate::error::Context;
use crate::{JobError, Request, Sources, filter};

pub const MAX_LIST_BYTES: u64 = 64 << 20;
const MAX_FILTER_BYTES: u64 = 1 << 20;
const MAX_PATTERNS: usize = 10_000;
const REGEX_KEY_FILTER: &str = "org.apache.hadoop.tools.RegexpInConfigurationFilter";

/// The source paths or globs of a request. Arguments that repeat count once.
pub async fn read_source_list(sources: &Sources, stores: &dyn Stores, working_dir: &Uri) -> Result<Vec<Uri>, JobError> {
    let resolve = |text: &str| Uri::resolve(text, working_dir).map_err(JobError::invalid);
    match sources {
        Sources::Paths(paths) => {
            let mut uris = paths.iter().map(|path| resolve(path)).collect::<Result<Vec<_>, _>>()?;
            let mut seen = HashSet::new();
            uris.retain(|uri| seen.insert(uri.clone()));
            Ok(uris)
        }
        Sources::ListFile(path) => {
            let list = resolve(path)?;
            let content = store::read_all(&*stores.get(&list)?, &list.path, MAX_LIST_BYTES).await;
            let content = content.cannot("read the source list", &list)?;
            let uris = parse_lines(&content, &list.to_string(), |line| resolve(line).map_err(|error| error.message))?;
            if uris.is_empty() {
                return Err(JobError::invalid(format!("the source list {list} names no path")));
            }
            Ok(uris)
        }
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
    let check = |pattern: &str| filter::compile(pattern).map(|_| adapt(pattern));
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
            let uri = Uri::resolve(path, working_dir).map_err(JobError::invalid)?;
            let read = store::read_all(&*stores.get(&uri)?, &uri.path, MAX_FILTER_BYTES).await;
            content = read
                .cannot(&format!("read the --filters file {path} locally or as"), &uri)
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
    let lines = text.lines().enumerate().flat_map(|(index, line)| line.split('\r').map(move |line| (index + 1, line)));
    let lines = lines.map(|(number, line)| (number, line.trim_start_matches('\u{feff}').trim_ascii()));
    let parse = |(number, line): (usize, &str)| parse(line).map_err(|cause| bad_line(number, &cause));
    lines.filter(|(_, line)| !line.is_empty()).map(parse).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_as_people_save_it_reads_like_the_clean_one() {
        for saved in ["a\nb c", "\u{feff}a\r\nb c\r\n", "\n\na \n \n\tb c\n\n", "a\rb c\r"] {
            assert_eq!(parse_lines(saved.as_bytes(), "list", |line| Ok(line.to_owned())).unwrap(), ["a", "b c"]);
        }
    }

    #[test]
    fn a_bad_line_is_reported_by_its_number() {
        let error = |content: &[u8]| parse_lines(content, "f", |line| filter::compile(line).map(drop)).unwrap_err();
        assert!(error(b"a\r\n\r\n*.tmp\r\n").message.starts_with("f, line 3: `*.tmp` is not"));
        assert_eq!(error(b"a\nb\xe9\n").message, "f, line 2: the text is not UTF-8");
    }
}
