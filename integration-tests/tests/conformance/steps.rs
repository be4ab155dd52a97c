//! The steps of a case's `given`.

use integration_tests::Sandbox;
use integration_tests::content::pattern;

pub fn apply(sandbox: &Sandbox, step: &[String]) {
    let words: Vec<_> = step.iter().map(String::as_str).collect();
    match words[..] {
        ["file", path, text] => sandbox.write(path, content(sandbox, text)),
        ["file", path, text, ref settings @ ..] => sandbox.write_with(path, content(sandbox, text), settings),
        ["dir", path, ref settings @ ..] => {
            sandbox.mkdir(path);
            sandbox.set(path, settings);
        }
        ["set", path, ref settings @ ..] => sandbox.set(path, settings),
        ["append", path, text] => sandbox.append(path, content(sandbox, text)),
        ["mv", from, to] => sandbox.rename(from, to),
        ["rm", path] => sandbox.remove(path),
        ["snapshot", path, name] => sandbox.snapshot(path, name),
        ["acl", path, entries] => sandbox.add_acl(path, entries),
        ["xattr", path, name, value] => sandbox.add_xattr(path, name, value),
        ["ec", path, policy] => sandbox.set_ec_policy(path, policy),
        _ => panic!("unknown step {words:?}"),
    }
}

fn content(sandbox: &Sandbox, text: &str) -> Vec<u8> {
    let as_pattern = || {
        let (length, seed) = text.strip_prefix('@')?.split_once('+')?;
        Some(pattern(length.parse().ok()?, seed.parse().ok()?))
    };
    as_pattern().unwrap_or_else(|| sandbox.expand(text).into_bytes())
}
