//! Many Gaussian random numbers at once, by the Box-Muller transform.

use pipe_fft::num_complex::Complex64;
use pipe_vectors::{
    elementary::{ln, phasor},
    vectorised,
};
use rand::Rng;
use rand_chacha::ChaCha8Rng;

/// Pairs that are drawn together, and stay in the fastest cache.
const BLOCK: usize = 256;

/// `length` numbers of variance 1. Each two take two numbers from `rng`.
pub(crate) fn white_noise(rng: &mut ChaCha8Rng, length: usize) -> Vec<f64> {
    let mut noise = vec![0.0; length.next_multiple_of(2)];
    let mut random = [[0u64; 2]; BLOCK];
    for pairs in noise.as_chunks_mut().0.chunks_mut(BLOCK) {
        let random = &mut random[..pairs.len()];
        rng.fill_bytes(bytemuck::cast_slice_mut(random));
        vectorised!(for (pair, &[size, angle]) in pairs.iter_mut().zip(&*random) {
            let Complex64 { re, im } =
                phasor(uniform(angle)) * (-2.0 * ln(1.0 - uniform(size))).sqrt();
            *pair = [re, im];
        });
    }
    noise.truncate(length);
    noise
}

/// What `count` draws from the standard normal `Distribution` give. Each takes two numbers from
/// `rng`.
pub(crate) fn normal_draws(rng: &mut ChaCha8Rng, count: usize) -> Vec<f64> {
    white_noise(rng, 2 * count).chunks_exact(2).map(|pair| pair[0]).collect()
}

/// From 0 to below 1, as `rand` makes it from these bytes.
#[inline(always)]
fn uniform(bytes: u64) -> f64 {
    const DIGITS: u32 = f64::MANTISSA_DIGITS;
    (u64::from_le(bytes) >> (u64::BITS - DIGITS)) as f64 / (1u64 << DIGITS) as f64
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simulate::distribution::Distribution::Normal;
    use rand::{RngExt, SeedableRng};

    #[test]
    fn they_are_the_numbers_that_single_draws_give() {
        let [mut together, mut singly] = [0, 0].map(ChaCha8Rng::seed_from_u64);
        for count in [0, 1, 7, BLOCK, 3 * BLOCK + 5] {
            for ours in normal_draws(&mut together, count) {
                assert!((ours - Normal { mean: 0.0, sd: 1.0 }.draw(&mut singly)).abs() < 1e-14);
            }
            assert_eq!(together.random::<u32>(), singly.random::<u32>());
        }
    }

    #[test]
    fn noise_is_white_and_of_variance_1() {
        let noise = white_noise(&mut ChaCha8Rng::seed_from_u64(0), 40_001);
        assert_eq!(noise.len(), 40_001);
        for (lag, expected) in [(0, 1.0), (1, 0.0), (2 * BLOCK, 0.0)] {
            let sum: f64 = noise.iter().zip(&noise[lag..]).map(|(a, b)| a * b).sum();
            assert!((sum / noise.len() as f64 - expected).abs() < 0.02, "lag {lag}");
        }
    }
}
