//! Each model against the baseline: Welch's interval for the difference, and Holm's correction.

use crate::{
    catalogue::Sense,
    stability,
    study::{Axes, Labels, agree, join, most_specific, only},
    summary::{Cell, Series},
};
use statrs::{
    distribution::{ContinuousCDF, StudentsT},
    statistics::Statistics,
};
use std::collections::HashSet;

pub const ALPHA: f64 = 0.05;
/// Of each side. Two values say next to nothing of their spread.
pub const FEWEST: usize = 3;

/// One metric of one model, less the baseline's.
pub struct Contrast<'a> {
    pub series: &'a Series<'a>,
    pub model: Labels,
    /// The other labels of its row.
    pub labels: Labels,
    /// The model's, then the baseline's. Each has a value.
    pub cells: [&'a Cell; 2],
    pub test: Option<Test>,
    /// The p-value after correction, if there are enough values to judge by.
    pub adjusted: Option<f64>,
}

#[derive(Clone, Copy)]
pub struct Test {
    pub interval: [f64; 2],
    pub p: f64,
}

impl Contrast<'_> {
    fn means(&self) -> [f64; 2] {
        self.cells.map(|cell| cell.spread.map_or(f64::NAN, |spread| spread.mean))
    }

    pub fn difference(&self) -> f64 {
        let [model, baseline] = self.means();
        model - baseline
    }

    pub fn has_enough(&self) -> bool {
        self.cells.iter().all(|cell| cell.values.len() >= FEWEST)
    }

    pub fn is_established(&self) -> bool {
        self.adjusted.is_some_and(|p| p < ALPHA)
    }

    /// What the model is, beside the baseline.
    pub fn direction(&self) -> &'static str {
        let [model, baseline] = self.means();
        let better = match self.series.sense() {
            Sense::LowerIsBetter => model < baseline,
            Sense::HigherIsBetter => model > baseline,
            Sense::HalfIsBest => (model - 0.5).abs() < (baseline - 0.5).abs(),
            _ => return if model > baseline { "higher" } else { "lower" },
        };
        if better { "better" } else { "worse" }
    }
}

/// Two-sided. It needs two values a side, and some spread.
fn welch(sides: [&[f64]; 2]) -> Option<Test> {
    let [a, b] = sides.map(|values| {
        // Rounding must not give equal values a spread.
        let count = values.len() as f64;
        (values.iter().map(|value| value - values[0]).variance() / count, count - 1.0)
    });
    let (variance, difference) = (a.0 + b.0, sides[0].mean() - sides[1].mean());
    if !(variance.is_normal() && difference.is_finite()) {
        return None;
    }
    let freedom = ((a.0 / variance).powi(2) / a.1 + (b.0 / variance).powi(2) / b.1).recip();
    let (t, error) = (StudentsT::new(0.0, 1.0, freedom).ok()?, variance.sqrt());
    let reach = error * t.inverse_cdf(1.0 - ALPHA / 2.0);
    let p = 2.0 * t.sf(difference.abs() / error);
    Some(Test { interval: [difference - reach, difference + reach], p })
}

/// Adjusts p-values so that the chance of any false finding among them is at most the level.
fn holm(mut all: Vec<&mut f64>) {
    all.sort_by(|a, b| b.total_cmp(a));
    let mut highest: f64 = 0.0;
    for (larger, p) in all.into_iter().enumerate().rev() {
        highest = highest.max(*p * (larger + 1) as f64).min(1.0);
        *p = highest;
    }
}

/// Where a model depends on one sweep and the baseline on another, each meets each.
fn rows(axes: &Axes, series: &Series, own: Vec<Labels>, baseline: &Labels) -> Vec<Labels> {
    let of_baseline = series.cells.keys().filter(|group| agree(group, baseline));
    let of_baseline: Vec<_> = of_baseline.map(|it| only(it, |axis| !axes.is_model(axis))).collect();
    let widen = |row: Labels| match series.at(&join(&row, baseline)) {
        Some(_) => vec![row],
        None => of_baseline.iter().filter(|it| agree(it, &row)).map(|it| join(&row, it)).collect(),
    };
    own.into_iter().flat_map(widen).collect()
}

/// Every contrast with `baseline`, by model and then by row. All are corrected together.
pub fn all<'a>(axes: &Axes, series: &'a [Series<'a>], baseline: &Labels) -> Vec<Contrast<'a>> {
    let mut found = Vec::new();
    for series in series.iter().filter(|it| it.sense() != Sense::Aside) {
        let part = |of_model: bool| {
            let groups = series.cells.keys();
            axes.distinct(groups.map(|it| only(it, |axis| axes.is_model(axis) == of_model)))
        };
        let (models, mut seen) = (part(true), HashSet::new());
        for labels in rows(axes, series, most_specific(part(false)), baseline) {
            let at = |model| series.at(&join(&labels, model)).filter(|it| it.1.spread.is_some());
            for model in &models {
                let Some((ours, theirs)) = at(model).zip(at(baseline)) else { continue };
                if model.is_empty() || ours.0 == theirs.0 || !seen.insert((ours.0, theirs.0)) {
                    continue;
                }
                let cells = [ours.1, theirs.1];
                // A critic in a fitted basis measures distances in other units.
                let differ_in_kind = cells[0].is_other_method != cells[1].is_other_method;
                if differ_in_kind && stability::parse(series.name).is_some() {
                    continue;
                }
                let test = welch(cells.map(|cell| &cell.values[..]));
                let (model, labels) = (model.clone(), labels.clone());
                found.push(Contrast { series, model, labels, cells, test, adjusted: None });
            }
        }
    }
    for contrast in found.iter_mut().filter(|it| it.has_enough()) {
        contrast.adjusted = contrast.test.map(|test| test.p);
    }
    holm(found.iter_mut().filter_map(|it| it.adjusted.as_mut()).collect());
    found.sort_by_cached_key(|it| (axes.order(&it.model), axes.order(&it.labels)));
    found
}

#[cfg(test)]
mod tests {
    use super::*;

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
            let Test { interval: [low, high], p } = welch([a, b]).unwrap();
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
