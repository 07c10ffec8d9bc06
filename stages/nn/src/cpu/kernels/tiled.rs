//! The matrix product on matrix registers, each of up to 16 rows of 16 floats or bf16 pairs.
//!
//! Four registers sum 32 × 32 of `C`, from two of `A` and two of `B`. An edge takes smaller
//! registers, so nothing is padded.
#![expect(unsafe_code, reason = "a thread has one set of matrix registers")]

use super::{gemm::Product, simd::LINE};
use std::ops::Range;

/// The rows of a whole register.
const ROWS: usize = 16;

/// The most depth at a time. Two lines of `B` then stay in the L1 cache while `A` passes through it.
const CHUNK: usize = 128;

const C00: usize = 0;
const C01: usize = 1;
const C10: usize = 2;
const C11: usize = 3;
const A0: usize = 4;
const A1: usize = 5;
const B0: usize = 6;
const B1: usize = 7;

/// Of a register, in floats. One that is not in use is 0 × 0.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Shape {
    pub rows: usize,
    pub columns: usize,
}

/// Eight registers. A `pitch` is from one row to the next, in floats.
pub(super) trait Registers {
    /// # Safety
    /// The thread must not open any others until these are dropped.
    unsafe fn open(shapes: [Shape; 8]) -> Self;
    fn zero<const TO: usize>(&mut self);
    fn load<const TO: usize>(&mut self, from: &[f32], pitch: usize);
    fn store<const FROM: usize>(&mut self, to: &mut [f32], pitch: usize);
    /// `C += A·B`, with both halves' products of each pair.
    fn mul_add<const C: usize, const A: usize, const B: usize>(&mut self);
}

/// `0..length` as a run of whole `size`s and a rest, each with the size of its pieces.
fn cut(length: usize, size: usize) -> impl Iterator<Item = (Range<usize>, usize)> {
    let whole = length - length % size;
    [(0..whole, size), (whole..length, length % size)].into_iter().filter(|it| !it.0.is_empty())
}

fn chunks((run, size): (Range<usize>, usize)) -> impl Iterator<Item = (Range<usize>, usize)> {
    run.clone().step_by(CHUNK).map(move |first| (first..run.end.min(first + CHUNK), size))
}

impl Product {
    /// As [`Self::run_paired`], for an `A` that is not transposed.
    pub(super) fn run_tiled<R: Registers>(&self, a: &[f32], b: &[f32], c: &mut [f32]) {
        for (depths, step) in cut(self.depth, LINE).flat_map(chunks) {
            let part = Self { depth: depths.len(), add: self.add || depths.start > 0, ..*self };
            let (a, b) = (&a[depths.start..], &b[depths.start * self.b.row..]);
            for (rows, height) in cut(self.rows, 2 * ROWS) {
                // SAFETY: nothing in this loop opens others.
                let registers = &mut unsafe { R::open(shapes(height, step)) };
                for line in (0..self.lines).step_by(2) {
                    let b = &b[line * self.b.line..];
                    for row in rows.clone().step_by(height) {
                        let a = &a[row * self.a..];
                        let c = &mut c[row * self.c.row + line * self.c.line..];
                        match (height > ROWS, line + 1 < self.lines) {
                            (true, true) => part.block::<true, true>(registers, a, b, c),
                            (true, false) => part.block::<true, false>(registers, a, b, c),
                            (false, true) => part.block::<false, true>(registers, a, b, c),
                            (false, false) => part.block::<false, false>(registers, a, b, c),
                        }
                    }
                }
            }
        }
    }

