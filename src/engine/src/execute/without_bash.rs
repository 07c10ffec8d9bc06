//! Starts a command such as `sort "$data/a" > "$out/b"` without bash, whose own start takes longer
//! than such a program's whole work.
//!
//! The program gets the arguments, variables, folder and output that bash would give it. Wherever
//! bash would do more than put in variables and remove quotes, the command is left to bash.

use super::{attempt::Trial, one_program};
use rustix::fs::{Access, AtFlags, CWD, accessat};
use std::{
    env,
    ffi::OsStr,
    fs::File,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::Command,
};

/// Gives the value of a variable.
type Values<'a> = &'a dyn Fn(&str) -> Option<&'a str>;

/// What stands in for `bash`, a complete command with no guard whose `text` is [one
/// program](one_program::with_exec). `probe` is told of each place in `PATH` before it is tried.
pub fn command(
    trial: &Trial,
    text: &str,
    bash: &Command,
    probe: &mut dyn FnMut(&Path),
) -> Option<Command> {
    let Trial { task, attempt, log, .. } = *trial;
    if task.umask.is_some() || task.environment.is_some() {
        return None;
    }
    let variables = || bash.get_envs().filter_map(|(name, value)| Some((name, value?)));
    let value = |name: &str| variables().find(|it| it.0 == name).map(|it| it.1);
    let (arguments, output) = read(text, &|name| value(name)?.to_str())?;
    // A write anywhere else must be seen by the watcher.
    let name = output.strip_prefix(attempt.out.to_str()?)?.strip_prefix('/')?;
    if name.contains('/') {
        return None;
    }
    let mut command = Command::new(find(&arguments[0], value("PATH")?, probe)?);
    command.arg0(&arguments[0]).args(&arguments[1..]).current_dir(&attempt.folder);
    command.env_clear().envs(variables()).env("PWD", &attempt.folder).env("SHLVL", "0");
    command.stderr(log.try_clone().ok()?).stdout(File::create(output).ok()?);
    Some(command)
}

/// Whether bash takes this for an ordinary variable. Those that steer it are in capitals.
pub fn is_ordinary(name: &str) -> bool {
    name.starts_with(|it: char| it.is_ascii_lowercase()) && name.chars().all(is_in_name)
}

fn is_in_name(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_'
}

/// Whether it means nothing to bash outside quotes.
fn is_literal(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || "-_./,:=+%@".contains(letter)
}

/// The program that `PATH` finds, if it is the system's. A user's may be a script that only a shell
/// can start.
fn find(name: &str, search_path: &OsStr, probe: &mut dyn FnMut(&Path)) -> Option<PathBuf> {
    let is_program = |path: &PathBuf| {
        probe(path);
        accessat(CWD, path, Access::EXEC_OK, AtFlags::empty()).is_ok() && !path.is_dir()
    };
    let folders = env::split_paths(search_path).take_while(|folder| folder.is_absolute());
    folders.map(|folder| folder.join(name)).find(is_program).filter(|it| one_program::is_plain(it))
}

/// The arguments and the output of a text of the form `WORD… > WORD`.
fn read(text: &str, values: Values) -> Option<(Vec<String>, String)> {
    let (arguments, output) = text.trim_end_matches('\n').rsplit_once(" > ")?;
    let [output] = words(output, values)?.try_into().ok()?;
    Some((words(arguments, values).filter(|it| !it.is_empty())?, output))
}

fn words(mut text: &str, values: Values) -> Option<Vec<String>> {
    let mut words = Vec::new();
    loop {
        text = text.trim_start_matches(' ');
        if text.is_empty() {
            return Some(words);
        }
        let mut word = String::new();
        while let Some(first) = text.chars().next().filter(|&it| it != ' ') {
            text = add_piece(first, &text[first.len_utf8()..], values, &mut word)?;
        }
        words.push(word);
    }
}

