//! What can be told about a command's text without running it.
//!
//! This follows bash's quotes, comments and here-documents, and none of its grammar. It serves
//! messages and checks, and never decides what a command is given.

use std::{collections::VecDeque, ops::Range};

#[derive(Default)]
pub struct Script<'a> {
    text: &'a str,
    /// The offset of each `$` that bash expands.
    dollars: Vec<usize>,
    /// The offset of each line break at which a new command starts.
    breaks: Vec<usize>,
    /// The offset of each `|`, `&` and `;` that stands between two commands.
    operators: Vec<usize>,
}

/// Some lines of a script that bash reads as one, because they are continued or share a quote.
#[derive(Debug, PartialEq)]
pub struct Statement<'a> {
    /// The first of its lines, counted from 1.
    pub line: usize,
    pub text: &'a str,
}

/// The start of a here-document, whose body follows the current line.
struct HereDocument<'a> {
    last_line: &'a str,
    expands: bool,
}

impl<'a> Script<'a> {
    pub fn read(text: &'a str) -> Self {
        let mut script = Self { text, ..Self::default() };
        // The double quotes and parentheses that are open, outermost first.
        let (mut open, mut documents) = (Vec::new(), VecDeque::new());
        let mut at = 0;
        while let Some(&byte) = text.as_bytes().get(at) {
            let (before, after) = (&text.as_bytes()[..at], &text.as_bytes()[at + 1..]);
            let is_quoted = open.last() == Some(&b'"');
            at += 1;
            match byte {
                b'\\' => at += 1,
                b'$' if after.starts_with(b"$") => at += 1,
                b'$' if after.starts_with(b"(") => {
                    open.push(b'(');
                    at += 1;
                }
                b'$' if after.starts_with(b"'") => {}
                b'$' => script.dollars.push(at - 1),
                b'"' if is_quoted => drop(open.pop()),
                _ if is_quoted => {}
                b'"' | b'(' => open.push(byte),
                b')' => drop(open.pop()),
                b'\'' => at += quoted_length(after, before.ends_with(b"$")),
                b'#' if before.last().is_none_or(|it| b" \t\n;&|(".contains(it)) => {
                    at += after.iter().take_while(|&&it| it != b'\n').count();
                }
                b'<' if after.starts_with(b"<<") => at += 2,
                b'<' if after.starts_with(b"<") => {
                    documents.extend(HereDocument::read(&text[at + 1..]));
                    at += 1;
                }
                b'&' if before.ends_with(b">") || after.starts_with(b">") => {}
                b'|' | b'&' | b';' if open.is_empty() => script.operators.push(at - 1),
                b'\n' => {
                    let line = before.trim_ascii_end();
                    while let Some(document) = documents.pop_front() {
                        at = script.skip(&document, at);
                    }
                    let goes_on = !open.is_empty() || line.ends_with(b"|") || line.ends_with(b"&&");
                    if !goes_on && text[..at].ends_with('\n') {
                        script.breaks.push(at - 1);
                    }
                }
                _ => {}
            }
        }
        script
    }

    /// The text that follows each `$` that bash expands.
    pub fn expansions(&self) -> impl Iterator<Item = &'a str> {
        self.dollars.iter().map(|&at| &self.text[at + 1..])
    }

    /// The statement that `line` is a part of.
    pub fn statement(&self, line: usize) -> Option<Statement<'a>> {
        let starts = self.text.match_indices('\n').map(|(at, _)| at + 1);
        let offset = std::iter::once(0).chain(starts).nth(line.checked_sub(1)?)?;
        let next = self.breaks.partition_point(|&at| at < offset);
        let start = next.checked_sub(1).map_or(0, |previous| self.breaks[previous] + 1);
        let end = self.breaks.get(next).copied().unwrap_or(self.text.len());
        let line = 1 + self.text[..start].matches('\n').count();
        Some(Statement { line, text: self.text[start..end].trim() })
            .filter(|it| !it.text.is_empty())
    }

    /// The commands of a statement that is one pipeline, or a single command.
    pub fn pipeline(&self) -> Option<Vec<&'a str>> {
        let (mut commands, mut start) = (Vec::new(), 0);
        for &at in &self.operators {
            // The second half of `||` follows no command.
            if self.text.as_bytes()[at] != b'|' || at == start {
                return None;
            }
            commands.push(&self.text[start..at]);
            start = at + 1;
        }
        commands.push(&self.text[start..]);
        Some(commands)
    }

    /// Passes over the body of a here-document that starts at `start`, and returns its end.
    fn skip(&mut self, document: &HereDocument, start: usize) -> usize {
        let mut end = start;
        for line in self.text[start..].split_inclusive('\n') {
            end += line.len();
            if line.trim() == document.last_line {
                break;
            }
        }
        if document.expands {
            self.note_dollars(start..end);
        }
        end
    }

    /// In a here-document, quotes are ordinary characters and only a backslash hides a `$`.
    fn note_dollars(&mut self, body: Range<usize>) {
        let mut is_escaped = false;
        for at in body {
            let byte = self.text.as_bytes()[at];
            if byte == b'$' && !is_escaped {
                self.dollars.push(at);
            }
            is_escaped = byte == b'\\' && !is_escaped;
        }
    }
}

