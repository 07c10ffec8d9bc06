//! YAML tags, and the two that stand for a list: `!range` and `!glob`.

use super::{
    fault::Result,
    limits,
    node::{Kind, Node},
};
use pipe_api::files;
use serde_json::Number;
use std::{
    cell::RefCell,
    collections::HashMap,
    path::{Path, PathBuf},
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tag {
    Range,
    Glob,
    Each,
    Log,
    Uniform,
    Int,
}

impl Tag {
    pub const ALL: [(&str, Self); 6] = [
        ("range", Self::Range),
        ("glob", Self::Glob),
        ("each", Self::Each),
        ("log", Self::Log),
        ("uniform", Self::Uniform),
        ("int", Self::Int),
    ];

    pub fn name(self) -> &'static str {
        Self::ALL.iter().find(|it| it.1 == self).expect("each tag is listed").0
    }
}

/// As Python's `range`.
pub fn range(bounds: &Node) -> Result<Node> {
    let whole = |it: &Node| it.json().as_i64().ok_or_else(|| it.expected("a whole number"));
    let (start, stop, step) =
        match bounds.items().iter().map(whole).collect::<Result<Vec<_>>>()?[..] {
            [stop] => (0, stop, 1),
            [start, stop] => (start, stop, 1),
            [start, stop, step] if step != 0 => (start, stop, step),
            _ => return Err(bounds.span.fault(
                "expected a count, [start, stop] or [start, stop, step], with a step that is not 0",
            )),
        };
    let [start, stop, step] = [start, stop, step].map(i128::from);
    match (stop - start + step - step.signum()) / step {
        ..1 => Err(bounds
            .span
            .fault(format!("the range from {start} to {stop} is empty"))
            .hint("it ends before its second number, as in Python")),
        count if count > limits::JOBS as i128 => {
            Err(bounds.span.fault(format!("the range has over {} values", limits::JOBS)))
        }
        count => {
            let item = |index| {
                Node::new(Kind::Number(Number::from((start + index * step) as i64)), bounds.span)
            };
            Ok(Node::new(Kind::List((0..count).map(item).collect()), bounds.span))
        }
    }
}

/// What each pattern matched when it was first looked at, so that a run has one answer.
#[derive(Default)]
pub struct Globs {
    /// `None` while overrides are being merged, when no file is looked for.
    pub root: Option<PathBuf>,
    found: RefCell<HashMap<String, Node>>,
}

impl Globs {
    /// The paths that match, in order, and from the root if the pattern starts there.
    pub fn find(&self, pattern: &Node) -> Result<Node> {
        let text = pattern.scalar("a pattern, such as `data/*.csv`")?;
        let Some(root) = &self.root else {
            return Ok(Node::verbatim(format!("!glob {text}"), pattern.span));
        };
        if let Some(found) = self.found.borrow().get(&text) {
            return Ok(found.clone());
        }
        let refuse = |why: String| {
            pattern
                .span
                .fault(format!("cannot use `{text}`: {why}"))
                .hint(format!("paths start from {}", root.display()))
        };
        // To the `glob` crate, a last `**` stands only for folders.
        let whole = if text.ends_with("**") { format!("{text}/*") } else { text.clone() };
        let matches =
            files::matches(root, Path::new(&whole)).map_err(|error| refuse(error.to_string()))?;
        // A folder that the pattern spells out is meant, whatever it is.
        let spelt: PathBuf = Path::new(&text)
            .iter()
            .take_while(|it| !it.to_string_lossy().contains(['*', '?', '[']))
            .collect();
        let (spelt, reports, mut folders) =
            (root.join(spelt), root.join("reports"), HashMap::new());
        let mut is_output = |folder: &Path| {
            *folders.entry(folder.to_owned()).or_insert_with(|| {
                folder == reports
                    || folder.is_dir()
                        && ["CACHEDIR.TAG", "v1/CACHEDIR.TAG"]
                            .iter()
                            .any(|tag| folder.join(tag).exists())
            })
        };
        let mut paths = Vec::new();
        for path in matches {
            if !path.ancestors().take_while(|it| !spelt.starts_with(it)).any(&mut is_output) {
                let shown = if Path::new(&text).is_absolute() {
                    &path
                } else {
                    path.strip_prefix(root).unwrap_or(&path)
                };
                let shown = shown
                    .to_str()
                    .ok_or_else(|| refuse(format!("the name {shown:?} is not UTF-8")))?;
                paths.push(Node::verbatim(shown.into(), pattern.span).found());
            }
        }
        if paths.is_empty() {
            return Err(refuse("it matches only what lies in a cache or in `reports`".into()));
        }
        let found = Node::new(Kind::List(paths), pattern.span);
        Ok(self.found.borrow_mut().entry(text).or_insert(found).clone())
    }
}
