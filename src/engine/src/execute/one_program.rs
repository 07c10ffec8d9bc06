//! Spares bash a fork where a command is one program with a redirection, as `cat a > "$out/x"` is.
//!
//! Bash itself becomes the program of a command that has no redirection. Putting `exec` before the
//! others makes such a trivial job about a tenth quicker.

use super::failed_line::is_one_program;
use crate::{disk, seen};
use std::{os::unix::process::ExitStatusExt, path::Path, process::ExitStatus};

/// Quick programs that do not care whether they lead their process group. Any other may call
/// `setsid`, which a leader cannot.
#[rustfmt::skip]
const PLAIN_PROGRAMS: &[&str] = &[
    "awk", "base64", "cat", "cksum", "comm", "cut", "date", "diff", "grep", "gzip", "head", "join",
    "jq", "ls", "md5sum", "paste", "sed", "seq", "sha256sum", "shuf", "sort", "tac", "tail", "tr",
    "uniq", "wc", "zcat",
];

/// Whether it is the system's own copy of one of those programs.
pub fn is_plain(program: &Path) -> bool {
    seen::is_in_system_folder(program) && PLAIN_PROGRAMS.contains(&disk::name(program))
}

/// The command with `exec` before it, where that changes nothing else. `variables` are the names of
/// the stage's own, of which `BASH_ENV` and the like can define functions.
pub fn with_exec<'a>(
    text: &str,
    mut variables: impl Iterator<Item = &'a String>,
) -> Option<String> {
    let (name, _) = text.split_once(' ')?;
    (PLAIN_PROGRAMS.contains(&name)
        && is_one_program(text)
        && text.contains(['<', '>'])
        && !variables.any(|it| it.starts_with("BASH")))
    .then(|| format!("exec {text}"))
}

/// The status that bash would have given, had it waited for the program.
pub fn as_from_bash(status: ExitStatus) -> ExitStatus {
    status.signal().map_or(status, |signal| ExitStatus::from_raw((128 + signal) << 8))
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::process::Command;

    #[test]
    fn only_a_lone_program_with_a_redirection_gets_exec() {
        let plain = |text: &str| with_exec(text, [].into_iter());
        assert_eq!(plain("sort \"$b\" > x\n").as_deref(), Some("exec sort \"$b\" > x\n"));
        for text in [
            "cat a",
            "python a.py > x",
            "A=1 cat > x",
            "$tool a > x",
            "! cat > x",
            "cat a > x; b",
            "cat | b > x",
            " cat > x",
        ] {
            assert_eq!(plain(text), None, "{text}");
        }
        assert_eq!(with_exec("cat a > x", ["BASH_ENV".to_owned()].iter()), None);

        let words = Command::new("bash").args(["-c", "compgen -b -k"]).output().unwrap().stdout;
        let words = String::from_utf8(words).unwrap();
        assert!(words.lines().count() > 70);
        words.lines().for_each(|word| assert_eq!(plain(&format!("{word} a > x")), None));
    }

    #[test]
    fn a_signal_is_reported_as_bash_reports_it() {
        assert_eq!(as_from_bash(ExitStatus::from_raw(libc::SIGKILL)).code(), Some(137));
        assert_eq!(as_from_bash(ExitStatus::from_raw(3 << 8)).code(), Some(3));
    }
}
