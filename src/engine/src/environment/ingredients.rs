//! The files that an environment is built from.

use crate::{
    Digest,
    digest::Hasher,
    key::{Field, Kind, Sink},
    sources::Sources,
};
use anyhow::{Context, Result, ensure};
use pipe_api::files::tidy;
use std::{
    fs,
    path::{Path, PathBuf},
};

/// Paths that its methods take are from the project's root, or absolute.
#[derive(Clone, Debug, Default)]
pub struct Ingredients {
    pub fields: Vec<Field>,
    /// The folders of the local packages that are imported from where they lie.
    pub editable: Vec<PathBuf>,
    /// The names of the local packages that are copied into the environment.
    pub copied: Vec<String>,
    /// Each file that went into the fields, with its hash.
    files: Vec<(PathBuf, Digest)>,
}

impl Ingredients {
    pub fn has(&self, path: &Path) -> bool {
        self.files.iter().any(|(known, _)| *known == tidy(path))
    }

    pub fn add_file(&mut self, path: &Path, sources: &Sources) -> Result<()> {
        let digest = self.remember(path, sources)?;
        self.add_field(&tidy(path).to_string_lossy(), digest);
        Ok(())
    }

    /// Adds a file, and gives its content.
    pub fn add_text(&mut self, path: &Path, sources: &Sources) -> Result<String> {
        self.add_file(path, sources)?;
        read_text(path, sources)
    }

    /// Adds a file of which only `essence` bears on the environment.
    pub fn add_part(&mut self, path: &Path, essence: &str, sources: &Sources) -> Result<()> {
        self.remember(path, sources)?;
        self.add_field(&tidy(path).to_string_lossy(), Digest::of(essence));
        Ok(())
    }

    /// Adds sorted files as one field.
    pub fn add_group(&mut self, name: &str, paths: &[PathBuf], sources: &Sources) -> Result<()> {
        let mut hasher = Hasher::default();
        for path in paths {
            let path = path.strip_prefix(&sources.root).unwrap_or(path);
            hasher.part(path.as_os_str().as_encoded_bytes()).part(self.remember(path, sources)?);
        }
        self.add_field(name, hasher.finish());
        Ok(())
    }

    fn add_field(&mut self, name: &str, digest: Digest) {
        self.fields.field(Kind::Environment, name, &digest.hex());
    }

    fn remember(&mut self, path: &Path, sources: &Sources) -> Result<Digest> {
        let digest = hash(path, sources)?;
        self.files.push((tidy(path), digest));
        Ok(digest)
    }

    /// A build from other files than those of the key would give wrong results under that key.
    pub fn ensure_unchanged(&self, sources: &Sources) -> Result<()> {
        for (path, digest) in &self.files {
            ensure!(
                hash(path, sources).is_ok_and(|now| now == *digest),
                "{} has changed since the run began\nhint: run again to use it as it is now",
                path.display()
            );
        }
        Ok(())
    }
}

pub fn read_text(path: &Path, sources: &Sources) -> Result<String> {
    fs::read_to_string(sources.root.join(path)).with_context(|| cannot_read(path))
}

fn hash(path: &Path, sources: &Sources) -> Result<Digest> {
    let full = sources.root.join(tidy(path));
    let stat = fs::metadata(&full).with_context(|| cannot_read(path))?;
    ensure!(stat.is_file(), "{} is not a file", tidy(path).display());
    sources.hash(&full, &stat).with_context(|| cannot_read(path))
}

fn cannot_read(path: &Path) -> String {
    format!("cannot read {}", tidy(path).display())
}
