//! What a metric is judged by: its floor, and the other metrics that stand beside it.

use super::{Cell, Series, series::Cells};
use crate::{
    number::Spread,
    study::{Axes, Entry, Labels, only},
};
use serde_json::Value;
use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

pub const FLOOR: &str = "Floor";

pub struct Level<'a> {
    pub title: String,
    pub metric: &'a str,
    cells: Cells<'a>,
    /// Whether a stage of its own has measured it.
    pub is_measured_floor: bool,
}

impl<'a> Level<'a> {
    /// Its cell at these labels, if that may stand beside all those results.
    pub fn at(&self, labels: &Labels, results: &[&Cell]) -> Option<&Cell<'a>> {
        let (_, own) = self.cells.at(labels)?;
        (!self.is_measured_floor || results.iter().all(|cell| fits(own, cell))).then_some(own)
    }
}

/// What an evaluation's or a floor's value depends on.
struct Method<'a> {
    settings: Value,
    /// The keys of its own inputs.
    inputs: HashSet<&'a str>,
}

/// Those of the jobs that measured anything.
fn methods<'a>(cell: &Cell<'a>) -> Vec<Method<'a>> {
    let method = |entry: &&'a Entry<'a>| {
        let floor = entry
            .meaning
            .floor
            .as_ref()
            .filter(|_| !entry.metrics.is_empty() && entry.lacking().is_none())?;
        let mut settings = entry.settings().as_object()?.clone();
        settings.retain(|name, _| !floor.any.contains(name));
        for (setting, metric) in &floor.measured {
            settings
                .extend(entry.metrics.get(metric).map(|&it| (setting.clone(), (it as u64).into())));
        }
        let inputs = entry.member.lineage.iter().filter(|it| it.depth == 1);
        Some(Method {
            settings: settings.into(),
            inputs: inputs.filter_map(|it| it.key.as_deref()).collect(),
        })
    };
    cell.entries.iter().filter_map(method).collect()
}

/// Whether `floor` was measured as each value of `cell` was. One without a value misleads nobody.
fn fits(floor: &Cell, cell: &Cell) -> bool {
    let floors = methods(floor);
    let is_met = |own: &Method| {
        floors.iter().any(|it| it.settings == own.settings && it.inputs.is_subset(&own.inputs))
    };
    floors.is_empty() || methods(cell).iter().all(is_met)
}

/// Whether `floor` holds the floor of `host` somewhere.
fn is_floor_of(floor: &Series, host: &Series) -> bool {
    let stage =
        |series: &Series<'_>| series.first.meaning.floor.as_ref().map(|it| it.stage.clone());
    let is_measured = |cell: &Cell| !methods(cell).is_empty();
    let mut pairs = host.cells.iter().filter_map(|(at, cell)| Some((floor.cells.at(at)?.1, cell)));
    floor.name == host.name
        && floor.first.is_floor()
        && !host.first.is_floor()
        && stage(floor) == stage(host)
        && (!floor.cells.iter().chain(host.cells.iter()).any(|it| is_measured(it.1))
            || pairs.any(|(a, b)| is_measured(a) && is_measured(b) && fits(a, b)))
}

/// The cells without the models' axis, if all models have the same values, apart from missing ones.
fn for_all_models<'a>(axes: &Axes, series: &Series<'a>) -> Option<Cells<'a>> {
    let mut groups: BTreeMap<Labels, Vec<&Cell>> = BTreeMap::new();
    for (group, cell) in series.cells.iter() {
        groups.entry(only(group, |axis| !axes.is_model(axis))).or_default().push(cell);
    }
    let shared = |(group, cells): (Labels, Vec<&Cell<'a>>)| {
        let fullest = *cells.iter().max_by_key(|cell| cell.values.len())?;
        let known: HashSet<u64> = fullest.values.iter().map(|it| it.to_bits()).collect();
        let mut values = cells.iter().flat_map(|cell| &cell.values);
        values.all(|it| known.contains(&it.to_bits())).then(|| (Arc::new(group), fullest.clone()))
    };
    groups.into_iter().map(shared).collect::<Option<_>>().map(Cells::new)
}

/// Moves each level to the series that it belongs to. A floor that fits nowhere or has a rival, and
/// a metric that depends on the model after all, stay series of their own.
pub fn attach<'a>(axes: &Axes, mut all: Vec<Series<'a>>) -> Vec<Series<'a>> {
    let floors = Vec::from_iter(all.iter().filter(|it| it.first.is_floor()));
    let mut attached = HashSet::new();
    let mut levels_of = |host: &Series<'a>| {
        let mut levels = Vec::new();
        for (title, metric) in &host.told.beside.0 {
            let other = all
                .iter()
                .find(|it| it.input() == host.input() && it.name == metric && it.name != host.name);
            if let Some((other, cells)) = other.and_then(|it| Some((it, for_all_models(axes, it)?)))
            {
                attached.insert((other.input(), other.name));
                levels.push(Level {
                    title: title.clone(),
                    metric: other.name,
                    cells,
                    is_measured_floor: false,
                });
            }
        }
        let floor = |cells, is_measured_floor| Level {
            title: FLOOR.into(),
            metric: "",
            cells,
            is_measured_floor,
        };
        if let Some(value) = host.told.floor {
            let cell = Cell { spread: Some(Spread::of(value)), ..Cell::default() };
            levels.push(floor(Cells::new(vec![(Arc::default(), cell)]), false));
        } else if let [own] = Vec::from_iter(floors.iter().filter(|it| is_floor_of(it, host)))[..] {
            attached.insert((own.input(), own.name));
            levels.push(floor(own.cells.clone(), true));
        }
        levels
    };
    let levels = Vec::from_iter(all.iter().map(&mut levels_of));
    all.iter_mut().zip(levels).for_each(|(series, levels)| series.levels = levels);
    all.retain(|series| !attached.contains(&(series.input(), series.name)));
    all
}
