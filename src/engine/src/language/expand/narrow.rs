//! `--where`: which of a pipeline's jobs are in the run.

use super::{
    Expansion, Table,
    filter::{Choice, points_on},
};
use crate::{
    language::{
        check::{declaration::Declaration, search::Search},
        read::argument::Argument,
        values::{
            axes::{Axes, AxisId},
            fault::{Result, Span},
            node::Node,
        },
    },
    pipeline::{Input, JobId},
};
use indexmap::{IndexMap, IndexSet, map::Entry};
use std::collections::HashMap;

/// Each argument's axis and labels, as typed.
pub struct Narrowing(Vec<(String, String, Span)>);

impl Narrowing {
    pub fn new(arguments: &[Argument]) -> Self {
        Self(arguments.iter().map(|it| (it.name.into(), it.value.into(), it.span)).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Arguments that name the same axis add up. Those on an axis that none of the `tables` has are
    /// refused if `is_strict`, as are unknown labels.
    fn choices(&self, tables: &[&Table], axes: &Axes, is_strict: bool) -> Result<Vec<Choice>> {
        let known: IndexSet<AxisId> =
            tables.iter().flat_map(|table| table.axes.iter().copied()).collect();
        let (known, mut choices) = (Vec::from_iter(known), IndexMap::new());
        for &(ref name, ref value, span) in &self.0 {
            let choice = match (choices.entry(name), Choice::new(name, span, &known, axes)) {
                (Entry::Occupied(entry), _) => entry.into_mut(),
                (_, Err(_)) if !is_strict => continue,
                (Entry::Vacant(entry), choice) => entry.insert(choice?),
            };
            let points = |axis| points_on(axis, tables.iter().copied());
            let labels: IndexSet<_> =
                points(choice.axis).map(|point| choice.label(point, axes)).collect();
            let listed =
                if labels.contains(&**value) { vec![&**value] } else { value.split(',').collect() };
            for value in listed {
                let exact = labels.contains(value).then(|| Node::verbatim(value.to_owned(), span));
                let typed = || Argument { name, value: value.trim(), span }.node();
                choice.add(&exact.map_or_else(typed, Ok)?);
            }
            if is_strict {
                choice.check(points(choice.axis), axes)?;
            }
        }
        Ok(choices.into_values().collect())
    }

    /// Whether each row of the next stage has the chosen labels, and has its inputs.
    pub(super) fn admit(&self, table: &Table, expansion: &Expansion) -> Result<Vec<bool>> {
        if self.is_empty() {
            return Ok(vec![true; table.len()]);
        }
        let Expansion { axes, groups, stays, .. } = expansion;
        let tables = Vec::from_iter(expansion.stages.iter().map(|it| &it.table).chain([table]));
        let (choices, mut inhabited) = (self.choices(&tables, axes, false)?, HashMap::new());
        let chosen =
            Vec::from_iter(choices.iter().filter_map(|it| Some((it, table.column(it.axis)?))));
        let row_stays = |row| {
            let (mut whole, mut fed) = (true, table.slots.is_empty() || table.axes.is_empty());
            for input in table.inputs(row) {
                match *input {
                    Input::Job(job) => (whole, fed) = (whole && stays[job.0 as usize], true),
                    Input::Gathered(group) => {
                        let members = &groups[group.0 as usize];
                        fed |= *inhabited
                            .entry(group)
                            .or_insert_with(|| members.iter().any(|job| stays[job.0 as usize]));
                    }
                }
            }
            whole
                && fed
                && chosen.iter().all(|&(it, column)| it.admits(table.row(row)[column], axes))
        };
        Ok((0..table.len()).map(row_stays).collect())
    }

    /// Checks the arguments, drops the jobs that were there only for others that have gone, and
    /// brings back those that decide which jobs the rest are.
    pub fn finish(
        &self,
        expansion: &mut Expansion,
        stages: &[Declaration],
        search: Option<&Search>,
    ) -> Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        let tables = Vec::from_iter(expansion.stages.iter().map(|it| &it.table));
        let choices = self.choices(&tables, &expansion.axes, true)?;
        drop_unwanted(expansion, stages, &choices);
        if let Some(search) = search {
            keep_guides(expansion, stages, search)?;
        }
        Ok(())
    }
}

/// A job off the chosen axes goes too if it was there only for jobs that have gone.
fn drop_unwanted(expansion: &mut Expansion, stages: &[Declaration], choices: &[Choice]) {
    let Expansion { stays, groups, .. } = expansion;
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
        let has_jobs = stays[stage.first..][..stage.table.len()].contains(&true);
        let own = expansion
            .questions
            .iter()
            .filter(|it| stages[it.stage.0 as usize].name == declared.name);
        for job in own.filter(|_| has_jobs && declared.waits_for_results()).flat_map(|it| &it.jobs)
        {
            want(&mut job_wanted[job.0 as usize], true);
        }
    }
}

/// `--where` changes no trial of an adaptive search, so the results that it is guided by stay, with
/// all that they need.
fn keep_guides(expansion: &mut Expansion, stages: &[Declaration], search: &Search) -> Result<()> {
    let Some((_, trials)) = expansion.goal_jobs(search, stages)? else { return Ok(()) };
    let trial_of = |job: usize| {
        let (stage, row) = expansion.locate(JobId(job as u32));
        let table = &expansion.stages[stage].table;
        expansion
            .axes
            .sweep_points(search.axis)
            .binary_search(&table.row(row)[table.column(search.axis)?])
            .ok()
    };
    let last = (0..expansion.jobs()).filter(|&job| expansion.stays[job]).filter_map(trial_of).max();
    let (mut needed, mut seen) = (
        trials[..last.map_or(0, |last| search.guides(last))].concat(),
        vec![false; expansion.jobs()],
    );
    let mut seen_groups = vec![false; expansion.groups.len()];
    while let Some(job) = needed.pop() {
        if std::mem::replace(&mut seen[job.0 as usize], true) {
            continue;
        }
        expansion.stays[job.0 as usize] = true;
        let (stage, row) = expansion.locate(job);
        for input in expansion.stages[stage].table.inputs(row) {
            match *input {
                Input::Job(job) => needed.push(job),
                Input::Gathered(group)
                    if !std::mem::replace(&mut seen_groups[group.0 as usize], true) =>
                {
                    needed.extend(&expansion.groups[group.0 as usize]);
                }
                Input::Gathered(_) => {}
            }
        }
    }
    Ok(())
}
