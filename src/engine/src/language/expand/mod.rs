//! From stages to rows: inputs are united, gathered and joined, then sweeps and `matrix` multiply
//! them.

pub mod assemble;
pub mod facts;
pub mod filter;
pub mod matrix;
pub mod narrow;
pub mod spec;
pub mod table;
pub mod winners;

use self::{
    facts::{Facts, Listing},
    filter::{Filter, points_on},
    matrix::Matrix,
    narrow::Narrowing,
    table::{Budget, Table},
};
use crate::language::{
    check::declaration::{Declaration, DeclaredInput, Gather, Work},
    values::{
        axes::{Axes, AxisId, Guess, PointId},
        fault::Result,
        params::Params,
    },
};
use crate::pipeline::{Asks, GroupId, Input, JobId, Question};
use indexmap::{IndexMap, IndexSet};
use std::collections::{BTreeSet, HashMap};

/// Every job, and the guesses at those that are not known yet. They are numbered through the stages in order.
#[derive(Default)]
pub struct Expansion {
    pub axes: Axes,
    pub stages: Vec<Expanded>,
    /// The members of each group, unsorted.
    pub groups: Vec<Vec<JobId>>,
    /// By job: whether `--where` leaves it in.
    pub stays: Vec<bool>,
    /// What must be found out next.
    pub questions: Vec<Question>,
    pub warnings: Vec<String>,
    pub notes: Vec<String>,
    /// Whether the trials of a search may differ in which jobs they have, or may gain jobs later. If
    /// not, the jobs of one round can be found without the other trials.
    pub has_uneven_trials: bool,
}

pub struct Expanded {
    pub table: Table,
    /// The number of its first job.
    pub first: usize,
    /// The axes that a job's `Spec` may depend on.
    pub relevant: BTreeSet<AxisId>,
    /// Why all its rows are guesses, if they are.
    pub unknown: Option<String>,
    /// Whether its jobs depend on the results of others, known or not.
    is_late: bool,
    /// Whether it, or a stage upstream, is a `select`.
    follows_select: bool,
    /// Whether it, or a stage upstream, gathers or selects from the trials of the search.
    pub follows_all_trials: bool,
}

/// What jobs depend on while an adaptive search goes on.
const SEARCHING: &str = "what the search proposes";

pub fn expand(
    stages: &[Declaration],
    params: &Params,
    axes: Axes,
    narrowing: &Narrowing,
    facts: &Facts,
) -> Result<Expansion> {
    let mut expansion = Expansion { axes, ..Expansion::default() };
    for stage in stages {
        let expanded = expansion.stage(stage, stages, params, facts)?;
        expansion.stays.extend(narrowing.admit(&expanded.table, &expansion)?);
        expansion.stages.push(expanded);
    }
    Ok(expansion)
}

impl Expansion {
    pub fn jobs(&self) -> usize {
        self.stages.last().map_or(0, |last| last.first + last.table.len())
    }

