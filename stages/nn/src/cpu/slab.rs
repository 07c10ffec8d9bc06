//! A few hundred rows and columns of a layer's weights, packed for the product in both directions.
//!
//! An update takes one line of the columns at a time, so that summing its gradient, stepping it and
//! packing it again all happen in the L1 cache. Slabs do that in parallel.

use super::{
    kernels::{
        activation,
        gemm::{Product, Strides},
        multiplier::Multiplier,
        planes::{Buffer, Planes, View},
        simd::{LINE, Line, with_lines},
        transpose::transpose,
    },
    lowering::Lowering,
    parameter::{Descent, Parameter, Part, add_scaled},
};
use crate::{Arrays, State, geometry::Side};
use std::{ops::Range, sync::OnceLock};

const ROWS: usize = 256;
const COLUMNS: usize = 512;

#[derive(Debug)]
pub(super) struct Slab {
    /// Its rows of each tap, one tap after another.
    pub weights: Parameter,
    layout: Layout,
    planes: Vec<Plane>,
    /// Plane after plane, its weights as the `B` of a product from each side, laid out as
    /// [`Strides::packed`]. They are made when first needed, as some layers go only one way.
    from_wide: OnceLock<Buffer>,
    from_narrow: OnceLock<Buffer>,
}

#[derive(Debug)]
struct Layout {
    multiplier: Multiplier,
    /// The columns of each side that it joins.
    wide: Range<usize>,
    narrow: Range<usize>,
    /// Each tap's values within one line of the columns.
    taps: Vec<Range<usize>>,
}

#[derive(Debug)]
struct Plane {
    index: usize,
    /// The taps that its weights are a sum of, with the share of each.
    shares: Vec<(Range<usize>, f32)>,
    rows: usize,
}

/// A slab's gradient: for each of its planes, laid out as [`Strides::packed`].
pub(super) type SlabGradient = Vec<Buffer>;

impl Slab {
    /// The weight array `name`, cut into slabs. Those of the same narrow columns follow each other.
    pub fn split(
        multiplier: Multiplier,
        state: &State,
        name: &str,
        lowering: &Lowering,
    ) -> Vec<Self> {
        let cut = |all: usize, size| (0..all).step_by(size).map(move |at| at..all.min(at + size));
        let slab = |wide: Range<usize>, narrow: Range<usize>| {
            let (mut rows, mut taps) = (Vec::new(), Vec::new());
            for tap in 0..lowering.taps() {
                let (first, own) = (rows.len(), lowering.weight_rows(tap, wide.clone()));
                rows.extend(own.map(|row| row * lowering.narrow_columns + narrow.start));
                taps.push(first * LINE..rows.len() * LINE);
            }
            let planes = lowering.shares().enumerate().filter_map(|(index, shares)| {
                let shares = taps.iter().cloned().zip(shares.iter().copied());
                let shares =
                    Vec::from_iter(shares.filter(|(tap, it)| *it != 0.0 && !tap.is_empty()));
                let rows = shares.iter().map(|(tap, _)| tap.len() / LINE).max()?;
                Some(Plane { index, shares, rows })
            });
            Self {
                weights: Parameter::new(
                    state,
                    Part { name: name.into(), rows, columns: narrow.len() },
                ),
                planes: planes.collect(),
                layout: Layout { multiplier, wide, narrow, taps },
                from_wide: OnceLock::new(),
                from_narrow: OnceLock::new(),
            }
        };
        let of_columns = |narrow: Range<usize>| {
            cut(lowering.wide_columns, ROWS).map(move |wide| slab(wide, narrow.clone()))
        };
        cut(lowering.narrow_columns, COLUMNS).flat_map(of_columns).collect()
    }

    /// The columns of one side that it touches.
    pub fn columns(&self, side: Side) -> &Range<usize> {
        if side == Side::Wide { &self.layout.wide } else { &self.layout.narrow }
    }

