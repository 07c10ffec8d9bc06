//! A stage's `where` and `exclude`.

use super::table::Table;
use crate::language::values::{
    axes::{Axes, AxisId, Guess, PointId},
    fault::{Result, Span},
    node::Node,
    params::Params,
    spelling,
};
use indexmap::IndexMap;
use serde_json::Number;
use std::collections::HashMap;

/// Some labels of one axis.
pub struct Choice {
    pub axis: AxisId,
    part: usize,
    /// Each with the value that named it.
    labels: IndexMap<String, Node>,
    /// The position of each in `labels`, by its plain spelling.
    plain: HashMap<String, usize>,
}

impl Choice {
    /// A choice of no label yet, on the axis `name` of those `known`.
    pub fn new(name: &str, span: Span, known: &[AxisId], axes: &Axes) -> Result<Self> {
        match axes.find(name).filter(|(axis, _)| known.contains(axis)) {
            Some((axis, part)) => {
                Ok(Self { axis, part, labels: IndexMap::new(), plain: HashMap::new() })
            }
            None => Err(span.unknown("axis", name, axes.all_names(known))),
        }
    }

    pub fn add(&mut self, label: &Node) {
        let (position, _) = self.labels.insert_full(label.label(), label.clone());
        self.plain.insert(plain_spelling(&label.plain_label()), position);
    }

    pub fn label<'a>(&self, point: PointId, axes: &'a Axes) -> &'a str {
        &axes[point].parts[self.part].coordinate.label
    }

    pub fn admits(&self, point: PointId, axes: &Axes) -> bool {
        axes[point].guess == Guess::Entry || self.position(point, axes).is_some()
    }

    /// A value also chooses a label that spells it another way, as `1` does `1.0`, and as `0.001`
    /// does a mapping's key `1e-3`.
    fn position(&self, point: PointId, axes: &Axes) -> Option<usize> {
        let part = &axes[point].parts[self.part];
        let label = &part.coordinate.label;
        let exact = self.labels.get_index_of(label);
        if exact.is_some() || part.has_twin {
            return exact;
        }
        let position = *self.plain.get(&plain_spelling(part.coordinate.plain_label()))?;
        // Two texts, such as the versions `3.1` and `3.10`, are never the same.
        let is_value = || !part.value.is_text() && part.value.label() == *label;
        (!self.labels[position].is_text() || is_value()).then_some(position)
    }

    /// Refuses a label that none of the `points` has.
    pub fn check(&self, points: impl Iterator<Item = PointId>, axes: &Axes) -> Result<()> {
        let known: IndexMap<&str, _> = points.map(|it| (self.label(it, axes), it)).collect();
        if known.values().any(|&it| axes[it].guess == Guess::Entry) {
            return Ok(());
        }
        let mut found = vec![false; self.labels.len()];
        known.values().filter_map(|&it| self.position(it, axes)).for_each(|at| found[at] = true);
        match self.labels.iter().zip(found).find(|(_, found)| !found) {
            None => Ok(()),
            Some(((label, given), _)) => {
                let noun = format!("`{}` label", axes.names(self.axis)[self.part]);
                Err(given.span.unknown(&noun, label, known.into_keys()))
            }
        }
    }
}

/// A label that reads as a number in that number's plain spelling, and any other as it is.
fn plain_spelling(label: &str) -> String {
    match label.parse::<Number>() {
        Ok(number) => spelling::plain(&number).to_string(),
        Err(_) => label.to_owned(),
    }
}

/// The points that `tables` have on an axis.
pub fn points_on<'a>(
    axis: AxisId,
    tables: impl IntoIterator<Item = &'a Table>,
) -> impl Iterator<Item = PointId> {
    let columns = tables.into_iter().filter_map(move |table| Some((table, table.column(axis)?)));
    columns.flat_map(|(table, column)| (0..table.len()).map(move |row| table.row(row)[column]))
}

