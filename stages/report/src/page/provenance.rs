//! The failures, and the settings and code behind the results.

use super::{MAX_ROWS, left_out};
use crate::{
    number,
    settings::{Setting, Step},
    study::{Labels, Study, join},
    text::list,
};
use indexmap::{IndexMap, IndexSet};
use maud::{Markup, html};

/// The most values listed for one setting, and the most letters of an error or a command.
const MAX_VALUES: usize = 12;
const MAX_LETTERS: usize = 2000;

fn excerpt(text: &str) -> &str {
    text.char_indices().nth(MAX_LETTERS).map_or(text, |(end, _)| &text[..end])
}

/// One row for each cause, with the inputs that it left without a result.
pub fn failures(study: &Study) -> Markup {
    let mut causes: IndexMap<(&str, Labels), (&str, IndexSet<&str>)> = IndexMap::new();
    for entry in &study.entries {
        if let Err(fault) = &entry.folder {
            let cause = causes.entry((&fault.message, join(&entry.group, &entry.repeat)));
            cause.or_insert((fault.status, IndexSet::new())).1.insert(entry.input);
        }
    }
    causes.sort_by_cached_key(|(_, labels), _| study.axes.order(labels));
    html! {
        @for ((message, labels), (status, inputs)) in causes.iter().take(MAX_ROWS) {
            .failure {
                p {
                    @if !labels.is_empty() { b { (study.axes.describe(labels)) ": " } }
                    span.status { (status) }
                    ". No result in " (list(inputs.iter().map(|&input| input.into()))) "."
                }
                pre { (excerpt(message)) @if excerpt(message) != *message { "…" } }
            }
        }
        (left_out(causes.len(), MAX_ROWS, "failures"))
    }
}

/// A setting's values on one line.
pub fn inline(setting: &Setting) -> String {
    match setting {
        Setting::Equal(value) => value.clone(),
        Setting::Label(axis) => format!("each label of {axis}"),
        Setting::Varied(cases) => {
            list(cases.iter().map(|(labels, value)| format!("{value} ({labels})")))
        }
    }
}

fn values(setting: &Setting) -> Markup {
    html! {
        @if let Setting::Varied(cases) = setting {
            @for (labels, value) in cases.iter().take(MAX_VALUES) {
                div { (value) " " span.case { (labels) } }
            }
            (left_out(cases.len(), MAX_VALUES, "values"))
        } @else {
            (inline(setting))
        }
    }
}

pub fn settings(steps: &[Step]) -> Markup {
    html! {
        @if !steps.is_empty() {
            p.note {
                "Every stage behind the results, with defaults filled in. What is equal across a"
                " stage's jobs is given once, and a job that several labels share counts once."
            }
            .cards { @for step in steps.iter().take(MAX_ROWS) {
                .card {
                    h3 { (step.uses) " " span.case {
                        @if step.is_input { "input " } @else { "upstream of " } (step.input) ", "
                        (number::count(step.jobs)) @if step.jobs == 1 { " job" } @else { " jobs" }
                    } }
                    @if step.uses == "run" { pre { (excerpt(step.code)) } }
                    table.settings { tbody {
                        @for (path, setting) in step.settings.iter().take(MAX_ROWS) {
                            tr { th.label { code { (path) } } td.label { (values(setting)) } }
                        }
                        @if step.uses != "run" {
                            @let code: String = step.code.chars().take(12).collect();
                            tr { th.label.case { "code" } td.label.case { code { (code) } } }
                        }
                    } }
                    (left_out(step.settings.len(), MAX_ROWS, "settings"))
                }
            } }
            (left_out(steps.len(), MAX_ROWS, "stages"))
        }
    }
}
