//! A training's state on disk. Its folder belongs to one key, and so to one build of its stage.
//!
//! A file is safetensors, and then their hash.

use anyhow::{Context, Result, ensure};
use pipe_nn::Arrays;
use std::{
    fs::{self, File},
    io::Write,
    path::Path,
};

pub fn read(folder: &Path, name: &str) -> Result<Option<Arrays>> {
    let path = folder.join(name);
    if !path.exists() {
        return Ok(None);
    }
    let bytes = fs::read(path)?;
    let (arrays, hash) = bytes.split_last_chunk().context("it is cut short")?;
    ensure!(blake3::hash(arrays).as_bytes() == hash, "it is not as it was written");
    Arrays::from_safetensors(arrays).map(Some)
}

/// The last checkpoint stays until this one is whole.
pub fn write(folder: &Path, name: &str, arrays: &Arrays) -> Result<()> {
    fs::create_dir_all(folder)?;
    let partial = folder.join("partial");
    let mut file = File::create(&partial)?;
    let bytes = arrays.to_safetensors()?;
    file.write_all(&bytes)?;
    file.write_all(blake3::hash(&bytes).as_bytes())?;
    // Some file systems cannot sync, and the hash finds a checkpoint that did not reach the disk.
    // But a network file system may report a lack of room only here.
    if let Err(error) = file.sync_all()
        && matches!(
            error.kind(),
            std::io::ErrorKind::StorageFull | std::io::ErrorKind::QuotaExceeded
        )
    {
        return Err(error.into());
    }
    Ok(fs::rename(partial, folder.join(name))?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use pipe_nn::Array;

    #[test]
    fn any_changed_byte_and_any_cut_is_noticed() {
        let (folder, mut arrays) = (tempfile::tempdir().unwrap(), Arrays::default());
        arrays.0.insert("losses".into(), Array { shape: vec![2], values: vec![1.0, 2.0] });
        write(folder.path(), "state", &arrays).unwrap();
        assert_eq!(read(folder.path(), "state").unwrap().unwrap().0["losses"].values, [1.0, 2.0]);
        let path = folder.path().join("state");
        let whole = fs::read(&path).unwrap();
        for at in 0..whole.len() {
            let mut changed = whole.clone();
            changed[at] ^= 1;
            for damaged in [&changed[..], &whole[..at]] {
                fs::write(&path, damaged).unwrap();
                assert!(read(folder.path(), "state").is_err(), "byte {at}");
            }
        }
    }
}
