//! The matrix product behind every layer: `C (+)= A·B`, or `Aᵀ·B`.
//!
//! Values of `A` are broadcast from where they lie. `B` and `C` are read a line at a time with any
//! strides, so weights are packed once an update and nothing is packed here. Each value of `C` is
//! summed in the same order whatever the tile's shape.
#![expect(unsafe_code, reason = "the tile's loop cannot afford bounds checks")]

use super::simd::{Floats, Isa, LINE, Line, with_lines};

/// The most rows in a tile.
const TILE_ROWS: usize = 6;
/// Rows of `C` that are done before moving on, so that their part of `A` stays in the L2 cache.
const BAND: usize = 96;

/// Where a matrix's lines lie, in floats.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Strides {
    pub row: usize,
    pub line: usize,
}

impl Strides {
    /// Row after row.
    pub fn rows(pitch: usize) -> Self {
        Self { row: pitch, line: LINE }
    }

    /// The first line of every row, then the second line of every row, and so on.
    pub fn packed(rows: usize) -> Self {
        Self { row: LINE, line: rows * LINE }
    }

    fn extent(self, rows: usize, lines: usize) -> usize {
        (rows - 1) * self.row + (lines - 1) * self.line + LINE
    }
}

/// The shapes of one product. None is 0.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Product {
    /// Of `C`.
    pub rows: usize,
    /// The width of `B` and `C`, in lines.
    pub lines: usize,
    /// The rows of `B`.
    pub depth: usize,
    /// From one stored row of `A` to the next.
    pub a: usize,
    pub b: Strides,
    pub c: Strides,
    /// Whether to add to `C` rather than overwrite it.
    pub add: bool,
}

impl Product {
    /// `A` is stored as `rows × depth`, or as `depth × rows` if `TRANSPOSED`.
    pub fn run<const TRANSPOSED: bool>(&self, isa: Isa, a: &[f32], b: &[f32], c: &mut [f32]) {
        with_lines!(isa, L => self.run_on::<L, TRANSPOSED>(a, b, c));
    }

    /// As [`Self::run`], on floats that each hold two bf16.
    #[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables, reason = "never called"))]
    pub fn run_paired<const TRANSPOSED: bool>(
        &self,
        isa: Isa,
        a: &[f32],
        b: &[f32],
        c: &mut [f32],
    ) {
        assert!(isa.has_bf16());
        #[cfg(target_arch = "x86_64")]
        isa.run_bf16(
            #[inline(always)]
            || self.run_on::<super::registers::x86::Avx512Pairs, TRANSPOSED>(a, b, c),
        );
    }

