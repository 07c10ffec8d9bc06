//! One step of a plan on the card.

use super::{
    Products,
    layout::{Layout, View},
    linear::Linear,
    memory::Buffer,
    norm::Norm,
    parameter::{Descent, Parameter},
    stream::Stream,
    transfer::Gates,
};
use crate::{
    Fault, State,
    geometry::Side,
    plan::{Operation, Step},
};
use std::ops::Range;

/// Which of a step's two operands: its input, or the gradient of its output.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum End {
    Input,
    Output,
}

#[derive(Debug)]
pub(super) struct Unit {
    pub step: Step,
    pub kind: Kind,
    /// Of the output, and of a batch norm's input.
    plain: Layout,
}

#[derive(Debug)]
pub(super) enum Kind {
    Linear(Box<Linear>),
    Norm(Box<Norm>),
    /// A crop is only a layout, in which some values have no place.
    Crop(Layout),
}

/// What a step remembers of a batch.
#[derive(Debug)]
pub(super) struct Trace {
    /// By [`End`].
    pub operands: [Buffer; 2],
    pub gates: Buffer,
}

impl Unit {
    pub fn new(
        stream: &Stream,
        products: (Products, bool),
        state: &State,
        step: Step,
    ) -> Result<Self, Fault> {
        let kind = match step.operation {
            Operation::Linear(it) => {
                Kind::Linear(Linear::new(stream, products, state, &step, &it)?.into())
            }
            Operation::Norm => Kind::Norm(Norm::new(stream, state, step)?.into()),
            Operation::Crop(crop) => {
                Kind::Crop(Layout::new(stream, [step.input, 1, step.output], |_, at| {
                    let at = at.checked_sub(crop.start)?;
                    let (row, column) = (at / crop.pitch, at % crop.pitch);
                    (row < crop.rows && column < crop.run).then_some(row * crop.run + column)
                })?)
            }
        };
        Ok(Self { step, kind, plain: Layout::plain(step.output) })
    }

    pub fn trace(&self, stream: &Stream, samples: usize) -> Result<Trace, Fault> {
        let length = samples * self.step.output;
        let operand = |end| match &self.kind {
            Kind::Linear(linear) => linear.operand(stream, side(linear, end), samples),
            _ => stream.empty(length),
        };
        Ok(Trace {
            operands: [operand(End::Input)?, operand(End::Output)?],
            gates: stream.empty((samples * Gates::bytes(&self.step)).div_ceil(size_of::<f32>()))?,
        })
    }

    /// What [`Self::forward`] or [`Self::backward`] gave, for the samples from `first` on.
    pub fn result(&self, end: End, result: &Buffer, first: usize) -> View {
        // A crop gives its whole operand back.
        let skipped = if matches!(self.kind, Kind::Crop(_)) { first } else { 0 };
        self.layout(end).over(result).skip(skipped)
    }

    fn layout(&self, end: End) -> &Layout {
        match (&self.kind, end) {
            (Kind::Linear(linear), _) => linear.layout(side(linear, end)),
            (Kind::Crop(kept), End::Input) => kept,
            _ => &self.plain,
        }
    }

    pub fn operand(&self, trace: &Trace, end: End) -> View {
        let operand = &trace.operands[end as usize];
        match &self.kind {
            Kind::Linear(linear) => linear.view(side(linear, end), operand),
            _ => self.layout(end).over(operand),
        }
    }

    /// The output before its bias, from the input's operand. A batch norm takes all samples.
    pub fn forward(
        &self,
        stream: &Stream,
        trace: &Trace,
        samples: Range<usize>,
        trains: bool,
    ) -> Result<Buffer, Fault> {
        let [input, _] = &trace.operands;
        match &self.kind {
            Kind::Linear(linear) => linear.multiply(stream, linear.input, input, samples),
            Kind::Norm(norm) => norm.forward(stream, input, samples.len(), trains),
            Kind::Crop(_) => Ok(input.clone()),
        }
    }

    /// The input's gradient, from the output's operand.
    pub fn backward(
        &self,
        stream: &Stream,
        trace: &Trace,
        samples: Range<usize>,
    ) -> Result<Buffer, Fault> {
        let [_, output] = &trace.operands;
        match &self.kind {
            Kind::Linear(linear) => linear.multiply(stream, linear.input.other(), output, samples),
            Kind::Norm(norm) => norm.backward(stream, &trace.operands, samples.len()),
            Kind::Crop(_) => Ok(output.clone()),
        }
    }

    /// Adds to the weights' gradient, from both operands.
    pub fn learn(&self, stream: &Stream, trace: &Trace, samples: usize) -> Result<(), Fault> {
        match &self.kind {
            Kind::Linear(linear) => linear.learn(stream, &trace.operands, samples),
            _ => Ok(()),
        }
    }

    pub fn update(&self, stream: &Stream, descent: Descent) -> Result<(), Fault> {
        match &self.kind {
            Kind::Linear(linear) => linear.update(stream, descent),
            _ => self.parameters().try_for_each(|it| it.update(stream, descent)),
        }
    }

    pub fn bias(&self) -> Option<&Parameter> {
        self.parameters().last()
    }

    pub fn parameters(&self) -> impl Iterator<Item = &Parameter> {
        let both = match &self.kind {
            Kind::Linear(linear) => Some([&linear.weight, &linear.bias]),
            Kind::Norm(norm) => Some([&norm.scale, &norm.shift]),
            Kind::Crop(_) => None,
        };
        both.into_iter().flatten()
    }
}

fn side(linear: &Linear, end: End) -> Side {
    if end == End::Input { linear.input } else { linear.input.other() }
}