impl<'a> HereDocument<'a> {
    /// `rest` follows a `<<`. Before a number, that is a shift in arithmetic.
    fn read(rest: &'a str) -> Option<Self> {
        let rest = rest.strip_prefix('-').unwrap_or(rest).trim_start_matches([' ', '\t']);
        let word = rest.split(|it: char| it.is_whitespace() || ";&|<>()".contains(it)).next()?;
        let last_line = word.trim_matches(['\'', '"', '\\']);
        let is_name = last_line.starts_with(|it: char| !it.is_ascii_digit() && it != '$');
        is_name.then_some(Self { last_line, expands: last_line == word })
    }
}

/// The length of `rest` up to and with its closing single quote. Only `$'…'` has `escapes`.
fn quoted_length(rest: &[u8], escapes: bool) -> usize {
    let mut at = 0;
    while rest.get(at).is_some_and(|&byte| byte != b'\'') {
        at += if escapes && rest[at] == b'\\' { 2 } else { 1 };
    }
    at + 1
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{RngExt, SeedableRng, seq::IndexedRandom};
    use rand_chacha::ChaCha8Rng;
    use std::process::Command;

    /// Whole commands that print `$v`, with each way to quote it.
    const PRINTERS: [&str; 14] = [
        "echo $v",
        "echo \"it's $v\"",
        "echo '$v \"'",
        "echo \\$v \"\\$v\"",
        "echo $'\\' $v'",
        "echo \"$(echo '$v' \"$v\")\"",
        "echo a#$v # it's $v",
        "echo \\\n  $v |\n  cat",
        "echo '\n$v\n'",
        "cat <<END\n'$v' \\$v\nEND",
        "cat <<-'END' | cat\n\t\"$v\n\tEND",
        "cat <<< é$v",
        "echo $((1 << 2)) $v",
        "(echo $v\n)",
    ];

    #[test]
    fn dollars_and_statements_are_found_where_bash_finds_them() {
        let random = &mut ChaCha8Rng::seed_from_u64(1);
        for _ in 0..40 {
            let parts = Vec::from_iter((0..6).map(|_| *PRINTERS.choose(random).unwrap()));
            let text = parts.join("\n");
            let printed = Command::new("bash").args(["-c", &text]).env("v", "@").output().unwrap();
            let expanded = printed.stdout.iter().filter(|&&byte| byte == b'@').count();
            let script = Script::read(&text);
            assert_eq!(script.expansions().count(), expanded, "{text}");

            let mut line = 1;
            for part in parts {
                let count = part.lines().count();
                for inner in line..line + count {
                    assert_eq!(script.statement(inner), Some(Statement { line, text: part }));
                }
                line += count;
            }
            assert_eq!(script.statement(line), None);
        }
    }

    #[test]
    fn a_broken_script_is_read_without_a_panic() {
        let pieces = ["$", "(", ")", "'", "\"", "\\", "\n", "<<", "#", "é", "E", " ", "|", "-"];
        let random = &mut ChaCha8Rng::seed_from_u64(2);
        for _ in 0..20_000 {
            let length = random.random_range(0..12);
            let text: String = (0..length).map(|_| *pieces.choose(random).unwrap()).collect();
            let script = Script::read(&text);
            assert!(script.expansions().count() <= text.matches('$').count());
            assert!(script.pipeline().is_none_or(|commands| commands.join("|") == text));
            for line in 0..6 {
                assert!(script.statement(line).is_none_or(|it| it.line <= line), "{text:?}");
            }
        }
    }
}
