//! A convolution or a dense layer on the card: its weights, and the products of its [`Shape`].

use super::{
    Products,
    command::{Arithmetic, Matrices, Product},
    layout::{Format, Layout, View},
    memory::Buffer,
    parameter::{Descent, Parameter},
    shape::Shape,
    stream::Stream,
};
use crate::{
    Fault, State,
    geometry::{Geometry, Side},
    plan::Step,
};
use std::ops::Range;

/// The most columns, and the deepest sums, for which our own kernel beats cuBLAS.
const THIN: [usize; 2] = [8, 512];

#[derive(Debug)]
pub(super) struct Linear {
    shape: Shape,
    pub input: Side,
    format: Format,
    arithmetic: Arithmetic,
    /// Wide and narrow.
    layouts: [Layout; 2],
    pub weight: Parameter,
    pub bias: Parameter,
    /// `narrow × depth`, and `wide × (reach · narrow)` with the last taps first. Both have their
    /// sums along the rows, which Hopper's tensor cores need for TF32.
    narrowing: Buffer,
    widening: Buffer,
    /// For the passes and for the weights' gradient, which may run at once. Each lane has a part.
    workspaces: [Buffer; 2],
}

impl Linear {
    pub fn new(
        stream: &Stream,
        (products, has_tf32): (Products, bool),
        state: &State,
        step: &Step,
        geometry: &Geometry,
    ) -> Result<Self, Fault> {
        let (format, arithmetic) = match (products, geometry.is_thin(), has_tf32) {
            (Products::Tf32, false, true) => (Format::F32, Arithmetic::Tf32),
            (Products::Bf16, false, true) => (Format::Bf16, Arithmetic::Bf16),
            (Products::Bf16, false, false) => (Format::Bf16InF32, Arithmetic::F32),
            _ => (Format::F32, Arithmetic::F32),
        };
        let shape = Shape::new(geometry);
        let workspace = || stream.empty(shape.lanes * shape.workspace() / size_of::<f32>());
        let shares = shape.lanes * shape.shares;
        let linear = Self {
            shape,
            input: geometry.input(),
            format,
            arithmetic,
            layouts: [shape.layout(stream, Side::Wide)?, shape.layout(stream, Side::Narrow)?],
            weight: Parameter::new(stream, state, step.name("weight"), shape.weights(), shares)?,
            bias: Parameter::plain(stream, state, step.name("bias"))?,
            narrowing: format.zeros(stream, shape.depth * shape.narrow)?,
            widening: format.zeros(stream, shape.wide * shape.reach * shape.narrow)?,
            workspaces: [workspace()?, workspace()?],
        };
        linear.pack(stream).map(|()| linear)
    }

    fn pack(&self, stream: &Stream) -> Result<(), Fault> {
        let (Shape { wide, narrow, depth, reach, .. }, format) = (self.shape, self.format as usize);
        let (from, to) = (&self.weight.values, [&self.narrowing, &self.widening]);
        stream.launch(
            "pack",
            depth * narrow,
            &[&narrow, &wide, &depth, &reach, &format, from, to[0], to[1]],
        )
    }

    pub fn update(&self, stream: &Stream, descent: Descent) -> Result<(), Fault> {
        self.weight.update(stream, descent)?;
        self.bias.update(stream, descent)?;
        self.pack(stream)
    }

    /// Its padding stays zero, as no value has a place there.
    pub fn operand(&self, stream: &Stream, side: Side, samples: usize) -> Result<Buffer, Fault> {
        self.format.zeros(stream, self.shape.length(side, samples))
    }

    /// Of a product that gives that side.
    pub fn layout(&self, side: Side) -> &Layout {
        &self.layouts[usize::from(side == Side::Narrow)]
    }

    pub fn view(&self, side: Side, operand: &Buffer) -> View {
        let lead = if side == Side::Narrow { self.shape.reach - 1 } else { 0 };
        self.layout(side).within(self.rows(side, operand, self.format, lead).address, self.format)
    }

