//! One direction of a panel: its range, its ticks and its title.

use super::font::Font;
use crate::number::{self, extent};
use plotters::coord::{ranged1d::Ranged, types::RangedCoordf64};

#[derive(Clone)]
pub struct Scale {
    pub title: String,
    pub low: f64,
    pub high: f64,
    marks: Marks,
}

#[derive(Clone)]
enum Marks {
    Linear,
    Logarithmic,
    /// At 0, 1, 2 and so on.
    Categories(Vec<String>),
}

impl Scale {
    /// Spans the finite values exactly, unless they are all but equal.
    pub fn tight(title: &str, values: impl IntoIterator<Item = f64>) -> Self {
        let (low, high) = extent(values).unwrap_or((0.0, 1.0));
        // Differences between the ends must not overflow.
        let (low, high) = (low.clamp(-1e300, 1e300), high.clamp(-1e300, 1e300));
        let size = low.abs().max(high.abs());
        let slack = match size {
            ..1e-300 => 1.0,
            _ if high - low < 1e-9 * size => 0.1 * size,
            _ => 0.0,
        };
        Self { title: title.into(), low: low - slack, high: high + slack, marks: Marks::Linear }
    }

    /// Spans the finite values, with a margin.
    pub fn around(title: &str, values: impl IntoIterator<Item = f64>) -> Self {
        let scale = Self::tight(title, values);
        let margin = 0.06 * (scale.high - scale.low);
        Self { low: scale.low - margin, high: scale.high + margin, ..scale }
    }

    /// As [`Self::around`], but logarithmic for positive values that differ thirtyfold or more.
    pub fn adaptive(title: &str, values: impl IntoIterator<Item = f64>) -> Self {
        match extent(values) {
            Some((low, high)) if low > 0.0 && high >= 30.0 * low => Self {
                marks: Marks::Logarithmic,
                ..Self::around(title, [low, high].map(f64::log10))
            },
            ends => Self::around(title, ends.into_iter().flat_map(<[f64; 2]>::from)),
        }
    }

    pub fn logarithmic(title: &str, low: f64, high: f64) -> Self {
        Self { marks: Marks::Logarithmic, ..Self::tight(title, [low, high].map(f64::log10)) }
    }

    pub fn categories(title: &str, names: Vec<String>) -> Self {
        let high = names.len() as f64 - 0.5;
        Self { title: title.into(), low: -0.5, high, marks: Marks::Categories(names) }
    }

    /// How far along the scale a value lies, from 0 to 1.
    pub fn fraction(&self, value: f64) -> f64 {
        (self.position(value) - self.low) / (self.high - self.low)
    }

    pub fn is_categorical(&self) -> bool {
        matches!(self.marks, Marks::Categories(_))
    }

    /// Where a value lies between `low` and `high`.
    pub fn position(&self, value: f64) -> f64 {
        let place = if matches!(self.marks, Marks::Logarithmic) { value.log10() } else { value };
        place.max(self.low).min(self.high)
    }

    /// Positions and texts, as many as are readable along `length` points.
    pub fn ticks(&self, length: f64, horizontal: bool) -> Vec<(f64, String)> {
        let room = |text: &str| if horizontal { Font::TICK.width(text) + 7.0 } else { 14.0 };
        let range = self.high - self.low;
        match &self.marks {
            Marks::Categories(names) => {
                let every = (9.0 * range / length).ceil() as usize;
                let all = names.iter().enumerate().map(|(at, name)| (at as f64, name.clone()));
                all.step_by(every.max(1)).collect()
            }
            Marks::Logarithmic => {
                let every = (room("0.0001") * range / length).ceil() as usize;
                let factors: &[f64] = match length / range / room("0.001") {
                    3.3.. => &[1.0, 2.0, 5.0],
                    2.1.. => &[1.0, 3.0],
                    _ => &[1.0],
                };
                let decades = (self.low.floor() as i32..=self.high as i32).step_by(every.max(1));
                let values = decades.flat_map(|it| factors.iter().map(move |f| f * 10f64.powi(it)));
                let ticks = values.map(|value| (value.log10(), number::brief(value)));
                ticks.filter(|(at, _)| (self.low..=self.high).contains(at)).collect()
            }
            Marks::Linear => {
                let size = self.low.abs().max(self.high.abs());
                // Plotters takes numbers under 1e-16 for 0, so the range is brought near to 1.
                let unit = 10f64.powf(range.log10().floor());
                let near_one = RangedCoordf64::from(self.low / unit..self.high / unit);
                let at_most = |count: usize| {
                    let places = near_one.key_points(count);
                    let step = unit * places.get(1).map_or(1.0, |second| second - places[0]);
                    let power = (step.log10() + 1e-3).floor() as i32;
                    let tick = |at: &f64| {
                        (at * unit, number::tick((at * 1e6).round() / 1e6 * unit, power, size))
                    };
                    let ticks = Vec::from_iter(places.iter().map(tick));
                    ticks.iter().all(|(_, it)| room(it) <= length * step / range).then_some(ticks)
                };
                (2..=8).rev().find_map(at_most).unwrap_or_default()
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{RngExt, SeedableRng};

    fn texts(scale: &Scale) -> Vec<String> {
        scale.ticks(200.0, true).into_iter().map(|(_, text)| text).collect()
    }

    #[test]
    fn ticks_are_round_numbers() {
        assert_eq!(
            texts(&Scale::tight("", [-0.2, 0.4])),
            ["−0.2", "−0.1", "0.0", "0.1", "0.2", "0.3", "0.4"]
        );
        assert_eq!(texts(&Scale::adaptive("", [1e-3, 10.0])), ["0.001", "0.01", "0.1", "1", "10"]);
    }

    #[test]
    fn any_range_gets_distinct_ticks_inside_it() {
        let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(0);
        for _ in 0..300 {
            let low = rng.random_range(-1.0..1.0) * 10f64.powi(rng.random_range(-30..30));
            let high = low + low.abs() * 10f64.powi(rng.random_range(-12..3));
            let scale = Scale::around("", [low, f64::NAN, high]);
            let ticks = scale.ticks(200.0, false);
            assert!(ticks.len() >= 2, "{low} to {high}");
            assert!(ticks.windows(2).all(|pair| pair[0].1 != pair[1].1), "{ticks:?}");
            let slack = 1e-5 * (scale.high - scale.low);
            assert!(ticks.iter().all(|(at, _)| (scale.position(*at) - at).abs() <= slack));
        }
    }
}
