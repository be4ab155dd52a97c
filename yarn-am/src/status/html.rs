//! A snapshot as one HTML document, with no script and nothing more to fetch.

use indicatif::{HumanBytes, HumanCount};

use super::chart;
use super::snapshot::{SlowFile, Snapshot, Worker};

const STYLE: &str = include_str!("style.css");
const WORKERS_SHOWN: usize = 24;

pub fn render(now: &Snapshot) -> String {
    let job = escape(&now.job);
    let (headline, bar) = match now.is_listing_complete {
        true => (format!("{}%", (now.fraction * 100.0).floor()), format!(r#"<progress value="{:.4}">"#, now.fraction)),
        false => ("Listing".into(), "<progress>".into()),
    };
    format!(
        r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="refresh" content="5">
<link rel="icon" href="data:,">
<title>{headline} · {job}</title>
<style>{STYLE}</style>
</head>
<body>
<header><h1>rdistcp <span>{job}</span></h1><nav><a href="status.json">JSON</a><a href="metrics">Metrics</a></nav></header>
<section>
<p class="headline"><strong>{headline}</strong> {} of {}</p>
{bar}</progress>
<dl>{}</dl>
</section>
<section><h2>Throughput</h2>{}</section>
<div class="pair">
<section><h2>Workers</h2>{}</section>
<section><h2>Slowest files</h2>{}</section>
</div>
{}{}
</body>
</html>
"#,
        // Work that was done twice counts twice.
        size(now.done.bytes.min(now.listed.bytes)),
        size(now.listed.bytes),
        figures(now),
        chart::render(&now.throughput),
        workers(&now.workers),
        slowest(&now.slowest),
        messages("Failures", "failures", &now.failures),
        messages("Warnings", "warnings", &now.warnings),
    )
}

fn figures(now: &Snapshot) -> String {
    let figure = |name: &str, value: String, note: String| {
        format!("<div><dt>{name}</dt><dd>{value}</dd><dd><small>{note}</small></dd></div>")
    };
    let (limit, advice) = describe_limit(now.limit);
    let files = format!("{} of {}", HumanCount(now.done.files.min(now.listed.files)), HumanCount(now.listed.files));
    let others = [("skipped", now.skipped), ("failed", now.failed), ("deleted", now.deleted)];
    let others = others.map(|(name, amount)| format!("{} {name}", HumanCount(amount.files)));
    [
        figure(
            "Speed",
            format!("{}/s", size(now.bytes_per_second as u64)),
            format!("{:.1} files/s", now.files_per_second),
        ),
        figure("Time left", now.seconds_left.map_or("–".into(), duration), format!("{} so far", duration(now.seconds))),
        figure("Files done", files, others.join(" · ")),
        figure("Limited by", limit.into(), advice.into()),
    ]
    .concat()
}

fn describe_limit(limit: Option<&str>) -> (&'static str, &'static str) {
    match limit {
        Some("source") => ("The source", "Workers wait for reads"),
        Some("target") => ("The target", "Workers wait for writes"),
        Some("metadata") => ("Metadata calls", "Workers wait for a NameNode or store"),
        Some("bandwidth") => ("Bandwidth ceiling", "--max-bandwidth sets it"),
        Some("containers") => ("Containers", "YARN has granted none yet"),
        Some("listing") => ("The listing", "Workers wait for more files"),
        _ => ("–", ""),
    }
}

fn workers(workers: &[Worker]) -> String {
    let rows = workers.iter().take(WORKERS_SHOWN).map(|Worker { id, done, tasks }| {
        let name = if *id == 0 { "master".into() } else { format!("container {id}") };
        vec![name, tasks.to_string(), HumanCount(done.files).to_string(), size(done.bytes)]
    });
    let shown = table(&["Worker", "Tasks", "Files", "Bytes"], rows.collect());
    match workers.len().saturating_sub(WORKERS_SHOWN) {
        0 => shown,
        more => format!(r#"{shown}<p class="none">The JSON has {more} more.</p>"#),
    }
}

fn slowest(files: &[SlowFile]) -> String {
    let rows = files.iter().map(|SlowFile { source, bytes, sent, seconds }| {
        let (directory, name) = source.split_at(source.rfind('/').map_or(0, |slash| slash + 1));
        vec![
            format!(r#"<code>{}</code><small>{}</small>"#, escape(name), escape(directory)),
            format!(r#"<progress value="{sent}" max="{}"></progress>"#, bytes.max(&1)),
            size(*bytes),
            duration(*seconds),
        ]
    });
    table(&["File", "Sent", "Size", "Running"], rows.collect())
}

/// The cells are HTML.
fn table(headings: &[&str], rows: Vec<Vec<String>>) -> String {
    if rows.is_empty() {
        return r#"<p class="none">None at the moment.</p>"#.into();
    }
    let rows: Vec<_> = rows.iter().map(|cells| format!("<tr><td>{}</td></tr>\n", cells.join("</td><td>"))).collect();
    format!("<table><tr><th>{}</th></tr>\n{}</table>", headings.join("</th><th>"), rows.concat())
}

fn messages(heading: &str, class: &str, messages: &[String]) -> String {
    if messages.is_empty() {
        return String::new();
    }
    let items: Vec<_> = messages.iter().map(|message| format!("<li>{}</li>\n", escape(message))).collect();
    format!(r#"<section class="{class}"><h2>{heading}</h2><ul>{}</ul></section>"#, items.concat())
}

pub fn size(bytes: u64) -> String {
    HumanBytes(bytes).to_string().replace(".00", "")
}

/// In its two largest units.
pub fn duration(seconds: f64) -> String {
    match seconds.round() as u64 {
        seconds @ ..60 => format!("{seconds} s"),
        seconds @ ..3600 => format!("{} min {} s", seconds / 60, seconds % 60),
        seconds @ ..86_400 => format!("{} h {} min", seconds / 3600, seconds % 3600 / 60),
        seconds => format!("{} d {} h", seconds / 86_400, seconds % 86_400 / 3600),
    }
}

/// Also shows the characters that would hide or reorder the text around them.
fn escape(text: &str) -> String {
    let mut html = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '&' | '<' | '>' | '"' | '\'' => html += &format!("&#{};", u32::from(character)),
            '\0'..='\x1f' | '\x7f'..='\u{9f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                html.extend(character.escape_default())
            }
            _ => html.push(character),
        }
    }
    html
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_can_add_markup_or_reorder_text() {
        let name = || "<x>/<x>\"&\n\u{202e}é".to_owned();
        let page = render(&Snapshot {
            slowest: vec![SlowFile { source: name(), bytes: 0, sent: 0, seconds: 1.0 }],
            failures: vec![name()],
            warnings: vec![name()],
            ..Snapshot::default()
        });
        assert!(!page.contains("<x>"));
        assert_eq!(page.matches(r"&#60;x&#62;&#34;&#38;\n\u{202e}é").count(), 3);
    }
}
