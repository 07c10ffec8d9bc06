//! The difference of two cells: Welch's test or the paired one, and Holm's correction.

use crate::{results::Cell, study::Axes};
use statrs::{
    distribution::{ContinuousCDF, StudentsT},
    statistics::Statistics,
};
use std::collections::HashMap;

pub const ALPHA: f64 = 0.05;
/// Of each side, or of pairs. Two values say next to nothing of their spread.
pub const FEWEST: usize = 3;
/// A difference or a spread under this share of the values is only their rounding.
const ROUNDING: f64 = 1e-12;

#[derive(Clone, Copy)]
pub struct Difference {
    /// The first cell's less the second's.
    pub mean: f64,
    /// The two means that it is taken from: for paired cells, those of the pairs that both have.
    pub means: [f64; 2],
    pub has_enough: bool,
    /// It takes two values a side, and some spread.
    pub test: Option<Test>,
}

/// Two-sided.
#[derive(Clone, Copy)]
pub struct Test {
    mean: f64,
    error: f64,
    distribution: StudentsT,
    pub p: f64,
}

impl Test {
    fn new(mean: f64, variance: f64, freedom: f64) -> Option<Self> {
        let (distribution, error) = (StudentsT::new(0.0, 1.0, freedom).ok()?, variance.sqrt());
        let p = match error {
            _ if !(mean.is_finite() && error.is_finite()) => return None,
            _ if mean == 0.0 => 1.0,
            _ => 2.0 * distribution.sf(mean.abs() / error),
        };
        Some(Self { mean, error, distribution, p })
    }

    /// At 95%.
    pub fn interval(&self) -> [f64; 2] {
        let reach = self.error * self.distribution.inverse_cdf(1.0 - ALPHA / 2.0);
        [self.mean - reach, self.mean + reach]
    }
}

impl Difference {
    /// Each cell must have a value. Its values count with their sign in `signs`, from `origin`.
    pub fn of(axes: &Axes, cells: [&Cell; 2], signs: [f64; 2], origin: f64) -> Self {
        let has_pairs =
            |cell: &&Cell| axes.paired.iter().all(|it| cell.entries[0].repeat.contains_key(it));
        let shift = (signs[1] - signs[0]) * origin;
        match !axes.paired.is_empty() && cells.iter().all(has_pairs) {
            true => Self::paired(cells, signs, shift),
            false => Self::unpaired(cells, signs, shift),
        }
    }

    /// `test` takes the difference and the least variance that is more than rounding.
    fn between(
        means: [f64; 2],
        signs: [f64; 2],
        shift: f64,
        count: usize,
        test: impl FnOnce(f64, f64) -> Option<Test>,
    ) -> Self {
        let (mean, noise) = (
            signs[0] * means[0] - signs[1] * means[1] + shift,
            ROUNDING * means[0].abs().max(means[1].abs()),
        );
        let mean = if mean.abs() <= noise { 0.0 } else { mean };
        Self {
            mean,
            means,
            has_enough: count >= FEWEST,
            test: test(mean, noise * noise + f64::MIN_POSITIVE),
        }
    }

    fn unpaired(cells: [&Cell; 2], signs: [f64; 2], shift: f64) -> Self {
        let [a, b] =
            cells.map(|it| (it.variance / it.values.len() as f64, it.values.len() as f64 - 1.0));
        let variance = a.0 + b.0;
        let freedom = ((a.0 / variance).powi(2) / a.1 + (b.0 / variance).powi(2) / b.1).recip();
        let (means, count) = (
            cells.map(|it| it.mean().unwrap_or(f64::NAN)),
            cells[0].values.len().min(cells[1].values.len()),
        );
        Self::between(means, signs, shift, count, |mean, least| {
            Test::new(mean, Some(variance).filter(|&it| it > least)?, freedom)
        })
    }

    /// Only the pairs that both cells have count.
    fn paired(cells: [&Cell; 2], signs: [f64; 2], shift: f64) -> Self {
        let theirs: HashMap<usize, f64> = cells[1].pairs.iter().copied().collect();
        let pairs = Vec::from_iter(
            cells[0].pairs.iter().filter_map(|(pair, ours)| Some([*ours, *theirs.get(pair)?])),
        );
        if pairs.is_empty() {
            return Self { has_enough: false, test: None, ..Self::unpaired(cells, signs, shift) };
        }
        let (means, count) =
            ([0, 1].map(|side| pairs.iter().map(|it| it[side]).mean()), pairs.len() as f64);
        let variance = pairs.iter().map(|[a, b]| signs[0] * a - signs[1] * b).variance() / count;
        Self::between(means, signs, shift, pairs.len(), |mean, least| {
            let varies = cells.iter().any(|it| it.variance > least);
            Test::new(mean, variance.max(least), count - 1.0).filter(|_| varies)
        })
    }

