//! The software that a stage pins with `environment`: a uv project, a conda file or a container.
//!
//! ```text
//! Recipe ─ read ─→ Environment ─ build ─→ cache/v1/environments/NAME/ ─ enter ─→ a command inside it
//!                       └─→ fields of the key                 log  env/  whole
//! ```
//!
//! Reading needs no tool and builds nothing, so keys are known wherever the project is. An
//! environment cannot be moved once it is built, so it is built in place, and the file `whole` is
//! written last. This module starts no process and takes no lock: `execute/building.rs` does.

mod conda;
mod container;
mod entering;
mod ingredients;
mod isolation;
mod packages;
mod pinned;
mod uv;

pub use entering::Needs;
pub use isolation::isolated_variable;
pub use pinned::Pinned;

use crate::{
    Digest,
    digest::Hasher,
    disk,
    key::{Field, Kind, Sink},
    pipeline::{Manager, Recipe},
    sources::Sources,
};
use anyhow::{Context, Result, ensure};
use ingredients::Ingredients;
use serde::{Deserialize, Serialize};
use std::{
    env, fmt, fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    process::Command,
};

/// The file that marks a finished build. It holds [`Environment::inventory`], and its time is that
/// of the last use.
pub const WHOLE: &str = "whole";

const NAME_LENGTH: usize = 20;

/// Runs one step of a build to its end, and fails if that does.
pub type Run<'a> = &'a dyn Fn(Command) -> Result<()>;

/// A recipe whose files have been read. It need not have been built.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Environment {
    pub recipe: Recipe,
    /// Names its lock. It is the hash of its [`Self::name`].
    pub id: Digest,
    pub folder: PathBuf,
    /// The folders of the packages that it imports from where they lie.
    editable: Vec<PathBuf>,
    /// Only the run that has read the files keys jobs and builds.
    #[serde(skip)]
    ingredients: Ingredients,
}

impl Environment {
    /// `area` is the cache's folder of environments.
    pub fn read(recipe: &Recipe, sources: &Sources, area: &Path) -> Result<Self> {
        let mut ingredients = Ingredients::default();
        ingredients.fields.field(Kind::Environment, "source", &recipe.to_string());
        let read = match recipe.manager {
            Manager::Uv => uv::read,
            Manager::Conda => conda::read,
            Manager::Container => container::read,
        };
        read(&recipe.path, sources, &mut ingredients)
            .with_context(|| format!("cannot use the environment `{recipe}`"))?;

        // Unlike a key, a build belongs to one path and one kind of machine, and may lead to its
        // user's own Python.
        let mut hasher = Hasher::default();
        let user = rustix::process::getuid().as_raw();
        hasher.part(env::consts::OS).part(env::consts::ARCH).part(user.to_le_bytes());
        hasher.part(area.as_os_str().as_encoded_bytes());
        for Field(kind, name, value) in &ingredients.fields {
            hasher.field(*kind, name, value);
        }
        if !ingredients.editable.is_empty() || recipe.manager == Manager::Container {
            hasher.part(sources.root.as_os_str().as_encoded_bytes());
        }
        // It is short, since conda and `#!` lines limit the length of an environment's path.
        let name = &hasher.finish().hex()[..NAME_LENGTH];
        let (id, folder, editable) =
            (Digest::of(name), area.join(name), ingredients.editable.clone());
        Ok(Self { recipe: recipe.clone(), id, folder, editable, ingredients })
    }

    /// That of its folder, by which runs and tickets pin it.
    pub fn name(&self) -> &str {
        disk::name(&self.folder)
    }

    /// What it adds to a key.
    pub fn fields(&self) -> &[Field] {
        &self.ingredients.fields
    }

    pub fn is_container(&self) -> bool {
        self.recipe.manager == Manager::Container
    }

    /// What the tool has printed while building it.
    pub fn log(&self) -> PathBuf {
        self.folder.join("log")
    }

    /// The virtual environment, the conda prefix or the image.
    fn prefix(&self) -> PathBuf {
        self.folder.join("env")
    }

    /// Whether it has been built to the end, and is still as it was then.
    pub fn is_whole(&self) -> bool {
        fs::read(self.folder.join(WHOLE)).is_ok_and(|it| it == self.inventory().hex().as_bytes())
    }

    /// Tells `gc` that a run has used it.
    pub fn touch(&self) {
        // If this fails, it only seems older than it is.
        let marker = fs::File::options().write(true).open(self.folder.join(WHOLE));
        marker.and_then(|it| it.set_modified(std::time::SystemTime::now())).ok();
    }

    /// Builds it from nothing. The caller holds its lock.
    pub fn build(&self, sources: &Sources, run: Run) -> Result<()> {
        let marker = self.folder.join(WHOLE);
        // The marker goes first, so that half of a removal does not look whole.
        [&marker, &self.folder].into_iter().try_for_each(|path| disk::remove(path))?;
        fs::create_dir_all(&self.folder)?;
        self.ingredients.ensure_unchanged(sources)?;
        let (path, prefix) = (sources.root.join(&self.recipe.path), self.prefix());
        match self.recipe.manager {
            Manager::Uv => uv::build(&path, &prefix, &self.ingredients, run),
            Manager::Conda => conda::build(&path, &prefix, run),
            Manager::Container => container::build(&path, &prefix, run),
        }?;
        ensure!(prefix.exists(), "the tool succeeded, but made nothing");
        self.ingredients.ensure_unchanged(sources)?;
        // The tools do not wait for the disk, and a crash must not leave a marker without its files.
        #[cfg(target_os = "linux")]
        rustix::fs::syncfs(fs::File::open(&self.folder)?).ok();
        Ok(fs::write(marker, &*self.inventory().hex())?)
    }

    /// A hash of what is installed in it. It changes if a package is added or removed, if the
    /// Python behind it goes, or if a linked image is replaced.
    fn inventory(&self) -> Digest {
        let (prefix, mut hasher) = (self.prefix(), Hasher::default());
        hasher.part([prefix.exists(), prefix.join("bin/python").exists()].map(u8::from));
        if let Some(image) = fs::metadata(&prefix).ok().filter(|it| it.is_file()) {
            let stamp = (image.len(), image.mtime(), image.mtime_nsec(), image.ctime());
            hasher.part(format!("{stamp:?}"));
        }
        let pythons = glob::glob(&format!(
            "{}/lib/python*/site-packages/*.dist-info",
            glob::Pattern::escape(&prefix.to_string_lossy())
        ));
        let mut packages = disk::children(&prefix.join("conda-meta"));
        packages.retain(|path| path.extension().is_some_and(|it| it == "json"));
        packages.extend(pythons.into_iter().flatten().flatten());
        packages.sort_unstable();
        packages.iter().fold(&mut hasher, |all, path| all.part(disk::name(path))).finish()
    }
}

impl Recipe {
    /// Whether it is one file that needs no building, and so can be sent along with a job.
    pub fn is_image(&self) -> bool {
        self.manager == Manager::Container && !container::is_definition(&self.path)
    }
}

impl fmt::Display for Environment {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "the environment `{}`", self.recipe)
    }
}
