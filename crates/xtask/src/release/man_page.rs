//! The help as a man page.

use super::VERSION;

const SEE_ALSO: &str = "\
.SH ENVIRONMENT
.TP
.B HADOOP_CONF_DIR
The directory with Hadoop's site files. Without it, that of
.B HADOOP_HOME
is used; without either, the copy runs in this process.
.TP
.B HADOOP_USER_NAME
The user to act as, on clusters without Kerberos.
.SH SEE ALSO
The manual in docs/, and the keys in conf/rdistcp\\-default.xml, both in the release archive.
";

/// The help starts with a paragraph of usage and one of description. In the rest, headings are not indented.
pub fn render(help: &str) -> String {
    let mut paragraphs = help.splitn(3, "\n\n");
    let [usage, description, reference] = [(); 3].map(|()| paragraphs.next().unwrap_or_default());
    let usage = usage.trim_start_matches("usage: ").replacen("distcp", "rdistcp", 1);
    let mut page = format!(
        ".TH RDISTCP 1 \"\" \"rdistcp {VERSION}\"\n.ad l\n.nh\n\
         .SH NAME\nrdistcp \\- copy files between Hadoop file systems and object stores\n\
         .SH SYNOPSIS\n{}\n.SH DESCRIPTION\n{}\n",
        usage.lines().map(escape).collect::<Vec<_>>().join("\n.br\n"),
        description.lines().map(escape).collect::<Vec<_>>().join("\n"),
    );
    let mut is_prose = false;
    for line in reference.lines().filter(|line| !line.is_empty()) {
        let text = line.trim_start();
        page += &match line.len() - text.len() {
            0 => {
                is_prose = text.contains(": ");
                heading(text)
            }
            1..=2 if !is_prose => entry(text),
            1..=2 if text.starts_with(char::is_uppercase) => format!(".PP\n{}\n", escape(text)),
            _ => format!("{}\n", escape(text)),
        };
    }
    page + SEE_ALSO
}

/// What follows a colon, or stands in brackets, is the section's first text.
fn heading(line: &str) -> String {
    let with_remark = || line.find(" (").map(|start| line.split_at(start));
    match line.split_once(": ").or_else(with_remark) {
        Some((title, text)) => format!(".SH {}\n{}\n", escape(&title.to_uppercase()), escape(text)),
        None => format!(".SH {}\n", escape(&line.to_uppercase())),
    }
}

/// Two blanks separate the flags from their description.
fn entry(line: &str) -> String {
    match line.split_once("  ") {
        Some((flags, text)) => format!(".TP\n\\fB{}\\fR\n{}\n", escape(flags), escape(text)),
        None if line.starts_with('-') => format!(".TP\n\\fB{}\\fR\n", escape(line)),
        None => format!(".PP\n{}\n", escape(line)),
    }
}

/// Escapes for roff, so that commands can be pasted from the page and no line is taken for a roff request.
fn escape(line: &str) -> String {
    format!("\\&{}", line.trim().replace('\\', "\\e").replace('-', "\\-").replace('\'', "\\(aq"))
}
