//! Matrix products at a [`Precision`].
//!
//! For bf16 both operands are rounded, and the sums stay f32. Instructions for bf16 take
//! them in *pairs*: a float's upper half holds the value at depth `k`, its lower half that at
//! `k + ⌈depth / 2⌉`, and one instruction adds both products. So the f32 kernel's loops serve, at
//! half the depth, and so do AMX's. Without a fast one, the rounded values are multiplied as f32,
//! which is no faster.

use super::{
    gemm::{Product, Strides},
    planes::Planes,
    simd::{Isa, LINE, with_lines},
    transpose::transpose,
};
use crate::Precision;
use std::{cell::RefCell, ops::Range};

thread_local! {
    /// The rounded copies of A and B, and sixteen rows of A on their way to being transposed.
    static ROUNDED: RefCell<[Planes; 3]> = RefCell::default();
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
    /// Paired, and A is never transposed.
    Tiled,
}

impl Operands {
    fn bf16(isa: Isa) -> Self {
        if isa.has_amx() {
            Self::Tiled
        } else if isa.has_bf16() && !pairs_are_slow() {
            Self::Paired
        } else {
            Self::Rounded
        }
    }
}

/// On Sapphire Rapids the vector instruction for bf16 adds half as many products a cycle as that
/// for f32. Its fp16 tells it from Cooper Lake even where a virtual machine hides AMX.
fn pairs_are_slow() -> bool {
    cfg_select! {
        target_arch = "x86_64" => {
            let vendor = raw_cpuid::CpuId::new().get_vendor_info();
            vendor.is_some_and(|it| it.as_str() == "GenuineIntel")
                && is_x86_feature_detected!("avx512fp16")
        }
        _ => false,
    }
}

impl Isa {
    /// The instructions that multiply bf16 here, if any do.
    pub fn bf16_name(self) -> Option<&'static str> {
        match Operands::bf16(self) {
            Operands::Tiled => Some("AMX"),
            Operands::Paired => Some("AVX-512 bf16"),
            Operands::Exact | Operands::Rounded => None,
        }
    }
}

impl Multiplier {
    pub fn new(isa: Isa, precision: Precision) -> Self {
        let operands = match precision {
            Precision::F32 => Operands::Exact,
            Precision::Bf16 => Operands::bf16(isa),
        };
        Self { isa, operands }
    }

    pub fn is_exact(self) -> bool {
        self.operands == Operands::Exact
    }

    /// Readies weights of that depth, laid out as [`Strides::packed`], to be a product's `B`.
    pub fn prepare(self, weights: &mut [f32], depth: usize) {
        if self.is_exact() {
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
            #[cfg(all(target_arch = "x86_64", target_os = "linux"))]
            Operands::Tiled => product.run_tiled::<super::amx::Amx>(a, b, c),
            _ => product.run::<TRANSPOSED>(self.isa, a, b, c),
        });
    }

    fn depth(self, depth: usize) -> usize {
        match self.operands {
            Operands::Exact | Operands::Rounded => depth,
            Operands::Paired | Operands::Tiled => depth.div_ceil(2),
        }
    }

    /// Hands `kernel` the same product, with its operands in this multiplier's form.
    fn convert<const TRANSPOSED: bool>(
        self,
        product: Product,
        a: &[f32],
        b: &[f32],
        kernel: impl FnOnce(Product, &[f32], &[f32]),
    ) {
        if self.is_exact() {
            return kernel(product, a, b);
        }
        let depth = self.depth(product.depth);
        ROUNDED.with_borrow_mut(|[new_a, new_b, strip]| {
            if TRANSPOSED {
                let a = Matrix {
                    values: a,
                    pitch: product.a,
                    rows: product.depth,
                    columns: product.rows,
                };
                let b =
                    Matrix { values: b, pitch: product.b.row, columns: product.lines * LINE, ..a };
                if self.operands == Operands::Tiled {
                    self.pair_and_transpose(a, strip, new_a);
                } else {
                    self.pair_rows(a, 0..depth, new_a);
                }
                self.pair_rows(b, 0..depth, new_b);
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

    /// Writes those of the paired rows to `to`, with room for whole strips of sixteen.
    fn pair_rows(self, from: Matrix, paired: Range<usize>, to: &mut Planes) {
        let kept = self.depth(from.rows);
        to.reuse(1, paired.len().next_multiple_of(LINE), from.columns);
        self.isa.run(
            #[inline(always)]
            || {
                for (index, row) in paired.enumerate() {
                    pair_all(from.row(row), from.row(row + kept), to.at_mut(0, index, 0));
                }
            },
        );
    }

    fn pair_and_transpose(self, from: Matrix, strip: &mut Planes, to: &mut Planes) {
        let kept = self.depth(from.rows);
        to.reuse(1, from.columns, kept);
        for first in (0..kept).step_by(LINE) {
            self.pair_rows(from, first..kept.min(first + LINE), strip);
            let (pitch, to) = (to.pitch, to.at_mut(0, 0, first));
            with_lines!(self.isa, L => transpose::<L>(strip.at(0, 0, 0), strip.pitch, from.columns, to, pitch));
        }
    }
}

#[derive(Clone, Copy)]
struct Matrix<'a> {
    values: &'a [f32],
    pitch: usize,
    rows: usize,
    columns: usize,
}

impl Matrix<'_> {
    /// Empty past the last one.
    #[inline(always)]
    fn row(&self, row: usize) -> &[f32] {
        if row < self.rows { &self.values[row * self.pitch..][..self.columns] } else { &[] }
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
        cpu::kernels::{gemm::tests::Case, simd::Portable, tiled::tests::Plain},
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
            let forms = [
                (Operands::Rounded, true),
                (Operands::Paired, isa.has_bf16()),
                (Operands::Tiled, isa.has_amx()),
            ];
            for (operands, _) in forms.into_iter().filter(|(_, present)| *present) {
                let multiplier = Multiplier { isa, operands };
                case.check(&format!("{multiplier:?}"), |c| {
                    multiplier.run::<TRANSPOSED>(case.product, &case.a, &prepared(multiplier), c)
                });
            }
        }
        for operands in [Operands::Paired, Operands::Tiled] {
            let multiplier = Multiplier { isa: Isa::best(), operands };
            case.check(&format!("{operands:?}, with the instructions spelt out"), |c| {
                let b = &prepared(multiplier);
                multiplier.convert::<TRANSPOSED>(case.product, &case.a, b, |product, a, b| {
                    match operands {
                        Operands::Tiled => product.run_tiled::<Plain>(a, b, c),
                        _ => product.run_on::<Portable<4, true>, TRANSPOSED>(a, b, c),
                    }
                });
            });
        }
    }

    #[test]
    fn bf16_is_the_naive_product_of_the_rounded_operands() {
        for seed in 0..40 {
            check::<false>(seed);
            check::<true>(seed);
        }
    }
}
