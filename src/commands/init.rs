//! `pipe init`.

use super::Exit;
use crate::{json, terminal::say};
use anyhow::{Context, Result};
use serde_json::json;
use std::{
    fs::{self, File},
    io::Write,
    path::Path,
};

const STARTER: &str = include_str!("starter.yaml");

pub fn init(folder: Option<&Path>, json: bool, out: &mut dyn Write) -> Result<Exit> {
    let folder = folder.unwrap_or(Path::new(""));
    let file = folder.join("pipeline.yaml");
    fs::create_dir_all(folder)
        .and_then(|()| File::create_new(&file)?.write_all(STARTER.as_bytes()))
        .with_context(|| format!("cannot create {}", file.display()))?;
    if json {
        json::print(out, &json!({"file": file.to_string_lossy()}))?;
    } else {
        say("hint: give this file to `pipe run`");
        writeln!(out, "{}", file.display())?;
    }
    Ok(Exit::Success)
}
