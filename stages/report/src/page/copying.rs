//! Says in words whether any model copies its training set.

use crate::{
    catalogue::DISTRIBUTION,
    contrast::ALPHA,
    number,
    study::{Axes, Entry, Study},
    text::list,
};
use maud::{Markup, html};

/// A smaller share is not called copying, however sure it is. New signals give about 0.01.
const NOTABLE: f64 = 0.03;

/// The job of one model and data set with the greatest share of copies.
struct Finding<'a> {
    entry: &'a Entry<'a>,
    share: f64,
    /// Whether chance explains the share, as it may where there are few real signals.
    may_be_chance: bool,
    /// Whether the model has other jobs on that data set.
    is_one_of_several: bool,
}

fn percent(share: f64) -> String {
    format!("{}%", number::fixed(100.0 * share, usize::from(share < 0.095)))
}

fn describe(axes: &Axes, findings: &[&Finding]) -> String {
    list(findings.iter().map(|finding| {
        let name = axes.describe(&finding.entry.group);
        let name = if name.is_empty() { finding.entry.input } else { &name };
        let bound = if finding.is_one_of_several { "up to " } else { "" };
        format!("{name} ({bound}{})", percent(finding.share))
    }))
}

pub fn render(study: &Study) -> Markup {
    let share = |entry: &Entry| entry.metrics.get("copied").copied().filter(|it| it.is_finite());
    let measured = study.entries.iter().filter(|entry| entry.uses() == DISTRIBUTION);
    let mut measured: Vec<(&Entry, f64)> =
        measured.filter_map(|it| Some((it, share(it)?))).collect();
    measured.sort_by_cached_key(|(entry, _)| (entry.input, study.axes.order(&entry.group)));
    let groups = measured.chunk_by(|(a, _), (b, _)| (a.input, &a.group) == (b.input, &b.group));
    let findings: Vec<Finding> = groups
        .filter_map(|jobs| {
            let &(entry, share) = jobs.iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
            let may_be_chance = entry.metrics.get("copied_p").is_some_and(|&p| p >= ALPHA);
            let is_one_of_several = jobs.iter().any(|(other, _)| other.work != entry.work);
            Some(Finding { entry, share, may_be_chance, is_one_of_several })
        })
        .collect();
    let notable = findings.iter().filter(|finding| finding.share >= NOTABLE);
    let (doubtful, copying): (Vec<_>, Vec<_>) = notable.partition(|finding| finding.may_be_chance);
    let others = findings.iter().map(|finding| finding.share).filter(|&share| share < NOTABLE);
    let elsewhere = if copying.is_empty() && doubtful.is_empty() { "" } else { " elsewhere" };
    html! {
        @if !copying.is_empty() {
            p.warning {
                strong { "Generated signals copy the training set" } " in: "
                (describe(&study.axes, &copying)) ". That share of them lies nearer to a training "
                "signal than new real signals do. Copies look real, so they flatter the other metrics."
            }
        }
        @if !doubtful.is_empty() {
            p {
                strong { "Generated signals may copy the training set" } " in: "
                (describe(&study.axes, &doubtful)) ". That share of them lies very near to a "
                "training signal, but there are too few real signals to tell this from chance."
            }
        }
        @if let Some(most) = others.reduce(f64::max) {
            p {
                strong { "No copying is found" (elsewhere) "." } " At most " (percent(most)) " of a job's signals "
                "lie as near to a training signal as the nearest 1% of new real signals do."
            }
        }
    }
}
