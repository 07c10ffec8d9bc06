//! What the live page and the page of an ended run have in common.

use super::Failed;
use maud::{DOCTYPE, Markup, PreEscaped, html};

pub enum Phase {
    /// `written` is in seconds since 1970.
    Live { written: f64 },
    /// A page with logs has the script, which hands it to an open live page. That keeps the logs
    /// open that the reader has opened. Any other needs no script, since it can be reloaded.
    Ended { has_logs: bool },
}

pub fn frame(name: &str, phase: Phase, body: Markup) -> String {
    let (written, has_script) = match phase {
        Phase::Live { written } => (Some(written), true),
        Phase::Ended { has_logs } => (None, has_logs),
    };
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                link rel="icon" href="data:,";
                title { "Run of " (name) }
                style { (PreEscaped(include_str!("page.css"))) }
                @if written.is_some() { noscript { meta http-equiv="refresh" content="5"; } }
            }
            body {
                main data-written=[written] { h1 { "Run of " (name) } (body) }
                @if has_script { script { (PreEscaped(include_str!("refresh.js"))) } }
            }
        }
    };
    page.into_string()
}

/// The failures that are `shown`, of `count` in all. The first one's log starts open.
pub fn failures(shown: &[Failed], count: usize) -> Markup {
    html! {
        @if count > 0 { h2 { "Failures" } }
        @for (index, job) in shown.iter().enumerate() {
            details data-job=(job.name) open[index == 0] {
                summary { span.name { (job.name) } " " span.failed { (job.message) } }
                @if job.tail.is_empty() { p.note { "It printed nothing." } } @else { pre { (job.tail.join("\n")) } }
                @if let Some(hint) = &job.hint { p { "Hint: " (hint) } }
            }
        }
        @if count > shown.len() { p { "And " (count - shown.len()) " more; " code { "pipe log" } " prints a job's log." } }
    }
}
