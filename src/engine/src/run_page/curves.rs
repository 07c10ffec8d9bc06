//! Draws the columns of a running job's logs, each in a small panel.

use super::logs;
use crate::words;
use maud::{Markup, html};
use std::path::Path;

const MOST_PANELS: usize = 12;
/// A longer curve is drawn as the means of this many runs of its points.
const MOST_POINTS: usize = 200;
/// The left, top, width and height of a panel's plot.
const PLOT: (f64, f64, f64, f64) = (56.0, 6.0, 180.0, 80.0);

/// `None` if the output has no log yet.
pub fn render(out: &Path) -> Option<Markup> {
    let logs = logs::find(out);
    let curves = Vec::from_iter(logs.iter().flat_map(|(file, log)| {
        let prefix = if logs.len() > 1 { format!("{file}: ") } else { String::new() };
        let time = log.time.as_deref().unwrap_or("row");
        log.curves.iter().map(move |(name, points)| (format!("{prefix}{name}"), time, points))
    }));
    (!curves.is_empty()).then(|| html! {
        .panels { @for (name, time, points) in curves.iter().take(MOST_PANELS) { (panel(name, time, points)) } }
        @if curves.len() > MOST_PANELS { p.note { "And " (words::count(curves.len() - MOST_PANELS, "more column")) "." } }
    })
}

fn panel(name: &str, time: &str, points: &[(f64, f64)]) -> Markup {
    let finite = Vec::from_iter(points.iter().copied().filter(|point| point.1.is_finite()));
    let mean = |run: &[(f64, f64)]| {
        let count = run.len() as f64;
        run.iter().fold((0.0, 0.0), |sum, it| (sum.0 + it.0 / count, sum.1 + it.1 / count))
    };
    let means = Vec::from_iter(finite.chunks(finite.len().div_ceil(MOST_POINTS).max(1)).map(mean));
    let range = |values: &mut dyn Iterator<Item = f64>| {
        values.fold((f64::MAX, f64::MIN), |(low, high), it| (low.min(it), high.max(it)))
    };
    let times = range(&mut points.iter().map(|it| it.0));
    let values = range(&mut means.iter().map(|it| it.1));
    let share = |value: f64, (low, high): (f64, f64)| {
        Some((value - low) / (high - low)).filter(|it| it.is_finite()).unwrap_or(0.5)
    };
    let (left, top, width, height) = PLOT;
    let places = Vec::from_iter(means.iter().map(|&(time, value)| {
        let (x, y) = (share(time, times), 1.0 - share(value, values));
        format!("{:.1} {:.1}", left + width * x, top + height * y)
    }));
    html! {
        figure {
            figcaption { (name) " " @if let Some(last) = points.last() { strong.failed[!last.1.is_finite()] { (number(last.1)) } } }
            @if let Some(last) = places.last() {
                svg role="img" aria-label={ (name) " by " (time) } viewBox="0 0 240 104" {
                    rect.box x=(left) y=(top) width=(width) height=(height) {}
                    path.curve d={ "M" (places.join("L")) } {}
                    path.curve.latest d={ "M" (last) "h0" } {}
                    text x=(left - 4.0) y=(top + 8.0) text-anchor="end" { (number(values.1)) }
                    text x=(left - 4.0) y=(top + height) text-anchor="end" { (number(values.0)) }
                    text x=(left) y="100" { (number(times.0)) }
                    text x=(left + width) y="100" text-anchor="end" { (time) " " (number(times.1)) }
                }
            }
        }
    }
}

/// A whole number in full, and any other to about four figures.
fn number(value: f64) -> String {
    match value.abs() {
        size if size < 1e7 && (value.fract() == 0.0 || size >= 1e3) => format!("{value:.0}"),
        size @ 0.01..1e3 => format!("{value:.*}", (3.0 - size.log10().floor()) as usize),
        _ => format!("{value:.2e}"),
    }
}
