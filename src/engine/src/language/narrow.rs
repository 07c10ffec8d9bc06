//! `--where`: which of a pipeline's jobs are in the run.

use super::{
    argument::Argument,
    declaration::Declaration,
    expand::Expansion,
    fault::Result,
    filter::{Choice, points_on},
    node::Node,
};
use crate::pipeline::Input;
use indexmap::{IndexMap, IndexSet, map::Entry};

/// Whether each job stays.
pub fn narrow(
    expansion: &Expansion,
    stages: &[Declaration],
    arguments: &[Argument],
) -> Result<Vec<bool>> {
    let mut stays = vec![true; expansion.jobs()];
    if arguments.is_empty() {
        return Ok(stays);
    }
    let choices = choices(expansion, arguments)?;
    let Expansion { axes, groups, .. } = expansion;
    let mut inhabited: Vec<Option<bool>> = vec![None; groups.len()];
    for stage in &expansion.stages {
        let table = &stage.table;
        let chosen: Vec<_> =
            choices.iter().filter_map(|it| Some((it, table.column(it.axis)?))).collect();
        for row in 0..table.len() {
            let (mut whole, mut fed) = (true, table.slots.is_empty() || table.axes.is_empty());
            for input in table.inputs(row) {
                match *input {
                    Input::Job(job) => (whole, fed) = (whole && stays[job.0 as usize], true),
                    Input::Gathered(group) => {
                        let members = &groups[group.0 as usize];
                        fed |= *inhabited[group.0 as usize]
                            .get_or_insert_with(|| members.iter().any(|job| stays[job.0 as usize]));
                    }
                }
            }
            let admitted =
                chosen.iter().all(|&(it, column)| it.admits(table.row(row)[column], axes));
            stays[stage.first + row] = admitted && whole && fed;
        }
    }

    // A job off the chosen axes goes too if it was there only for jobs that have gone.
    // For each job and group: `None` if nothing takes it, or else whether something that stays does.
    let (mut job_wanted, mut group_wanted) = (vec![None; stays.len()], vec![None; groups.len()]);
    let want = |wanted: &mut Option<bool>, by: bool| *wanted = Some(*wanted == Some(true) || by);
    for (stage, declared) in expansion.stages.iter().zip(stages).rev() {
        let asked_for =
            declared.publish || choices.iter().any(|it| stage.table.column(it.axis).is_some());
        let mut taken = IndexSet::new();
        for row in 0..stage.table.len() {
            let job = stage.first + row;
            stays[job] &= asked_for || job_wanted[job] != Some(false);
            for input in stage.table.inputs(row) {
                match *input {
                    Input::Job(input) => want(&mut job_wanted[input.0 as usize], stays[job]),
                    Input::Gathered(group) => {
                        want(&mut group_wanted[group.0 as usize], stays[job]);
                        taken.insert(group.0 as usize);
                    }
                }
            }
        }
        for group in taken {
            for member in &groups[group] {
                want(&mut job_wanted[member.0 as usize], group_wanted[group] == Some(true));
            }
        }
    }
    Ok(stays)
}

/// Arguments that name the same axis add up.
fn choices(expansion: &Expansion, arguments: &[Argument]) -> Result<Vec<Choice>> {
    let tables = || expansion.stages.iter().map(|stage| &stage.table);
    let known: IndexSet<_> = tables().flat_map(|table| table.axes.iter().copied()).collect();
    let (known, axes) = (Vec::from_iter(known), &expansion.axes);
    let mut choices = IndexMap::new();
    for &Argument { name, value, span } in arguments {
        let choice = match choices.entry(name) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(Choice::new(name, span, &known, axes)?),
        };
        let points = points_on(choice.axis, tables());
        let labels: IndexSet<_> = points.map(|point| choice.label(point, axes)).collect();
        let listed = if labels.contains(value) { vec![value] } else { value.split(',').collect() };
        for value in listed {
            let exact = labels.contains(value).then(|| Node::verbatim(value.to_owned(), span));
            let typed = || Argument { name, value: value.trim(), span }.node();
            choice.add(&exact.map_or_else(typed, Ok)?);
        }
        choice.check(points_on(choice.axis, tables()), axes)?;
    }
    Ok(choices.into_values().collect())
}
