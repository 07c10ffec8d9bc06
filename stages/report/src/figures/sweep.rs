//! Finds the swept axes of each input's metrics, and the figure that suits them.

use super::{Gallery, Kind, curves, heat_map};
use crate::{
    catalogue::Sense,
    study::{Axes, Labels, Study, join, most_specific, only},
    summary::{Series, by_input},
};
use anyhow::Result;
use std::collections::BTreeSet;

const KIND: Kind = Kind { section: "Sweep", number: "S", file: "sweep" };
const MAX_FIGURES: usize = 8;
const MAX_PANELS: usize = 12;

/// One swept axis, or several that change together.
pub struct Direction {
    axes: Vec<String>,
    /// In order.
    pub stops: Vec<Labels>,
}

impl Direction {
    pub fn title(&self) -> String {
        self.axes.join(", ")
    }

    pub fn name(&self, stop: &Labels) -> String {
        self.axes.iter().filter_map(|axis| stop.get(axis).cloned()).collect::<Vec<_>>().join(", ")
    }

    pub fn has(&self, axis: &str) -> bool {
        self.axes.iter().any(|it| it == axis)
    }
}

/// One metric, at fixed labels of the axes that the panel does not show.
pub struct Facet<'a> {
    pub series: &'a Series<'a>,
    pub labels: Labels,
}

impl Facet<'_> {
    /// The groups that the panel shows.
    pub fn groups(&self) -> impl Iterator<Item = &Labels> {
        let agrees = |group: &&Labels| join(&self.labels, group) == join(group, &self.labels);
        self.series.cells.keys().filter(agrees)
    }
}

/// The directions in which these groups vary, with the longest first.
fn directions(axes: &Axes, groups: &BTreeSet<&Labels>) -> Vec<Direction> {
    let direction = |sweep: &Vec<String>| {
        let stops =
            groups.iter().map(|group| only(group, |axis| sweep.iter().any(|it| it == axis)));
        let stops = most_specific(axes.distinct(stops));
        let held = stops.first().into_iter().flat_map(Labels::keys);
        Direction { axes: held.cloned().collect(), stops }
    };
    let mut found: Vec<_> =
        axes.sweeps.iter().map(direction).filter(|it| it.stops.len() > 1).collect();
    found.sort_by_key(|direction| std::cmp::Reverse(direction.stops.len()));
    found
}

pub fn draw(gallery: &mut Gallery, study: &Study, series: &[Series]) -> Result<()> {
    let axes = &study.axes;
    let swept = by_input(series.iter().filter(|it| it.sense() != Sense::Aside))
        .into_iter()
        .filter_map(|all| {
            let mut found = directions(axes, &all.iter().flat_map(|it| it.cells.keys()).collect());
            found.truncate(2);
            (!found.is_empty()).then_some((all, found))
        });
    let swept: Vec<_> = swept.collect();
    let inputs = swept.len();
    for (all, directions) in swept.into_iter().take(MAX_FIGURES) {
        let is_map = directions.len() == 2;
        let shown = |axis: &str| {
            directions.iter().any(|it| it.has(axis)) || (!is_map && axes.is_model(axis))
        };
        let mut facets = Vec::new();
        for &series in &all {
            let rest = series.cells.keys().map(|group| only(group, |axis| !shown(axis)));
            let rest = most_specific(axes.distinct(rest));
            facets.extend(rest.into_iter().map(|labels| Facet { series, labels }));
        }
        let total = facets.len();
        facets.truncate(MAX_PANELS);

        let names: Vec<String> = directions.iter().map(Direction::title).collect();
        let title = axes.heading(&format!("{} by {}", all[0].input, names.join(" and ")));
        let over = axes.over.join(" and ");
        let (picture, mut caption) = match &directions[..] {
            [x, y] => (heat_map::picture(&title, axes, &facets, x, y)?, heat_map::about(&over)),
            _ => (curves::picture(&title, axes, &facets, &directions[0])?, curves::about(&over)),
        };
        if total > MAX_PANELS {
            caption += &format!(" The first {MAX_PANELS} of {total} panels are drawn.");
        }
        if inputs > MAX_FIGURES {
            caption += &format!(" The first {MAX_FIGURES} of {inputs} swept inputs are drawn.");
        }
        gallery.add(&KIND, all[0].input, title, caption, picture)?;
    }
    Ok(())
}
