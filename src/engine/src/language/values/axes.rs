//! Every axis of a pipeline and every place on one, numbered so that a job is a row of integers.

use super::node::Node;

use crate::pipeline::Coordinate;
use std::{
    collections::{HashMap, HashSet},
    ops::Index,
    sync::Arc,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct AxisId(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct PointId(u32);

#[derive(Clone)]
struct Axis {
    /// Zipped params are one axis here, and one each to the user.
    names: Vec<Arc<str>>,
    /// A sweep's points, or `None` for the axis of a `matrix`.
    sweep: Option<Vec<PointId>>,
    /// The first point with each label.
    labels: HashMap<Box<str>, PointId>,
    /// The same by their plain spellings, for the labels that have another.
    plain_labels: HashMap<Box<str>, PointId>,
}

/// A label with its value. Stages may give one label different values.
#[derive(Clone)]
pub struct Point {
    pub axis: AxisId,
    /// The first point with this label: what inputs are joined on.
    pub label: PointId,
    /// One for each of the axis's names. A trial has more, with the values of the search's params.
    pub parts: Box<[Part]>,
    /// Joined inputs differ on the value, so that only the label can be used.
    pub disputed: bool,
    /// The value is no more than the label.
    bare: bool,
    pub guess: Guess,
}

/// What a point stands for until a run knows better.
#[derive(Clone, Copy, PartialEq)]
pub enum Guess {
    No,
    /// The entries of an output that does not exist yet.
    Entry,
    /// A trial that has not been proposed yet.
    Trial,
}

#[derive(Clone)]
pub struct Part {
    pub coordinate: Arc<Coordinate>,
    pub value: Node,
    /// Another label in its list differs from this one only in its spelling, as `1` does from
    /// `1.0`. Elsewhere one spelling stands for the other, in a join and in a `where`.
    pub has_twin: bool,
}

/// A value, and the label that was written for it. Without one, the value serves as its own label.
pub type Labelled<'a> = (Option<&'a str>, &'a Node);

#[derive(Clone, Default)]
pub struct Axes {
    axes: Vec<Axis>,
    /// The axis of each name, and the name's place in it.
    names: HashMap<Arc<str>, (AxisId, usize)>,
    points: Vec<Point>,
    reconciled: HashMap<(PointId, PointId), PointId>,
}

impl Index<PointId> for Axes {
    type Output = Point;

    fn index(&self, point: PointId) -> &Point {
        &self.points[point.0 as usize]
    }
}

impl Axes {
    pub fn add_sweep(&mut self, names: &[&str]) -> AxisId {
        self.add(names, Some(Vec::new()))
    }

    /// The axis that every `matrix` means by `name`, or `None` if a sweep has taken the name.
    pub fn add_matrix(&mut self, name: &str) -> Option<AxisId> {
        if self.find(name).is_some() { self.of_matrix(name) } else { Some(self.add(&[name], None)) }
    }

    fn add(&mut self, names: &[&str], sweep: Option<Vec<PointId>>) -> AxisId {
        let id = AxisId(self.axes.len() as u32);
        let names: Vec<Arc<str>> = names.iter().map(|&name| name.into()).collect();
        self.names.extend(names.iter().enumerate().map(|(part, name)| (name.clone(), (id, part))));
        self.axes.push(Axis { names, sweep, labels: HashMap::new(), plain_labels: HashMap::new() });
        id
    }

    /// `columns` has two lists for each of the axis's names, each with an item for each point: what
    /// was written, which gives the labels, and the values once `--set` has been applied to them.
    pub fn add_sweep_points(&mut self, axis: AxisId, columns: Vec<(Vec<Labelled>, Vec<Node>)>) {
        let named = self.names(axis).iter().zip(columns);
        let list = |(name, (written, values)): (_, (Vec<_>, Vec<_>))| {
            Part::list(name, &written, values).into_iter()
        };
        let mut parts: Vec<_> = named.map(list).collect();
        while let Some(parts) = parts.iter_mut().map(Iterator::next).collect() {
            let id = PointId(self.points.len() as u32);
            self.points.push(Point {
                axis,
                label: id,
                parts,
                disputed: false,
                bare: false,
                guess: Guess::No,
            });
            self.axes[axis.0 as usize].sweep.get_or_insert_default().push(id);
        }
    }

    pub fn add_trial(
        &mut self,
        axis: AxisId,
        label: Node,
        values: impl Iterator<Item = (String, Node)>,
        is_guess: bool,
    ) {
        let values = Vec::from_iter(values);
        let coordinate = Coordinate {
            axis: self.names(axis)[0].clone(),
            label: label.label(),
            plain: None,
            value: label.json(),
            drawn: values.iter().map(|(path, value)| (path.clone(), value.label())).collect(),
        };
        let coordinate = Arc::new(coordinate);
        let part = |value| Part { coordinate: coordinate.clone(), value, has_twin: false };
        let parts = [label].into_iter().chain(values.into_iter().map(|it| it.1)).map(part);
        let (id, guess) =
            (PointId(self.points.len() as u32), if is_guess { Guess::Trial } else { Guess::No });
        self.points.push(Point {
            axis,
            label: id,
            parts: parts.collect(),
            disputed: false,
            bare: false,
            guess,
        });
        self.axes[axis.0 as usize].sweep.get_or_insert_default().push(id);
    }

    pub fn mark_as_guess(&mut self, point: PointId) {
        self.points[point.0 as usize].guess = Guess::Entry;
    }

    /// Adds a point for each item of one list of a `matrix`.
    pub fn add_matrix_points(&mut self, axis: AxisId, list: &[Labelled]) -> Vec<PointId> {
        let Axis { names, labels, plain_labels, .. } = &mut self.axes[axis.0 as usize];
        let add = |(part, (written, _)): (Part, &Labelled)| {
            let id = PointId(self.points.len() as u32);
            let (exact, plain) = (part.coordinate.label.as_str(), part.coordinate.plain_label());
            let respelt =
                || labels.get(plain).or(plain_labels.get(plain)).filter(|_| !part.has_twin);
            let label = labels.get(exact).or_else(respelt).copied().unwrap_or(id);
            if label == id {
                labels.insert(exact.into(), id);
                if plain != exact {
                    plain_labels.entry(plain.into()).or_insert(id);
                }
            }
            let (parts, bare) = (Box::new([part]), written.is_none());
            self.points.push(Point { axis, label, parts, disputed: false, bare, guess: Guess::No });
            id
        };
        let values = list.iter().map(|&(_, value)| value.clone());
        Part::list(&names[0], list, values).into_iter().zip(list).map(add).collect()
    }

    /// The point that stands for two with the same label. A bare label yields to a value.
    pub fn reconcile(&mut self, one: PointId, other: PointId) -> PointId {
        let (a, b) = (&self[one], &self[other]);
        if one == other || a.disputed || (b.bare && !a.bare && !b.disputed) {
            one
        } else if b.disputed || (a.bare && !b.bare) {
            other
        } else if a.parts[0].coordinate.value == b.parts[0].coordinate.value {
            one
        } else {
            *self.reconciled.entry((one, other)).or_insert_with(|| {
                self.points.push(Point { disputed: true, ..self.points[one.0 as usize].clone() });
                PointId(self.points.len() as u32 - 1)
            })
        }
    }

    pub fn find(&self, name: &str) -> Option<(AxisId, usize)> {
        self.names.get(name).copied()
    }

    pub fn of_matrix(&self, name: &str) -> Option<AxisId> {
        self.find(name).map(|(axis, _)| axis).filter(|&axis| !self.is_sweep(axis))
    }

    pub fn is_sweep(&self, axis: AxisId) -> bool {
        self.axes[axis.0 as usize].sweep.is_some()
    }

    pub fn sweep_points(&self, axis: AxisId) -> &[PointId] {
        self.axes[axis.0 as usize].sweep.as_deref().unwrap_or_default()
    }

    pub fn names(&self, axis: AxisId) -> &[Arc<str>] {
        &self.axes[axis.0 as usize].names
    }

    pub fn all_names<'a>(&'a self, axes: &'a [AxisId]) -> impl Iterator<Item = &'a str> {
        axes.iter().flat_map(|&axis| self.names(axis)).map(|name| &**name)
    }

    pub fn coordinates<'a>(&'a self, row: &[PointId]) -> impl Iterator<Item = &'a Arc<Coordinate>> {
        let named = |&point: &PointId| &self[point].parts[..self.names(self[point].axis).len()];
        row.iter().flat_map(named).map(|part| &part.coordinate)
    }

    /// As [`Pipeline::name`](crate::pipeline::Pipeline::name) will show the job.
    pub fn job_name(&self, stage: &str, row: &[PointId]) -> String {
        let axes: Vec<_> =
            self.coordinates(row).map(|at| format!("{}={}", at.axis, at.label)).collect();
        if axes.is_empty() { stage.to_owned() } else { format!("{stage}[{}]", axes.join(",")) }
    }
}

impl Part {
    /// A part for each item of one list of labels, with the value that it stands for.
    fn list(
        axis: &Arc<str>,
        list: &[Labelled],
        values: impl IntoIterator<Item = Node>,
    ) -> Vec<Self> {
        let spell = |&(written, value): &Labelled| match written {
            Some(label) => (label.to_owned(), label.to_owned()),
            None => (value.label(), value.plain_label()),
        };
        let spellings: Vec<_> = list.iter().map(spell).collect();
        let mut shared = HashSet::new();
        if spellings.iter().any(|(exact, plain)| exact != plain) {
            let mut first = HashMap::new();
            for (exact, plain) in &spellings {
                if *first.entry(plain).or_insert(exact) != exact {
                    shared.insert(plain.clone());
                }
            }
        }
        let part = |((label, plain), value): ((String, String), Node)| {
            let has_twin = shared.contains(&plain);
            let plain = Some(plain).filter(|plain| *plain != label && !has_twin);
            let coordinate = Coordinate {
                axis: axis.clone(),
                label,
                plain,
                value: value.json(),
                drawn: Vec::new(),
            };
            Self { coordinate: Arc::new(coordinate), value, has_twin }
        };
        spellings.into_iter().zip(values).map(part).collect()
    }
}
