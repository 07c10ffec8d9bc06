//! Messages on stderr, and tables.

use console::{Alignment, measure_text_width, pad_str, style};
use pipe_engine::language::Diagnostic;
use std::{
    fmt::Display,
    io::{self, Write},
    path::Path,
};

/// Writes a line to stderr in one piece. That nobody reads it is no reason to stop.
pub fn say(line: impl Display) {
    io::stderr().write_all(format!("{line}\n").as_bytes()).ok();
}

pub fn error(error: &anyhow::Error) {
    let text = format!("{error:#}");
    let text = if error.is::<Diagnostic>() {
        text.strip_prefix("error: ").unwrap_or(&text)
    } else {
        &text
    };
    say(format_args!("{} {}", style("error:").red().bold().for_stderr(), text.trim_end()));
}

pub fn warning(text: impl Display) -> String {
    format!("{} {text}", style("warning:").yellow().bold().for_stderr())
}

pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// A user's text on one line, with nothing in it that a terminal would act on.
pub fn plain(text: &str) -> String {
    let text = console::strip_ansi_codes(text);
    text.chars().map(|letter| if letter.is_control() { ' ' } else { letter }).collect()
}

/// From the working directory, where it is below that.
pub fn near(path: &Path) -> String {
    let here = std::env::current_dir().ok().filter(|here| here.parent().is_some() && here != path);
    here.and_then(|here| path.strip_prefix(here).ok()).unwrap_or(path).display().to_string()
}

/// Writes rows in columns. `align` has a `<` or a `>` for each.
pub fn table(out: &mut dyn Write, align: &str, rows: &[Vec<String>]) -> io::Result<()> {
    let width =
        |column: usize| rows.iter().map(|row| measure_text_width(&row[column])).max().unwrap_or(0);
    let side = |letter| if letter == '>' { Alignment::Right } else { Alignment::Left };
    let mut columns: Vec<_> =
        align.chars().enumerate().map(|(at, letter)| (width(at), side(letter))).collect();
    // Spaces at the end of a line are dropped, and one long cell would give each row thousands.
    if let Some((width, Alignment::Left)) = columns.last_mut() {
        *width = (*width).min(1);
    }
    for row in rows {
        let cells = row.iter().zip(&columns).filter(|(_, (width, _))| *width > 0);
        let cells: Vec<_> =
            cells.map(|(cell, &(width, side))| pad_str(cell, width, side, None)).collect();
        writeln!(out, "{}", cells.join("  ").trim_end())?;
    }
    Ok(())
}

pub fn heading(names: &[&str]) -> Vec<String> {
    names.iter().map(|name| style(name).bold().to_string()).collect()
}
