//! Stages with an `environment`. The scripts in `tools/` stand in for uv, conda and Apptainer, and
//! mark `builds`; `real.rs` uses the tools themselves.

mod building;
mod conda;
mod containers;
mod language;
#[cfg(target_os = "linux")]
mod real;
mod uv;

use crate::project::Project;
use std::{fs, path::Path};

const VERSION: &str = "environment: {uv: .}\nstages: {a: {run: version > \"$out/v\"}}\n";

/// A project that has the stand-ins on its PATH.
fn project(yaml: &str) -> Project {
    let mut project = Project::new(yaml);
    let tools = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/environments/tools");
    fs::create_dir(project.outside.join("tools")).unwrap();
    for tool in ["uv", "micromamba", "apptainer"] {
        std::os::unix::fs::symlink(tools.join(tool), project.outside.join("tools").join(tool))
            .unwrap();
    }
    project.prefer(&["tools"]);
    project
}

/// With a uv project whose `version` prints `one`.
fn uv_project(yaml: &str) -> Project {
    project(yaml).with("pyproject.toml", "[project]\nname = 'study'\n").with("uv.lock", "# one\n")
}

/// The folders of the environments in the cache.
fn built(project: &Project) -> usize {
    fs::read_dir(project.root.join("cache/v1/environments")).map_or(0, Iterator::count)
}

/// The start of a command that finds none of the machine's programs but the system's own.
fn without_tools() -> String {
    format!("PATH=/usr/bin:/bin MAMBA_EXE= CONDA_EXE= {}", crate::project::PIPE)
}