    /// One register of `C`, and another below it if `TALL`, and as many to their right if `WIDE`.
    #[inline(always)]
    fn block<const TALL: bool, const WIDE: bool>(
        &self,
        registers: &mut impl Registers,
        a: &[f32],
        b: &[f32],
        c: &mut [f32],
    ) {
        let (below, right) = (ROWS * self.c.row, self.c.line);
        macro_rules! each_sum {
            ($register:ident, $at:ident => $body:expr) => {
                each_sum!($register, $at => $body, (true, C00, 0), (WIDE, C01, right), (TALL, C10, below), (TALL && WIDE, C11, below + right))
            };
            ($register:ident, $at:ident => $body:expr, $(($used:expr, $number:expr, $place:expr)),+) => {$(
                if $used {
                    const $register: usize = $number;
                    let $at = $place;
                    $body;
                }
            )+};
        }
        each_sum!(C, at => match self.add {
            true => registers.load::<C>(&c[at..], self.c.row),
            false => registers.zero::<C>(),
        });
        for depth in (0..self.depth).step_by(LINE) {
            let (a, b) = (&a[depth..], &b[depth * self.b.row..]);
            registers.load::<A0>(a, self.a);
            registers.load::<B0>(b, self.b.row);
            registers.mul_add::<C00, A0, B0>();
            if WIDE {
                registers.load::<B1>(&b[self.b.line..], self.b.row);
                registers.mul_add::<C01, A0, B1>();
            }
            if TALL {
                registers.load::<A1>(&a[ROWS * self.a..], self.a);
                registers.mul_add::<C10, A1, B0>();
            }
            if TALL && WIDE {
                registers.mul_add::<C11, A1, B1>();
            }
        }
        each_sum!(C, at => registers.store::<C>(&mut c[at..], self.c.row));
    }
}

/// For `height` rows of `C`, and that much of the depth at a time.
fn shapes(height: usize, depth: usize) -> [Shape; 8] {
    let shape = |rows, columns| if rows == 0 { Shape::default() } else { Shape { rows, columns } };
    let (upper, lower) = (height.min(ROWS), height.saturating_sub(ROWS));
    let ([c0, c1], b) = ([upper, lower].map(|rows| shape(rows, LINE)), shape(depth, LINE));
    [c0, c0, c1, c1, shape(upper, depth), shape(lower, depth), b, b]
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;
    use crate::cpu::kernels::simd::{Floats, Line, Portable};

    /// AMX spelt out. It panics wherever the CPU would fault.
    pub struct Plain([Shape; 8], [[Floats; ROWS]; 8]);

    impl Plain {
        fn shape(&self, register: usize) -> Shape {
            assert!(self.0[register].rows > 0);
            self.0[register]
        }
    }

    impl Registers for Plain {
        unsafe fn open(shapes: [Shape; 8]) -> Self {
            for Shape { rows, columns } in shapes {
                assert!(rows <= ROWS && columns <= LINE && (rows == 0) == (columns == 0));
            }
            Self(shapes, Default::default())
        }

        fn zero<const TO: usize>(&mut self) {
            let rows = self.shape(TO).rows;
            self.1[TO][..rows].fill([0.0; LINE]);
        }

        fn load<const TO: usize>(&mut self, from: &[f32], pitch: usize) {
            let Shape { rows, columns } = self.shape(TO);
            for row in 0..rows {
                self.1[TO][row][..columns].copy_from_slice(&from[row * pitch..][..columns]);
            }
        }

        fn store<const FROM: usize>(&mut self, to: &mut [f32], pitch: usize) {
            let Shape { rows, columns } = self.shape(FROM);
            for row in 0..rows {
                to[row * pitch..][..columns].copy_from_slice(&self.1[FROM][row][..columns]);
            }
        }

        fn mul_add<const C: usize, const A: usize, const B: usize>(&mut self) {
            type Pairs = Portable<1, true>;
            let [c, a, b] = [C, A, B].map(|register| self.shape(register));
            assert_eq!((c.rows, c.columns, a.columns), (a.rows, b.columns, b.rows));
            for row in 0..c.rows {
                for depth in 0..b.rows {
                    Pairs::splat(self.1[A][row][depth])
                        .mul_add(Pairs::load(&self.1[B][depth]), Pairs::load(&self.1[C][row]))
                        .store(&mut self.1[C][row]);
                }
            }
        }
    }
}
