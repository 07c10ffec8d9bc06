//! What the text of a command and its variables say about its declared paths.
//!
//! This reads only plain words of the shell. So it chooses among ways to provide a path, and never
//! makes one less safe.

use crate::{
    execute::{Task, Work, asked_for},
    sources::Snapshot,
};
use glob::{MatchOptions, Pattern};
use std::{
    env, fs,
    path::{Path, PathBuf},
};

/// These replace the file that they are given, unless `-c` sends the result to stdout.
const COMPRESSORS: &[&str] =
    &["gzip", "gunzip", "pigz", "unpigz", "bzip2", "bunzip2", "xz", "unxz", "zstd", "unzstd"];
/// These take a link for itself, and not for what it leads to.
const FOLLOW_NO_LINK: &[&str] = &["find", "tar", "rsync", "du", "stat"];

#[derive(Default)]
pub struct Mentions {
    /// The words of each simple command, with the variables that are known filled in.
    commands: Vec<Vec<String>>,
    /// The existing absolute paths in those words and in the variables, with links resolved.
    paths: Vec<PathBuf>,
}

impl Mentions {
    pub fn of(task: &Task) -> Self {
        let Work::Command { text, env, .. } = &task.work else { return Self::default() };
        let (own, passed) = (&task.spec.variables, asked_for(env, &task.spec.pass_env));
        let value = |name: &str| {
            let is_passed = name == "HOME" || passed.iter().any(|it| it == name);
            own.get(name).cloned().or_else(|| env::var(name).ok().filter(|_| is_passed))
        };
        let commands = split(text, &value);
        let values = Vec::from_iter(passed.iter().filter_map(|name| value(name)));
        let texts = commands.iter().flatten().chain(own.values()).chain(&values);
        Self { paths: texts.flat_map(|text| absolute_paths(text)).collect(), commands }
    }

    /// Adds the commands of the declared shell scripts. Only large data is worth reading them for.
    pub fn read_scripts(&mut self, files: &[Snapshot]) {
        const LONGEST: u64 = 64 << 10;
        for (path, signature) in files.iter().flat_map(|it| &it.files) {
            let is_script = path.extension().is_some_and(|it| it == "sh" || it == "bash");
            if is_script
                && signature.bytes() <= LONGEST
                && let Ok(text) = fs::read_to_string(path)
            {
                self.commands.extend(split(&text, &|_| None));
            }
        }
    }

    /// Whether an absolute path leads to `original` or into it, through whatever links.
    pub fn spells_out(&self, original: &Path) -> bool {
        let is_reached = |real: PathBuf| self.paths.iter().any(|it| it.starts_with(&real));
        !self.paths.is_empty() && original.canonicalize().is_ok_and(is_reached)
    }

    /// Whether the command removes or replaces the declared path itself, which no mount allows.
    pub fn replaces(&self, declared: &Path) -> bool {
        self.calls().any(|(program, arguments)| {
            let has = |letter: char, long: &str| {
                let is_short = |it: &str| !it.starts_with('-') && it.contains(letter);
                let mut options = arguments.iter().filter_map(|it| it.strip_prefix('-'));
                options.any(|it| is_short(it) || it.starts_with(long))
            };
            let is_replacing = match program {
                "rm" | "mv" => true,
                "sed" | "perl" => has('i', "-in-place"),
                _ => COMPRESSORS.contains(&program) && !has('c', "-stdout"),
            };
            is_replacing && arguments.iter().any(|word| names(word, declared))
        })
    }

    /// Whether the command would get another answer if the declared path were a link.
    pub fn tells_links_apart(&self, declared: &Path) -> bool {
        let is_reached = |word: &String| {
            let mut above = declared.ancestors().skip(1);
            word == "." || names(word, declared) || above.any(|folder| names(word, folder))
        };
        self.calls().any(|(program, arguments)| {
            FOLLOW_NO_LINK.contains(&program) && arguments.iter().any(is_reached)
        })
    }

    pub fn runs(&self, program: &str) -> bool {
        self.calls().any(|call| call.0 == program)
    }

    /// Each word as a program's name, with the words after it, since `time` or `then` may lead.
    fn calls(&self) -> impl Iterator<Item = (&str, &[String])> {
        self.commands.iter().flat_map(|words| {
            words.iter().enumerate().map(|(index, word)| {
                (word.rsplit('/').next().unwrap_or_default(), &words[index + 1..])
            })
        })
    }
}

/// Whether the word is this relative path, or a pattern for it.
fn names(word: &str, path: &Path) -> bool {
    let word = word.strip_prefix("./").unwrap_or(word);
    let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
    Path::new(word) == path
        || Pattern::new(word).is_ok_and(|it| it.matches_path_with(path, options))
}

/// Cuts a command into simple commands, and those into words. A redirection ends one too.
fn split(text: &str, value: &dyn Fn(&str) -> Option<String>) -> Vec<Vec<String>> {
    let (mut commands, mut words, mut word) = (Vec::new(), Vec::new(), String::new());
    let (mut letters, mut quote) = (text.chars().chain(['\n']).peekable(), None);
    while let Some(letter) = letters.next() {
        match (letter, quote) {
            ('\'' | '"', None) => quote = Some(letter),
            _ if quote == Some(letter) => quote = None,
            ('\\', None) => word.extend(letters.next().filter(|it| *it != '\n')),
            ('#', None) if word.is_empty() => while letters.next_if(|it| *it != '\n').is_some() {},
            ('$', None | Some('"')) => {
                let is_braced = letters.next_if_eq(&'{').is_some();
                let next = || letters.next_if(|it| it.is_alphanumeric() || *it == '_');
                let name = String::from_iter(std::iter::from_fn(next));
                letters.next_if(|it| is_braced && *it == '}');
                word += &value(&name).unwrap_or_else(|| format!("${name}"));
            }
            (' ' | '\t' | '\n' | ';' | '|' | '&' | '(' | ')' | '`' | '<' | '>', None) => {
                words.extend(Some(std::mem::take(&mut word)).filter(|it| !it.is_empty()));
                if !matches!(letter, ' ' | '\t') {
                    commands.push(std::mem::take(&mut words));
                }
            }
            _ => word.push(letter),
        }
    }
    // A stray quote, as in a here-document, leaves the rest in one word.
    words.push(word);
    commands.push(words);
    commands
}

/// The files and folders that the text names by absolute paths, and the folders on the way to them.
fn absolute_paths(text: &str) -> Vec<PathBuf> {
    let is_in_name = |letter: char| letter.is_alphanumeric() || "._-".contains(letter);
    let mut found = Vec::new();
    for (start, _) in text.match_indices('/') {
        let (before, rest) = text.split_at(start);
        let is_after_option = before.len() == 2 && before.starts_with('-');
        if before.ends_with(is_in_name) && !is_after_option || rest.starts_with("/dev/null") {
            continue;
        }
        // A name may hold spaces and commas, so the path may end at any of them.
        let rest = rest.split(['\n', '"', '\'']).next().unwrap_or_default();
        let ends = rest.char_indices().skip(1).filter(|(_, letter)| !is_in_name(*letter));
        for (end, letter) in ends.chain([(rest.len(), '/')]) {
            match Path::new(&rest[..end]).canonicalize() {
                Ok(real) => found.push(real),
                Err(_) if letter == '/' => break,
                Err(_) => {}
            }
        }
    }
    found
}
