//! From the rows that stay to the jobs, groups and graph of a [`Pipeline`].

use super::{
    declaration::{Declaration, Work},
    expand::Expansion,
    fault::Result,
    params::Params,
    scope::Scope,
    spec::{OutlineId, Specs},
};
use crate::pipeline::{Action, Group, GroupId, Input, Job, JobId, Pipeline, Stage, StageId};
use indexmap::IndexSet;
use petgraph::graph::{DiGraph, NodeIndex};
use std::{
    collections::{HashMap, hash_map::Entry},
    path::Path,
    sync::Arc,
};

pub fn jobs(
    expansion: &Expansion,
    stages: &[Declaration],
    stays: &[bool],
    params: &Params,
    root: &Path,
) -> Result<(Vec<Job>, Vec<Group>)> {
    let axes = &expansion.axes;
    let mut specs = Specs::new(root, params);
    let mut jobs = Vec::with_capacity(stays.iter().filter(|&&stays| stays).count());
    // Both by the numbers of the expansion.
    let mut made: Vec<Option<(JobId, OutlineId)>> = vec![None; stays.len()];
    let mut group_ids: Vec<Option<GroupId>> = vec![None; expansion.groups.len()];
    let mut groups = IndexSet::new();
    for (position, (stage, expanded)) in stages.iter().zip(&expansion.stages).enumerate() {
        let table = &expanded.table;
        let names: Vec<Arc<str>> = stage.inputs.iter().map(|it| it.name.as_str().into()).collect();
        let mut by_name: Vec<_> = (0..table.slots.len()).collect();
        by_name.sort_by_key(|&column| table.slots[column]);
        let relevant = table.columns(&expanded.relevant);
        let mut known = HashMap::new();
        for row in (0..table.len()).filter(|row| stays[expanded.first + row]) {
            let (mut inputs, mut outlines) = (Vec::with_capacity(names.len()), Vec::new());
            for (name, &column) in names.iter().zip(&by_name) {
                let (input, outline) = match table.inputs(row)[column] {
                    Input::Job(job) => {
                        let (id, outline) = made[job.0 as usize].expect("a job's inputs stay");
                        (Input::Job(id), outline)
                    }
                    Input::Gathered(GroupId(group)) => {
                        let id = group_ids[group as usize].get_or_insert_with(|| {
                            let members = expansion.groups[group as usize].iter();
                            let members = members.filter_map(|job| Some(made[job.0 as usize]?.0));
                            GroupId(groups.insert_full(by_label(members.collect(), &jobs)).0 as u32)
                        });
                        (Input::Gathered(*id), OutlineId::default())
                    }
                };
                inputs.push((name.clone(), input));
                outlines.push(outline);
            }
            let points = table.row(row);
            let (spec, outline) =
                match known.entry((table.pick(row, &relevant).collect::<Vec<_>>(), outlines)) {
                    Entry::Occupied(entry) => entry.into_mut(),
                    Entry::Vacant(entry) => {
                        let mut scope = Scope::new(params, axes, points);
                        if matches!(stage.work, Work::Builtin(_)) {
                            scope = scope.plain();
                        }
                        let built = specs.build(stage, &mut scope, &entry.key().1);
                        let name = || axes.job_name(&stage.name, points);
                        entry.insert(built.map_err(|fault| fault.in_job(&name()))?)
                    }
                };
            made[expanded.first + row] = Some((JobId(jobs.len() as u32), *outline));
            jobs.push(Job {
                stage: StageId(position as u32),
                axes: axes.coordinates(points).cloned().collect(),
                inputs: inputs.into(),
                spec: spec.clone(),
            });
        }
    }
    Ok((jobs, groups.into_iter().map(|members| Group { members }).collect()))
}

fn by_label(mut members: Vec<JobId>, jobs: &[Job]) -> Vec<JobId> {
    members.sort_by_cached_key(|member| {
        let axes = jobs[member.0 as usize].axes.iter();
        let mut labels: Vec<(&str, &str)> = axes.map(|at| (&*at.axis, &*at.label)).collect();
        labels.sort_unstable();
        labels
    });
    members
}

pub fn stage(stage: Declaration) -> Stage {
    let inputs = stage.inputs.iter().flat_map(|input| &input.stages);
    let inputs: IndexSet<_> = inputs.map(|&(input, _)| StageId(input as u32)).collect();
    let action = match stage.work {
        Work::Builtin(builtin) => Action::Builtin(builtin),
        Work::Command(it) => Action::Command { text: it.text, env: it.env, tools: it.tools },
    };
    let Declaration { name, partial, publish, .. } = stage;
    Stage { name, action, inputs: inputs.into_iter().collect(), partial, publish }
}

pub fn graph(pipeline: &Pipeline) -> DiGraph<(), ()> {
    let Pipeline { jobs, groups, .. } = pipeline;
    let inputs = jobs.iter().map(|job| job.inputs.len());
    let edges = inputs.chain(groups.iter().map(|group| group.members.len())).sum();
    let mut graph = DiGraph::with_capacity(jobs.len() + groups.len(), edges);
    for _ in 0..jobs.len() + groups.len() {
        graph.add_node(());
    }
    for (node, job) in jobs.iter().enumerate() {
        for &(_, input) in &job.inputs {
            graph.add_edge(pipeline.node(input), NodeIndex::new(node), ());
        }
    }
    for (position, group) in groups.iter().enumerate() {
        let node = pipeline.node(Input::Gathered(GroupId(position as u32)));
        for &member in &group.members {
            graph.add_edge(pipeline.node(Input::Job(member)), node, ());
        }
    }
    graph
}
