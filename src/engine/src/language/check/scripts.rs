//! The scripts that a command plainly runs, as in `python fit.py`. They need no entry in `files`.

use std::path::{Component, Path, PathBuf};

/// Each interpreter's name without its version, and the extension of its scripts.
const INTERPRETERS: [(&str, &str); 6] = [
    ("python", "py"),
    ("Rscript", "R"),
    ("julia", "jl"),
    ("bash", "sh"),
    ("sh", "sh"),
    ("perl", "pl"),
];

/// There are none if the command changes its folder. Nor is one a script that the command names in
/// any other way, since it may write that itself.
pub fn plainly_run(command: &str) -> Vec<PathBuf> {
    let is_break = |letter: char| letter.is_whitespace() || ";&|()".contains(letter);
    let words = command.split(is_break).filter(|word| !word.is_empty() && !word.starts_with('-'));
    let words = Vec::from_iter(words);
    if words.iter().any(|word| ["cd", "pushd"].contains(word)) {
        return Vec::new();
    }
    let is_run = |pair: &&[&str]| {
        let (program, script) =
            (pair[0].rsplit('/').next().unwrap_or_default(), Path::new(pair[1]));
        let program = program.trim_end_matches(|it: char| it.is_ascii_digit() || it == '.');
        let is_inside =
            script.components().all(|it| matches!(it, Component::Normal(_) | Component::CurDir));
        let extension = script.extension().and_then(|it| it.to_str()).unwrap_or_default();
        is_inside && INTERPRETERS.contains(&(program, extension))
    };
    let run = Vec::from_iter(
        words.windows(2).filter(is_run).map(|pair| pair[1].trim_start_matches("./")),
    );
    let is_only_run = |script: &&&str| {
        command.matches(**script).count() == run.iter().filter(|it| it.contains(**script)).count()
    };
    run.iter().filter(is_only_run).map(PathBuf::from).collect()
}
