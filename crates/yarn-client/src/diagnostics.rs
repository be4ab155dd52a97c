const MAX_CHARACTERS: usize = 700;

/// YARN's diagnostics as one line, without stack frames and time stamps.
pub fn summary(diagnostics: &str) -> String {
    let lines = diagnostics.lines().map(str::trim).filter(|line| !line.starts_with("at ") && !line.starts_with("... "));
    let unstamped =
        lines.map(|line| line.strip_prefix('[').and_then(|rest| rest.split_once(']')).map_or(line, |cut| cut.1));
    let words: Vec<&str> = unstamped.flat_map(str::split_whitespace).collect();
    words.join(" ").chars().take(MAX_CHARACTERS).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn keeps_the_words_and_drops_the_trace() {
        let diagnostics =
            "[Mon Jan 01 10:00:00 +0000 2024] Queue is  full\n\tat a.b.C(C.java:1)\n\t... 3 more\n\nagain";
        assert_eq!(super::summary(diagnostics), "Queue is full again");
    }
}