    fn stage(
        &mut self,
        stage: &Declaration,
        all: &[Declaration],
        params: &Params,
        facts: &Facts,
    ) -> Result<Expanded> {
        let budget = Budget { stage: &stage.name, span: stage.span, spent: self.jobs() };
        let brought = self.axes_of(&stage.inputs);
        let gathered = self.gathered(stage, &brought, params)?;
        let inherited: Vec<_> =
            brought.iter().copied().filter(|it| !gathered.contains(it)).collect();
        let matrix = Matrix::read(stage, &inherited, params, &mut self.axes)?;
        let visible = |name: &str| {
            self.axes
                .of_matrix(name)
                .filter(|it| inherited.contains(it) || matrix.axes.contains(it))
        };
        let mut relevant = params.trace(stage.references(), visible);
        relevant.extend(&matrix.axes);
        if matches!(stage.work, Work::Command(_)) {
            // Each is one of the command's variables.
            relevant.extend(inherited.iter().filter(|&&axis| !self.axes.is_sweep(axis)));
        }
        let swept = (relevant.union(&matrix.relevant).copied())
            .filter(|&axis| self.axes.is_sweep(axis) && !inherited.contains(&axis));
        let swept: Vec<_> = swept.collect();
        let sweeps = swept.iter().map(|&it| Table::along(it, self.axes.sweep_points(it).to_vec()));
        let mut sweeps: Vec<_> = sweeps.collect();

        let outer = [&brought[..], &swept].concat();
        let filter = Filter::read(&stage.body, (&outer, &matrix.axes), params, &self.axes)?;
        let upstream =
            || stage.inputs.iter().flat_map(|it| &it.stages).map(|it| &self.stages[it.0]);
        let is_late = stage.waits_for_results() || upstream().any(|it| it.is_late);
        let selects = matches!(stage.work, Work::Select(_));
        let takes_trials = params
            .searched
            .is_some_and(|it| gathered.contains(&it) || selects && brought.contains(&it));
        let is_chosen = |axis: &AxisId| {
            params.searched == Some(*axis) || upstream().any(|it| it.follows_select)
        };
        if let Some(&axis) = swept.iter().find(|&it| gathered.contains(it) && is_chosen(it)) {
            let (name, axis) = (&stage.name, &self.axes.names(axis)[0]);
            let fault = stage.span.fault(format!(
                "`{name}` gathers the axis `{axis}`, yet uses a param that follows it"
            ));
            return Err(fault.hint(
                "to get the winner's params, gather only the other axes, as in `gather: [seed]`",
            ));
        }
        let follows_select = selects || upstream().any(|it| it.follows_select);
        let follows_all_trials = takes_trials || upstream().any(|it| it.follows_all_trials);
        let is_searching = params.searched.is_some_and(|it| {
            self.axes.sweep_points(it).iter().any(|&it| self.axes[it].guess == Guess::Trial)
        });
        let mut unknown = upstream()
            .find_map(|it| it.unknown.clone())
            .or((takes_trials && is_searching).then(|| SEARCHING.into()));
        // A label that has lost to another is no slip.
        let earlier = self.stages.iter().map(|it| &it.table).filter(|_| is_late);
        let offered: Vec<_> = self.tables(&stage.inputs).chain(&sweeps).chain(earlier).collect();
        filter.check_labels(false, &offered, &self.axes)?;

        // Whether an input is a group must not hang on a sweep, or `--set` would break a script.
        let always = match &stage.gather {
            Gather::All => true,
            Gather::Axes(names) => names.iter().any(|(name, _)| params.cancelled.contains(name)),
        } || stage.takes_only_groups();
        let mut parts = Vec::new();
        for (slot, input) in stage.inputs.iter().enumerate() {
            let mut kept = self.axes_of(std::slice::from_ref(input));
            let grouped = kept.extract_if(.., |it| gathered.contains(it)).count() > 0 || always;
            let takes_one = matches!(stage.work, Work::Builtin(_))
                && !stage.takes_only_groups()
                && !input.only_lends_axes;
            if grouped && (takes_one || stage.each.iter().any(|it| it.1 == slot)) {
                return Err(input.span.fault(format!(
                    "`{}` must be one job's output, but it is gathered",
                    input.name
                )));
            }
            let members = self.members(input, slot, &kept, &filter, budget)?;
            let table = Table::new(kept, vec![slot]);
            parts.push(self.unite(members, table, grouped, input, all)?);
        }
        // The widest input goes first, so that the others mostly select rather than multiply.
        parts.sort_by_key(|part| std::cmp::Reverse(part.axes.len()));
        sweeps.iter_mut().for_each(|sweep| filter.apply(sweep, &self.axes));
        let mut parts = parts.into_iter().chain(sweeps);
        let first = parts.next().unwrap_or_else(Table::unit);
        let rows = parts.try_fold(first, |rows, part| rows.join(&part, &mut self.axes, budget))?;

        let no_job = |why: &str| stage.span.fault(format!("`{}` has no job: {why}", stage.name));
        let filtered = ["where", "exclude"].iter().any(|field| stage.body.field(field).is_some());
        if rows.len() == 0 && !filtered && unknown.is_none() {
            return Err(no_job("its inputs have no labels in common"));
        }
        let listings = self.listings(stage, &rows, &mut unknown, all, facts)?;
        let mut table =
            matrix.multiply(rows, &listings, &filter, params, &mut self.axes, budget)?;
        filter.check_exclusions(&self.tables(&stage.inputs).chain([&table]).collect::<Vec<_>>())?;
        filter.apply(&mut table, &self.axes);
        if table.len() == 0 && unknown.is_none() {
            return Err(no_job(match filtered {
                true => "nothing is left after `where` and `exclude`",
                false => "an axis of its `matrix` is empty",
            }));
        }
        if let Work::Select(select) = &stage.work
            && !self.keep_winners((select, &mut table), unknown.is_none(), all, params, facts)?
        {
            unknown.get_or_insert_with(|| format!("which jobs win in `{}`", stage.name));
        }
        if let Some(trial) = params.searched {
            let may_gain_jobs = unknown.is_some() || !stage.each.is_empty();
            self.has_uneven_trials |= matrix.relevant.contains(&trial)
                || filter.names(trial)
                || may_gain_jobs && table.column(trial).is_some() && !follows_all_trials;
        }
        Ok(Expanded {
            table,
            first: budget.spent,
            relevant,
            unknown,
            is_late,
            follows_select,
            follows_all_trials,
        })
    }

