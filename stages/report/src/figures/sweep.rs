//! Finds the swept axes of each input's metrics, and the figure that suits them.

use super::{Gallery, Kind, along, heat_map};
use crate::{
    compare::Findings,
    results::{Cell, Series, by_input},
    study::{Axes, Labels, agree, most_specific, only},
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

impl<'a> Facet<'a> {
    /// The groups that the panel shows.
    pub fn cells(&self) -> impl Iterator<Item = (&'a Labels, &'a Cell<'a>)> {
        self.series.cells.iter().filter(|it| agree(it.0, &self.labels))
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

pub fn draw(gallery: &mut Gallery, findings: &Findings) -> Result<()> {
    let (study, axes) = (findings.study, &findings.study.axes);
    let drawn = findings.series.iter().filter(|it| it.is_main() && !findings.is_ranked(it));
    let mut swept = Vec::from_iter(by_input(drawn).into_iter().flat_map(|all| {
        let mut found = directions(axes, &all.iter().flat_map(|it| it.cells.groups()).collect());
        // Models that each have their own sweep make no map.
        let is_in =
            |group: &Labels, direction: &Direction| group.keys().any(|axis| direction.has(axis));
        let is_map = found.len() > 1
            && all
                .iter()
                .flat_map(|it| it.cells.groups())
                .any(|it| is_in(it, &found[0]) && is_in(it, &found[1]));
        found.truncate(if is_map { 2 } else { found.len() });
        let figures =
            if is_map { vec![found] } else { found.into_iter().map(|it| vec![it]).collect() };
        figures.into_iter().map(move |directions| (all.clone(), directions))
    }));
    study.limit(&mut swept, MAX_FIGURES, "figures of sweeps");
    for (all, directions) in swept {
        let is_map = directions.len() == 2;
        let is_along = |axis: &str| directions.iter().any(|it| it.has(axis));
        let shown = |axis: &str| is_along(axis) || (!is_map && axes.is_model(axis));
        let mut facets = Vec::new();
        for &series in &all {
            // The groups of another model's own sweep are in another figure.
            let is_elsewhere = |group: &&Labels| {
                group.keys().any(|it| axes.is_swept(it)) && !group.keys().any(|it| is_along(it))
            };
            let rest = series
                .cells
                .groups()
                .filter(|it| !is_elsewhere(it))
                .map(|it| only(it, |axis| !shown(axis)));
            facets.extend(
                most_specific(axes.distinct(rest))
                    .into_iter()
                    .map(|labels| Facet { series, labels }),
            );
        }
        let cut = study.limit(
            &mut facets,
            MAX_PANELS,
            &format!("panels of the sweep of `{}`", all[0].input()),
        );
        let names: Vec<String> = directions.iter().map(Direction::title).collect();
        let subject = all[0].first.meaning.table.as_ref().map_or(all[0].input(), |it| &it.title);
        let title = axes.heading(&format!("{subject}, by {}", names.join(" and ")));
        let over = axes.over.join(" and ");
        let (picture, mut caption) = match &directions[..] {
            [x, y] => (heat_map::picture(axes, &facets, x, y)?, heat_map::about(&over)),
            _ => (along::picture(study, &facets, &directions[0])?, along::about(&over)),
        };
        caption.extend(cut.map(|it| format!(" {it}")));
        gallery.add(&KIND, all[0].input(), title, caption, picture)?;
    }
    Ok(())
}
