//! The errors that the engine treats specially.

use serde_path_to_error::Segment;

/// The run is stopping. A stage passes this up unchanged, after saving its checkpoint.
#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
pub struct Interrupted;

/// A failure of a known kind. A report shows its `cause` in place of the missing results.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Caused {
    /// A word or two, such as `diverged`.
    pub cause: &'static str,
    pub message: String,
}

/// A setting that a stage refuses. The engine finds its line in the pipeline.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{}{}{message}", path.join("."), if path.is_empty() { "" } else { ": " })]
pub struct SettingError {
    /// Keys and list positions below `with:`, such as `["steps", "0", "savgol", "window"]`.
    pub path: Vec<String>,
    pub message: String,
}

impl SettingError {
    /// `path` is dotted, such as `schedule.batch_size`, or empty for the settings as a whole.
    pub fn new(path: &str, message: impl Into<String>) -> Self {
        let path = path.split('.').filter(|part| !part.is_empty()).map(String::from).collect();
        Self { path, message: message.into() }
    }

    /// An error at `path` unless `condition` holds.
    pub fn unless(condition: bool, path: &str, message: impl Into<String>) -> Result<(), Self> {
        if condition { Ok(()) } else { Err(Self::new(path, message)) }
    }
}

impl From<serde_path_to_error::Error<serde_json::Error>> for SettingError {
    fn from(error: serde_path_to_error::Error<serde_json::Error>) -> Self {
        let path = error.path().iter().filter_map(|segment| match segment {
            Segment::Seq { index } => Some(index.to_string()),
            Segment::Map { key } | Segment::Enum { variant: key } => Some(key.clone()),
            Segment::Unknown => None,
        });
        Self { path: path.collect(), message: reword(&error.inner().to_string()) }
    }
}

/// Puts serde's complaints in a pipeline author's words, with the nearest valid name.
fn reword(message: &str) -> String {
    let unknown = [("unknown field", "setting"), ("unknown variant", "name")];
    if let Some((_, noun)) = unknown.iter().find(|(start, _)| message.starts_with(start)) {
        let quoted: Vec<&str> = message.split('`').skip(1).step_by(2).collect();
        if let [name, valid @ ..] = quoted.as_slice()
            && !valid.is_empty()
        {
            let hint = match nearest(name, valid.iter().copied()) {
                Some(near) => format!("did you mean `{near}`?"),
                None => format!("expected one of: {}", valid.join(", ")),
            };
            return format!("unknown {noun} `{name}`; {hint}");
        }
    }
    [
        ("missing field", "missing setting"),
        ("expected usize", "expected a whole number, 0 or more"),
        ("expected u64", "expected a whole number, 0 or more"),
        ("expected f64", "expected a number"),
        ("expected f32", "expected a number"),
        ("expected a sequence", "expected a list"),
    ]
    .iter()
    .fold(message.to_owned(), |message, (theirs, ours)| message.replace(theirs, ours))
}

/// The candidate that `name` is most likely a slip for, if any is close.
pub fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name = name.to_lowercase();
    let scored =
        candidates.into_iter().map(|it| (strsim::jaro_winkler(&name, &it.to_lowercase()), it));
    scored.filter(|(score, _)| *score > 0.75).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, it)| it)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, serde::Deserialize)]
    #[serde(deny_unknown_fields)]
    #[expect(dead_code, reason = "only its errors are read")]
    struct Settings {
        count: usize,
        inner: Vec<Settings>,
    }

    fn error(json: serde_json::Value) -> String {
        SettingError::from(serde_path_to_error::deserialize::<_, Settings>(&json).unwrap_err())
            .to_string()
    }

    #[test]
    fn names_the_place_and_the_nearest_setting() {
        assert_eq!(
            error(serde_json::json!({"inner": [{"cuont": 1}]})),
            "inner.0.cuont: unknown setting `cuont`; did you mean `count`?"
        );
        assert_eq!(
            error(serde_json::json!({"xyz": 1})),
            "xyz: unknown setting `xyz`; expected one of: count, inner"
        );
        assert_eq!(
            error(serde_json::json!({"count": -1})),
            "count: invalid value: integer `-1`, expected a whole number, 0 or more"
        );
    }
}