    /// This slab's part of `product = operand · weights`, where `operand` is of the side `from`.
    /// `product` lacks its first `skipped` columns.
    pub fn multiply(
        &self,
        from: Side,
        operand: View,
        product: &mut Planes<&mut [f32]>,
        skipped: usize,
    ) {
        let (read, write) = (self.columns(from).start, self.columns(from.other()).start - skipped);
        for (number, plane) in self.planes.iter().enumerate() {
            let (depth, width) = match from {
                Side::Wide => (plane.rows, self.layout.narrow.len()),
                Side::Narrow => (self.layout.narrow.len(), plane.rows),
            };
            let (b, c) = (Strides::packed(depth), Strides::rows(product.pitch));
            let (rows, lines, a) = (operand.rows, width.div_ceil(LINE), operand.pitch);
            self.layout.multiplier.run::<false>(
                Product { rows, lines, depth, a, b, c, add: read > 0 },
                operand.at(plane.index, 0, read),
                self.packed(from, number),
                product.at_mut(plane.index, 0, write),
            );
        }
    }

    /// Sets `gradient` to this slab's part of `wideᵀ · narrow`, or adds that.
    pub fn correlate(&self, [wide, narrow]: [View; 2], gradient: &mut SlabGradient, add: bool) {
        let layout = &self.layout;
        gradient.resize_with(self.planes.len(), Buffer::default);
        for (&Plane { index, rows, .. }, gradient) in self.planes.iter().zip(gradient) {
            let (b, c, lines) =
                (Strides::rows(narrow.pitch), Strides::packed(rows), layout.lines());
            layout.multiplier.run::<true>(
                Product { rows, lines, depth: wide.rows, a: wide.pitch, b, c, add },
                wide.at(index, 0, layout.wide.start),
                narrow.at(index, 0, layout.narrow.start),
                gradient.reuse(rows * lines * LINE),
            );
        }
    }

    /// Writes the sum of `gradients` to its place in `arrays`.
    pub fn gradient(&self, gradients: &[&SlabGradient], arrays: &mut Arrays) {
        let (mut sum, mut spare) = (vec![0.0; self.weights.values.len()], self.layout.spare());
        for (line, sum) in sum.chunks_mut(self.layout.height()).enumerate() {
            self.layout.sum(&self.planes, gradients, line, sum, &mut spare);
        }
        self.weights.scatter(&sum, arrays);
    }

    /// Steps along the sum of `gradients`, taken in order.
    pub fn update(&mut self, descent: &Descent, gradients: &[&SlabGradient]) {
        let Self { weights, layout, planes, from_wide, from_narrow } = self;
        let mut packed = [(Side::Wide, from_wide.get_mut()), (Side::Narrow, from_narrow.get_mut())];
        let (height, mut sum, mut spare) = (layout.height(), layout.spare(), layout.spare());
        weights.ready(descent);
        with_lines!(descent.isa, L => for line in 0..layout.lines() {
            layout.sum(planes, gradients, line, &mut sum, &mut spare);
            weights.step(descent, line * height, &mut sum);
            for (number, plane) in planes.iter().enumerate() {
                let mixed = plane.mix(&weights.values[line * height..][..height], &mut spare);
                for (from, packed) in &mut packed {
                    if let Some(packed) = packed {
                        layout.pack::<L>(*from, line, mixed, &mut packed[layout.place(*from, plane, number)]);
                    }
                }
            }
        });
    }

    /// One plane's weights, for a product from that side.
    fn packed(&self, from: Side, number: usize) -> &[f32] {
        let layout = &self.layout;
        if from == Side::Wide && layout.taps.len() == 1 && layout.multiplier.is_exact() {
            return &self.weights.values;
        }
        let place = |number: usize| layout.place(from, &self.planes[number], number);
        let pack = || {
            let (mut packed, mut spare) =
                (Buffer::zeros(place(self.planes.len() - 1).end), layout.spare());
            with_lines!(layout.multiplier.isa, L => for (number, plane) in self.planes.iter().enumerate() {
                for (line, values) in self.weights.values.chunks(layout.height()).enumerate() {
                    layout.pack::<L>(from, line, plane.mix(values, &mut spare), &mut packed[place(number)]);
                }
            });
            packed
        };
        let all = if from == Side::Wide { &self.from_wide } else { &self.from_narrow };
        &all.get_or_init(pack)[place(number)]
    }
}

