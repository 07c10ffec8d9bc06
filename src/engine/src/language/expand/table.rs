//! Jobs in the making: a row each, with a column for each axis and for each input.

use crate::language::values::{
    axes::{Axes, AxisId, PointId},
    fault::{Result, Span},
    limits,
};
use crate::pipeline::Input;
use std::collections::HashMap;

#[derive(Clone, Default)]
pub struct Table {
    pub axes: Vec<AxisId>,
    /// For each column of inputs, its position among the stage's.
    pub slots: Vec<usize>,
    len: usize,
    points: Vec<PointId>,
    inputs: Vec<Input>,
}

/// How many jobs a stage may still have. Rows are counted before they are made.
#[derive(Clone, Copy)]
pub struct Budget<'a> {
    pub stage: &'a str,
    pub span: Span,
    /// The jobs of earlier stages.
    pub spent: usize,
}

impl Budget<'_> {
    pub fn allow(&self, rows: usize) -> Result<()> {
        if rows.saturating_add(self.spent) <= limits::JOBS {
            return Ok(());
        }
        let (stage, limit) = (self.stage, limits::JOBS);
        let message = format!("`{stage}` takes the pipeline past the limit of {limit} jobs");
        Err(self.span.fault(format!("{message}: it has at least {rows}")))
    }
}

impl Table {
    pub fn new(axes: Vec<AxisId>, slots: Vec<usize>) -> Self {
        Self { axes, slots, ..Self::default() }
    }

    /// One row with nothing in it.
    pub fn unit() -> Self {
        Self { len: 1, ..Self::default() }
    }

    /// A row for each of the `points`.
    pub fn along(axis: AxisId, points: Vec<PointId>) -> Self {
        Self { axes: vec![axis], len: points.len(), points, ..Self::default() }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn row(&self, row: usize) -> &[PointId] {
        &self.points[row * self.axes.len()..][..self.axes.len()]
    }

    pub fn inputs(&self, row: usize) -> &[Input] {
        &self.inputs[row * self.slots.len()..][..self.slots.len()]
    }

    pub fn column(&self, axis: AxisId) -> Option<usize> {
        self.axes.iter().position(|&other| other == axis)
    }

    /// The columns of those of the `axes` that the table has.
    pub fn columns<'a>(&self, axes: impl IntoIterator<Item = &'a AxisId>) -> Vec<usize> {
        axes.into_iter().filter_map(|&axis| self.column(axis)).collect()
    }

    pub fn pick(&self, row: usize, columns: &[usize]) -> impl Iterator<Item = PointId> {
        columns.iter().map(move |&column| self.row(row)[column])
    }

    /// What `row` is matched by in these `columns`.
    pub fn labels(&self, row: usize, columns: &[usize], axes: &Axes) -> Vec<PointId> {
        self.pick(row, columns).map(|point| axes[point].label).collect()
    }

    pub fn push(&mut self, points: &[PointId], inputs: &[Input]) {
        debug_assert_eq!((points.len(), inputs.len()), (self.axes.len(), self.slots.len()));
        self.points.extend_from_slice(points);
        self.inputs.extend_from_slice(inputs);
        self.len += 1;
    }

    pub fn retain(&mut self, keep: impl Fn(&[PointId]) -> bool) {
        self.keep_rows(&Vec::from_iter((0..self.len).filter(|&row| keep(self.row(row)))));
    }

    pub fn keep_rows(&mut self, rows: &[usize]) {
        let mut kept = Self::new(self.axes.clone(), self.slots.clone());
        rows.iter().for_each(|&row| kept.push(self.row(row), self.inputs(row)));
        *self = kept;
    }

    /// Each pair of rows that agree on the labels of the axes that both tables have.
    pub fn join(&self, other: &Table, axes: &mut Axes, budget: Budget) -> Result<Table> {
        let (shared, added): (Vec<_>, Vec<_>) =
            other.axes.iter().partition(|&&axis| self.column(axis).is_some());
        let (ours, theirs) = (self.columns(&shared), other.columns(&shared));
        let mut index: HashMap<Vec<PointId>, Vec<usize>> = HashMap::new();
        for row in 0..other.len {
            index.entry(other.labels(row, &theirs, axes)).or_default().push(row);
        }
        let matches =
            |row| index.get(&self.labels(row, &ours, axes)).map_or(&[][..], Vec::as_slice);
        let matches: Vec<&[usize]> = (0..self.len).map(matches).collect();
        budget.allow(matches.iter().map(|rows| rows.len()).sum())?;

        let slots = [&self.slots[..], &other.slots].concat();
        let mut joined = Self::new([&self.axes[..], &added].concat(), slots);
        let added = other.columns(&added);
        for (row, matches) in matches.into_iter().enumerate() {
            for &partner in matches {
                let start = joined.points.len();
                joined.points.extend_from_slice(self.row(row));
                for (&column, point) in ours.iter().zip(other.pick(partner, &theirs)) {
                    let cell = &mut joined.points[start + column];
                    *cell = axes.reconcile(*cell, point);
                }
                joined.points.extend(other.pick(partner, &added));
                joined.inputs.extend(self.inputs(row).iter().chain(other.inputs(partner)));
                joined.len += 1;
            }
        }
        Ok(joined)
    }
}
