//! The most arithmetic that a core can do, for benchmarks to compare with.

use super::simd::{Isa, LINE, Line, with_lines};
use std::{hint::black_box, time::Instant};

const ROUNDS: usize = 2_000_000;

impl Isa {
    /// The best rate, in FLOP/s, of multiply-adds that never leave the registers.
    pub fn measure_peak(self) -> f64 {
        let rate = || {
            let start = Instant::now();
            let lines =
                with_lines!(self, L => if L::TILE > 1 { spin::<L, 12>() } else { spin::<L, 6>() });
            (2 * ROUNDS * lines * LINE) as f64 / start.elapsed().as_secs_f64()
        };
        std::iter::repeat_with(rate).take(20).fold(0.0, f64::max)
    }
}

/// Keeps `LINES` independent chains going, and says how many that is.
#[inline(always)]
fn spin<L: Line, const LINES: usize>() -> usize {
    let half = L::splat(black_box(0.5));
    let mut sums = black_box([half; LINES]);
    for _ in 0..ROUNDS {
        for sum in &mut sums {
            *sum = sum.mul_add(half, half);
        }
    }
    black_box(sums).len()
}
