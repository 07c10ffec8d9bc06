//! A stage's `matrix`.

use super::{
    facts::Listing,
    filter::Filter,
    table::{Budget, Table},
};
use crate::language::{
    check::declaration::Declaration,
    values::{
        axes::{Axes, AxisId, PointId},
        fault::Result,
        node::Node,
        params::Params,
        reference::{is_identifier, references},
        scope::Scope,
    },
};
use crate::{
    language::{check::foreign, values::node::Kind},
    pipeline::{Input, JobId},
};
use indexmap::IndexMap;
use std::collections::{BTreeSet, HashMap, HashSet};

pub struct Matrix {
    pub axes: Vec<AxisId>,
    /// The inherited axes and the sweeps that its labels and values depend on.
    pub relevant: BTreeSet<AxisId>,
    /// For each axis, its labels as written and what they depend on.
    written: Vec<(Node, BTreeSet<AxisId>)>,
    /// For each axis that is an `!each`, the position of its input.
    each: Vec<Option<usize>>,
}

impl Matrix {
    pub fn read(
        stage: &Declaration,
        inherited: &[AxisId],
        params: &Params,
        axes: &mut Axes,
    ) -> Result<Self> {
        let mut matrix = Self {
            axes: Vec::new(),
            relevant: BTreeSet::new(),
            written: Vec::new(),
            each: Vec::new(),
        };
        let Some(written) = stage.body.field("matrix") else { return Ok(matrix) };
        for (name, entry) in written.mapping("axes to labels, such as `{seed: [0, 1]}`")? {
            if !is_identifier(name) {
                let fault = entry.key.fault(format!("an axis cannot be named `{name}`"));
                return Err(fault.hint("use letters, digits and `_`"));
            }
            let Some(axis) = axes.add_matrix(name) else {
                let swept = params.swept.iter().find(|swept| swept.path == *name);
                let message = format!("`{name}` is already an axis of `{}`", stage.name);
                let fault = swept.map_or(entry.key, |swept| swept.span).fault(message);
                return Err(fault.hint("change that stage's `matrix`, or the param that it lists"));
            };
            if inherited.contains(&axis) {
                let fault = entry.key.fault(format!("the inputs already bring the axis `{name}`"));
                return Err(fault.hint("`where` keeps some of its labels"));
            }
            let visible = |name: &str| axes.of_matrix(name).filter(|it| inherited.contains(it));
            let relevant = params.trace(references(&entry.value), visible);
            matrix.axes.push(axis);
            matrix.each.push(stage.each.iter().find(|it| it.0 == *name).map(|it| it.1));
            matrix.relevant.extend(&relevant);
            matrix.written.push((entry.value.clone(), relevant));
        }
        Ok(matrix)
    }

    /// Each of the `rows` with each combination of the labels that `filter` keeps.
    pub fn multiply(
        &self,
        rows: Table,
        listings: &HashMap<JobId, Listing>,
        filter: &Filter,
        params: &Params,
        axes: &mut Axes,
        budget: Budget,
    ) -> Result<Table> {
        if self.axes.is_empty() {
            budget.allow(rows.len())?;
            return Ok(rows);
        }
        // An axis has one list of labels for each combination of what it depends on.
        let (mut lists, mut chosen) = (IndexMap::new(), Vec::new());
        let columns: Vec<_> = self.written.iter().map(|(_, on)| rows.columns(on)).collect();
        let mut count = 0usize;
        for row in 0..rows.len() {
            let mut product = 1usize;
            for (own, (written, _)) in self.written.iter().enumerate() {
                let input = self.each[own].and_then(|slot| {
                    match rows.inputs(row)[rows.slots.iter().position(|&it| it == slot)?] {
                        Input::Job(job) => Some(job),
                        Input::Gathered(_) => None,
                    }
                });
                let key = (own, rows.pick(row, &columns[own]).collect::<Vec<_>>(), input);
                if !lists.contains_key(&key) {
                    let all = match input {
                        Some(job) => entries(self.axes[own], &listings[&job], written, axes),
                        None => Scope::new(params, axes, rows.row(row)).resolve(written).and_then(
                            |labels| {
                                foreign::check(&labels, params)?;
                                points(self.axes[own], &labels, axes)
                            },
                        ),
                    };
                    let all = all.map_err(|fault| match key.1.is_empty() {
                        true => fault,
                        false => fault.in_job(&axes.job_name(budget.stage, rows.row(row))),
                    })?;
                    let mut kept = all.clone();
                    filter.apply(&mut kept, axes);
                    lists.insert(key.clone(), (all, kept));
                }
                let (position, _, (_, kept)) = lists.get_full(&key).expect("it was just added");
                product = product.saturating_mul(kept.len());
                chosen.push(position);
            }
            count = count.saturating_add(product);
            budget.allow(count)?;
        }
        if !lists.is_empty() {
            filter.check_labels(true, &lists.values().map(|it| &it.0).collect::<Vec<_>>(), axes)?;
        }

        let mut table = Table::new([&rows.axes[..], &self.axes].concat(), rows.slots.clone());
        let mut points: Vec<PointId> = Vec::new();
        for (row, chosen) in chosen.chunks(self.axes.len()).enumerate() {
            let lists = || chosen.iter().map(|&position| &lists[position].1);
            let combinations = lists().fold(1usize, |count, list| count.saturating_mul(list.len()));
            for combination in 0..combinations {
                rows.row(row).clone_into(&mut points);
                let mut stride = combinations;
                points.extend(lists().map(|list| {
                    stride /= list.len();
                    list.row(combination / stride % list.len())[0]
                }));
                table.push(&points, rows.inputs(row));
            }
        }
        Ok(table)
    }
}

/// The points of an `!each`. Where the input has failed, one job stands for all, and is skipped.
fn entries(axis: AxisId, listing: &Listing, written: &Node, axes: &mut Axes) -> Result<Table> {
    let names = match listing {
        Listing::Entries(names) => names.to_vec(),
        Listing::Failed => vec!["?".into()],
        Listing::Unknown => vec!["…".into()],
    };
    let names = names.into_iter().map(|name| Node::verbatim(name, written.span));
    let table = points(axis, &Node::new(Kind::List(names.collect()), written.span), axes)?;
    if matches!(listing, Listing::Unknown) {
        axes.mark_as_guess(table.row(0)[0]);
    }
    Ok(table)
}

/// The points of a list of values, or of a mapping from label to value.
fn points(axis: AxisId, labels: &Node, axes: &mut Axes) -> Result<Table> {
    if labels.is_null() {
        return Err(labels.expected("a list of labels"));
    }
    let list = labels.labelled();
    let (points, mut seen) = (axes.add_matrix_points(axis, &list), HashSet::new());
    for (&point, (_, value)) in points.iter().zip(list) {
        if !seen.insert(axes[point].label) {
            let label = &axes[point].parts[0].coordinate.label;
            return Err(value.span.fault(format!("the label `{label}` is given twice")));
        }
    }
    Ok(Table::along(axis, points))
}
