//! Which events may be shown. The libraries log secrets, so only what is listed here gets through.

use tracing::Metadata;
use tracing::level_filters::LevelFilter;

/// What the names of our crates start with.
const OWN_CRATES: [&str; 10] =
    ["client", "engine", "hadoop", "hdfs_client", "job_status", "launcher", "rdistcp", "store", "tables", "yarn"];

/// The most that a library's modules may show. The first match counts. Check these when a library is upgraded.
const LIBRARIES: [(&str, LevelFilter); 7] = [
    // It quotes malformed lines of the credentials file.
    ("aws_runtime::env_config", LevelFilter::OFF),
    // These two put whole errors into their messages. See `shows_field`.
    ("aws_runtime::static_stability", LevelFilter::OFF),
    ("aws_smithy_runtime_api::client::interceptors", LevelFilter::OFF),
    // It complains after each broken connection that our HTTP client is not the SDK's.
    ("aws_smithy_runtime::client::http::connection_poisoning", LevelFilter::OFF),
    // Below this, it shows access keys.
    ("aws_config::profile", LevelFilter::WARN),
    ("aws_config", LevelFilter::DEBUG),
    // Below this come a dozen lines for each request, and at last its signed headers.
    ("aws_", LevelFilter::WARN),
];

pub fn admits(metadata: &Metadata<'_>, level: LevelFilter) -> bool {
    let target = metadata.target();
    let most = match (is_own(target), metadata.is_span()) {
        _ if level == LevelFilter::OFF => LevelFilter::OFF,
        (true, false) => level,
        // A warning needs the spans around it, which name the file.
        (true, true) => level.max(LevelFilter::INFO),
        (false, false) => {
            let library = LIBRARIES.iter().find(|(modules, _)| target.starts_with(modules));
            library.map_or(LevelFilter::OFF, |(_, most)| level.min(*most))
        }
        (false, true) => LevelFilter::OFF,
    };
    *metadata.level() <= most
}

/// The SDK's errors hold whole replies, and those of STS hold keys or repeat the session token. Our own error for
/// a failed request names the cause without them.
pub fn shows_field(target: &str, name: &str) -> bool {
    is_own(target) || name == "provider"
}

fn is_own(target: &str) -> bool {
    OWN_CRATES.iter().any(|start| target.starts_with(start))
}

#[cfg(test)]
mod tests {
    use std::fs;

    #[test]
    fn every_crate_that_logs_is_let_through() {
        for entry in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/..")).unwrap().map(Result::unwrap) {
            let name = entry.file_name().to_string_lossy().replace('-', "_");
            let manifest = fs::read_to_string(entry.path().join("Cargo.toml")).unwrap_or_default();
            assert!(super::is_own(&name) || !manifest.contains("\ntracing.workspace"), "{name}");
        }
    }
}
