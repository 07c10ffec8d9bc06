//! Elementary functions that make no call, so that a loop over them can be vectorised.
//!
//! Each reduces its argument to a short interval and sums a Taylor series there. The error is a
//! few units in the last place of an f64, far below the f32 in which signals are stored.

use num_complex::Complex64;
use std::f64::consts::{FRAC_1_SQRT_2, FRAC_PI_2, FRAC_PI_4, LOG2_E, SQRT_2, TAU};

/// The bits of an f64 below its exponent.
const FRACTION_BITS: u32 = 52;
/// ln 2 as a sum. The first part has so few digits that its multiples are exact.
const LN_2_PARTS: [f64; 2] = [45426.0 / 65536.0, 1.428_606_820_309_417_3e-6];

/// 1 / n! for n = `first`, `first + step`, and so on.
const fn inverse_factorials<const N: usize>(first: usize, step: usize) -> [f64; N] {
    let (mut terms, mut factorial, mut n) = ([0.0; N], 1.0, 0);
    while n < first + N * step {
        if n >= first && (n - first).is_multiple_of(step) {
            terms[(n - first) / step] = 1.0 / factorial;
        }
        n += 1;
        factorial *= n as f64;
    }
    terms
}

/// 1, 1/3, 1/5, and so on.
const fn inverse_odd_numbers<const N: usize>() -> [f64; N] {
    let (mut terms, mut n) = ([0.0; N], 0);
    while n < N {
        terms[n] = 1.0 / (2 * n + 1) as f64;
        n += 1;
    }
    terms
}

/// Σ terms[k] x^k, of an even number of terms. They are taken in pairs, which halves the chain of
/// operations that wait for each other.
#[inline(always)]
fn series<const N: usize>(terms: [f64; N], x: f64) -> f64 {
    const { assert!(N.is_multiple_of(2)) };
    let mut sum = terms[N - 2] + terms[N - 1] * x;
    for pair in (0..N / 2 - 1).rev() {
        sum = sum * (x * x) + (terms[2 * pair] + terms[2 * pair + 1] * x);
    }
    sum
}

/// e^x. It is 0 below e^−708, where f64 has only slow denormals, and infinite above e^709.
#[inline(always)]
pub fn exp(x: f64) -> f64 {
    /// Adding this rounds a small number to a whole one, which is then in the sum's lowest bits.
    const ROUNDER: f64 = (3u64 << (FRACTION_BITS - 1)) as f64;
    let bounded = x.clamp(-708.0, 709.0);
    // x = doublings · ln 2 + rest
    let rounded = bounded * LOG2_E + ROUNDER;
    let doublings = rounded - ROUNDER;
    let rest = bounded - doublings * LN_2_PARTS[0] - doublings * LN_2_PARTS[1];
    let power_of_two = (rounded.to_bits() << FRACTION_BITS).wrapping_add(1f64.to_bits());
    let value =
        series(const { inverse_factorials::<14>(0, 1) }, rest) * f64::from_bits(power_of_two);
    let value = if x > bounded { f64::INFINITY } else { value };
    if x < bounded { 0.0 } else { value }
}

/// The natural logarithm of a positive number that is no denormal.
#[inline(always)]
pub fn ln(x: f64) -> f64 {
    // x = 2^doublings · rest, with a rest from 1 / √2 to √2.
    let doublings = x.to_bits().wrapping_sub(FRAC_1_SQRT_2.to_bits()) as i64 >> FRACTION_BITS;
    let rest = f64::from_bits(x.to_bits().wrapping_sub((doublings << FRACTION_BITS) as u64));
    // ln rest = 2 artanh ratio
    let ratio = (rest - 1.0) / (rest + 1.0);
    let of_rest = 2.0 * ratio * series(const { inverse_odd_numbers::<10>() }, ratio * ratio);
    let doublings = f64::from(doublings as i32);
    of_rest + doublings * LN_2_PARTS[1] + doublings * LN_2_PARTS[0]
}

/// The cosine and the sine of an angle in whole turns: exp(2πi · turns).
#[inline(always)]
pub fn phasor(turns: f64) -> Complex64 {
    let turns = turns - turns.round_ties_even();
    let quarters = (4.0 * turns).round_ties_even();
    let rest = TAU * (turns - 0.25 * quarters);
    let cos = series(const { inverse_factorials::<10>(0, 2) }, -(rest * rest));
    let sin = rest * series(const { inverse_factorials::<8>(1, 2) }, -(rest * rest));
    // The cosine and the sine of the −2 to 2 quarters.
    let along = 1.0 - quarters.abs();
    let across = if along == 0.0 { quarters } else { 0.0 };
    Complex64::new(cos * along - sin * across, sin * along + cos * across)
}

#[inline(always)]
pub fn atan(x: f64) -> f64 {
    // The angle is measured from the nearest multiple of π / 4.
    let size = x.abs();
    let (nearest, rise, run) = if size > SQRT_2 + 1.0 {
        (FRAC_PI_2, -1.0, size)
    } else if size > SQRT_2 - 1.0 {
        (FRAC_PI_4, size - 1.0, size + 1.0)
    } else {
        (0.0, size, 1.0)
    };
    let slope = rise / run;
    (nearest + slope * series(const { inverse_odd_numbers::<20>() }, -(slope * slope))).copysign(x)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vectorised;
    use rand::{RngExt, SeedableRng};

    #[test]
    fn they_agree_with_the_standard_library() {
        let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(0);
        let is_close = |ours: f64, theirs: f64| (ours - theirs).abs() <= 1e-15 * theirs.abs();
        for reach in [1e-9, 0.5, 3.0, 700.0] {
            for _ in 0..5000 {
                let x: f64 = rng.random_range(-reach..reach);
                assert!(is_close(exp(x), x.exp()), "exp {x}");
                assert!(is_close(ln(x.exp()), x.exp().ln()), "ln of exp {x}");
                assert!(is_close(atan(x), x.atan()), "atan {x}");
                assert!((phasor(x) - Complex64::cis(TAU * x.fract())).norm() < 2e-15, "phasor {x}");
            }
        }
    }

    #[test]
    fn the_ends_of_their_ranges_are_right() {
        let exps = [f64::NEG_INFINITY, -1e300, -709.0, 0.0, 710.0].map(exp);
        assert_eq!(exps, [0.0, 0.0, 0.0, 1.0, f64::INFINITY]);
        assert_eq!((ln(1.0), atan(f64::NEG_INFINITY)), (0.0, -FRAC_PI_2));
        assert_eq!([1e300, -7.75].map(phasor), [Complex64::ONE, Complex64::I]);
        assert!(
            exp(f64::NAN).is_nan() && atan(f64::NAN).is_nan() && phasor(f64::INFINITY).is_nan()
        );
    }

    #[test]
    fn vector_instructions_change_no_bit() {
        #[inline(always)]
        fn all(x: f64) -> f64 {
            exp(-x) + ln(x) * atan(x) + phasor(x).re * phasor(x).im
        }
        let given = Vec::from_iter((1..1000).map(|at| f64::from(at) / 97.0));
        let mut results = given.clone();
        let values = &mut results[..];
        vectorised!(for value in values {
            *value = all(*value);
        });
        assert_eq!(results, Vec::from_iter(given.into_iter().map(all)));
    }
}
