//! A network with every shape worked out and checked. It holds no weights.

use crate::{
    Activation, Layer,
    geometry::{Crop, Geometry},
};

/// Batch norm's constants are Keras's.
pub(crate) const NORM_MOMENTUM: f32 = 0.99;
pub const NORM_EPSILON: f64 = 1e-3;

/// The number of one of a network's values. The inputs come first, and then each step's result.
pub type Value = usize;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Plan {
    /// The count of numbers in one sample of each input.
    pub inputs: Vec<usize>,
    /// As they were listed.
    pub layers: Vec<Layer>,
    /// The layer table.
    pub rows: Vec<Row>,
    /// Each reads only earlier values, and the last gives the output.
    pub steps: Vec<Step>,
}

/// One line of a network's layer table.
#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    /// Such as `conv 64, kernel 5, stride 2`.
    pub operation: String,
    pub output: Vec<usize>,
    /// The trained ones: a batch norm's running statistics do not count.
    pub parameters: usize,
}

/// One operation, then an activation, then dropout. Only [`Operation::Linear`], [`Operation::Norm`]
/// and [`Operation::Activate`] have those two.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Step {
    /// The number of its layer, which names its arrays and addresses its dropout.
    pub layer: usize,
    pub operation: Operation,
    /// The value that it reads. An operation on two values names the second.
    pub from: Value,
    /// The count of numbers in one sample of `from`, and of the result.
    pub input: usize,
    pub output: usize,
    /// Of the result.
    pub channels: usize,
    pub activation: Activation,
    pub dropout: f32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operation {
    Linear(Geometry),
    /// Batch norm. Nothing else reads what it reads.
    Norm,
    Crop(Crop),
    /// Nothing but the activation and the dropout.
    Activate,
    /// Each channel's mean over all positions.
    Average,
    Sum(Value),
    /// At each position, the channels of `from` and then those of this value.
    Concat(Value),
    /// The sum of the products with this input, which gets no gradient.
    Dot(Value),
}

impl Plan {
    /// The count of numbers in one sample of the output.
    pub fn output(&self) -> usize {
        self.size(self.values() - 1)
    }

    /// How many values there are.
    pub fn values(&self) -> usize {
        self.inputs.len() + self.steps.len()
    }

    /// The value that the step at this position gives.
    pub fn result(&self, step: usize) -> Value {
        self.inputs.len() + step
    }

    pub fn is_input(&self, value: Value) -> bool {
        value < self.inputs.len()
    }

    /// The count of numbers in one sample of a value.
    pub fn size(&self, value: Value) -> usize {
        let of_step = || self.steps[value - self.inputs.len()].output;
        self.inputs.get(value).copied().unwrap_or_else(of_step)
    }

    /// Each step that reads a value, with 0 if that is its `from` and 1 if it is its second.
    pub fn readers(&self, value: Value) -> impl Iterator<Item = (usize, usize)> {
        self.steps.iter().enumerate().flat_map(move |(index, step)| {
            let ports = step.sources().enumerate();
            ports.filter(move |&(_, source)| source == value).map(move |(port, _)| (index, port))
        })
    }

    pub fn has_norm(&self) -> bool {
        self.steps.iter().any(|step| step.operation == Operation::Norm)
    }

    /// Whether each sample's output is a piecewise-linear function of its own first input, and
    /// other inputs only weight an [`Operation::Dot`].
    pub fn is_piecewise_linear(&self) -> bool {
        let is_weight = |(step, port): (usize, usize)| {
            port == 1 && matches!(self.steps[step].operation, Operation::Dot(_))
        };
        !self.has_norm()
            && self.steps.iter().all(|step| step.activation.slope().is_some())
            && (1..self.inputs.len()).all(|input| self.readers(input).all(is_weight))
    }

    pub fn parameters(&self) -> usize {
        self.rows.iter().map(|row| row.parameters).sum()
    }

    /// The multiplications in one sample's forward pass, with convolutions done directly.
    pub fn multiplications(&self) -> usize {
        let of_step = |step: &Step| match step.operation {
            Operation::Linear(it) => it.positions() * it.weights().iter().product::<usize>(),
            _ => 0,
        };
        self.steps.iter().map(of_step).sum()
    }
}

impl Step {
    /// The one or two values that it reads.
    pub fn sources(&self) -> impl Iterator<Item = Value> + use<> {
        let second = match self.operation {
            Operation::Sum(it) | Operation::Concat(it) | Operation::Dot(it) => Some(it),
            _ => None,
        };
        std::iter::once(self.from).chain(second)
    }

    /// The positions of its result.
    pub fn positions(&self) -> usize {
        self.output / self.channels
    }

    /// The name of one of its arrays in a [`State`](crate::State).
    pub fn name(&self, array: &str) -> String {
        format!("{}.{array}", self.layer)
    }

    /// Its trained arrays, with their shapes.
    pub fn arrays(&self) -> Vec<(&'static str, Vec<usize>)> {
        let each_channel = vec![self.channels];
        match self.operation {
            Operation::Linear(it) => vec![("weight", it.weights()), ("bias", each_channel)],
            Operation::Norm => vec![("scale", each_channel.clone()), ("shift", each_channel)],
            _ => Vec::new(),
        }
    }
}
