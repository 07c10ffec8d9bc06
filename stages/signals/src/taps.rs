//! The weighted sums that filters are made of.

use pipe_vectors::{sums::LANES, vectorised};

/// One term of a [`weighted_sum`].
#[derive(Clone, Copy)]
pub(crate) struct Tap {
    pub offset: usize,
    pub weight: f64,
}

/// Sets each `output[i]` to Σ weight · `source[offset + i]`, with the taps in their order.
pub(crate) fn weighted_sum(output: &mut [f64], taps: &[Tap], source: &[f64]) {
    /// Does `N` outputs at a time, in registers, from number `done` on. Says how many are then done.
    #[inline(always)]
    fn blocks<const N: usize>(
        output: &mut [f64],
        taps: &[Tap],
        source: &[f64],
        mut done: usize,
    ) -> usize {
        for block in output[done..].as_chunks_mut::<N>().0 {
            let mut sums = [0.0; N];
            for tap in taps {
                let values = &source[tap.offset + done..][..N];
                for lane in 0..N {
                    sums[lane] += tap.weight * values[lane];
                }
            }
            *block = sums;
            done += N;
        }
        done
    }
    vectorised!({
        let done = blocks::<LANES>(output, taps, source, 0);
        let done = blocks::<SHORT_BLOCK>(output, taps, source, done);
        blocks::<1>(output, taps, source, done);
    });
}

/// [`weighted_sum`] takes as long for this many outputs as for one.
pub(crate) const SHORT_BLOCK: usize = 8;

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{RngExt, SeedableRng};

    #[test]
    fn it_agrees_with_plain_loops_at_any_length() {
        let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(0);
        for length in 0..110 {
            let values = Vec::from_iter((0..length + 9).map(|_| rng.random_range(-1.0..1.0)));
            let taps = [9, 0, 4].map(|offset| Tap { offset, weight: rng.random() });
            let plain =
                |at: usize| taps.iter().map(|it| it.weight * values[it.offset + at]).sum::<f64>();
            let mut output = vec![f64::NAN; length];
            weighted_sum(&mut output, &taps, &values);
            assert_eq!(output, Vec::from_iter((0..length).map(plain)));
        }
    }
}