    /// The p-value, if there are enough values to judge by.
    pub fn p(&self) -> Option<f64> {
        self.test.filter(|_| self.has_enough).map(|test| test.p)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    TooFew,
    NoSpread,
    NotEstablished,
    Suggestive,
    Established,
}

impl Verdict {
    /// From a p-value before and after its correction.
    pub fn of(has_enough: bool, p: Option<f64>, corrected: Option<f64>) -> Self {
        match p.zip(corrected) {
            _ if !has_enough => Self::TooFew,
            None => Self::NoSpread,
            Some((_, ..ALPHA)) => Self::Established,
            Some((..ALPHA, _)) => Self::Suggestive,
            Some(_) => Self::NotEstablished,
        }
    }

    pub fn words(self) -> &'static str {
        match self {
            Self::TooFew => "too few values",
            Self::NoSpread => "no spread to test by",
            Self::NotEstablished => "not established",
            Self::Suggestive => "suggestive",
            Self::Established => "established",
        }
    }
}

/// Adjusts p-values so that the chance of any false finding among them is at most the level.
pub fn holm(mut all: Vec<&mut f64>) {
    all.sort_by(|a, b| b.total_cmp(a));
    let mut highest: f64 = 0.0;
    for (larger, p) in all.into_iter().enumerate().rev() {
        highest = highest.max(*p * (larger + 1) as f64).min(1.0);
        *p = highest;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::number::Spread;

    fn cell(values: &[f64]) -> Cell<'static> {
        Cell {
            spread: Some(Spread::of(values.mean())),
            variance: if values.iter().all(|it| *it == values[0]) {
                0.0
            } else {
                values.variance()
            },
            values: values.into(),
            pairs: values.iter().copied().enumerate().collect(),
            ..Cell::default()
        }
    }

    fn welch([a, b]: [&[f64]; 2]) -> Option<Test> {
        Difference::unpaired([&cell(a), &cell(b)], [1.0; 2], 0.0).test
    }

    /// From `ttest_rel(a, b)` and its `confidence_interval()`.
    #[test]
    fn the_paired_test_agrees_with_scipy() {
        let [a, b] =
            [[0.83, 0.91, 0.78, 0.95, 0.88], [0.81, 0.885, 0.765, 0.93, 0.858]].map(|it| cell(&it));
        let test = Difference::paired([&a, &b], [1.0; 2], 0.0).test.unwrap();
        let [low, high] = test.interval();
        for (ours, theirs) in [low, high, test.p].into_iter().zip([
            0.01587175507034009,
            0.024928244929659858,
            0.00023502322015756024,
        ]) {
            assert!((ours / theirs - 1.0).abs() < 1e-9, "{ours} for {theirs}");
        }
    }

    /// From `ttest_ind(a, b, equal_var=False)` and its `confidence_interval()`.
    #[test]
    fn welchs_test_agrees_with_scipy() {
        #[rustfmt::skip]
        let cases: [(&[f64], &[f64], [f64; 3]); 4] = [
            (&[0.01, 0.02, 0.03, 0.04, 0.045], &[0.1, 0.2, 0.3, 0.4, 0.45],
             [-0.4382928793421729, -0.08370712065782698, 0.014799448444166568]),
            (&[2.5, 7.0], &[1.0, 2.0],
             [-20.503570315586696, 27.003570315586696, 0.37719227472251843]),
            (&[4.0, 6.0, 9.0, 3.0], &[5.0, 5.0, 5.0],
             [-3.7099807422992503, 4.70998074229925, 0.7306151529114]),
            (&[0.9951, 0.9952, 0.995, 0.9953, 0.9949], &[0.9911, 0.9915, 0.9913],
             [0.0034036274477814254, 0.004196372552218848, 2.797646404408872e-5]),
        ];
        for (a, b, expected) in cases {
            let test = welch([a, b]).unwrap();
            let ([low, high], p) = (test.interval(), test.p);
            for (ours, theirs) in [low, high, p].into_iter().zip(expected) {
                assert!((ours / theirs - 1.0).abs() < 1e-9, "{ours} for {theirs}");
            }
        }
        assert!(welch([&[1.0], &[2.0, 3.0]]).is_none() && welch([&[0.1; 3], &[0.3; 3]]).is_none());
    }

    #[test]
    fn holms_correction_steps_down_and_keeps_the_order() {
        let mut values = [0.04, 0.01, 0.7, 0.03, 0.6];
        holm(values.iter_mut().collect());
        assert_eq!(values, [0.12, 0.05, 1.0, 0.12, 1.0]);
    }
}
