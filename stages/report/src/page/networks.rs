//! The layer table of each distinct network.

use super::{MAX_TABLES, left_out};
use crate::{
    number,
    study::{Axes, Labels, Study},
    text::list,
};
use indexmap::{IndexMap, IndexSet};
use maud::{Markup, html};
use pipe_api::model::{LayerSummary, MODEL, Model};

/// A network's name and, for each layer, its operation, output and parameters.
type Network = (String, Vec<(String, Vec<usize>, usize)>);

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

pub fn tables(study: &Study) -> Markup {
    let mut networks: IndexMap<Network, IndexSet<&Labels>> = IndexMap::new();
    let mut unreadable = IndexSet::new();
    for entry in study.holding(MODEL).filter(|entry| entry.folder.is_ok()) {
        match entry.open(Model::read) {
            Ok(model) => {
                let mut named: Vec<_> = model.networks.into_iter().collect();
                named.sort_by_key(|(name, _)| (name != "generator", name != "signal"));
                for (name, layers) in named {
                    let row = |it: LayerSummary| (it.operation, it.output, it.parameters);
                    let network = (name, layers.into_iter().map(row).collect());
                    networks.entry(network).or_default().insert(&entry.group);
                }
            }
            Err(fault) => {
                let job = study.axes.describe(&entry.member.axes);
                unreadable.insert(format!("{} {job}: {}", entry.input, fault.message));
            }
        }
    }
    let everyone = networks.values().flatten().copied().collect();
    html! {
        @if !networks.is_empty() {
            .cards { @for ((name, layers), groups) in networks.iter().take(MAX_TABLES) {
                .card {
                    h3 {
                        @if name == "generator" { "Generator" } @else { "Critic of the " (name) }
                        " " span.case { (users(&study.axes, groups, &everyone)) }
                    }
                    table.numbers {
                        thead { tr { th.label { "Layer" } th { "Output" } th { "Parameters" } } }
                        tbody { @for (operation, output, parameters) in layers {
                            tr {
                                td.label { (operation) }
                                td { (number::shape(output)) }
                                td { (number::count(*parameters)) }
                            }
                        } }
                        tfoot { tr {
                            th.label colspan="2" { "Total" }
                            @let total = layers.iter().map(|it| it.2).fold(0, usize::saturating_add);
                            td { (number::count(total)) }
                        } }
                    }
                }
            } }
            (left_out(networks.len(), MAX_TABLES, "networks"))
        }
        @if !unreadable.is_empty() { p.warning { "Unreadable: " (list(unreadable)) } }
    }
}
