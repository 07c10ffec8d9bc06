//! How much a curve moves late in a training.

use statrs::statistics::Statistics;

/// The share of the values that count as late.
const LATE: f64 = 0.25;
/// The late values are cut into so many stretches for the drift.
const STRETCHES: usize = 10;
/// What follows a column's name in the names of its two metrics.
pub const ENDINGS: [&str; 2] = ["_spread", "_drift"];

/// The spread, which is mostly the noise of a batch, and the drift, in which that noise averages
/// out. A curve too short for two values in each stretch has neither.
pub fn measure(points: &[(f64, f64)]) -> Option<[f64; 2]> {
    let stretch = Some((points.len() as f64 * LATE) as usize / STRETCHES).filter(|&it| it >= 2)?;
    let late = Vec::from_iter(points[points.len() - stretch * STRETCHES..].iter().map(|it| it.1));
    let means = Vec::from_iter(late.chunks(stretch).map(Statistics::mean));
    Some([late.std_dev(), means.std_dev()])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flicker_only_spreads_and_a_trend_drifts() {
        let of =
            |value: fn(i32) -> f64| measure(&Vec::from_iter((0..400).map(|it| (0.0, value(it)))));
        let flicker = of(|step| if step < 300 { 50.0 } else { (-1f64).powi(step) });
        let found = [flicker.unwrap(), of(f64::from).unwrap()];
        let ramp = |n: f64| (n * (n + 1.0) / 12.0).sqrt();
        let expected = [(100f64 / 99.0).sqrt(), 0.0, ramp(100.0), 10.0 * ramp(10.0)];
        assert!(found.as_flattened().iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-12));
    }
}
