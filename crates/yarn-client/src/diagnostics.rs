const MAX_CHARACTERS: usize = 700;
const LABEL_KEY: &str = "mapreduce.job.node-label-expression";

/// YARN's diagnostics as one line, without stack frames and time stamps.
pub fn summary(diagnostics: &str) -> String {
    let lines = diagnostics.lines().map(str::trim).filter(|line| !line.starts_with("at ") && !line.starts_with("... "));
    let unstamped =
        lines.map(|line| line.strip_prefix('[').and_then(|rest| rest.split_once(']')).map_or(line, |cut| cut.1));
    let words: Vec<&str> = unstamped.flat_map(str::split_whitespace).collect();
    let text: String = words.join(" ").chars().take(MAX_CHARACTERS).collect();
    match incompatibility(diagnostics) {
        Some(cause) => format!("{cause}, or keep the job on nodes that fit with {LABEL_KEY}. YARN says: {text}"),
        None => text,
    }
}

/// Why a node cannot start our executable, if that is what its shell or its loader has said.
fn incompatibility(diagnostics: &str) -> Option<&'static str> {
    if diagnostics.contains("cannot execute binary file") || diagnostics.contains("Exec format error") {
        return Some(
            "the node has another processor than rdistcp was built for; use a build with --both-architectures",
        );
    }
    let lacks_symbols = diagnostics.lines().any(|line| line.contains("version `GLIBC_") && line.contains("not found"));
    lacks_symbols.then_some("the node's glibc is older than this build of rdistcp needs; use a --portable one")
}

#[cfg(test)]
mod tests {
    #[test]
    fn keeps_the_words_and_drops_the_trace() {
        let diagnostics =
            "[Mon Jan 01 10:00:00 +0000 2024] Queue is  full\n\tat a.b.C(C.java:1)\n\t... 3 more\n\nagain";
        assert_eq!(super::summary(diagnostics), "Queue is full again");
    }

    #[test]
    fn an_old_glibc_is_named_even_behind_a_long_report() {
        let loader = "./rdistcp: /lib64/libc.so.6: version `GLIBC_2.34' not found (required by ./rdistcp)";
        let summary = super::summary(&format!("{}\n{loader}", "Exception from container-launch. ".repeat(50)));
        assert!(summary.starts_with("the node's glibc is older"), "{summary}");
    }
}
