//! The layer table of each distinct network.

use super::{Column, Grid, Value};
use crate::{
    number,
    study::{Axes, Labels, Study},
    text::{list, phrase},
    told::Role,
};
use anyhow::Result;
use indexmap::{IndexMap, IndexSet};
use pipe_format_model::{LayerSummary, Model};
use std::path::Path;

/// With its heading.
type Network = (String, Vec<LayerSummary>);

fn of_model(file: &Path) -> Result<Vec<Network>> {
    let mut named = Vec::from_iter(Model::read(file.parent().unwrap_or(file))?.networks);
    named.sort_by_key(|(name, _)| (name != "generator", name != "signal"));
    let heading = |name: String| {
        if name == "generator" { "Generator".into() } else { format!("Critic of the {name}") }
    };
    Ok(named.into_iter().map(|(name, layers)| (heading(name), layers)).collect())
}

fn of_classifier(file: &Path) -> Result<Vec<Network>> {
    Ok(vec![(
        "Classifier of the evaluation".into(),
        LayerSummary::read_classifier(file.parent().unwrap_or(file))?,
    )])
}

/// Names the groups that use a network, by each axis on which they are not all of `everyone`.
fn users(axes: &Axes, groups: &IndexSet<&Labels>, everyone: &IndexSet<&Labels>) -> String {
    let parts = axes.labels.keys().filter_map(|axis| {
        let labels = |groups: &IndexSet<&Labels>| -> IndexSet<String> {
            groups.iter().filter_map(|group| Some(axes.name(axis, group.get(axis)?))).collect()
        };
        let own = labels(groups);
        let tells = !own.is_empty() && (own.len() < labels(everyone).len() || axes.is_data(axis));
        tells.then(
            || if axes.is_swept(axis) { format!("{axis} = {}", list(own)) } else { list(own) },
        )
    });
    parts.collect::<Vec<_>>().join(" · ")
}

fn grid((name, layers): &Network, users: String) -> Grid {
    let row = |it: &LayerSummary| {
        vec![
            Value::text(&it.operation),
            Value::text(number::shape(&it.output)),
            Value::count(it.parameters),
        ]
    };
    let total = layers.iter().map(|it| it.parameters).fold(0, usize::saturating_add);
    let columns =
        vec![Column::texts("Layer"), Column::numbers("Output"), Column::numbers("Parameters")];
    Grid {
        about: phrase([&*users, &format!("{} parameters.", number::count(total))]),
        ..Grid::new(&format!("network {name}"), name, columns, layers.iter().map(row).collect())
    }
}

pub fn grids(study: &Study) -> Vec<Grid> {
    let mut networks: IndexMap<Network, IndexSet<&Labels>> = IndexMap::new();
    let mut unreadable = IndexSet::new();
    let models = study.holding(Role::Model).map(|entry| (entry, entry.open(Role::Model, of_model)));
    let classifiers =
        study.holding(Role::Layers).map(|it| (it, it.open(Role::Layers, of_classifier)));
    for (entry, read) in models.chain(classifiers).filter(|(entry, _)| entry.folder.is_ok()) {
        match read {
            Ok(named) => named.into_iter().for_each(|network| {
                networks.entry(network).or_default().insert(&entry.group);
            }),
            Err(fault) => {
                let job = phrase([entry.input, &study.axes.describe(&entry.member.axes)]);
                unreadable.insert(format!("{job}: {}", fault.message));
            }
        }
    }
    if !unreadable.is_empty() {
        study.leave_out(format!("Unreadable: {}.", list(unreadable)));
    }
    let everyone = networks.values().flatten().copied().collect();
    networks
        .iter()
        .map(|(network, groups)| grid(network, users(&study.axes, groups, &everyone)))
        .collect()
}
