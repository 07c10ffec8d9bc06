//! Lists as the page and the figures word them.

use crate::number;

/// Names a few items, and counts the rest.
pub fn list(items: impl IntoIterator<Item = String>) -> String {
    const NAMED: usize = 8;
    let mut items = items.into_iter();
    let mut named: Vec<String> = items.by_ref().take(NAMED).collect();
    let rest = items.count();
    named.extend((rest > 0).then(|| format!("and {} more", number::count(rest))));
    named.join(if named.iter().any(|item| item.contains(',')) { "; " } else { ", " })
}

/// Joins the parts that are not empty.
pub fn phrase<'a>(parts: impl IntoIterator<Item = &'a str>) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(", ")
}

/// Such as `Signal critic`.
pub fn critic(view: &str) -> String {
    let mut letters = view.chars();
    let first: String = letters.next().into_iter().flat_map(char::to_uppercase).collect();
    format!("{first}{} critic", letters.as_str())
}
