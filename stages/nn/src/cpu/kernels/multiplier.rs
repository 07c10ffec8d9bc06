//! Matrix products at a [`Precision`].
//!
//! For bf16 both operands are rounded, and the sums stay f32. A CPU with bf16 instructions takes
//! them in *pairs*: a float's upper half holds the value at depth `k`, its lower half that at
//! `k + ⌈depth / 2⌉`, and one instruction adds both products. So the f32 kernel's loops serve, at
//! half the depth. Any other CPU multiplies the rounded values as f32, which is no faster.

use super::{
    gemm::{Product, Strides},
    planes::Planes,
    simd::{Isa, LINE},
};
use crate::Precision;
use std::cell::RefCell;

thread_local! {
    /// The rounded copies of A and B.
    static ROUNDED: RefCell<[Planes; 2]> = RefCell::default();
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Multiplier {
    pub isa: Isa,
    operands: Operands,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Operands {
    Exact,
    Rounded,
    Paired,
}

impl Multiplier {
    pub fn new(isa: Isa, precision: Precision) -> Self {
        let operands = match precision {
            Precision::F32 => Operands::Exact,
            Precision::Bf16 if isa.has_bf16() => Operands::Paired,
            Precision::Bf16 => Operands::Rounded,
        };
        Self { isa, operands }
    }

    /// Readies weights of that depth, laid out as [`Strides::packed`], to be a product's `B`.
    pub fn prepare(self, weights: &mut [f32], depth: usize) {
        if self.operands == Operands::Exact {
            return;
        }
        self.isa.run(
            #[inline(always)]
            || {
                for column in weights.chunks_exact_mut(depth * LINE) {
                    let (upper, lower) = column.split_at_mut(self.depth(depth) * LINE);
                    let (paired, alone) = upper.split_at_mut(lower.len());
                    paired
                        .iter_mut()
                        .zip(lower)
                        .for_each(|(upper, lower)| *upper = pair(*upper, *lower));
                    alone.iter_mut().for_each(|upper| *upper = pair(*upper, 0.0));
                }
            },
        );
    }

    /// As [`Product::run`]. If `TRANSPOSED`, `b` lies row after row; if not, it has been prepared.
    pub fn run<const TRANSPOSED: bool>(
        self,
        product: Product,
        a: &[f32],
        b: &[f32],
        c: &mut [f32],
    ) {
        self.convert::<TRANSPOSED>(product, a, b, |product, a, b| match self.operands {
            Operands::Paired => product.run_paired::<TRANSPOSED>(self.isa, a, b, c),
            _ => product.run::<TRANSPOSED>(self.isa, a, b, c),
        });
    }

    fn depth(self, depth: usize) -> usize {
        if self.operands == Operands::Paired { depth.div_ceil(2) } else { depth }
    }

    /// Hands `kernel` the same product, with its operands in this multiplier's form.
    fn convert<const TRANSPOSED: bool>(
        self,
        product: Product,
        a: &[f32],
        b: &[f32],
        kernel: impl FnOnce(Product, &[f32], &[f32]),
    ) {
        if self.operands == Operands::Exact {
            return kernel(product, a, b);
        }
        let depth = self.depth(product.depth);
        ROUNDED.with_borrow_mut(|[new_a, new_b]| {
            if TRANSPOSED {
                self.pair_rows(a, product.a, product.depth, product.rows, new_a);
                self.pair_rows(b, product.b.row, product.depth, product.lines * LINE, new_b);
                let product =
                    Product { depth, a: new_a.pitch, b: Strides::rows(new_b.pitch), ..product };
                return kernel(product, new_a.at(0, 0, 0), new_b.at(0, 0, 0));
            }
            new_a.reuse(1, product.rows, depth);
            self.isa.run(
                #[inline(always)]
                || {
                    for row in 0..product.rows {
                        let (upper, lower) = a[row * product.a..][..product.depth].split_at(depth);
                        pair_all(upper, lower, new_a.at_mut(0, row, 0));
                    }
                },
            );
            kernel(Product { depth, a: new_a.pitch, ..product }, new_a.at(0, 0, 0), b);
        });
    }

    fn pair_rows(self, matrix: &[f32], pitch: usize, rows: usize, columns: usize, to: &mut Planes) {
        let kept = self.depth(rows);
        to.reuse(1, kept, columns);
        self.isa.run(
            #[inline(always)]
            || {
                for row in 0..kept {
                    let lower = if row + kept < rows {
                        &matrix[(row + kept) * pitch..][..columns]
                    } else {
                        &[]
                    };
                    pair_all(&matrix[row * pitch..][..columns], lower, to.at_mut(0, row, 0));
                }
            },
        );
    }
}

/// `lower` may be the shorter.
#[inline(always)]
fn pair_all(upper: &[f32], lower: &[f32], to: &mut [f32]) {
    for ((to, upper), lower) in to.iter_mut().zip(upper).zip(lower) {
        *to = pair(*upper, *lower);
    }
    for (to, upper) in to[lower.len()..].iter_mut().zip(&upper[lower.len()..]) {
        *to = pair(*upper, 0.0);
    }
}

/// Both values rounded to the nearest bf16, ties to even. With a `lower` of zero, that is simply
/// `upper` rounded. The NaN that arithmetic gives stays a NaN.
#[inline(always)]
fn pair(upper: f32, lower: f32) -> f32 {
    let round = |bits: u32| bits.wrapping_add(0x7fff + (bits >> 16 & 1));
    f32::from_bits(round(upper.to_bits()) & 0xffff_0000 | round(lower.to_bits()) >> 16)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        Draws,
        cpu::kernels::{gemm::tests::Case, simd::Portable},
    };

    #[test]
    fn rounds_as_the_half_crate_does() {
        let random = (0..10_000).map(|index| Draws::new(0).at(index).normal());
        let edges =
            [1.0 + 1.0 / 256.0, 1.0 + 3.0 / 256.0, f32::MAX, f32::NEG_INFINITY, -0.0, f32::NAN];
        for value in random.chain(edges) {
            let expected = u32::from(half::bf16::from_f32(value).to_bits());
            assert_eq!(pair(value, value).to_bits(), expected << 16 | expected, "{value}");
        }
    }

    fn check<const TRANSPOSED: bool>(seed: u64) {
        let case = Case::<TRANSPOSED>::new(seed, |value| half::bf16::from_f32(value).to_f32());
        let prepared = |multiplier: Multiplier| {
            let mut b = case.b.clone();
            if !TRANSPOSED {
                multiplier.prepare(&mut b, case.product.depth);
            }
            b
        };
        for isa in Isa::available() {
            let multiplier = Multiplier::new(isa, Precision::Bf16);
            case.check(isa.name(), |c| {
                multiplier.run::<TRANSPOSED>(case.product, &case.a, &prepared(multiplier), c)
            });
        }
        let paired = Multiplier { isa: Isa::best(), operands: Operands::Paired };
        case.check("pairs, with the instruction spelt out", |c| {
            paired.convert::<TRANSPOSED>(
                case.product,
                &case.a,
                &prepared(paired),
                |product, a, b| {
                    product.run_on::<Portable<4, true>, TRANSPOSED>(a, b, c);
                },
            );
        });
    }

    #[test]
    fn bf16_is_the_naive_product_of_the_rounded_operands() {
        for seed in 0..40 {
            check::<false>(seed);
            check::<true>(seed);
        }
    }
}