/// Adds the letter, variable or quotation that starts with `first` to `word`. Gives what follows it.
fn add_piece<'t>(first: char, rest: &'t str, values: Values, word: &mut String) -> Option<&'t str> {
    match first {
        '\'' => {
            let (quoted, rest) = rest.split_once('\'')?;
            word.push_str(quoted);
            Some(rest)
        }
        '"' => {
            let (mut quoted, rest) =
                rest.split_once('"').filter(|it| !it.0.contains(['\\', '`']))?;
            while let Some((before, after)) = quoted.split_once('$') {
                let (value, after) = variable(after, values)?;
                word.extend([before, value]);
                quoted = after;
            }
            word.push_str(quoted);
            Some(rest)
        }
        '$' => {
            let (value, rest) = variable(rest, values)?;
            word.push_str(value);
            // Bash would drop an empty word, split a value at its spaces, and match a pattern.
            (!value.is_empty() && value.chars().all(is_literal)).then_some(rest)
        }
        _ => {
            word.push(first);
            is_literal(first).then_some(rest)
        }
    }
}

/// The value of the `name` or `{name}` that the text starts with, and what follows it.
fn variable<'t, 'v>(text: &'t str, values: Values<'v>) -> Option<(&'v str, &'t str)> {
    let (name, rest) = match text.strip_prefix('{') {
        Some(braced) => braced.split_once('}')?,
        None => text.split_at(text.find(|it| !is_in_name(it)).unwrap_or(text.len())),
    };
    Some((values(name).filter(|_| is_ordinary(name))?, rest))
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{RngExt, SeedableRng, seq::IndexedRandom};
    use rand_chacha::ChaCha8Rng;

    const VALUES: [(&str, &str); 7] = [
        ("a", "x/y"),
        ("ab", "1"),
        ("e", ""),
        ("s", "p q"),
        ("g", "*"),
        ("q", "'$a\"é"),
        ("B", "2"),
    ];

    fn value(name: &str) -> Option<&'static str> {
        VALUES.iter().find(|it| it.0 == name).map(|it| it.1)
    }

    #[test]
    fn whatever_is_read_has_the_words_that_bash_finds() {
        #[rustfmt::skip]
        let pieces = [
            " ", " ", " ", "\"", "\"", "\"", "'", "'", "$a", "$a", "${a}", "$e", "$s", "$g", "$q", "$B", "$",
            "${a:-z}", "${", "}", "{", ",", "b", "b", "2", "=", ":", "-", "%", "@", "~", "#", "*", "[0]",
            "\\", "!", "é", "\t", "\r", "<", ">", "\"$s\"", "\"$q$e\"", "''",
        ];
        let (mut random, mut script, mut expected) =
            (ChaCha8Rng::seed_from_u64(0), String::new(), String::new());
        for _ in 0..30_000 {
            let count = random.random_range(1..8);
            let text = String::from_iter((0..count).map(|_| *pieces.choose(&mut random).unwrap()));
            if let Some(words) = words(&text, &value) {
                script += &format!("printf '<%s>' start {text}; echo\n");
                expected += &format!("<{}>\n", [vec!["start".into()], words].concat().join("><"));
            }
        }
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, &script).unwrap();
        let mut bash = Command::new("bash");
        let printed = bash.arg("-eu").arg(file.path()).envs(VALUES).output().unwrap().stdout;
        let printed = String::from_utf8(printed).unwrap();
        assert!(expected.lines().count() > 2000);
        assert_eq!(printed.lines().count(), expected.lines().count());
        for ((line, found), words) in script.lines().zip(printed.lines()).zip(expected.lines()) {
            assert_eq!(found, words, "{line}");
        }
    }

    #[test]
    fn only_one_redirection_of_the_output_at_the_end_is_read() {
        let (arguments, output) = read("grep 'a > b' \"$s\" 2 > \"$a/z\"\n", &value).unwrap();
        assert_eq!((arguments.join("|"), &*output), ("grep|a > b|p q|2".into(), "x/y/z"));
        for text in [
            "cat a",
            "cat a 2> b",
            "cat a >> b",
            "cat < a > b",
            "cat > a > b",
            "cat > a b",
            "cat a > $s",
            "cat $unset > b",
            "grep 'a > b'",
        ] {
            assert_eq!(read(text, &value), None, "{text}");
        }
    }
}
