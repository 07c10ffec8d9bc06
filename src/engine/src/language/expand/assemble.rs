//! From the rows that stay to the jobs, groups and graph of a [`Pipeline`].

use super::{
    Expansion,
    spec::{OutlineId, Specs},
};
use crate::{
    Digest,
    language::{
        check::declaration::{Declaration, Work},
        values::{axes::Guess, fault::Result, params::Params, reference::root, scope::Scope},
    },
    pipeline::{
        Action, Group, GroupId, Input, Job, JobId, Pipeline, Question, Stage, StageId, identity,
    },
};
use indexmap::IndexSet;
use std::{
    collections::{HashMap, hash_map::Entry},
    sync::Arc,
};

/// Adds to a pipeline the jobs of an expansion that it does not have yet.
pub struct Assembler {
    specs: Specs,
    /// The jobs so far by their [`identity`], if the pipeline grows.
    earlier: Option<HashMap<Digest, (JobId, OutlineId)>>,
    groups: HashMap<Vec<JobId>, GroupId>,
    /// The first time, the guesses are checked as well, so that a fault shows before any job starts.
    has_checked: bool,
}

/// What has become of an expansion's jobs and groups, by their numbers there.
struct Made {
    /// A guess has no job.
    jobs: Vec<(Option<JobId>, OutlineId)>,
    groups: Vec<Option<GroupId>>,
}

impl Assembler {
    pub fn new(specs: Specs, grows: bool) -> Self {
        Self {
            specs,
            earlier: grows.then(HashMap::new),
            groups: HashMap::new(),
            has_checked: false,
        }
    }

    /// After an error the pipeline has the jobs that it had before.
    pub fn add(
        &mut self,
        pipeline: &mut Pipeline,
        expansion: &Expansion,
        stages: &[Declaration],
        params: &Params,
    ) -> Result<()> {
        let before = (pipeline.jobs.len(), pipeline.groups.len());
        let mut made = Made {
            jobs: vec![Default::default(); expansion.jobs()],
            groups: vec![None; expansion.groups.len()],
        };
        let added = (0..stages.len()).try_for_each(|at| {
            self.add_stage(pipeline, &mut made, expansion, (at, &stages[at]), params)
        });
        if added.is_err() {
            pipeline.jobs.truncate(before.0);
            pipeline.groups.truncate(before.1);
            return added;
        }
        self.has_checked = true;
        let questions = expansion.questions.iter().filter_map(|it| {
            let jobs =
                it.jobs.iter().map(|job| made.jobs[job.0 as usize].0).collect::<Option<_>>()?;
            Some(Question { jobs, ..*it })
        });
        pipeline.questions = questions.collect();
        for (position, stage) in pipeline.stages.iter_mut().enumerate() {
            stage.unknown = expansion.what_is_unknown(position);
        }
        pipeline.connect();
        Ok(())
    }

