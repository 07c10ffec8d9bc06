//! Every axis of a pipeline and every place on one, numbered so that a job is a row of integers.

use super::node::Node;
use crate::pipeline::Coordinate;
use std::{collections::HashMap, ops::Index, sync::Arc};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct AxisId(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct PointId(u32);

struct Axis {
    /// Zipped params are one axis here, and one each to the user.
    names: Vec<Arc<str>>,
    /// A sweep's points, or `None` for the axis of a `matrix`.
    sweep: Option<Vec<PointId>>,
    /// The first point with each label.
    labels: HashMap<Box<str>, PointId>,
}

/// A label with its value. Stages may give one label different values.
#[derive(Clone)]
pub struct Point {
    pub axis: AxisId,
    /// The first point with this label: what inputs are joined on.
    pub label: PointId,
    /// One for each of the axis's names.
    pub parts: Box<[Part]>,
    /// Joined inputs differ on the value, so that only the label can be used.
    pub disputed: bool,
    /// The value is no more than the label.
    bare: bool,
}

#[derive(Clone)]
pub struct Part {
    pub coordinate: Arc<Coordinate>,
    pub value: Node,
}

#[derive(Default)]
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
        self.axes.push(Axis { names, sweep, labels: HashMap::new() });
        id
    }

    pub fn add_sweep_point(&mut self, axis: AxisId, parts: Vec<(String, Node)>) {
        let id = PointId(self.points.len() as u32);
        let names = self.names(axis).iter();
        let parts = names.zip(parts).map(|(name, (label, value))| Part::new(name, label, value));
        let point = Point { axis, label: id, parts: parts.collect(), disputed: false, bare: false };
        self.points.push(point);
        self.axes[axis.0 as usize].sweep.get_or_insert_default().push(id);
    }

    /// Without a `label`, the value serves as one.
    pub fn add_matrix_point(&mut self, axis: AxisId, label: Option<&str>, value: &Node) -> PointId {
        let id = PointId(self.points.len() as u32);
        let (bare, text) = (label.is_none(), label.map_or_else(|| value.label(), String::from));
        let Axis { names, labels, .. } = &mut self.axes[axis.0 as usize];
        let label = *labels.entry(text.as_str().into()).or_insert(id);
        let parts = Box::new([Part::new(&names[0], text, value.clone())]);
        self.points.push(Point { axis, label, parts, disputed: false, bare });
        id
    }

    /// The point that stands for two with the same label. A bare label yields to a value.
    pub fn reconcile(&mut self, one: PointId, other: PointId) -> PointId {
        let (a, b) = (&self[one], &self[other]);
        if one == other || a.disputed || (b.bare && !a.bare && !b.disputed) {
            one
        } else if b.disputed || (a.bare && !b.bare) {
            other
        } else if a.parts[0].coordinate == b.parts[0].coordinate {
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
        row.iter().flat_map(|&point| &self[point].parts).map(|part| &part.coordinate)
    }

    /// As [`Pipeline::name`](crate::pipeline::Pipeline::name) will show the job.
    pub fn job_name(&self, stage: &str, row: &[PointId]) -> String {
        let axes: Vec<_> =
            self.coordinates(row).map(|at| format!("{}={}", at.axis, at.label)).collect();
        if axes.is_empty() { stage.to_owned() } else { format!("{stage}[{}]", axes.join(",")) }
    }
}

impl Part {
    fn new(axis: &Arc<str>, label: String, value: Node) -> Self {
        let coordinate = Coordinate { axis: axis.clone(), label, value: value.json() };
        Self { coordinate: Arc::new(coordinate), value }
    }
}
