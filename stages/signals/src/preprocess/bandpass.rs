//! A Butterworth filter, run forwards and backwards so that nothing is delayed.

use pipe_api::SettingError;
use pipe_fft::num_complex::Complex64;
use pipe_vectors::vectorised;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::f64::consts::PI;

const MAX_ORDER: usize = 16;
/// Each output waits for the one before it, so a vector holds one sample of each of so many signals.
pub(super) const LANES: usize = 8;

/// Keeps a band of frequencies. The amplitude at each edge is halved.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Bandpass {
    /// In hertz. Without it, this is a low-pass filter.
    #[serde(default)]
    low: Option<f64>,
    /// In hertz. Without it, this is a high-pass filter.
    #[serde(default)]
    high: Option<f64>,
    /// Of each edge, in each of the two passes.
    #[serde(default = "four")]
    order: usize,
}

fn four() -> usize {
    4
}

/// (b₀ + b₁/z + b₂/z²) / (1 + a₁/z + a₂/z²)
#[derive(Clone, Copy)]
struct Section {
    b: [f64; 3],
    a: [f64; 2],
}

pub(super) struct Filter {
    sections: Vec<Section>,
    padding: usize,
}

impl Bandpass {
    /// Each end is continued by so many samples: three times the filter's taps.
    fn padding(&self) -> usize {
        3 * (self.order * self.low.iter().chain(&self.high).count() + 1)
    }

    pub fn check(
        &self,
        at: &str,
        length: Option<usize>,
        rate: Option<f64>,
    ) -> Result<(), SettingError> {
        SettingError::unless(
            self.low.or(self.high).is_some(),
            at,
            "it needs `low`, `high` or both",
        )?;
        let fits = (1..=MAX_ORDER).contains(&self.order);
        SettingError::unless(fits, &format!("{at}.order"), format!("expected 1 to {MAX_ORDER}"))?;
        for (name, edge) in [("low", self.low), ("high", self.high)] {
            let (at, Some(edge)) = (format!("{at}.{name}"), edge) else { continue };
            SettingError::unless(edge > 0.0, &at, "must be above 0; leave it out for no edge")?;
            let nyquist = rate.map_or(f64::INFINITY, |rate| rate / 2.0);
            let message = format!("{edge} Hz is not below half the sample rate, {nyquist} Hz");
            SettingError::unless(edge < nyquist, &at, message)?;
        }
        let ordered = self.low.zip(self.high).is_none_or(|(low, high)| low < high);
        SettingError::unless(ordered, &format!("{at}.high"), "must be above `low`")?;
        let message = format!("at this order it needs signals of over {} samples", self.padding());
        SettingError::unless(length.is_none_or(|length| length > self.padding()), at, message)
    }

    /// The analogue prototype, moved to the band and put through the bilinear transform.
    pub fn filter(&self, rate: f64) -> Filter {
        let [low, high] = [self.low, self.high].map(|it| it.map(|edge| (PI * edge / rate).tan()));
        let digital = |s: Complex64| (1.0 + s) / (1.0 - s);
        let pair = |b: [f64; 3], one: Complex64, other: Complex64| {
            let (one, other) = (digital(one), digital(other));
            Section { b, a: [-(one + other).re, (one * other).re] }
        };
        let mut sections = Vec::new();
        for index in 0..self.order.div_ceil(2) {
            let angle = PI / 2.0 + PI * (index as f64 + 0.5) / self.order as f64;
            let (pole, real) = (Complex64::cis(angle), 2 * index + 1 == self.order);
            if let Some((low, high)) = low.zip(high) {
                let (half, b) = (pole * (high - low) / 2.0, [1.0, 0.0, -1.0]);
                let root = (half * half - low * high).sqrt();
                match real {
                    true => sections.push(pair(b, half + root, half - root)),
                    false => {
                        sections.extend([half + root, half - root].map(|s| pair(b, s, s.conj())))
                    }
                }
                continue;
            }
            let (s, sign) =
                low.map_or_else(|| (pole * high.unwrap_or(1.0), 1.0), |low| (low / pole, -1.0));
            sections.push(match real {
                true => Section { b: [1.0, sign, 0.0], a: [-digital(s).re, 0.0] },
                false => pair([1.0, 2.0 * sign, 1.0], s, s.conj()),
            });
        }
        // Where the gain is 1.
        let delay = match (low, high) {
            (Some(low), Some(high)) => digital(Complex64::new(0.0, (low * high).sqrt())).inv(),
            (Some(_), None) => Complex64::from(-1.0),
            (None, _) => Complex64::from(1.0),
        };
        for Section { b, a } in &mut sections {
            let gain =
                (b[0] + (b[1] + b[2] * delay) * delay) / (1.0 + (a[0] + a[1] * delay) * delay);
            *b = b.map(|tap| tap / gain.norm());
        }
        Filter { sections, padding: self.padding() }
    }
}

