//! The shell that commands and probes run in.

use super::environment::{PASSED, surroundings};
use anyhow::{Context, Result};
use std::{
    env,
    ffi::{CStr, OsString},
    path::PathBuf,
    process::{Command, Stdio},
    sync::LazyLock,
};

/// What bash calls the command's text in its messages, as in `run: line 2: …`. Under its own name
/// it would leave the line out.
pub const SCRIPT_NAME: &str = "run";

/// What comes before a command's text among bash's arguments.
const OPTIONS: [&str; 4] = ["--norc", "-euo", "pipefail", "-c"];

pub struct Shell {
    /// Absolute: with a bare name and a new environment, Rust would fork instead of spawning.
    bash: PathBuf,
    passed: Vec<(&'static str, OsString)>,
    locale: &'static str,
}

impl Shell {
    pub fn get() -> Result<&'static Self> {
        static SHELL: LazyLock<Option<Shell>> = LazyLock::new(|| {
            let path = env::var_os("PATH").unwrap_or_default();
            let folders =
                env::split_paths(&path).filter(|it| it.is_absolute()).chain(["/bin".into()]);
            let bash = folders.map(|folder| folder.join("bash")).find(|bash| bash.is_file())?;
            let passed = PASSED.iter().filter_map(|&name| Some((name, env::var_os(name)?)));
            Some(Shell {
                bash,
                passed: passed.chain(surroundings()).collect(),
                locale: utf8_locale(),
            })
        });
        SHELL.as_ref().context("commands need bash, which is not on PATH")
    }

    /// The arguments of [`Self::command`], quoted for another shell to start bash with.
    pub fn spell_out(text: &str) -> Result<String> {
        Ok(shlex::try_join(OPTIONS.into_iter().chain([text, SCRIPT_NAME]))?)
    }

    /// `names` are the caller's variables that pass besides the usual ones.
    pub fn command(&self, text: &str, names: &[String]) -> Command {
        let mut command = Command::new(&self.bash);
        command.args(OPTIONS).args([text, SCRIPT_NAME]).stdin(Stdio::null()).env_clear();
        // Without SHELL, bash starts by searching the user database for it.
        command.env("SHELL", &self.bash).envs(self.passed.iter().cloned());
        // Otherwise what Python prints is lost from the log when its job is killed.
        command.env("PYTHONUNBUFFERED", "1");
        // Only the encoding is set. `LANG` would make each program load a dozen more files, and in
        // some locales change how text sorts. But `LC_CTYPE` would overrule a `LANG` that passes.
        if !(names.iter().any(|name| name == "LANG") && env::var_os("LANG").is_some()) {
            command.env("LC_CTYPE", self.locale);
        }
        command.envs(names.iter().filter_map(|name| Some((name, env::var_os(name)?))));
        command
    }
}

/// The name of a UTF-8 locale that this machine has. Older systems lack `C.UTF-8`.
fn utf8_locale() -> &'static str {
    const CANDIDATES: [&CStr; 3] = [c"C.UTF-8", c"en_US.UTF-8", c"UTF-8"];
    let name = CANDIDATES.into_iter().find(|name| has_locale(name)).unwrap_or(CANDIDATES[0]);
    name.to_str().expect("the names are ASCII")
}

#[allow(unsafe_code)]
fn has_locale(name: &CStr) -> bool {
    // SAFETY: the name ends in NUL, and the new locale is freed without ever being put to use.
    unsafe {
        let locale = libc::newlocale(libc::LC_CTYPE_MASK, name.as_ptr(), std::ptr::null_mut());
        if !locale.is_null() {
            libc::freelocale(locale);
        }
        !locale.is_null()
    }
}