    #[inline(always)]
    pub(super) fn run_on<L: Line, const TRANSPOSED: bool>(
        &self,
        a: &[f32],
        b: &[f32],
        c: &mut [f32],
    ) {
        let (a_row, a_depth) = if TRANSPOSED { (1, self.a) } else { (self.a, 1) };
        assert!(self.rows > 0 && self.lines > 0 && self.depth > 0);
        assert!((self.rows - 1) * a_row + (self.depth - 1) * a_depth < a.len());
        assert!(self.b.extent(self.depth, self.lines) <= b.len());
        assert!(self.c.extent(self.rows, self.lines) <= c.len());

        // A tile's part of B stays in the L1 cache for a whole band.
        let chunk = if TRANSPOSED { 128 } else { 256 };
        for first in (0..self.depth).step_by(chunk) {
            let part =
                Self { depth: chunk.min(self.depth - first), add: self.add || first > 0, ..*self };
            for band in (0..self.rows).step_by(BAND) {
                let end = self.rows.min(band + BAND);
                for line in (0..self.lines).step_by(L::TILE) {
                    let lines = L::TILE.min(self.lines - line);
                    let mut row = band;
                    // Packed weights go on with the next tiles' part, and these tiles each fetch a share.
                    let ahead = b
                        .as_ptr()
                        .wrapping_add((line + lines) * self.b.line + first * lines * LINE);
                    let pace = (lines * TILE_ROWS).div_ceil(end - band);
                    while row < end {
                        // 16 rows go as 6 + 5 + 5: a tile of few rows cannot keep the core busy.
                        let rows = match end - row {
                            left @ 0..=TILE_ROWS => left,
                            left @ 7..=10 => left.div_ceil(2),
                            _ => TILE_ROWS,
                        };
                        let a = a.as_ptr().wrapping_add(row * a_row + first * a_depth);
                        let b = b.as_ptr().wrapping_add(first * self.b.row + line * self.b.line);
                        let c = c.as_mut_ptr().wrapping_add(row * self.c.row + line * self.c.line);
                        let ahead = (
                            ahead.wrapping_add((row - band) / TILE_ROWS * pace * part.depth * LINE),
                            pace,
                        );
                        macro_rules! tile {
                            ($($rows:literal)*) => {
                                // SAFETY: the tile lies within the extents asserted above.
                                unsafe { match (rows, lines) {
                                    $(
                                        ($rows, 4) if L::TILE >= 4 => part.tile::<L, TRANSPOSED, $rows, 4>(a, b, c, ahead),
                                        ($rows, 3) if L::TILE >= 3 => part.tile::<L, TRANSPOSED, $rows, 3>(a, b, c, ahead),
                                        ($rows, 2) if L::TILE >= 2 => part.tile::<L, TRANSPOSED, $rows, 2>(a, b, c, ahead),
                                        ($rows, 1) => part.tile::<L, TRANSPOSED, $rows, 1>(a, b, c, ahead),
                                    )*
                                    _ => unreachable!("no tile is larger"),
                                } }
                            };
                        }
                        tile!(1 2 3 4 5 6);
                        row += rows;
                    }
                }
            }
        }
    }

    /// `ROWS × LINES` of `C`, summed in registers. Meanwhile it fetches what the next tile reads of
    /// `A`, and a line of weights from `ahead` on for each row of `B`, going `pace` lines at a time.
    ///
    /// # Safety
    /// From each pointer on, that many rows and lines and `self.depth` must lie within its matrix.
    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "these loops must unroll into registers")]
    unsafe fn tile<L: Line, const TRANSPOSED: bool, const ROWS: usize, const LINES: usize>(
        &self,
        mut a: *const f32,
        mut b: *const f32,
        c: *mut f32,
        (mut ahead, pace): (*const f32, usize),
    ) {
        let (a_row, a_depth) = if TRANSPOSED { (1, self.a) } else { (self.a, 1) };
        let mut sums = [[L::splat(0.0); LINES]; ROWS];
        macro_rules! step {
            () => {
                let mut lines = [L::splat(0.0); LINES];
                for line in 0..LINES {
                    // SAFETY: within B, by the caller's word.
                    lines[line] = L::load(unsafe { &*b.add(line * self.b.line).cast::<Floats>() });
                }
                for row in 0..ROWS {
                    // SAFETY: within A, by the caller's word.
                    let value = L::splat(unsafe { *a.add(row * a_row) });
                    for line in 0..LINES {
                        sums[row][line] = value.mul_add(lines[line], sums[row][line]);
                    }
                }
                // A narrow tile has no loads to spare.
                if LINES > 1 {
                    prefetch(if TRANSPOSED { a.wrapping_add(2 * LINE) } else { ahead });
                    ahead = ahead.wrapping_add(pace * LINE);
                }
                (a, b) = (a.wrapping_add(a_depth), b.wrapping_add(self.b.row));
            };
        }
        if self.depth >= 4 * LINE {
            for at in 0..ROWS * LINES {
                prefetch(c.wrapping_add(at / LINES * self.c.row + at % LINES * self.c.line));
            }
        }
        let mut left = self.depth;
        while left > 0 {
            let steps = left.min(LINE);
            left -= steps;
            for row in ROWS..if TRANSPOSED { 0 } else { ROWS + TILE_ROWS } {
                prefetch(a.wrapping_add(row * a_row));
            }
            // Unrolled, a large tile would spill its sums from the registers.
            let fours = if ROWS * LINES <= 12 { steps / 4 } else { 0 };
            for _ in 0..fours {
                step!();
                step!();
                step!();
                step!();
            }
            for _ in 4 * fours..steps {
                step!();
            }
        }
        for row in 0..ROWS {
            for line in 0..LINES {
                // SAFETY: within C, by the caller's word.
                let to =
                    unsafe { &mut *c.add(row * self.c.row + line * self.c.line).cast::<Floats>() };
                let sum = sums[row][line];
                if self.add { sum.add(L::load(to)) } else { sum }.store(to);
            }
        }
    }
}