impl Filter {
    /// For signals of one length.
    pub fn apply(&self, signals: &mut [&mut Vec<f64>]) {
        let (groups, rest) = signals.as_chunks_mut::<LANES>();
        groups.iter_mut().for_each(|group| self.apply_together(group));
        rest.iter_mut().for_each(|signal| self.apply_together(std::array::from_mut(signal)));
    }

    /// The ends are continued by their point reflections, as in SciPy's `sosfiltfilt`.
    fn apply_together<const N: usize>(&self, signals: &mut [&mut Vec<f64>; N]) {
        let (length, padding) = (signals[0].len(), self.padding);
        let signals = signals.each_mut().map(|signal| &mut signal[..length]);
        vectorised!({
            let mut padded = vec![[0.0; N]; length + 2 * padding];
            let (first, last) = (padding, padding + length - 1);
            for (at, samples) in padded[first..=last].iter_mut().enumerate() {
                for lane in 0..N {
                    samples[lane] = signals[lane][at];
                }
            }
            for at in 1..=padding {
                padded[first - at] = reflect(padded[first + at], padded[first]);
                padded[last + at] = reflect(padded[last - at], padded[last]);
            }
            self.pass(padded[0], padded.iter_mut());
            self.pass(padded[last + padding], padded.iter_mut().rev());
            for (at, samples) in padded[first..=last].iter().enumerate() {
                for lane in 0..N {
                    signals[lane][at] = samples[lane];
                }
            }
        });
    }

    /// Runs all sections over the `series`, as if its `first` samples had always been there.
    #[inline(always)]
    fn pass<'a, const N: usize>(
        &self,
        mut first: [f64; N],
        series: impl Iterator<Item = &'a mut [f64; N]>,
    ) {
        let mut states = [[[0.0; N]; 2]; MAX_ORDER];
        for (section, state) in self.sections.iter().zip(&mut states) {
            *state = section.steady_state(first);
            first = section.step(first, &mut state.clone());
        }
        for samples in series {
            let mut values = *samples;
            for (section, state) in self.sections.iter().zip(&mut states) {
                values = section.step(values, state);
            }
            *samples = values;
        }
    }
}

fn reflect<const N: usize>(points: [f64; N], centres: [f64; N]) -> [f64; N] {
    std::array::from_fn(|lane| 2.0 * centres[lane] - points[lane])
}

impl Section {
    /// The state that a constant `input` leads to.
    fn steady_state<const N: usize>(&self, input: [f64; N]) -> [[f64; N]; 2] {
        let Self { b, a } = self;
        let output = |input: f64| input * (b[0] + b[1] + b[2]) / (1.0 + a[0] + a[1]);
        [input.map(|it| output(it) - b[0] * it), input.map(|it| b[2] * it - a[1] * output(it))]
    }

    /// One sample of each signal, in the transposed direct form II.
    #[inline(always)]
    fn step<const N: usize>(&self, input: [f64; N], state: &mut [[f64; N]; 2]) -> [f64; N] {
        let (Self { b, a }, [mut near, mut far]) = (*self, *state);
        let mut output = [0.0; N];
        for lane in 0..N {
            output[lane] = b[0] * input[lane] + near[lane];
            near[lane] = b[1] * input[lane] - a[0] * output[lane] + far[lane];
            far[lane] = b[2] * input[lane] - a[1] * output[lane];
        }
        *state = [near, far];
        output
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{RngExt, SeedableRng};

    #[test]
    fn a_signal_is_filtered_alike_alone_and_among_others() {
        let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(0);
        for order in [1, 4, MAX_ORDER] {
            let filter = Bandpass { low: Some(9.0), high: Some(40.0), order }.filter(128.0);
            let draw = |_| Vec::from_iter((0..101).map(|_| rng.random_range(-1.0..1.0)));
            let mut together = Vec::from_iter((0..LANES + 2).map(draw));
            let mut alone = together.clone();
            filter.apply(&mut Vec::from_iter(&mut together));
            alone.iter_mut().for_each(|signal| filter.apply(&mut [signal]));
            assert_eq!(together, alone);
        }
    }
}