    /// Every `reach`th row from `first` on.
    fn rows(&self, side: Side, buffer: &Buffer, format: Format, first: usize) -> Matrices {
        let columns = self.shape.columns(side);
        let address = buffer.at(format.bytes(first * columns));
        Matrices { address, pitch: self.shape.reach * columns, stride: 0, transposed: false }
    }

    /// The lane of one of the interleaved products, and its part of a workspace.
    fn lane(&self, workspace: &Buffer, product: usize) -> (usize, (u64, usize)) {
        let (lane, bytes) = (product % self.shape.lanes, self.shape.workspace());
        (lane, (workspace.at(lane * bytes), bytes))
    }

    /// The other side of some of an operand's samples, with no bias.
    pub fn multiply(
        &self,
        stream: &Stream,
        side: Side,
        operand: &Buffer,
        samples: Range<usize>,
    ) -> Result<Buffer, Fault> {
        let (Shape { narrow, reach, .. }, arithmetic) = (self.shape, self.arithmetic);
        let (weights, depth) = match side {
            Side::Wide => (&self.narrowing, self.shape.depth),
            Side::Narrow => (&self.widening, reach * narrow),
        };
        let (rows, columns) = (self.shape.part(samples.len()), self.shape.columns(side.other()));
        let result = stream.empty(reach * rows * columns)?;
        let patches =
            |first| self.rows(side, operand, self.format, samples.start * self.shape.rows + first);
        let pitch = self.shape.columns(side);
        let in_fours = pitch.is_multiple_of(4) && depth.is_multiple_of(4);
        if columns <= THIN[0] && depth <= THIN[1] && in_fours {
            let (threads, first) = (reach * rows * columns.div_ceil(4), patches(0).address);
            stream.launch(
                "multiply_thin",
                threads,
                &[&columns, &depth, &pitch, &first, weights, &result],
            )?;
            return Ok(result);
        }
        let b = Matrices { address: weights.at(0), pitch: depth, stride: 0, transposed: true };
        for first in 0..reach {
            let (a, c) = (patches(first), self.rows(side.other(), &result, Format::F32, first));
            let ((lane, workspace), count, add) = (self.lane(&self.workspaces[0], first), 1, false);
            stream.multiply(Product {
                a,
                b,
                c,
                count,
                rows,
                depth,
                columns,
                arithmetic,
                add,
                lane,
                workspace,
            })?;
        }
        Ok(result)
    }

    /// Adds to the weights' gradient, given the operands of the input and of the output's gradient.
    pub fn learn(
        &self,
        stream: &Stream,
        [input, output]: &[Buffer; 2],
        samples: usize,
    ) -> Result<(), Fault> {
        let Shape { depth: rows, narrow: columns, reach, shares: count, .. } = self.shape;
        let (wide, narrow) =
            if self.input == Side::Wide { (input, output) } else { (output, input) };
        let (depth, arithmetic) = (self.shape.part(samples).div_ceil(count), self.arithmetic);
        let shares =
            |it: Matrices, transposed| Matrices { stride: depth * it.pitch, transposed, ..it };
        (0..reach).try_for_each(|first| {
            let a = shares(self.rows(Side::Wide, wide, self.format, first), true);
            let b = shares(self.rows(Side::Narrow, narrow, self.format, reach - 1 + first), false);
            let ((lane, workspace), stride) =
                (self.lane(&self.workspaces[1], first), rows * columns);
            let address = self.weight.gradient.at(lane * count * stride * size_of::<f32>());
            let (c, add) = (Matrices { address, pitch: columns, stride, transposed: false }, true);
            stream.multiply(Product {
                a,
                b,
                c,
                count,
                rows,
                depth,
                columns,
                arithmetic,
                add,
                lane,
                workspace,
            })
        })
    }
}
