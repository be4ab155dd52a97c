//! What needs the cluster's Java classes: the user's listings and filters, foreign schemes, and Hadoop's own reader.

mod classes;
mod custom_filter;
mod custom_listing;
mod fallback;
mod sequence_files;

use integration_tests::Sandbox;

/// One `path content` line for each entry below `root`.
fn entries(sandbox: &Sandbox, root: &str) -> Vec<String> {
    sandbox.tree(root).into_iter().map(|(path, content)| format!("{path} {content}")).collect()
}