    /// The entries of each job that an `!each` of the next stage runs over.
    fn listings<'a>(
        &mut self,
        stage: &Declaration,
        rows: &Table,
        unknown: &mut Option<String>,
        all: &[Declaration],
        facts: &'a Facts,
    ) -> Result<HashMap<JobId, Listing<'a>>> {
        let columns =
            (0..rows.slots.len()).filter(|&at| stage.each.iter().any(|it| it.1 == rows.slots[at]));
        let jobs =
            IndexSet::<_>::from_iter(columns.flat_map(|column| Self::input_jobs(rows, column)));
        let asked = Vec::from_iter(
            jobs.iter().copied().filter(|&job| self.stays[job.0 as usize] && !self.is_guess(job)),
        );
        if unknown.is_none()
            && !self.is_answered(self.stages.len(), Asks::Entries, &asked, all, facts)
        {
            *unknown = Some(format!("what `{}` writes", all[self.locate(asked[0]).0].name));
        }
        let listings =
            HashMap::from_iter(jobs.iter().map(|&job| (job, self.listing(job, all, facts))));
        let empty = Vec::from_iter(
            asked.iter().filter(|job| matches!(listings[job], Listing::Entries([]))),
        );
        if let Some(&&job) = empty.first() {
            let (name, empty_one) = (&stage.name, self.name(job, all));
            if empty.len() == jobs.len() {
                let fault = stage
                    .span
                    .fault(format!("`{name}` has no job: {empty_one} left nothing to run over"));
                return Err(
                    fault.hint("`!each` takes the files and folders in `$out` that are not hidden")
                );
            }
            self.warnings.push(format!("`{name}` has no job for {} of its input's jobs that left `$out` empty, such as {empty_one}", empty.len()));
        }
        Ok(listings)
    }

    /// What a stage's jobs depend on, if some that would stay are not known yet.
    pub fn what_is_unknown(&self, stage: usize) -> Option<String> {
        let Expanded { table, first, unknown, .. } = &self.stages[stage];
        let mut jobs = (*first..first + table.len()).filter(|&job| self.stays[job]);
        let is_open = table.len() == 0 && unknown.is_some()
            || jobs.any(|job| self.is_guess(JobId(job as u32)));
        is_open.then(|| unknown.clone().unwrap_or(SEARCHING.into()))
    }

    fn tables<'a>(&'a self, inputs: &'a [DeclaredInput]) -> impl Iterator<Item = &'a Table> {
        inputs.iter().flat_map(|input| &input.stages).map(|&(stage, _)| &self.stages[stage].table)
    }

    fn axes_of(&self, inputs: &[DeclaredInput]) -> Vec<AxisId> {
        let axes = self.tables(inputs).flat_map(|table| table.axes.iter().copied());
        axes.collect::<IndexSet<_>>().into_iter().collect()
    }

    fn gathered(
        &self,
        stage: &Declaration,
        brought: &[AxisId],
        params: &Params,
    ) -> Result<Vec<AxisId>> {
        let Gather::Axes(names) = &stage.gather else { return Ok(brought.to_vec()) };
        let live = names.iter().filter(|(name, _)| !params.cancelled.contains(name));
        live.map(|(name, span)| match self.axes.find(name) {
            Some((axis, _)) if brought.contains(&axis) => Ok(axis),
            _ => Err(span.unknown("axis", name, self.axes.all_names(brought).chain(["all"]))),
        })
        .collect()
    }

    /// The jobs of each stage of an input. A stage that lacks one of the `kept` axes is repeated
    /// for each label that the others have on it.
    fn members(
        &mut self,
        input: &DeclaredInput,
        slot: usize,
        kept: &[AxisId],
        filter: &Filter,
        budget: Budget,
    ) -> Result<Vec<Table>> {
        let mut members = Vec::new();
        for &(stage, _) in &input.stages {
            let Expanded { table, first, .. } = &self.stages[stage];
            let mut member = Table::new(table.axes.clone(), vec![slot]);
            for row in 0..table.len() {
                member.push(table.row(row), &[Input::Job(JobId((first + row) as u32))]);
            }
            for &axis in kept {
                if member.column(axis).is_none() {
                    let mut points = IndexMap::new();
                    for point in points_on(axis, self.tables(std::slice::from_ref(input))) {
                        points.entry(self.axes[point].label).or_insert(point);
                    }
                    let labels = Table::along(axis, points.into_values().collect());
                    member = member.join(&labels, &mut self.axes, budget)?;
                }
            }
            filter.apply_to_input(&mut member, &self.axes);
            members.push(member);
        }
        Ok(members)
    }

    /// Fills `table` from the `members`: a row for each job, or for each group if `grouped`.
    fn unite(
        &mut self,
        mut members: Vec<Table>,
        mut table: Table,
        grouped: bool,
        input: &DeclaredInput,
        all: &[Declaration],
    ) -> Result<Table> {
        if members.len() == 1 && !grouped {
            return Ok(members.remove(0));
        } else if members.len() > 1
            && input.stages.iter().all(|it| self.stages[it.0].unknown.is_none())
        {
            self.check_disjoint(&members, input, all)?;
        }
        let mut groups: IndexMap<Vec<PointId>, (Vec<PointId>, Vec<JobId>)> = IndexMap::new();
        if grouped && table.axes.is_empty() {
            groups.insert(Vec::new(), Default::default());
        }
        for member in &members {
            let columns = member.columns(&table.axes);
            for row in 0..member.len() {
                let points = || member.pick(row, &columns).collect::<Vec<_>>();
                let (true, &[Input::Job(job)]) = (grouped, member.inputs(row)) else {
                    table.push(&points(), member.inputs(row));
                    continue;
                };
                let group = groups.entry(member.labels(row, &columns, &self.axes));
                let (shared, jobs) = group.or_insert_with(|| (points(), Vec::new()));
                for (shared, point) in shared.iter_mut().zip(member.pick(row, &columns)) {
                    *shared = self.axes.reconcile(*shared, point);
                }
                jobs.push(job);
            }
        }
        for (points, jobs) in groups.into_values() {
            table.push(&points, &[Input::Gathered(GroupId(self.groups.len() as u32))]);
            self.groups.push(jobs);
        }
        Ok(table)
    }

    fn check_disjoint(
        &self,
        members: &[Table],
        input: &DeclaredInput,
        all: &[Declaration],
    ) -> Result<()> {
        let mut givers = HashMap::new();
        for (member, &(stage, span)) in members.iter().zip(&input.stages) {
            let columns = member.columns(member.axes.iter().collect::<BTreeSet<_>>());
            for row in 0..member.len() {
                if let Some(other) = givers.insert(member.labels(row, &columns, &self.axes), stage)
                {
                    let (one, other) = (&all[other].name, &all[stage].name);
                    let both = self.axes.job_name(&input.name, member.row(row));
                    let hint = "tell them apart by a label, as in `matrix: {model: [mine]}`";
                    let fault = span.fault(format!("`{one}` and `{other}` both give {both}"));
                    return Err(fault.hint(hint));
                }
            }
        }
        Ok(())
    }
}
