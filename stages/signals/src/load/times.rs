//! Reads from a column of times what it says of the sampling.

use chrono::{DateTime, FixedOffset, NaiveDate, NaiveDateTime};

/// No sample is so large, and every GPS time since 1983 is.
pub const GPS: f64 = 1e8;

/// The seconds since 1970 of a date as pandas writes it, with or without a time and a zone.
pub fn datetime(cell: &str) -> Option<f64> {
    let naive = cell.replacen(' ', "T", 1).parse::<NaiveDateTime>();
    let zoned = || cell.parse::<DateTime<FixedOffset>>().map(|it| it.naive_utc());
    let time = naive.or_else(|_| zoned()).or_else(|_| cell.parse::<NaiveDate>().map(Into::into));
    Some(time.ok()?.and_utc().timestamp_micros() as f64 / 1e6)
}

fn steps(times: &[f64]) -> impl Iterator<Item = f64> + Clone {
    times.windows(2).map(|pair| pair[1] - pair[0])
}

pub fn mean_step(times: &[f64]) -> f64 {
    steps(times).sum::<f64>() / steps(times).count() as f64
}

/// The place of the first time that does not follow the one before it.
pub fn jump(times: &[f64]) -> Option<usize> {
    if let Some(at) = times.iter().position(|it| it.is_nan()) {
        return Some(at);
    }
    let (mean, steps) = (mean_step(times), Vec::from_iter(steps(times)));
    // A missing sample doubles a step. Times that are rounded to more than their step stand still,
    // and then catch up by as much as they do elsewhere.
    let is_rounding = |at: usize| {
        let (before, after) = (&steps[..at], &steps[at + 1..]);
        let near = [before.iter().rfind(|&&it| it > 0.0), after.iter().find(|&&it| it > 0.0)];
        [before.last(), after.first()].contains(&Some(&0.0))
            && near.iter().any(|it| it.is_none_or(|&it| steps[at] < 1.75 * it))
    };
    let follows = |&at: &usize| {
        steps[at] == 0.0 || steps[at] > 0.0 && (steps[at] < 1.75 * mean || is_rounding(at))
    };
    (0..steps.len()).find(|at| !follows(at)).map(|at| at + 1)
}

/// A sample rate that a file states.
#[derive(Clone, Copy)]
pub struct Rate {
    pub hertz: f64,
    /// Its relative error, at most.
    error: f64,
    /// False for plain numbers as times, which may be in milliseconds or microseconds.
    pub has_unit: bool,
}

impl Rate {
    pub fn exact(hertz: f64) -> Self {
        Self { hertz, error: 0.0, has_unit: true }
    }

    /// Without a unit, whole numbers may only count the samples.
    pub fn of(times: &[f64], has_unit: bool) -> Option<Self> {
        let (step, longest) = (mean_step(times), steps(times).fold(0.0, f64::max));
        let error = longest / (step * steps(times).count() as f64);
        (step > 0.0 && (has_unit || times.iter().any(|it| it.fract() != 0.0))).then_some(Self {
            hertz: step.recip(),
            error,
            has_unit,
        })
    }

    pub fn agrees_with(self, other: Self) -> bool {
        let ratio = self.hertz / other.hertz;
        let have_units = self.has_unit && other.has_unit;
        let unit = if have_units { 1.0 } else { 1000f64.powf(ratio.log(1000.0).round()) };
        (ratio / unit - 1.0).abs() <= 0.005 + self.error + other.error
    }
}
