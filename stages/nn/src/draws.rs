//! Counter-based random numbers: a draw depends only on its address, such as (seed, step, purpose,
//! sample). Threads, blocks and resuming therefore change no draw.

use pipe_vectors::elementary::{ln, phasor};

/// An address in the tree of random streams.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Draws(u64);

impl Draws {
    pub fn new(seed: u64) -> Self {
        Self(0).at(seed as usize)
    }

    /// The independent stream at `index` below this one. The mixing is SplitMix64's.
    #[inline(always)]
    pub fn at(self, index: usize) -> Self {
        let mut x =
            self.0.wrapping_add((index as u64).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        x = (x ^ (x >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        Self(x ^ (x >> 31))
    }

    /// The independent stream for a purpose.
    pub fn named(self, purpose: &str) -> Self {
        purpose.bytes().fold(self, |draws, byte| draws.at(byte.into()))
    }

    pub(crate) fn bits(self) -> u64 {
        self.0
    }

    /// In [0, 1).
    pub fn uniform(self) -> f32 {
        (self.0 >> 40) as f32 / (1 << 24) as f32
    }

    /// From the standard normal distribution, by Box and Muller's method. It calls no library, so
    /// it vectorises, and gives the same bits on every CPU.
    #[inline(always)]
    pub fn normal(self) -> f32 {
        let unit = |bits: u64| (f64::from(bits as u32) + 0.5) / (1u64 << 32) as f64;
        ((-2.0 * ln(unit(self.0 >> 32))).sqrt() * phasor(unit(self.0)).re) as f32
    }

    /// Whether dropout at `rate` keeps `element`. It takes only 32-bit operations, which vectorise.
    #[inline(always)]
    pub fn keeps(self, element: u32, rate: f32) -> bool {
        let mut x = element.wrapping_mul(0x9e37_79b1).wrapping_add(self.0 as u32);
        x = (x ^ (x >> 16)).wrapping_mul(0x21f0_aaad) ^ (self.0 >> 32) as u32;
        x = (x ^ (x >> 15)).wrapping_mul(0x735a_2d97);
        (x >> 8) as i32 >= (rate * (1 << 24) as f32) as i32
    }

    /// `0..count` in a random order.
    pub fn permutation(self, count: usize) -> Vec<usize> {
        let mut order: Vec<usize> = (0..count).collect();
        order.sort_by_cached_key(|&index| self.at(index).0);
        order
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const COUNT: usize = 100_000;

    fn mean(value: impl Fn(usize) -> f32) -> f64 {
        (0..COUNT).map(|index| f64::from(value(index))).sum::<f64>() / COUNT as f64
    }

    #[test]
    fn normal_draws_have_the_normal_moments() {
        let moment = |power| mean(|index| Draws::new(1).at(index).normal().powi(power));
        assert!(moment(1).abs() < 0.01 && (moment(2) - 1.0).abs() < 0.015);
        assert!((moment(4) - 3.0).abs() < 0.1);
    }

    #[test]
    fn dropout_keeps_its_share_independently() {
        let kept =
            |sample, element, rate| f32::from(Draws::new(2).at(sample).keeps(element as u32, rate));
        assert_eq!(mean(|element| kept(0, element, 0.0)), 1.0);
        assert!((mean(|element| kept(0, element, 0.2)) - 0.8).abs() < 0.005);
        for (sample, lag) in [(0, 1), (0, 16), (0, 512), (1, 0)] {
            let both = mean(|element| kept(0, element, 0.5) * kept(sample, element + lag, 0.5));
            assert!((both - 0.25).abs() < 0.005, "sample {sample}, lag {lag}: {both}");
        }
    }
}