    fn add_stage(
        &mut self,
        pipeline: &mut Pipeline,
        made: &mut Made,
        expansion: &Expansion,
        (position, stage): (usize, &Declaration),
        params: &Params,
    ) -> Result<()> {
        let (axes, expanded) = (&expansion.axes, &expansion.stages[position]);
        let table = &expanded.table;
        let mut by_name = Vec::from_iter(0..table.slots.len());
        by_name.sort_by_key(|&column| table.slots[column]);
        let columns = stage.inputs.iter().zip(by_name).filter(|it| !it.0.only_lends_axes);
        let columns: Vec<(Arc<str>, usize)> =
            columns.map(|(it, column)| (it.name.as_str().into(), column)).collect();
        let (relevant, mut known) = (table.columns(&expanded.relevant), HashMap::new());
        for row in (0..table.len()).filter(|row| expansion.stays[expanded.first + row]) {
            let (number, points) = (expanded.first + row, table.row(row));
            let is_guess = self.earlier.is_some() && expansion.is_guess(JobId(number as u32));
            let name = self
                .earlier
                .as_ref()
                .filter(|_| !is_guess)
                .map(|_| identity(&stage.name, axes.coordinates(points)));
            if let Some(&(job, outline)) = name.and_then(|name| self.earlier.as_ref()?.get(&name)) {
                made.jobs[number] = (Some(job), outline);
                continue;
            } else if is_guess && self.has_checked {
                continue;
            }
            let outline = |it: &(_, usize)| match table.inputs(row)[it.1] {
                Input::Job(job) => made.jobs[job.0 as usize].1,
                Input::Gathered(_) => OutlineId::default(),
            };
            let outlines = Vec::from_iter(columns.iter().map(outline));
            let (spec, outline) = match known
                .entry((Vec::from_iter(table.pick(row, &relevant)), outlines))
            {
                Entry::Occupied(entry) => entry.into_mut(),
                Entry::Vacant(entry) => {
                    let mut scope = Scope::new(params, axes, points);
                    if matches!(stage.work, Work::Builtin(_)) {
                        scope = scope.plain();
                    }
                    // The fault may lie only in the name that stands for an entry's.
                    let is_unnamed = |scope: &Scope| {
                        let mut points =
                            stage.references().into_iter().filter_map(|it| scope.point(root(it)));
                        points.any(|point| point.guess == Guess::Entry)
                    };
                    match self.specs.build(stage, &mut scope, params, &entry.key().1) {
                        Ok(built) => entry.insert(built),
                        Err(_) if is_guess && is_unnamed(&scope) => continue,
                        Err(fault) => return Err(fault.in_job(&axes.job_name(&stage.name, points))),
                    }
                }
            };
            let id = JobId(pipeline.jobs.len() as u32);
            made.jobs[number] = ((!is_guess).then_some(id), *outline);
            if !is_guess {
                let input = |(name, column): &(Arc<str>, usize)| {
                    (
                        name.clone(),
                        self.input(pipeline, made, expansion, table.inputs(row)[*column]),
                    )
                };
                let inputs = columns.iter().map(input).collect();
                pipeline.jobs.push(Job {
                    stage: StageId(position as u32),
                    axes: axes.coordinates(points).cloned().collect(),
                    inputs,
                    spec: spec.clone(),
                });
                self.earlier
                    .iter_mut()
                    .for_each(|earlier| earlier.extend(name.map(|name| (name, (id, *outline)))));
            }
        }
        Ok(())
    }

    /// An input of the expansion as one of the pipeline.
    fn input(
        &mut self,
        pipeline: &mut Pipeline,
        made: &mut Made,
        expansion: &Expansion,
        input: Input,
    ) -> Input {
        let group = match input {
            Input::Job(job) => {
                return Input::Job(made.jobs[job.0 as usize].0.expect("a job's inputs stay"));
            }
            Input::Gathered(group) => group.0 as usize,
        };
        Input::Gathered(*made.groups[group].get_or_insert_with(|| {
            let members =
                expansion.groups[group].iter().filter_map(|job| made.jobs[job.0 as usize].0);
            *self.groups.entry(by_label(members.collect(), &pipeline.jobs)).or_insert_with_key(
                |members| {
                    pipeline.groups.push(Group { members: members.clone() });
                    GroupId(pipeline.groups.len() as u32 - 1)
                },
            )
        }))
    }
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

/// `goal` is the stage that measures that of an adaptive search.
pub fn stages(
    all: &[Declaration],
    expansion: &Expansion,
    params: &Params,
    goal: Option<usize>,
) -> Vec<Stage> {
    let stage = |(stage, expanded): (&Declaration, &super::Expanded)| {
        let inputs = stage.inputs.iter().flat_map(|input| &input.stages);
        let inputs: IndexSet<_> = inputs.map(|&(input, _)| StageId(input as u32)).collect();
        let is_searched = params.searched.is_some_and(|axis| expanded.table.column(axis).is_some());
        Stage {
            name: stage.name.clone(),
            action: match &stage.work {
                Work::Builtin(builtin) => Action::Builtin(*builtin),
                Work::Command(it) => Action::Command {
                    text: it.text.clone(),
                    env: it.env.clone(),
                    tools: it.tools.clone(),
                },
                Work::Select(_) => Action::Select,
            },
            inputs: inputs.into_iter().collect(),
            guide: goal.filter(|_| is_searched).map(|goal| StageId(goal as u32)),
            partial: stage.partial,
            publish: stage.publish,
            max_jobs: stage.max_jobs,
            may_fail: is_searched && !expanded.follows_all_trials,
            unknown: None,
        }
    };
    let mut stages = Vec::from_iter(all.iter().zip(&expansion.stages).map(stage));
    let mut feeds_select = vec![false; stages.len()];
    for (position, stage) in stages.iter_mut().enumerate().rev() {
        stage.may_fail |= feeds_select[position];
        let feeds = feeds_select[position] || matches!(stage.action, Action::Select);
        stage.inputs.iter().for_each(|input| feeds_select[input.0 as usize] |= feeds);
    }
    stages
}
