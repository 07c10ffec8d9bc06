//! The files and arguments that a pipeline is read from, kept to show a fault in its place.

use super::yaml;
use crate::language::{
    Diagnostic,
    values::{
        fault::{Fault, Place, Position, Result, Span},
        limits,
        node::Node,
    },
};
use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

#[derive(Default)]
pub struct Sources(Vec<Source>);

struct Source {
    name: String,
    /// `None` for an argument, whose name shows all of it.
    text: Option<String>,
}

impl Sources {
    /// Reads the file that `named_at` names, or the command line if that is `None`.
    pub fn file(&mut self, path: &Path, named_at: Option<Span>) -> Result<Node> {
        let name = path.display().to_string();
        let text = read(path).map_err(|error| {
            let place = named_at.map_or(Place::Nowhere, Place::Span);
            Fault::new(place, format!("cannot read {name}: {error}"))
        })?;
        let node = yaml::parse(&text, self.0.len() as u32);
        self.0.push(Source { name, text: Some(text) });
        node
    }

    pub fn argument(&mut self, option: &str, value: &str) -> Span {
        self.0.push(Source { name: format!("{option} {value}"), text: None });
        Span { source: self.0.len() as u32 - 1, ordinal: 0 }
    }

    pub fn render(&self, fault: Fault) -> Diagnostic {
        let message = fault.message;
        let mut lines = match self.locate(&fault.place) {
            None => vec![message],
            Some((Source { name, text: Some(text) }, Some(position))) => {
                let Position { line, column } = position;
                vec![format!("{name}:{line}:{column}: {message}"), excerpt(text, position)]
            }
            Some((Source { name, .. }, _)) => vec![format!("{name}: {message}")],
        };
        lines.extend(fault.notes.iter().map(|note| format!("  {note}")));
        Diagnostic(lines.join("\n"))
    }

    fn locate(&self, place: &Place) -> Option<(&Source, Option<Position>)> {
        match *place {
            Place::Nowhere => None,
            Place::Position { source, position } => {
                Some((&self.0[source as usize], Some(position)))
            }
            Place::Span(Span { source, ordinal }) => {
                let source = &self.0[source as usize];
                Some((source, source.text.as_ref().and_then(|text| yaml::locate(text, ordinal))))
            }
        }
    }
}

fn read(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(limits::FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > limits::FILE_BYTES {
        let limit = limits::FILE_BYTES >> 20;
        return Err(io::Error::other(format!("it is larger than the limit of {limit} MiB")));
    }
    let text = str::from_utf8(&bytes).map_err(|_| io::Error::other("it is not UTF-8 text"))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// The line at `position`, cut to fit a terminal, over a caret.
fn excerpt(text: &str, position: Position) -> String {
    const WIDTH: usize = 100;
    let line = text.lines().nth(position.line - 1).unwrap_or_default();
    let before = position.column - 1;
    let skipped = if before < WIDTH { 0 } else { before - WIDTH / 2 };
    let mut rest = line.chars().skip(skipped).map(|it| if it.is_control() { ' ' } else { it });
    let shown: String = rest.by_ref().take(WIDTH).collect();
    let start = if skipped > 0 { "…" } else { "" };
    let end = if rest.next().is_some() { "…" } else { "" };
    let lead: String = start.chars().chain(shown.chars().take(before - skipped)).collect();
    let number = position.line.to_string();
    let numbered = format!("  {number} | {start}{shown}{end}");
    let (gutter, indent) = (" ".repeat(number.len()), " ".repeat(lead.chars().count()));
    format!("{}\n  {gutter} | {indent}^", numbered.trim_end())
}
