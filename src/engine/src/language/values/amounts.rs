//! Counts, sizes and times, as a pipeline and a site write them.

use super::{
    fault::Result,
    node::{Kind, Node},
};

use std::time::Duration;

pub fn count(value: &Node, least: u32) -> Result<u32> {
    let count = value.json().as_u64().and_then(|count| u32::try_from(count).ok());
    let expected = || value.expected(&format!("a whole number, {least} or more"));
    count.filter(|&count| count >= least).ok_or_else(expected)
}

/// A bare number is refused: other tools read it as megabytes.
pub fn memory(value: &Node) -> Result<u64> {
    let text = value.label();
    let size =
        text.parse::<bytesize::ByteSize>().ok().filter(|_| text.ends_with(char::is_alphabetic));
    size.map(|size| size.as_u64()).ok_or_else(|| value.expected("a size such as `500MB` or `4GiB`"))
}

pub fn duration(value: &Node) -> Result<Duration> {
    let duration = match &value.kind {
        Kind::Number(seconds) => {
            seconds.as_f64().and_then(|it| Duration::try_from_secs_f64(it).ok())
        }
        _ => humantime::parse_duration(&value.label()).ok(),
    };
    // Adding a far longer one to the present time would overflow.
    let sane = |duration: &Duration| !duration.is_zero() && duration.as_secs() <= u32::MAX.into();
    duration.filter(sane).ok_or_else(|| value.expected("a time such as `30s`, `90m` or `2h 30m`"))
}
