//! The jobs that gave no result.

use crate::{
    number,
    study::{Labels, Study, join},
    text::{excerpt, list},
};
use indexmap::{IndexMap, IndexSet};
use maud::{Markup, html};
use std::collections::HashMap;

const MOST_FAILURES: usize = 200;

pub fn warning(study: &Study) -> Markup {
    let jobs: HashMap<&str, bool> =
        study.entries.iter().map(|it| (it.key().unwrap_or(&it.work), it.folder.is_ok())).collect();
    let missing = jobs.values().filter(|finished| !**finished).count();
    html! {
        @if missing > 0 {
            p.warning {
                strong { (number::count(missing)) " of " (number::count(jobs.len())) " jobs gave no result." }
                " Tables and figures show the gaps, and " a href="#failures" { "Failures" } " the reasons."
            }
        }
    }
}

/// Each cause, with the inputs that it left without a result.
pub fn causes(study: &Study) -> Markup {
    let mut causes: IndexMap<(&str, Labels), (&str, IndexSet<&str>)> = IndexMap::new();
    for entry in &study.entries {
        if let Err(fault) = &entry.folder {
            let cause = causes.entry((&fault.message, join(&entry.group, &entry.repeat)));
            cause.or_insert((fault.status, IndexSet::new())).1.insert(entry.input);
        }
    }
    // The run has told of the jobs that failed, but not of these.
    let unreadable = Vec::from_iter(
        study.entries.iter().filter(|it| it.member.folder.is_ok() && it.folder.is_err()),
    );
    if let Some((entry, Err(fault))) = unreadable.first().map(|it| (it, &it.folder)) {
        let (count, input) = (number::count(unreadable.len()), entry.input);
        study.leave_out(format!(
            "Jobs whose files cannot be read: {count}. The first is of `{input}`: {}.",
            fault.message
        ));
    }
    causes.sort_by_cached_key(|(_, labels), _| study.axes.order(labels));
    let mut causes = Vec::from_iter(causes);
    let cut = study.limit(&mut causes, MOST_FAILURES, "failures");
    html! {
        @for ((message, labels), (status, inputs)) in causes {
            .failure {
                p {
                    @if !labels.is_empty() { b { (study.axes.describe(&labels)) ": " } }
                    span.status { (status) } ". No result in " (list(inputs)) "."
                }
                pre { (excerpt(message)) }
            }
        }
        @if let Some(cut) = cut { p.note { (cut) } }
    }
}
