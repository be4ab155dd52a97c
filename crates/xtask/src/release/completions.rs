//! Shell completions: every flag that the help names, and otherwise local paths.

use std::collections::BTreeSet;

pub fn bash(help: &str) -> String {
    format!(
        r#"_rdistcp() {{
  local word=${{COMP_WORDS[COMP_CWORD]}}
  COMPREPLY=()
  if [[ $word == -* ]]; then
    mapfile -t COMPREPLY < <(compgen -W '{}' -- "$word")
  fi
}}
complete -o default -F _rdistcp rdistcp
"#,
        flags(help)
    )
}

pub fn zsh(help: &str) -> String {
    format!("#compdef rdistcp\nif [[ $PREFIX == -* ]]; then\n  compadd -- {}\nelse\n  _files\nfi\n", flags(help))
}

/// The help's flags, separated by blanks. The examples are left out, since some of their values start with a dash.
fn flags(help: &str) -> String {
    let reference = help.split("\nExamples\n").next().unwrap_or(help);
    let words = reference.split(|character: char| !character.is_ascii_alphanumeric() && character != '-');
    let flags = words.filter(|word| word.starts_with('-') && word.contains(char::is_alphabetic));
    Vec::from_iter(flags.collect::<BTreeSet<_>>()).join(" ")
}
