//! One step of a plan on the card.

use super::{
    Products,
    command::Argument,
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

/// Which of a step's operands: one of the values that it reads, or the gradient of its output.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum End {
    Input(usize),
    Output,
}

#[derive(Debug)]
pub(super) struct Unit {
    pub step: Step,
    pub kind: Kind,
    /// Of the input, and of the output.
    plain: [Layout; 2],
}

#[derive(Debug)]
pub(super) enum Kind {
    Linear(Box<Linear>),
    Norm(Box<Norm>),
    /// A crop is only a layout, in which some values have no place.
    Crop(Layout),
    Activate,
    Average,
    /// Both values are put in one operand, which is the result.
    Concat([Layout; 2]),
    /// They lie end to end, and the last layout sums the halves as it is read.
    Sum([Layout; 2], Layout),
    /// They lie end to end.
    Dot([Layout; 2]),
}

/// What a step remembers of a batch.
#[derive(Debug)]
pub(super) struct Trace {
    /// The inputs, and the gradient of the output.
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
        let Step { input, output, channels, .. } = step;
        let half = |start| Layout::new(stream, [input, 1, 2 * input], |_, at| Some(start + at));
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
            Operation::Activate => Kind::Activate,
            Operation::Average => Kind::Average,
            Operation::Concat(_) => {
                let (positions, first) = (step.positions(), input / step.positions());
                let part = |start: usize, own: usize| {
                    Layout::new(stream, [positions * own, 1, output], |_, at| {
                        Some(at / own * channels + start + at % own)
                    })
                };
                Kind::Concat([part(0, first)?, part(first, channels - first)?])
            }
            Operation::Sum(_) => Kind::Sum(
                [half(0)?, half(input)?],
                Layout::new(stream, [input, 2, 2 * input], |copy, at| Some(copy * input + at))?,
            ),
            Operation::Dot(_) => Kind::Dot([half(0)?, half(input)?]),
        };
        Ok(Self { step, kind, plain: [input, output].map(Layout::plain) })
    }

    pub fn trace(&self, stream: &Stream, samples: usize) -> Result<Trace, Fault> {
        let operand = |end| match (&self.kind, end) {
            (Kind::Linear(linear), _) => linear.operand(stream, side(linear, end), samples),
            (Kind::Average, End::Input(_)) => stream.empty(samples * self.step.input),
            (Kind::Sum(..) | Kind::Dot(_), End::Input(_)) => {
                stream.empty(2 * samples * self.step.input)
            }
            _ => stream.empty(samples * self.step.output),
        };
        Ok(Trace {
            operands: [operand(End::Input(0))?, operand(End::Output)?],
            gates: stream.empty((samples * Gates::bytes(&self.step)).div_ceil(size_of::<f32>()))?,
        })
    }

    /// What [`Self::forward`] or [`Self::backward`] gave, for the samples from `first` on.
    pub fn result(&self, end: End, result: &Buffer, first: usize) -> View {
        let layout = match (&self.kind, end) {
            // Only a linear layer leaves out the samples that were not asked for.
            (Kind::Linear(linear), _) => return linear.layout(side(linear, end)).over(result),
            (Kind::Sum(_, total), End::Output) => total,
            (Kind::Sum(..) | Kind::Dot(_), End::Input(_)) => &self.plain[0],
            _ => self.layout(end),
        };
        layout.over(result).skip(first)
    }

    /// Of an operand of any step but a linear one.
    fn layout(&self, end: End) -> &Layout {
        match (&self.kind, end) {
            (_, End::Output) => &self.plain[1],
            (Kind::Crop(kept), _) => kept,
            (Kind::Concat(both) | Kind::Sum(both, _) | Kind::Dot(both), End::Input(port)) => {
                &both[port]
            }
            _ => &self.plain[0],
        }
    }

    pub fn operand(&self, trace: &Trace, end: End) -> View {
        let operand = &trace.operands[usize::from(end == End::Output)];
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
        let ([input, _], Step { input: size, output, .. }) = (&trace.operands, self.step);
        let length = samples.end * output;
        match &self.kind {
            Kind::Linear(linear) => linear.multiply(stream, linear.input, input, samples),
            Kind::Norm(norm) => norm.forward(stream, input, samples.len(), trains),
            Kind::Average => launch(stream, "average", length, &[&(size / output), &output, input]),
            Kind::Dot(_) => launch(stream, "dot", length, &[&size, input]),
            Kind::Crop(_) | Kind::Activate | Kind::Concat(_) | Kind::Sum(..) => Ok(input.clone()),
        }
    }

    /// The inputs' gradient, from the output's operand.
    pub fn backward(
        &self,
        stream: &Stream,
        trace: &Trace,
        samples: Range<usize>,
    ) -> Result<Buffer, Fault> {
        let ([input, output], Step { input: size, channels, .. }) = (&trace.operands, self.step);
        let length = samples.end * size;
        match &self.kind {
            Kind::Linear(linear) => linear.multiply(stream, linear.input.other(), output, samples),
            Kind::Norm(norm) => norm.backward(stream, &trace.operands, samples.len()),
            Kind::Average => {
                launch(stream, "average_gradient", length, &[&(size / channels), &channels, output])
            }
            Kind::Dot(_) => launch(stream, "dot_gradient", length, &[&size, input, output]),
            Kind::Crop(_) | Kind::Activate | Kind::Concat(_) | Kind::Sum(..) => Ok(output.clone()),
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
            _ => None,
        };
        both.into_iter().flatten()
    }
}

fn side(linear: &Linear, end: End) -> Side {
    if end == End::Output { linear.input.other() } else { linear.input }
}

/// Runs a kernel that has a thread for each value of its last parameter, and gives those values.
fn launch(
    stream: &Stream,
    kernel: &str,
    length: usize,
    arguments: &[&dyn Argument],
) -> Result<Buffer, Fault> {
    let result = stream.empty(length)?;
    stream.launch(kernel, length, &[arguments, &[&result]].concat())?;
    Ok(result)
}
