//! A few hundred rows of a layer's weights, packed for the product in both directions.
//!
//! A slab is small enough that summing its gradient, stepping it and packing it again all happen
//! in cache, and slabs do that in parallel.

use super::{
    kernels::{
        gemm::{Product, Strides},
        multiplier::Multiplier,
        planes::{Buffer, Planes},
        simd::{LINE, Line, with_lines},
        transpose::transpose,
    },
    lowering::Lowering,
    parameter::{Descent, Parameter},
};
use crate::State;
use crate::geometry::Side;
use dfdx::tensor::Cpu;

const ROWS: usize = 256;

#[derive(Debug)]
pub(super) struct Slab {
    /// Its rows of each tap, one tap after another.
    pub weights: Parameter,
    layout: Layout,
    planes: Vec<Packed>,
}

#[derive(Debug)]
struct Layout {
    multiplier: Multiplier,
    /// The wide side's column that its first row multiplies.
    first: usize,
    columns: usize,
    /// How many rows it has of each tap.
    taps: Vec<usize>,
}

/// One plane's weights.
#[derive(Debug)]
struct Packed {
    plane: usize,
    /// Of each tap.
    shares: &'static [f32],
    rows: usize,
    /// `rows × columns`, as [`Strides::packed`].
    to_narrow: Buffer,
    /// Its transpose, likewise.
    to_wide: Buffer,
}

/// A slab's gradient: for each of its planes, laid out as `to_narrow`.
pub(super) type SlabGradient = Vec<Buffer>;

impl Slab {
    /// The weight array `name`, cut into slabs.
    pub fn split(
        multiplier: Multiplier,
        device: &Cpu,
        state: &State,
        name: &str,
        lowering: &Lowering,
    ) -> Vec<Self> {
        let &Lowering { wide_columns, narrow_columns: columns, .. } = lowering;
        let slab = |first: usize| {
            let of_tap = |tap| lowering.weight_rows(tap, first..wide_columns.min(first + ROWS));
            let rows = Vec::from_iter((0..lowering.taps[0].len()).map(of_tap));
            let taps =
                Vec::from_iter(rows.iter().map(|tap| tap.iter().map(|it| it.len()).sum::<usize>()));
            let spans =
                rows.iter().flatten().map(|it| it.start * columns..it.end * columns).collect();
            let planes = lowering.taps.iter().enumerate().filter_map(|(plane, &shares)| {
                let used = taps.iter().zip(shares).filter(|(_, share)| **share != 0.0);
                let rows = used.map(|(&rows, _)| rows).max().filter(|&rows| rows > 0)?;
                let to_narrow = Buffer::zeros(rows * columns.next_multiple_of(LINE));
                let to_wide = Buffer::zeros(columns * rows.next_multiple_of(LINE));
                Some(Packed { plane, shares, rows, to_narrow, to_wide })
            });
            let planes = planes.collect();
            let weights = Parameter::new(device, state, name.into(), spans);
            let mut slab =
                Self { weights, layout: Layout { multiplier, first, columns, taps }, planes };
            slab.pack(&slab.weights.values());
            slab
        };
        (0..wide_columns).step_by(ROWS).map(slab).collect()
    }

    /// This slab's part of `product = operand · weights`, where `operand` is of the side `from`.
    pub fn multiply(&self, from: Side, operand: &Planes, product: &mut Planes) {
        let Layout { multiplier, first, columns, .. } = self.layout;
        for packed in &self.planes {
            let (depth, width, weights, read, write) = match from {
                Side::Wide => (packed.rows, columns, &packed.to_narrow, first, 0),
                Side::Narrow => (columns, packed.rows, &packed.to_wide, 0, first),
            };
            let (b, c) = (Strides::packed(depth), Strides::rows(product.pitch));
            let (rows, lines, a) = (operand.rows, width.div_ceil(LINE), operand.pitch);
            let shape = Product { rows, lines, depth, a, b, c, add: read > 0 };
            let (from, to) =
                (operand.at(packed.plane, 0, read), product.at_mut(packed.plane, 0, write));
            multiplier.run::<false>(shape, from, weights, to);
        }
    }

