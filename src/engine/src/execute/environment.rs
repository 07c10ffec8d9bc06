//! Which of the caller's variables reach a command.

use super::{Task, Work};
use crate::seen::{self, CACHE_VARIABLES, CERTIFICATE_VARIABLES};
use glob::Pattern;
use std::{env, ffi::OsString, sync::LazyLock};

/// The variables that find programs, libraries, GPUs and scratch space.
#[rustfmt::skip]
pub const PASSED: &[&str] = &[
    "PATH", "HOME", "USER", "LOGNAME", "TMPDIR",
    "VIRTUAL_ENV", "CONDA_PREFIX", "CONDA_DEFAULT_ENV", "CONDA_EXE", "MAMBA_ROOT_PREFIX",
    "PYTHONHOME", "PYTHONPATH", "PYENV_ROOT", "PYENV_VERSION", "CARGO_HOME", "RUSTUP_HOME",
    "JAVA_HOME", "R_HOME", "R_LIBS", "R_LIBS_USER", "JULIA_DEPOT_PATH",
    "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "DYLD_FALLBACK_LIBRARY_PATH",
    "CUDA_HOME", "CUDA_PATH", "CUDA_DEVICE_ORDER", "NVIDIA_VISIBLE_DEVICES",
    "NVIDIA_DRIVER_CAPABILITIES", "ROCM_PATH",
];

/// Programs differ on which of the two cases they read.
#[rustfmt::skip]
const PROXIES: &[&str] = &[
    "http_proxy", "https_proxy", "ftp_proxy", "all_proxy", "no_proxy",
    "HTTP_PROXY", "HTTPS_PROXY", "FTP_PROXY", "ALL_PROXY", "NO_PROXY",
];

/// These would change how bash itself runs the command, so a `*` never matches them.
const STEER_BASH: &[&str] = &["BASH_ENV", "BASHOPTS", "SHELLOPTS", "POSIXLY_CORRECT", "SHELL"];

/// The proxies, certificates and cache folders that are set, which every command gets.
pub fn surroundings() -> impl Iterator<Item = (&'static str, OsString)> {
    let all = [PROXIES, CERTIFICATE_VARIABLES, CACHE_VARIABLES].into_iter().flatten();
    // A cluster's node may lack the caller's certificates. Its own then serve better than none.
    let is_usable = |(name, value): &(&str, OsString)| {
        let is_missing = |path: std::path::PathBuf| path.is_absolute() && !path.exists();
        !(CERTIFICATE_VARIABLES.contains(name) && env::split_paths(value).all(is_missing))
    };
    all.filter_map(|&name| Some((name, env::var_os(name)?))).filter(is_usable)
}

/// The names of the [`surroundings`] for a scheduler that shows a job's variables to other users.
/// Unless `secrets` may be shown, no proxy is among them if one has a password. HTCondor matches
/// names in any case, so asking for `http_proxy` would fetch `HTTP_PROXY` too.
pub fn public_surroundings(secrets: bool) -> Vec<&'static str> {
    let has_password = |(name, value): (&str, OsString)| {
        PROXIES.contains(&name) && value.as_encoded_bytes().contains(&b'@')
    };
    let proxies = secrets || !surroundings().any(has_password);
    surroundings().map(|(name, _)| name).filter(|it| proxies || !PROXIES.contains(it)).collect()
}

/// The caller's variables that a stage asks for: its `env`, and those that its `pass_env` matches.
pub fn asked_for(keyed: &[String], pass_env: &[String]) -> Vec<String> {
    let mut names = keyed.to_vec();
    for entry in pass_env {
        if !entry.contains('*') {
            names.push(entry.clone());
        } else if let Ok(pattern) = Pattern::new(entry) {
            // An exported function has a name such as `BASH_FUNC_module%%`.
            let is_variable = |name: &str| name.chars().all(|it| it.is_alphanumeric() || it == '_');
            let set = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
            names.extend(set.filter(|name| {
                pattern.matches(name) && is_variable(name) && !STEER_BASH.contains(&name.as_str())
            }));
        }
    }
    names
}

/// The variables whose values reach a task's command, and must never be stored.
pub fn private_names(task: &Task) -> Vec<String> {
    let Work::Command { env, .. } = &task.work else { return Vec::new() };
    let mut names = asked_for(env, &task.spec.pass_env);
    static SET: LazyLock<Vec<&str>> = LazyLock::new(|| surroundings().map(|it| it.0).collect());
    names.extend(SET.iter().map(|&name| name.to_owned()));
    names
}

/// `text` with `${NAME}` in the place of each value that passes outside the key.
pub fn redact(text: &str, pass_env: &[String]) -> String {
    let mut names = asked_for(&[], pass_env);
    names.extend(PROXIES.iter().map(|&name| name.into()));
    seen::redact(text, &names)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_manual_lists_each_variable_that_passes_outside_the_key() {
        let manual = include_str!("../../../../docs/language.md");
        for name in [super::PROXIES, super::CERTIFICATE_VARIABLES, super::CACHE_VARIABLES].concat()
        {
            let is_listed = |name: &str| manual.contains(&format!("`{name}`"));
            assert!(is_listed(name) || is_listed(&name.to_lowercase()), "{name}");
        }
    }
}
