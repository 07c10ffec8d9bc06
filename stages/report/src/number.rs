//! Numbers as the page and the figures print them.

pub const NOT_FINITE: &str = "not finite";

/// The least and the greatest of the finite values.
pub fn extent(values: impl IntoIterator<Item = f64>) -> Option<(f64, f64)> {
    let finite = values.into_iter().filter(|value| value.is_finite());
    finite.map(|value| (value, value)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
}

/// With a true minus sign, and none before a zero.
pub fn fixed(value: f64, decimals: usize) -> String {
    let text = format!("{:.decimals$}", value.abs());
    let negative = value < 0.0 && text.bytes().any(|digit| (b'1'..=b'9').contains(&digit));
    if negative { format!("−{text}") } else { text }
}

fn scientific(value: f64, decimals: usize) -> String {
    format!("{value:.decimals$e}").replace('-', "−")
}

fn power_of(value: f64) -> i32 {
    if value == 0.0 { 0 } else { value.abs().log10().floor() as i32 }
}

/// At most six significant digits, and no trailing zeros.
pub fn brief(value: f64) -> String {
    let rounded: f64 = format!("{value:.5e}").parse().unwrap_or(value);
    let plain = (-4..6).contains(&power_of(rounded));
    if plain { format!("{rounded}") } else { format!("{rounded:e}") }.replace('-', "−")
}

/// With so many significant digits, trailing zeros included.
pub fn significant(value: f64, digits: usize) -> String {
    let decimals = digits - 1;
    match power_of(format!("{value:.decimals$e}").parse().unwrap_or(value)) {
        _ if !value.is_finite() => NOT_FINITE.into(),
        _ if value == 0.0 => "0".into(),
        power @ -4..6 => fixed(value, (decimals as i32 - power).max(0) as usize),
        _ => scientific(value, decimals),
    }
}

/// A tick that is a multiple of 10 to the `power`, on a scale that reaches `size`.
pub fn tick(value: f64, power: i32, size: f64) -> String {
    match power_of(size) {
        -3..6 => fixed(value, (-power).max(0) as usize),
        _ if value == 0.0 => "0".into(),
        _ => scientific(value, (power_of(value * (1.0 + 1e-12)) - power).max(0) as usize),
    }
}

/// With commas between thousands.
pub fn count(value: usize) -> String {
    let digits = value.to_string();
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    groups.collect::<Vec<_>>().join(",")
}

/// Such as `256 × 16`.
pub fn shape(sizes: &[usize]) -> String {
    sizes.iter().map(|&size| count(size)).collect::<Vec<_>>().join(" × ")
}

/// A mean, and how far the greatest and least values lie from it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spread {
    pub mean: f64,
    pub above: f64,
    pub below: f64,
}

impl Spread {
    /// Of one value.
    pub fn of(mean: f64) -> Self {
        Self { mean, above: 0.0, below: 0.0 }
    }

    pub fn ends(self) -> [f64; 2] {
        [self.mean - self.below, self.mean + self.above]
    }

    /// The mean and both bounds, with their signs. Without `decimals`, the mean gets four
    /// significant digits, and up to eight if the bounds need them.
    pub fn texts(self, decimals: Option<usize>) -> [String; 3] {
        let Self { mean, above, below } = self;
        let reach = above.max(below);
        let power = power_of(mean.abs().max(reach));
        let print = |value: f64, digits: usize| match decimals {
            _ if !value.is_finite() => NOT_FINITE.into(),
            Some(decimals) if (-(decimals as i32)..6).contains(&power) => fixed(value, decimals),
            _ if reach == 0.0 && mean.fract() == 0.0 && power < 15 => fixed(value, 0),
            _ if (-3..6).contains(&power) => {
                let needed = if reach > 0.0 { -power_of(reach) } else { 0 };
                fixed(value, needed.clamp(3 - power, 7 - power).max(0) as usize)
            }
            _ if value == 0.0 => "0".into(),
            _ => scientific(value, digits),
        };
        [print(mean, 3), format!("+{}", print(above, 1)), format!("−{}", print(below, 1))]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spread_keeps_the_digits_that_matter() {
        let texts = |mean, above, below| Spread { mean, above, below }.texts(None).join(" ");
        assert_eq!(texts(0.51234, 0.02, 0.011), "0.5123 +0.0200 −0.0110");
        assert_eq!(texts(0.999991, 2e-6, 1e-6), "0.999991 +0.000002 −0.000001");
        assert_eq!(texts(-1234.56, 10.0, 20.0), "−1235 +10 −20");
        assert_eq!(texts(3.2e-21, 1e-21, 2e-21), "3.200e−21 +1.0e−21 −2.0e−21");
        assert_eq!(texts(4138441.0, 0.0, 0.0), "4138441 +0 −0");
        assert_eq!(texts(5e-4, 0.0, 0.0), "5.000e−4 +0 −0");
        let fixed = |mean| Spread { mean, above: 0.0, below: 0.0 }.texts(Some(4))[0].clone();
        assert_eq!([0.0, 2e-4, 8.55e-22].map(fixed), ["0.0000", "0.0002", "8.550e−22"]);
    }

    #[test]
    fn plain_numbers() {
        assert_eq!([count(999), count(4138441)], ["999", "4,138,441"]);
        assert_eq!([brief(0.1 + 0.2), brief(-3e-7), fixed(-1e-9, 2)], ["0.3", "−3e−7", "0.00"]);
    }
}
