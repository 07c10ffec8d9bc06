//! Quantities as people read them.

use std::time::{Duration, UNIX_EPOCH};

/// Such as `0.4 s`, `12 s`, `3 min 20 s` or `2 h 5 min`.
pub fn duration(seconds: f64) -> String {
    let whole = seconds.round() as u64;
    match whole {
        _ if seconds < 0.095 => format!("{seconds:.2} s"),
        _ if seconds < 9.95 => format!("{seconds:.1} s"),
        ..60 => format!("{whole} s"),
        60..600 => format!("{} min {} s", whole / 60, whole % 60),
        600..3600 => format!("{} min", whole / 60),
        _ => format!("{} h {} min", whole / 3600, whole % 3600 / 60),
    }
}

/// Such as `2024-05-01 12:00:00 UTC`, from seconds since 1970.
pub fn time(seconds: f64) -> String {
    // The end of the year 9999, past which there is no such text.
    let time = UNIX_EPOCH + Duration::from_secs((seconds as u64).min(253_402_300_799));
    humantime::format_rfc3339_seconds(time).to_string().replace('T', " ").replace('Z', " UTC")
}

pub fn bytes(bytes: u64) -> String {
    bytesize::ByteSize(bytes).display().iec().to_string()
}

/// Such as `1 job` or `3 jobs`.
pub fn count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Such as `1 → 2`. Long values are cut to the place where they part.
pub(crate) fn arrow(old: Option<&str>, new: Option<&str>) -> String {
    /// How many letters of a value are shown.
    const WIDTH: usize = 60;
    let pair = old.unwrap_or_default().chars().zip(new.unwrap_or_default().chars());
    let shared = pair.take_while(|(a, b)| a == b).count();
    let skip = if shared < WIDTH - 10 { 0 } else { shared - 20 };
    let show = |value: Option<&str>| match value {
        None => "unset".into(),
        Some("") => "\"\"".into(),
        Some(value) => {
            let part: String = value.chars().skip(skip).take(WIDTH).collect();
            let dots = |cut| if cut { "…" } else { "" };
            let more = value.chars().count() > skip + WIDTH;
            format!("{}{}{}", dots(skip > 0), part.replace('\n', "\\n"), dots(more))
        }
    };
    format!("{} → {}", show(old), show(new))
}

/// Rounds to six significant figures.
pub fn figures(value: f64) -> String {
    let rounded: f64 = format!("{value:.5e}").parse().unwrap_or(value);
    format!("{rounded:?}").trim_end_matches(".0").into()
}

#[cfg(test)]
mod tests {
    use super::arrow;

    #[test]
    fn durations_keep_two_or_three_figures() {
        let shown = [0.004, 0.42, 9.96, 59.6, 200.0, 1500.0, 7500.0].map(super::duration);
        assert_eq!(
            shown,
            ["0.00 s", "0.4 s", "10 s", "1 min 0 s", "3 min 20 s", "25 min", "2 h 5 min"]
        );
    }

    #[test]
    fn long_values_show_where_they_part() {
        let long = |end: &str| "é".repeat(500) + end;
        let near = "é".repeat(20);
        assert_eq!(arrow(Some(&long("a")), Some(&long("b"))), format!("…{near}a → …{near}b"));
    }
}
