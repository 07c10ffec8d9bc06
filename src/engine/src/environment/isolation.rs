//! Keeps the caller's own virtual or conda environment away from a stage's.

use crate::disk;
use anyhow::{Context, Result, bail};
use std::{
    env,
    ffi::OsString,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

/// They would make a stage import the caller's packages.
#[rustfmt::skip]
const OF_THE_CALLER: &[&str] = &[
    "VIRTUAL_ENV", "CONDA_PREFIX", "CONDA_DEFAULT_ENV", "PYTHONHOME", "PYTHONPATH",
    "R_HOME", "R_LIBS", "R_LIBS_USER",
];

/// They lose the folders that an activation has put in them.
#[rustfmt::skip]
const LISTS_OF_FOLDERS: &[&str] = &[
    "PATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "DYLD_FALLBACK_LIBRARY_PATH",
    "JAVA_HOME", "CUDA_HOME", "CUDA_PATH", "CARGO_HOME", "JULIA_DEPOT_PATH",
];

/// The starts of the names that would make a tool install or mount something other than the key
/// says. Those that name indexes, credentials, proxies and caches still reach it.
#[rustfmt::skip]
const STEER_A_BUILD: &[&str] = &[
    "UV_PROJECT", "UV_WORKING_DIR", "UV_FROZEN", "UV_LOCKED", "UV_NO_SYNC", "UV_ISOLATED", "UV_DEV",
    "UV_NO_DEV", "UV_NO_GROUP", "UV_NO_DEFAULT_GROUPS", "UV_NO_EDITABLE", "UV_NO_INSTALL_",
    "UV_NO_SOURCES", "UV_LINK_MODE", "CONDA_SHLVL", "CONDA_PREFIX_", "PIP_USER", "PIP_TARGET",
    "PIP_PREFIX", "APPTAINER_BIND", "APPTAINER_MOUNT", "SINGULARITY_BIND", "SINGULARITY_MOUNT",
];

/// The caller's variable as it would be with no environment active.
pub fn isolated_variable(name: &str) -> Option<OsString> {
    let value = env::var_os(name).filter(|_| !OF_THE_CALLER.contains(&name))?;
    if !LISTS_OF_FOLDERS.contains(&name) {
        return Some(value);
    }
    let kept = env::split_paths(&value).filter(|folder| !is_in_an_environment(folder));
    env::join_paths(kept).ok().filter(|it| !it.is_empty())
}

/// Some containers are one large conda environment, whose `/usr/bin` must stay.
fn is_in_an_environment(folder: &Path) -> bool {
    let mut prefixes = folder.ancestors().filter(|it| !["/", "/usr"].map(Path::new).contains(it));
    folder.is_absolute()
        && prefixes.any(|it| it.join("pyvenv.cfg").is_file() || it.join("conda-meta").is_dir())
}

/// `first`, and then the caller's PATH without their environments.
pub fn search_path(first: &Path) -> Result<OsString> {
    let rest = isolated_variable("PATH").unwrap_or("/usr/bin:/bin".into());
    env::join_paths([first.into()].into_iter().chain(env::split_paths(&rest)))
        .with_context(|| format!("PATH cannot hold {}, which has a `:`", first.display()))
}

/// The first of these programs that the caller has, be it in their own environment.
pub fn find_tool(names: &[&str]) -> Result<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let folders = Vec::from_iter(env::split_paths(&path).filter(|it| it.is_absolute()));
    // In a shell that is set up for them, `conda` and `micromamba` may only be functions.
    let named = ["MAMBA_EXE", "CONDA_EXE"].map(|name| env::var_os(name).map(PathBuf::from));
    let is_program =
        |it: &PathBuf| it.metadata().is_ok_and(|it| it.is_file() && disk::is_executable(&it));
    for name in names {
        let named = named.iter().flatten().filter(|it| it.ends_with(name)).cloned();
        if let Some(found) = folders.iter().map(|it| it.join(name)).chain(named).find(is_program) {
            return Ok(found);
        }
    }
    bail!("it needs `{}` on PATH", names.join("` or `"))
}

/// A tool that is to build an environment, with most of the caller's variables.
pub fn tool_command(tool: &Path) -> Command {
    let mut command = Command::new(tool);
    let steers = |name: &str| {
        name == "UV_PYTHON" || STEER_A_BUILD.iter().any(|start| name.starts_with(start))
    };
    for name in env::vars_os().filter_map(|(name, _)| name.into_string().ok()) {
        match isolated_variable(&name).filter(|_| !steers(&name)) {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    // Pip would take a package in the user's home folder for one that is installed.
    command.env("PYTHONNOUSERSITE", "1").stdin(Stdio::null());
    command
}
