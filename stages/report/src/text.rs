//! Lists and names as the page and the figures word them.

use crate::number;
use std::collections::HashSet;

/// Names a few items, and counts the rest.
pub fn list(items: impl IntoIterator<Item = impl Into<String>>) -> String {
    const NAMED: usize = 8;
    let mut items = items.into_iter();
    let mut named: Vec<String> = items.by_ref().take(NAMED).map(Into::into).collect();
    let rest = items.count();
    named.extend((rest > 0).then(|| format!("and {} more", number::count(rest))));
    named.join(if named.iter().any(|item| item.contains(',')) { "; " } else { ", " })
}

/// Joins the parts that are not empty.
pub fn phrase<'a>(parts: impl IntoIterator<Item = &'a str>) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(", ")
}

pub fn capitalised(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// A file's name without its extension, from the words of `subject` that are safe in a path and in a
/// LaTeX label. It is added to `taken`, and differs from all that are there.
pub fn file_stem(subject: &str, taken: &mut HashSet<String>) -> String {
    let words = subject.split(|letter: char| !letter.is_ascii_alphanumeric());
    let mut stem = Vec::from_iter(words.filter(|it| !it.is_empty())).join("-").to_lowercase();
    stem.truncate(80);
    let mut stems = (1..).map(|n| if n == 1 { stem.clone() } else { format!("{stem}-{n}") });
    stems.find(|it| taken.insert(it.clone())).expect("the numbers never end")
}

/// At most the start of an error or a command.
pub fn excerpt(text: &str) -> String {
    const LETTERS: usize = 2000;
    text.char_indices().nth(LETTERS).map_or(text.into(), |(end, _)| format!("{}…", &text[..end]))
}
