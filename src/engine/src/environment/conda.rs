//! A conda environment from an `environment.yml`, or from a lock that lists its packages' URLs.

use super::{Run, ingredients::Ingredients, isolation, packages};
use crate::{disk, sources::Sources};
use anyhow::{Context, Result, ensure};
use pipe_api::files::tidy;
use serde_json::{Map, Value};
use std::{fs, path::Path};

/// Runs the packages' activation scripts, as `conda activate` does. They expect a lenient shell.
pub const ACTIVATE: &str = r#"for pipe_script in "$CONDA_PREFIX"/etc/conda/activate.d/*.sh; do
    if [ -f "$pipe_script" ]; then . "$pipe_script"; fi
done"#;

fn is_yaml(file: &Path) -> bool {
    file.extension().is_some_and(|it| it == "yml" || it == "yaml")
}

pub fn read(file: &Path, sources: &Sources, to: &mut Ingredients) -> Result<()> {
    let text = to.add_text(file, sources)?;
    if !is_yaml(file) {
        ensure!(
            text.lines().any(|line| line.trim() == "@EXPLICIT"),
            "it is neither a `.yml` file nor a lock with the line `@EXPLICIT`\n\
             hint: `conda list --explicit --md5` prints such a lock"
        );
        return Ok(());
    }
    let document: serde_yaml::Value =
        serde_yaml::from_str(&text).context("it is not valid YAML")?;
    let dependencies = document["dependencies"].as_sequence().into_iter().flatten();
    let for_pip = dependencies.filter_map(|it| it["pip"].as_sequence()).flatten();
    let folder = file.parent().expect("a file is in a folder");
    for_pip
        .filter_map(|it| it.as_str())
        .try_for_each(|line| add_requirement(line, folder, folder, sources, to))
}

/// Adds what one of pip's requirements names on this machine. Pip runs in `start`, and finds a
/// further list from the folder of the one that names it, `here`.
fn add_requirement(
    line: &str,
    start: &Path,
    here: &Path,
    sources: &Sources,
    to: &mut Ingredients,
) -> Result<()> {
    let line = line.split(" #").next().unwrap_or_default().trim();
    let after = |options: &[&str]| {
        let rest = options.iter().find_map(|option| line.strip_prefix(option))?;
        Some(rest.trim_start_matches([' ', '=']))
    };
    if let Some(list) = after(&["-r", "--requirement", "-c", "--constraint"]) {
        let Some(list) = local_path(list).map(|it| here.join(it)) else { return Ok(()) };
        let is_known = |list: &Path| to.has(list) || list.components().count() > MOST_STEPS;
        if is_known(&list) {
            return Ok(());
        }
        let (text, here) = (to.add_text(&list, sources)?, list.with_file_name(""));
        return text.lines().try_for_each(|line| add_requirement(line, start, &here, sources, to));
    }
    let editable = after(&["-e", "--editable"]);
    let target = editable.unwrap_or(line);
    let target = target.split_once(" @ ").map_or(target, |(_, place)| place);
    let looks_like_path =
        target.contains('/') || target.starts_with('.') || target.ends_with(".whl");
    let path = local_path(target).filter(|_| editable.is_some() || looks_like_path);
    let Some(path) = path.map(|it| tidy(&start.join(it))) else { return Ok(()) };
    if sources.root.join(&path).is_file() {
        return to.add_file(&path, sources);
    } else if !sources.root.join(&path).is_dir() {
        return Ok(());
    }
    packages::add_settings(&path, sources, to)?;
    if editable.is_none() {
        return packages::add_sources(&path, sources, to);
    }
    ensure!(
        !packages::compiles(&path, sources),
        "`{line}` compiles code, and an editable install would miss an edit to that\n\
         hint: drop the `-e`; pipe then installs the package again after each edit"
    );
    to.editable.push(path);
    Ok(())
}

/// Lists that name each other through `..` make ever longer paths. Pip refuses them.
const MOST_STEPS: usize = 64;

/// The path in a requirement, without its extras and markers. `None` for a URL of another machine.
fn local_path(text: &str) -> Option<&Path> {
    let text = text.strip_prefix("file://").or(text.strip_prefix("file:")).unwrap_or(text);
    let path = text.split(['[', ';', '#']).next()?.trim();
    (!text.contains("://") && !path.is_empty()).then(|| Path::new(path))
}

pub fn build(file: &Path, prefix: &Path, run: Run) -> Result<()> {
    let tool = isolation::find_tool(&["micromamba", "mamba", "conda"])?;
    let mut command = isolation::tool_command(&tool);
    command.current_dir(file.parent().expect("a file is in a folder"));
    command.args(is_yaml(file).then_some("env")).arg("create");
    command.arg("--prefix").arg(prefix).arg("--file").arg(file);
    // Not every version of `env create` has `--yes`.
    command.envs(["CONDA_ALWAYS_YES", "MAMBA_ALWAYS_YES"].map(|name| (name, "true")));
    // It is no environment for `conda env list` to offer.
    command.env("CONDA_REGISTER_ENVS", "false").env("MAMBA_REGISTER_ENVS", "false");
    run(command)
}

/// The variables that its packages, and then the file's own `variables`, ask for.
pub fn variables(prefix: &Path) -> Vec<(String, String)> {
    let read = |path: &Path| serde_json::from_slice::<Value>(&fs::read(path).ok()?).ok();
    let mut files = disk::children(&prefix.join("etc/conda/env_vars.d"));
    files.sort();
    let own = read(&prefix.join("conda-meta/state")).and_then(|it| it.get("env_vars").cloned());
    let all = files.iter().filter_map(|it| read(it)).chain(own);
    let all = all.filter_map(|it| serde_json::from_value::<Map<_, _>>(it).ok()).flatten();
    all.map(|(name, value)| (name, value.as_str().map_or_else(|| value.to_string(), String::from)))
        .collect()
}
