//! `pipe init`.

use super::Exit;
use crate::{json, terminal::say};
use anyhow::{Context, Result};
use serde_json::json;
use std::{
    fs::{self, File},
    io::{self, Write},
    path::Path,
};

macro_rules! shipped {
    ($($name:literal,)*) => {
        [$((concat!("pipelines/", $name), include_str!(concat!("../../pipelines/", $name)))),*]
    };
}

const PIPELINES: &[(&str, &str)] = &shipped![
    "ablation.yaml",
    "classifiers.yaml",
    "controls.yaml",
    "fine-tune.yaml",
    "glitch-classes.yaml",
    "glitch-snapshots.yaml",
    "monte-carlo.yaml",
    "own-model.yaml",
    "pulsar-htru.yaml",
    "pulsar.yaml",
    "real-blips.yaml",
    "real-glitch-classes.yaml",
    "scripts/classify.py",
    "scripts/gaussian.py",
    "search-recipe.yaml",
    "strain-blips.yaml",
    "sweep-architecture.yaml",
    "sweep-eta.yaml",
];
const IGNORE: (&str, &str) = (".gitignore", "/cache/\n/reports/\n");

pub fn init(folder: Option<&Path>, json: bool, out: &mut dyn Write) -> Result<Exit> {
    let folder = folder.unwrap_or(Path::new(""));
    let (mut written, mut kept) = (Vec::new(), Vec::new());
    for &(name, text) in PIPELINES.iter().chain([&IGNORE]) {
        let file = folder.join(name);
        let is_new =
            create(&file, text).with_context(|| format!("cannot create {}", file.display()))?;
        if is_new { &mut written } else { &mut kept }.push(name);
    }
    let ablation = folder.join("pipelines/ablation.yaml");
    let next =
        format!("pipe run {} --profile quick", shlex::try_quote(&ablation.to_string_lossy())?);
    if json {
        json::print(out, &json!({"written": written, "kept": kept, "next": next}))?;
        return Ok(Exit::Success);
    }
    written.iter().for_each(|name| say(format_args!("wrote {name}")));
    let ignores = || {
        fs::read_to_string(folder.join(IGNORE.0))
            .is_ok_and(|it| it.contains("cache") && it.contains("reports"))
    };
    for name in kept {
        let hint = if name == IGNORE.0 && !ignores() {
            "; it should list cache/ and reports/"
        } else {
            ""
        };
        say(format_args!(" kept {name}, which was there{hint}"));
    }
    say("next, run:");
    writeln!(out, "{next}")?;
    Ok(Exit::Success)
}

/// Whether it was not there before.
fn create(file: &Path, text: &str) -> io::Result<bool> {
    file.parent().map(fs::create_dir_all).transpose()?;
    match File::create_new(file) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
        // Half a file would be kept by the next try.
        created => created?
            .write_all(text.as_bytes())
            .map(|()| true)
            .inspect_err(|_| drop(fs::remove_file(file))),
    }
}