#[derive(Default)]
pub struct Filter {
    keep: Vec<Choice>,
    exclusions: Vec<(Vec<Choice>, Span)>,
    /// The stage's own axes. An input's axis of the same name is gathered, and another thing.
    own: Vec<AxisId>,
}

impl Filter {
    pub fn read(
        body: &Node,
        (inherited, own): (&[AxisId], &[AxisId]),
        params: &Params,
        axes: &Axes,
    ) -> Result<Self> {
        let known = [inherited, own].concat();
        let choices = |node: &Node| -> Result<Vec<Choice>> {
            let mut choices = Vec::new();
            for (name, entry) in node.mapping("axes to labels, such as `{dataset: bbh}`")? {
                let mut choice = Choice::new(name, entry.key, &known, axes)?;
                match entry.value.entries() {
                    Some(labelled) => labelled.iter().for_each(|(label, entry)| {
                        choice.add(&Node::verbatim(label.clone(), entry.key));
                    }),
                    None => entry.value.items().iter().for_each(|label| choice.add(label)),
                }
                choices.push(choice);
            }
            Ok(choices)
        };
        let mut filter = Self { own: own.to_vec(), ..Self::default() };
        if let Some(keep) = body.field("where") {
            filter.keep = choices(&params.fixed(keep)?)?;
        }
        if let Some(exclude) = body.field("exclude") {
            for combination in params.fixed(exclude)?.items() {
                filter.exclusions.push((choices(combination)?, combination.span));
            }
        }
        Ok(filter)
    }

    fn choices(&self) -> impl Iterator<Item = &Choice> {
        self.keep.iter().chain(self.exclusions.iter().flat_map(|it| &it.0))
    }

    pub fn names(&self, axis: AxisId) -> bool {
        self.choices().any(|it| it.axis == axis)
    }

    /// Refuses unknown labels of the stage's `own` axes, or else of the others.
    pub fn check_labels(&self, own: bool, tables: &[&Table], axes: &Axes) -> Result<()> {
        self.choices()
            .filter(|choice| self.own.contains(&choice.axis) == own)
            .try_for_each(|it| it.check(points_on(it.axis, tables.iter().copied()), axes))
    }

    /// Refuses an exclusion whose axes are together in none of the `tables`.
    pub fn check_exclusions(&self, tables: &[&Table]) -> Result<()> {
        for (choices, span) in &self.exclusions {
            let has_all = |table: &&Table| choices.iter().all(|it| table.column(it.axis).is_some());
            if !tables.iter().any(has_all) {
                return Err(span.fault("no job has all of these axes, so this excludes nothing"));
            }
        }
        Ok(())
    }

    pub fn apply_to_input(&self, table: &mut Table, axes: &Axes) {
        self.apply_without(&self.own, table, axes);
    }

    pub fn apply(&self, table: &mut Table, axes: &Axes) {
        self.apply_without(&[], table, axes);
    }

    /// Drops the rows that the table's own axes suffice to rule out.
    fn apply_without(&self, hidden: &[AxisId], table: &mut Table, axes: &Axes) {
        let column = |it: &Choice| table.column(it.axis).filter(|_| !hidden.contains(&it.axis));
        let keep: Vec<_> = self.keep.iter().filter_map(|it| Some((it, column(it)?))).collect();
        let exclusions: Vec<Vec<_>> = (self.exclusions.iter())
            .filter_map(|(choices, _)| choices.iter().map(|it| Some((it, column(it)?))).collect())
            .collect();
        if keep.is_empty() && exclusions.is_empty() {
            return;
        }
        table.retain(|row| {
            let admits = |&(choice, column): &(&Choice, usize)| choice.admits(row[column], axes);
            let is_named =
                |&(choice, column): &(&Choice, usize)| choice.position(row[column], axes).is_some();
            keep.iter().all(admits) && !exclusions.iter().any(|all| all.iter().all(is_named))
        });
    }
}
