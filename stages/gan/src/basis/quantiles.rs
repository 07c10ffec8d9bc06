//! Gives the generated shifts the distribution of the training set's.
//!
//! A free shift is made from a standard normal number. One that the generator makes is mostly too
//! narrowly spread. Either is moved to the same quantile of the real ones, which changes no signal's shape.

use super::Stored;
use anyhow::Result;
use pipe_nn::Draws;

const POINTS: usize = 129;

/// The same evenly spaced quantiles of the generator's values and of the real ones.
#[derive(Debug)]
pub struct Quantiles {
    made: Vec<f64>,
    real: Vec<f64>,
}

impl Quantiles {
    pub fn new(made: Vec<f64>, real: Vec<f64>) -> Self {
        let [made, real] = [made, real].map(|mut values| {
            values.sort_unstable_by(f64::total_cmp);
            (0..POINTS).map(|point| values[point * (values.len() - 1) / (POINTS - 1)]).collect()
        });
        Self { made, real }
    }

    /// From standard normal numbers.
    pub fn from_normal(real: Vec<f64>) -> Self {
        let draws = Draws::new(0).named("quantiles");
        Self::new((0..1 << 18).map(|at| draws.at(at).normal().into()).collect(), real)
    }

    /// It goes straight between two quantiles, and stays at the first and the last beyond them.
    pub fn map(&self, value: f64) -> f64 {
        let after = self.made.partition_point(|&it| it <= value).clamp(1, POINTS - 1);
        let [(from, to), (low, high)] =
            [&self.made, &self.real].map(|it| (it[after - 1], it[after]));
        low + (high - low) * ((value - from) / (to - from).max(f64::MIN_POSITIVE)).clamp(0.0, 1.0)
    }

    pub fn store(&self, stored: &mut Stored) {
        stored.put("shifts.made", &self.made);
        stored.put("shifts.real", &self.real);
    }

    pub fn restore(stored: &mut Stored) -> Result<Self> {
        Ok(Self {
            made: stored.take("shifts.made", POINTS)?,
            real: stored.take("shifts.real", POINTS)?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn normal_values_become_uniform_ones_by_the_normal_distribution_function() {
        let draw = |value: fn(Draws) -> f32| {
            (0..50_000).map(move |at| value(Draws::new(0).at(at)).into()).collect()
        };
        let quantiles = Quantiles::new(draw(Draws::normal), draw(Draws::uniform));
        for (value, expected) in
            [(-9.0, 0.0), (-1.0, 0.1587), (0.0, 0.5), (2.0, 0.9772), (9.0, 1.0)]
        {
            assert!((quantiles.map(value) - expected).abs() < 0.01, "{value}");
        }
    }
}