    /// Sets `gradient` to this slab's part of `wideᵀ · narrow`, or adds that.
    pub fn correlate(
        &self,
        wide: &Planes,
        narrow: &Planes,
        gradient: &mut SlabGradient,
        add: bool,
    ) {
        let Layout { multiplier, first, columns, .. } = self.layout;
        gradient.resize_with(self.planes.len(), Buffer::default);
        for (packed, gradient) in self.planes.iter().zip(gradient) {
            let (b, c) = (Strides::rows(narrow.pitch), Strides::packed(packed.rows));
            let gradient = gradient.reuse(packed.to_narrow.len());
            let (rows, lines) = (packed.rows, columns.div_ceil(LINE));
            let shape = Product { rows, lines, depth: wide.rows, a: wide.pitch, b, c, add };
            multiplier.run::<true>(
                shape,
                wide.at(packed.plane, 0, first),
                narrow.at(packed.plane, 0, 0),
                gradient,
            );
        }
    }

    /// Adds `gradient` to `sum`, which is laid out as the parameter is.
    pub fn unpack(&self, gradient: &SlabGradient, sum: &mut [f32]) {
        self.layout.unpack(&self.planes, gradient, sum);
    }

    pub fn update<'a>(
        &mut self,
        update: &Descent,
        gradients: impl Iterator<Item = &'a SlabGradient>,
    ) {
        let values = self.weights.update(update, |sum| {
            gradients.for_each(|gradient| self.layout.unpack(&self.planes, gradient, sum));
        });
        self.pack(&values);
    }

    fn pack(&mut self, values: &[f32]) {
        let layout @ Layout { multiplier, columns, .. } = &self.layout;
        for packed in &mut self.planes {
            with_lines!(multiplier.isa, L => layout.pack::<L>(values, packed));
            multiplier.prepare(&mut packed.to_narrow, packed.rows);
            multiplier.prepare(&mut packed.to_wide, *columns);
        }
    }
}

impl Layout {
    /// Mixes the taps into one plane's weights.
    #[inline(always)]
    fn pack<L: Line>(&self, values: &[f32], packed: &mut Packed) {
        let (columns, rows) = (self.columns, packed.rows);
        let to_narrow = packed.to_narrow.as_chunks_mut::<LINE>().0;
        // Sixteen rows at a time, so that the transposition stays in the L1 cache.
        let pitch = columns.next_multiple_of(LINE);
        let mut strip = vec![0.0; LINE * pitch];
        for (index, to_wide) in packed.to_wide.chunks_exact_mut(LINE * columns).enumerate() {
            strip.fill(0.0);
            for (row, mixed) in (index * LINE..rows).zip(strip.chunks_exact_mut(pitch)) {
                let mut start = 0;
                for (&tap_rows, &share) in self.taps.iter().zip(packed.shares) {
                    if row < tap_rows && share != 0.0 {
                        add_scaled(mixed, &values[(start + row) * columns..][..columns], share);
                    }
                    start += tap_rows;
                }
                for (line, mixed) in mixed.as_chunks().0.iter().enumerate() {
                    to_narrow[line * rows + row] = *mixed;
                }
            }
            transpose::<L>(&strip, pitch, columns, to_wide, LINE);
        }
    }

    /// The transpose of [`Self::pack`], over every plane.
    fn unpack(&self, planes: &[Packed], gradient: &SlabGradient, sum: &mut [f32]) {
        let &Self { multiplier, columns, ref taps, .. } = self;
        multiplier.isa.run(
            #[inline(always)]
            || {
                for (packed, gradient) in planes.iter().zip(gradient) {
                    let (gradient, mut start) = (gradient.as_chunks::<LINE>().0, 0);
                    for (&tap_rows, &share) in taps.iter().zip(packed.shares) {
                        for row in 0..if share == 0.0 { 0 } else { tap_rows } {
                            let (lines, rest) =
                                sum[(start + row) * columns..][..columns].as_chunks_mut::<LINE>();
                            for (line, sum) in lines.iter_mut().enumerate() {
                                let from = gradient[line * packed.rows + row];
                                *sum = std::array::from_fn(|lane| sum[lane] + share * from[lane]);
                            }
                            if !rest.is_empty() {
                                add_scaled(rest, &gradient[lines.len() * packed.rows + row], share);
                            }
                        }
                        start += tap_rows;
                    }
                }
            },
        );
    }
}

#[inline(always)]
fn add_scaled(sum: &mut [f32], values: &[f32], factor: f32) {
    for (sum, value) in sum.iter_mut().zip(values) {
        *sum += factor * value;
    }
}