/// Asks for the line at `place`, which need not exist, to be brought to the L2 cache.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables, reason = "no stable intrinsic"))]
fn prefetch(place: *const f32) {
    // SAFETY: every x86-64 CPU has the instruction, and it faults at no address.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(place.cast());
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;
    use crate::{Draws, cpu::kernels::simd::Portable};

    /// A product of a random shape, with its naive result.
    pub struct Case<const TRANSPOSED: bool> {
        pub product: Product,
        pub a: Vec<f32>,
        pub b: Vec<f32>,
        start: Vec<f32>,
        expected: Vec<f32>,
    }

    impl<const TRANSPOSED: bool> Case<TRANSPOSED> {
        /// The naive product passes each operand through `round`.
        pub fn new(seed: u64, round: fn(f32) -> f32) -> Self {
            let draws = Draws::new(seed);
            let pick = |what, most: usize| {
                1 + (draws.named(what).uniform().powi(2) * most as f32) as usize
            };
            let (rows, lines, depth) = (pick("rows", 110), pick("lines", 9), pick("depth", 600));
            let pitch = if TRANSPOSED { rows } else { depth } + pick("spare", 4) - 1;
            let (b, c) = match TRANSPOSED {
                false => (Strides::packed(depth), Strides::rows((lines + 1) * LINE)),
                true => (Strides::rows(lines * LINE), Strides::packed(rows)),
            };
            let product = Product { rows, lines, depth, a: pitch, b, c, add: pick("add", 3) == 1 };
            let random = |what, count| {
                Vec::from_iter((0..count).map(|at| draws.named(what).at(at).normal()))
            };
            let a = random("a", pitch * if TRANSPOSED { depth } else { rows });
            let (b, start) =
                (random("b", b.extent(depth, lines)), random("c", c.extent(rows, lines)));

            let mut expected = start.clone();
            let at = |strides: Strides, row, column| {
                row * strides.row + column / LINE * strides.line + column % LINE
            };
            for (row, column) in
                (0..rows).flat_map(|row| (0..lines * LINE).map(move |column| (row, column)))
            {
                let a = |k| round(if TRANSPOSED { a[k * pitch + row] } else { a[row * pitch + k] });
                let sum: f64 =
                    (0..depth).map(|k| f64::from(a(k) * round(b[at(product.b, k, column)]))).sum();
                let value = &mut expected[at(c, row, column)];
                *value = sum as f32 + if product.add { *value } else { 0.0 };
            }
            Self { product, a, b, start, expected }
        }

        pub fn check(&self, name: &str, run: impl FnOnce(&mut [f32])) {
            let mut c = self.start.clone();
            run(&mut c);
            assert!(
                c.iter().zip(&self.expected).all(|(x, y)| (x - y).abs() < 2e-4),
                "{name}: {:?}",
                self.product
            );
        }
    }

    fn check<const TRANSPOSED: bool>(seed: u64) {
        let case @ Case { product, a, b, .. } = &Case::<TRANSPOSED>::new(seed, |value| value);
        for isa in Isa::available() {
            case.check(isa.name(), |c| product.run::<TRANSPOSED>(isa, a, b, c));
        }
        case.check("AVX-512's tiles", |c| product.run_on::<Portable<4>, TRANSPOSED>(a, b, c));
    }

    #[test]
    fn agrees_with_the_naive_product_on_odd_shapes() {
        for seed in 0..60 {
            check::<false>(seed);
            check::<true>(seed);
        }
    }
}
