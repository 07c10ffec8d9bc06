//! Runs a stage without the engine, for tests and benchmarks.

use crate::{Builtin, Host, Input, Job, Outlines, Stage};
use serde_json::Value;
use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::{
        Mutex,
        atomic::{AtomicU64, Ordering},
    },
};

/// A [`Host`] with a fixed number of cores.
#[derive(Debug, Default)]
pub struct Bench {
    /// 0 counts as 1.
    pub cores: usize,
    pub gpu: Option<usize>,
    /// Interrupts the job once its progress has come this far.
    pub interrupt_at: Option<u64>,
    pub done: AtomicU64,
    pub log: Mutex<Vec<String>>,
}

impl Host for Bench {
    fn cores(&self) -> usize {
        self.cores.max(1)
    }

    fn memory(&self) -> u64 {
        16 << 30
    }

    fn gpu(&self, _wanted: crate::GpuUse) -> anyhow::Result<Option<usize>> {
        Ok(self.gpu)
    }

    fn progress(&self, done: u64, _total: u64) {
        self.done.store(done, Ordering::Relaxed);
    }

    fn interrupted(&self) -> bool {
        self.interrupt_at.is_some_and(|limit| self.done.load(Ordering::Relaxed) >= limit)
    }

    fn log(&self, line: &str) {
        self.log.lock().expect("nothing panics under this lock").push(line.to_owned());
    }

    fn files(&self, root: &Path, declared: &Path) -> anyhow::Result<Vec<PathBuf>> {
        Ok(crate::files::list(root, declared, None)?
            .files
            .into_iter()
            .map(|(path, _)| path)
            .collect())
    }
}

impl Bench {
    /// Checks and runs `S` into `out`, which it creates. The project root is `out`'s parent.
    pub fn run<S: Stage>(
        &self,
        with: Value,
        inputs: &[(&str, &Path)],
        out: &Path,
    ) -> anyhow::Result<()> {
        let inputs = inputs.iter().map(|&(name, path)| (name.into(), Input::Folder(path.into())));
        self.run_with::<S>(with, &inputs.collect(), out)
    }

    /// As [`Self::run`], for inputs of any kind.
    pub fn run_with<S: Stage>(
        &self,
        with: Value,
        inputs: &BTreeMap<String, Input>,
        out: &Path,
    ) -> anyhow::Result<()> {
        let builtin = Builtin::of::<S>();
        let root = out.parent().unwrap_or(out);
        let unknown = crate::Outline::default();
        let outlines = inputs.keys().map(|name| (name.as_str(), &unknown)).collect();
        let checked = (builtin.check)(&with, &Outlines { root, inputs: outlines })?;
        std::fs::create_dir_all(out)?;
        let checkpoint = out.with_extension("checkpoint");
        (builtin.run)(&checked.settings, &Job::new(root, out, &checkpoint, inputs, self))
    }
}
