//! Sets of labels, and what can be done with them.

use std::collections::{BTreeMap, BTreeSet};

/// A label for each of some axes.
pub type Labels = BTreeMap<String, String>;

/// A label's value, if it is a number.
pub fn numeric(label: &str) -> Option<f64> {
    label.trim().parse().ok().filter(|value: &f64| value.is_finite())
}

/// The labels of the axes that pass a test.
pub fn only(labels: &Labels, keep: impl Fn(&str) -> bool) -> Labels {
    labels.iter().filter(|(axis, _)| keep(axis)).map(|(a, b)| (a.clone(), b.clone())).collect()
}

/// Both sets of labels together.
pub fn join(a: &Labels, b: &Labels) -> Labels {
    a.iter().chain(b).map(|(axis, label)| (axis.clone(), label.clone())).collect()
}

/// Whether they have the same label on each axis that both have.
pub fn agree(a: &Labels, b: &Labels) -> bool {
    a.iter().all(|(axis, label)| b.get(axis).is_none_or(|other| other == label))
}

/// Drops each combination that another one extends with more axes.
pub fn most_specific(mut all: Vec<Labels>) -> Vec<Labels> {
    let shapes: BTreeSet<Vec<&String>> = all.iter().map(|it| it.keys().collect()).collect();
    let parts = |labels: &Labels| -> Vec<Labels> {
        let parts =
            shapes.iter().map(|shape| only(labels, |axis| shape.iter().any(|it| *it == axis)));
        parts.filter(|part| part.len() < labels.len()).collect()
    };
    let extended: BTreeSet<Labels> = all.iter().flat_map(parts).collect();
    all.retain(|labels| !extended.contains(labels));
    all
}
