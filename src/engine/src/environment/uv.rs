//! A virtual environment from a uv project's `uv.lock`.

use super::{Run, ingredients::Ingredients, isolation, packages};
use crate::{sources::Sources, watch::normalize};
use anyhow::{Context, Result, bail, ensure};
use pipe_api::files::tidy;
use serde::Deserialize;
use std::{
    fs,
    path::{Path, PathBuf},
};

const LOCK: &str = "uv.lock";

#[derive(Deserialize)]
struct Lock {
    #[serde(default)]
    package: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    source: Source,
}

/// Where a package comes from, if that is this machine. The paths start from the lock's folder.
#[derive(Deserialize)]
struct Source {
    editable: Option<PathBuf>,
    directory: Option<PathBuf>,
    /// A project that has dependencies, but is not installed itself.
    r#virtual: Option<PathBuf>,
    /// A wheel or an archive.
    path: Option<PathBuf>,
}

impl Source {
    fn folder(&self) -> Option<&PathBuf> {
        self.editable.as_ref().or(self.directory.as_ref()).or(self.r#virtual.as_ref())
    }
}

pub fn read(project: &Path, sources: &Sources, to: &mut Ingredients) -> Result<()> {
    let exists = |path: &Path| sources.root.join(path).exists();
    let settings = tidy(&project.join("pyproject.toml"));
    ensure!(
        exists(&settings),
        "there is no {}\nhint: `uv` names the folder of a uv project; `uv init` makes one",
        settings.display()
    );
    let (workspace, lock) = find_lock(project, sources)?;
    to.add_file(&workspace.join(LOCK), sources)?;
    for folder in [project, &workspace] {
        packages::add_settings(folder, sources, to)?;
        for path in [".python-version", "uv.toml"].map(|name| folder.join(name)) {
            if exists(&path) && !to.has(&path) {
                to.add_file(&path, sources)?;
            }
        }
    }

    // An editable build would leave its compiled files in the project, where the environment of
    // another version of the sources would find them too. So then no package is editable.
    let mut editable = lock.package.iter().filter_map(|it| it.source.editable.as_ref());
    let compiles = editable.any(|folder| packages::compiles(&workspace.join(folder), sources));
    for Package { name, source } in &lock.package {
        if let Some(archive) = source.path.as_ref().map(|it| workspace.join(it)) {
            to.copied.push(name.clone());
            to.add_file(&archive, sources)?;
        }
        let Some(folder) = source.folder().map(|it| tidy(&workspace.join(it))) else { continue };
        if !to.has(&folder.join("pyproject.toml")) {
            packages::add_settings(&folder, sources, to)?;
        }
        if source.editable.is_some() && !compiles {
            to.editable.push(folder);
        } else if source.r#virtual.is_none() {
            to.copied.push(name.clone());
            packages::add_sources(&folder, sources, to)?;
        }
    }
    Ok(())
}

/// The project's own lock, or that of the workspace above that has it as a member, with its folder.
fn find_lock(project: &Path, sources: &Sources) -> Result<(PathBuf, Lock)> {
    let full = |path: &Path| normalize(&sources.root.join(path));
    let mut folder = project.to_owned();
    for _ in full(project).ancestors() {
        let file = tidy(&folder.join(LOCK));
        if full(&file).exists() {
            let lock: Lock = (packages::read_toml(&file, sources)?.try_into())
                .with_context(|| format!("{} is not a lock of uv's", file.display()))?;
            let mut members = lock.package.iter().filter_map(|it| it.source.folder());
            if folder == project || members.any(|it| full(&folder.join(it)) == full(project)) {
                return Ok((folder, lock));
            }
        }
        if folder.file_name().is_some() && folder.pop() {
            folder = tidy(&folder);
        } else {
            folder.push("..");
        }
    }
    bail!(
        "there is no {}\nhint: `uv lock` makes it; pipe never writes to it",
        tidy(&project.join(LOCK)).display()
    )
}

pub fn build(project: &Path, prefix: &Path, ingredients: &Ingredients, run: Run) -> Result<()> {
    let uv = isolation::find_tool(&["uv"])?;
    let mut command = isolation::tool_command(&uv);
    command.current_dir(project).env("UV_PROJECT_ENVIRONMENT", prefix).args(["sync", "--locked"]);
    if ingredients.editable.is_empty() {
        command.arg("--no-editable");
    }
    // Otherwise uv reuses its last build of a folder for as long as `pyproject.toml` is the same.
    command.args(ingredients.copied.iter().map(|name| format!("--reinstall-package={name}")));
    run(command).map_err(|error| {
        let log = fs::read_to_string(prefix.with_file_name("log")).unwrap_or_default();
        match log.contains("needs to be updated") {
            true => anyhow::anyhow!(
                "{LOCK} does not match pyproject.toml\n\
                 hint: `uv lock` updates it; pipe never writes to it"
            ),
            false => error,
        }
    })
}
