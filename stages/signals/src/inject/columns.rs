//! Names the input's parameters in a table that has columns of its own.

use crate::input::label::fold;

/// Puts `source_` before each of the `names` that is `taken`, as often as makes it unique.
pub(super) fn renamed(names: &csv::StringRecord, taken: &[&str]) -> Vec<String> {
    let is_taken = |name: &str| taken.iter().any(|it| fold(it) == fold(name));
    let rename = |name: &str| {
        let mut new = name.to_string();
        while is_taken(&new) || new != name && names.iter().any(|it| fold(it) == fold(&new)) {
            new = format!("source_{new}");
        }
        new
    };
    names.iter().map(rename).collect()
}
