//! How much each critic's Wasserstein estimate moves late in a training.

use pipe_api::{metrics::Metrics, table::Table};
use statrs::statistics::Statistics;

/// The share of the steps that count as late.
pub const LATE: f64 = 0.25;
/// The late steps are cut into so many stretches for the drift.
pub const STRETCHES: usize = 10;
pub const SPREAD: &str = "spread";
pub const DRIFT: &str = "drift";

pub fn name(view: &str, measure: &str) -> String {
    format!("{view}_wasserstein_{measure}")
}

/// The view and the measure, if this is the name of one of these metrics.
pub fn parse(name: &str) -> Option<(&str, &str)> {
    name.rsplit_once("_wasserstein_").filter(|(_, measure)| [SPREAD, DRIFT].contains(measure))
}

/// Each critic's spread, which is mostly the noise of a batch, and its drift, in which that noise
/// averages out. A training too short for two steps in each stretch has neither.
pub fn measure(losses: &Table) -> Metrics {
    let mut metrics = Metrics::new();
    let stretch = (losses.rows() as f64 * LATE) as usize / STRETCHES;
    for (column, values) in losses.0.iter().filter(|_| stretch >= 2) {
        let Some(view) = column.strip_suffix("_wasserstein") else { continue };
        let late = &values[values.len() - stretch * STRETCHES..];
        let means: Vec<f64> = late.chunks(stretch).map(Statistics::mean).collect();
        metrics.insert(name(view, SPREAD), late.std_dev());
        metrics.insert(name(view, DRIFT), means.std_dev());
    }
    metrics
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn critics_that_cancel_each_keep_their_spread_and_only_a_trend_drifts() {
        let mut losses = Table::default();
        for step in 0..400 {
            let flicker = if step < 300 { 50.0 } else { (-1f64).powi(step) };
            losses.push("a_wasserstein", flicker);
            losses.push("b_wasserstein", -flicker);
            losses.push("c_wasserstein", step.into());
            losses.push("c_loss", 0.0);
        }
        let (flicker, ramp) = ((100f64 / 99.0).sqrt(), |n: f64| (n * (n + 1.0) / 12.0).sqrt());
        let expected = [0.0, flicker, 0.0, flicker, 10.0 * ramp(10.0), ramp(100.0)];
        let found = measure(&losses);
        assert_eq!(found.len(), expected.len());
        assert!(found.values().zip(expected).all(|(a, b)| (a - b).abs() < 1e-12), "{found:?}");
    }
}
