//! A training's state on disk. Its folder belongs to one key, and so to one build of this crate.

use anyhow::Result;
use pipe_nn::Arrays;
use std::{
    fs::{self, File},
    io::Write,
    path::Path,
};

const FILE: &str = "training-v1.safetensors";

pub fn read(folder: &Path) -> Result<Option<Arrays>> {
    let path = folder.join(FILE);
    path.exists().then(|| Arrays::from_safetensors(&fs::read(path)?)).transpose()
}

/// The last checkpoint stays until this one is whole.
pub fn write(folder: &Path, arrays: &Arrays) -> Result<()> {
    fs::create_dir_all(folder)?;
    let partial = folder.join("partial");
    let mut file = File::create(&partial)?;
    file.write_all(&arrays.to_safetensors()?)?;
    file.sync_all()?;
    Ok(fs::rename(partial, folder.join(FILE))?)
}
