//! The settings and the code behind the results.

use super::{Column, Grid, Value};
use crate::{
    number::{self, brief},
    provenance::{Setting, Step},
    text::excerpt,
};

/// A row for each value, with the labels that have it.
fn rows(path: &str, setting: &Setting) -> Vec<[String; 3]> {
    let row = |value: &str, labels: &str| [path.into(), excerpt(value), labels.into()];
    match setting {
        Setting::Equal(value) => vec![row(value, "")],
        Setting::Label(axis) => vec![row(&format!("each label of {axis}"), "")],
        Setting::Many(count, range) => {
            let range =
                range.map(|(least, most)| format!(", from {} to {}", brief(least), brief(most)));
            vec![row(&format!("{} values{}", number::count(*count), range.unwrap_or_default()), "")]
        }
        Setting::Varied(cases) => cases.iter().map(|(labels, value)| row(value, labels)).collect(),
    }
}

pub fn grid(steps: &[Step]) -> Grid {
    let of_step = |step: &Step| {
        let place = if step.is_input { "input" } else { "upstream of" };
        let jobs =
            format!("{} job{}", number::count(step.jobs), if step.jobs == 1 { "" } else { "s" });
        let stage = format!("{} ({place} {}, {jobs})", step.origin.uses, step.input);
        let code = match step.origin.is_command() {
            true => ["command".into(), excerpt(step.origin.code.trim()), String::new()],
            false => ["code".into(), step.origin.code.chars().take(12).collect(), String::new()],
        };
        let settings =
            step.settings.iter().flat_map(|(path, setting)| rows(path, setting)).chain([code]);
        let row = |[path, value, labels]: [String; 3]| {
            let value =
                Value { aside: (!labels.is_empty()).then_some(labels), ..Value::text(value) };
            vec![Value::text(&stage), Value::text(path), value]
        };
        Vec::from_iter(settings.map(row))
    };
    let columns = ["Stage", "Setting", "Value"].map(Column::texts).into();
    Grid {
        about: "With defaults filled in. What is equal across a stage's jobs is given once, and a job that several labels share counts once.".into(),
        ..Grid::new("settings", "Every stage behind the results", columns, steps.iter().flat_map(of_step).collect())
    }
}
