//! A snapshot as one HTML document, with no script and nothing more to fetch.

use engine::model::{Failure, Mode, Phase};
use indicatif::HumanCount;

use crate::snapshot::{About, SlowFile, Snapshot, State, Worker};
use crate::words::{duration, size};
use crate::{Mirror, chart};

const STYLE: &str = include_str!("style.css");
const LIVE_HEAD: &str = r#"<meta http-equiv="refresh" content="5">"#;
const LIVE_LINKS: &str = r#"<nav><a href="status.json">JSON</a><a href="metrics">Metrics</a></nav>"#;

/// A page that `is_live` reloads itself, and links to its other forms.
pub fn render(now: &Snapshot, is_live: bool) -> String {
    let (job, headline, state) = (escape(&now.about.job), headline(now), now.result.name());
    let (head, links) = if is_live { (LIVE_HEAD, LIVE_LINKS) } else { ("", "") };
    let is_running = now.result == State::Running;
    let bar = match now.is_listing_complete || !is_running {
        true => format!(r#"<progress value="{:.4}">"#, now.fraction),
        false => "<progress>".into(),
    };
    let in_transit = format!(
        r#"<div class="pair"><section><h2>Workers: {}</h2>{}</section><section><h2>Slowest files</h2>{}</section></div>"#,
        now.workers.len(),
        workers(&now.workers),
        slowest(&now.slowest),
    );
    let error = now.error.as_ref().map(|error| format!(r#"<p class="error">{}</p>"#, escape(error)));
    format!(
        r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
{head}
<link rel="icon" href="data:,">
<title>{headline} · {job}</title>
<style>{STYLE}</style>
</head>
<body>
<header><h1>rdistcp <span>{job}</span></h1>{links}</header>
<section>{}</section>
<section>
<p class="headline {state}"><strong>{headline}</strong> {} of {}</p>
{bar}</progress>
{}<p class="summary">{}</p>
<dl class="figures">{}</dl>
</section>
{}<section><h2>Throughput</h2>{}</section>
{}{}
</body>
</html>
"#,
        about(now),
        // Work that was done twice counts twice.
        size(now.done.bytes.min(now.listed.bytes)),
        size(now.listed.bytes),
        error.unwrap_or_default(),
        escape(&now.summary),
        figures(now),
        failures(now),
        chart::render(&now.throughput),
        if is_running { &in_transit } else { "" },
        list("Warnings", "warnings", now.warnings.iter().map(|warning| escape(warning)).collect()),
    )
}

fn headline(now: &Snapshot) -> String {
    match now.result {
        State::Running if now.mirror.is_some() => "Mirroring".into(),
        State::Running if now.is_listing_complete => format!("{}%", (now.fraction * 100.0).floor()),
        State::Running if now.phase == Phase::Starting => "Starting".into(),
        State::Running => "Listing".into(),
        State::Succeeded if now.about.mode == Mode::Check && now.differing.files + now.failed.files > 0 => {
            "Differences found".into()
        }
        State::Succeeded if now.failed.files > 0 => "Succeeded, with failures".into(),
        State::Succeeded => "Succeeded".into(),
        State::Failed => "Failed".into(),
        State::Killed => "Killed".into(),
        State::Unfinished => "Ended without a result".into(),
    }
}

pub fn phase(now: &Snapshot) -> &'static str {
    match (now.phase, now.about.mode) {
        (Phase::Starting, _) => "Starting",
        (Phase::Listing, Mode::Copy) => "Listing and copying",
        (Phase::Copying, Mode::Copy) => "Copying",
        (Phase::Committing, Mode::Copy) => "Committing",
        (Phase::Listing | Phase::Copying | Phase::Committing, Mode::DryRun) => "Planning, as a dry run",
        (Phase::Listing | Phase::Copying | Phase::Committing, Mode::Check) => "Comparing",
        (Phase::Mirroring, _) => "Mirroring",
        (Phase::Stopping, _) => "Stopping, and cleaning up",
        (Phase::Ended, _) => "Ended",
    }
}

fn about(now: &Snapshot) -> String {
    let About { user, command, sources, source_count, target, started, .. } = &now.about;
    let code = |text: &String| format!("<code>{}</code>", escape(text));
    let more = source_count.saturating_sub(sources.len() as u64);
    let sources = sources.iter().map(code).chain((more > 0).then(|| format!("and {} more", HumanCount(more))));
    let mut rows = vec![
        ("Source", sources.collect::<Vec<_>>().join("<br>")),
        ("Target", code(target)),
        ("Command", code(command)),
        ("User", escape(user)),
        ("Phase", phase(now).into()),
        ("Started", escape(started)),
    ];
    rows.extend(now.ended.as_ref().map(|ended| ("Ended", escape(ended))));
    if let Some(mirror) = &now.mirror {
        rows.push(("Follows", mirror.follows_in_words().into()));
        rows.extend(mirror.waits_for.as_ref().map(|cause| ("Waiting", escape(cause))));
    }
    if now.master > 1 {
        rows.push(("Restarted", format!("This is master {}. The figures are its own.", now.master)));
    }
    if now.are_names_hidden {
        let rule = "Hidden from you. The job's owner sees them, and those in mapreduce.job.acl-view-job, unless \
            rdistcp.status.names is false.";
        rows.push(("Names", rule.into()));
    }
    let rows: Vec<_> = rows.into_iter().map(|(name, value)| format!("<dt>{name}</dt><dd>{value}</dd>\n")).collect();
    format!(r#"<dl class="about">{}</dl>"#, rows.concat())
}

fn figures(now: &Snapshot) -> String {
    let (limit, advice) = describe_limit(now.limit.as_deref());
    let (speed, time) = speed_and_time(now);
    let files = files_done(now);
    match &now.mirror {
        Some(mirror) => [mirror_figures(mirror), speed, files].concat(),
        None => [speed, time, files, figure("Limited by", limit.into(), advice.into())].concat(),
    }
}

fn figure(name: &str, value: String, note: String) -> String {
    format!("<div><dt>{name}</dt><dd>{value}</dd><dd><small>{note}</small></dd></div>")
}

fn files_done(now: &Snapshot) -> String {
    let files = format!("{} of {}", HumanCount(now.done.files.min(now.listed.files)), HumanCount(now.listed.files));
    let others = match now.about.mode {
        Mode::Copy => [("skipped", now.skipped), ("failed", now.failed), ("deleted", now.deleted)],
        Mode::DryRun => [("to skip", now.skipped), ("failed", now.failed), ("to delete", now.deleted)],
        Mode::Check => [("equal", now.skipped), ("failed", now.failed), ("different", now.differing)],
    };
    let others = others.map(|(name, amount)| format!("{} {name}", HumanCount(amount.files)));
    figure("Files done", files, others.join(" · "))
}

fn mirror_figures(mirror: &Mirror) -> String {
    let whole =
        mirror.whole_until.as_deref().map_or("Not yet whole".into(), |it| format!("Whole up to {}", escape(it)));
    let aside = format!("{} set aside · {} open", HumanCount(mirror.set_aside), HumanCount(mirror.open_files));
    figure("Lag", mirror.lag_seconds.map_or("–".into(), duration), whole)
        + &figure("Paths pending", HumanCount(mirror.pending_paths).to_string(), aside)
}

fn speed_and_time(now: &Snapshot) -> (String, String) {
    let per_second = |bytes: f64| format!("{}/s", size(bytes as u64));
    if now.result == State::Running {
        let left = now.seconds_left.map_or("–".into(), duration);
        (
            figure("Speed", per_second(now.bytes_per_second), format!("{:.1} files/s", now.files_per_second)),
            figure("Time left", left, format!("{} so far", duration(now.seconds))),
        )
    } else {
        let mean = now.done.bytes as f64 / now.seconds.max(0.001);
        (
            figure("Mean speed", per_second(mean), "Skipped files included".into()),
            figure("Time taken", duration(now.seconds), String::new()),
        )
    }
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
    let rows = workers.iter().map(|Worker { id, done, tasks }| {
        let name = if *id == 0 { "master".into() } else { format!("container {id}") };
        vec![name, tasks.to_string(), HumanCount(done.files).to_string(), size(done.bytes)]
    });
    table(&["Worker", "Tasks", "Files", "Bytes"], rows.collect())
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
    format!(
        "<div class=\"rows\"><table><tr><th>{}</th></tr>\n{}</table></div>",
        headings.join("</th><th>"),
        rows.concat()
    )
}

fn failures(now: &Snapshot) -> String {
    let (heading, count, first) = match &now.mirror {
        Some(mirror) => ("Set aside", mirror.set_aside, &mirror.set_aside_paths),
        None => ("Failures", now.failed.files, &now.failed_paths),
    };
    let shown = first.len() as u64;
    let rest = if count > shown { format!(", of which the first {shown} are shown") } else { String::new() };
    let item =
        |Failure { path, cause }: &Failure| format!("<code>{}</code><small>{}</small>", escape(path), escape(cause));
    list(&format!("{heading}: {}{rest}", HumanCount(count)), "failures", first.iter().map(item).collect())
}

/// The items are HTML.
fn list(heading: &str, class: &str, items: Vec<String>) -> String {
    if items.is_empty() {
        return String::new();
    }
    format!(
        r#"<section class="{class}"><h2>{heading}</h2><ul class="rows"><li>{}</li></ul></section>"#,
        items.join("</li>\n<li>")
    )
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
        let about = About {
            job: name(),
            user: name(),
            command: name(),
            sources: vec![name()],
            target: name(),
            ..About::default()
        };
        let snapshot = Snapshot {
            about,
            error: Some(name()),
            slowest: vec![SlowFile { source: name(), bytes: 0, sent: 0, seconds: 1.0 }],
            failed_paths: vec![Failure { path: name(), cause: name() }],
            failures: vec![name()],
            warnings: vec![name()],
            ..Snapshot::default()
        };
        let page = render(&snapshot, true);
        assert!(!page.contains("<x>"));
        assert_eq!(page.matches(r"&#60;x&#62;&#34;&#38;\n\u{202e}é").count(), 11);

        let hidden = snapshot.without_names();
        let shown = serde_json::to_string(&Snapshot {
            about: About { job: "j".into(), user: "u".into(), ..hidden.about },
            ..hidden
        });
        assert!(!shown.unwrap().contains("<x>"));
    }
}
