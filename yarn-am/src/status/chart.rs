//! The throughput chart, as SVG.

use super::history::Speed;
use super::html::{duration, size};

const WIDTH: f64 = 1000.0;
const HEIGHT: f64 = 190.0;
const LEFT: f64 = 84.0;
const TOP: f64 = 10.0;
const BASE: f64 = HEIGHT - 24.0;

pub fn render(speeds: &[Speed]) -> String {
    let (Some(first), Some(last)) = (speeds.first(), speeds.last()) else {
        return r#"<p class="none">No measurements yet.</p>"#.into();
    };
    // A power of two gives round labels in binary units.
    let peak = speeds.iter().map(|speed| speed.bytes_per_second as u64).max().unwrap_or(0);
    let scale = peak.clamp(1 << 12, 1 << 62).next_power_of_two();
    let x = |seconds: f64| LEFT + (WIDTH - LEFT) * seconds / last.seconds;
    let y = |bytes_per_second: f64| BASE - (BASE - TOP) * bytes_per_second / scale as f64;

    let grid = [0, 1, 2, 3, 4].map(|quarter| {
        let value = scale / 4 * quarter;
        let (y, text) = (y(value as f64), size(value));
        format!(
            r#"<line x1="{LEFT}" x2="{WIDTH}" y1="{y}" y2="{y}"/><text x="{}" y="{}" text-anchor="end">{text}/s</text>"#,
            LEFT - 10.0,
            y + 4.0
        )
    });
    let times = [(0.0, "start"), (0.25, "middle"), (0.5, "middle"), (0.75, "middle"), (1.0, "end")];
    let times = times.map(|(share, anchor)| {
        let seconds = last.seconds * share;
        format!(
            r#"<text x="{:.1}" y="{}" text-anchor="{anchor}">{}</text>"#,
            x(seconds),
            HEIGHT - 4.0,
            duration(seconds)
        )
    });
    let points = [&Speed { seconds: 0.0, ..*first }]
        .into_iter()
        .chain(speeds)
        .map(|speed| format!("{:.1},{:.1}", x(speed.seconds), y(speed.bytes_per_second)))
        .collect::<Vec<_>>()
        .join(" ");
    format!(
        r#"<svg viewBox="0 0 {WIDTH} {HEIGHT}" role="img" aria-label="Throughput over time">{}{}
<polygon points="{LEFT},{BASE} {points} {WIDTH},{BASE}"/><polyline points="{points}"/></svg>"#,
        grid.concat(),
        times.concat(),
    )
}