impl Plane {
    /// Its weights in one line of the columns, given the taps'. They may lie in `spare`.
    #[inline(always)]
    fn mix<'a>(&self, taps: &'a [f32], spare: &'a mut [f32]) -> &'a [f32] {
        if let [(tap, 1.0)] = &self.shares[..] {
            return &taps[tap.clone()];
        }
        let mixed = &mut spare[..self.rows * LINE];
        mixed.fill(0.0);
        for (tap, share) in &self.shares {
            add_scaled(mixed, &taps[tap.clone()], *share);
        }
        mixed
    }
}

impl Layout {
    fn lines(&self) -> usize {
        self.narrow.len().div_ceil(LINE)
    }

    /// The values in one line of the columns.
    fn height(&self) -> usize {
        self.taps[self.taps.len() - 1].end
    }

    fn spare(&self) -> Buffer {
        Buffer::zeros(self.height())
    }

    /// Where the plane of that `number` lies among the packed ones. Only the last can lack rows.
    #[inline(always)]
    fn place(&self, from: Side, plane: &Plane, number: usize) -> Range<usize> {
        let length = |rows: usize| match from {
            Side::Wide => rows * self.lines() * LINE,
            Side::Narrow => self.narrow.len() * rows.next_multiple_of(LINE),
        };
        let start = number * length(self.wide.len());
        start..start + length(plane.rows)
    }

    /// The columns that a line has.
    #[inline(always)]
    fn width(&self, line: usize) -> usize {
        LINE.min(self.narrow.len() - line * LINE)
    }

    /// Writes one line of a plane's weights to `packed`. The lines must come in order.
    #[inline(always)]
    fn pack<L: Line>(&self, from: Side, line: usize, mixed: &[f32], packed: &mut [f32]) {
        if from == Side::Wide {
            let column = &mut packed[line * mixed.len()..][..mixed.len()];
            column.copy_from_slice(mixed);
            return self.multiplier.prepare(column, mixed.len() / LINE);
        }
        let mut padded;
        for (mut square, to) in
            mixed.chunks(LINE * LINE).zip(packed.chunks_mut(self.narrow.len() * LINE))
        {
            if square.len() < LINE * LINE {
                padded = [0.0; LINE * LINE];
                padded[..square.len()].copy_from_slice(square);
                square = &padded;
            }
            transpose::<L>(square, LINE, self.width(line), &mut to[line * LINE * LINE..], LINE);
        }
        if line + 1 == self.lines() {
            self.multiplier.prepare(packed, self.narrow.len());
        }
    }

    /// Sets `sum` to the taps' gradient in one line of the columns: the transpose of [`Plane::mix`].
    #[inline(always)]
    fn sum(
        &self,
        planes: &[Plane],
        gradients: &[&SlabGradient],
        line: usize,
        sum: &mut [f32],
        spare: &mut [f32],
    ) {
        let Some((first, others)) = gradients.split_first() else { return sum.fill(0.0) };
        let is_mixed = self.taps.len() > 1;
        if is_mixed {
            sum.fill(0.0);
        }
        for (number, plane) in planes.iter().enumerate() {
            let span = line * plane.rows * LINE..(line + 1) * plane.rows * LINE;
            let total = &mut if is_mixed { &mut *spare } else { &mut *sum }[..span.len()];
            let mut others = others.iter().map(|other| &other[number][span.clone()]);
            let first = &first[number][span.clone()];
            match others.next() {
                Some(second) => total
                    .iter_mut()
                    .zip(first)
                    .zip(second)
                    .for_each(|((total, a), b)| *total = a + b),
                None => total.copy_from_slice(first),
            }
            for other in others {
                activation::add(total, other);
            }
            for (tap, share) in plane.shares.iter().filter(|_| is_mixed) {
                add_scaled(&mut sum[tap.clone()], &spare[..span.len()], *share);
            }
        }
        // An operand's spare columns hold anything, and so do their gradients.
        let width = self.width(line);
        for row in sum.as_chunks_mut::<LINE>().0.iter_mut().filter(|_| width < LINE) {
            *row = std::array::from_fn(|column| if column < width { row[column] } else { 0.0 });
        }
    }
}
