//! A Butterworth filter, run forwards and backwards so that nothing is delayed.

use pipe_api::SettingError;
use pipe_fft::num_complex::Complex64;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::f64::consts::PI;

const MAX_ORDER: usize = 16;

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
    /// The ends are continued by their point reflections, as in SciPy's `sosfiltfilt`.
    pub fn apply(&self, samples: &mut [f64]) {
        let (last, padding) = (samples.len() - 1, self.padding);
        let before = (1..=padding).rev().map(|at| 2.0 * samples[0] - samples[at]);
        let after = (1..=padding).map(|at| 2.0 * samples[last] - samples[last - at]);
        let mut padded: Vec<f64> = before.chain(samples.iter().copied()).chain(after).collect();
        for _ in 0..2 {
            self.sections.iter().for_each(|section| section.run(&mut padded));
            padded.reverse();
        }
        samples.copy_from_slice(&padded[padding..=padding + last]);
    }
}

impl Section {
    /// Starts as if the first sample had always been there.
    fn run(&self, samples: &mut [f64]) {
        let (Self { b, a }, first) = (self, samples[0]);
        let steady = first * (b[0] + b[1] + b[2]) / (1.0 + a[0] + a[1]);
        let mut state = [steady - b[0] * first, b[2] * first - a[1] * steady];
        for sample in samples {
            let output = b[0] * *sample + state[0];
            state = [b[1] * *sample - a[0] * output + state[1], b[2] * *sample - a[1] * output];
            *sample = output;
        }
    }
}
